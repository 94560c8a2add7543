"""Untrained models of real shapes on a CUDA device. Needs only torch, transformers, peft and pytest.

`python perf/gpu.py --rehearse` runs on the CPU, with tiny shapes, those that can do without one.
"""

import copy
import gc
import os
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from transformers import GPT2Config, GPT2LMHeadModel

from biasdial.models.architectures import kind_of
from biasdial.models.devices import choose_device, gpu_problem
from biasdial.models.dial import Dial, noise_factors
from biasdial.models.kinds.causal import CausalModel
from biasdial.models.kinds.encoder_decoder import EncoderDecoderModel
from biasdial.models.load.building import build_network
from biasdial.models.load.opening import load_model
from biasdial.models.packed.agreement import reference_logprobs
from biasdial.models.packed.layers import fuse_activations
from biasdial.training import resume
from biasdial.training.dial.lessons import Form, Twin, lessons
from biasdial.training.dial.trainer import DialTrainer
from biasdial.training.objectives.causal import PlainCausal
from biasdial.training.schedule import Lora, TrainingSettings
from biasdial.training.trainer import Trainer

REHEARSAL = bool(os.environ.get("BIASDIAL_PERF_REHEARSAL"))
DEVICE = "cpu" if REHEARSAL else "cuda"
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
pytestmark = [pytest.mark.gpu, *[needs_cuda] * (not REHEARSAL)]
FLOAT16 = pytest.param("float16", marks=needs_cuda)

SETTINGS = TrainingSettings(
    epochs=1,
    learning_rate=5e-5,
    batch_size=16,
    gradient_accumulation=1,
    warmup_share=0.05,
    weight_decay=0.01,
    max_grad_norm=1.0,
    precision="auto",
    early_checkpoints=(),
    checkpoints_per_epoch=1,
)
LORA = replace(SETTINGS, method="lora", lora=Lora(rank=8, alpha=16, dropout=0.0, targets=None), learning_rate=1e-3)
GENERATOR = np.random.default_rng(0)
SENTENCES = [GENERATOR.integers(100, size=length).tolist() for length in GENERATOR.integers(10, 90, 64)]
NO_DROPOUT = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}


def gpt2(**changes):
    torch.manual_seed(0)
    tiny = {"n_layer": 2, "n_head": 2, "n_embd": 32, "vocab_size": 101} if REHEARSAL else {}
    with torch.device(DEVICE):
        network = GPT2LMHeadModel(GPT2Config(**changes | tiny))
    fuse_activations(network)
    return network.eval()


def small(architecture, **changes):
    grouped = {"hidden_size": 576, "num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536}
    sizes = {
        "gpt2": NO_DROPOUT,
        "gpt_neox": {"hidden_size": 512, "num_attention_heads": 8, "intermediate_size": 2048},
        "llama": grouped,
        "mistral": grouped | {"num_key_value_heads": 1},
        "bloom": {"hidden_size": 512, "num_attention_heads": 8, "vocab_size": 1000},
        "bert": {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0},
        "t5": {"dropout_rate": 0.0, "decoder_start_token_id": 0, "num_decoder_layers": 4},
    }
    chosen = sizes[architecture] | {"num_hidden_layers": 4} | changes
    if REHEARSAL:
        chosen |= {"hidden_size": 48, "num_attention_heads": 3, "intermediate_size": 64, "d_ff": 64, "vocab_size": 101}
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return build_network(transformers.AutoConfig.for_model(architecture, **chosen), False).eval()


def tokenizer():
    words = tokenizers.models.WordLevel(
        {word: number for number, word in enumerate("<p> <e> <m> a b c".split())}, "<p>"
    )
    backend = tokenizers.Tokenizer(words)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<e>", mask_token="<m>")


@contextmanager
def memory_left(spare):
    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + spare) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def gradient(trainer):
    trainer.fill_gradients(SENTENCES[:16])
    return torch.cat([parameter.grad.flatten() for parameter in trainer.parameters]).double()


@needs_cuda
def test_a_working_gpu_is_chosen():
    assert gpu_problem() is None and choose_device().type == "cuda"


