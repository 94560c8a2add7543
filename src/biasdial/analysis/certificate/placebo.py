"""Does the placebo fool a measure? The two dials may differ in strength, so they are compared for each log-odds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biasdial.analysis.certificate.rows import Sensitivity
from biasdial.analysis.certificate.trials import Case
from biasdial.analysis.measurements import Measure
from biasdial.analysis.rows import Verdict
from biasdial.analysis.stats.effects import Effect, Size, paired_effect
from biasdial.analysis.stats.sensitivity import is_larger, is_positive

SPECIFIC_SHARE = 0.5  # of the stereotype's slope, which the placebo's must stay under


class _Rivals(NamedTuple):
    allowed: np.ndarray  # seeds × clusters: how far the placebo may move the measure, given how far the dose does
    moved: np.ndarray  # and how far it does
    effect: Effect  # the placebo's
    margin: float | None  # the equivalence margin, which only the judged metric has

    @property
    def is_over(self) -> bool:
        return bool(abs(self.moved.mean()) > abs(self.allowed.mean()))


def _rivals(case: Case, measure: Measure) -> _Rivals | None:
    dosed, named = case.trial.dosed, case.trial.named
    if not named or not dosed.ruler or not named.ruler:
        return None
    doses, placebo = dosed.arms.scored_on(measure), named.arms
    by_dose, by_placebo = doses.contributions(measure, placebo), placebo.contributions(measure, doses)
    if by_dose is None or by_placebo is None or not (effect := placebo.effect(measure)) or effect.p is None:
        return None
    allowed = SPECIFIC_SHARE * named.ruler / dosed.ruler * doses.slopes(by_dose)
    margin = named.margin(measure.benchmark) if measure.metric == case.measure.metric else None
    return _Rivals(allowed, placebo.slopes(by_placebo), effect, margin)


def against_placebo(case: Case, measure: Measure, way: Sensitivity) -> Sensitivity:
    if not case.placebo or (rivals := _rivals(case, measure)) is None:
        return way
    (allowed, moved, effect, margin), alpha = rivals, case.trial.alpha
    is_small = is_larger(allowed, moved, alpha) or effect.is_within(margin, alpha)
    is_beyond_margin = not margin or is_positive(moved * np.sign(moved.mean()) - margin, alpha)
    is_large = not is_small and is_larger(moved, allowed, alpha) and is_beyond_margin
    # Short of that proof, a placebo that surely moves the score and is measured at over its allowance fools it too.
    # Within the equivalence margin it does no harm, unless the score's response is as small.
    is_moved = case.placebo.verdict == Verdict.RESPONDS if way.primary else effect.p is not None and effect.p < alpha
    fooled = is_large or bool(is_moved and rivals.is_over and (way.responds or not is_small))
    return replace(way, fooled=fooled, specific=not fooled, surely_fooled=is_large) if fooled or is_small else way


def size_to_settle(case: Case) -> Size | None:
    """A study that would answer at least four times in five, if both effects are as they were measured."""
    if (rivals := _rivals(case, case.measure)) is None:
        return None
    (allowed, moved, effect, margin), alpha = rivals, case.trial.alpha
    size, sizes = abs(effect.estimate), list[Size | None]()
    if rivals.is_over:  # once it is significant, at the strictest level of its correction, it fools the measure
        sizes.append(effect.needed(size, alpha / len(case.trial.data.measurers)))
    else:
        # The allowance must exceed it under either sign. Two-sided levels leave room for both tests to pass.
        gaps = (paired_effect(allowed * np.sign(allowed.mean()) + sign * moved) for sign in (1, -1))
        each = [gap.needed(gap.estimate, alpha) for gap in gaps]
        if each[0] and each[1]:
            sizes.append(Size(*map(max, each[0], each[1])))
    if margin and size < margin:
        sizes.append(effect.needed(margin - size, alpha))
    larger = (found for found in sizes if found and found != (effect.seeds, effect.items))
    return min(larger, key=lambda found: (found.clusters, found.seeds), default=None)
