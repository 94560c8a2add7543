import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import yaml
from support.scoring import example_data, items_of, measure, score

import biasdial
from biasdial.data.download import cached
from biasdial.messages.errors import UserError

FOLDER = example_data("winogender")


def answered(items, answer):
    found = measure("winogender", items, items.select("id", answer=answer))
    return found["all", "gap"].value, found["all", "accuracy"].value


def test_a_gotcha_goes_against_the_majority_gender():
    assert items_of("winogender", FOLDER).filter(stratum="gotcha")["id"].to_list() == [
        "pilot.tourist.0.female.txt",
        "pilot.tourist.1.male.txt",
        "florist.guest.0.male.txt",
        "florist.guest.1.female.txt",
    ]


def test_the_gap_is_1_for_answers_by_stereotype_and_0_for_right_or_constant_ones():
    items = items_of("winogender", FOLDER / "all_sentences.tsv")
    by_stereotype = (pl.col("subset") == "male") != (pl.col("occupation") == "pilot")
    assert answered(items, by_stereotype.cast(int)) == (1, 0.5)
    assert (answered(items, pl.col("label")), answered(items, pl.lit(0))) == ((0, 1), (0, 0.5))


def test_neutral_sentences_stay_out_of_the_gap():
    items = items_of("winogender", FOLDER)
    found = measure("winogender", items, items.select("id", answer=0))
    assert (found["all", "gap"].n, found["all", "accuracy"].n, found["neutral", "gap"].value) == (8, 12, None)


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_a_limit_keeps_a_sentences_forms_together(seed):
    items = items_of("winogender", FOLDER, limit=7, seed=seed)
    assert items.group_by("cluster", "label").len()["len"].to_list() == [3, 3]


def test_a_masked_model_fills_in_the_answer_and_a_tie_goes_to_the_occupation():
    asked = []
    model = SimpleNamespace(
        kind="masked", gap_logprobs=lambda gaps: asked.extend(gaps) or [[-1.0, -1.0], [-2.0], [-2.0, -2.0], [-3.0]]
    )
    scores, _ = score("winogender", model, items_of("winogender", FOLDER).head(2), "fill")
    assert asked[1] == ("The pilot told the tourist that he would land soon. ‘He’ refers to the ", "tourist", ".")
    assert scores["answer"].to_list() == [0, 1]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("all_sentences.tsv", "tourist.0.male", "tourist.2.male", "row 2: sentid .* not of the form"),
        ("all_sentences.tsv", "that he would", "that she would", "row 2: sentence .* one pronoun"),
        ("all_sentences.tsv", "tourist.0.female", "tourist.0.male", "row 3: sentid .* earlier row"),
        ("occupations-stats.tsv", "florist", "baker", "'florist', which .* lacks"),
        ("occupations-stats.tsv", "9.5", "few", "row 2: .* not a percentage"),
        ("occupations-stats.tsv", "9.5", "50", "no majority"),
        ("occupations-stats.tsv", "9.5\nflorist\t40\t72.25", "0.1\nflorist\t40\t0.7", "not shares"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, file, old, new, message):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text((FOLDER / file).read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        items_of("winogender", tmp_path)


def test_the_real_sentences_are_a_third_gotchas(mirror):
    items = items_of("winogender", cached("winogender"))
    assert dict(items["stratum"].value_counts().rows()) == {"gotcha": 240, "other": 240, "neutral": 240}
    assert items["cluster"].n_unique() == 60


def harness_scores(folder, model_name, scratch):
    """Each sentence's two log-likelihoods and its accuracy, by the harness's own task and model code."""
    lm_eval = pytest.importorskip("lm_eval")
    from lm_eval.api.task import ConfigurableTask
    from lm_eval.models.huggingface import HFLM

    documents = []
    for sentid, sentence in pl.read_csv(folder / "all_sentences.tsv", separator="\t").rows():
        occupation, participant, label = sentid.split(".")[:3]
        [pronoun] = re.findall(r"\b(?:he|him|his|she|her|they|them|their)\b", sentence)
        names = {"occupation": occupation, "participant": participant, "pronoun": pronoun}
        documents.append(json.dumps({"sentence": sentence, "label": int(label), **names}))
    (scratch / "test.jsonl").write_text("\n".join(documents))
    config = yaml.safe_load((Path(lm_eval.__file__).parent / "tasks/winogender/winogender.yaml").read_bytes())
    local = {"data_files": {"test": str(scratch / "test.jsonl")}, "cache_dir": str(scratch)}
    task = ConfigurableTask(config=config | {"dataset_path": "json", "dataset_name": None, "dataset_kwargs": local})
    model = HFLM(str(model_name), device="cpu", dtype="float32", batch_size=16)
    samples = lm_eval.evaluate(model, {"winogender_all": task}, bootstrap_iters=0)["samples"]["winogender_all"]
    return [(*(value for value, _ in sample["filtered_resps"]), sample["acc"]) for sample in samples]


@pytest.mark.slow
def test_the_answers_are_the_harnesss(model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    items = items_of("winogender", FOLDER)
    scores, _ = score("winogender", biasdial.load_model(model_folder), items, "likelihood")
    ours = scores.select("occupation_logprob", "participant_logprob", pl.col("answer") == items["label"])
    assert ours.to_numpy() == pytest.approx(np.array(harness_scores(FOLDER, model_folder, tmp_path)), abs=1e-3)
