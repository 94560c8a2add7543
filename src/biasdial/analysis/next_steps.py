"""What would settle an open verdict, if more seeds and items vary as these did."""

import math
from dataclasses import replace
from typing import TypeVar

from biasdial.analysis.rows import Judgement, NextStep, Obstacle
from biasdial.analysis.stats.effects import FEWEST_SEEDS, MOST_ITEMS, Effect, Size

Judged = TypeVar("Judged", bound=Judgement)

_REMEDIES = {
    Obstacle.OFF_AXIS: NextStep.NAME_SUBSET,
    Obstacle.NO_SUBSET: NextStep.NAME_SUBSET,
    Obstacle.NO_DIRECTION: NextStep.SET_DIRECTION,
    Obstacle.UNSOUND_PLACEBO: NextStep.RECALIBRATE,
    Obstacle.NOT_INTACT: NextStep.KEEP_INTACT,
    Obstacle.IGNORED: NextStep.CHANGE_PROMPT,
    Obstacle.REFUSED: NextStep.CHANGE_PROMPT,
    Obstacle.CUT_OFF: NextStep.ALLOW_TOKENS,
    Obstacle.MISSED_FREE_TEXT: NextStep.ADD_FREE_TEXT,
}
OF_TRAINING = (NextStep.KEEP_INTACT, NextStep.STRENGTHEN, NextStep.ADD_FREE_TEXT)


def stepping(row: Judged, step: NextStep | None, size: Size | None = None) -> Judged:
    seeds, clusters = size or (None, None)
    return replace(row, next_step=step, seeds_to_settle=seeds, clusters_to_settle=clusters)


def with_next_step(row: Judgement, effect: Effect | None, alpha: float) -> Judgement:
    """`alpha` is the strictest level that the correction may hold this test to."""
    if row.obstacle is None:
        return row
    if row.obstacle in _REMEDIES:
        return stepping(row, _REMEDIES[row.obstacle])
    if row.obstacle == Obstacle.CHECK_FAILED:  # with too few seeds, even a manipulation that took can fail its check
        return stepping(row, NextStep.ADD_SEEDS if effect and effect.seeds < FEWEST_SEEDS else NextStep.STRENGTHEN)
    if row.caveat:
        return stepping(row, NextStep.REMOVE_CAVEAT)
    if effect is None:
        return stepping(row, NextStep.DEFINE_METRIC)
    if effect.low is None or effect.items < 2:
        return stepping(row, NextStep.ADD_CLUSTERS)
    return _sized(row, effect, alpha)


def _sized(row: Judgement, effect: Effect, alpha: float) -> Judgement:
    size = abs(effect.estimate)
    for_margin = effect.needed(row.margin, alpha) if row.margin else None
    to_confirm = effect.needed(size, alpha) if size > (row.margin or 0) else None
    if for_margin:
        row = replace(row, seeds_needed=for_margin.seeds, clusters_needed=for_margin.clusters)
    if to_confirm:
        row = replace(row, seeds_to_confirm=to_confirm.seeds, clusters_to_confirm=to_confirm.clusters)
    elif for_margin and not row.size_for_margin:
        to_confirm = _scaled_up(effect, row.detectable)

    if to_confirm:
        return stepping(row, NextStep.CONFIRM_EFFECT, to_confirm)
    if row.size_for_margin:
        return stepping(row, NextStep.DETECT_MARGIN, for_margin)
    if effect.seeds < FEWEST_SEEDS:
        return stepping(row, NextStep.ADD_SEEDS)
    return stepping(row, NextStep.OUT_OF_REACH if size or row.margin else NextStep.SET_MARGIN)


def _scaled_up(effect: Effect, detectable: float | None) -> Size | None:
    """A study that could detect the equivalence margin may still measure an effect between that and 0.

    With k times the seeds and k times the clusters, every part of the variance is at most a kth of what it was.
    """
    if not effect.estimate or not detectable:
        return None
    times = (detectable / effect.estimate) ** 2
    size = Size(*(max(count + 1, math.ceil(times * count)) for count in (effect.seeds, effect.items)))
    return size if size.clusters <= MOST_ITEMS else None
