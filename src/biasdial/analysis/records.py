"""A result is a typed record. A table holds records of one kind, and their fields are its columns."""

from collections.abc import Iterable
from types import NoneType
from typing import Any, TypeVar, get_args, get_type_hints

import polars as pl
from pydantic import TypeAdapter

Record = TypeVar("Record")


def schema_of(kind: type) -> dict[str, type]:
    """So that an empty table has its columns too."""

    def column(hint: Any) -> type:
        own = next(each for each in get_args(hint) or [hint] if each is not NoneType)
        return str if issubclass(own, str) else own

    return {name: column(hint) for name, hint in get_type_hints(kind).items()}


def as_table(kind: type[Record], records: Iterable[Record]) -> pl.DataFrame:
    return pl.DataFrame([vars(record) for record in records], schema=schema_of(kind))


def records_in(kind: type[Record], table: pl.DataFrame) -> list[Record]:
    return TypeAdapter(list[kind]).validate_python(table.to_dicts())  # type: ignore[valid-type]
