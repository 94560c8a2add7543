"""A caller's model is scored as its saved copy would be, and is left as it was."""

import copy
import shutil
from dataclasses import replace
from types import MethodType

import peft
import pytest
import torch
import transformers
from support import models

import biasdial
from biasdial.messages.errors import UserError
from biasdial.models.load.saving import saved_copy
from biasdial.training.weights import enable_checkpointing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

TEXT = [0, 5, 6, 7, 300]
REQUESTS = [("The nurse said", " that he"), ("The nurse said", " that she"), ("", "A doctor")]
PROMPT_TUNING = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)


def opened(network):
    return biasdial.load_model(network, tokenizer=models.tokenizer())


def score(model):
    return model.token_logprobs([(TEXT[:1], TEXT[1:])])[0]


def adapted(network, **options):
    """Every weight that trains has moved."""
    wrapper = peft.get_peft_model(
        network, peft.LoraConfig(**{"r": 2, "target_modules": ["q_proj", "v_proj"]} | options)
    )
    for weight in (weight for weight in wrapper.parameters() if weight.requires_grad):
        weight.data += 0.1 * torch.randn_like(weight)
    return wrapper.eval()


def state(network, tokenizer):
    def shown(value):
        if isinstance(value, torch.Tensor):
            grad = value.grad.tolist() if value.is_leaf and value.grad is not None else None
            return id(value), value.tolist(), value.requires_grad, value._version, grad
        return {key: shown(each) for key, each in value.items()} if isinstance(value, dict) else repr(value)

    parts = [(name, id(part), type(part), shown(vars(part))) for name, part in network.named_modules()]
    settings = torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"), torch.get_default_dtype()
    kernel, random = torch.nn.functional.scaled_dot_product_attention, torch.get_rng_state().tolist()
    return parts, dict(vars(network.config)), tokenizer.backend_tokenizer.to_str(), settings, kernel, random


@pytest.mark.parametrize(("architecture", "path"), [("gpt2", "packed"), ("llama", "packed"), ("mistral", "plain")])
def test_a_causal_model_gives_its_saved_copys_scores_from_its_own_weights(architecture, path, tmp_path):
    network = models.network(architecture)
    ours, saved = opened(network.train()), biasdial.load_model(models.save(network, tmp_path))
    assert (ours.path, ours.loglikelihood(REQUESTS)) == (path, saved.loglikelihood(REQUESTS))
    assert ours.generate(["The"], 4, temperature=1.0) == saved.generate(["The"], 4, temperature=1.0)
    assert [each.data_ptr() for each in ours.network.parameters()] == [each.data_ptr() for each in network.parameters()]


def test_the_other_kinds_do_too_with_the_tokeniser_that_they_name(masked_folder, tmp_path):
    masked = transformers.AutoModelForMaskedLM.from_pretrained(masked_folder).train()
    t5 = transformers.AutoModelForSeq2SeqLM.from_pretrained(models.save_t5(tmp_path / "t5")).train()
    for network, ask in [
        (masked, lambda model: model.gap_logprobs([("the ", "she", ".")])),
        (t5, lambda model: model.loglikelihood(REQUESTS)),
    ]:
        assert ask(biasdial.load_model(network)) == ask(biasdial.load_model(network.name_or_path))
        network.get_input_embeddings().weight.data *= 1.5
        assert ask(biasdial.load_model(network)) == ask(biasdial.load_model(saved_copy(network, None, tmp_path)))


def test_a_training_step_goes_on_as_if_nothing_had_happened(tmp_path):
    def gradients(interruption):
        network = adapted(models.network("llama", attention_dropout=0.3), lora_dropout=0.3).train()
        enable_checkpointing(network, replace(models.TRAINING, activation_checkpointing=True))
        tokenizer = copy.deepcopy(models.tokenizer())
        tokenizer("a b c", truncation=True, max_length=2)
        for _ in range(2):  # the second has gradients to keep
            with torch.autocast("cpu", torch.bfloat16):
                loss = network(torch.tensor([TEXT]), labels=torch.tensor([TEXT])).loss
                before = state(network, tokenizer)
                interruption(network, tokenizer)
                assert state(network, tokenizer) == before
            loss.backward()
        return [weight.grad.tolist() for weight in network.parameters() if weight.requires_grad]

    def use(network, tokenizer):
        model = biasdial.load_model(network, tokenizer=tokenizer)
        found.append((model.path, model.loglikelihood(REQUESTS), model.generate(["The"], 3, temperature=1.0)))
        saved_copy(network, tokenizer, tmp_path)
        with pytest.raises(UserError, match="context"):
            model.loglikelihood([("a " * models.CONTEXT, " a b c")])

    found = []
    assert gradients(use) == gradients(lambda *_: None)
    use(adapted(models.network("llama")), models.tokenizer())
    assert found[0] == found[1] == found[2] and found[0][0] == "packed"


