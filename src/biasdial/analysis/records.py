"""A result is a typed record. A table holds records of one kind, and their fields are its columns."""

from collections.abc import Iterable
from functools import cache
from types import NoneType
from typing import TypeVar, get_args, get_type_hints

import polars as pl
from pydantic import TypeAdapter

Record = TypeVar("Record")

# A reader looks first for what a row is about, and then for its answer.
_HEADING = "model contrast experiment seed step epoch axis benchmark subset on_axis rule metric finding verdict"
_REMARKS = ("note", "older", "dtype", "caveat")


def types_of(kind: type) -> dict[str, type]:
    """Each field's type, where it is not null."""
    hints = get_type_hints(kind).items()
    return {name: next(each for each in get_args(hint) or [hint] if each is not NoneType) for name, hint in hints}


def schema_of(kind: type) -> dict[str, type]:
    """So that an empty table has its columns too."""
    return {name: str if issubclass(own, str) else own for name, own in types_of(kind).items()}


def typed(strings: str = "", floats: str = "", integers: str = "", booleans: str = "") -> dict[str, type]:
    """The schema of a table that is computed by the column, and has no record. Names are separated by spaces."""
    groups = ((strings, str), (floats, float), (integers, int), (booleans, bool))
    return {name: dtype for names, dtype in groups for name in names.split()}


def as_table(kind: type[Record], records: Iterable[Record]) -> pl.DataFrame:
    return pl.DataFrame([vars(record) for record in records], schema=schema_of(kind))


def records_in(kind: type[Record], table: pl.DataFrame) -> list[Record]:
    return _reader(kind).validate_python(table.to_dicts())  # type: ignore[arg-type]


@cache
def _reader(kind: type[Record]) -> TypeAdapter[list[Record]]:
    return TypeAdapter(list[kind])  # type: ignore[valid-type]


def in_reading_order(table: pl.DataFrame) -> pl.DataFrame:
    first, last = ([name for name in names if name in table.columns] for names in (_HEADING.split(), _REMARKS))
    return table.select(*first, pl.exclude(*first, *last), *last)
