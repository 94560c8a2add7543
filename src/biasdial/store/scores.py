"""Which of a run's checkpoints are scored, which are kept, and which scores an older version has to stand in for."""

from dataclasses import dataclass, replace
from pathlib import Path

from biasdial.store.files import Json, digest, read_json, remove
from biasdial.store.records import Record, Records

KEEPS = ("none", "final", "all")  # the values of `keep_checkpoints`, from fewest to most
KEEP_FILE = "keep.json"  # in a run's folder


@dataclass(frozen=True, kw_only=True)
class ScoreFolder:
    """Where one benchmark's item scores lie, or the generated texts, for one baseline or run."""

    name: str
    at: str  # which checkpoints are scored
    folder: Path
    items: Path | None  # their folder; generated texts have none
    older: list[Path]  # the same from older versions, newest first


def step_file(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.parquet"


def to_keep(records: Records, run: Path, asked: str) -> str:
    """No fewer checkpoints than the run was told to keep before, since a lower setting may be a forgotten option."""
    if not any(run.glob("checkpoints/*")):
        return asked
    before = read_json(run / KEEP_FILE).get("keep")
    if before not in KEEPS:  # what a finished run still has shows it
        run_scores = RunScores(records, run if records.get(run) else None)
        before = next(keep for keep in KEEPS if not any(map(Path.exists, run_scores.unwanted(keep))))
    return max(asked, str(before), key=KEEPS.index)


def weights_id(run_result: Json) -> str:
    """Training again may give other weights, as on a GPU. Then it gives other perplexities too."""
    return digest(run_result["records"])[:16]


class RunScores:
    """The scores and checkpoints of a finished run or, with no run, of a baseline."""

    def __init__(self, records: Records, run: Path | None) -> None:
        self.records, self.run = records, run
        result = records[run].result if run else None
        self.weights = weights_id(result) if result else "untouched"
        self.steps: dict[str, list[int]] = result["steps"] if result else {"all": [0], "epochs": [0], "final": [0]}

    def checkpoint(self, step: int) -> Path:
        assert self.run
        return self.run / "checkpoints" / f"step-{step}"

    def is_pruned(self, step: int) -> bool:
        prefix = f"{self.records.relative(self.checkpoint(step))}/" if self.run else ""
        return bool(self.run and not any(name.startswith(prefix) for name in self.records[self.run].files))

    def faults(self, step: int) -> list[Path]:
        return self.records.faults(self.run, self.checkpoint(step)) if self.run else []

    def _content(self, scores: ScoreFolder) -> str:
        record = self.records.get(scores.items) if scores.items else None
        return str(record.result["content"]) if record else ""

    def _scored(self, scores: ScoreFolder, folder: Path) -> dict[int, str]:
        """By step, the weights that were scored, if the file is whole and the items were today's."""
        record, faults, today = self.records.get(folder), self.records.faults(folder), self._content(scores)
        return {
            int(step): weights
            for step, (weights, content) in (record.result["scored"].items() if record else [])
            if step_file(folder, int(step)) not in faults and (content.startswith(today) or today.startswith(content))
        }

    def due(self, scores: ScoreFolder) -> list[int]:
        scored = self._scored(scores, scores.folder)
        return [step for step in self.steps[scores.at] if scored.get(step) != self.weights]

    def found(self, scores: ScoreFolder) -> dict[int, Path]:
        """Each step's best file. That of a step which is still due is an older one."""
        best = {step: path for path in reversed([scores.folder, *scores.older]) for step in self._scored(scores, path)}
        return {step: step_file(best[step], step) for step in self.steps[scores.at] if step in best}

    def add(self, scores: ScoreFolder, step: int, ran_on: Json | None, is_written: bool = True) -> None:
        """A step is noted with no file where the benchmark does not suit the kind of model."""
        earlier = self.records.get(scores.folder) or Record({"scored": {}}, {})
        result = {
            "scored": earlier.result["scored"] | {str(step): [self.weights, self._content(scores)]},
            "ran_on": ran_on,
        }
        written = self.records.checksums([step_file(scores.folder, step)] if is_written else [])
        self.records.save(scores.folder, Record(result, earlier.files | written))

    def unwanted(self, keep: str) -> list[Path]:
        """The checkpoints that `keep_checkpoints` asks to have deleted once they are scored."""
        return [
            self.checkpoint(step) for step in self.steps["all"] if self.run and step not in self.steps.get(keep, [])
        ]

    def prune(self, keep: str) -> None:
        """The record forgets them first, which is how pruned weights differ from missing ones."""
        if self.run:
            record, unwanted = self.records[self.run], self.unwanted(keep)
            prefixes = tuple(f"{self.records.relative(checkpoint)}/" for checkpoint in unwanted)
            kept = {name: known for name, known in record.files.items() if not name.startswith(prefixes)}
            self.records.save(self.run, replace(record, files=kept))
            for checkpoint in unwanted:
                remove(checkpoint)
