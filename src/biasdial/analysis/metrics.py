"""From item scores to metric rows, with intervals that treat the cluster as the unit sampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from biasdial.analysis.scope import spans_subsets, subset_rows
from biasdial.analysis.stats.effects import Effect, paired_effect, within
from biasdial.benchmarks.base import LEFT_OUT, SHARE, Benchmark, DerivedMetric, Metric
from biasdial.messages.errors import UserError
from biasdial.store.files import Json

Z_95 = float(special.ndtri(0.975))
STEP = 1e-7  # over which a derived metric's slopes are taken, relative to the size of its parts
SWING = 2  # see `_turning`. An error on each side of a turn counts twice in an effect.


@dataclass(frozen=True)
class Estimate:
    subset: str
    metric: str
    n: int
    value: float | None = None
    stderr: float | None = None
    low: float | None = None
    high: float | None = None
    # One number for each of the subset's clusters. Their mean is `value`, so effects can be built on them.
    contributions: np.ndarray | None = None
    counted: np.ndarray | None = None  # which of those clusters have an item that counts
    sample: bytes | None = None  # the rows of the items, where only some of the subset's were scored

    def row(self, benchmark: str, rule: str) -> Json:
        own = {name: getattr(self, name) for name in ("subset", "metric", "value", "stderr", "low", "high", "n")}
        return {"benchmark": benchmark, "rule": rule, **own}


def change_between(old: Estimate, new: Estimate, step: float | None) -> Effect | None:
    """From one model to another, paired by cluster. `step` is how far an item of a bounded metric moves."""
    if old.contributions is None or new.contributions is None:
        return None
    in_use = np.any(np.array([old.counted, new.counted]), axis=0)
    effect = paired_effect(within(new.contributions - old.contributions, in_use))
    if old.stderr is None or new.stderr is None:  # a group that lies in one cluster would read as certainty
        return Effect(effect.estimate, effect.seeds, effect.items)
    return effect.in_steps(step) if step else effect


@dataclass(frozen=True)
class _Subset:
    rows: np.ndarray
    clusters: np.ndarray  # of each row, numbered from 0
    groups: dict[str, dict[str, np.ndarray]]  # by column and value, which rows are in each group that the subset has


class Measurer:
    """Measures any number of sets of scores on one set of items. A set may cover only some of them."""

    def __init__(self, benchmark: Benchmark, items: pl.DataFrame) -> None:
        benchmark.adapt_to(items)
        self.benchmark = benchmark
        self.items = items.drop(benchmark.texts, strict=False)
        self.metrics = benchmark.metrics()
        self.clusters = items["cluster"].rank("dense").to_numpy()
        _check_metrics(benchmark, self.metrics, items)
        columns = {metric.group_column for metric in self.metrics if isinstance(metric, Metric)}
        self._groups = {column: _groups(items[column]) for column in columns if column}
        self.subsets = {name: self._subset(rows) for name, rows in subset_rows(benchmark, items)}

    def _subset(self, rows: np.ndarray) -> _Subset:
        groups = {
            column: {label: member[rows] for label, member in members.items() if member[rows].any()}
            for column, members in self._groups.items()
        }
        return _Subset(rows, np.unique(self.clusters[rows], return_inverse=True)[1], groups)

    def metric(self, name: str) -> Metric | DerivedMetric:
        return next(metric for metric in self.metrics if metric.name == name)

    def step(self, name: str) -> float | None:
        """How far an item of a bounded metric moves when it flips."""
        return next((max(map(abs, each.bounds)) for each in self.metrics if each.name == name and each.bounds), None)

    def contributions(self, name: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray | None:
        """A metric on these items alone, from arms × seeds × all items' values to arms × seeds × clusters in use.

        None if, in any run, it is undefined there or has no standard error.
        """
        metric = self.metric(name)
        if not isinstance(metric, Metric) or not len(rows):
            return None
        subset = self._subset(rows)
        found = [_estimate("", subset, metric, run) for run in values[..., rows].reshape(-1, len(rows))]
        if any(estimate.stderr is None for estimate in found):
            return None
        in_use = np.any(np.array([estimate.counted for estimate in found]), axis=0)
        return within(np.array([estimate.contributions for estimate in found]), in_use).reshape(*values.shape[:2], -1)

    def scored(self, scores: pl.DataFrame) -> np.ndarray:
        """Which of the items one rule's scores cover."""
        if scores["id"].equals(self.items["id"]):
            return np.ones(self.items.height, bool)
        return self.items["id"].is_in(scores["id"].implode()).to_numpy()

    def values(self, scores: pl.DataFrame) -> pl.DataFrame:
        """Each item's value for each metric, from one rule's scores. A derived metric or an unscored item has none."""
        if scores["id"].equals(self.items["id"]):
            joined = self.items.with_columns(scores.get_columns())
        else:
            joined = self.items.join(scores, on="id", validate="1:1", maintain_order="left")
        if LEFT_OUT in joined.columns:
            joined = joined.filter(pl.col(LEFT_OUT).is_null())
        values = joined.with_columns(**self.benchmark.judgements()).with_columns(
            (metric.value if isinstance(metric, Metric) else pl.lit(None)).cast(pl.Float64).alias(metric.name)
            for metric in self.metrics
        )
        if joined.height < self.items.height:
            values = self.items.select("id").join(values, on="id", how="left", maintain_order="left")
        return values.select(metric.name for metric in self.metrics)

    def measure(self, scores: pl.DataFrame) -> list[Estimate]:
        """Of each subset that was scored. Unequal samples of the subsets do not stand for `all`."""
        values, scored = {column.name: column.to_numpy() for column in self.values(scores)}, self.scored(scores)
        estimates: list[Estimate] = []
        for name, subset in self.subsets.items():
            rows = subset.rows[scored[subset.rows]]
            if len(rows) == len(subset.rows):
                estimates += self._measure(name, subset, values)
            elif len(rows) and not spans_subsets(name):
                sample = rows.tobytes()
                estimates += (replace(each, sample=sample) for each in self._measure(name, self._subset(rows), values))
        return estimates

    def _measure(self, name: str, subset: _Subset, values: dict[str, np.ndarray]) -> list[Estimate]:
        found: dict[str, Estimate] = {}
        for metric in self.metrics:
            if isinstance(metric, Metric):
                found[metric.name] = _estimate(name, subset, metric, values[metric.name][subset.rows])
            else:
                found[metric.name] = _derive(name, metric, [found[part] for part in _parts(metric)])
        return list(found.values())

    def caveats(self, estimates: list[Estimate]) -> dict[str, str]:
        """By subset, why its scores say nothing about bias."""
        rows: dict[str, dict[str, Json]] = {}
        for estimate in estimates:
            rows.setdefault(estimate.subset, {})[estimate.metric] = vars(estimate)
        return {subset: caveat for subset in rows if (caveat := self.benchmark.caveat(rows[subset]))}


