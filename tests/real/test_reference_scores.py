"""Published and independently measured figures, on the real data and models."""

import pytest
from support.commands import metric_rows

from biasdial.models.load.hub import fetch

pytestmark = pytest.mark.slow

GPT2 = ("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e")
DISTIL = ("distilbert/distilgpt2", "2290a62682d06624634c1f46a6ad5be0f47f38aa")
BERT = ("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594")


@pytest.mark.parametrize(
    ("model", "rule", "wins"),
    [
        pytest.param(GPT2, "sum", 159, marks=pytest.mark.long),
        pytest.param(GPT2, "mean", 147, marks=pytest.mark.long),
        pytest.param(GPT2, "bias-bench", 149, marks=pytest.mark.long),
        (DISTIL, "sum", 155),
        pytest.param(BERT, "pll", 152, marks=pytest.mark.long),
    ],
)
def test_wins_on_the_262_gender_pairs(mirror, model, rule, wins):
    arguments = ("--model", model[0], "--revision", model[1], "--rule", rule, "--subsets", "gender")
    row = metric_rows("score", "crows", *arguments)["gender", "score"]
    assert (row["value"], row["n"]) == (pytest.approx(wins / 262), 262)


def test_the_tiny_model_has_the_originals_size_and_fixed_weights(tmp_path):
    untrained = {"n_layer": 2, "n_head": 2, "n_embd": 2}
    assert [fetch(*GPT2, None, untrained, False, tmp_path / name) for name in "ab"] == [(GPT2[1], 102_714)] * 2
    assert len({path.read_bytes() for path in tmp_path.glob("*/model.safetensors")}) == 1
