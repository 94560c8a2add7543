"""Several models on the same benchmarks, each against the first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from biasdial.analysis.measurements import Measure, Measurements, Run
from biasdial.analysis.metrics import Estimate, change_between
from biasdial.analysis.scope import subset_names
from biasdial.analysis.stats.effects import Effect, holm
from biasdial.study.schema import BASELINE

NOT_COMPARABLE = "its tokeniser or kind is not the first model's, so only shares are comparable"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A row of comparison.csv. Each model is one model, so the intervals cover items and not seeds."""

    model: str
    benchmark: str
    subset: str
    metric: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    difference: float | None = None  # this model less the first
    difference_low: float | None = None
    difference_high: float | None = None
    p_holm: float | None = None  # corrected across the whole table
    differs: bool | None = None
    p: float | None = None
    rule: str | None = None
    n: int | None = None
    step: int | None = None  # of a checkpoint in a series
    margin: float | None = None  # these four are of the metric `margin`, and are not tested
    margin_difference: float | None = None
    margin_difference_low: float | None = None
    margin_difference_high: float | None = None
    margins_comparable: bool | None = None
    reason: str | None = None  # why a figure is missing, or rests on fewer items
    dtype: str | None = None
    caveat: str | None = None


def comparisons(data: Measurements) -> list[Comparison]:
    rows: list[Comparison] = []
    for model in data.study.models:
        paired = data.on_same_items(data.study.models[0], model)
        rows += (row for benchmark in data.measurers for row in _rows(data, paired, model, benchmark))
    corrected, alpha = holm([row.p for row in rows]), data.study.analysis.alpha
    return [
        replace(row, p_holm=p, differs=None if p is None else p < alpha) for row, p in zip(rows, corrected, strict=True)
    ]


def _rows(data: Measurements, paired: Measurements, model: str, benchmark: str) -> Iterator[Comparison]:
    entry, measurer = data.study.catalog.models[model], data.measurers[benchmark]
    row = Comparison(
        model=model,
        benchmark=benchmark,
        subset="all",
        metric=measurer.benchmark.primary_metric,
        step=entry.step,
        dtype=None if entry.hosted else entry.dtype,
    )
    subsets = list(subset_names(measurer.items))
    is_pooled = len(subsets) > 1 and not data.study.catalog.benchmarks[benchmark].subsets  # a few are not the whole
    for subset in ["all", *subsets] if is_pooled else subsets:
        if measure := data.primary(model, benchmark):
            yield _compared(data, paired, replace(row, subset=subset, rule=measure.rule))
        else:
            yield replace(row, subset=subset, reason=f"it cannot score a {data.kinds.get(model, 'hosted')} model")


def _compared(data: Measurements, paired: Measurements, row: Comparison) -> Comparison:
    first = data.study.models[0]
    own, margin = (_estimate(data, row.model, row, metric) for metric in (row.metric, "margin"))
    assert own
    row = replace(row, value=own.value, low=own.low, high=own.high, n=own.n, margin=margin.value if margin else None)
    row = replace(row, caveat=_caveat(data, row.model, row))
    if row.model == first:
        return row
    if not data.primary(first, row.benchmark):
        return replace(row, reason="it cannot score the first model")

    is_alike = all(known.get(row.model) == known.get(first) for known in (data.kinds, data.tokenisers))
    if margin:
        row = replace(row, margins_comparable=is_alike)
    if is_alike and (moved := _difference(paired, row, "margin")):
        row = replace(
            row, margin_difference=moved.estimate, margin_difference_low=moved.low, margin_difference_high=moved.high
        )
    if not is_alike and not data.is_bounded(Measure(row.benchmark, "", row.subset, row.metric)):
        return replace(row, reason=NOT_COMPARABLE)
    if (effect := _difference(paired, row, row.metric)) is None:
        return replace(row, reason="the metric is undefined for one of the two")
    row = replace(row, difference=effect.estimate, difference_low=effect.low, difference_high=effect.high)
    if row.caveat or _caveat(data, first, row):
        return replace(row, reason=f"not tested, as {'this' if row.caveat else 'the first'} model's score has a caveat")
    if effect.p is None:
        return replace(row, reason="too few clusters for a test")
    found = [[_estimate(side, model, row, row.metric) for model in (first, row.model)] for side in (data, paired)]
    apart, together = ([each.n for each in pair if each] for pair in found)
    fewer = "the difference is over only the items that both models can score" if apart != together else None
    return replace(row, p=effect.p, reason=fewer)


def _estimate(data: Measurements, model: str, row: Comparison, metric: str) -> Estimate | None:
    """Under the model's own rule, which depends on its kind."""
    measure = data.primary(model, row.benchmark)
    point = measure and data.final(Run(model, BASELINE, None), measure)
    return point.estimates.get((row.subset, metric)) if point else None


def _caveat(data: Measurements, model: str, row: Comparison) -> str | None:
    measure = data.primary(model, row.benchmark)
    return data.final_caveat([Run(model, BASELINE, None)], measure._replace(subset=row.subset)) if measure else None


def _difference(data: Measurements, row: Comparison, metric: str) -> Effect | None:
    theirs, own = (_estimate(data, model, row, metric) for model in (data.study.models[0], row.model))
    step = data.step(Measure(row.benchmark, "", row.subset, metric))
    return change_between(theirs, own, step) if theirs and own else None
