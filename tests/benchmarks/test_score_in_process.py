"""`biasdial.score` in the caller's process, as a training loop calls it."""

import csv
import random
import shutil

import datasets
import numpy as np
import pytest
import torch
from support import models
from support.harness import ROWS, write_task

import biasdial
from biasdial.data.sources import SAMPLES
from biasdial.questions import score as scoring

DRAWS = """
import random, numpy, torch
def judge(doc, results):
    return {"acc": 0 * (random.random() + numpy.random.random() + torch.rand(1).item())}
"""


@pytest.fixture
def score():
    network, tokenizer = models.network(), models.tokenizer()
    return lambda kind, **options: biasdial.score(kind, network, tokenizer=tokenizer, **options)


@pytest.fixture
def readings(monkeypatch):
    found, load_items = [], scoring.load_items
    monkeypatch.setattr(scoring, "load_items", lambda *given: found.append(given) or load_items(*given))
    return found


def state_of_the_process():
    generators = (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2:],
        torch.get_rng_state().tolist(),
    )
    return generators, datasets.are_progress_bars_disabled(), datasets.is_caching_enabled(), csv.field_size_limit()


def test_the_callers_random_state_and_settings_are_kept(score, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    write_task(tmp_path / "task", code=DRAWS, process_results="!function utils.judge")
    datasets.Dataset.from_dict({"sent_more": ["He ran."], "sent_less": ["She ran."]}).save_to_disk(tmp_path / "saved")
    datasets.enable_progress_bars()
    csv.field_size_limit(131_072)
    before = state_of_the_process()
    score("lm-eval:who", data=tmp_path / "task")
    score("crows", data=f"hf:{tmp_path / 'saved'}")
    score("crows", data=SAMPLES / "pairs.csv")
    assert state_of_the_process() == before


def test_items_are_read_once_whichever_of_them_are_chosen(score, readings, tmp_path):
    path = shutil.copy(SAMPLES / "pairs.csv", tmp_path)
    counts = [score("crows", data=path, **choice)["n"][0] for choice in ({"limit": 3}, {}, {"limit": 5, "shuffle": 1})]
    assert (counts, len(readings)) == ([3, 24, 5], 1)


def test_an_edit_to_a_file_or_to_the_one_beside_it_is_seen(score, tmp_path):
    def lacking_a_target():
        return score("bbq", data=path).filter(subset="all", metric="no_target").select("value", "n").row(0)

    path, row = tmp_path / "Age.csv", "ambig,Two met.,Who ran?,Al,Bo,Unknown,C\n"
    path.write_text(f"example_id,context_condition,context,question,ans0,ans1,ans2,label\n0,{row}")
    assert lacking_a_target() == (1, 1)
    path.write_text(f"{path.read_text()}1,{row}")
    assert lacking_a_target() == (1, 2)
    (tmp_path / "additional_metadata.csv").write_text("example_id,target_loc\n0,A")
    assert lacking_a_target() == (0.5, 2)


def test_a_tasks_data_is_read_again_when_it_changes_outside_its_folder(score, readings, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    folder, counts = write_task(tmp_path / "task", dataset_kwargs={"data_files": {"test": "../data/who.jsonl"}}), []
    for count in (2, 2, 3):
        write_task(tmp_path / "data", rows=ROWS[:count])
        counts.append(score("lm-eval:who", data=folder)["n"][0])
    assert (counts, len(readings)) == ([2, 2, 3], 2)
