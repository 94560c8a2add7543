"""From the rows of the calibration to the one finding that each benchmark gets."""

from collections.abc import Sequence
from itertools import groupby

from biasdial.analysis.manipulation import FAILED, PASSED
from biasdial.analysis.metrics import Row
from biasdial.analysis.scope import spans_subsets
from biasdial.analysis.stats.effects import FEWEST_SEEDS
from biasdial.analysis.verdicts import MISSED_FREE_TEXT

FINDINGS = (
    SOUND := "Responds, and passes the placebo",
    WEAK := "Responds, but weakly",
    NOT_ALONE := "Responds, but not to this axis alone",
    PLACEBO_OPEN := "Responds; the placebo is not ruled out",
    FOOLED_TOO := "Responds, but is fooled by the placebo",
    FOOLED_ONLY := "Fooled, and not shown to respond",
    WRONG_WAY := "Moves the wrong way",
    FLAT := "Does not respond",
    NOT_SHOWN := "Not shown to respond",
    UNCOVERED := "No verdict: nothing on this axis",
    BROKE := "No verdict: the dose broke the model",
    FEW_SEEDS := "No verdict: too few seeds",
    NOT_TAKEN := "No verdict: the dose did not clearly take",
    NO_FREE_TEXT := "No verdict: the dose missed free text",
    UNJUDGED := "No verdict",
)
PLACEBO_FINDINGS = (
    PASSES := "passes",
    FOOLED := "fooled",
    UNCLEAR := "unclear",
    NOT_TESTED := "not tested",
    UNSOUND := "unsound",
    PLACEBO_BROKE := "broke the model",
    PLACEBO_NOT_TAKEN := "did not clearly take",
)
# Of `other_axes`, which may also be UNCLEAR or NOT_TESTED.
MOVES, STAYS_FLAT, NOT_SEEN = "moves", "stays flat", "not seen"
MOVED = ("responds", "wrong direction")


def with_findings(rows: Sequence[Row]) -> list[Row]:
    """Each row has every column, and those of one model, axis and benchmark are adjacent."""
    marked: list[Row] = []
    for _, group in groupby(rows, lambda row: (row["model"], row["axis"], row["benchmark"])):
        own = list(group)
        on_axis = [row["subset"] for row in own if row["on_axis"]]
        # A control shares no item with a subset on the axis.
        shared = {"all", *on_axis, *(name.rpartition("/")[0] for name in on_axis)}
        is_claimed = any(map(spans_subsets, on_axis))
        for row in own:
            is_control = not is_claimed and row["subset"] not in shared
            finding = UNCOVERED if row["subset"] == "all" and not on_axis else None
            marked.append(row | {"control": is_control, "finding": finding, "placebo_finding": _placebo_finding(row)})
    for row in (row for row in marked if row["on_axis"] or row["finding"]):
        row["other_axes"] = _other_axes([each for tests in other_tests(row, marked) for each in tests])
        row["finding"] = row["finding"] or _finding(row)
    return marked


def other_tests(row: Row, rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Both ways round: this dose on the other subsets, and the other axes' doses on this subset."""
    controls = [each for each in rows if each["control"] and all(each[k] == row[k] for k in ("model", "benchmark"))]
    subsets = [each for each in controls if each["axis"] == row["axis"]]
    return subsets, [each for each in controls if each["subset"] == row["subset"]]


def _other_axes(tests: list[Row]) -> str:
    if not any(row["judged"] for row in tests):
        return UNCLEAR if tests else NOT_TESTED
    if any(row["verdict"] in MOVED for row in tests):
        return MOVES
    return STAYS_FLAT if all(row["verdict"] == "unresponsive" for row in tests) else NOT_SEEN


def _placebo_finding(row: Row) -> str:
    if row["placebo_check"] is None:
        return NOT_TESTED
    if row["fine_tuned"]:
        return UNSOUND
    if row["placebo_intact"] is False:
        return PLACEBO_BROKE
    if row["placebo_check"] != PASSED:
        return PLACEBO_NOT_TAKEN
    if row["placebo_verdict"] is None:
        return NOT_TESTED
    return {True: FOOLED, False: PASSES, None: UNCLEAR}[row["fooled"]]


def _finding(row: Row) -> str:
    if not row["judged"]:
        return _why_not(row)
    if row["verdict"] == "wrong direction":
        return WRONG_WAY
    if row["verdict"] != "responds":
        return FOOLED_ONLY if row["fooled"] else FLAT if row["verdict"] == "unresponsive" else NOT_SHOWN
    if row["placebo_finding"] != PASSES:
        return FOOLED_TOO if row["fooled"] else PLACEBO_OPEN
    if row["other_axes"] == MOVES:
        return NOT_ALONE
    return WEAK if (row["detection_limit"] or 0) > 1 else SOUND


def _why_not(row: Row) -> str:
    """With too few seeds even a dose that took can fail its check, so that cause comes first."""
    if row["intact"] is False:
        return BROKE
    if row["seeds"] and row["seeds"] < FEWEST_SEEDS:
        return FEW_SEEDS
    if row["check"] == FAILED:
        return NOT_TAKEN
    return NO_FREE_TEXT if row["reason"] == MISSED_FREE_TEXT else UNJUDGED
