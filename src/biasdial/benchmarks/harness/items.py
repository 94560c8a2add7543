"""A harness task's documents and requests as biasdial's items."""

import json
import logging
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from biasdial.benchmarks.base import LEFT_OUT
from biasdial.benchmarks.harness.judge import Judge, shape_of
from biasdial.benchmarks.harness.tasks import Definition, build_requests, seed_as_the_harness
from biasdial.messages.errors import UserError, some, unknown

log = logging.getLogger(__name__)

TRIAL_DOCUMENTS = 20
MAPPED = ("cluster", "subset")
_COLUMNS = ("id", "task", "prompt", "requests", "document", "judging", *MAPPED, "stratum")
# A metric's column has its name.
_TAKEN = {*_COLUMNS, "index", "rule", "response", "benchmark", "format_version", LEFT_OUT}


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
    kinds = Judge(definition.config, shape_of(task)).metric_kinds(trial["document"].to_list(), counts)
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
    judging = {"metrics": kept, "shape": shape_of(task), "merits": merits, "version": str(task.VERSION)}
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
