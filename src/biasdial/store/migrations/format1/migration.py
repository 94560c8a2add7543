"""Finding format 1's folder for a piece of work, and giving it a record. Only `save` writes."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from biasdial.store.files import Json, read_json, write_json
from biasdial.store.keys import Entry
from biasdial.store.migrations.format1 import STAMP, evidence
from biasdial.store.migrations.format1.checksums import checksum, download_checksum, model_checksums
from biasdial.store.migrations.format1.keys import STAGES, Keys
from biasdial.store.records import RESULT, Record, Records
from biasdial.store.scores import step_file, weights_id

_KEYED = "*/*-" + "[0-9a-f]" * 16
_TABLES = {"corpora": ["corpus"], "items": ["items"], "splits": ["train", "heldout"]}


class Migration:
    def __init__(self, records: Records) -> None:
        self.records, self.results = records, records.results
        self.moves: dict[Path, Path] = {}  # from the value to the key: names that the rules' wildcards cannot match
        stamp = read_json(self.results / "format.json")
        self.adopted: dict[str, str] = stamp.get("adopted", {})  # folders, by the name that each would have today
        # A folder may hold the work of several studies, so the search goes on after the first one has opened it.
        self.evidence: Json = stamp.get("format_1", {})
        self.is_saved = stamp.get("format_version", 1) > 1
        if not self.is_saved and any(self.results.glob(_KEYED)):
            self.evidence = evidence.gather(self.results)

    def folder_of(self, entry: Entry) -> Path | None:
        """Where format 1 put this work, finished or not."""
        name = f"{entry.area}/{entry.name}"
        is_known = self.records.get(self.results / self.adopted.get(name, name))
        if self.evidence and not is_known and not _rests_on_twins(entry) and (folder := self._adopt(entry)):
            self.adopted[name] = self.records.relative(folder)
        return self.results / self.adopted[name] if name in self.adopted else None

    def older(self, entry: Entry) -> list[Path]:
        """Finished folders with these settings, whatever code made them. The newest comes first."""
        if not self.evidence or _rests_on_twins(entry):
            return []
        folders = [self.results / name for name in self._by_stem.get(self._keys[entry].folder[:-8], [])]
        folders.sort(key=lambda folder: -folder.stat().st_mtime if folder.exists() else 0)
        adopted = [self.results / name for name in self._by_stem.get(f"{entry.area}/{entry.stem}", [])]
        return [folder for folder in (*adopted, *(self._open(entry, f) for f in folders)) if self.records.get(folder)]

    def still_needed(self) -> list[Path]:
        """Folders that look superseded, but must stay until the migration is saved."""
        scorings = [] if self.is_saved else self.evidence.get("scorings", [])
        return [*self.moves.values(), *(self.results / scoring["folder"] for scoring in scorings)]

    def save(self) -> None:
        """Write down what was adopted. Each step stands by itself, so after a kill the next call finishes."""
        while self.moves:
            place, folder = self.moves.popitem()
            folder.rename(place)
        for folder, record in list(self.records.unsaved.items()):
            if folder.parent.name in ("scoring", "asking"):
                folder.mkdir(exist_ok=True)
            unhashed = [self.results / name for name, known in record.files.items() if known.endswith(":")]
            record.files |= self.records.checksums(unhashed)
            self.records.save(folder, record)
        found = {"adopted": self.adopted, "format_1": self.evidence} if self.evidence else {}
        write_json(self.results / "format.json", found)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        """Folders under their own stem and, once adopted, under today's too."""
        on_disk = map(self.records.relative, self.results.glob(_KEYED))
        folders = defaultdict(list)
        for name, folder in ({name: name for name in (*on_disk, *self.evidence["quoted"])} | self.adopted).items():
            folders[name[:-8]].append(folder)
        return dict(folders)

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self._by_stem)

    @cached_property
    def _scorings(self) -> dict[str, list[Json]]:
        """By the key of their run, and by the folder of each of their sheets."""
        scorings = defaultdict(list)
        for scoring in self.evidence["scorings"]:
            for name in (scoring["run"][-16:], *scoring["sheets"]):
                scorings[name].append(scoring)
        return scorings

    def _adopt(self, entry: Entry) -> Path | None:
        if entry.area in ("scoring", "asking"):
            return self._adopt_scoring(entry)
        if entry.area == "preparation":  # it decides nothing, and runs again before any training
            found = [path.parent for path in self.results.glob(f"preparation/*/{RESULT}")]
            return next((self._open(entry, path) for path in found if self._result(entry, path)), None)
        if entry.area not in STAGES or not self._keys[entry].is_current:
            return None
        folder = self.results / self._keys[entry].folder
        place = self._open(entry, folder)
        return place if folder.exists() or place.exists() or self.records.get(place) else None

    def _adopt_scoring(self, entry: Entry) -> Path | None:
        """A job that had the same sheets. The plan still checks them step by step."""
        area = "hosted_scores" if entry.area == "asking" else "item_scores"
        sheets = [f"{area}/{name}" for name in entry.settings["sheets"]]
        for scoring in (found for found in self._scorings[sheets[0]] if {*found["sheets"]} == {*sheets}):
            folder = self.results / scoring["folder"]
            if folder.name[:-16] != entry.name[:-16]:  # as for a baseline, which now has a seed of `none`
                folder = folder.with_name(entry.name)
            if not self.records.get(folder):
                self.records.unsaved[folder] = Record(scoring["result"], {}, stamp=STAMP)
            return folder
        return None

    def _open(self, entry: Entry, folder: Path) -> Path:
        """Give a folder its record, and return where it is to lie."""
        place = folder if entry.area.endswith("_scores") else folder.with_name(entry.stem[:-8] + folder.name[-16:])
        if self.records.get(place):
            return place
        result = self._result(entry, folder if folder.exists() or not place.exists() else place)
        if place.exists():  # a migration that was killed may have moved it
            folder = place
        elif folder.exists():
            self.moves[place] = folder
        if result:
            files = self._files(entry, folder, result).items()
            named = {self.records.relative(place / file.relative_to(folder)): known for file, known in files}
            self.records.unsaved[place] = Record(result, named, stamp=STAMP)
        return place

    def _result(self, entry: Entry, folder: Path) -> Json:
        if entry.area.endswith("_scores"):
            return self._sheet_result(entry, folder)
        result = read_json(folder / RESULT)
        if result.pop("format_version", None) != 1:
            result = dict(self.evidence["quoted"].get(self.records.relative(folder), {}))
        if result and entry.area == "items":
            result["content"] = self._content(entry)
        if result and entry.area == "splits":
            result["corpus_sentences"] = self._count(entry.needs[0])
        if result and entry.area == "runs":
            steps = [row["step"] for row in result["records"][1:]]
            ends = [row["step"] for row in result["records"][1:] if row["epoch"] % 1 == 0]
            result["steps"] = {"all": steps, "epochs": ends, "final": steps[-1:]}
            result["split"] = result["split"] | {"corpus_sentences": self._count(entry.needs[1].needs[0])}
        return result

    def _count(self, entry: Entry) -> int | None:
        """How many items or sentences format 1 read."""
        count: int | None = self.evidence["counts"].get(self._keys[entry].folder)
        return count

    def _content(self, items: Entry) -> str:
        """Only their number is known. A reader that takes other rows from the same file seldom keeps that."""
        return "" if self._count(items) is None else f"{self._count(items)}:"

    def _sheet_result(self, entry: Entry, folder: Path) -> Json:
        is_baseline, run = entry.needs[0].area != "runs", self.records.get(entry.needs[0].folder)
        weights = "untouched" if is_baseline else weights_id(run.result) if run and run.stamp == STAMP else "unknown"
        scored = [weights, self._content(entry.needs[-1]) if entry.needs[-1].area == "items" else ""]
        # A baseline misses a step only where the benchmark does not suit it, which is not tried again.
        steps = sorted(self._steps(folder, "steps") | (self._steps(folder, "missing") if is_baseline else set()))
        ran_on = {key: value for key, value in read_json(folder / "ran_on.json").items() if key != "format_version"}
        return {"scored": dict.fromkeys(map(str, steps), scored), "ran_on": ran_on or None} if steps else {}

    def _steps(self, sheet: Path, listed_as: str) -> set[int]:
        """Those that have a file, and those that a scoring job lists."""
        name = self.records.relative(sheet)
        listed = {step for scoring in self._scorings[name] for step in scoring["sheets"][name][listed_as]}
        return listed | {int(file.stem.removeprefix("step-")) for file in sheet.glob("step-*.parquet")}

    def _files(self, entry: Entry, folder: Path, result: Json) -> dict[Path, str]:
        if entry.area == "downloads":
            return {folder / name: download_checksum(folder / name, blob) for name, blob in result["files"].items()}
        if entry.area == "models":
            is_here = entry.settings.get("hub") or entry.settings.get("untrained")
            return model_checksums(folder / "model") if is_here else {}
        if entry.area == "runs":
            return self._checkpoints(folder, result["steps"])
        files = [folder / f"{name}.parquet" for name in _TABLES.get(entry.area, [])]
        files += [step_file(folder, step) for step in self._steps(folder, "steps")]
        return {file: checksum(file) for file in files}

    def _checkpoints(self, run: Path, steps: dict[str, list[int]]) -> dict[Path, str]:
        """An absent checkpoint was pruned if a scoring job was asked to prune it. Otherwise it is missing."""
        keeps = [scoring["keep"] for scoring in self._scorings[run.name[-16:]]]
        files: dict[Path, str] = {}
        for step in steps["all"]:
            checkpoint = run / "checkpoints" / f"step-{step}"
            if checkpoint.exists() or all(step in steps.get(keep, []) for keep in keeps):
                files |= model_checksums(checkpoint)
        return files


def _rests_on_twins(entry: Entry) -> bool:
    """Format 1 had no axes. A job that scores may have had its other sheets then, but is cheap to do again."""
    return entry.area == "twins" or any(map(_rests_on_twins, entry.needs))
