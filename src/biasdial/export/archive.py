"""Opening an export's zip file. Nothing in it is ever unpacked to disk or written under a name that it gives."""

import io
import json
import stat
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath

import polars as pl
import pyarrow.parquet

from biasdial.data import limits
from biasdial.export import format1
from biasdial.export.contents import CONTENTS, FORMAT, FORMAT_VERSION, ITEM_SCORES
from biasdial.messages.errors import UserError, first_line

MOST_ITEM_SCORES = 200_000_000  # rows. They are read a sheet at a time, so `limits.ROWS` holds for each sheet.
MOST_JSON_BYTES = 200_000_000  # parsed, it takes many times its size
_ASK_AGAIN = "Ask for a fresh copy, written by `biasdial export`."


def leads_outside(path: str) -> bool:
    """On any system. Windows's reading is the wider one: it takes both slashes, and drives."""
    read = PureWindowsPath(path)
    return bool(read.anchor) or ".." in read.parts or path.startswith("~")


class Archive:
    def __init__(self, path: Path) -> None:
        self.path, self._room = path, limits.UNPACKED_BYTES
        if path.is_dir():
            raise UserError(f"{path} is a folder. Pack a study's results with `biasdial export`, and give that file.")
        if not path.is_file():
            raise UserError(f"There is no file at {path}. Give one that `biasdial export` wrote.")
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise self._no_export()
            try:
                with zipfile.ZipFile(file) as packed:
                    self._members = self._unpacked(packed)
            except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
                raise self.damaged(first_line(error)) from error
        self._check_format()

    def damaged(self, how: str) -> UserError:
        return UserError(f"{self.path} is damaged ({how}). {_ASK_AGAIN}")

    def require_inside(self, paths: Iterable[str]) -> None:
        for path in filter(leads_outside, paths):
            raise self._escapes(path)

    def _escapes(self, name: str) -> UserError:
        return UserError(f"{self.path} is refused, because {name!r} in it leads outside its folder. {_ASK_AGAIN}")

    def _no_export(self) -> UserError:
        return UserError(f"{self.path} is not a biasdial export. Give a file that `biasdial export` wrote.")

    def _too_large(self, limit: str) -> UserError:
        return UserError(f"{self.path} unpacks past the limit of {limit}. Export fewer models or benchmarks at a time.")

    def _unpacked(self, packed: zipfile.ZipFile) -> dict[str, bytes]:
        entries = packed.infolist()
        # One that was unpacked and packed again may lie in a folder.
        tops = [entry.filename for entry in entries if PurePosixPath(entry.filename).name == CONTENTS]
        if len(tops) != 1:
            raise self._no_export()
        for entry in entries:
            if leads_outside(entry.filename) or stat.S_ISLNK(entry.external_attr >> 16):
                raise self._escapes(entry.filename)
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # only these unpack by parts
                raise self.damaged(f"{entry.filename} is packed by another method than deflate")
        if len({entry.filename for entry in entries}) < len(entries):
            raise self.damaged("a name comes twice")
        if sum(entry.file_size for entry in entries) > limits.UNPACKED_BYTES:
            raise self._too_large(f"{limits.UNPACKED_BYTES / 1e9:g} GB")
        members, top = {}, tops[0].removesuffix(CONTENTS)
        for entry in (entry for entry in entries if entry.filename.startswith(top)):
            with packed.open(entry) as content:  # no more than it declares, and its checksum is checked at the end
                members[entry.filename.removeprefix(top)] = content.read(entry.file_size + 1)
        return members

    def _check_format(self) -> None:
        try:
            stamp = json.loads(self.json(CONTENTS))
        except (ValueError, RecursionError) as error:
            raise self.damaged(f"{CONTENTS} is not JSON") from error
        if not isinstance(stamp, dict) or stamp.get("format") != FORMAT:
            raise self._no_export()
        if not isinstance(version := stamp.get("format_version"), int) or version < 1:
            raise self.damaged("it has no format version")
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} is in format {version}, and this biasdial reads up to {FORMAT_VERSION}. Upgrade biasdial."
            )
        if version == 1:
            try:
                self._members |= format1.upgraded({name: self.json(name) for name in format1.MEMBERS})
            except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
                raise self.damaged(f"{type(error).__name__}: {first_line(error)}") from error

    def _bytes(self, name: str) -> bytes:
        if name not in self._members:
            raise self.damaged(f"{name} is missing")
        return self._members[name]

    def json(self, name: str) -> bytes:
        if len(content := self._bytes(name)) > MOST_JSON_BYTES:
            raise self._too_large(f"{MOST_JSON_BYTES / 1e6:g} MB for {name}")
        return content

    def _scan(self, name: str, most_rows: int) -> pl.LazyFrame:
        """Parquet is packed too, so its own sizes count as well."""
        content = self._bytes(name)
        footer = pyarrow.parquet.read_metadata(io.BytesIO(content))
        groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
        self._room -= sum(group.total_byte_size for group in groups)
        if self._room < 0:
            raise self._too_large(f"{limits.UNPACKED_BYTES / 1e9:g} GB")
        if sum(group.num_rows for group in groups) > most_rows:
            raise self._too_large(f"{most_rows:,} rows for {name}")
        return pl.scan_parquet(content)

    def collect(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """Counted first, since repeated values take almost no room in the file."""
        count = rows.select(pl.len()).collect().item()
        if count > limits.ROWS or count * len(rows.collect_schema()) > limits.CELLS:
            raise self._too_large(f"{limits.ROWS:,} rows or {limits.CELLS:,} cells in one table")
        return rows.collect()

    def table(self, name: str) -> pl.DataFrame:
        return self.collect(self._scan(name, limits.ROWS))

    def item_scores(self) -> pl.LazyFrame:
        return self._scan(ITEM_SCORES, MOST_ITEM_SCORES)
