"""Finding format 1's folder for a piece of work, and giving it a record."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from biasdial.benchmarks.registry import KINDS
from biasdial.data.sources import SAMPLES
from biasdial.store.files import Json, read_json
from biasdial.store.folder import Store
from biasdial.store.keys import Entry
from biasdial.store.migrations.apart import apart
from biasdial.store.migrations.format1 import STAMP, evidence
from biasdial.store.migrations.format1.checksums import checksum, download_checksum, model_checksums
from biasdial.store.migrations.format1.keys import STAGES, Keys
from biasdial.store.migrations.format1.misreading import read_otherwise
from biasdial.store.records import RESULT, Record
from biasdial.store.scores import step_file, weights_id
from biasdial.study import specs
from biasdial.study.job import Job

_KEYED = "*/*-" + "[0-9a-f]" * 16
_TABLES = {"corpora": ["corpus"], "items": ["items"], "splits": ["train", "heldout"]}


def has_format1_work(store: Store) -> bool:
    return "format_1" in store.stamp or (store.format_version == 1 and any(store.results.glob(_KEYED)))


class Format1Store(Store):
    """What it finds is kept in format.json, once that is written."""

    def __init__(self, results: Path) -> None:
        super().__init__(results)
        if self.format_version == 1:
            self.stamp["format_1"] = evidence.gather(results)
        self.evidence: Json = self.stamp["format_1"]
        self.adopted: dict[str, str] = self.stamp.setdefault("adopted", {})  # by the name that each would have today
        # For each reading that has been checked, what today's reader makes of its file. None is the same.
        self.misread: dict[str, str | None] = self.stamp.setdefault("misread", {})
        self._newly_misread: list[Path] = []
        self._moves: dict[Path, Path] = {}  # from the value to the key: names that the rules' wildcards cannot match

    def place(self, entry: Entry) -> Path:
        """Where format 1 put this work, finished or not, unless that cannot stand."""
        todays = super().place(entry)
        name = self.relative(todays)
        is_known = self.get(self.results / self.adopted.get(name, name))
        if not is_known and not _rests_on_twins(entry) and (folder := self._adopt(entry)):
            self.adopted[name] = self.relative(folder)
        if name not in self.adopted:
            return todays
        folder = self.results / self.adopted[name]
        if isinstance(entry, Job) and entry.area in ("corpora", "items"):
            if self._keys[entry] not in self.misread:
                self._check_reading(entry, folder)
            if finding := self.misread.get(self._keys[entry]):
                self.notices += [] if self.get(todays) else [finding]
                return todays
        return folder

    def older(self, entry: Entry) -> list[Path]:
        """Format 1's folders with these settings come last, whatever code made them."""
        if _rests_on_twins(entry):
            return super().older(entry)
        folders = [self.results / name for name in self._names_by_stem.get(self._keys[entry][:-8], [])]
        folders.sort(key=lambda folder: -folder.stat().st_mtime if folder.exists() else 0)
        adopted = [self.results / name for name in self._names_by_stem.get(f"{entry.area}/{entry.stem}", [])]
        found = filter(self.get, [*adopted, *(self._open(entry, folder) for folder in folders)])
        return [path for path in dict.fromkeys([*super().older(entry), *found]) if path != entry.folder]

    def unsaved_evidence(self) -> list[Path]:
        """The folders that the next opening will need, unless what this one found is written first."""
        scorings = self.evidence["scorings"] if self.format_version == 1 else []
        return [*self._moves.values(), *self._newly_misread, *(self.results / each["folder"] for each in scorings)]

    def rename_folders(self) -> None:
        while self._moves:
            place, folder = self._moves.popitem()
            folder.rename(place)

    def save_records(self) -> None:
        for folder, record in list(self.unsaved.items()):
            if folder.parent.name in ("scoring", "asking"):
                folder.mkdir(exist_ok=True)
            unhashed = [self.results / name for name, known in record.files.items() if known.endswith(":")]
            record.files |= self.checksums(unhashed)
            self.save(folder, record)

    def _check_reading(self, job: Job[specs.ReadCorpus | specs.ReadItems], folder: Path) -> None:
        """A user's file is read again, and so is a download that was not whole when the folder was first opened."""
        record, spec = self.get(folder), job.spec
        has_own_reader = isinstance(spec, specs.ReadItems) and spec.benchmark.kind not in KINDS
        if not record or record.stamp != STAMP or has_own_reader or not spec.data.path:
            return
        downloads = [need.folder for need in job.needs if need.area == "downloads"]
        if any(not self.get(each) or self.faults(each, quick=True) for each in downloads):
            # There is nothing to compare with until that has been fetched again.
            self.unsaved[folder] = replace(record, result=record.result | {"in_doubt": True})
            return
        is_users = any(not file.path.is_relative_to(SAMPLES) for file in job.files)
        finding = None
        if is_users or any(self[each].stamp != STAMP for each in downloads):
            count = record.result["sentences" if job.area == "corpora" else "available"]
            stored = None if self.faults(folder) else self._moves.get(folder, folder)
            if today := apart(read_otherwise, spec, stored, count):
                self._newly_misread.append(folder)
                finding = (
                    f"An older biasdial found {count:,} rows in the file of {job.names[0]}. This one {today}, so what "
                    "was made from those rows is made again. The old work stays on disk."
                )
        self.misread[self._keys[job]] = finding

    def _is_current(self, entry: Entry) -> bool:
        """Whether format 1 would have got it right, and all that it needs."""
        is_right = not entry.versions and not self.misread.get(self._keys[entry])
        return is_right and all(need.is_older or self._is_current(need) for need in entry.needs)

    @cached_property
    def _names_by_stem(self) -> dict[str, list[str]]:
        """Folders under their own stem and, once adopted, under today's too."""
        on_disk = map(self.relative, self.results.glob(_KEYED))
        folders = defaultdict(list)
        for name, folder in ({name: name for name in (*on_disk, *self.evidence["quoted"])} | self.adopted).items():
            folders[name[:-8]].append(folder)
        return dict(folders)

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self._names_by_stem)

    @cached_property
    def _scorings(self) -> dict[str, list[Json]]:
        """By the key of their run, and by each of their folders of scores."""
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
        if entry.area not in STAGES or not self._is_current(entry):
            return None
        folder = self.results / self._keys[entry]
        place = self._open(entry, folder)
        return place if folder.exists() or place.exists() or self.get(place) else None

    def _adopt_scoring(self, entry: Entry) -> Path | None:
        """A job that had the same folders of scores. The plan still checks them step by step."""
        area = "hosted_scores" if entry.area == "asking" else "item_scores"
        sheets = [f"{area}/{name}" for name in entry.settings["sheets"]]
        for scoring in (found for found in self._scorings[sheets[0]] if {*found["sheets"]} == {*sheets}):
            folder = self.results / scoring["folder"]
            if folder.name[:-16] != entry.name[:-16]:  # as for a baseline, which now has a seed of `none`
                folder = folder.with_name(entry.name)
            if not self.get(folder):
                self.unsaved[folder] = Record(scoring["result"], {}, stamp=STAMP)
            return folder
        return None

    def _open(self, entry: Entry, folder: Path) -> Path:
        """Give a folder its record, and return where it is to lie."""
        place = folder if entry.area.endswith("_scores") else folder.with_name(entry.stem[:-8] + folder.name[-16:])
        if self.get(place):
            return place
        result = self._result(entry, folder if folder.exists() or not place.exists() else place)
        if place.exists():  # a migration that was killed may have moved it
            folder = place
        elif folder.exists():
            self._moves[place] = folder
        if result:
            files = self._files(entry, folder, result).items()
            named = {self.relative(place / file.relative_to(folder)): known for file, known in files}
            self.unsaved[place] = Record(result, named, stamp=STAMP)
        return place

    def _result(self, entry: Entry, folder: Path) -> Json:
        if entry.area.endswith("_scores"):
            return self._scores_result(entry, folder)
        result = read_json(folder / RESULT)
        if result.pop("format_version", None) != 1:
            result = dict(self.evidence["quoted"].get(self.relative(folder), {}))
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
        count: int | None = self.evidence["counts"].get(self._keys[entry])
        return count

    def _content(self, items: Entry) -> str:
        """Only their number is known. A reader that takes other rows from the same file seldom keeps that."""
        return "" if self._count(items) is None else f"{self._count(items)}:"

    def _scores_result(self, entry: Entry, folder: Path) -> Json:
        is_baseline, run = entry.needs[0].area != "runs", self.get(entry.needs[0].folder)
        weights = "untouched" if is_baseline else weights_id(run.result) if run and run.stamp == STAMP else "unknown"
        scored = [weights, self._content(entry.needs[-1]) if entry.needs[-1].area == "items" else ""]
        # A baseline misses a step only where the benchmark does not suit it, which is not tried again.
        steps = sorted(self._steps(folder, "steps") | (self._steps(folder, "missing") if is_baseline else set()))
        ran_on = {key: value for key, value in read_json(folder / "ran_on.json").items() if key != "format_version"}
        return {"scored": dict.fromkeys(map(str, steps), scored), "ran_on": ran_on or None} if steps else {}

    def _steps(self, folder: Path, listed_as: str) -> set[int]:
        """Those that have a file, and those that a scoring job lists."""
        name = self.relative(folder)
        listed = {step for scoring in self._scorings[name] for step in scoring["sheets"][name][listed_as]}
        return listed | {int(file.stem.removeprefix("step-")) for file in folder.glob("step-*.parquet")}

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
    """Format 1 had no axes. A job that scores may have had its other scores then, but is cheap to do again."""
    return entry.area == "twins" or any(map(_rests_on_twins, entry.needs))
