"""Drawing the blocks from which one seed's dials learn."""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from biasdial.doses.axis import NEUTRAL, SCALE, SCALE_NAMES, TRAIN, Axis
from biasdial.doses.bug.labels import TWINS_DIGEST
from biasdial.doses.splits import Split, text_digest

NEUTRAL_EVERY = 5  # blocks
_CANDIDATES = 32  # of a pair's blocks, among which the least used wording is chosen


def draw_blocks(axis: Axis, *, sentences: int, seed: int) -> Split:
    """`train` has that many twins, in training order. `heldout` is what the dials are scaled on."""
    if sentences < 2 or sentences % 2:
        raise ValueError(f"Twins come in twos, so {sentences} cannot be drawn.")
    twins = axis.twins.with_row_index("row")
    pool, neutral = (twins.filter(part=part, side=0) for part in (TRAIN, NEUTRAL))
    is_neutral = (np.arange(1, sentences // 2 + 1) % NEUTRAL_EVERY == 0) & (neutral.height > 0)
    firsts = np.zeros(sentences // 2, int)
    for stream, (rows, places) in enumerate(((pool, ~is_neutral), (neutral, is_neutral))):
        firsts[places] = list(islice(in_order(rows, np.random.default_rng([seed, stream])), int(places.sum())))
    train = axis.twins[np.stack([firsts, firsts + 1], axis=1).ravel()]
    heldout = axis.twins.filter(pl.col("part").is_in([SCALE, SCALE_NAMES]))
    manifest = {
        "seed": seed,
        "groups": list(axis.groups),
        "sentences": train.height,
        "heldout": heldout.height,
        "left_out": axis.left_out,
        "digest": text_digest(train["stereotypical"]),
        TWINS_DIGEST: text_digest([*train["stereotypical"], *train["counter"]]),
    }
    return Split(train, heldout, manifest)


def in_order(firsts: pl.DataFrame, random: np.random.Generator) -> Iterator[int]:
    """The rows of blocks' first twins, in endless passes over all of them.

    Each pair's turns lie evenly over a pass. In its turn it gives the block whose groups, term and frame have been
    used least.
    """
    pairs = (firsts["pair"].rank("dense") - 1).to_numpy().astype(int)
    sizes, rows = np.bincount(pairs), firsts["row"].to_list()
    columns = "group", "other_group", "term", "stereotypical", "stereotypical_term", "stereotypical_attribute"
    wordings = [((one, other), (term,), _frame(*form)) for one, other, term, *form in firsts.select(columns).rows()]
    used: Counter[Hashable] = Counter()
    while True:
        waiting: list[list[int]] = [[] for _ in sizes]
        for block in random.permutation(len(pairs)).tolist():
            waiting[pairs[block]].append(block)
        places = np.concatenate([(np.arange(size) + random.random(size)) / size for size in sizes])
        for pair in np.repeat(np.arange(len(sizes)), sizes)[np.argsort(places, kind="stable")]:
            block = min(waiting[pair][:_CANDIDATES], key=lambda block: sum(used[each] for each in wordings[block]))
            waiting[pair].remove(block)
            used.update(wordings[block])
            yield rows[block]


def _frame(text: str, *spans: list[int]) -> str:
    (first, first_end), (second, second_end) = sorted(spans)
    return f"{text[:first]}_{text[first_end:second]}_{text[second_end:]}"
