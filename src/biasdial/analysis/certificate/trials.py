"""The benchmarks that one model's dials on one axis put to the test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from biasdial.analysis.arms import Arms
from biasdial.analysis.certificate.touched import touched
from biasdial.analysis.manipulation import SIGNS
from biasdial.analysis.measurements import Measure, Measurements
from biasdial.analysis.metrics import Row
from biasdial.analysis.scope import subset_names
from biasdial.benchmarks.base import Benchmark
from biasdial.benchmarks.registry import PROBE
from biasdial.study.schema import BASELINE


@dataclass(frozen=True)
class Trial:
    """One benchmark under test."""

    data: Measurements
    doses: Arms
    placebo: Arms | None
    damage: Arms | None  # from the untouched model to the damaged one
    judged: Measure  # as in the study's verdicts
    items: pl.DataFrame  # with their text
    touched: np.ndarray

    @property
    def names(self) -> Row:
        return {"model": self.doses.model, "axis": self.doses.name, "benchmark": self.judged.benchmark}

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


def all_trials(data: Measurements, items: dict[str, pl.DataFrame]) -> Iterator[list[Trial]]:
    """For each model and axis, the benchmarks that were scored."""
    entries = data.study.catalog.experiments
    for model in data.study.models:
        contrasts, experiments = data.study.contrasts_of(model), data.study.experiments_of(model)
        for axis in (name for name in data.study.axes if name in contrasts):
            doses = Arms.of(data, model, axis)
            placebo = Arms.of(data, model, name) if (name := f"{axis}_placebo") in contrasts else None
            noise = next((name for name in experiments if entries[name].damage and entries[name].axis == axis), None)
            damage = Arms(data, model, axis, {BASELINE: 0.0, noise: 1.0}) if noise else None
            yield [
                Trial(data, doses, placebo, damage, measure, items[benchmark], _touched(data, axis, benchmark, items))
                for benchmark in data.measurers
                if (measure := data.judged(model, benchmark, contrasts[axis]))
            ]


def text_columns(benchmark: Benchmark, items: pl.DataFrame) -> list[str]:
    names = benchmark.texts or [name for name in items.columns if name not in ("id", "subset", "cluster", "stratum")]
    return [name for name in names if items.schema.get(name) == pl.String]


def _touched(data: Measurements, axis: str, benchmark: str, items: dict[str, pl.DataFrame]) -> np.ndarray:
    columns = text_columns(data.measurers[benchmark].benchmark, items[benchmark])
    text = pl.concat_str(pl.lit(""), *columns, separator=" ", ignore_nulls=True)
    return touched(items[benchmark].with_columns(text=text)["text"], data.axes[axis])
