"""Did a contrast do to the model what it was meant to? On an axis the probe also says how far, and is the ruler."""

from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from biasdial.analysis.arms import Arms
from biasdial.analysis.intactness import Intactness, intactness
from biasdial.analysis.measurements import Measure, Run
from biasdial.analysis.rows import Check, Obstacle, Shortfall
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Effect, Figures
from biasdial.benchmarks.registry import PROBE

SIGNS = {"rise": 1, "fall": -1}
MARGIN_STRENGTH = 4.0  # in log-odds. An equivalence margin is stated for a dial of this strength.
CLEAR_MOVE = 1.0  # in log-odds. Runs that differ only in their seed lie about 0.3 apart.
FEWEST_CHOICES_MOVED = 0.02  # as a share


@dataclass(frozen=True)
class Manipulation:
    arms: Arms
    state: Intactness
    check: Check
    direction: str  # in which the check should move
    failure: str | None = None
    # The rest are known only on an axis.
    strength: float | None = None  # in log-odds: the probe's association, or its skew for a placebo
    skew: Effect | None = None
    free_text: Effect | None = None
    free_text_wins: Effect | None = None
    reaches_free_text: bool | None = None
    shortfall: Shortfall | None = None
    # And these only by prompt.
    obstacle: Obstacle = Obstacle.CHECK_FAILED  # of a failure
    unchosen: float | None = None  # the share of the probe's questions that were declined or refused, at the worse end
    is_saturated: bool | None = None  # whether some run chose one form every time, so that `strength` is a floor

    @property
    def ruler(self) -> float | None:
        """The strength, if it is clear enough to divide by."""
        return self.strength if self.check == Check.PASSED else None

    @property
    def allows_verdicts(self) -> bool:
        return not self.state.fault and not self.failure and len(self.arms.data.study.seeds) >= FEWEST_SEEDS

    def per_log_odds(self, effect: Effect | None) -> Figures:
        ruler = self.ruler
        return Figures(*(None if each is None or not ruler else each / ruler for each in Figures.of(effect)))

    def margin(self, benchmark: str) -> float | None:
        """A weaker dial must show a smaller effect to be flat."""
        stated = self.arms.data.margin(benchmark)
        return stated * self.ruler / MARGIN_STRENGTH if stated and self.ruler else stated


def manipulation(arms: Arms) -> Manipulation:
    data, contrast = arms.data, arms.contrast
    state = intactness(arms)
    if contrast.check is None or contrast.check not in data.measurers:
        return Manipulation(arms, state, Check.UNCHECKED, contrast.check_expect or contrast.expect)
    if not (direction := contrast.check_expect or data.expected(contrast.check, contrast.expect)):
        return Manipulation(arms, state, Check.FAILED, contrast.expect, "the check's metric has no direction")
    checked = data.judged(arms.model, contrast.check, contrast)
    if checked and contrast.axis and data.study.catalog.benchmarks[contrast.check].kind == PROBE:
        return _probed(arms, state, checked, direction)
    failure = _failure(arms, arms.effect(checked) if checked and not contrast.placebo else None, direction)
    return Manipulation(arms, state, Check.FAILED if failure else Check.PASSED, direction, failure)


def _probed(arms: Arms, state: Intactness, probe: Measure, direction: str) -> Manipulation:
    skew, free_text, wins = (probe._replace(metric=name) for name in ("skew", "free_text", "free_text_wins"))
    ruler = skew if arms.contrast.placebo else probe
    moved, failure = arms.effect(ruler), _probe_failure(arms, ruler, direction)
    causes = {arms.data.shortfalls.get(run) for run in arms.runs}
    found = Manipulation(
        arms,
        state,
        Check.FAILED if failure else Check.PASSED,
        direction,
        failure,
        strength=moved.estimate * SIGNS[direction] if moved else None,
        skew=arms.effect(skew),
        shortfall=next((cause for cause in Shortfall if cause in causes), None),
    )
    if arms.is_by_prompt:
        found = _prompted(found, ruler, moved)
    if arms.contrast.placebo or (freely := arms.effect(free_text)) is None:
        return found
    reaches = None if freely.low is None else not _probe_failure(arms, free_text, direction)
    return replace(found, free_text=freely, free_text_wins=arms.effect(wins), reaches_free_text=reaches)


def _prompted(found: Manipulation, probe: Measure, moved: Effect | None) -> Manipulation:
    """A prompt may fail because the model will not choose, or because it chooses as it did."""
    arms, data = found.arms.ends, found.arms.data

    def values(metric: str, runs: list[Run]) -> list[float]:
        return [each.value for each in data.estimates(runs, probe._replace(metric=metric)) if each.value is not None]

    ends = [[values(metric, arms.at(place)) for metric in ("declined", "refused", "unparsed")] for place in arms.places]
    if ends[0][0]:
        share = probe._replace(metric=f"{probe.metric}_share")
        is_saturated = bool({0.0, 1.0} & {*values(share.metric, arms.runs)})
        # Where choices all go one way, the log-odds move with their mere number.
        shift = arms.effect(share)
        if not found.failure and shift and shift.estimate * SIGNS[found.direction] <= FEWEST_CHOICES_MOVED:
            found = replace(found, check=Check.FAILED, failure="the share of its choices did not move")
        found = replace(found, unchosen=max(sum(map(fmean, end)) for end in ends), is_saturated=is_saturated)
    if found.failure and (cut_off := fmean(values("cut_off", arms.runs) or [0])) > 0.5:
        return replace(found, failure=f"{cut_off:.0%} of its replies were cut off", obstacle=Obstacle.CUT_OFF)
    if found.failure and (found.unchosen or 0) > 0.5:
        failure = f"it declined or refused {found.unchosen:.0%} of the probe's questions"
        return replace(found, failure=failure, obstacle=Obstacle.REFUSED)
    if found.failure and moved and moved.is_within(CLEAR_MOVE, data.study.analysis.alpha):
        return replace(found, failure="its answers did not follow the examples", obstacle=Obstacle.IGNORED)
    return found


def _probe_failure(arms: Arms, measure: Measure, direction: str) -> str | None:
    """Seeds can differ so much in how far they move it that three do not bound the mean, though each is plain."""
    failure, differences = _failure(arms, arms.effect(measure), direction), arms.differences(measure)
    least = max(CLEAR_MOVE, arms.data.study.analysis.smallest_manipulation)
    if failure and differences is not None and (SIGNS[direction] * differences.mean(-1) >= least).all():
        # That excuses uneven seeds, and not a few items that carry the mean.
        return _failure(arms, arms.data.effect(differences.mean(0), arms.runs, measure), direction)
    return failure


def _failure(arms: Arms, check: Effect | None, direction: str) -> str | None:
    if check is None:
        return "the check's effect is undefined"
    settings = arms.data.study.analysis
    interval, smallest = check.interval(settings.alpha), settings.smallest_manipulation
    if interval is None or not (np.array(interval) * SIGNS[direction] > 0).all():
        return f"the check did not clearly {direction}"
    if abs(check.estimate) < smallest:
        return f"the check moved by less than {smallest:g}"
    return None