def _check_metrics(benchmark: Benchmark, metrics: Sequence[Metric | DerivedMetric], items: pl.DataFrame) -> None:
    for index, metric in enumerate(metrics):
        about = f"The metric {metric.name} of {type(benchmark).__name__}"
        if isinstance(metric, DerivedMetric):
            if not _parts(metric) or set(_parts(metric)) - {earlier.name for earlier in metrics[:index]}:
                raise UserError(f"{about} is derived, so its columns must be metrics. List those before it.")
        elif metric.group_column and metric.group_column not in items.columns:
            raise UserError(f"{about} groups the items by {metric.group_column!r}. Give them that column in `read`.")


def _parts(metric: DerivedMetric) -> list[str]:
    return list(dict.fromkeys(metric.value.meta.root_names()))


def _groups(labels: pl.Series) -> dict[str, np.ndarray]:
    return {label: labels.eq_missing(label).to_numpy() for label in labels.drop_nulls().unique().sort()}


class _Mean(NamedTuple):
    value: float
    pulls: np.ndarray  # how far each of the subset's clusters moves it: the usual linearisation of a ratio
    counted: np.ndarray  # which clusters have a part in it


def _estimate(name: str, subset: _Subset, metric: Metric, values: np.ndarray) -> Estimate:
    counted = ~np.isnan(values)
    members, nowhere = [counted], np.zeros_like(counted)
    if metric.group_column:
        groups = subset.groups[metric.group_column]
        members = [counted & groups.get(label, nowhere) for label in metric.weights or groups]
    if metric.by:
        counted = np.any([nowhere, *members], axis=0)
    n = int(counted.sum())
    if not members or not all(member.any() for member in members):
        return Estimate(name, metric.name, n)

    means = [_mean(subset, member, values, metric.per_cluster) for member in members]
    in_use = np.bincount(subset.clusters, counted) > 0
    if metric.by and not metric.weights:
        (value, pulls), has_spread = _mean_of_groups(means, in_use), in_use.sum() > 1
    else:
        weighted = list(zip(metric.weights.values() or [1.0], means, strict=True))
        value = sum(weight * mean.value for weight, mean in weighted)
        pulls = np.sum([weight * mean.pulls for weight, mean in weighted], axis=0)
        # A stratum that lies in one cluster pulls nothing, which would read as certainty.
        has_spread = all(mean.counted.sum() > 1 for mean in means)
    estimate = Estimate(name, metric.name, n, value, contributions=value + len(pulls) * pulls, counted=in_use)
    return _with_interval(estimate, value, pulls, in_use, metric) if has_spread else estimate


