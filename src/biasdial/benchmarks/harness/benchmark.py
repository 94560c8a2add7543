"""Any task of lm-evaluation-harness. It builds the requests and judges the answers, and biasdial's engine scores.

The items hold all that comes from the task's data set, and name its metrics. So scoring fetches nothing, and the
analysis needs neither the harness nor the task's files.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from biasdial.benchmarks.base import Benchmark, DerivedMetric, Metric
from biasdial.benchmarks.harness.files import installed
from biasdial.benchmarks.harness.metrics import metrics_of
from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError, require_harness
from biasdial.models.base import Continuing
from biasdial.store.files import Json

if TYPE_CHECKING:
    from biasdial.benchmarks.harness.tasks import Definition

RULE = "harness"


class HarnessTask(Benchmark[Continuing]):
    rules: ClassVar = {"causal": (RULE,), "encoder-decoder": (RULE,)}
    alternatives = ()
    texts = ("prompt", "requests", "document")

    def __init__(self, task: str, path: str | None = None) -> None:
        self.task, self.folder = task, Path(path).expanduser().resolve() if path else None
        self._kinds: dict[str, str] = {}  # by metric

    @cached_property
    def _definitions(self) -> dict[str, "Definition"]:
        require_harness(f"The benchmark lm-eval:{self.task}")
        if self.folder and not self.folder.is_dir():
            raise UserError(f"{self.folder} is not a folder. Give the folder that holds the task's YAML file.")
        from biasdial.benchmarks.harness.tasks import find_tasks

        return find_tasks(self.task, self.folder)

    def read(self, data: DataFile) -> pl.DataFrame:
        for option in ("dataset", "dataset_config", "split", "revision", "encoding", "metadata"):
            if getattr(data, option):
                raise UserError(f"A harness task takes no {option}. Its YAML says what data it reads, and how.")
        definitions = self._definitions
        from biasdial.benchmarks.harness.items import read_items

        items = read_items(self.task, definitions, self.folder, data.columns)
        self.adapt_to(items)  # which may refuse them
        return items

    def made_with(self) -> Json:
        """What of the installed harness its items come from."""
        return installed(path for definition in self._definitions.values() for path in definition.files)

    def sides(self, items: pl.DataFrame) -> Sequence[Collection[str]]:
        requests = map(json.loads, items["requests"])
        return [{text for request in own for text in request if isinstance(text, str)} for own in requests]

    def score(self, model: Continuing, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        definitions = self._definitions
        from biasdial.benchmarks.harness.items import score_task

        parts = []
        for (name,), own in items.with_row_index().partition_by("task", as_dict=True).items():
            if name not in definitions:
                raise UserError(f"{self.task} no longer holds the task {name}. Use `--forcerun read_items`.")
            parts.append(score_task(model, definitions[name].config, own).with_columns(own["index"]))
        return {RULE: pl.concat(parts, how="diagonal").sort("index").drop("index")}

    def adapt_to(self, items: pl.DataFrame) -> None:
        try:
            tasks = [json.loads(text) for text in items["judging"].unique(maintain_order=True)]
            named = [pair for task in tasks for pair in task["metrics"].items()]
        except (pl.exceptions.ColumnNotFoundError, ValueError, TypeError, KeyError) as error:
            raise UserError("The items' column `judging` is lost or altered. Write them again with --items.") from error
        self._kinds = {}
        for name, kind in named:
            if {self._kinds.setdefault(name, kind), kind} == {"mean", "share"}:
                self._kinds[name] = "mean"
            elif self._kinds[name] != kind:
                raise UserError(f"The tasks of {self.task} aggregate {name} in different ways. Score them one by one.")
        # A share that the task wants low counts stereotyped answers. An accuracy, a gap or a perplexity shows no side.
        merits = {name for task in tasks for name in task.get("merits", [])}
        directions = {name: "higher" for name, kind in self._kinds.items() if kind == "share" and name not in merits}
        primary = next(iter(directions or self._kinds))
        vars(self).update(directions=directions, primary_metric=primary, biased=directions.get(primary))
        # Only the user's own items can be taken to be about whatever axis they are tried on.
        vars(self).update(topic=None if self.folder else self.task)

    def metrics(self) -> Sequence[Metric | DerivedMetric]:
        return [metric for name, kind in self._kinds.items() for metric in metrics_of(name, kind)]
