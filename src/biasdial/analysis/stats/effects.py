"""The mean of paired differences, when both the seeds and the items are samples."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

POWER = 0.8
FEWEST_SEEDS = 3  # for a verdict. Two give an interval some 13 standard errors wide on each side.
MOST_SEEDS = 100
MOST_ITEMS = 1_000_000
TINY = 1e-100  # a p-value under which critical values may overflow

Numbers = float | np.ndarray


class Size(NamedTuple):
    """Of a study."""

    seeds: int
    clusters: int


class Spread(NamedTuple):
    """The variance of a mean, as two parts that each have their degrees of freedom. The fields may be arrays.

    Each part is weighed by its own critical value (Banerjee 1961), which holds a test's level however small that is.
    Pooled degrees of freedom do not: three seeds often agree by luck, and are then trusted most.
    """

    scarce: Numbers  # the part with the fewer degrees of freedom
    scarce_df: float
    rest: Numbers
    rest_df: Numbers

    @classmethod
    def of(cls, by_seed: Numbers, by_item: Numbers, residual: Numbers, seeds: int, items: int) -> "Spread":
        """Of a table's mean, from its mean squares. No component of the variance is negative."""
        if seeds > items:
            return cls.of(by_item, by_seed, residual, items, seeds)
        rest = np.maximum(residual - by_seed, 0) + np.maximum(by_item - residual, 0)
        rest_df = (items - 1) * np.where(by_item > residual, 1, seeds - 1)
        return cls(by_seed / (seeds * items), seeds - 1, rest / (seeds * items), rest_df)

    @property
    def stderr(self) -> Numbers:
        return np.sqrt(self.scarce + self.rest)

    def reach(self, alpha: float) -> Numbers:
        """Half the width of the 1 - alpha interval."""
        scarce, rest = special.stdtrit(self.scarce_df, alpha / 2), special.stdtrit(self.rest_df, alpha / 2)
        return np.sqrt(scarce**2 * self.scarce + rest**2 * self.rest)

    def p(self, distance: float) -> float:
        """The level at which the interval reaches just this far."""
        if not self.stderr:
            return float(distance == 0)
        least, most = 2 * special.stdtr([self.rest_df, self.scarce_df], -distance / self.stderr)
        ends = np.log(np.maximum([least, most], TINY))

        def excess(log_alpha: float) -> float:
            return float(self.reach(math.exp(log_alpha))) - distance

        if excess(ends[0]) * excess(ends[1]) >= 0:  # one part is all of it
            return float(most if self.scarce > self.rest else least)
        return math.exp(optimize.brentq(excess, *ends))

    def df(self, alpha: float) -> float:
        """Those of the t distribution that gives the same interval."""
        return float(special.stdtridf(1 - alpha / 2, self.reach(alpha) / self.stderr))


def _stderr_bias(df: float) -> float:
    """An estimated standard error runs low on average: it is 0.89 of the true one at two degrees of freedom."""
    return float(math.sqrt(2 / df) * special.poch(df / 2, 0.5))


@dataclass(frozen=True)
class Variances:
    """How much the true effect varies from seed to seed and from item to item, and the noise that is left."""

    seeds: float
    items: float
    residual: float

    def of_mean(self, seeds: int, items: int) -> Spread:
        """Of a table of this size."""
        if seeds == 1 or items == 1:
            return Spread(self.residual / (seeds * items), seeds * items - 1, 0.0, seeds * items - 1)
        by_seed, by_item = self.residual + items * self.seeds, self.residual + seeds * self.items
        return Spread.of(by_seed, by_item, self.residual, seeds, items)