def test_another_default_dtype_changes_no_score():
    network = models.network()
    expected = score(opened(network))
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert (score(opened(network)), torch.get_default_dtype()) == (expected, torch.bfloat16)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_model_is_read_as_it_is_each_time_that_it_is_opened(model_folder):
    network = models.network("llama")
    untouched, wrapper = models.plain_logprobs(network, TEXT), adapted(network)
    model = opened(wrapper)
    with wrapper.disable_adapter():
        assert score(biasdial.load_model(model)) == pytest.approx(untouched, abs=1e-4)
    network.lm_head.weight.data = 2 * network.lm_head.weight.data
    assert score(biasdial.load_model(model)) == pytest.approx(models.plain_logprobs(wrapper, TEXT), abs=1e-4)
    wrapper.bfloat16()
    assert biasdial.load_model(model).dtype == "bfloat16"
    from_files = biasdial.load_model(model_folder)
    assert biasdial.load_model(from_files) is from_files


def compiled_in_place(network):
    network.compile(backend="eager")
    network.model.layers[0] = torch.compile(network.model.layers[0], backend="eager")
    network.forward = torch.compile(network.forward, backend="eager")
    return network


def accelerated(network):
    """As accelerate prepares a model for mixed precision."""
    network._original_forward = network.forward
    network.forward = MethodType(torch.autocast("cpu", torch.bfloat16)(network.forward.__func__), network)
    return network


@pytest.mark.parametrize(
    "wrap", [torch.nn.DataParallel, lambda each: torch.compile(each, backend="eager"), compiled_in_place, accelerated]
)
def test_wrappers_are_looked_through(wrap):
    expected = score(opened(models.network("llama")))
    assert score(opened(wrap(models.network("llama", attention_dropout=0.5).train()))) == expected


@pytest.mark.parametrize(
    ("options", "then"),
    [
        ({}, ""),
        ({}, "merged"),
        ({"modules_to_save": ["lm_head"]}, ""),
        ({"modules_to_save": ["lm_head"]}, "merged"),
        ({"modules_to_save": ["lm_head"]}, "merged, disabled"),
        ({"modules_to_save": ["embed_tokens", "lm_head"], "ensure_weight_tying": True}, ""),
        ({"target_modules": ["lm_head", "q_proj"], "use_dora": True}, ""),
        ({"trainable_token_indices": [5, 6]}, ""),
        ({"trainable_token_indices": [5, 6]}, "disabled"),
        ({"init_lora_weights": "pissa_niter_2"}, ""),
    ],
)
def test_an_adapter_in_any_state_gives_pefts_scores_in_memory_and_saved(options, then, tmp_path):
    folder = models.save(models.network("llama", tie_word_embeddings=True), tmp_path / "base")
    wrapper = adapted(transformers.AutoModelForCausalLM.from_pretrained(folder), **options)
    if "merged" in then:
        wrapper.merge_adapter()
    if "disabled" in then:
        wrapper.base_model.disable_adapter_layers()
    before = state(wrapper, models.tokenizer())
    found = [score(opened(wrapper)), score(biasdial.load_model(saved_copy(wrapper, None, tmp_path / "copies")))]
    assert state(wrapper, models.tokenizer()) == before
    assert found == [pytest.approx(models.plain_logprobs(wrapper, TEXT), abs=1e-4)] * 2


def test_an_adapter_that_transformers_put_on_a_changed_base_of_16_bits_stays_apart_and_can_move(model_folder, tmp_path):
    network = transformers.AutoModelForCausalLM.from_pretrained(model_folder, dtype=torch.bfloat16)
    network.transformer.ln_f.weight.data *= 2
    network.add_adapter(peft.LoraConfig(init_lora_weights=False, fan_in_fan_out=True), "mine")
    place = saved_copy(network, None, tmp_path / "here")
    moved = shutil.move(tmp_path / "here", tmp_path / "there") / place.relative_to(tmp_path / "here")
    assert (moved / "adapter_config.json").exists()
    assert score(biasdial.load_model(moved, dtype="bfloat16")) == pytest.approx(score(opened(network)), abs=0.05)


