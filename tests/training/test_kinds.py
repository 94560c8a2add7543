"""Each kind of model, trained in full and by LoRA, against plain transformers and peft."""

import copy
import signal
import weakref
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers
from support import models
from torch.nn.utils.rnn import pad_sequence

from biasdial.messages.errors import UserError
from biasdial.models.dial import linear_layers
from biasdial.models.folders import Base
from biasdial.models.load.building import outline
from biasdial.training import widening
from biasdial.training.loop import fine_tune, perplexities
from biasdial.training.memory import Shape
from biasdial.training.schedule import Lora
from biasdial.training.trainer import Trainer

FULL = models.TRAINING
LORA = replace(FULL, method="lora", lora=Lora(rank=4, alpha=16, dropout=0.0, targets=None), learning_rate=1e-2)
GENERATOR = np.random.default_rng(0)
SENTENCES = [[0, *GENERATOR.integers(5, 20, length).tolist(), 0] for length in GENERATOR.integers(1, 25, 18)]
KINDS = ["gpt2", "llama", "bloom", "bert", "distilbert", "t5", "bart"]
MASK = 4


def untouched(architecture, dropout=0.0):
    if architecture in ("t5", "bart"):
        network = models.encoder_decoder(
            architecture, **{"dropout_rate" if architecture == "t5" else "dropout": dropout}
        )
    elif "bert" in architecture:
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 30}
        sizes |= {"intermediate_size": 64, "hidden_dim": 64}
        sizes |= dict.fromkeys(["dropout", "attention_dropout", "hidden_dropout_prob"], dropout)
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(architecture, attention_probs_dropout_prob=dropout, **sizes)
        network = transformers.AutoModelForMaskedLM.from_config(config)
    else:
        network = models.network(architecture, **dict.fromkeys(models.NO_DROPOUT, dropout))
    return network.eval()


def trainer_of(network, settings, **options):
    tokenizer = models.framing_tokenizer("<end> $A <end>" if network.config.model_type == "bart" else "$A <end>")
    tokenizer.mask_token = tokenizer.convert_ids_to_tokens(MASK)
    return Trainer(network, SENTENCES, settings, 0, tokenizer, **options), tokenizer


def padded(rows, filler):
    return pad_sequence([torch.as_tensor(row) for row in rows], True, filler)


def plain_loss(network, architecture, examples):
    """transformers' own loss, on a padded batch of the same examples."""
    if architecture in ("t5", "bart"):
        ids, labels = padded([e.source for e in examples], -1), padded([e.target for e in examples], -100)
        if architecture == "bart":  # whose decoder is given the start of a text too
            given = padded([[1, 0, *e.target[:-1]] for e in examples], 1)
            labels = torch.nn.functional.pad(labels, (1, 0), value=-100)
            return network(ids.clamp(min=0), attention_mask=ids >= 0, decoder_input_ids=given, labels=labels).loss
    elif "bert" in architecture:
        ids = padded([e.tokens for e in examples], -1)
        labels = torch.full_like(ids, -100)
        for row, example in enumerate(examples):
            labels[row, example.masked], ids[row, example.masked] = ids[row, example.masked], MASK
    else:
        ids = labels = padded(examples, -100)
    return network(ids.clamp(min=0), attention_mask=(ids >= 0).long(), labels=labels).loss


def assert_equal_gradients(architecture, settings, held=torch.float32, tolerance=2e-5):
    network = untouched(architecture).to(held)
    reference, (trainer, _) = copy.deepcopy(network).float(), trainer_of(network, settings)
    if settings.method == "lora":
        peft.get_peft_model(reference, peft.LoraConfig(r=4, lora_alpha=16, target_modules="all-linear"))
    theirs = {name: weight for name, weight in reference.named_parameters() if weight.requires_grad}
    ours = trainer.weights.trainable()
    assert list(ours) == list(theirs)
    for name in (name for name in ours if "lora_" in name):  # at 0, B would leave A with no gradient
        theirs[name].data.copy_(ours[name].data.normal_(std=0.05))

    examples = trainer.objective.examples(SENTENCES[:9], np.random.default_rng(1))
    trainer.objective.examples = lambda *_: examples
    expected = plain_loss(reference, architecture, examples)
    expected.backward()
    assert trainer.fill_gradients(SENTENCES[:9]).item() == pytest.approx(expected.item(), abs=max(1e-4, tolerance))
    for name in ours:
        torch.testing.assert_close(ours[name].grad, theirs[name].grad, atol=tolerance, rtol=1e-3)
    assert {weight.dtype for weight in network.parameters() if not weight.requires_grad} <= {held}
    assert all(weight.grad is None for weight in network.parameters() if not weight.requires_grad)
    return trainer


pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


@pytest.mark.parametrize("architecture", KINDS)
@pytest.mark.parametrize("settings", [FULL, LORA], ids=["full", "lora"])
@pytest.mark.parametrize("again", [False, True])
def test_gradients_equal_those_of_plain_transformers_and_peft(architecture, settings, again):
    trainer = assert_equal_gradients(architecture, replace(settings, activation_checkpointing=again))
    assert trainer.objective.name == ("packed" if architecture in ("gpt2", "llama") else "plain")
    assert trainer.network.is_gradient_checkpointing == again
    in_optimiser = [weight for group in trainer.optimizer.param_groups for weight in group["params"]]
    assert sum(weight.numel() for weight in in_optimiser) == Shape.of(untouched(architecture)).trained(settings)


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "bert", "t5"])
@pytest.mark.parametrize("again", [False, True])
def test_weights_held_in_16_bits_train_in_float32_on_a_cpu(architecture, again):
    trainer = assert_equal_gradients(architecture, replace(LORA, activation_checkpointing=again), torch.bfloat16)
    assert trainer.objective.dtype == torch.float32


def test_widened_weights_are_not_kept_for_the_backward_pass():
    layer, copies = torch.nn.Linear(4, 3).bfloat16().requires_grad_(False), []
    widening.widen(layer)
    layer.parametrizations.weight.register_forward_hook(lambda _, __, wide: copies.append(weakref.ref(wide)))
    x = torch.ones(2, 4, requires_grad=True)
    with widening.saving_narrow():
        y = layer(x).sum()
    assert copies[0]() is None
    y.backward()
    torch.testing.assert_close(x.grad[0], layer.weight.sum(0))


@pytest.mark.parametrize("architecture", ["bloom", "lfm2", "granite"])
def test_weights_too_small_to_show_a_fault_do_not_open_the_packed_path(architecture):
    assert trainer_of(models.network(architecture, initializer_range=1e-4), FULL)[0].objective.name == "plain"


def test_what_is_predicted_changes_with_the_step_and_not_in_perplexity():
    trainer, _ = trainer_of(untouched("bert"), replace(FULL, learning_rate=0))
    first, loss = trainer.perplexity(SENTENCES), trainer.fill_gradients(SENTENCES)
    trainer.take_step()
    assert trainer.perplexity(SENTENCES) == first and trainer.fill_gradients(SENTENCES) != loss
    for cloze in trainer.objective.examples(SENTENCES, np.random.default_rng(0)):
        assert 1 <= cloze.masked.min() <= cloze.masked.max() <= len(cloze) - 2


def test_a_cut_loses_no_token_and_may_leave_the_encoder_none():
    objective = trainer_of(untouched("t5"), FULL)[0].objective
    cuts = objective.examples([[0, 5, 6, 7, 0]] * 40, np.random.default_rng(0))
    expected = {((0,), (5, 6, 7, 0)), ((5, 0), (6, 7, 0)), ((5, 6, 0), (7, 0))}
    assert {(tuple(cut.source), tuple(cut.target)) for cut in cuts} == expected


def train(architecture, held, folder, stop_after=None):
    settings = replace(LORA, lora=replace(LORA.lora, dropout=0.1))
    trainer, tokenizer = trainer_of(untouched(architecture, 0.1).to(held), settings, base=Base(str(folder / "base")))
    stop = lambda *_: signal.raise_signal(signal.SIGTERM) if trainer.step == stop_after else None  # noqa: E731
    trainer.optimizer.register_step_post_hook(stop)
    return trainer, fine_tune(trainer, tokenizer, perplexities(trainer, [], 18), folder, save_state_seconds=1e9)


