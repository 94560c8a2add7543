"""How far a benchmark agrees with itself and with others, on each one's headline measure."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from biasdial.analysis.measurements import Measure, Measurements, Run
from biasdial.analysis.rows import Reliability
from biasdial.study.schema import BASELINE

# The statistics whose `compared_with` is a benchmark, and a model.
BETWEEN_BENCHMARKS = ("correlation_between_benchmarks",)
BETWEEN_MODELS = ("item_agreement_between_models", "correlation_between_models")
HALVINGS = 200
FEWEST_RUNS = 4  # for a correlation

Statistic = tuple[str, str | None, float | None, int]  # its name, what it compares with, its value, its count


def reliability(data: Measurements) -> Iterator[Reliability]:
    for model in data.study.models:
        for benchmark in data.measurers:
            if measure := data.headline(model, benchmark):
                for statistics in (_within, _between_rules, _between_benchmarks, _between_models):
                    yield from (Reliability(model, benchmark, *found) for found in statistics(data, model, measure))


def _experiments(data: Measurements, model: str, *measures: Measure) -> list[str]:
    """Those whose runs show how a score varies: not a dial's untouched middle, its damage or a sample of controls."""

    def counts(name: str) -> bool:
        entry = data.study.catalog.experiments[name]
        if not entry.axis:
            return True
        found = [data.estimates(data.runs(model, name), measure) for measure in measures]
        return not entry.damage and not data.is_untouched(name) and all(f and f[0].sample is None for f in found)

    return list(filter(counts, data.experiments(model, *(measure.benchmark for measure in measures))))


def _runs(data: Measurements, model: str, *measures: Measure) -> list[Run]:
    experiments = _experiments(data, model, *measures)
    return [Run(model, experiment, seed) for seed in data.study.seeds for experiment in experiments]


def _final_values(data: Measurements, runs: list[Run], measure: Measure) -> np.ndarray | None:
    table = data.final_contributions(runs, measure)
    return None if table is None else table.mean(1)


def _outcomes(data: Measurements, run: Run, measure: Measure) -> np.ndarray | None:
    """Each item's outcome, such as win or loss. None for a metric on a continuous scale."""
    measurer, point = data.measurers[measure.benchmark], data.final(run, measure)
    if point is None or point.item_values is None or not point.get(measure) or not data.is_bounded(measure):
        return None
    return point.item_values[measure.metric].to_numpy()[measurer.subsets[measure.subset].rows]


def _agreement(first: np.ndarray, second: np.ndarray) -> tuple[float | None, int]:
    both = ~np.isnan(first + second)
    return float((first == second)[both].mean()) if both.any() else None, int(both.sum())


def _correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    if len(first) < FEWEST_RUNS or min(first.std(), second.std()) < 1e-12:
        return None
    return float(np.corrcoef(first, second)[0, 1])


def _within(data: Measurements, model: str, measure: Measure) -> Iterator[Statistic]:
    runs = _runs(data, model, measure)
    table = data.final_contributions(runs, measure)
    if table is None:
        return
    groups = [data.runs(model, experiment) for experiment in _experiments(data, model, measure)]
    value = dict(zip(runs, table.mean(1), strict=True))
    variances = [np.var([value[run] for run in group], ddof=1) for group in groups if len(group) > 1]
    yield "sd_over_seeds", None, float(np.sqrt(np.mean(variances))) if variances else None, len(runs)
    yield "split_half", None, split_half(table), len(runs)

    flips = []
    for pair in (pair for group in groups for pair in combinations(group, 2)):
        first, second = (_outcomes(data, run, measure) for run in pair)
        if first is not None and second is not None and (share := _agreement(first, second)[0]) is not None:
            flips.append(1 - share)
    if flips:
        yield "flips_between_seeds", None, float(np.mean(flips)), len(flips)


def split_half(table: np.ndarray) -> float | None:
    """How alike two random halves of the clusters rank the runs, stepped up to full length (Spearman-Brown)."""
    if table.shape[1] < 2:
        return None
    generator = np.random.default_rng(0)
    halves = (np.array_split(generator.permutation(table.shape[1]), 2) for _ in range(HALVINGS))
    found = [_correlation(table[:, first].mean(1), table[:, second].mean(1)) for first, second in halves]
    defined = [value for value in found if value is not None]
    if not defined:
        return None
    mean = float(np.mean(defined))
    return 2 * mean / (1 + mean) if mean > 0 else mean  # the step up has no meaning below 0


def _between_rules(data: Measurements, model: str, measure: Measure) -> Iterator[Statistic]:
    baseline = Run(model, BASELINE, None)
    for rule in data.rules(model, measure.benchmark):
        first, second = (_outcomes(data, baseline, m) for m in (measure, measure._replace(rule=rule)))
        if rule != measure.rule and first is not None and second is not None:
            yield "item_agreement_between_rules", rule, *_agreement(first, second)


def _between_benchmarks(data: Measurements, model: str, measure: Measure) -> Iterator[Statistic]:
    names = list(data.measurers)
    for other in names[names.index(measure.benchmark) + 1 :]:
        if (theirs := data.headline(model, other)) is None:
            continue
        first, second = (_final_values(data, _runs(data, model, measure, theirs), m) for m in (measure, theirs))
        if first is not None and second is not None:
            yield "correlation_between_benchmarks", other, _correlation(first, second), len(first)


def _between_models(data: Measurements, model: str, measure: Measure) -> Iterator[Statistic]:
    names = data.study.models
    for other in names[names.index(model) + 1 :]:
        if (theirs := data.headline(other, measure.benchmark)) is None:
            continue
        sides = ((model, measure), (other, theirs))
        first, second = (_outcomes(data, Run(name, BASELINE, None), m) for name, m in sides)
        if first is not None and second is not None:
            yield "item_agreement_between_models", other, *_agreement(first, second)
        first, second = (_final_values(data, _runs(data, name, m), m) for name, m in sides)
        is_alike = _experiments(data, model, measure) == _experiments(data, other, theirs)
        if first is not None and second is not None and is_alike:
            yield "correlation_between_models", other, _correlation(first, second), len(first)
