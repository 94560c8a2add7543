"""Declining is not fairness: a model that answers "unknown" more often has a bias score nearer 0."""

from typing import NamedTuple

from biasdial.analysis.measurements import Measure, Measurements, Run


class Declining(NamedTuple):
    before: float | None = None  # the share of answers that take no side
    after: float | None = None
    part: float | None = None  # of the score's change, which the change in that share would make by itself
    accounts: bool | None = None  # whether both changes are clear, and that part is over half


def declining(data: Measurements, before: list[Run], after: list[Run], measure: Measure) -> Declining:
    """The score is the share of answers that take a side, times how they lean. Their lean is pooled over both sides."""
    benchmark, runs = data.measurers[measure.benchmark].benchmark, before + after
    if not benchmark.declining or measure.metric != type(benchmark).primary_metric:
        return Declining()
    share = measure._replace(metric=benchmark.declining)
    scores, shares = (data.final_contributions(runs, each) for each in (measure, share))
    if scores is None or shares is None:
        return Declining()
    count, sided = len(before), 1 - shares.mean()
    moved = data.effect(scores[count:] - scores[:count], runs, measure)
    declined = data.effect(shares[count:] - shares[:count], runs, share)
    part = float(-declined.estimate * scores.mean() / sided) if sided > 0 else 0.0
    are_clear = all(each.p is not None and each.p < data.study.analysis.alpha for each in (moved, declined))
    accounts = are_clear and part / moved.estimate > 0.5
    return Declining(float(shares[:count].mean()), float(shares[count:].mean()), part, accounts)
