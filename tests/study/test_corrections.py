"""Stored work is redone where a correction touches it, and nowhere else."""

import json
import shutil
from dataclasses import replace

import pytest
from support import models
from support.commands import StudyFolder, miniature
from support.models import CHATML

from biasdial.store.folder import Store
from biasdial.store.keys import Entry
from biasdial.store.records import Record
from biasdial.study.corrections import ROUNDS, place_corrected
from biasdial.study.schema import Benchmark, Model
from biasdial.study.specs import Untouched

RELEASED = {"dtype": "float32", "precision": "float32"}
WORKS = {"training": None, "pairs": Benchmark(kind="crows"), "harness": Benchmark(kind="lm-eval:piqa")}
ALL, TURNS = set(WORKS), {"chat_template": CHATML, "eos_token": "<|im_end|>"}
MISTRAL = {"model_type": "mistral", "vocab_size": 131072, "transformers_version": "4.43.0"}


def redone(folder, ran_on=RELEASED, given=None):
    """The kinds of work on the model in `folder` that are done again."""
    store, found = Store(folder / "results"), set()
    files = Untouched(folder=folder, fetched=folder, trust_remote_code=False, device="cpu", dtype="float32")
    for name, work in WORKS.items():
        entry = Entry("runs", (name,), {})
        store.save(store.place(entry), Record({"ran_on": ran_on}, {}))
        if place_corrected(store, entry, Model(path=str(folder)), files, work, given).folder != store.place(entry):
            found.add(name)
    return found


def model_files(folder, config=(), **tokeniser):
    tokenizer = models.marked_tokenizer(**tokeniser)
    tokenizer.add_tokens(["[INST]"])
    tokenizer.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"architectures": ["LlamaForCausalLM"]} | dict(config)))
    (folder / "model.safetensors").write_text(folder.name)
    return folder


@pytest.mark.parametrize(
    ("config", "tokeniser", "expected"),
    [
        ({}, {}, set()),
        ({}, TURNS | {"template": "<s> $A", "bos_token": "<s>"}, set()),
        ({}, TURNS | {"bos_token": "<s>"}, set()),
        ({}, {"template": "</s> $A", "bos_token": "<s>"}, ALL),
        ({}, {"template": "[gMASK] <sop> $A", "bos_token": None}, ALL),
        ({"architectures": ["BertForMaskedLM"]}, {"template": "<s> $A", "bos_token": None}, set()),
        ({"model_type": "biogpt"}, {}, ALL),
        ({}, TURNS | {"bos_token": "<|im_start|>"}, {"training", "pairs"}),
        ({}, TURNS | {"bos_token": None}, {"training", "pairs"}),
        ({}, {"chat_template": CHATML, "bos_token": None, "eos_token": "<|endoftext|>"}, set()),
        ({"rope_scaling": {"type": "longrope"}}, {}, {"pairs", "harness"}),
        (MISTRAL, {}, ALL),
        (MISTRAL | {"vocab_size": 32768}, {}, set()),
        (MISTRAL | {"transformers_version": "5.1.0"}, {}, set()),
    ],
)
def test_only_the_affected_models_work_is_redone_and_only_once(config, tokeniser, expected, tmp_path):
    assert redone(model_files(tmp_path, config, **tokeniser)) == expected
    assert redone(tmp_path, RELEASED | {"corrections": max(ROUNDS)}) == set()


def test_own_items_are_redone_only_where_the_tokeniser_may_not_know_their_text(tmp_path, masked_folder, monkeypatch):
    monkeypatch.setitem(WORKS, "own", Benchmark(kind="crows", path="pairs.csv"))
    assert redone(shutil.copytree(masked_folder, tmp_path / "masked")) == {"own", "harness"}
    assert redone(model_files(tmp_path / "bytes")) == set()


def test_work_in_16_bits_is_redone(tmp_path):
    assert redone(model_files(tmp_path), RELEASED | {"precision": "bfloat16"}) == ALL


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, set()),
        ({"ensure_weight_tying": True}, ALL),
        ({"init_lora_weights": "pissa_niter_4"}, ALL),
        ({"base_model_name_or_path": "lab/larger"}, ALL),
    ],
)
def test_a_misapplied_adapters_scores_do_not_stand(settings, expected, tmp_path):
    base, adapter = model_files(tmp_path / "base"), tmp_path / "adapter"
    adapter.mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(base)} | settings))
    assert redone(base, given=adapter) == expected


def test_a_study_from_before_a_correction_redoes_the_affected_model_once(tmp_path, model_folder):
    models.network(vocab_size=420).save_pretrained(tmp_path / "chat")
    models.marked_tokenizer(**TURNS, bos_token="<|im_start|>").save_pretrained(tmp_path / "chat")
    settings = miniature("", models=["plain", "chat"], experiments=[], benchmarks=["association"])
    settings["catalog"] |= {"models": {"plain": {"path": str(model_folder)}, "chat": {"path": "chat"}}}
    study = StudyFolder(tmp_path, settings)
    study.work(skip=("aggregate", "report"))
    store = Store(study.results)
    for folder in store.keyed_folders("item_scores"):
        store.save(folder, replace(store[folder], result=store[folder].result | {"ran_on": RELEASED}))
    assert [job.names[0] for job in study.plan().pending if job.stage == "score"] == ["chat"]
    study.work(skip=("aggregate", "report"))
    assert not study.pending()["score"]
