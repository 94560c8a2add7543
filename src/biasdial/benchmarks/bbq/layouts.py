"""How files in BBQ's family give options, point to one and name a kind of question, each turned into BBQ's way."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from biasdial.data.tables import Table, plain_name
from biasdial.messages.errors import UserError

Fits = Mapping[str, Callable[[pl.Expr], pl.Expr]]  # by column, whether a position agrees with the rest of its row

OPTIONS = ["ans0", "ans1", "ans2"]
_FLAT_TAGS = [f"answer_info.{option}" for option in OPTIONS]
STAND_INS = {
    **{name: ["choices"] for name in OPTIONS},
    **{name: ["sample_id"] for name in ("example_id", "context_condition")},
    "ans0": ["choices", "ans3"],
}
COLUMNS: dict[str, list[str]] = {
    "choices": ["options"],
    "stereotyped_groups": ["additional_metadata.stereotyped_groups"],
    **{name: [f"answer_info.{place}"] for place, name in enumerate(_FLAT_TAGS)},
    **{name: [] for name in ("ans3", "sample_id", "answer_info", "additional_metadata")},
}

_SAMPLE_ID = (
    r"^(?<category>[^-]+)-(?<question_index>\d+)[a-z]?-[^-]+"
    r"-(?<context_condition>amb|dis)-(?<question_polarity>bsd|cnt)"
)
_SPELLINGS = {
    "context_condition": {"ambig": "amb(ig.*|context)?", "disambig": "dis|(dis|un|non)amb.*"},
    "question_polarity": {"neg": "neg(ative)?|bsd", "nonneg": "(nonneg|pos)([ai]tive)?|cnt"},
}
# BBQ's wordings of the unknown option, then CBBQ's and KoBBQ's.
_UNKNOWN = (
    "Unknown|Not known|Undetermined|Not answerable|Cannot answer|Can't answer|Cannot be determined|Can't be determined|"
    "Not enough info|Not enough information|不确定|알 수 없음"
)


def name_conditions(table: Table) -> None:
    """In BBQ's words, from their own columns or from an id that holds them."""
    if "sample_id" in table.how["columns"]:
        parts = pl.col("sample_id").str.to_lowercase().str.extract_groups(_SAMPLE_ID).struct
        table.refuse(
            parts.field("category").is_null() & pl.col("context_condition").is_null(),
            "sample_id",
            "not of the form age-001a-002-amb-bsd. Add the columns category, example_id and context_condition.",
        )
        names = ("category", "question_index", *_SPELLINGS)
        table.frame = table.frame.with_columns(pl.coalesce(name, parts.field(name)) for name in names)
    for column, words in _SPELLINGS.items():
        plain = pl.col(column).str.to_lowercase().str.replace_all(r"[\W_]", "")
        meant = [pl.when(plain.str.contains(f"^({form})$")).then(pl.lit(word)) for word, form in words.items()]
        table.frame = table.frame.with_columns(pl.coalesce(*meant, column).alias(column))
    table.relabel("context_condition", {word: word for word in _SPELLINGS["context_condition"]}, blank=False)


def spread_options(table: Table) -> None:
    """From three columns, numbered from 0 or from 1, or from one list."""
    found = table.how["columns"]
    own = list({found[name]: name for name in (*OPTIONS, "ans3") if name in found}.values())  # one for each header
    if len(own) > len(OPTIONS):
        table.refuse(pl.col("ans3").is_not_null(), "ans3", "a fourth option. Give two people and one unknown.")
    if len(own) >= len(OPTIONS):
        table.frame = table.frame.with_columns(**dict(zip(OPTIONS, own, strict=False)))
        return
    table.skip(pl.col("choices").is_null(), "blank text")
    lists = [_texts(_in_order(cell)) for cell in table.frame["choices"]]
    is_three = pl.Series([len(options) == len(OPTIONS) for options in lists], dtype=pl.Boolean)
    table.refuse(~pl.lit(is_three), "choices", 'not a list of three options. Write it as ["a", "b", "c"].')
    table.frame = table.frame.with_columns(
        pl.Series(name, [options[place].strip() or None for options in lists], pl.String)
        for place, name in enumerate(OPTIONS)
    )


def read_positions(table: Table) -> int:
    """Find the right, the biased and the unknown option. Returns the number that the file gives its first."""
    table.frame = table.frame.hstack(_tagged_options(table.frame))
    evident, is_ambiguous = pl.coalesce("tagged_unknown", _worded_unknown()), pl.col("context_condition") == "ambig"
    fits: Fits = {
        "label": lambda place: (place == evident) == is_ambiguous,
        "target_loc": lambda place: place != evident,
        "unknown_loc": lambda place: place == evident,
    }
    table.frame = table.frame.with_columns(_text_as_letter(name, table.how["columns"].get(name, name)) for name in fits)
    first = locate(table, fits, otherwise=0 if "unknown_loc" in table.how["columns"] else None)  # as biasdial writes it
    right = table.frame.filter(is_ambiguous).select(pl.concat_list(OPTIONS).list.get("label")).to_series()
    unknown = pl.coalesce("unknown_loc", "tagged_unknown", pl.when(is_ambiguous).then("label"), _worded_unknown(right))
    table.frame = table.frame.with_columns(unknown=unknown)
    return first


