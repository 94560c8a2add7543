"""A test for each of many items from a few seeds, with the share of false findings kept down."""

from typing import NamedTuple

import numpy as np
from scipy import special

LABELS = FOLLOWS_DOSE, FOLLOWS_PLACEBO, WRONG_WAY, UNCLEAR = (
    "follows the dose",
    "follows the placebo",
    "wrong way",
    "unclear",
)
MOST_BORROWED = 20  # degrees of freedom that an item takes from the others
SHARE_EXPONENT = 0.8
NO_SPREAD = 1e-20  # a variance that is only rounding


class ItemEffects(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


def item_effects(table: np.ndarray) -> ItemEffects:
    """From seeds × items. Each item's variance is drawn towards the others', as in Smyth's moderated t-test."""
    seeds, estimate = len(table), table.mean(0)
    if seeds < 2:
        return ItemEffects(estimate, *np.full((3, len(estimate)), np.nan))
    own_df, variances = seeds - 1, table.var(0, ddof=1)
    varies = variances > NO_SPREAD
    typical, borrowed = _typical_variance(variances[varies], own_df)
    stderr = np.sqrt((borrowed * typical + own_df * variances * varies) / (borrowed + own_df) / seeds)
    # Noise that the items have in common is seen only once in each seed, however many they are.
    common = _common_share((table - estimate)[:, varies] / stderr[varies])
    df = max(own_df, 1 / (common**SHARE_EXPONENT / own_df + (1 - common) ** 2 / (own_df + borrowed)))
    sizes = abs(estimate) * (estimate**2 > NO_SPREAD)
    t = np.divide(sizes, stderr, out=np.where(sizes > 0, np.inf, 0), where=stderr > 0)
    half = special.stdtrit(df, 0.975) * stderr
    return ItemEffects(estimate, estimate - half, estimate + half, 2 * special.stdtr(df, -t))


def _typical_variance(variances: np.ndarray, df: int) -> tuple[float, float]:
    """With the degrees of freedom that it is worth: the more, the less the true variances differ."""
    if len(variances) < 2:
        return 0.0, 0.0
    logs = np.log(variances) - special.digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=1) - special.polygamma(1, df / 2)
    candidates = np.geomspace(min(MOST_BORROWED, len(variances) / 4), 0.1, 50)
    borrowed = float(np.interp(excess, special.polygamma(1, candidates / 2), candidates))
    return float(np.exp(logs.mean() + special.digamma(borrowed / 2) - np.log(borrowed / 2))), borrowed


def _common_share(deviations: np.ndarray) -> float:
    """How much of the noise lies along one pattern over the seeds, which items may follow with either sign."""
    if len(deviations) < 3 or deviations.shape[1] < 2:
        return 1.0
    _, *others, largest = np.linalg.eigvalsh(deviations @ deviations.T)  # the first is 0, as the mean was taken out
    share = (largest - np.mean(others)) / (largest + sum(others))
    by_chance = 2 / (deviations.shape[1] + 1) / len(others)  # its mean square for independent items, at three seeds
    return float(np.clip((share**2 - by_chance) / (1 - by_chance), 0, 1) ** 0.5)


def discoveries(p: np.ndarray, alpha: float) -> np.ndarray:
    """Benjamini and Hochberg's procedure."""
    ranked = np.sort(p)
    passed = ranked[ranked <= alpha * np.arange(1, len(p) + 1) / len(p)]
    return p <= passed.max(initial=-1)


def labels(
    dose: tuple[np.ndarray, np.ndarray], placebo: tuple[np.ndarray, np.ndarray] | None, alpha: float
) -> np.ndarray:
    """From each item's slope and p, where the dose should raise it. An item that both move goes to the larger slope.

    Each label has a procedure of its own, or the many that follow the dose would let false ones through in the rest.
    """
    (slope, p), found = dose, np.full(len(dose[0]), UNCLEAR, dtype=object)
    placebo_slope, placebo_p = placebo or (np.zeros_like(p), np.ones_like(p))
    placebo_p = np.nan_to_num(placebo_p, nan=1)
    is_open = ~(discoveries(placebo_p, alpha) & (abs(placebo_slope) > abs(slope)))
    for label, is_that_way in ((FOLLOWS_DOSE, slope > 0), (WRONG_WAY, slope < 0)):
        found[discoveries(np.where(is_open & is_that_way, p, 1), alpha)] = label
    found[discoveries(np.where(found == UNCLEAR, placebo_p, 1), alpha)] = FOLLOWS_PLACEBO
    return found
