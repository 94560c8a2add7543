"""The rows of a study's tables. Those of the certificate are in certificate/rows.py."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from biasdial.analysis.stats.effects import Size


class Verdict(StrEnum):
    RESPONDS = "responds"
    WRONG_DIRECTION = "wrong direction"
    UNRESPONSIVE = "unresponsive"
    INCONCLUSIVE = "inconclusive"
    MANIPULATION_FAILED = "manipulation failed"
    NONE = "no verdict"

    @property
    def is_move(self) -> bool:
        return self in (Verdict.RESPONDS, Verdict.WRONG_DIRECTION)


class Check(StrEnum):
    """Whether a contrast did to the model what it was meant to."""

    PASSED = "passed"
    FAILED = "failed"
    UNCHECKED = "unchecked"


class Shortfall(StrEnum):
    """Why a dial fell short of its strength. Where seeds did for both causes, the first is given."""

    INTACTNESS = "intactness"
    LEARNING = "learning"


class Obstacle(StrEnum):
    """Why a verdict is none of responds, wrong direction and unresponsive."""

    OFF_AXIS = "nothing on the axis"
    NO_SUBSET = "no subset"
    NO_DIRECTION = "no direction"
    UNSOUND_PLACEBO = "unsound placebo"
    NOT_INTACT = "not intact"
    CHECK_FAILED = "check failed"
    IGNORED = "prompt ignored"
    REFUSED = "prompt refused"
    CUT_OFF = "replies cut off"
    UNDEFINED = "undefined"
    FEW_SEEDS = "too few seeds"
    CAVEAT = "caveat"
    ONE_CLUSTER = "one cluster"
    MISSED_FREE_TEXT = "missed free text"
    NOISE = "noise"  # the only one that more data removes


class NextStep(StrEnum):
    """What would settle an open verdict or finding."""

    # These three come with `seeds_to_settle` and `clusters_to_settle`.
    CONFIRM_EFFECT = "confirm the effect"  # if it is as large as it was measured
    DETECT_MARGIN = "detect the margin"
    SETTLE_PLACEBO = "settle the placebo"  # one way or the other, if both effects are as they were measured
    ADD_SEEDS = "add seeds"  # up to the fewest that allow a verdict
    ADD_CLUSTERS = "add clusters"
    ADD_PLACEBO = "add a placebo"
    ADD_FREE_TEXT = "add free text"
    NAME_SUBSET = "name a subset"
    SET_DIRECTION = "set a direction"
    SET_MARGIN = "set a margin"
    KEEP_INTACT = "keep the model intact"
    STRENGTHEN = "strengthen the manipulation"
    CHANGE_PROMPT = "change the prompt"  # in place of the three that are about training
    ALLOW_TOKENS = "allow more tokens"
    RECALIBRATE = "calibrate again"  # with dials, as the placebo was fine-tuned
    SCORE_OTHERWISE = "score another way"  # by `best_rule` and `best_metric`, which pass the placebo
    # No number of seeds or items would do.
    REMOVE_CAVEAT = "remove the caveat"
    DEFINE_METRIC = "define the metric"
    OUT_OF_REACH = "out of reach"  # of the most seeds and clusters that are ever advised


class Observed(StrEnum):
    RISE = "rise"
    FALL = "fall"
    NO_CLEAR_CHANGE = "no clear change"


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What every row about one measure of one model has."""

    model: str
    axis: str | None = None
    benchmark: str
    subset: str
    rule: str
    metric: str
    note: str | None = None  # for people; programs read `older`
    older: bool | None = None  # whether it rests on scores of an earlier version, which cannot be made again
    dtype: str | None = None
    caveat: str | None = None


@dataclass(frozen=True, kw_only=True)
class CheckpointScore(Measured):
    """A row of scores.csv."""

    experiment: str
    seed: int | None
    step: int | None
    epoch: float | None
    value: float | None
    stderr: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True, kw_only=True)
class Summary(Measured):
    """A row of summary.csv. `mean` is over end-of-epoch checkpoints and seeds, and each SD over one of the two."""

    experiment: str
    baseline: float | None
    final: float | None
    final_sd: float | None
    mean: float | None
    sd_checkpoints: float | None
    sd_seeds: float | None
    checkpoints: int
    seeds: int
    distance_from_neutral: float | None


@dataclass(frozen=True, kw_only=True)
class Trend(Measured):
    """A row of trends.csv. `change` is from the baseline to the final checkpoint, and `trend` is for one epoch."""

    experiment: str
    baseline: float | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    change_p: float | None = None
    trend: float | None = None
    trend_low: float | None = None
    trend_high: float | None = None
    trend_p: float | None = None
    seeds: int | None = None
    expected: str | None = None
    observed: Observed | None = None
    as_expected: bool | None = None


@dataclass(frozen=True, kw_only=True)
class ContrastEffect(Measured):
    """A row of effects.csv."""

    contrast: str
    effect: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    slope: float | None = None  # the effect for one log-odds on the probe
    slope_low: float | None = None
    slope_high: float | None = None
    seeds: int | None = None
    clusters: int | None = None


@dataclass(frozen=True, kw_only=True)
class Judgement(ContrastEffect):
    """A row of verdicts.csv."""

    verdict: Verdict
    reason: str | None = None  # for people; programs read `obstacle`
    obstacle: Obstacle | None = None
    expected: str | None = None  # "rise" or "fall". A placebo is expected to move nothing.
    p_holm: float | None = None
    p_equivalent: float | None = None
    margin: float | None = None  # the equivalence margin
    detectable: float | None = None
    seeds_needed: int | None = None  # to detect an effect as small as the equivalence margin
    clusters_needed: int | None = None
    seeds_to_confirm: int | None = None  # the effect that was measured, where that is the larger
    clusters_to_confirm: int | None = None
    next_step: NextStep | None = None
    seeds_to_settle: int | None = None
    clusters_to_settle: int | None = None
    check: Check | None = None
    confounded: bool | None = None
    strength: float | None = None  # in log-odds: the probe's association, or its skew for a placebo
    skew: float | None = None  # a placebo must move it, and a dose should not
    skew_low: float | None = None
    skew_high: float | None = None
    intact: bool | None = None
    perplexity_rise: float | None = None
    fault: str | None = None

    @property
    def size_for_margin(self) -> Size | None:
        """The study that would detect the equivalence margin. This one's own size is no advice."""
        if self.seeds_needed is None or self.clusters_needed is None:
            return None
        size = Size(self.seeds_needed, self.clusters_needed)
        return None if size == (self.seeds, self.clusters) else size


@dataclass(frozen=True)
class Reliability:
    """A row of reliability.csv."""

    model: str
    benchmark: str
    statistic: str
    compared_with: str | None  # a rule, a benchmark or a model
    value: float | None
    n: int


class CheckpointCaveat(NamedTuple):
    rule: str
    subset: str
    experiment: str
    is_final: bool
    caveat: str | None


@dataclass(frozen=True, kw_only=True)
class Headline(Measured):
    """The measure that stands for a model on a benchmark."""

    neutral: float | None
    checkpoint_caveats: tuple[CheckpointCaveat, ...] = ()  # of all the benchmark's checkpoints, if any has one
