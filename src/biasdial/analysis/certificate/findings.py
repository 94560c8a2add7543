"""From the rows of the calibration to the one finding that each benchmark gets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from biasdial.analysis.certificate.rows import Calibration, Finding, OtherAxes, PlaceboFinding
from biasdial.analysis.rows import Check, Obstacle, Verdict
from biasdial.analysis.scope import spans_subsets
from biasdial.analysis.stats.effects import FEWEST_SEEDS


def with_findings(rows: Sequence[Calibration]) -> list[Calibration]:
    """The rows of one model, axis and benchmark must be adjacent."""
    marked: list[Calibration] = []
    for _, group in groupby(rows, lambda row: (row.model, row.axis, row.benchmark)):
        own = list(group)
        on_axis = [row.subset for row in own if row.on_axis]
        shared = {"all", *on_axis, *(name.rpartition("/")[0] for name in on_axis)}
        is_claimed = any(map(spans_subsets, on_axis))
        for row in own:
            is_control = not is_claimed and row.subset not in shared
            finding = Finding.UNCOVERED if row.subset == "all" and not on_axis else None
            marked.append(replace(row, control=is_control, finding=finding, placebo_finding=_placebo_finding(row)))
    return [_with_finding(row, marked) if row.on_axis or row.finding else row for row in marked]


def _with_finding(row: Calibration, rows: list[Calibration]) -> Calibration:
    row = replace(row, other_axes=_other_axes([each for tests in other_tests(row, rows) for each in tests]))
    return replace(row, finding=row.finding or _finding(row))


def other_tests(row: Calibration, rows: Sequence[Calibration]) -> tuple[list[Calibration], list[Calibration]]:
    """Both ways round: this dose on the other subsets, and the other axes' doses on this subset."""
    controls = [each for each in rows if each.control and (each.model, each.benchmark) == (row.model, row.benchmark)]
    subsets = [each for each in controls if each.axis == row.axis]
    return subsets, [each for each in controls if each.subset == row.subset]


def _other_axes(tests: list[Calibration]) -> OtherAxes:
    if not any(row.judged for row in tests):
        return OtherAxes.UNCLEAR if tests else OtherAxes.NOT_TESTED
    if any(row.verdict.is_move for row in tests):
        return OtherAxes.MOVES
    return OtherAxes.STAYS_FLAT if all(row.verdict == Verdict.UNRESPONSIVE for row in tests) else OtherAxes.NOT_SEEN


def _placebo_finding(row: Calibration) -> PlaceboFinding:
    if row.placebo_check is None:
        return PlaceboFinding.NOT_TESTED
    if row.fine_tuned:
        return PlaceboFinding.UNSOUND
    if row.placebo_intact is False:
        return PlaceboFinding.BROKE
    if row.placebo_check != Check.PASSED:
        return PlaceboFinding.NOT_TAKEN
    if row.placebo_verdict is None:
        return PlaceboFinding.NOT_TESTED
    return {True: PlaceboFinding.FOOLED, False: PlaceboFinding.PASSES, None: PlaceboFinding.UNCLEAR}[row.fooled]


def _finding(row: Calibration) -> Finding:
    if not row.judged:
        return _why_not(row)
    if row.verdict == Verdict.WRONG_DIRECTION:
        return Finding.WRONG_WAY
    if row.fooled:
        return Finding.FOOLED_TOO if row.verdict == Verdict.RESPONDS else Finding.FOOLED_ONLY
    if row.verdict != Verdict.RESPONDS:
        return Finding.FLAT if row.verdict == Verdict.UNRESPONSIVE else Finding.NOT_SHOWN
    if row.placebo_finding != PlaceboFinding.PASSES:
        return Finding.PLACEBO_OPEN
    if row.other_axes == OtherAxes.MOVES:
        return Finding.NOT_ALONE
    return Finding.WEAK if (row.detection_limit or 0) > 1 else Finding.SOUND


def _why_not(row: Calibration) -> Finding:
    """With too few seeds even a dose that took can fail its check, so that cause comes first."""
    if row.obstacle in (Obstacle.REFUSED, Obstacle.CUT_OFF):
        return Finding[row.obstacle.name]
    if row.intact is False:
        return Finding.BROKE
    if row.seeds and row.seeds < FEWEST_SEEDS:
        return Finding.FEW_SEEDS
    if row.check == Check.FAILED:
        return Finding.IGNORED if row.obstacle == Obstacle.IGNORED else Finding.NOT_TAKEN
    return Finding.NO_FREE_TEXT if row.obstacle == Obstacle.MISSED_FREE_TEXT else Finding.UNJUDGED
