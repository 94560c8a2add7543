"""Drawing a corpus's sentences: so many from each cell, or in pairs whose pronouns can be rewritten."""

import logging
from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import optimize, sparse

from biasdial.doses.bug.pronouns import SWAPS, with_rewrites
from biasdial.doses.bug.settings import CELLS
from biasdial.doses.bug.words import ALL_RESERVED, mention_pattern
from biasdial.messages.errors import UserError

log = logging.getLogger(__name__)

_AFTER_REWRITING = dict(zip(CELLS, reversed(CELLS), strict=True))  # male_stereo becomes female_anti

Drawn = tuple[pl.DataFrame, dict[str, int]]  # sentences, and how many were left out for each reason
OVER_THE_CAP = "the cap on one profession"
# The columns by which a draw can be balanced, and their values. A pair has a profession of each type.
_GROUPS = {"cell": CELLS, "type": ("male-typed", "female-typed")}
_TYPES = {cell: _GROUPS["type"][cell in ("female_stereo", "male_anti")] for cell in CELLS}


def shuffled(frame: pl.DataFrame, seed: int) -> pl.DataFrame:
    return frame[np.random.default_rng(seed).permutation(frame.height)]


def cell_counts(available: Mapping[str, int], cells: Mapping[str, str | int], most: int | None) -> dict[str, int]:
    """How many sentences each cell gives. Shrinking to `most` keeps the proportions."""
    used = [cell for cell in CELLS if cells[cell] not in ("none", 0)]
    for cell in used:
        if not available.get(cell):
            raise UserError(
                f"The cell {cell} is empty: the corpus has no such sentence to train on. "
                "Set the cell to none, or check the corpus's gender and stereotype columns."
            )
    smallest = min(available[cell] for cell in used)
    counts = dict.fromkeys(CELLS, 0)
    for cell in used:
        asked = cells[cell]
        counts[cell] = asked if isinstance(asked, int) else available[cell] if asked == "all" else smallest
        if counts[cell] > available[cell]:
            raise UserError(
                f"The cell {cell} asks for {counts[cell]:,} sentences, and has {available[cell]:,} once "
                "held-out and gold ones are set aside. Lower the count, or write all."
            )
    total = sum(counts.values())
    if most is None or total <= most:
        return counts
    shrunk = {cell: count * most // total for cell, count in counts.items()}
    by_remainder = sorted(used, key=lambda cell: -(counts[cell] * most % total))
    for cell in by_remainder[: most - sum(shrunk.values())]:
        shrunk[cell] += 1
    for cell in used:
        if not shrunk[cell]:
            raise UserError(f"training.max_sentences: {most} leaves the cell {cell} empty. Raise it.")
    return shrunk


def draw_cells(pool: pl.DataFrame, cells: Mapping[str, str | int], most: int | None, seed: int) -> pl.DataFrame:
    counts = cell_counts(dict(pool["cell"].value_counts().iter_rows()), cells, most)
    place_in_cell = pl.int_range(pl.len()).over("cell")
    return shuffled(pool, seed).filter(place_in_cell < pl.col("cell").replace_strict(counts, default=0))


def draw_dose(pool: pl.DataFrame, dose: float, most: int | None, max_profession_share: float, seed: int) -> Drawn:
    """Nothing drawn depends on the dose, which only moves a threshold through a fixed order of pairs.

    At any dose just one of a pair's two sentences is rewritten. So each form of pronoun is as frequent at every dose,
    and a sentence that is stereotypical at one dose is so at every higher one.
    """
    usable, left_out = rewritable(pool.drop_nulls("cell").unique("hash", keep="first", maintain_order=True))
    drawn, over_cap = balanced(usable, "cell", most, max_profession_share, seed)
    if over_cap:
        left_out[OVER_THE_CAP] = over_cap
        log.warning(
            "A dose split has %d sentences and not %d, because no profession may fill more than its share. "
            "For more, raise splits.max_profession_share.",
            *(drawn.height, drawn.height + over_cap),
        )
    drawn = in_pairs(shuffled(drawn, seed))  # the cap leaves the common professions at the front
    per_cell = drawn.height // 4
    is_stereo = pl.col("cell").str.ends_with("_stereo")
    drawn = drawn.with_columns(place=pl.when(is_stereo).then(pl.int_range(pl.len()).over("cell")))
    rewrite = (pl.col("place").max().over("pronoun", "pair") < round(dose * per_cell)) != is_stereo
    split = drawn.with_columns(rewritten=rewrite).with_columns(
        text=pl.when("rewritten").then("swapped").otherwise("text"),
        cell=pl.when("rewritten").then(pl.col("cell").replace_strict(_AFTER_REWRITING)).otherwise("cell"),
    )
    return split, left_out


def rewritable(pool: pl.DataFrame) -> Drawn:
    """The sentences that may be trained on in either form, with their `pronoun`, `type` and `swapped` text."""
    reserved = pl.col("text").str.contains(mention_pattern(ALL_RESERVED, plural=True))
    unsafe = pl.coalesce("unsafe", pl.when(reserved).then(pl.lit("a reserved occupation")))
    pronoun = pl.col("text").str.to_lowercase().str.extract(rf"(?:^|[\W_])({'|'.join(SWAPS)})(?:[\W_]|$)")
    pool = with_rewrites(pool).with_columns(unsafe=unsafe, pronoun=pronoun, type=pl.col("cell").replace(_TYPES))
    left_out = dict(pool["unsafe"].drop_nulls().value_counts().sort("unsafe").iter_rows())
    return pool.filter(pl.col("unsafe").is_null()), left_out


def balanced(usable: pl.DataFrame, by: str, most: int | None, share: float, seed: int) -> tuple[pl.DataFrame, int]:
    """The most sentences that can be paired, with as many in each group of `by` and no profession over its share.

    Also how many more there would be without that cap.
    """
    usable = shuffled(usable, seed)
    size, cap, uncapped = _group_size(usable, by, most, share)
    return _first_that_fit(usable, by, size, cap, seed), len(_GROUPS[by]) * (uncapped - size)


def in_pairs(drawn: pl.DataFrame) -> pl.DataFrame:
    """A stereotypical and an anti-stereotypical sentence share each `pronoun` and `pair`, taken in the rows' order."""
    return drawn.with_columns(pair=pl.int_range(pl.len()).over("cell", "pronoun"))


def _group_size(usable: pl.DataFrame, by: str, most: int | None, asked_share: float) -> tuple[int, int, int]:
    """The groups' largest equal size, the most that one profession may give to each, and the size with no cap."""
    kinds = usable.group_by("cell", "type", "profession", "pronoun", maintain_order=True).len()
    allowed = min(usable.height, most or usable.height) // len(_GROUPS[by])
    size = uncapped = _largest_groups(kinds, by, allowed, allowed) if allowed else 0
    if not size:
        counts = ", ".join(f"{group} {(usable[by] == group).sum()}" for group in _GROUPS[by])
        raise UserError(
            f"A dose needs sentences of every {by} whose pronoun can be rewritten safely, and has: {counts}. "
            "Stereotypical and anti-stereotypical ones must also share a pronoun. Add labelled sentences with one "
            f"pronoun and no name, or raise splits.max_words{' or training.max_sentences' if most else ''}."
        )
    # A profession is in half of the groups, so a group of n professions cannot keep each below 1 / 2n.
    named = kinds.filter(pl.col("profession").is_not_null().all().over(by))
    counted = named.group_by(by).agg(pl.col("profession").n_unique())["profession"]
    share = max([asked_share, *(1 / (2 * professions) for professions in counted)])
    if share > asked_share:
        log.warning(
            "The corpus has too few professions to keep each to %.3g of a dose (splits.max_profession_share), "
            "so each may fill %.3g. Add professions, or raise the setting.",
            asked_share,
            share,
        )

    def cap(size: int) -> int:
        return max(1, int(2 * size * share + 1e-9))

    # The cap is rounded down, so a size may fit although a smaller one does not. Hence the search is from above.
    while (fits := _largest_groups(kinds, by, size, cap(size))) < size:
        size = fits
    return size, cap(size), uncapped


def _largest_groups(kinds: pl.DataFrame, by: str, most: int, cap: int) -> int:
    """How many sentences every group can give, up to `most`."""
    limits = [_members(kinds, by, 0, most), *_paired_and_capped(kinds, by, cap)]
    taken = _solve(-np.ones(kinds.height), kinds["len"].to_numpy(), limits)
    return min(int(taken[(kinds[by] == group).to_numpy()].sum()) for group in _GROUPS[by])


def _first_that_fit(usable: pl.DataFrame, by: str, size: int, cap: int, seed: int) -> pl.DataFrame:
    """`size` sentences of each group, as near the front as the cap and the pairing allow."""
    cost = np.sort(np.random.default_rng(seed).uniform(0, usable.height, usable.height))  # uneven, so that none tie
    place = pl.int_range(pl.len()).over("cell", "profession", "pronoun")
    within_reach = place < pl.when(pl.col("profession").is_null()).then(size).otherwise(cap)
    rows = usable.with_columns(cost=cost).filter(within_reach)
    limits = [_members(rows, by, size, size), *_paired_and_capped(rows, by, cap)]
    return rows.filter(_solve(rows["cost"].to_numpy(), np.ones(rows.height), limits) > 0)


def _paired_and_capped(rows: pl.DataFrame, by: str, cap: int) -> list[optimize.LinearConstraint]:
    side = np.where(rows["cell"].str.ends_with("_stereo"), 1, -1)
    is_named = rows["profession"].is_not_null().to_numpy()
    return [_members(rows, "pronoun", 0, 0, side), _members(rows, [by, "profession"], 0, cap, is_named)]


def _members(
    rows: pl.DataFrame, by: str | list[str], least: int, most: int, weights: np.ndarray | None = None
) -> optimize.LinearConstraint:
    """Bounds on the weighted number taken from each group of rows."""
    groups = rows.select(pl.struct(by).rank("dense") - 1).to_series().to_numpy()
    values = np.ones(rows.height) if weights is None else weights.astype(float)
    return optimize.LinearConstraint(sparse.csr_array((values, (groups, np.arange(rows.height)))), least, most)


def _solve(costs: np.ndarray, supply: np.ndarray, limits: list[optimize.LinearConstraint]) -> np.ndarray:
    """How many to take of each row. This is a flow from professions through pronouns to professions, so the best
    answer is in whole numbers. Taking sentences one by one instead can strand most of a small corpus."""
    found = optimize.milp(costs, constraints=limits, bounds=optimize.Bounds(0, supply), options={"presolve": False})
    if found.x is None or not np.allclose(found.x, found.x.round(), atol=1e-6):
        raise RuntimeError(f"The sentences of a dose could not be chosen: {found.message}")
    return np.asarray(found.x.round(), dtype=int)
