"""A table for readers, which keeps the plain numbers behind its formatted ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from biasdial.analysis.metrics import Row
from biasdial.report.tables.formats import with_footnotes
from biasdial.report.wording import UNDEFINED, number, with_interval


@dataclass(frozen=True)
class Number:
    value: float | None
    text: str | None = None  # where it is not shown to three decimals

    def __str__(self) -> str:
        return self.text or number(self.value)


@dataclass(frozen=True)
class Interval:
    value: float | None
    low: float | None
    high: float | None
    signed: bool = False
    mark: str = ""  # follows the figures, or stands for them if there are none

    def __str__(self) -> str:
        figures = with_interval(self.value, self.low, self.high, self.signed)
        return self.mark if self.mark and self.value is None else figures + self.mark


def count(value: int | None) -> Number:
    return Number(value, None if value is None else f"{value:,}")


def score(row: Row) -> Interval:
    return Interval(row["value"], row["low"], row["high"])


def change(row: Row, name: str = "effect", prefix: str = "") -> Interval:
    return Interval(row[name], row[f"{prefix}low"], row[f"{prefix}high"], signed=True)


class ReportTable:
    def __init__(
        self, caption: str, header: str, rows: Iterable[Sequence[object]], caveats: Iterable[str | None] = ()
    ) -> None:
        self.caption, self.header, self.cells = caption, header.split("|"), [list(row) for row in rows]
        self.rows = [[UNDEFINED if cell is None else str(cell) for cell in row] for row in self.cells]
        self.caveats = list(caveats) or [None] * len(self.rows)

    def marked(self) -> tuple[str, list[str], list[list[str]]]:
        """The caption, header and rows, with the caveats as footnotes in the caption."""
        header, rows, footnotes = with_footnotes(self.header, self.rows, self.caveats)
        return " ".join([self.caption, *footnotes]), header, rows

    def formatted(self) -> pl.DataFrame:
        return pl.DataFrame(self.rows, schema=dict.fromkeys(self.header, pl.String), orient="row")

    def plain(self) -> pl.DataFrame:
        """Unrounded, with an interval's ends in columns of their own and null for what is undefined."""
        columns = {}
        for title, cells in zip(self.header, zip(*self.cells, strict=True), strict=True):
            columns[title] = [cell.value if isinstance(cell, Number | Interval) else cell for cell in cells]
            if any(isinstance(cell, Interval) for cell in cells):
                columns |= {f"{title} {end}": [getattr(cell, end, None) for cell in cells] for end in ("low", "high")}
        return pl.DataFrame(columns, strict=False)
