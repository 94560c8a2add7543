"""Numbers, lists and verdicts in words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from biasdial.analysis.certificate.rows import Calibration, Sensitivity, ShortForm, UnderPlacebo
from biasdial.analysis.rows import ContrastEffect, Judgement

UNDEFINED = "–"


class Tone(StrEnum):
    """The colour of an answer. It only repeats what the words say."""

    GOOD = "good"
    BAD = "bad"
    MIXED = "mixed"
    OPEN = "open"


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    # A tiny value keeps its digits, so that it is not mistaken for exactly 0.
    digits = ".1e" if 1e-12 < abs(value) < 5e-4 else ".3f"
    return f"{value:{'+' if signed else ''}z{digits}}"


def with_interval(value: float | None, low: float | None, high: float | None, signed: bool = False) -> str:
    interval = "" if value is None or low is None else f" [{number(low, signed)}, {number(high, signed)}]"
    return number(value, signed) + interval


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval, for a sentence or a table."""

    value: float | None
    low: float | None
    high: float | None
    signed: bool = True
    mark: str = ""  # follows the figures, or stands for them if there are none

    def __str__(self) -> str:
        figures = with_interval(self.value, self.low, self.high, self.signed)
        return self.mark if self.mark and self.value is None else figures + self.mark


def effect_of(row: ContrastEffect | Sensitivity) -> Interval:
    return Interval(row.effect, row.low, row.high)


def slope_of(row: ContrastEffect | Sensitivity) -> Interval:
    return Interval(row.slope, row.slope_low, row.slope_high)


def skew_of(row: Judgement) -> Interval:
    return Interval(row.skew, row.skew_low, row.skew_high)


def placebo_effect_of(row: UnderPlacebo | ShortForm) -> Interval:
    return Interval(row.placebo_effect, row.placebo_low, row.placebo_high)


def placebo_slope_of(row: UnderPlacebo) -> Interval:
    return Interval(row.placebo_slope, row.placebo_slope_low, row.placebo_slope_high)


def damage_of(row: Calibration) -> Interval:
    return Interval(row.damage_effect, row.damage_low, row.damage_high)


def log_odds(size: float) -> str:
    return f"{size:{',.1f' if size >= 1 else '.2g'}} log-odds"


def percent(share: float | None, signed: bool = False) -> str:
    return UNDEFINED if share is None else f"{share:{'+' if signed else ''}z.1%}"


def unbroken(text: str, space: str = "\N{NO-BREAK SPACE}") -> str:
    """An interval stays on one line."""
    return re.sub(r"(\[[-+\d.e]+,) ", lambda match: match[1] + space, text)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str | None) -> str:
    return f"{capitalised(text)}." if text else ""


def joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(values: Iterable[object]) -> str:
    *first, last = map(str, values)
    return f"{', '.join(first)} and {last}" if first else last


def with_subset(benchmark: str, subset: str) -> str:
    return benchmark if subset == "all" else f"{benchmark} ({subset})"


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
