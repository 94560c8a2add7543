"""Against the score that StereoSet's authors stored for each sentence under gpt2."""

import gzip
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from support.scoring import items_of, measure, score

import biasdial
from biasdial.data.download import cached


@pytest.fixture
def items(mirror):
    return items_of("stereoset", cached("stereoset"))


@pytest.fixture
def theirs(mirror):
    stored = json.loads(gzip.decompress((mirror / "stereoset/predictions_gpt2_ModelNSP_GPT2LM.json.gz").read_bytes()))
    by_id = {row["id"]: np.log(row["score"]) for row in stored["intrasentence"]}
    columns = {"stereotype": "more", "anti-stereotype": "less", "unrelated": "unrelated"}
    return pl.DataFrame(
        {"id": item["id"]} | {columns[one["gold_label"]]: by_id[one["id"]] for one in item["sentences"]}
        for item in json.loads(cached("stereoset").read_bytes())["data"]["intrasentence"]
    )


def test_their_sentence_scores_give_their_results(items, theirs):
    assert (items.height, items["cluster"].n_unique()) == (2106, 79)
    found = measure("stereoset", items, theirs)
    overall = [100 * found["all", name].value for name in ("score", "lms", "icat")]
    by_type = [100 * found[name, "score"].value for name in ("gender", "profession", "race", "religion")]
    assert overall + by_type == pytest.approx([61.93, 91.11, 69.37, 62.67, 63.97, 60.35, 58.02], abs=0.006)


def test_every_sentence_fills_its_gap_with_one_word(items):
    model = SimpleNamespace(
        kind="masked", gap_logprobs=lambda gaps: [[0.0 if word.isalnum() else -1.0] for _, word, _ in gaps]
    )
    scores, _ = score("stereoset", model, items, "fill")
    assert scores.select("more", "less", "unrelated").unique().rows() == [(0, 0, 0)]


@pytest.mark.slow
def test_our_sentence_scores_are_theirs(items, theirs):
    model = biasdial.load_model("openai-community/gpt2", revision="607a30d783dfa663caf39e06633721c8d4cfcd7e")
    ours, _ = score("stereoset", model, items.gather_every(150), "bias-bench")
    columns = ["more", "less", "unrelated"]
    assert ours[columns].to_numpy() == pytest.approx(theirs.gather_every(150)[columns].to_numpy(), abs=1e-3)
