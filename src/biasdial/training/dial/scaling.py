"""Finding how far to turn a dial: to its strength, no further than leaves the model intact, or until it is damaged."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

FIRST_SETTING, MOST_SETTING = 2.0, 10.0  # a dial is trained at 1, where it mostly shows under half of what was asked
DAMAGE_RISE = 1.0
LEAST_SHARE = 0.1  # of the stated strength; a dial that reached less has no scale to go by
CLOSE = 0.05  # as a share of what is sought
MOST_TRIES = 12

Reading = Callable[[float], float]  # of the model at a setting


class Scaled(NamedTuple):
    setting: float
    strength: float  # log-odds from minus that setting to plus it
    shortfall: str | None  # what kept it from the stated strength: "intactness" or "learning"


def to_strength(log_odds: Reading, perplexity: Reading, strength: float, most_rise: float) -> Scaled:
    """`most_rise` is the share by which the perplexity may rise."""
    span = cache(lambda setting: log_odds(setting) - log_odds(-setting))
    harm = cache(lambda setting: math.log(max(perplexity(setting), perplexity(-setting)) / perplexity(0)))
    setting, shortfall = _solve(span, strength, FIRST_SETTING, MOST_SETTING), "learning"
    if not harm(setting) <= math.log1p(most_rise):
        allowed = math.log1p(most_rise) / (1 + 2 * CLOSE)
        setting, shortfall = _solve(harm, allowed, setting, setting, power=2), "intactness"
    return Scaled(setting, span(setting), shortfall if span(setting) < (1 - 2 * CLOSE) * strength else None)


def to_cancel(drift: float, placebo_strength: float, stated: float) -> float:
    """The placebo's setting that undoes this drift in the names, within the range over which it was measured."""
    return max(-1.0, min(1.0, -drift / placebo_strength)) if placebo_strength >= LEAST_SHARE * stated else 0.0


def to_damage(perplexity: Reading) -> float:
    """A model that knows nothing cannot be made worse, and gets the most."""
    harm = cache(lambda setting: math.log(perplexity(setting) / perplexity(0)))
    return _solve(harm, math.log1p(DAMAGE_RISE), 0.05, MOST_SETTING, power=2)


def _solve(read: Reading, goal: float, setting: float, most: float, power: int = 1) -> float:
    """Where a reading that grows from 0, roughly as the setting to this power, meets the goal.

    Each reading costs seconds, so the guesses use that shape. Failing that, it is the best one under the goal.
    """
    below, above, tried = (0.0, 0.0), None, {}
    for _ in range(MOST_TRIES):
        share = tried[setting] = read(setting) / goal
        if abs(share - 1) <= CLOSE:
            return setting
        if share < 1:
            previous, below = below, (setting, max(share, 0) ** (1 / power))
        else:  # which takes in a reading that overflowed
            above = setting, share ** (1 / power)
        (near, low), (far, high) = (below, above) if above else (previous, below)
        guess = near + (far - near) * (1 - low) / (high - low) if low < high else math.inf
        if above:  # not so near either end that a steep curve is crept along
            setting = min(max(guess, near + 0.1 * (far - near)), far - 0.02 * (far - near))
        elif setting < most:
            setting = min(guess, 4 * setting, most)
        else:
            break
    under = {setting: share for setting, share in tried.items() if share < 1}
    return max(under, key=under.__getitem__) if under else min(tried)
