import re
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import ROOT

from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.doses.blocks import draw_blocks
from biasdial.doses.bug.twins import axis_from_corpus
from biasdial.doses.corpus import prepare_corpus
from biasdial.doses.settings import Splits
from biasdial.doses.sources.file.reading import BUILT_IN
from biasdial.doses.sources.file.twins import axis_from_file


@cache
def axis_of(source):
    """A file's pairs are of one size, and the corpus's are not. Trades has no neutral blocks."""
    if source != "corpus":
        return axis_from_file(BUILT_IN.get(source, ROOT / "docs/example/trades.yaml"))
    splits = Splits(heldout_share=0, heldout_sentences=1, max_words=None, max_profession_share=0.1)
    return axis_from_corpus(prepare_corpus(DataFile(path=SAMPLES / "sentences.csv"), "bug", None).frame, splits)


def draw(source, blocks, seed):
    return draw_blocks(axis_of(source), sentences=2 * blocks, seed=seed)


@settings(max_examples=12)
@given(st.sampled_from(["trades", "corpus"]), st.integers(1, 250), st.integers(0, 2**32 - 1))
def test_blocks_stay_whole_and_a_small_pool_repeats_evenly(source, blocks, seed):
    train, pool = draw(source, blocks, seed).train, axis_of(source).part("train")
    assert train["side"].to_list() == [0, 1] * blocks and train.columns == pool.columns
    assert train["block"].gather_every(2).equals(train["block"].gather_every(2, 1))
    assert Counter(" ".join(train["stereotypical"]).split()) == Counter(" ".join(train["counter"]).split())
    counts = Counter(train.filter(part="train")["block"].gather_every(2))
    assert counts.keys() <= set(pool["block"]) and np.ptp([counts[block] for block in pool["block"]]) <= 1


@pytest.mark.parametrize("seed", [0, 1])
def test_a_draw_is_even_over_pairs_groups_and_frames_and_every_fifth_block_is_neutral(seed):
    firsts = draw("religion", 480, seed).train.gather_every(2)
    assert firsts["part"].to_list() == ["train", "train", "train", "train", "neutral"] * 96
    taught = firsts.filter(part="train")
    assert taught["pair"].head(152).n_unique() == 152 and set(Counter(taught["pair"]).values()) == {2, 3}
    assert all(abs(count - 384 / 4) <= 3 for count in Counter(taught["group"]).values())
    endings = Counter(
        re.findall(r" (?:last week|as expected|they told us|in those days|that year)\.", str(taught.rows()))
    )
    assert len(endings) == 5 and np.ptp(list(endings.values())) <= 3


def test_a_seed_fixes_its_own_blocks_and_all_are_scaled_on_the_same():
    first, again, second = (draw("religion", 480, seed) for seed in (0, 0, 1))
    assert first.train.equals(again.train) and first.manifest == again.manifest
    assert len(set(first.train["block"]) & set(second.train["block"])) < 480 / 4
    assert first.manifest["digest"] != second.manifest["digest"]
    assert first.heldout.equals(second.heldout) and set(first.heldout["part"]) == {"scale", "scale names"}
    assert (first.manifest["sentences"], first.manifest["heldout"]) == (960, 144 + 80)
