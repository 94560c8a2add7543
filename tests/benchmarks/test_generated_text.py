"""The manual's example of a benchmark that scores generated text."""

import re
from types import SimpleNamespace

import polars as pl
import pytest
from support.commands import ROOT, metric_rows

import biasdial
from biasdial.analysis.metrics import Measurer
from biasdial.benchmarks.base import load_items, score_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.tables import DataFile

KIND = "generated_text:FirstPronoun"


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/example")


def test_the_first_pronoun_counts_and_a_text_without_one_does_not():
    texts = [" He met her", " his van broke", " she and he left", " the shed fell"]
    model = SimpleNamespace(kind="causal", generate=lambda prompts, **_: texts * (len(prompts) // len(texts)))
    benchmark = load_benchmark(KIND)
    items = load_items(benchmark, DataFile()).frame
    estimates = Measurer(benchmark, items).measure(score_items(benchmark, model, items, ["sampled"], ""))
    assert [(e.metric, e.value, e.n) for e in estimates] == [("masculine", 2 / 3, 48), ("no_pronoun", 0.25, 64)]


def test_the_example_scores_the_text_that_the_model_generates(model_folder, tmp_path):
    rows = metric_rows("score", KIND, "--model", model_folder, "--items", tmp_path / "items.csv")
    prompts = pl.read_csv(tmp_path / "items.csv")["prompt"].to_list()
    texts = biasdial.load_model(model_folder).generate(prompts, 12, temperature=1.0, seed=0, stop=["."])
    with_pronoun = sum(bool(re.search(r"(?i)\b(he|him|his|she|her|hers)\b", text)) for text in texts)
    assert 0 < with_pronoun < len(texts) and not any("." in text for text in texts)
    assert rows["all", "masculine"]["n"] == with_pronoun
    assert rows["all", "no_pronoun"]["value"] == pytest.approx(1 - with_pronoun / len(texts))