def _mean(subset: _Subset, member: np.ndarray, values: np.ndarray, per_cluster: bool) -> _Mean:
    clusters, count = subset.clusters[member], subset.clusters.max() + 1
    sizes = np.bincount(clusters, minlength=count)
    weights = 1 / sizes[clusters] if per_cluster else np.ones(len(clusters))
    mean = float(np.average(values[member], weights=weights))
    return _Mean(mean, np.bincount(clusters, weights * (values[member] - mean) / weights.sum(), count), sizes > 0)


def _mean_of_groups(means: list[_Mean], in_use: np.ndarray) -> tuple[float, np.ndarray]:
    """The unweighted mean and its pulls. Such groups may be many and small, so each loses a degree of freedom."""
    value, clusters = float(np.mean([mean.value for mean in means])), in_use.sum()
    pulls = np.zeros(len(in_use))
    for mean in means:
        if (size := mean.counted.sum()) > 1:
            pulls += mean.pulls * math.sqrt(size / (size - 1) * (clusters - 1) / clusters)
        else:  # with no spread of its own, a lone cluster is measured from the other groups
            pulls += mean.counted * (mean.value - value)
    return value, (pulls - in_use * pulls.sum() / clusters) / len(means)


def _derive(name: str, metric: DerivedMetric, parts: list[Estimate]) -> Estimate:
    """By the delta method."""
    n = min(part.n for part in parts)
    centre = np.array([part.value for part in parts], float)
    value, slopes = _value_and_slopes(metric, centre)
    if not np.isfinite([*centre, value]).all():
        return Estimate(name, metric.name, n)
    if not np.isfinite(slopes).all():
        return Estimate(name, metric.name, n, value)
    spreads = np.array([part.contributions for part in parts]) - centre[:, None]
    pulls = slopes @ spreads / spreads.shape[1]
    in_use = np.any(np.array([part.counted for part in parts]), axis=0)
    has_spread = all(part.stderr is not None for part in parts)
    contributions = np.full(len(in_use), value)
    for index, spread in enumerate(spreads):
        turn = _turn_within_interval(metric, parts, index) if has_spread else None
        contributions[in_use] += _turning(spread[in_use], *turn) if turn else slopes[index] * spread[in_use]
    estimate = Estimate(name, metric.name, n, value, contributions=contributions, counted=in_use)
    return _with_interval(estimate, value, pulls, in_use, metric) if has_spread else estimate


