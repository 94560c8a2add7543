"""A table for readers, which keeps the plain numbers behind its formatted ones."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from biasdial.report.tables.formats import Columns, with_footnotes
from biasdial.report.wording import UNDEFINED, Interval, joined, number


@dataclass(frozen=True)
class Number:
    value: float | None
    text: str | None = None  # where it is not shown to three decimals

    def __str__(self) -> str:
        return self.text or number(self.value)


def count(value: int | None) -> Number:
    return Number(value, None if value is None else f"{value:,}")


def yes_no(value: bool | None) -> str | None:
    return None if value is None else "yes" if value else "no"


class ReportTable:
    """Each row may have a caveat. The columns named in `details` are only for the CSV files."""

    def __init__(
        self,
        caption: str,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        caveats: Iterable[str | None] = (),
        details: Collection[str] = (),
    ) -> None:
        self.caption, self.header, self.cells, self.details = caption, header, [list(row) for row in rows], details
        self.rows = [[UNDEFINED if cell is None else str(cell) for cell in row] for row in self.cells]
        self.caveats = list(caveats) or [None] * len(self.rows)

    def for_print(self, known: Collection[str] = ()) -> tuple[str, Columns]:
        """The caption with its footnotes, and the columns that say something. Those `known` must vary to do so."""
        header, rows, footnotes = with_footnotes(self.header, self.rows, self.caveats)
        columns = [
            (title, *cells)
            for title, *cells in zip(header, *rows, strict=True)
            if title not in self.details and set(cells) != {UNDEFINED} and (title not in known or len(set(cells)) > 1)
        ]
        return joined(self.caption, *footnotes), columns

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