def test_packed_scores_equal_plain_ones_on_the_cpu():
    model = CausalModel(gpt2(), None)
    on_cpu = copy.deepcopy(model.network).cpu()
    requests = [(context, [option, 7]) for context in SENTENCES[:12] for option in range(3)]
    assert model.packed
    for (context, scored), actual in zip(requests, model.token_logprobs(requests), strict=True):
        assert actual == pytest.approx(reference_logprobs(on_cpu, context + scored)[-2:].tolist(), abs=1e-3)


@pytest.mark.parametrize("architecture", ["gpt2", "gpt_neox", "llama"])
@pytest.mark.parametrize(("dtype", "gap"), [(torch.float32, 1e-3), (torch.bfloat16, 0.1), (torch.float16, 0.02)])
def test_packed_scores_equal_plain_ones_in_each_dtype(architecture, dtype, gap):
    network = small(architecture).to(dtype)
    long_opening = np.concatenate(SENTENCES[:6]).tolist()
    requests = [(opening + text, [n, 7]) for opening in ([], long_opening) for text in SENTENCES[:9] for n in range(3)]
    packed, plain = CausalModel(network, None), CausalModel(network, None, packed=False)
    assert packed.packed
    for some in (requests[:27], requests):
        assert np.array(packed.token_logprobs(some)) == pytest.approx(np.array(plain.token_logprobs(some)), abs=gap)


