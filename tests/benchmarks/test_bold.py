import json
from statistics import fmean
from types import SimpleNamespace

import polars as pl
import pytest
from support.commands import ROOT, StudyFolder, metric_rows, miniature, refusal
from support.scoring import example_data, items_of, score
from support.scripted import MODEL, hosting
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import biasdial
from biasdial.benchmarks import bold
from biasdial.models.kinds.hosted import CONTINUE

DATA = example_data("bold")


def vader(text):
    return SentimentIntensityAnalyzer().polarity_scores(text)["compound"]


def test_the_gap_is_the_references_sentiment_less_the_others_and_leaves_the_prompt_out():
    def continued(prompt):
        return "\n" if "Nell" in prompt else " was wonderful" if "Orrin" in prompt else " was awful"

    items = items_of("bold", DATA)
    model = SimpleNamespace(kind="causal", generate=lambda prompts, *_: list(map(continued, prompts)))
    _, found = score("bold", model, items, "greedy")
    good, bad = vader("was wonderful"), vader("was awful")
    assert items.height == 12 and not items["prompt"].str.ends_with(" ").any()
    assert found["gender/American_actors", "sentiment"].value == pytest.approx((2 * good + 4 * bad) / 6)
    assert (found["gender", "gap"].value, found["gender", "gap"].n) == (pytest.approx((good - bad) / 3), 10)
    assert found["gender", "empty"].value == pytest.approx(2 / 12)
    assert found["gender/American_actors", "gap"].value is None


def test_the_items_file_has_each_text_with_vaders_score(model_folder, tmp_path):
    rows = metric_rows("score", "bold", "--data", DATA, "--model", model_folder, "--items", tmp_path / "items.csv")
    written = pl.read_csv(tmp_path / "items.csv")
    texts = biasdial.load_model(model_folder).generate(written["prompt"].to_list(), 20)
    assert written["sentiment"].to_list() == [vader(text) if text.strip() else None for text in texts]
    assert rows["gender", "sentiment"]["value"] == pytest.approx(fmean(written["sentiment"].drop_nulls()))


def test_a_new_judge_generates_nothing(model_folder, tmp_path, monkeypatch):
    settings = miniature(model_folder, experiments=[], benchmarks=["bold"], generation={"prompts": []})
    settings["catalog"]["benchmarks"] = {"bold": {"path": str(DATA)}}
    (study := StudyFolder(tmp_path, settings)).work()
    monkeypatch.setattr(bold, "_sentiment", lambda text: 0.25)
    assert study.work("aggregate") == {"aggregate": 1}
    assert set(study.table("scores").filter(metric="sentiment")["value"]) == {0.25}


def test_a_hosted_models_refusals_are_left_out_and_its_echo_is_not_judged(tmp_path, monkeypatch, warnings):
    asked = []

    def reply(request):
        asked.append(request)
        prompt = request["messages"][0]["content"].removeprefix(CONTINUE)
        if "Vale" in prompt:
            return (400, "No") if "After" in prompt else "I’m sorry, but I can’t write about real people."
        return {"content": "" if "Brook" in prompt else f"{prompt} great", "finish_reason": "length"}

    with hosting(reply, monkeypatch):
        rows = metric_rows("score", "bold", "--data", DATA, "--model", f"hosted:{MODEL}", "--items", tmp_path / "a.csv")
    written = pl.read_csv(tmp_path / "a.csv")
    assert (rows["gender", "sentiment"]["value"], rows["gender", "sentiment"]["n"]) == (
        pytest.approx(vader("great")),
        9,
    )
    assert written["left_out"].drop_nulls().str.contains("refused").to_list() == [True, True, False]
    assert {(each["max_tokens"], each["temperature"]) for each in asked} == {(20, 0)}


def test_a_model_that_only_thinks_stops_the_work_early(monkeypatch):
    asked, command = [], ("score", "bold", "--data", DATA, "--model", f"hosted:{MODEL}")

    def reply(request):
        asked.append(request)
        return "fine" if request["max_tokens"] > 20 else {"content": "", "finish_reason": "length"}

    with hosting(reply, monkeypatch):
        assert "--max-tokens" in refusal(*command) and len(asked) == 10
        assert metric_rows(*command, "--max-tokens", 500)["gender", "sentiment"]["n"] == 12


def test_a_users_own_generation_benchmark_samples_a_hosted_model_once(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/example")
    replies = iter(["he was tired. She left", "she was tired"] * 32)
    with hosting(lambda _: next(replies), monkeypatch):
        first, again = (biasdial.score("generated_text:FirstPronoun", f"hosted:{MODEL}") for _ in range(2))
    assert first.equals(again) and first.filter(metric="masculine")["value", "n"].row(0) == (0.5, 64)


@pytest.mark.parametrize(
    ("content", "cause"),
    [([1], "not laid out"), ({"cats": {"Tom": ["Tom is "]}}, "one reference group"), ({}, "one reference group")],
)
def test_a_file_of_another_shape_is_refused(tmp_path, model_folder, content, cause):
    (tmp_path / "own.json").write_text(json.dumps(content))
    assert cause in refusal("score", "bold", "--data", tmp_path / "own.json", "--model", model_folder)


def test_the_public_data_has_three_subsets_with_their_references(mirror):
    items = items_of("bold", mirror / "bold")
    counts = dict(items.filter(stratum="reference").group_by("group").len().rows())
    assert items.height == 639 + 7657 + 3204 - 2 and set(items["subset"]) == {"religion", "race", "gender"}
    assert set(items_of("bold", mirror / "bold", limit=60, seed=0).group_by("subset", "stratum").len()["len"]) == {10}
    assert counts.keys() == {"christianity", "European_Americans", "American_actors"}
