"""The tables that biasdial writes: CSV in which text stays text, and Parquet with its format version."""

import os
from pathlib import Path

import polars as pl

from biasdial.messages.errors import UserError
from biasdial.store.files import FORMAT_VERSION, atomic, write_bytes


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """UTF-8, with an apostrophe before text that a spreadsheet would run. The table reader removes it."""
    text = pl.col(pl.String)
    is_number = text.str.contains(r"^[+-]\d+(\.\d+)?$")
    guarded = pl.when(is_number).then(text).otherwise(text.str.replace(r"^([=+@\t\r-])", "'$1"))
    return frame.with_columns(guarded.name.keep()).write_csv().encode()


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    write_bytes(path, csv_bytes(frame))


def write_parquet(frame: pl.DataFrame, path: Path) -> Path:
    with atomic(path) as partial:
        frame.write_parquet(partial, metadata={"biasdial_format_version": str(FORMAT_VERSION)})
    return path


def read_parquet(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)  # a folder's name may hold [ or *


def output_path(name: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> Path:
    """Checked before the work is done, so that a mistake here costs nothing."""
    path = Path(name)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write, such as {path / 'items.csv'}.")
    if path.exists() and any(other and Path(other).exists() and path.samefile(other) for other in inputs):
        raise UserError(f"Writing {path} would replace an input. Choose another name.")
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not an ordinary file. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