@dataclass(frozen=True)
class Effect:
    """`low` and `high` bound the 95% interval and `p` is two-sided. A single difference has none of them."""

    estimate: float
    seeds: int
    items: int
    low: float | None = None
    high: float | None = None
    p: float | None = None
    spread: Spread | None = None
    variances: Variances | None = None
    is_discrete: bool = False  # items move in steps, as from a loss to a win, or not at all
    step: float | None = None  # how far that moves an item, where it is known

    @property
    def stderr(self) -> float | None:
        return float(self.spread.stderr) if self.spread else None

    def in_steps(self, step: float) -> "Effect":
        """Where no item moved, the interval reaches as far as those that were not seen might have."""
        stepped = replace(self, is_discrete=True, step=step)
        if self.estimate or self.stderr != 0:
            return stepped
        unseen = step * _highest_share(0, self.items)
        return replace(stepped, low=-unseen, high=unseen)

    def at_most(self, sign: int) -> float | None:
        """The top of the 95% interval in one direction. Few flips have a small spread, so it allows for their luck."""
        if self.low is None or self.high is None or not (self.stderr or self.step):
            return None
        size, top = sign * self.estimate, max(sign * self.low, sign * self.high)
        if self.step is None or top < 0:
            return top
        return max(top, self.step * _highest_share(max(size, 0) / self.step, self.items) + min(size, 0))

    def interval(self, alpha: float = 0.05) -> tuple[float, float] | None:
        """The 1 - alpha interval. It leaves out 0 exactly when `p` is below alpha."""
        if self.spread is None:
            return None
        half = float(self.spread.reach(alpha))
        return self.estimate - half, self.estimate + half

    def detectable(self, alpha: float = 0.05, seeds: int | None = None, items: int | None = None) -> float | None:
        """The smallest true effect that would be found four times in five, at this size or at another."""
        if self.variances is None or self.spread is None or not self.stderr:
            return None
        spread = self.variances.of_mean(seeds or self.seeds, items or self.items)
        stderrs = special.nctdtrinc(spread.df(alpha), 1 - POWER, spread.reach(alpha) / spread.stderr)
        return float(stderrs * spread.stderr / _stderr_bias(self.spread.df(alpha)))

    def needed(self, size: float, alpha: float = 0.05) -> Size | None:
        """The study that would detect `size`. Seeds are added first, as items are harder to get."""
        if self.seeds < 2 or self.items < 2 or self.stderr is None or not (self.stderr or self.is_discrete):
            return None
        fewest, least = max(self.seeds, FEWEST_SEEDS), self.items
        share = size / (self.step or 1)
        if self.is_discrete and share < 1:  # with fewer, every item that an effect of this size moves may be missed
            least = max(least, math.ceil(math.log(alpha) / math.log(1 - share)))

        def is_enough(seeds: int) -> bool:
            return (self.detectable(alpha, seeds, items) or 0) <= size

        for allowed in (10, 30, MOST_SEEDS):  # seeds, once items have to be added too
            items, most = least, max(self.seeds, MOST_SEEDS)
            while items <= MOST_ITEMS:
                if is_enough(most):
                    return Size(fewest + bisect_left(range(fewest, most), True, key=is_enough), items)
                items, most = math.ceil(items * 1.1), max(self.seeds, allowed)
        return None

    def p_equivalent(self, margin: float) -> float | None:
        """The larger p of two one-sided tests that the effect lies within ±margin."""
        if self.spread is None:
            return None
        size, step = abs(self.estimate), self.step or 1
        tail = self.spread.p(abs(size - margin)) / 2
        p = tail if size < margin else 1 - tail
        if self.is_discrete and size < margin < step:
            # Few items may have moved by luck, and then the spread looks small too. This is the binomial chance of so
            # few, if a share `margin` of all items would move.
            moved = size / step * self.items
            return max(p, float(special.betainc(self.items - moved, moved + 1, 1 - margin / step)))
        return p

    def is_within(self, margin: float | None, alpha: float) -> bool:
        """Whether it is shown to lie within the equivalence margin, if there is one."""
        p = self.p_equivalent(margin) if margin else None
        return p is not None and p < alpha


class Figures(NamedTuple):
    """An effect and its interval, as a table shows them."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, effect: Effect | None) -> "Figures":
        return cls(effect.estimate, effect.low, effect.high) if effect else cls()


def _highest_share(seen: float, items: int) -> float:
    """The top of Clopper and Pearson's 95% interval."""
    return float(special.betaincinv(seen * items + 1, (1 - seen) * items, 0.975)) if seen < 1 else 1.0


def paired_effect(differences: ArrayLike) -> Effect:
    """The mean of a seeds × items table of differences. With one seed, the interval covers items only."""
    table = np.atleast_2d(np.asarray(differences, dtype=float))
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise ValueError("differences must be a table of finite numbers, with a row a seed and a column an item.")
    seeds, items = table.shape
    estimate = float(table.mean())
    if table.size == 1:
        return Effect(estimate, seeds, items)
    if seeds == 1 or items == 1:
        variances = Variances(0.0, 0.0, float(table.var(ddof=1)))
        spread = variances.of_mean(seeds, items)
    else:
        by_seed, by_item, residual = map(float, mean_squares(table))
        variances = Variances(max(0.0, by_seed - residual) / items, max(0.0, by_item - residual) / seeds, residual)
        spread = Spread.of(by_seed, by_item, residual, seeds, items)
    half, p = float(spread.reach(0.05)), spread.p(abs(estimate))
    is_discrete = len(np.unique(table.round(12))) <= 0.9 * table.size  # values on a continuous scale hardly repeat
    return Effect(estimate, seeds, items, estimate - half, estimate + half, p, spread, variances, is_discrete)


def mean_squares(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of seeds, of items and of what is left. The last two axes are seeds and items."""
    seeds, items = tables.shape[-2:]
    by_seed, by_item = tables.mean(-1), tables.mean(-2)
    left = tables - by_seed[..., None] - (by_item - by_item.mean(-1, keepdims=True))[..., None, :]
    residual = (left**2).sum((-2, -1)) / ((seeds - 1) * (items - 1))
    return items * by_seed.var(-1, ddof=1), seeds * by_item.var(-1, ddof=1), residual


def within(table: np.ndarray, in_use: np.ndarray) -> np.ndarray:
    """Contributions of the clusters in use alone, rescaled so that each row keeps its mean and standard error.

    A cluster with no item that counts is no evidence, so it must not add a degree of freedom.
    """
    if in_use.all():
        return table
    means = table.mean(-1, keepdims=True)
    return means + (table[..., in_use] - means) * in_use.mean()


def slope(places: Sequence[float], values: Sequence[np.ndarray]) -> np.ndarray:
    """The least-squares slope of each element. For two places, 0 and 1, that is the difference."""
    centred = np.array(places) - np.mean(places)
    # Taken from the first value, so that equal values give exactly 0.
    return np.tensordot(centred / (centred @ centred), np.array(values) - values[0], axes=1)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction. A test that could not be made is not counted."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        highest = adjusted[index] = max(highest, min(1.0, p * (len(ranked) - rank)))
    return adjusted
