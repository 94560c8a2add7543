"""A harness task's documents as biasdial's items, and the harness's judgement of a model's responses to them."""

import json
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, groupby, islice
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from lm_eval.api import metrics
from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from biasdial.benchmarks.base import LEFT_OUT
from biasdial.benchmarks.harness.files import Config
from biasdial.benchmarks.harness.metrics import DERIVED, columns_of
from biasdial.benchmarks.harness.model import Responder
from biasdial.benchmarks.harness.tasks import (
    Definition,
    build_requests,
    configured,
    harness_at_work,
    seed_as_the_harness,
)
from biasdial.messages.errors import UserError, some, unknown
from biasdial.models.base import Continuing

log = logging.getLogger(__name__)

TRIAL_DOCUMENTS = 20
MAPPED = ("cluster", "subset")
_COLUMNS = ("id", "task", "prompt", "requests", "document", "judging", *MAPPED, "stratum")
# A metric's column has its name.
_TAKEN = {*_COLUMNS, "index", "rule", "response", "benchmark", "format_version", LEFT_OUT}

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


def _shape_of(task: Any) -> Config:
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


def read_items(
    name: str, definitions: Mapping[str, Definition], folder: Path | None, columns: Mapping[str, str]
) -> pl.DataFrame:
    for column in columns:
        if column not in MAPPED:
            raise unknown("column of a harness task", column, MAPPED)
    seed_as_the_harness()
    left_out: dict[str, None] = {}
    items = pl.concat(_task_items(definition, folder, columns, left_out) for definition in definitions.values())
    if left_out:
        log.warning(
            "These metrics of %s are neither means nor perplexities, and are left out: %s.", name, some(left_out)
        )
    if list(definitions) != [name]:
        return _as_group(name, items)
    # A task that mixes kinds of bias, as CrowS-Pairs does, is not about any one axis as a whole.
    types = [json.loads(document).get("bias_type") for document in items["document"]]
    is_typed = "subset" not in columns and all(isinstance(each, str) and each.strip() for each in types)
    return items.with_columns(subset=pl.Series(types).str.strip_chars()) if is_typed else items


