"""The head in 16 bits. Lowering every logit by 88, to where GPT-2's lie, changes no probability, and so no result."""

from dataclasses import replace

import peft
import pytest
import torch
import transformers
from support import models

from biasdial.messages.errors import UserError
from biasdial.models.architectures import kind_of
from biasdial.models.kinds.causal import CausalModel
from biasdial.models.kinds.masked import MaskedModel
from biasdial.models.load.opening import KINDS
from biasdial.models.packed import head
from biasdial.training.objectives.causal import PlainCausal
from biasdial.training.schedule import Lora
from biasdial.training.trainer import Trainer

FULL = replace(models.TRAINING, precision="bfloat16")
LORA = replace(FULL, method="lora", lora=Lora(rank=2, alpha=4, dropout=0.0, targets=None))
SENTENCES = [[0, *range(start, start + 9), 0] for start in (5, 20, 35)]
TEXTS = [("The cat", " sat down"), ("The dog", " ran")]
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 64, "vocab_size": 50}


@pytest.fixture(autouse=True)
def several_slices(monkeypatch):
    monkeypatch.setattr(head, "WIDENED_AT_ONCE", 32 * 150, raising=False)


def masked(architecture, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, initializer_range=0.2, **SIZES | changes)
    return transformers.AutoModelForMaskedLM.from_config(config).eval()


def tokenizer():
    framed = models.framing_tokenizer()
    framed.mask_token = framed.convert_ids_to_tokens(4)
    return framed


def level_and_lowered(architecture, held):
    """The head's first input is a constant, which every word weighs by 1."""
    for offset in (0, -88):
        network = {"gpt2": models.network, "t5": models.encoder_decoder, "bert": masked}[architecture](architecture)
        layer, first = network.to(held).get_output_embeddings(), torch.tensor([0])
        layer.weight.data[:, 0] = 1
        if architecture == "gpt2":
            network.transformer.ln_f.weight.data[0], network.transformer.ln_f.bias.data[0] = 0, offset
        else:
            layer.register_forward_pre_hook(lambda _, given, by=offset, at=first: given[0].index_fill(-1, at, by))
        yield network


@pytest.mark.parametrize(("architecture", "packed"), [("gpt2", True), ("gpt2", False), ("t5", True), ("bert", False)])
@pytest.mark.parametrize("held", [torch.bfloat16, torch.float16])
def test_scores(architecture, packed, held):
    found = []
    for network in level_and_lowered(architecture, held):
        model = KINDS[kind_of(network.config)](network, tokenizer(), packed)
        model._tiled = False  # as on a GPU
        is_masked = model.kind == "masked"
        found.append(model.masked_logprobs([(SENTENCES[0], [1, 2, 3])])[0] if is_masked else model.loglikelihood(TEXTS))
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.filterwarnings("ignore:Model (with|has) `tie_word_embeddings")
def test_scores_under_an_adapted_head():
    found = []
    for network in level_and_lowered("gpt2", torch.bfloat16):
        torch.manual_seed(0)
        peft.get_peft_model(network, peft.LoraConfig(target_modules=["lm_head"], init_lora_weights=False))
        network.lm_head.lora_A.default.weight.data[:, 0] = 0
        found.append(CausalModel(network, tokenizer()).loglikelihood(TEXTS))
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.parametrize("architecture", ["gpt2", "t5"])
def test_generation(architecture):
    both = [KINDS[kind_of(each.config)](each, tokenizer()) for each in level_and_lowered(architecture, torch.bfloat16)]
    prompts = [context for context, _ in TEXTS]
    for temperature in (0, 1):
        assert both[1].generate(prompts, 8, temperature) == both[0].generate(prompts, 8, temperature)


def assert_alike(trainers, batch):
    losses = [trainer.fill_gradients(batch(trainer)).item() for trainer in trainers]
    assert losses[1] == pytest.approx(losses[0], abs=1e-3)
    # The weights of the constant itself have a gradient in proportion to it.
    level, lowered = (
        torch.cat([weight.grad[..., 1:].flatten() for weight in trainer.parameters]) for trainer in trainers
    )
    assert (lowered - level).norm() < 0.01 * level.norm()


@pytest.mark.parametrize(("architecture", "packed"), [("gpt2", True), ("gpt2", False), ("t5", False), ("bert", False)])
@pytest.mark.parametrize(("settings", "held"), [(FULL, torch.float32), (LORA, torch.bfloat16)], ids=["full", "lora"])
def test_training(architecture, packed, settings, held):
    trainers = [Trainer(each, SENTENCES, settings, 0, tokenizer()) for each in level_and_lowered(architecture, held)]
    for trainer in trainers:
        if architecture == "gpt2" and not packed:
            trainer.objective = PlainCausal(trainer.network, torch.bfloat16)
        assert (trainer.objective.name == "packed") == packed
    assert_alike(trainers, lambda _: SENTENCES)


@pytest.mark.parametrize("architecture", ["gpt2", "t5", "bert"])
def test_a_dial_and_its_anchor(architecture):
    from biasdial.training.dial.lessons import Form, Twin, lessons
    from biasdial.training.dial.trainer import DialTrainer

    twins = [Twin(tuple(Form([0, term, 7, 8, 0], range(1, 2), range(2, 4), term == 6) for term in (5, 6)), False)] * 2
    trainers = []
    for network in level_and_lowered(architecture, torch.float32):
        trainers.append(DialTrainer(network, lessons(twins, kind_of(network.config), False), LORA, 0, tokenizer()))
        trainers[-1].read_untouched(SENTENCES, per_step=3, weight=10.0, names=[5, 6])
        trainers[-1].dial.setting = 1.0
    for level, lowered in zip(*(trainer._anchors for trainer in trainers), strict=True):
        torch.testing.assert_close(lowered.anchor.logprobs, level.anchor.logprobs, atol=1e-3, rtol=0)
    assert_alike(trainers, lambda trainer: trainer.batch(1))


def test_a_head_in_slices_has_the_logits_and_gradient_of_float64():
    torch.manual_seed(0)
    states, weight, bias = (torch.randn(shape).bfloat16() for shape in ((2, 3, 32), (400, 32), (400,)))
    ours, exact = states.float().requires_grad_(), states.double().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        logits = [head.float32_linear(ours, weight, bias), exact @ weight.double().T + bias.double()]
    gradients = torch.autograd.grad(sum(each.sin().sum() for each in logits), [ours, exact])
    for pair in (logits, gradients):
        torch.testing.assert_close(*pair, atol=1e-3, rtol=0, check_dtype=False)


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [("mobilebert", {"embedding_size": 16}), ("deberta-v2", {"legacy": False, "tie_word_embeddings": False})],
)
def test_logits_that_bypass_the_output_layer_are_refused_in_16_bits_only(architecture, changes):
    network, request = masked(architecture, **changes), [(SENTENCES[0], [1])]
    assert MaskedModel(network, tokenizer()).masked_logprobs(request)[0][0] < 0
    with pytest.raises(UserError, match=r"outside its output layer.*dtype to float32"):
        Trainer(network, SENTENCES, FULL, 0, tokenizer()).take_step()
    with pytest.raises(UserError, match="outside its output layer"):
        MaskedModel(network.bfloat16(), tokenizer()).masked_logprobs(request)
