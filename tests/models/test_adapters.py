import json
import os
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support import models

import biasdial
from biasdial.messages.errors import UserError
from biasdial.models.folders import Base
from biasdial.models.load.adapters import attach
from biasdial.training.weights import Adapter

TEXT = [0, 5, 6, 7]


def score(folder, **options):
    return biasdial.load_model(folder, **options).token_logprobs([(TEXT[:1], TEXT[1:])])[0]


@pytest.mark.parametrize("layout", ["apart", "beside the weights", "pickled", "base named from the adapter"])
def test_an_adapter_gives_the_merged_models_scores(layout, tmp_path):
    base = models.save(models.network("llama"), tmp_path / "base")
    folder = base if layout == "beside the weights" else tmp_path / "adapter"
    expected = models.plain_logprobs(models.save_adapter(base, folder), TEXT)
    if layout == "pickled":
        torch.save(load_file(folder / "adapter_model.safetensors"), folder / "adapter_model.bin")
        (folder / "adapter_model.safetensors").unlink()
    if layout == "base named from the adapter":
        name_base(folder, "../base")
    assert expected != pytest.approx(models.plain_logprobs(models.network("llama"), TEXT), abs=0.01)
    assert score(folder) == pytest.approx(expected, abs=1e-4)


def name_base(folder, name):
    config = folder / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": name}))


@pytest.mark.parametrize(
    "options",
    [
        {"use_dora": True},
        {"target_modules": ["q_proj", "lm_head"]},
        {"modules_to_save": ["lm_head"]},
        {"layer_replication": [(0, 2), (1, 2)]},
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.1)])
@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
def test_other_kinds_of_adapter(options, dtype, tolerance, tmp_path):
    base = models.save(models.network("llama"), tmp_path / "base")
    expected = models.plain_logprobs(models.save_adapter(base, tmp_path / "adapter", **options), TEXT)
    assert score(tmp_path / "adapter", dtype=dtype) == pytest.approx(expected, abs=tolerance)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", ["lm_head", "wte"])
def test_an_adapter_on_one_of_two_tied_layers_leaves_the_other_alone(target, model_folder, tmp_path):
    expected = models.plain_logprobs(models.save_adapter(model_folder, tmp_path, target_modules=[target]), TEXT)
    assert score(tmp_path) == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_an_adapter_that_added_tokens_opens_and_keeps_them_when_trained_on(architecture, tmp_path):
    base = models.save(models.network(architecture), tmp_path / "base")
    network = transformers.AutoModelForCausalLM.from_pretrained(base)
    network.resize_token_embeddings(models.VOCABULARY + 8)
    adapted = peft.get_peft_model(network, peft.LoraConfig(init_lora_weights=False)).eval()
    adapted.save_pretrained(tmp_path / "first")
    Adapter(attach(models.network(architecture), tmp_path / "first", True), Base(str(base))).save(tmp_path / "second")
    for folder in ("first", "second"):
        assert score(tmp_path / folder) == pytest.approx(models.plain_logprobs(adapted, TEXT), abs=1e-4)


def test_an_adapter_is_not_merged_into_weights_of_16_bits(model_folder, tmp_path):
    models.save_adapter(model_folder, tmp_path)
    weights = dict(biasdial.load_model(tmp_path, dtype="bfloat16").network.named_parameters())
    assert {weight.dtype for name, weight in weights.items() if "lora_" in name} == {torch.float32}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("base gone", "where there is no model"),
        ("base unnamed", "does not say which model"),
        ("mistyped", "is not JSON"),
        ("no weights", "has no adapter_model"),
        ("other layers", "does not fit this model's layers"),
        ("other width", "trained on this model"),
        ("prompt", "acts on the prompt"),
    ],
)
def test_an_adapter_that_cannot_be_applied_is_refused(fault, cause, tmp_path):
    base, folder = models.save(models.network("llama"), tmp_path / "base"), tmp_path / "adapter"
    models.save_adapter(base, folder)
    weights = folder / "adapter_model.safetensors"
    if fault == "base gone":
        shutil.rmtree(base)
    elif fault == "base unnamed":
        name_base(folder, None)
    elif fault == "mistyped":
        (folder / "adapter_config.json").write_text('{"r": 2,}')
    elif fault == "no weights":
        weights.unlink()
    elif fault == "other layers":  # as when it was trained on the body alone
        save_file({name.replace("model.model", "model"): each for name, each in load_file(weights).items()}, weights)
    elif fault == "other width":
        models.save(models.network("llama", hidden_size=16), base)
    else:
        config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2, base_model_name_or_path=str(base))
        config.save_pretrained(folder)
    with pytest.raises(UserError, match=cause):
        score(folder)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", [TEXT, [0, 5, 600, 999]])