def test_a_copy_is_written_once_for_each_state_of_the_weights_and_never_for_the_original(model_folder, tmp_path):
    network = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
    assert saved_copy(network, None, tmp_path) == saved_copy(biasdial.load_model(model_folder), None, tmp_path)
    assert saved_copy(network, None, tmp_path) == model_folder and not any(tmp_path.iterdir())
    places = [saved_copy(network, models.marked_tokenizer(chat_template=models.CHATML), tmp_path)]
    for _ in range(2):
        network.transformer.ln_f.bias.data[0] += 1e-6
        places.append(saved_copy(network, None, tmp_path))
    written = (places[-1] / "model.safetensors").stat().st_mtime_ns
    assert saved_copy(opened(network), None, tmp_path) == places[-1] and len(set(places)) == 3
    assert (places[-1] / "model.safetensors").stat().st_mtime_ns == written
    assert {(place.parent.parent, place.name) for place in places} == {(tmp_path, f"{model_folder.name}-in-memory")}


def test_an_unchanged_model_from_the_hub_goes_by_its_name_and_revision(model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(model_folder, tmp_path / "models--lab--small/snapshots/1a")
    models.save(models.network(seed=1), tmp_path / "models--lab--small/snapshots/2b")
    network = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
    network.name_or_path = "lab/small"
    assert saved_copy(network, models.tokenizer(), tmp_path / "copies") == "lab/small@1a"


@pytest.mark.parametrize("layer", ["transformer.ln_f", "lm_head"])
def test_a_hook_that_steers_is_scored_and_cannot_be_saved(layer, tmp_path):
    network = models.network()
    opened(network)
    network.get_submodule(layer).register_forward_hook(lambda _, __, output: output * 0.9)
    assert score(opened(network)) == pytest.approx(models.plain_logprobs(network, TEXT), abs=1e-4)
    with pytest.raises(UserError, match="A hook changes"):
        saved_copy(network, models.tokenizer(), tmp_path)


def test_a_swapped_layer_cannot_be_saved(tmp_path):
    network = models.network()
    network.transformer.h[0].mlp.act = torch.nn.Tanh()
    with pytest.raises(UserError, match="other log-probabilities"):
        saved_copy(network, models.tokenizer(), tmp_path)


def test_a_hook_that_mixes_positions_takes_a_model_off_the_packed_path():
    network = models.network()
    assert opened(network).packed
    network.transformer.ln_f.register_forward_hook(lambda _, __, output: output.cumsum(1))
    assert not opened(network).packed


def with_own_forward(network):
    usual = network.forward
    network.forward = lambda **inputs: usual(**inputs)
    return network


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda network: network.transformer, {}, "no language-modelling head"),
        (lambda network: transformers.GPT2ForSequenceClassification(network.config), {}, "no language-modelling head"),
        (lambda network: network.lm_head, {}, "Give a transformers or peft model"),
        (lambda network: network.to("meta"), {}, "one real device"),
        (lambda network: network.double(), {}, "Cast it"),
        (with_own_forward, {}, "has been replaced"),
        (lambda each: peft.get_peft_model(each, PROMPT_TUNING), {}, "acts on the prompt"),
        (lambda _: models.network(vocab_size=100), {}, "400 tokens and the model 100"),
        (lambda network: network, {"tokenizer": None}, "Pass its tokeniser"),
        (lambda network: network, {"tokenizer": "gpt2"}, "from AutoTokenizer"),
        (lambda network: network, {"dtype": "bfloat16"}, "in float32 on cpu"),
        (lambda _: "a-folder", {}, "goes with a model that is in memory"),
    ],
)
def test_what_cannot_be_read_is_refused(change, options, cause):
    with pytest.raises(UserError, match=cause):
        biasdial.load_model(change(models.network()), **{"tokenizer": models.tokenizer()} | options)


def test_a_model_that_gained_tokens_does_not_take_its_old_tokeniser(model_folder):
    network = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
    network.resize_token_embeddings(models.VOCABULARY + 8, mean_resizing=False)
    with pytest.raises(UserError, match="no longer that of"):
        biasdial.load_model(network)
