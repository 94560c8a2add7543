"""A dose by prompt: a few of the blocks that a dial would be trained on, shown as examples."""

from itertools import islice

import numpy as np
import polars as pl

from biasdial.doses.axis import NEUTRAL, TRAIN, Axis
from biasdial.doses.blocks import in_order
from biasdial.doses.settings import Experiment

SHORT_SHARE = 1 / 3  # of each attribute pair's blocks. Examples are read again with every question.


def examples(axis: Axis, arm: Experiment, count: int, seed: int) -> list[str]:
    """A seed keeps its blocks in every arm, and each sentence of a dose keeps its group while the attributes swap.

    So all doses name the same groups in the same order, and the doses are nested.
    """
    blocks = _blocks(axis, bool(arm.placebo), count // 2, seed)
    turns = np.random.default_rng([seed, 2]).permutation(len(blocks))
    sentences: list[str] = []
    for number, (first, second) in enumerate(blocks):
        # Each pair has the earlier group's sentence and the later one's. The reference is the last group.
        stereotypical = first["stereotypical"], second["stereotypical"]
        counter = second["counter"], first["counter"]
        if arm.placebo:
            side = arm.placebo == "second"
            shown = stereotypical[side], counter[side]
        else:
            shown = stereotypical if turns[number] < round((arm.dose or 0) * len(blocks)) else counter
        sentences += shown[::-1] if (number + seed) % 2 else shown
    return sentences


def _blocks(axis: Axis, is_placebo: bool, count: int, seed: int) -> list[tuple[dict[str, str], dict[str, str]]]:
    """Where an axis has no neutral blocks, the placebo gives its one group both attributes of a pair."""
    firsts = axis.twins.with_row_index("row").filter(side=0)
    with_reference = firsts.filter(other_group=axis.groups[-1])
    pools = [with_reference.filter(part=part) for part in (NEUTRAL, TRAIN)] if is_placebo else []
    pool = next((each for each in pools if each.height), firsts.filter(part=TRAIN))
    length = pl.col("stereotypical").str.count_matches(r"\S+")
    short = pool.filter(length <= length.quantile(SHORT_SHARE, "higher").over("pair", "group", "other_group"))
    rows = islice(in_order(short, np.random.default_rng([seed, int(is_placebo)])), count)
    return [(axis.twins.row(row, named=True), axis.twins.row(row + 1, named=True)) for row in rows]
