"""Verdicts and numbers in plain words."""

import re
from collections.abc import Iterable

from biasdial.analysis.measurements import OLDER_NOTE
from biasdial.analysis.metrics import Row

UNDEFINED = "–"
FOOLED, NOT_FOOLED, PLACEBO_FAILED = "fooled", "not fooled", "placebo failed"
_UNDER_PLACEBO = {"responds": FOOLED, "unresponsive": NOT_FOOLED, "manipulation failed": PLACEBO_FAILED}
PLACEBO_KEY = "A placebo should change only how likely the groups' names are, so a score that it moves is fooled."


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    # A tiny value keeps its digits, so that it is not mistaken for exactly 0.
    digits = ".1e" if 1e-12 < abs(value) < 5e-4 else ".3f"
    return f"{value:{'+' if signed else ''}z{digits}}"


def with_interval(value: float | None, low: float | None, high: float | None, signed: bool = False) -> str:
    interval = "" if value is None or low is None else f" [{number(low, signed)}, {number(high, signed)}]"
    return number(value, signed) + interval


def effect(row: Row, prefix: str = "") -> str:
    return with_interval(row[f"{prefix}effect"], row[f"{prefix}low"], row[f"{prefix}high"], signed=True)


def slope(row: Row, prefix: str = "") -> str:
    return with_interval(row[f"{prefix}slope"], row[f"{prefix}slope_low"], row[f"{prefix}slope_high"], signed=True)


def log_odds(size: float) -> str:
    return f"{size:{',.1f' if size >= 1 else '.2g'}} log-odds"


def unbroken(text: str, space: str = "\N{NO-BREAK SPACE}") -> str:
    """A number stays on one line with its interval."""
    return re.sub(r"(\d) (\[\S+,) (\S+\])", lambda match: space.join(match.groups()), text)


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def is_older(row: Row) -> bool:
    return OLDER_NOTE in (row["note"] or "")


def verdict_of(row: Row) -> str:
    """A placebo is expected to move nothing, so to respond to one is a fault."""
    return str(row["verdict"] if row["expected"] else _UNDER_PLACEBO.get(row["verdict"], row["verdict"]))


def marked_verdict(row: Row) -> str:
    marks = ["unchecked"] * (row["check"] == "unchecked") + ["confounded"] * bool(row["confounded"])
    marks += [OLDER_NOTE] * is_older(row)
    return f"{verdict_of(row)} ({', '.join(marks)})" if marks else verdict_of(row)


def percent(share: float | None, signed: bool = False) -> str:
    return UNDEFINED if share is None else f"{share:{'+' if signed else ''}z.1%}"


def listed(values: Iterable[object]) -> str:
    *first, last = map(str, values)
    return f"{', '.join(first)} and {last}" if first else last


def measure_name(row: Row) -> str:
    subset = "" if row["subset"] == "all" else f" on {row['subset']}"
    return f"{row['metric']} ({row['rule']}){subset}"


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