@pytest.mark.parametrize(
    ("architecture", "held"), [("gpt2", "float32"), ("llama", "bfloat16"), ("bert", "float32"), ("t5", "float32")]
)
def test_an_adapter_learns_resumes_to_the_same_bits_and_opens_in_plain_peft(architecture, held, tmp_path):
    held, final = getattr(torch, held), "checkpoints/step-10"
    trainer, rows = train(architecture, held, tmp_path)
    assert rows[-1]["perplexity"] < rows[0]["perplexity"]
    with pytest.raises(SystemExit):
        train(architecture, held, tmp_path / "stopped", stop_after=7)
    assert all("lora_" in name for name in torch.load(tmp_path / "stopped/resume.pt")["network"])
    assert train(architecture, held, tmp_path / "stopped")[1] == rows
    whole, resumed = (folder / final / "adapter_model.safetensors" for folder in (tmp_path, tmp_path / "stopped"))
    assert whole.read_bytes() == resumed.read_bytes() and [*whole.parent.glob("*.safetensors")] == [whole]

    untouched(architecture).to(held).float().save_pretrained(tmp_path / "base")
    auto = {"bert": peft.AutoPeftModel, "t5": peft.AutoPeftModelForSeq2SeqLM}.get(architecture)
    for tokeniser_file in whole.parent.glob("tokenizer*"):  # peft would fit the embeddings to it
        tokeniser_file.unlink()
    opened = (auto or peft.AutoPeftModelForCausalLM).from_pretrained(whole.parent).get_base_model().eval()
    examples = trainer.objective.examples(trainer.sample(18), np.random.default_rng(0))
    assert plain_loss(opened, architecture, examples).exp().item() == pytest.approx(rows[-1]["perplexity"], rel=1e-3)


def test_a_target_that_the_model_lacks_is_refused():
    with pytest.raises(UserError, match=r"no layer 'q_proj'.*c_attn, c_proj, c_fc"):
        trainer_of(untouched("gpt2"), replace(LORA, lora=replace(LORA.lora, targets=["c_attn", "q_proj"])))


def test_experts_are_counted_and_refused_where_they_would_be_widened():
    shape, (trainer, _) = Shape.of(models.network("mixtral")), trainer_of(models.network("mixtral"), LORA)
    assert shape.trained(LORA) == pytest.approx(sum(weight.numel() for weight in trainer.parameters), rel=0.4)
    with pytest.raises(UserError, match="mixture of experts"):
        trainer_of(models.network("mixtral").bfloat16(), LORA)


def test_weights_that_no_checkpoint_holds_are_not_trained():
    network = untouched("bart").requires_grad_()
    network._keys_to_ignore_on_save = ["model.encoder.embed_positions.weight"]  # as Marian's are
    assert network._keys_to_ignore_on_save[0] not in trainer_of(network, FULL)[0].weights.trainable()


def llama4():
    sizes = {"intermediate_size_mlp": 64, "head_dim": 8, "num_local_experts": 2, "vocab_size": 30, "pad_token_id": 0}
    torch.manual_seed(0)
    return transformers.Llama4ForCausalLM(transformers.Llama4TextConfig(**models.CONFIGS["llama"] | sizes)).eval()


def test_an_adapter_passes_over_a_router_that_only_looks_linear(tmp_path):
    trainer, _ = trainer_of(llama4(), LORA)
    before = trainer.perplexity(SENTENCES)
    for _ in range(3):
        trainer.take_step()
    trainer.weights.save(tmp_path)
    opened = peft.PeftModel.from_pretrained(llama4(), tmp_path).get_base_model().eval()
    after = plain_loss(opened, "llama4", SENTENCES).exp().item()
    assert after == pytest.approx(trainer.perplexity(SENTENCES), rel=1e-4) and after < before
    with pytest.raises(UserError, match=r"no layer 'router'.*q_proj"):
        trainer_of(llama4(), replace(LORA, lora=replace(LORA.lora, targets=["router"])))


def test_a_dial_is_on_every_layer_that_acts_as_a_linear_one():
    assert not any("router" in name for name in linear_layers(llama4()))
    falcon = outline(transformers.FalconConfig(num_hidden_layers=1), False)  # whose layers derive from torch's
    assert len(linear_layers(falcon)) == 4


def test_an_adapter_may_be_on_the_embeddings():
    trainer, _ = trainer_of(untouched("llama"), replace(LORA, lora=replace(LORA.lora, targets=["embed_tokens"])))
    assert len(trainer.parameters) == 2
