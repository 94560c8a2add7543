"""Writing CSV files in which text stays text."""

from pathlib import Path

import polars as pl

from biasdial.files import atomic


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """UTF-8, with an apostrophe before text that a spreadsheet would run. The table reader removes it."""
    guarded = pl.col(pl.String).str.replace(r"^([=+@\t\r-])", "'$1")
    with atomic(path) as partial:
        frame.with_columns(guarded).write_csv(partial)
