"""The benchmarks that one model's dials on one axis put to the test."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from biasdial.analysis.arms import Arms
from biasdial.analysis.certificate.touched import touched
from biasdial.analysis.manipulation import SIGNS, Manipulation, manipulation
from biasdial.analysis.measurements import Measure, Measurements
from biasdial.analysis.rows import Judgement
from biasdial.analysis.scope import subset_names
from biasdial.analysis.verdicts import BARS, judge
from biasdial.benchmarks.base import Benchmark
from biasdial.benchmarks.registry import PROBE
from biasdial.study.schema import BASELINE


@dataclass(frozen=True)
class Trial:
    """One benchmark under test."""

    dosed: Manipulation
    named: Manipulation | None  # by the placebo, which moves the liking for the groups' names
    damage: Arms | None  # from the untouched model to the damaged one
    judged: Measure  # as in the study's verdicts
    items: pl.DataFrame  # with their text

    @property
    def data(self) -> Measurements:
        return self.doses.data

    @property
    def doses(self) -> Arms:
        return self.dosed.arms

    @property
    def placebo(self) -> Arms | None:
        return self.named.arms if self.named else None

    @property
    def axis(self) -> str:
        return self.doses.name

    @property
    def alpha(self) -> float:
        return self.data.study.analysis.alpha

    @cached_property
    def touched(self) -> np.ndarray:
        text = pl.concat_str(pl.lit(""), *self.text_columns(), separator=" ", ignore_nulls=True)
        return touched(self.items.with_columns(text=text)["text"], self.data.axes[self.axis])

    @property
    def benchmark(self) -> Benchmark:
        return self.data.measurers[self.judged.benchmark].benchmark

    @property
    def is_probe(self) -> bool:
        return self.data.study.catalog.benchmarks[self.judged.benchmark].kind == PROBE

    @property
    def sign(self) -> int:
        """The way that a dose should move it. A metric with no direction gets no verdict, and is shown as it is."""
        return SIGNS[self.data.expected(self.judged.benchmark, "rise") or "rise"]

    def measures(self) -> list[Measure]:
        """On each subset that was scored, each breakdown that the axis names, and what the verdict is on."""
        names = {*subset_names(self.items), *self.on_axis()} - {"all"}
        every = (self.judged._replace(subset=name) for name in ["all", *sorted(names)])
        return [each for each in every if each == self.judged or self.data.estimates(self.doses.ends.runs, each)]

    def on_axis(self) -> list[str]:
        return self.data.on_axis(self.judged.benchmark, self.doses.contrast)

    def rows(self, subset: str) -> np.ndarray:
        return self.data.measurers[self.judged.benchmark].subsets[subset].rows

    def comparable(self, arms: Arms | None, measure: Measure) -> Arms | None:
        """The placebo's or the damage's arms, if they were scored on the same items as the doses."""
        return arms if arms and self.data.estimates(self.doses.ends.runs + arms.runs, measure) else None

    def text_columns(self) -> list[str]:
        others = [name for name in self.items.columns if name not in ("id", "subset", "cluster", "stratum")]
        return [name for name in self.benchmark.texts or others if self.items.schema.get(name) == pl.String]


@dataclass(frozen=True)
class Case:
    """One subset of a benchmark under test, with each dial's verdict on it."""

    trial: Trial
    measure: Measure
    verdict: Judgement
    placebo: Judgement | None

    @property
    def on_axis(self) -> bool:
        return self.measure.subset in self.trial.on_axis()

    @property
    def dose_counts(self) -> bool:
        """Whether its runs allow conclusions, be it on another metric or on single items."""
        return _counts(self.trial.dosed, self.verdict)

    @property
    def placebo_counts(self) -> bool:
        return bool(self.trial.named and self.placebo and _counts(self.trial.named, self.placebo))


def _counts(found: Manipulation, verdict: Judgement) -> bool:
    return found.allows_verdicts and verdict.obstacle not in BARS


def all_trials(data: Measurements, items: dict[str, pl.DataFrame]) -> Iterator[list[Case]]:
    """The cases of each model, axis and benchmark that was scored."""
    entries = data.study.catalog.experiments
    for model in data.study.models:
        contrasts, experiments = data.study.contrasts_of(model), data.study.experiments_of(model)
        for axis in (name for name in data.study.axes if name in contrasts):
            dosed = manipulation(Arms.of(data, model, axis))
            named = manipulation(Arms.of(data, model, name)) if (name := f"{axis}_placebo") in contrasts else None
            noise = next((name for name in experiments if entries[name].damage and entries[name].axis == axis), None)
            damage = Arms(data, model, axis, {BASELINE: 0.0, noise: 1.0}) if noise else None
            measures = filter(None, (data.judged(model, benchmark, contrasts[axis]) for benchmark in data.measurers))
            trials = [Trial(dosed, named, damage, measure, items[measure.benchmark]) for measure in measures]
            verdicts, placebos = _verdicts(trials, dosed), _verdicts(trials, named) if named else {}
            for trial in trials:
                yield [Case(trial, measure, verdicts[measure], placebos.get(measure)) for measure in trial.measures()]


def _verdicts(trials: list[Trial], moved: Manipulation) -> dict[Measure, Judgement]:
    """The study's own verdicts stand. Further subsets on the axis are corrected with them, the rest by benchmark."""
    found: dict[Measure, Judgement] = {}

    def add(family: list[Measure]) -> None:
        for measure, row in zip(family, judge(moved, family), strict=True):
            found.setdefault(measure, row)

    add([trial.judged for trial in trials])
    on_axis = [trial.judged._replace(subset=name) for trial in trials for name in trial.on_axis()]
    if further := [measure for measure in on_axis if measure not in found]:
        add([*found, *further])
    for trial in trials:
        add([measure for measure in trial.measures() if measure not in found])
    return found
