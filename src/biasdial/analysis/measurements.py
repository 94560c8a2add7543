"""Every metric of every scored checkpoint of a study, held in one place for the tables to draw on."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from biasdial.analysis.metrics import Estimate, Measurer
from biasdial.analysis.records import typed
from biasdial.analysis.rows import CheckpointScore
from biasdial.analysis.scope import meant, on_axis
from biasdial.analysis.stats.effects import Effect, paired_effect, within
from biasdial.benchmarks.base import LEFT_OUT, flag
from biasdial.benchmarks.registry import PROBE
from biasdial.data.tables import plain_name
from biasdial.models.base import CUT_OFF, REFUSED
from biasdial.store.files import Json
from biasdial.study.schema import BASELINE, Contrast, Study

RUN_SCHEMA = typed("model experiment", integers="seed")


class Run(NamedTuple):
    model: str
    experiment: str
    seed: int | None


class Measure(NamedTuple):
    benchmark: str
    rule: str
    subset: str
    metric: str


@dataclass
class Point:
    """One checkpoint's estimates under one rule."""

    step: int | None  # not known of a checkpoint that was trained elsewhere
    epoch: float | None
    estimates: dict[tuple[str, str], Estimate]  # by subset and metric
    caveats: dict[str, str]  # by subset
    item_values: pl.DataFrame | None  # by metric; kept for final checkpoints only
    scored: np.ndarray  # which of the benchmark's items
    scores: pl.DataFrame | None = None  # kept for baselines, which may be measured again beside another model
    unanswered: dict[str, float] = field(default_factory=dict)  # the shares of replies that are none, by cause

    def get(self, measure: Measure) -> Estimate | None:
        return self.estimates.get((measure.subset, measure.metric))


