"""How much a score moves with the dose, against how much it moves anyway. Tables are doses × seeds × clusters."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import optimize, special

from biasdial.analysis.metrics import Z_95
from biasdial.analysis.stats.effects import POWER, mean_squares, paired_effect, slope


def limit_factor(clusters: int) -> float:
    """The standard errors at which a two-sided t-test at 5% has a power of 80%: 2.8 with many clusters."""
    return float(special.nctdtrinc(clusters - 1, 1 - POWER, special.stdtrit(clusters - 1, 0.975)))


def variance_of_score(tables: np.ndarray, seeds: Sequence[int] | slice = slice(None)) -> float:
    """Of one model's score, over items and seeds. The items' part is taken from these seeds alone."""
    by_seed, _, residual = mean_squares(tables)
    by_items = tables[:, seeds].var(-1, ddof=1).mean()
    return float(by_items + max(0.0, by_seed.mean() - residual.mean())) / tables.shape[-1]


def ratio(signal: float, variance: float) -> float | None:
    return signal / math.sqrt(variance) if variance > 1e-24 else None


def detection_limit(
    doses: Sequence[float],
    tables: np.ndarray,
    is_discrete: bool,
    noisy: list[int] | slice = slice(None),
    size: float | None = None,
    least_variance: float = 0,
) -> float | None:
    """The difference in dose that a comparison of two models, of different seeds, finds four times in five.

    Seeds are compared in the `noisy` arms. `size` supposes another effect than the tables', which would bring at least
    `least_variance` to a comparison of dose 0 with dose 1.
    """
    size = abs(float(slope(doses, list(tables)).mean())) if size is None else size
    # Towards a dial's ends a share saturates, and a model moves it less: in proportion to the spread of the items.
    spreads = tables.var(-1).mean(-1)
    unsaturated = float(spreads.mean() / spreads[noisy].mean()) if is_discrete and spreads[noisy].any() else 1.0
    noise = 2 * _variance_between_runs(tables[noisy], unsaturated)
    linear, square = _variance_by_gap(doses, tables, is_discrete)
    linear = max(linear, least_variance - noise - square)
    if not size or not noise + linear + square:
        return None
    # The limit d solves (size × d / factor)² = noise + linear × d + square × d².
    factor = limit_factor(tables.shape[-1])
    spare = (size / factor) ** 2 - square
    if spare <= noise + linear:  # beyond the doses that were tried, the variance is taken to grow no further
        return factor * math.sqrt(noise + linear + square) / size
    return (linear + math.sqrt(linear**2 + 4 * spare * noise)) / (2 * spare) or None


def _variance_between_runs(tables: np.ndarray, scale: float) -> float:
    """Of the score on the same items, between seeds of one dose. It allows for the few seeds behind it."""
    doses, seeds, clusters = tables.shape
    by_seed, _, residual = (float(squares.mean()) for squares in mean_squares(tables))
    if by_seed <= residual:
        return residual / clusters
    # What a seed does at every dose alike is seen only once.
    _, common, own = map(float, mean_squares(tables.mean(-1))) if doses > 1 else (0, 1, 0)
    df = (seeds - 1) * (common + (doses - 1) * own) ** 2 / (common**2 + (doses - 1) * own**2 or 1)
    # A limit that is too low loses more power than one that is too high gains. This keeps its mean over studies.
    allowance = float(special.nctdtrit(max(df, seeds - 1), Z_95, POWER) / (Z_95 + special.ndtri(POWER)))
    return (residual + (by_seed - residual) * (scale * allowance) ** 2) / clusters


def _variance_by_gap(doses: Sequence[float], tables: np.ndarray, is_discrete: bool) -> tuple[float, float]:
    """What the sampling of items adds to a difference, for each unit of the gap in dose and of its square.

    Items differ in how far they follow the dose. That grows with the gap for wins, and with its square for margins.
    """
    pairs = [(a, b) for a, b in combinations(range(len(doses)), 2) if doses[a] != doses[b]]
    gaps = np.array([abs(doses[a] - doses[b]) for a, b in pairs])
    _, by_item, residual = mean_squares(np.array([tables[a] - tables[b] for a, b in pairs]))
    added = (by_item - residual) / tables[0].size
    if is_discrete:  # the untouched model's chance flips repeat in every seed, and would pass for the items' own
        is_fixed = (tables == tables[:, :1]).all((1, 2))
        added -= np.array([is_fixed[a] or is_fixed[b] for a, b in pairs]) * residual / tables.shape[-1]
    if len(set(gaps)) == 1:  # too few to fit both
        mean = max(0.0, float(added.mean()))
        return (mean / gaps[0], 0.0) if is_discrete else (0.0, mean / gaps[0] ** 2)
    linear, square = optimize.nnls(np.column_stack([gaps, gaps**2]), added)[0]
    return float(linear), float(square)


def is_larger(first: np.ndarray, second: np.ndarray, alpha: float) -> bool:
    """Whether one effect is shown to be larger than another, signs aside. Both are the same seeds × clusters."""
    upright = first * np.sign(first.mean())
    # It must exceed the other under either sign. All three tests have to pass, so none needs a correction.
    return is_positive(upright, alpha / 2) and all(is_positive(upright + s * second, alpha) for s in (1, -1))


def is_positive(table: np.ndarray, alpha: float) -> bool:
    """By a one-sided test."""
    effect = paired_effect(table)
    return effect.estimate > 0 and effect.p is not None and effect.p < 2 * alpha