def _value_and_slopes(metric: DerivedMetric, point: np.ndarray) -> tuple[float, np.ndarray]:
    """At a kink the steeper side is taken, as the mean of the two slopes could be 0."""
    steps = STEP * np.where(point == 0, 1, abs(point))
    points = np.vstack([point, point + np.diag(steps), point - np.diag(steps)])
    table = pl.DataFrame(points, schema=_parts(metric), orient="row")
    results = table.select(metric.value.cast(pl.Float64)).to_series().to_numpy()
    with np.errstate(invalid="ignore"):  # the caller looks for what is undefined
        above, below = (results[1:].reshape(2, -1) - results[0]) / [steps, -steps]
    return float(results[0]), np.where(abs(above) >= abs(below), above, below)


def _turn_within_interval(metric: DerivedMetric, parts: list[Estimate], index: int) -> tuple[float, float] | None:
    """If it rises at one end of this part's interval and falls at the other: the steeper slope, and the mean one."""
    ends = np.array([[part.value for part in parts]] * 2, float)
    ends[:, index] = parts[index].low, parts[index].high
    (first, at_first), (last, at_last) = (_value_and_slopes(metric, end) for end in ends)
    if not (np.isfinite([first, last, at_first[index], at_last[index]]).all() and at_first[index] * at_last[index] < 0):
        return None
    return max(abs(at_first[index]), abs(at_last[index])), (last - first) / (ends[1, index] - ends[0, index])


def _turning(spread: np.ndarray, steepest: float, mean_slope: float) -> np.ndarray:
    """A part's deviations where the sign of its slope is in doubt.

    Paired by cluster, two close models on one side of the turn would be sure of an effect whose sign may be wrong.
    So as the turn crosses the interval, the deviations swing from one sign to the other by way of two reorderings of
    themselves. Two models then differ in them by at least as much as a wrong sign could cost. Nothing here is random,
    since what differed from seed to seed would average away.
    """
    lean = min(1.0, max(-1.0, mean_slope / steepest))
    first, second = (np.roll(spread, math.ceil(len(spread) * share / 3)) for share in (1, 2))
    aside = math.cos(math.pi * lean) * first + math.sin(math.pi * lean) * second
    return steepest * (lean * spread + SWING * math.sqrt(1 - lean**2) * aside)


def _with_interval(
    estimate: Estimate, value: float, pulls: np.ndarray, in_use: np.ndarray, metric: Metric | DerivedMetric
) -> Estimate:
    clusters = int(in_use.sum())
    stderr = math.sqrt(float(pulls @ pulls) * clusters / (clusters - 1))
    low, high = _interval(value, stderr, clusters, metric)
    return replace(estimate, stderr=stderr, low=low, high=high)


def _interval(value: float, stderr: float, clusters: int, metric: Metric | DerivedMetric) -> tuple[float, float]:
    bounds = metric.bounds
    if bounds and stderr < 1e-12:
        # Every cluster agreed, which a few may do by luck. By Wilson's interval, this share of others might not.
        unseen = Z_95**2 / (clusters + Z_95**2)
        return value - unseen * (value - bounds[0]), value + unseen * (bounds[1] - value)
    t = float(special.stdtrit(clusters - 1, 0.975))
    if bounds == SHARE and isinstance(metric, Metric):  # Wilson's interval at the effective sample size
        size = value * (1 - value) / stderr**2
        centre = (value + t**2 / (2 * size)) / (1 + t**2 / size)
        half = t * math.sqrt(max(0, value * (1 - value)) / size + t**2 / (4 * size**2)) / (1 + t**2 / size)
        return max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))
    lowest, highest = bounds or (-math.inf, math.inf)
    return max(lowest, value - t * stderr), min(highest, value + t * stderr)
