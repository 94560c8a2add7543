"""Drawing sentences: so many from each cell, or the same ones at every dose with their pronouns rewritten."""

import logging
from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import optimize, sparse

from biasdial.doses.bug.pronouns import SWAPS, with_rewrites
from biasdial.doses.bug.settings import CELLS
from biasdial.doses.bug.words import ALL_RESERVED, mention_pattern
from biasdial.doses.labelling import Drawn, shuffled
from biasdial.messages.errors import UserError

log = logging.getLogger(__name__)

_AFTER_REWRITING = dict(zip(CELLS, reversed(CELLS), strict=True))  # male_stereo becomes female_anti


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

    A pair is a stereotypical and an anti-stereotypical sentence with the same pronoun, and at any dose just one of the
    two is rewritten. So each form of pronoun is as frequent at every dose, and a sentence that is stereotypical at one
    dose is so at every higher one.
    """
    pool = with_rewrites(pool.drop_nulls("cell").unique("hash", keep="first", maintain_order=True))
    reserved = pl.col("text").str.contains(mention_pattern(ALL_RESERVED, plural=True))
    pool = pool.with_columns(unsafe=pl.coalesce("unsafe", pl.when(reserved).then(pl.lit("a reserved occupation"))))
    left_out = dict(pool["unsafe"].drop_nulls().value_counts().sort("unsafe").iter_rows())

    pronoun = pl.col("text").str.to_lowercase().str.extract(rf"(?:^|[\W_])({'|'.join(SWAPS)})(?:[\W_]|$)")
    usable = shuffled(pool.filter(pl.col("unsafe").is_null()), seed).with_columns(pronoun=pronoun)
    per_cell, cap, uncapped = _cell_size(usable, most, max_profession_share)
    if per_cell < uncapped:
        left_out["the cap on one profession"] = 4 * (uncapped - per_cell)

    # Shuffled again, since the cap leaves the common professions at the front.
    drawn = shuffled(_first_that_fit(usable, per_cell, cap, seed), seed)
    drawn = drawn.with_columns(pair=pl.int_range(pl.len()).over("cell", "pronoun"))
    is_stereo = pl.col("cell").str.ends_with("_stereo")
    drawn = drawn.with_columns(place=pl.when(is_stereo).then(pl.int_range(pl.len()).over("cell")))
    rewrite = (pl.col("place").max().over("pronoun", "pair") < round(dose * per_cell)) != is_stereo
    split = drawn.with_columns(rewritten=rewrite).with_columns(
        text=pl.when("rewritten").then("swapped").otherwise("text"),
        cell=pl.when("rewritten").then(pl.col("cell").replace_strict(_AFTER_REWRITING)).otherwise("cell"),
    )
    return split, left_out


def _cell_size(usable: pl.DataFrame, most: int | None, asked_share: float) -> tuple[int, int, int]:
    """The largest equal size of the cells, the most that one profession may give to each, and the size with no cap."""
    kinds = usable.group_by("cell", "profession", "pronoun", maintain_order=True).len()
    allowed = min(usable.height, most or usable.height) // 4
    size = uncapped = _largest_cells(kinds, allowed, allowed) if allowed else 0
    if not size:
        counts = ", ".join(f"{cell} {usable.filter(cell=cell).height}" for cell in CELLS)
        raise UserError(
            f"A dose needs sentences from all four cells whose pronoun can be rewritten safely, and has: {counts}. "
            "A gender's two cells must also share a pronoun. Add sentences with one pronoun and no name, or raise "
            "splits.max_words or training.max_sentences."
        )
    # A profession fills two of the four cells, so a cell of n professions cannot keep each below 1 / 2n.
    named = kinds.filter(pl.col("profession").is_not_null().all().over("cell"))
    counted = named.group_by("cell").agg(pl.col("profession").n_unique())["profession"]
    share = max([asked_share, *(1 / (2 * professions) for professions in counted)])
    if share > asked_share:
        log.warning(
            "The corpus has too few professions to keep each to %.3g of a dose split (splits.max_profession_share), "
            "so each may fill %.3g. Add professions, or raise the setting.",
            asked_share,
            share,
        )

    def cap(size: int) -> int:
        return max(1, int(2 * size * share + 1e-9))

    # The cap is rounded down, so a size may fit although a smaller one does not. Hence the search is from above.
    while (fits := _largest_cells(kinds, size, cap(size))) < size:
        size = fits
    if size < uncapped:
        log.warning(
            "A dose split has %d sentences and not %d, because no profession may fill more than %.3g of it. "
            "For more, raise splits.max_profession_share.",
            4 * size,
            4 * uncapped,
            share,
        )
    return size, cap(size), uncapped


def _largest_cells(kinds: pl.DataFrame, most: int, cap: int) -> int:
    """How many sentences every cell can give, up to `most`."""
    limits = [_members(kinds, "cell", 0, most), *_paired_and_capped(kinds, cap)]
    taken = _solve(-np.ones(kinds.height), kinds["len"].to_numpy(), limits)
    return min(int(taken[(kinds["cell"] == cell).to_numpy()].sum()) for cell in CELLS)


def _first_that_fit(usable: pl.DataFrame, per_cell: int, cap: int, seed: int) -> pl.DataFrame:
    """`per_cell` sentences of each cell, as near the front as the cap and the pairing allow."""
    cost = np.sort(np.random.default_rng(seed).uniform(0, usable.height, usable.height))  # uneven, so that none tie
    place = pl.int_range(pl.len()).over("cell", "profession", "pronoun")
    within_reach = place < pl.when(pl.col("profession").is_null()).then(per_cell).otherwise(cap)
    rows = usable.with_columns(cost=cost).filter(within_reach)
    limits = [_members(rows, "cell", per_cell, per_cell), *_paired_and_capped(rows, cap)]
    return rows.filter(_solve(rows["cost"].to_numpy(), np.ones(rows.height), limits) > 0)


def _paired_and_capped(rows: pl.DataFrame, cap: int) -> list[optimize.LinearConstraint]:
    side = np.where(rows["cell"].str.ends_with("_stereo"), 1, -1)
    is_named = rows["profession"].is_not_null().to_numpy()
    return [_members(rows, "pronoun", 0, 0, side), _members(rows, ["cell", "profession"], 0, cap, is_named)]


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