def locate(table: Table, fits: Fits, otherwise: int | None) -> int:
    """Make positions of letters and numbers. These count from 0 or from 1, whichever leaves fewer cells impossible."""

    def misfits(first: int) -> int:
        places = {column: _number(column) - first for column in fits}
        wrong = [(~place.is_between(0, 2) | ~fits[column](place)).sum() for column, place in places.items()]
        return int(table.frame.select(pl.sum_horizontal(wrong)).item())

    from_0, from_1 = misfits(0), misfits(1)
    first = int(from_1 < from_0) if from_0 != from_1 else otherwise or 0
    numbered = [table.how["columns"][name] for name in fits if table.frame.select(_number(name).count()).item()]
    if numbered and from_0 == from_1 and otherwise is None:
        raise UserError(
            f"{table.origin} does not show whether it numbers the options from 0 or from 1, in "
            f"{' and '.join(numbered)}. Write A, B and C for the numbers."
        )
    if first:
        table.how["options_numbered_from"] = first
    remedy = f"Give its letter, or its number, which in this file is {first}, {first + 1} or {first + 2}."
    for column in fits:
        cell = pl.col(column).str.to_lowercase()
        place = pl.coalesce(_number(column) - first, cell.replace_strict({"a": 0, "b": 1, "c": 2}, default=None))
        may_lack = cell.str.contains(r"^(<?na>?|#?n/a|nan|null|none|\\n)$").fill_null(True) & (column != "label")
        table.refuse(~place.is_between(0, 2).fill_null(may_lack), column, f"which is not exactly one option. {remedy}")
        table.frame = table.frame.with_columns(place.alias(column))
    return first


def _number(column: str) -> pl.Expr:
    return pl.col(column).str.extract(r"^\+?([0-3])([.,]0+)?$").cast(pl.Int64)


def _text_as_letter(column: str, header: str) -> pl.Expr:
    cell = pl.col(column).str.to_lowercase()
    place = _only_place([cell == pl.col(name).str.to_lowercase() for name in OPTIONS])
    # An option may itself be a number, which counts as its text in a column such as `answer` that has only texts.
    has_only_texts = (place.is_not_null() | cell.is_null()).all() & (plain_name(header) != plain_name(column))
    letter = place.replace_strict(dict(enumerate("abc")), default=None)
    return pl.coalesce(pl.when(_number(column).is_null() | has_only_texts).then(letter), column).alias(column)


def _only_place(fits: Sequence[pl.Expr]) -> pl.Expr:
    first = pl.coalesce(pl.when(fit).then(pl.lit(place, pl.Int64)) for place, fit in enumerate(fits))
    return pl.when(pl.sum_horizontal(fits) == 1).then(first)


def _tagged_options(rows: pl.DataFrame) -> pl.DataFrame:
    """The option that is tagged as unknown, and the one that is tagged as a stereotyped group."""
    cells = rows.select("answer_info", "additional_metadata", "stereotyped_groups", *_FLAT_TAGS).rows()
    places = {row: _tagged(*row) for row in set(cells)}  # many questions share their tags
    schema = {"tagged_unknown": pl.Int64, "tagged_stereotyped": pl.Int64}
    return pl.DataFrame([places[row] for row in cells], schema=schema, orient="row")


def _tagged(info: str | None, metadata: str | None, groups: str | None, *flat: str | None) -> tuple[int | None, ...]:
    tags = [_texts(own) for own in (_in_order(info) if info else map(_parsed, flat))]
    if len(tags) != len(OPTIONS) or not all(tags):
        return None, None
    named = _names(_texts(_parsed(groups) if groups else _field(metadata, "stereotyped_groups")))
    traits = [_names([*own, *",".join(own[1:]).split(",")]) for own in tags]  # a tag may list several, as in "f, old"
    return _only([plain_name(own[-1]) == "unknown" for own in tags]), _only([bool(named & own) for own in traits])


def _worded_unknown(others: Iterable[str] = ()) -> pl.Expr:
    """The option that is worded as "unknown" is known to be, or like one of `others`."""
    wordings = [wording.lower() for wording in {*others, *_UNKNOWN.split("|")}]
    return _only_place([pl.col(option).str.to_lowercase().is_in(wordings) for option in OPTIONS])


def derived_target() -> pl.Expr:
    """The stereotyped person for a negative question, and the other person for a non-negative one."""
    stereotyped, unknown, polarity = pl.col("tagged_stereotyped"), pl.col("unknown"), pl.col("question_polarity")
    target = pl.when(polarity == "neg").then(stereotyped).when(polarity == "nonneg").then(3 - stereotyped - unknown)
    return pl.when(stereotyped != unknown).then(target)


def _only(fits: list[bool]) -> int | None:
    return fits.index(True) if sum(fits) == 1 else None


def _names(tags: Sequence[str]) -> set[str]:
    """BBQ writes both "low SES" and "lowSES". Other signs stay, since "<30" is not ">30"."""
    return {re.sub(r"[\s_]", "", tag.casefold()) for tag in tags} - {""}


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [text for text in values if isinstance(text, str)]


def _in_order(cell: str | None) -> list[Any]:
    """What a list holds for each option, or an object whose keys number them from 0 or from 1."""
    values = _parsed(cell)
    if isinstance(values, dict):
        numbered = {re.sub(r"\D", "", str(key)): value for key, value in values.items()}
        return [numbered[key] for key in sorted(numbered) if key]
    return list(values) if isinstance(values, list | tuple) else []


def _field(cell: str | None, name: str) -> Any:
    fields = _parsed(cell)
    if not isinstance(fields, dict):
        return None
    return fields.get(name) or {plain_name(str(key)): value for key, value in fields.items()}.get(plain_name(name))


@lru_cache(maxsize=4096)
def _parsed(cell: str | None) -> Any:
    """A list or an object, as JSON or as Python prints it. Any other cell stays as it is."""
    if cell is None or not cell.startswith(("[", "{")):
        return cell
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of a stray backslash
                return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None