def test_an_adapter_whose_head_peft_ties_gives_pefts_scores(text, tmp_path):
    base = models.save(models.network("llama", tie_word_embeddings=True, vocab_size=1000), tmp_path / "base")
    options = {"modules_to_save": ["embed_tokens", "lm_head"], "ensure_weight_tying": True}
    expected = models.plain_logprobs(models.save_adapter(base, tmp_path / "adapter", **options), text)
    for dtype, tolerance in (("float32", 1e-4), ("bfloat16", 0.2)):
        model = biasdial.load_model(tmp_path / "adapter", dtype=dtype)
        assert model.token_logprobs([(text[:1], text[1:])])[0] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("start", ["pissa", "olora"])
def test_an_adapter_whose_start_can_be_repeated_gives_the_trained_models_scores(start, tmp_path):
    base = models.save(models.network("llama"), tmp_path / "base")
    expected = models.plain_logprobs(models.save_adapter(base, tmp_path / "adapter", init_lora_weights=start), TEXT)
    assert score(tmp_path / "adapter") == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_an_adapter_whose_start_cannot_be_repeated_is_refused_until_it_is_converted(tmp_path):
    network = transformers.AutoModelForCausalLM.from_pretrained(models.save(models.network("llama"), tmp_path / "base"))
    adapted = peft.get_peft_model(network, peft.LoraConfig(r=2, init_lora_weights="pissa_niter_4")).eval()
    adapted.save_pretrained(tmp_path / "untrained")
    for weight in (weight for weight in adapted.parameters() if weight.requires_grad):
        weight.data += 0.05
    expected = models.plain_logprobs(adapted, TEXT)
    adapted.save_pretrained(tmp_path / "raw")
    config = tmp_path / "raw/adapter_config.json"
    for start in ("pissa_niter_4", "corda", "astra", "lora_ga"):
        config.write_text(json.dumps(json.loads(config.read_text()) | {"init_lora_weights": start}))
        with pytest.raises(UserError, match="path_initial_model_for_weight_conversion"):
            score(tmp_path / "raw")
    adapted.save_pretrained(tmp_path / "plain", path_initial_model_for_weight_conversion=tmp_path / "untrained")
    assert score(tmp_path / "plain") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("named", ["another folder", "the hub", "the folder itself"])
def test_an_adapter_beside_weights_that_it_was_merged_into_is_not_applied_again(named, tmp_path):
    base, folder = models.save(models.network("llama"), tmp_path / "base"), tmp_path / "merged"
    adapted = models.save_adapter(base, folder)
    expected = models.plain_logprobs(adapted, TEXT)
    name_base(folder, {"another folder": str(base), "the hub": "lab/model", "the folder itself": str(folder)}[named])
    os.utime(folder / "adapter_model.safetensors", (1e9, 1e9))
    models.save(adapted.merge_and_unload(), folder)
    with pytest.raises(UserError, match="whether it was merged"):
        score(folder)
    remedied = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("adapter_*"))
    assert score(remedied) == pytest.approx(expected, abs=1e-4)


def test_an_adapter_beside_a_copy_of_its_base_is_applied_once(tmp_path):
    base = models.save(models.network("llama"), tmp_path / "base")
    expected = models.plain_logprobs(models.save_adapter(base, tmp_path / "adapter"), TEXT)
    assert score(shutil.copytree(base, tmp_path / "adapter", dirs_exist_ok=True)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("named", "hub", "is_accepted"),
    [
        ("../base", None, True),
        ("../copy", "lab/base", True),
        ("../other/base", None, False),
        ("/elsewhere/base", None, True),
        ("/elsewhere/larger", None, False),
        ("Lab/base", "lab/base", True),
        ("base", "lab/base", True),
        ("rival/base", "lab/base", False),
        ("/cache/models--lab--base/snapshots/1a", "lab/base", True),
        ("/cache/models--lab--base-chat/snapshots/1a", "lab/base", False),
    ],
)
def test_an_adapter_from_elsewhere_goes_only_on_the_model_that_it_names(named, hub, is_accepted, tmp_path):
    from biasdial.models.folders import may_go_on

    for name, weights in (("base", "1"), ("copy", "1"), ("other/base", "2")):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "config.json").write_text("{}")
        (tmp_path / name / "model.safetensors").write_text(weights)
    (tmp_path / "adapter").mkdir()
    (tmp_path / "adapter/adapter_config.json").write_text(json.dumps({"base_model_name_or_path": named}))
    assert may_go_on(tmp_path / "adapter", tmp_path / "base", hub) == is_accepted
