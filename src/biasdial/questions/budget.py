"""Keeping a hosted model's calibration under MOST_REQUESTS, unless the user has chosen its size."""

import polars as pl

from biasdial.analysis.scope import on_axis, subset_rows
from biasdial.benchmarks.base import Benchmark, choose_items, score_items
from biasdial.benchmarks.choices import ORDERS
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import UserError
from biasdial.messages.progress import without_warnings
from biasdial.models.kinds.hosted import Rehearsal
from biasdial.questions.entries import items_in
from biasdial.questions.options import DialOptions
from biasdial.stages.ask_hosted import MOST_REQUESTS
from biasdial.store.files import Json
from biasdial.study.loading import load_study

SPARE_REQUESTS = 100  # for refusals that are tried again
REHEARSED_ITEMS = 8


def within_budget(settings: Json, options: DialOptions, subjects: int) -> Json:
    """Each of so many arms and baselines spends half its share on the probe, and the rest on items of the axis.

    `subjects` are those of the default design, so that more seeds or doses meet the same items.
    """
    study = load_study(overrides=settings)
    if not any(study.catalog.models[name].hosted for name in study.prompted_models()):
        return settings
    entries, [axis] = settings["catalog"].setdefault("benchmarks", {}), study.axes
    share, names = (MOST_REQUESTS - SPARE_REQUESTS) // subjects, settings["benchmarks"]
    twins = 8 * (round(share / ORDERS / 16) if names else share // ORDERS // 8)  # whole blocks, in its proportions
    entries.setdefault(PROBE, {}).setdefault("limit", twins)
    settings.setdefault("dosing", {}).setdefault("control_items", 0)
    for name in names:
        benchmark, items = items_in(entries[name], options)
        benchmark.check_rules("hosted", None)
        benchmark.adapt_to(items)
        subsets = on_axis(
            benchmark, dict(subset_rows(benchmark, items)), study.catalog.contrasts[axis].subsets or [axis]
        )
        if not entries[name].get("subsets") and subsets and set(subsets) <= set(items["subset"]) - {"all"}:
            entries[name]["subsets"] = subsets
        if not entries[name].get("limit"):
            each = _requests_for_an_item(benchmark, choose_items(benchmark, items, None, REHEARSED_ITEMS, None))
            if (limit := int((share - ORDERS * twins) / len(names) / each)) < REHEARSED_ITEMS:
                raise UserError(f"{MOST_REQUESTS:,} requests allow too few items of {name}. Choose more with --limit.")
            entries[name]["limit"] = limit
    return settings


def _requests_for_an_item(benchmark: Benchmark, items: pl.DataFrame) -> float:
    with without_warnings():
        score_items(benchmark, rehearsal := Rehearsal(), items, benchmark.check_rules("hosted", None), "Counting")
    return max(1, len(rehearsal.requests) / items.height)
