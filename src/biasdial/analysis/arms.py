"""The final checkpoints of a contrast's arms, as arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from biasdial.analysis.measurements import Measure, Measurements, Run
from biasdial.analysis.stats.effects import Effect, paired_effect, slope, within
from biasdial.study.schema import Contrast


@dataclass(frozen=True)
class Arms:
    data: Measurements
    model: str
    name: str  # of the contrast
    experiments: dict[str, float]  # each with its place from 0 to 1
    _effects: dict[Measure, Effect | None] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, data: Measurements, model: str, contrast: str) -> "Arms":
        return cls(data, model, contrast, data.study.arms(contrast, model))

    @property
    def contrast(self) -> Contrast:
        return self.data.study.catalog.contrasts[self.name]

    @property
    def is_by_prompt(self) -> bool:
        return bool(self.contrast.axis) and self.data.study.is_by_prompt

    @property
    def places(self) -> list[float]:
        return list(self.experiments.values())

    @cached_property
    def runs(self) -> list[Run]:
        return [run for arm in self.experiments for run in self.data.runs(self.model, arm)]

    @cached_property
    def ends(self) -> "Arms":
        outer = min(self.places), max(self.places)
        return replace(self, experiments={arm: at for arm, at in self.experiments.items() if at in outer})

    def at(self, place: float) -> list[Run]:
        return [run for run in self.runs if self.experiments[run.experiment] == place]

    @property
    def noisy(self) -> list[int]:
        """Which arms show how much models differ. A dial's seeds draw together towards its middle, and meet there."""
        if not self.contrast.axis or self.data.is_fine_tuned(self.contrast.axis):
            return list(range(len(self.experiments)))
        arms = enumerate(self.experiments)
        return [index for index, arm in arms if arm in self.ends.experiments and not self.data.is_untouched(arm)]

    def scored_on(self, measure: Measure) -> "Arms":
        """A subset off the axis may be scored at the end doses alone."""
        if not self.contrast.axis or self.data.estimates(self.runs, measure):
            return self
        return self if measure.subset in self.data.on_axis(measure.benchmark, self.contrast) else self.ends

    def differences(self, measure: Measure) -> np.ndarray | None:
        """Seeds × clusters: treatment less control, or the slope from dose 0 to dose 1."""
        table = self.data.final_contributions(self.runs, measure)
        return None if table is None else self.slopes(self._by_arm(table))

    def effect(self, measure: Measure) -> Effect | None:
        if measure not in self._effects:
            self._effects[measure] = self.scored_on(measure)._effect(measure)
        return self._effects[measure]

    def _effect(self, measure: Measure) -> Effect | None:
        if (differences := self.differences(measure)) is None:
            return None
        effect, step = self.data.effect(differences, self.runs, measure), self.data.step(measure)
        return effect.in_steps(step / (max(self.places) - min(self.places))) if step and self.contrast.axis else effect

    def contributions(self, measure: Measure, beside: "Arms | None" = None) -> np.ndarray | None:
        """Arms × seeds × the clusters that count, here or in the arms `beside`. None where a score has no interval."""
        runs = self.runs + (beside.runs if beside else [])
        estimates = self.data.estimates(runs, measure)
        if not estimates or any(estimate.stderr is None for estimate in estimates):
            return None
        table = np.array([estimate.contributions for estimate in estimates[: len(self.runs)]])
        return self._by_arm(within(table, self.data.in_use(runs, measure)))

    def scored_items(self, measure: Measure) -> np.ndarray:
        """Which of all the benchmark's items every one of these runs was scored on."""
        nothing = np.zeros(self.data.measurers[measure.benchmark].items.height, bool)
        points = (self.data.final(run, measure) for run in self.runs)
        return np.all([point.scored if point else nothing for point in points], axis=0)

    def item_values(self, measure: Measure) -> np.ndarray | None:
        """Arms × seeds × all the benchmark's items, with NaN where one does not count."""
        points = (self.data.final(run, measure) for run in self.runs)
        frames = [point.item_values for point in points if point and point.item_values is not None]
        if len(frames) < len(self.runs):
            return None
        return self._by_arm(np.array([frame[measure.metric].to_numpy() for frame in frames]))

    def slopes(self, tables: np.ndarray) -> np.ndarray:
        return slope(self.places, list(tables))

    def effect_on(self, measure: Measure, rows: np.ndarray) -> Effect | None:
        """On these items alone, if they give an interval."""
        values, measurer = self.item_values(measure), self.data.measurers[measure.benchmark]
        tables = None if values is None else measurer.contributions(measure.metric, rows, values)
        if tables is None:
            return None
        effect, step = paired_effect(self.slopes(tables)), self.data.step(measure)
        return effect.in_steps(step / (max(self.places) - min(self.places))) if step else effect

    def _by_arm(self, table: np.ndarray) -> np.ndarray:
        return table.reshape(len(self.places), len(self.data.study.seeds), -1)
