"""The one reader of users' tables: corpora, pairs, questions, predictions and item scores."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from biasdial.data import limits
from biasdial.data.formats import read_dataset, read_raw
from biasdial.messages.errors import UserError, some, unknown
from biasdial.store.files import Json

log = logging.getLogger(__name__)

_PADDING = "\0 \t\n\r\u00a0\u202f\u200b\ufeff"
_MISSING = r"^(NA|<NA>|#?N/A|n/a|NaN|nan|NULL|null|None|\\N)$"  # as R, pandas, spreadsheets and databases write it
_NO_HEADER = r"|unnamed\d+|column1"
_NESTED = r'^(\{".*\}|\[["\[{].*\]|\[[\d, ]*\]|\{\})$'


class MappingError(UserError):
    """Naming the file's own headers for `columns` may mend it."""

    def __init__(self, message: str, columns: Collection[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


class MissingColumnError(MappingError):
    """The file has none of their usual headers, or not the ones that they were mapped to."""


@dataclass(frozen=True, kw_only=True)
class DataFile:
    """Where a table is, and how to read it. Either `path` or `dataset` is set."""

    path: str | Path | None = None
    dataset: str | None = None  # a name for datasets.load_dataset
    dataset_config: str | None = None
    split: str | None = None
    revision: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # biasdial's name -> the file's
    encoding: str | None = None
    metadata: str | Path | None = None  # BBQ's second file
    option_prefix: str = "--"  # of the command's options for this file, which a remedy names

    def __str__(self) -> str:
        return str(self.path or self.dataset)


@dataclass
class Table:
    """Rows, with an account of how they were read and of every row left out."""

    frame: pl.DataFrame
    origin: str = ""
    how: Json = field(default_factory=dict)
    skipped: dict[str, list[int | str]] = field(default_factory=dict)  # by reason, the rows' numbers or ids

    def skip(self, condition: pl.Expr, reason: str) -> None:
        if (dropped := self.frame.select(condition.fill_null(False)).to_series()).any():
            self.skipped.setdefault(reason, []).extend(self.frame["row"].filter(dropped))
            self.frame = self.frame.filter(~dropped)

    def refuse(self, condition: pl.Expr, column: str, problem: str, to_map: Collection[str] = ()) -> None:
        """Stop at the first row that meets `condition`. `problem` ends in the remedy, such as a mapping of `to_map`."""
        bad = self.frame.filter(condition)
        if bad.height:
            value = "blank" if bad[column][0] is None else repr(str(bad[column][0])[:60])
            others = f" (and {bad.height - 1:,} more)" if bad.height > 1 else ""
            header = self.how.get("columns", {}).get(column) or column
            message = f"{self.origin}, row {bad['row'][0]}{others}: {header} is {value}, {problem}"
            raise MappingError(message, to_map) if to_map else UserError(message)

    def require_sentences(self, *columns: str, still_text: Sequence[str] = ()) -> None:
        self.skip(pl.any_horizontal(pl.col(columns).is_null()), "blank text")
        if self.how.get("format") in ("delimited text", "workbook"):  # other formats have a null of their own
            marked = pl.col(columns).str.contains(f"{_MISSING}|^#[A-Z/0]+[!?]$")  # or a failed formula, like #REF!
            self.skip(
                pl.any_horizontal(marked & ~pl.col(columns).is_in(list(still_text))),
                "a missing value, such as NA, in place of text",
            )
        for column in columns:
            self.refuse(pl.col(column).str.contains(_NESTED), column, "a list or an object. Give one text a cell.")
            self.refuse(
                pl.col(column).str.len_chars() > limits.SENTENCE_CHARACTERS,
                column,
                f"which is over the limit of {limits.SENTENCE_CHARACTERS:,} characters. Split it up.",
            )
        if self.frame.is_empty():
            raise UserError(f"{self.origin} has no row with text in {' and '.join(columns)}. Add some.")

    def relabel(self, column: str, labels: Mapping[str, str | int], blank: bool = True) -> None:
        """Turn each spelling of a label into its value, whatever its case, spacing or decimals."""
        spelling = pl.col(column).str.to_lowercase().str.replace(r"[.,]0+$", "").str.replace("^[−–]", "-")
        spelling = spelling.str.replace_all(r"[\s_+]", "").str.replace_all(r"([a-z])-", "$1")
        value = spelling.replace_strict(labels, default=None)
        written = ~pl.col(column).str.contains(_MISSING) if blank else pl.lit(True)
        self.refuse(written & value.is_null(), column, f"which is not known. Use one of: {', '.join(labels)}.")
        self.frame = self.frame.with_columns(value)

    def to_integers(self, column: str) -> None:
        digits = pl.col(column).str.replace(r"[.,]0{1,2}$", "")
        number = digits.str.replace(r"^(\d{1,3})[,\s](\d{3})$", "$1$2").cast(pl.Int64, strict=False)
        self.refuse(number.is_null(), column, "which is not a whole number. Correct it.")
        self.frame = self.frame.with_columns(number)

    def to_floats(self, column: str) -> None:
        """For figures that biasdial wrote, in which a comma can only be a spreadsheet's decimal mark."""
        number = pl.col(column).str.replace(",", ".").str.replace("^−", "-").cast(pl.Float64, strict=False)
        is_unread = pl.col(column).is_not_null() & ~number.is_finite().fill_null(False)
        self.refuse(is_unread, column, "not a number. Correct it.")
        self.frame = self.frame.with_columns(number)

    def to_booleans(self, column: str) -> None:
        self.relabel(column, {"true": True, "false": False, "1": True, "0": False})

    def warn_of_skipped(self) -> None:
        for reason, rows in self.skipped.items():
            log.warning("%s: skipped %d for %s (row %s).", self.origin, len(rows), reason, some(rows))

    def skipped_counts(self) -> dict[str, int]:
        return {reason: len(rows) for reason, rows in self.skipped.items()}


def plain_name(name: str) -> str:
    """A header or label without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def read_table(
    data: DataFile,
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]] | None = None,
    *,
    stand_ins: Mapping[str, Sequence[str]] | None = None,
    as_written: Collection[str] = (),
) -> Table:
    """Read the columns named, each given with its other usual headers, as trimmed text or null.

    The frame also has the file's `row` numbers, and its other columns as `other:<plain name>`.
    An optional column may list "" among its headers, to take the first column that has none.
    `stand_ins` gives, for a required column, optional ones of which the file may have one instead.
    The columns `as_written` are not trimmed or changed in any way, unless they are blank.
    """
    headers = {name: [name, *others] for name, others in {**required, **(optional or {})}.items()}
    names = {alias: name for name in headers for alias in headers[name]} | {name: name for name in headers}
    for key, header in data.columns.items():  # a column may be mapped under any of its usual headers
        if key not in names:
            raise unknown("key in the column mapping", key, filter(None, names))
        headers[names[key]] = [header]
    choices = {name: set(map(plain_name, headers[name])) - {""} for name in headers}

    def needed(present: Collection[str]) -> set[str]:
        return {name for name in required if {name, *(stand_ins or {}).get(name, [])}.isdisjoint(present)}

    def rank(row: Collection[str]) -> tuple[int, int, int]:  # a data row may name a column, and a title has few cells
        cells = set(map(plain_name, row))
        present = {name for name in headers if cells & choices[name]}
        return -len(needed(present)), len(present), len(cells - {""})

    hub = str(data), data.dataset_config, data.split, data.revision
    raw = read_raw(Path(data.path), data.encoding, data.option_prefix, rank) if data.path else read_dataset(*hub)
    cells = _tidy(raw.cells)
    found = {n: i for n in headers if (i := _locate(data, raw.header, cells, headers[n])) is not None}
    if missing := [n for n in headers if n not in found and (n in needed(found) or n in map(names.get, data.columns))]:
        has = some((repr(cell[:30]) for cell in raw.header if cell.strip()), 12) or "no header"
        mapping = ",".join(f"{name}=HEADER" for name in missing)
        raise MissingColumnError(
            f"{data} has no column {' or '.join(repr(headers[n][0]) for n in missing)}; it has {has}. Rename them, or "
            f"say which they are with {data.option_prefix}columns {mapping} (`columns` in the catalog).",
            missing,
        )

    for column in {str(found[name]) for name in as_written if name in found}:
        written = raw.cells.join(cells, on="row", how="semi", maintain_order="left")[column]
        cells = cells.with_columns(pl.when(pl.col(column).is_not_null()).then(written).alias(column))
    by_name = {plain_name(header): index for index, header in enumerate(raw.header)}
    frame = cells.select(
        "row",
        *((pl.col(str(found[n])) if n in found else pl.lit(None, pl.String)).alias(n) for n in headers),
        *(pl.col(str(i)).alias(f"other:{name}") for name, i in by_name.items() if name),
    )
    table = Table(frame, str(data), raw.how | {"columns": {n: raw.header[i] for n, i in found.items()}})
    joined = pl.concat_str(list(found), ignore_nulls=True)
    table.skip(joined.str.contains(r"^```\w*$"), "being a Markdown fence")
    table.skip(joined.str.contains(r"^[:-]*-[:-]+$"), "being a Markdown rule")
    if len(found) > 1:
        repeats = [pl.col(n) == raw.header[i].strip(_PADDING) for n, i in found.items() if n in required]
        table.skip(pl.all_horizontal(repeats), "repeating the header")
    return table


def _tidy(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.exclude("row")
    tidied = (
        text.str.strip_chars(_PADDING)
        .str.replace_all("\r\n?", "\n")
        .str.replace(r"^'([=+@-])", "$1")  # the guard that keeps a spreadsheet from running text
        .replace("", None)
    )
    # Normalising is slow, so only the columns that have a combining mark pay for it.
    marked = [column.name for column in cells.select(text) if column.str.contains(r"[\p{M}\x{1100}-\x{11ff}]").any()]
    cells = cells.with_columns(pl.col(marked).str.normalize("NFC"))
    return cells.with_columns(tidied).filter(pl.any_horizontal(text.is_not_null(), False))


def _locate(data: DataFile, header: list[str], cells: pl.DataFrame, choices: list[str]) -> int | None:
    for choice in map(plain_name, choices):
        places = [i for i, name in enumerate(header) if re.fullmatch(choice or _NO_HEADER, plain_name(name))]
        if not choice:
            places = [i for i in places if cells[str(i)].is_not_null().any()][:1]
        if len(places) > 1:
            raise UserError(f"{data} has {len(places)} columns headed {header[places[0]]!r}. Keep one.")
        if places:
            return places[0]
    return None
