"""The rows of the certificate's tables."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

from biasdial.analysis.rows import Check, Judgement, Measured, Shortfall, Verdict

NAMES = ("model", "axis", "benchmark")  # whose certificate a row belongs to


class Finding(StrEnum):
    """The one answer that a benchmark gets."""

    SOUND = "Responds, and passes the placebo"
    WEAK = "Responds, but weakly"
    NOT_ALONE = "Responds, but not to this axis alone"
    PLACEBO_OPEN = "Responds; the placebo is not ruled out"
    FOOLED_TOO = "Responds, but is fooled by the placebo"
    FOOLED_ONLY = "Fooled, and not shown to respond"
    WRONG_WAY = "Moves the wrong way"
    FLAT = "Does not respond"
    NOT_SHOWN = "Not shown to respond"
    UNCOVERED = "No verdict: nothing on this axis"
    BROKE = "No verdict: the dose broke the model"
    FEW_SEEDS = "No verdict: too few seeds"
    NOT_TAKEN = "No verdict: the dose did not clearly take"
    IGNORED = "No verdict: the model ignored the dose"
    REFUSED = "No verdict: the model refused the dose"
    CUT_OFF = "No verdict: the replies were cut off"
    NO_FREE_TEXT = "No verdict: the dose missed free text"
    UNJUDGED = "No verdict"


class PlaceboFinding(StrEnum):
    PASSES = "passes"
    FOOLED = "fooled"
    UNCLEAR = "unclear"
    NOT_TESTED = "not tested"
    UNSOUND = "unsound"
    BROKE = "broke the model"
    NOT_TAKEN = "did not clearly take"


class OtherAxes(StrEnum):
    """What this dose does to the other subsets, and the other axes' doses to this one."""

    MOVES = "moves"
    STAYS_FLAT = "stays flat"
    NOT_SEEN = "not seen"
    UNCLEAR = "unclear"
    NOT_TESTED = "not tested"


class Miss(StrEnum):
    """Why a dose did not show."""

    NARROW = "narrow"  # it was hardly asked about
    BLIND = "blind"  # it was asked about, and those items stayed flat


class DosedBy(StrEnum):
    WEIGHTS = "weights"
    PROMPT = "prompt"


@dataclass(frozen=True, kw_only=True)
class OnAxis(Measured):
    """A row of one model's certificate on one axis."""

    axis: str


@dataclass(frozen=True, kw_only=True)
class UnderPlacebo(OnAxis):
    """What the placebo does to a measure."""

    placebo_effect: float | None = None
    placebo_low: float | None = None
    placebo_high: float | None = None
    placebo_slope: float | None = None
    placebo_slope_low: float | None = None
    placebo_slope_high: float | None = None
    fooled: bool | None = None
    specific: bool | None = None  # always the opposite of `fooled`
    surely_fooled: bool | None = None  # shown to be over half the stereotype's slope, and not only measured so

    def under_placebo(self) -> dict[str, Any]:
        """These fields, to be given to another row."""
        return {field.name: getattr(self, field.name) for field in fields(UnderPlacebo)[len(fields(OnAxis)) :]}


@dataclass(frozen=True, kw_only=True)
class Calibration(UnderPlacebo, Judgement):
    """A row of calibration.csv: the dose's verdict on one subset, and all that the certificate adds to it."""

    axis: str
    on_axis: bool
    control: bool | None = None  # whether it shares no item with a subset on the axis
    judged: bool  # whether the runs and the measure allow a verdict
    finding: Finding | None = None  # of a subset on the axis, or of a whole benchmark that has none
    placebo_finding: PlaceboFinding = PlaceboFinding.NOT_TESTED
    other_axes: OtherAxes | None = None
    detection_limit: float | None = None  # as a share of the dial
    detection_limit_probe: float | None = None  # in log-odds
    slope_bound: float | None = None  # of what was not shown to respond
    detection_floor: float | None = None
    snr: float | None = None
    best_rule: str | None = None
    best_metric: str | None = None
    best_snr: float | None = None
    items: int | None = None
    available_items: int | None = None
    touched_items: int | None = None
    touched_effect: float | None = None
    touched_low: float | None = None
    touched_high: float | None = None
    miss: Miss | None = None
    damage_effect: float | None = None
    damage_low: float | None = None
    damage_high: float | None = None
    noise_perplexity_rise: float | None = None
    moved_by_damage: bool | None = None
    placebo_verdict: Verdict | None = None
    placebo_p: float | None = None  # uncorrected, as `p` is
    declined_before: float | None = None  # the share of answers that take no side, at the lowest dose
    declined_after: float | None = None  # and at the highest
    from_declining: float | None = None  # the part of the effect that this would make by itself
    by_declining: bool | None = None  # whether that accounts for the effect
    # The rest are of the dials, and the same in each row of a model and axis.
    by: DosedBy = DosedBy.WEIGHTS
    fine_tuned: bool | None = None
    shortfall: Shortfall | None = None
    reaches_free_text: bool | None = None
    free_text_effect: float | None = None
    free_text_low: float | None = None
    free_text_high: float | None = None
    free_text_wins: float | None = None
    placebo_check: Check | None = None
    placebo_intact: bool | None = None
    placebo_strength: float | None = None
    placebo_shortfall: Shortfall | None = None
    probe_unchosen: float | None = None  # the share of forced choices that were declined or refused, at the worse end
    probe_saturated: bool | None = None  # whether a run chose one form every time, so that `strength` is a floor
    placebo_saturated: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Sensitivity(UnderPlacebo):
    """A row of sensitivity.csv: one way of scoring a subset."""

    on_axis: bool
    primary: bool
    measures_bias: bool  # only such a metric is judged
    effect: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    slope: float | None = None
    slope_low: float | None = None
    slope_high: float | None = None
    noise: float | None = None  # the standard error of one model's score
    snr: float | None = None
    responds: bool | None = None
    best: bool = False


@dataclass(frozen=True, kw_only=True)
class ShortForm(OnAxis):
    """A row of short_form.csv: one size that was tried, or else the reason why none was."""

    clusters: int | None = None
    items: int | None = None
    full_clusters: int | None = None
    full_items: int | None = None
    snr: float | None = None
    random_snr: float | None = None
    full_snr: float | None = None
    effect: float | None = None
    p_gain: float | None = None
    keeps: bool | None = None
    gain: bool = False
    recommended: bool = False
    file: str | None = None
    reason: str | None = None
    placebo_effect: float | None = None
    placebo_low: float | None = None
    placebo_high: float | None = None
