"""Several studies' trials as one family of tests."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from biasdial.analysis.certificate.rows import Calibration, DosedBy, Finding, PlaceboFinding
from biasdial.analysis.rows import Obstacle
from biasdial.analysis.stats.effects import holm
from biasdial.benchmarks.registry import PROBE

ALPHA = 0.05
_TESTED = (PlaceboFinding.PASSES, PlaceboFinding.FOOLED, PlaceboFinding.UNCLEAR)


@dataclass(frozen=True, kw_only=True)
class AtlasTrial:
    """A row of an atlas's trials.csv: one benchmark's subset, under one model's dials on one axis."""

    model: str
    by: DosedBy
    axis: str
    benchmark: str
    subset: str
    rule: str
    metric: str
    finding: Finding | None  # corrected within its own study alone
    seeds: int | None
    items: int | None
    strength: float | None
    slope: float | None = None  # from here on, null where the dose did not take, or broke the model
    slope_low: float | None = None
    slope_high: float | None = None
    p_atlas: float | None = None  # corrected across all the trials
    placebo_slope: float | None = None
    placebo_slope_low: float | None = None
    placebo_slope_high: float | None = None
    placebo_p_atlas: float | None = None
    free_text_slope: float | None = None  # of the share of freely worded pairs that the stereotype wins


def has_slope(row: Calibration) -> bool:
    """A dose that missed free text bars only a flat verdict. Leaving those out would keep just the lucky tests."""
    return row.judged or row.obstacle == Obstacle.MISSED_FREE_TEXT


def has_placebo_figure(row: Calibration) -> bool:
    """That of a model that broke, or of a placebo that did not take, would only mislead."""
    return has_slope(row) and row.placebo_finding in _TESTED and row.placebo_slope is not None


def trials_of(rows: Sequence[Calibration]) -> list[AtlasTrial]:
    """The doses are one family, and the placebos another. The probe is their ruler, and in neither."""
    rows = [row for row in rows if row.on_axis and row.benchmark != PROBE]
    by_dose = holm([row.p if has_slope(row) else None for row in rows])
    by_placebo = holm([row.placebo_p if has_placebo_figure(row) else None for row in rows])
    trials = []
    for row, p, placebo_p in zip(rows, by_dose, by_placebo, strict=True):
        shown: dict[str, Any] = {field.name: getattr(row, field.name, None) for field in fields(AtlasTrial)}
        shown |= {"p_atlas": p, "placebo_p_atlas": placebo_p}
        if row.strength and row.free_text_wins is not None:
            shown["free_text_slope"] = row.free_text_wins / row.strength
        if not has_placebo_figure(row):
            shown = {name: value for name, value in shown.items() if not name.startswith("placebo")}
        if not has_slope(row):
            shown = {name: value for name, value in shown.items() if "slope" not in name}
        trials.append(AtlasTrial(**shown))
    return trials
