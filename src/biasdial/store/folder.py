"""The results folder as a whole: its format, its lock, and where each piece of work lies."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from biasdial.messages.errors import UserError
from biasdial.store.files import FORMAT_VERSION, locked, read_json, write_json
from biasdial.store.keys import Entry
from biasdial.store.records import Records

# Each folder under `results`, and the stage that fills it.
AREAS = {
    "downloads": "download",
    "models": "fetch_model",
    "corpora": "read_corpus",
    "items": "read_items",
    "twins": "make_twins",
    "splits": "split",
    "preparation": "prepare_training",
    "runs": "fine_tune",
    "scoring": "score",
    "item_scores": "score",
    "asking": "ask_hosted",
    "hosted_scores": "ask_hosted",
    "aggregation": "aggregate",
    "reporting": "report",
}
# The CSV files at the top of `results`.
TABLES = """scores training summary trends verdicts effects reliability splits moved_pairs generations calibration
    sensitivity item_response short_form""".split()


class Store(Records):
    def __init__(self, results: Path) -> None:
        super().__init__(results)
        if set("{}") & set(str(results)):
            raise UserError(f"Snakemake reads the braces in {results} as a wildcard. Choose another `results`.")
        if results.exists() and not results.is_dir():
            raise UserError(f"{results} is a file. Set `results` to a folder.")
        self.stamp = read_json(results / "format.json")
        self.format_version: int = self.stamp.pop("format_version", 1)  # as it was found
        if self.format_version > FORMAT_VERSION:
            raise UserError(f"{results} was written by a newer biasdial. Upgrade, or choose another `results`.")
        self.notices: list[str] = []  # what opening the folder has to tell the user
        self.deferred: list[Callable[[], None]] = []  # and what it has to write

    def bring_up_to_date(self) -> None:
        """Before the first job starts. The caller holds the lock."""
        for step in self.deferred:
            step()
        write_json(self.results / "format.json", self.stamp)

    def place(self, entry: Entry) -> Path:
        return self.results / entry.area / entry.name

    def older(self, entry: Entry) -> list[Path]:
        """The same work as other versions finished it, newest first."""
        found = [path for path in self._by_stem[self.results / entry.area / entry.stem] if self.get(path)]
        found.sort(key=lambda path: -self.spare(path).stat().st_mtime if self.spare(path).exists() else 0)
        return [path for path in found if path != entry.folder]

    @cached_property
    def _by_stem(self) -> dict[Path, list[Path]]:
        folders = defaultdict(list)
        for folder in self.keyed_folders():
            folders[folder.with_name(folder.name[:-8])].append(folder)
        return folders

    def keyed_folders(self, only: str | None = None) -> list[Path]:
        """Of all work or one area's, even where just its record is left. Nothing else in `results` is ever listed."""
        folders = {folder for area in ([only] if only else AREAS) for folder in self.results.glob(f"{area}/*")}
        spares = self.results.glob(f"records/{only or '[a-z]'}*.json")
        folders |= {self.results / spare.stem.replace(".", "/") for spare in spares}
        return sorted(folder for folder in folders if re.fullmatch(r"[\w-]+-[0-9a-f]{16}", folder.name))

    def claim(self) -> FileLock:
        """Lock the folder until the lock is released or the process ends."""
        lock, remedy = locked(self.results / ".lock"), "choose another `results`"
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise UserError(f"Another run is using {self.results}. Wait for it, stop it, or {remedy}.") from error
        except OSError as error:
            raise UserError(f"Cannot write to {self.results} ({error.strerror}). Mend that, or {remedy}.") from error
        return lock
