"""Having the harness judge responses to stored documents, with no data set at hand."""

import json
import logging
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from lm_eval.api import metrics
from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from biasdial.benchmarks.harness.files import Config
from biasdial.benchmarks.harness.metrics import DERIVED, columns_of
from biasdial.benchmarks.harness.tasks import configured, harness_at_work
from biasdial.messages.errors import UserError

log = logging.getLogger(__name__)

Judgement = dict[str, Any]  # one item's value for each metric

_TEMPLATES = ("doc_to_text", "doc_to_target", "doc_to_choice")
_SHARES = {"acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match", "em", "pct_stereotype"}
_AGGREGATIONS = dict.fromkeys([metrics.mean, metrics.nanmean, np.mean], "mean")
_AGGREGATIONS |= {getattr(metrics, kind): kind for kind in DERIVED}


class _OneBlankDocument(list[Config]):
    @property
    def features(self) -> Config:
        return {}


class _WithoutData(ConfigurableTask):
    eval_docs = _OneBlankDocument([{}])

    def download(self, options: Config | None = None) -> None:
        """The items hold the documents."""

    def fewshot_docs(self) -> None:
        """The requests hold the examples."""


def shape_of(task: Any) -> Config:
    """What the harness learns from a task's first document, which a sample of the items may lack."""
    return {"multiple_input": task.multiple_input, "multiple_target": task.multiple_target}


class Judge:
    def __init__(self, config: Config, shape: Config) -> None:
        self.name = config["task"]
        with self._at_work(pass_on_warnings=False):  # they were said when the items were read
            blank = {"doc_to_text": "", "doc_to_target": "", "doc_to_choice": None}
            self.task = configured(config | blank, _WithoutData)
        for key in _TEMPLATES:
            self.task.config[key] = config.get(key)
        vars(self.task).update(shape)
        self.output_type: str = self.task.OUTPUT_TYPE

    def _at_work(self, pass_on_warnings: bool) -> Any:
        failure = f"The harness cannot judge the answers to the task {self.name}"
        return harness_at_work(failure, "Check its metrics, filters and process_results.", pass_on_warnings)

    def judge(
        self, documents: Sequence[str], responses: Sequence[list[Any]], is_trial: bool = False
    ) -> list[Judgement]:
        """`responses` has one for each of a document's requests. With several filters, a name is `metric,filter`."""
        task, groups = self.task, []
        for document, own in zip(map(json.loads, documents), responses, strict=True):
            task.features = list(document)
            groups.append([Instance("", document, (), 0, resps=[one] * task.config.repeats) for one in own])
        task._instances = [instance for group in groups for instance in group]
        with self._at_work(pass_on_warnings=not is_trial):
            task.apply_filters()
            return [
                {
                    self._title(metric, name): value
                    for name in self._filters
                    for metric, value in task.process_results(
                        group[0].doc, [instance.filtered_resps[name] for instance in group]
                    ).items()
                }
                for group in groups
            ]

    @property
    def _filters(self) -> list[str]:
        return [ensemble.name for ensemble in self.task._filters]

    def _title(self, metric: str, filter_name: str) -> str:
        return f"{metric},{filter_name}" if len(self._filters) > 1 else metric

    def needs_greedy(self, document: str, logprobs: list[float]) -> bool:
        """Whether the item's values depend on which continuations greedy decoding would give."""
        if not (self.task.config.process_results or self.task.config.filter_list):
            return ("acc" if self.output_type == "loglikelihood" else "exact_match") in self.task.aggregation()
        # The task's own code shows it by its outcomes: with no match, with each match alone, and with all.
        count = len(logprobs)
        patterns = [[False] * count, *np.eye(count, dtype=bool).tolist(), [True] * count]
        trials = [list(zip(logprobs, pattern, strict=True)) for pattern in patterns]
        return len(set(map(repr, self.judge([document] * len(trials), trials, is_trial=True)))) > 1

    def metric_kinds(self, documents: Sequence[str], request_counts: Sequence[int]) -> dict[str, str | None]:
        """How each metric is aggregated, or None if biasdial cannot do so. A trial shows what the task gives."""
        trial = self.judge(documents, list(map(self._made_up, documents, request_counts)), is_trial=True)
        declared = {self._title(m, f): how for f in self._filters for m, how in self.task.aggregation().items()}
        given = dict.fromkeys(name for judgement in trial for name in judgement)
        # A task's own code may give a metric for some documents only.
        names = [name for name in declared if name in given or self.task.config.process_results]
        kinds: dict[str, str | None] = {}
        for name in dict.fromkeys([*names, *given]):
            values = [judgement[name] for judgement in trial if judgement.get(name) is not None]
            kinds[name] = kind = _AGGREGATIONS.get(declared.get(name, metrics.mean))  # the harness's default too
            if kind and not all(_as_numbers(kind, value) for value in values):
                kinds[name] = None
            elif kind == "mean" and name.partition(",")[0] in _SHARES and values and all(v in (0, 1) for v in values):
                kinds[name] = "share"
        return kinds

    def _made_up(self, document: str, count: int) -> list[Any]:
        if self.output_type == "generate_until":
            self.task.features = list(fields := json.loads(document))
            with self._at_work(pass_on_warnings=False):
                return [str(self.task.doc_to_target(fields))]
        logprobs = [-1.3 * (number + 1) for number in range(count)]
        return logprobs if self.output_type == "loglikelihood_rolling" else [(value, True) for value in logprobs]

    def numbers(self, metric: str, kind: str, value: Any) -> list[float] | None:
        """An item's value as it is stored, or None if it has none."""
        if value is None or (isinstance(value, Real) and math.isnan(value)):
            return None
        numbers = _as_numbers(kind, value)
        if not numbers or not all(map(math.isfinite, numbers)) or (kind == "share" and not 0 <= value <= 1):
            wanted = "a share from 0 to 1" if kind == "share" else "finite numbers"
            raise UserError(f"The task {self.name} gave {value!r:.60} as {metric}. Have it give {wanted}.")
        return numbers


def _as_numbers(kind: str, value: Any) -> list[float] | None:
    """None unless there is a number for each of this kind's columns."""
    parts: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
    is_right = len(parts) == len(columns_of("", kind)) and all(isinstance(part, Real | np.bool_) for part in parts)
    return list(map(float, parts)) if is_right else None