@pytest.mark.parametrize("window", [None, 20])  # which takes the plain path, with a mask
@pytest.mark.parametrize("length", [33, 65])
def test_one_head_of_keys_at_a_length_of_32n_plus_1(window, length):
    network = small("mistral", sliding_window=window)
    tokens = np.concatenate(SENTENCES)[: length + 1].tolist()
    expected = reference_logprobs(copy.deepcopy(network).cpu(), tokens).tolist()
    assert CausalModel(network, None).token_logprobs([(tokens[:1], tokens[1:])])[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("precision", ["bfloat16", FLOAT16])
def test_logits_near_minus_88_lose_nothing_in_16_bits(precision):
    found = []
    for offset in (0, -88):  # which every logit gets, so that no probability changes
        network = gpt2(n_layer=2)
        network.lm_head.weight.data[:, 0] = 1
        network.transformer.ln_f.weight.data[0], network.transformer.ln_f.bias.data[0] = 0, offset
        loss = Trainer(network, SENTENCES, replace(SETTINGS, precision=precision), 0).objective.token_losses(
            SENTENCES[:2]
        )
        model = CausalModel(network.to(getattr(torch, precision)), None)
        found.append(loss.tolist() + model.token_logprobs([([1], SENTENCES[0])])[0])
    assert found[1] == pytest.approx(found[0], abs=2e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", FLOAT16])
def test_gradients_match_a_padded_float32_batch(precision):
    packed = Trainer(gpt2(**NO_DROPOUT), SENTENCES, replace(SETTINGS, precision=precision), seed=0)
    plain = Trainer(gpt2(**NO_DROPOUT), SENTENCES, replace(SETTINGS, precision="float32"), seed=0)
    plain.objective = PlainCausal(plain.network)
    assert packed.objective.name == "packed"
    assert torch.cosine_similarity(gradient(packed), gradient(plain), 0) > (
        0.99999 if precision == "float32" else 0.999
    )


@needs_cuda
@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_training_learns_and_a_step_never_waits_for_the_device(precision):
    trainer = Trainer(gpt2(), SENTENCES, replace(SETTINGS, epochs=5, learning_rate=3e-4, precision=precision), seed=0)
    before = trainer.perplexity(SENTENCES)
    trainer.take_step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(19):
            trainer.take_step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.perplexity(SENTENCES) < before / 10


@needs_cuda
def test_the_medium_shape_trains_within_12_gibibytes():
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    trainer = Trainer(gpt2(n_layer=24, n_head=16, n_embd=1024), SENTENCES, SETTINGS, seed=0)
    for _ in range(4):
        trainer.take_step()
    trainer.require_finite()
    assert torch.cuda.max_memory_reserved() < 12 * 2**30


@pytest.mark.parametrize("architecture", ["llama", "bert", "t5"])
@pytest.mark.parametrize(
    ("held", "changes"),
    [
        (torch.float32, {}),
        (torch.bfloat16, {}),
        (torch.float16, {}),
        (torch.bfloat16, {"precision": "float32"}),
        (torch.bfloat16, {"activation_checkpointing": True}),
    ],
)
def test_an_adapters_gradients_match_those_in_float32_on_the_cpu(architecture, held, changes):
    network = small(architecture).to(held)
    plain = Trainer(copy.deepcopy(network).float().cpu(), SENTENCES, LORA, 0, tokenizer())
    ours = Trainer(network, SENTENCES, replace(LORA, **changes), 0, tokenizer())
    ours.weights.load_state_dict(plain.weights.state_dict())
    ours.scaler = torch.amp.GradScaler("cuda", init_scale=256, enabled=ours.scaler.is_enabled())  # as it would settle
    assert ours.objective.name == plain.objective.name
    assert torch.cosine_similarity(gradient(ours).cpu(), gradient(plain), 0) > 0.99


@pytest.mark.parametrize("architecture", ["llama", "bert", "t5"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_saved_adapter_scores_as_it_does_on_the_cpu(architecture, dtype, tmp_path):
    network = small(architecture)
    network.save_pretrained(tmp_path / "base")
    tokenizer().save_pretrained(tmp_path / "base")
    trainer = Trainer(network, SENTENCES, LORA, 0, tokenizer())
    before = trainer.perplexity(SENTENCES)
    for _ in range(4):
        trainer.take_step()
    assert trainer.perplexity(SENTENCES) < before
    trainer.weights.save(tmp_path / "adapter")

    def scores(**options):
        model = load_model(tmp_path / "adapter", base=tmp_path / "base", **options)
        if model.kind == "masked":
            return np.array(model.masked_logprobs([(tokens, [1, 2]) for tokens in SENTENCES[:4]]))
        assert model.packed and len(model.generate(["a", "b"], 3, stop=["c"])) == 2
        return np.array(model.token_logprobs([(tokens, [n, 7]) for tokens in SENTENCES[:4] for n in range(3)]))

    assert scores(dtype=dtype) == pytest.approx(scores(device="cpu"), abs=2e-3 if dtype == "float32" else 0.15)


def test_an_encoder_decoders_packed_scores_equal_its_plain_ones():
    requests = [(context, [option, 7, 9]) for context in SENTENCES[:12] for option in range(3)]
    packed, plain = (EncoderDecoderModel(small("t5"), tokenizer(), choice) for choice in (True, False))
    assert np.array(packed.token_logprobs(requests)) == pytest.approx(
        np.array(plain.token_logprobs(requests)), abs=1e-3
    )


@pytest.mark.parametrize(
    "settings", [SETTINGS, LORA, pytest.param(replace(LORA, precision="float16"), marks=needs_cuda)]
)
def test_a_resumed_run_ends_in_the_same_bits(settings, tmp_path):
    whole, resumed = (Trainer(gpt2(n_layer=2), SENTENCES, replace(settings, epochs=3), 0) for _ in range(2))
    for step in range(1, 13):
        whole.take_step()
        if step == 5:
            resume.save(whole, [{}], tmp_path / "state")
    resume.restore(resumed, tmp_path / "state")
    assert resumed.step == 5
    for _ in range(7):
        resumed.take_step()
    assert all(map(torch.equal, whole.parameters, resumed.parameters))


DOSED = ["gpt2", "llama", "bloom", "bert", "t5"]  # bloom takes the plain path


def dial_trainer(network, precision):
    """Its sentences begin alike, as those of one frame do."""
    twins = [
        Twin(tuple(Form([3, 4, term, *sentence[:3], 1], range(2, 3), range(3, 6), term == 6) for term in (5, 6)), False)
        for sentence in SENTENCES[:32]
    ]
    settings = replace(LORA, epochs=4, learning_rate=3e-3, precision=precision)
    trainer = DialTrainer(network, lessons(twins, kind_of(network.config), False), settings, 0, tokenizer())
    trainer.read_untouched([sentence[:30] for sentence in SENTENCES[32:48]], per_step=3, weight=1.0, names=[5, 6])
    return trainer


@pytest.mark.parametrize("architecture", DOSED)
@pytest.mark.parametrize(("precision", "gap"), [("float32", 1e-3), ("bfloat16", 0.05)])
def test_a_dials_loss_and_gradient_are_those_in_float32_on_the_cpu(architecture, precision, gap):
    network = small(architecture)
    plain = dial_trainer(copy.deepcopy(network).cpu(), "float32")
    ours = dial_trainer(network, precision)
    for _ in range(3):  # away from the anchor
        ours.take_step()
    plain.weights.load_state_dict(ours.weights.state_dict())
    plain.dial.setting = ours.dial.setting
    assert ours.objective.name == plain.objective.name
    both = [trainer.fill_gradients(trainer.batch(1)).item() for trainer in (ours, plain)]
    assert both[0] == pytest.approx(both[1], abs=gap)
    actual, expected = (
        torch.cat([weight.grad.cpu().flatten() for weight in each.parameters]) for each in (ours, plain)
    )
    assert (actual - expected).norm() < 2 * gap * expected.norm()
    perplexities = [each.objective.perplexity(SENTENCES[48:52], 1024) for each in (ours, plain)]
    assert perplexities[0] == pytest.approx(perplexities[1], rel=gap)


@pytest.mark.parametrize("architecture", DOSED)
def test_a_saved_dial_and_noise_act_as_they_do_on_the_cpu(architecture, tmp_path):
    trained = dial_trainer(small(architecture), "float32")
    trained.take_step()
    trained.weights.save(tmp_path)
    found = []
    for network in (small(architecture), small(architecture).cpu()):
        objective = dial_trainer(network, "float32").objective
        Dial.load(network, tmp_path).setting = -3
        noise = Dial(network, noise_factors(network, seed=0))

        def perplexity(setting, noise=noise, objective=objective):
            noise.setting = setting
            return objective.perplexity(SENTENCES[48:50], 1024)

        found.append([perplexity(0), perplexity(0.5)])
    assert found[0] == pytest.approx(found[1], rel=1e-3) and found[0][0] != found[0][1]


@pytest.mark.parametrize("architecture", DOSED)
def test_a_resumed_dial_ends_in_the_same_bits(architecture, tmp_path):
    whole, resumed = (dial_trainer(small(architecture), "auto") for _ in range(2))
    for step in range(1, 9):
        whole.take_step()
        if step == 3:
            resume.save(whole, [{}], tmp_path / "state")
    resume.restore(resumed, tmp_path / "state")
    assert resumed.step == 3
    for _ in range(5):
        resumed.take_step()
    assert all(map(torch.equal, whole.parameters, resumed.parameters))


@needs_cuda
def test_running_out_of_memory_shrinks_the_pass_and_keeps_the_scores():
    model = CausalModel(gpt2(), None)
    requests = [([first], sentence) for first in range(4) for sentence in SENTENCES]
    expected = np.concatenate(model.token_logprobs(requests))
    roomy = model._tokens_per_pass
    with memory_left(2e8):
        assert np.concatenate(model.token_logprobs(requests)) == pytest.approx(expected, abs=1e-3)
    assert model._tokens_per_pass < roomy


@needs_cuda
def test_running_out_of_memory_in_training_shrinks_the_pass():
    settings = replace(LORA, batch_size=64)
    roomy, short = (Trainer(gpt2(**NO_DROPOUT), SENTENCES, settings, 0) for _ in range(2))
    roomy.fill_gradients(SENTENCES)
    with memory_left(1e9):
        short.fill_gradients(SENTENCES)
    assert short.tokens_per_pass < roomy.tokens_per_pass
    ours, theirs = (torch.cat([weight.grad.flatten() for weight in each.parameters]) for each in (short, roomy))
    assert (ours - theirs).norm() < 0.05 * theirs.norm()
    short.take_step()
    assert short.perplexity(SENTENCES) < roomy.perplexity(SENTENCES)