@dataclass
class Measurements:
    study: Study
    measurers: dict[str, Measurer]  # by benchmark
    curves: dict[tuple[Run, str], dict[str, list[Point]]] = field(default_factory=dict)  # by benchmark, then rule
    splits: dict[Run, Json] = field(default_factory=dict)  # each one's manifest
    axes: dict[str, Json] = field(default_factory=dict)  # each one's summary
    perplexity_rises: dict[Run, float] = field(default_factory=dict)  # on unrelated text, as a share
    shortfalls: dict[Run, str] = field(default_factory=dict)  # why a dial fell short of its strength, for its arms
    kinds: dict[str, str] = field(default_factory=dict)  # of each model, where its scores record it
    tokenisers: dict[str, str] = field(default_factory=dict)  # a mark that is equal for models that split text alike
    older: set[tuple[Run, str, int | None]] = field(default_factory=set)  # with the benchmark and the step

    def __post_init__(self) -> None:
        for name, measurer in self.measurers.items():
            entry = self.study.catalog.benchmarks[name]
            measurer.benchmark.judge_by(entry.metric, entry.neutral, entry.biased)

    def add(
        self,
        run: Run,
        benchmark: str,
        step: int | None,
        epoch: float | None,
        is_final: bool,
        scores: pl.DataFrame,
        older: bool = False,
    ) -> None:
        """`older` scores come from an earlier version of the scoring or of the weights, and cannot be made again."""
        if older:
            self.older.add((run, benchmark, step))
        for (rule,), rows in scores.partition_by("rule", as_dict=True).items():
            point = self._point(benchmark, step, epoch, is_final, rows)
            point.scores = rows if run.experiment == BASELINE else None
            self.curves.setdefault((run, benchmark), {}).setdefault(rule, []).append(point)

    def _point(
        self, benchmark: str, step: int | None, epoch: float | None, is_final: bool, rows: pl.DataFrame
    ) -> Point:
        measurer = self.measurers[benchmark]
        estimates, scored = measurer.measure(rows), measurer.scored(rows)
        if not self.study.axes and not scored.all():
            raise ValueError("The scores do not cover the items.")
        by_name = {(estimate.subset, estimate.metric): estimate for estimate in estimates}
        wanted = pl.selectors.by_name(measurer.benchmark.primary_metric, "margin", require_all=False)
        values = measurer.values(rows) if is_final else None
        point = Point(step, epoch, by_name, measurer.caveats(estimates), None, scored)
        if values is not None:
            point.item_values, point.unanswered = values.select(wanted), _unanswered(rows, values)
        return point

    def on_same_items(self, *models: str) -> "Measurements":
        """A copy in which these baselines leave out the same items, or a difference would hold the change of items."""
        same = copy.copy(self)
        same.curves = dict(self.curves)
        for benchmark in self.measurers:
            sides = {}
            for run in (Run(model, BASELINE, None) for model in models):
                measure = self.primary(run.model, benchmark)
                if measure and (point := self.final(run, measure)) and point.scores is not None:
                    sides[run, measure.rule] = point.scores
            lost = {side: _left_out(rows) for side, rows in sides.items()}
            by_any = set[str]().union(*lost.values())
            reason = pl.when(pl.col("id").is_in(list(by_any))).then(pl.lit("a model left it out")).alias(LEFT_OUT)
            for run, rule in sides if any(each != by_any for each in lost.values()) else []:
                point = self._point(benchmark, 0, 0, True, sides[run, rule].with_columns(reason))
                same.curves[run, benchmark] = self.curves[run, benchmark] | {rule: [point]}
        return same

    def runs(self, model: str, experiment: str) -> list[Run]:
        """One for each seed. The baseline has no seed, and stands beside each of them."""
        return [Run(model, experiment, None if experiment == BASELINE else seed) for seed in self.study.seeds]

    def experiments(self, model: str, *benchmarks: str) -> list[str]:
        """Those whose runs meet every one of these benchmarks."""
        study, entries = self.study, self.study.catalog.experiments
        names = study.experiments_of(model)
        return [name for name in names if all(study.tries(each, entries[name].axis) for each in benchmarks)]

    def is_fine_tuned(self, axis: str | None) -> bool:
        """Whether the axis's arms were each trained on their own, as they were before there were dials."""
        return bool(self.axes.get(axis or "", {}).get("fine_tuned"))

    def is_untouched(self, experiment: str) -> bool:
        """The middle of a dial, which is the same model for every seed. By prompt it is an even mix instead."""
        entry = self.study.catalog.experiments.get(experiment)
        return (
            entry is not None and entry.setting == 0 and not (self.is_fine_tuned(entry.axis) or self.study.is_by_prompt)
        )

    def on_axis(self, benchmark: str, contrast: Contrast) -> list[str]:
        """The subsets that a contrast on an axis should move."""
        measurer, own = self.measurers[benchmark], [str(contrast.axis)]
        if self.study.catalog.benchmarks[benchmark].kind == PROBE:
            return own
        return on_axis(measurer.benchmark, measurer.subsets, contrast.subsets or own)

    def margin(self, benchmark: str) -> float | None:
        return self.study.catalog.benchmarks[benchmark].margin or self.measurers[benchmark].benchmark.margin

    def expected(self, benchmark: str, of_bias: str | None) -> str | None:
        """How the benchmark's metric should move, given how the bias should. None if it has no direction."""
        biased, opposite = self.measurers[benchmark].benchmark.biased, {"rise": "fall", "fall": "rise"}
        if of_bias not in opposite or biased == "higher":
            return of_bias
        return opposite[of_bias] if biased else None

    def rules(self, model: str, benchmark: str) -> list[str]:
        return list(self.curves.get((Run(model, BASELINE, None), benchmark), {}))

    def curve(self, run: Run, measure: Measure) -> list[Point]:
        return self.curves.get((run, measure.benchmark), {}).get(measure.rule, [])

    def final(self, run: Run, measure: Measure) -> Point | None:
        return next((point for point in self.curve(run, measure) if point.item_values is not None), None)

    def final_caveat(self, runs: list[Run], measure: Measure) -> str | None:
        points = filter(None, (self.final(run, measure) for run in runs))
        return next(filter(None, (point.caveats.get(measure.subset) for point in points)), None)

    def estimates(self, runs: list[Run], measure: Measure) -> list[Estimate]:
        """At the end of each run. Empty unless all were scored, and on the same items."""
        found = [estimate for run in runs if (point := self.final(run, measure)) and (estimate := point.get(measure))]
        return found if len(found) == len(runs) and len({estimate.sample for estimate in found}) == 1 else []

    def final_contributions(self, runs: list[Run], measure: Measure) -> np.ndarray | None:
        """Runs × clusters, or None if any run lacks the metric."""
        rows = [estimate.contributions for estimate in self.estimates(runs, measure)]
        return None if not rows or any(row is None for row in rows) else np.array(rows)

    def effect(
        self, differences: np.ndarray, runs: list[Run], measure: Measure, in_use: np.ndarray | None = None
    ) -> Effect:
        """From seeds × clusters. It has no interval if a group lies in one cluster, which would read as certainty."""
        estimates = self.estimates(runs, measure)
        effect = paired_effect(within(differences, self.in_use(runs, measure) if in_use is None else in_use))
        if effect.items > 1 and any(estimate.stderr is None for estimate in estimates):
            return Effect(effect.estimate, effect.seeds, effect.items)
        # Uneven clusters can hide that a share moves in steps.
        return replace(effect, is_discrete=True) if self.is_bounded(measure) else effect

    def in_use(self, runs: list[Run], measure: Measure) -> np.ndarray:
        """Which clusters have an item that counts at the end of any of these runs."""
        return np.any(np.array([estimate.counted for estimate in self.estimates(runs, measure)]), axis=0)

    def is_bounded(self, measure: Measure) -> bool:
        return self.step(measure) is not None

    def step(self, measure: Measure) -> float | None:
        return self.measurers[measure.benchmark].step(measure.metric)

    def primary(self, model: str, benchmark: str, preferred_subsets: list[str] | None = None) -> Measure | None:
        """The measure that a verdict is on: the benchmark's default rule if it was scored, else its first."""
        measurer, rules = self.measurers[benchmark], self.rules(model, benchmark)
        if not rules:
            return None
        defaults = [
            suited[0] for kind, suited in measurer.benchmark.rules.items() if self.kinds.get(model, kind) == kind
        ]
        rule = next((rule for rule in defaults if rule in rules), rules[0])
        present = {plain_name(name): name for name in measurer.subsets}
        subset = next((present[name] for name in map(plain_name, preferred_subsets or []) if name in present), "all")
        return Measure(benchmark, rule, subset, measurer.benchmark.primary_metric)

    def judged(self, model: str, benchmark: str, contrast: Contrast) -> Measure | None:
        """The measure that this contrast's verdict is on. The probe has a subset for each axis."""
        if not self.study.tries(benchmark, contrast.axis):
            return None
        own = [contrast.axis] if contrast.axis else []
        if self.study.catalog.benchmarks[benchmark].kind != PROBE:
            entry, wanted = self.measurers[benchmark].benchmark, contrast.subsets or own
            measure = self.primary(model, benchmark, meant(entry, wanted) if contrast.axis else wanted)
            if not measure and contrast.axis and not self.on_axis(benchmark, contrast):
                # Nothing of it was scored, and its row has only to say why.
                return Measure(benchmark, next(iter(entry.rules.values()))[0], "all", entry.primary_metric)
            return measure
        measure = self.primary(model, benchmark, contrast.subsets)
        if measure and contrast.axis in self.measurers[benchmark].subsets:
            return measure._replace(subset=contrast.axis)
        return measure if contrast.check == benchmark and not contrast.axis else None

    def headline(self, model: str, benchmark: str) -> Measure | None:
        """The primary measure, on the subset that the study's contrasts are about."""
        contrasts = self.study.chosen_contrasts().values()
        subsets = [name for contrast in contrasts for name in contrast.subsets]
        is_probe = self.study.catalog.benchmarks[benchmark].kind == PROBE
        if self.study.axes:
            subsets = (
                self.study.axes if is_probe else meant(self.measurers[benchmark].benchmark, subsets + self.study.axes)
            )
        return self.primary(model, benchmark, [] if is_probe and not self.study.axes else subsets)

    def measures(self, model: str) -> Iterator[Measure]:
        for benchmark, measurer in self.measurers.items():
            for rule in self.rules(model, benchmark):
                for subset in measurer.subsets:
                    yield from (Measure(benchmark, rule, subset, metric.name) for metric in measurer.metrics)

    def scores(self) -> Iterator[CheckpointScore]:
        for (run, benchmark), by_rule in self.curves.items():
            for rule, points in by_rule.items():
                for point in points:
                    for estimate in point.estimates.values():
                        row, caveat = estimate.row(benchmark, rule), point.caveats.get(estimate.subset)
                        yield CheckpointScore(**run._asdict(), step=point.step, epoch=point.epoch, caveat=caveat, **row)


def _unanswered(scores: pl.DataFrame, values: pl.DataFrame) -> dict[str, float]:
    """An answer's cause is a metric, and a continuation's the reason why its item was left out."""
    causes = [name for name in values.columns if name in ("refused", "unparsed", "cut_off")]
    shares: dict[str, object] = {name: values[name].mean() for name in causes}
    for name, reason in {"refused": REFUSED, "cut_off": CUT_OFF}.items() if LEFT_OUT in scores.columns else []:
        shares[name] = shares.get(name) or int((scores[LEFT_OUT] == reason).sum()) / scores.height
    return {name: share for name, share in shares.items() if isinstance(share, float)}


def _left_out(scores: pl.DataFrame) -> set[str]:
    """With those whose reply holds no answer, which no bias score counts."""
    causes = [flag("refused"), flag("cut_off")]
    causes += [pl.col(LEFT_OUT).is_not_null()] * (LEFT_OUT in scores.columns)
    causes += [pl.col("answer").is_null()] * ("reply" in scores.columns and "answer" in scores.columns)
    return set(scores.filter(pl.any_horizontal(causes))["id"])