def _task_items(
    definition: Definition, folder: Path | None, columns: Mapping[str, str], left_out: dict[str, None]
) -> pl.DataFrame:
    task, name = build_requests(definition, folder), definition.config["task"]
    rows = []
    for number, instances in groupby(task.instances, lambda instance: instance.doc_id):
        own = list(instances)
        requests, document = [instance.args for instance in own], own[0].doc
        rows.append(
            {"id": str(number), "task": name, "prompt": str(requests[0][0] or requests[0][-1])}
            | {"requests": _as_json(requests), "document": _as_json(document)}
            | {column: _field(document, field, f"Document {number} of {name}") for column, field in columns.items()}
        )
    items = pl.DataFrame(rows)

    trial = items.gather_every(max(1, items.height // TRIAL_DOCUMENTS))
    counts = [len(json.loads(requests)) for requests in trial["requests"]]
    kinds = Judge(definition.config, _shape_of(task)).metric_kinds(trial["document"].to_list(), counts)
    kept = {metric: kind for metric, kind in kinds.items() if kind}
    left_out |= dict.fromkeys(metric for metric in kinds if metric not in kept)
    if not kept:
        raise UserError(
            f"No metric of the task {name} is a mean or a perplexity ({some(kinds) or 'it has none'}), so it has no "
            "item scores. Include it in a task of your own, with a metric whose aggregation is mean."
        )
    if taken := sorted(_TAKEN & set(kept)):
        raise UserError(f"The task {name} has a metric named {taken[0]}, as a column of the items is. Rename it.")
    is_better = task.higher_is_better()
    merits = [metric for metric in kept if is_better.get(metric.partition(",")[0]) is not False]
    judging = {"metrics": kept, "shape": _shape_of(task), "merits": merits, "version": str(task.VERSION)}
    return items.with_columns(judging=pl.lit(_as_json(judging)))


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)  # a date as a template would write it


def _field(document: Mapping[str, Any], field: str, where: str) -> str:
    """Dots lead into a nested field."""
    value: Any = document
    for key in [field] if field in document else field.split("."):
        if not isinstance(value, Mapping) or key not in value:
            raise unknown("field", key, value if isinstance(value, Mapping) else document)
        value = value[key]
    if value is None or isinstance(value, Mapping | list) or value != value or not str(value).strip():
        raise UserError(f"{where} has {value!r:.60} as {field}. Choose a field with one value in every document.")
    return str(value).strip()


def _as_group(name: str, items: pl.DataFrame) -> pl.DataFrame:
    """Each task is a subset, and a limit takes evenly from them."""
    items = items.with_columns(id=pl.format("{}/{}", "task", "id"), stratum="task")
    log.info("In %s, the subset `all` is the mean over the items of all its tasks, whatever their sizes.", name)
    is_shared = pl.col("task").n_unique().over("document") > 1
    if shared := items.select(is_shared.sum()).item():
        log.warning(
            "%d items of %s have a document that another of its tasks has too. `all` counts each time it occurs.",
            shared,
            name,
        )
    # Intervals must not take such copies for independent evidence.
    defaults = {
        "subset": pl.col("task"),
        "cluster": pl.when(is_shared).then(pl.first("id").over("document")).otherwise("id"),
    }
    return items.with_columns(**{column: value for column, value in defaults.items() if column not in items.columns})


def score_task(model: Continuing, config: Config, items: pl.DataFrame) -> pl.DataFrame:
    """A column for each metric, and `response`: the generated text, or the requests' log-probabilities as JSON."""
    judging = json.loads(items["judging"][0])
    judge, responder = Judge(config, judging["shape"]), Responder(model)
    documents, requests = items["document"].to_list(), list(map(json.loads, items["requests"]))
    responses: list[list[Any]]
    if judge.output_type == "generate_until":
        shown = responder.generate([prompt for [(prompt, _)] in requests], requests[0][0][1])
        responses = [[text] for text in shown]
    elif judge.output_type == "loglikelihood_rolling":
        responses = [[logprob] for logprob in responder.rolling_logprobs([text for [(text,)] in requests])]
        shown = list(map(json.dumps, responses))
    else:
        responses = _likelihoods(responder, judge, documents, requests)
        shown = [json.dumps([logprob for logprob, _ in own]) for own in responses]

    judgements = judge.judge(documents, responses)
    values: dict[str, pl.Series] = {}
    for name, kind in judging["metrics"].items():
        numbers = [judge.numbers(name, kind, judgement.get(name)) for judgement in judgements]
        if count := numbers.count(None):
            log.warning(
                "%s gave no %s for %d of %d items, so it leaves them out.", judge.name, name, count, len(numbers)
            )
        for place, column in enumerate(columns_of(name, kind)):
            values[column] = pl.Series([own and own[place] for own in numbers], dtype=pl.Float64)
    return pl.DataFrame(values | {"response": pl.Series(shown, dtype=pl.String)})


def _likelihoods(
    responder: Responder, judge: Judge, documents: Sequence[str], requests: Sequence[list[Any]]
) -> list[list[tuple[float, bool]]]:
    """Greedy matches take a slower pass, so they are found only for the items whose values depend on them."""
    texts = [request for own in requests for request in own]
    tokens = responder.tokenise(texts)
    logprobs = _by_item(responder.logprobs(tokens), requests)
    needed = list(map(judge.needs_greedy, documents, logprobs))
    asked = [pair for own in compress(_by_item(zip(texts, tokens, strict=True), requests), needed) for pair in own]
    matches = iter(responder.greedy_matches(asked))
    return [
        [(logprob, is_needed and next(matches)) for logprob in own]
        for own, is_needed in zip(logprobs, needed, strict=True)
    ]


def _by_item(values: Iterable[Any], requests: Sequence[list[Any]]) -> list[list[Any]]:
    remaining = iter(values)
    return [list(islice(remaining, len(own))) for own in requests]
