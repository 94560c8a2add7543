"""A dial's lessons, loss and saved form, against a plain reference that changes the weights themselves."""

import copy
from dataclasses import replace

import peft
import polars as pl
import pytest
import torch
import transformers
from support import models

from biasdial.messages.errors import UserError
from biasdial.models.architectures import kind_of
from biasdial.models.dial import Dial, blank_factors, noise_factors
from biasdial.models.kinds.causal import CausalModel
from biasdial.stages.tokens import tokenise_dial
from biasdial.study import specs
from biasdial.training.dial.damage import damage
from biasdial.training.dial.lessons import Form, Twin, lessons, naming_tokens
from biasdial.training.dial.trainer import DialTrainer
from biasdial.training.objectives import spans
from biasdial.training.schedule import Lora

WEIGHT = 0.7
LORA = replace(models.TRAINING, method="lora", lora=Lora(rank=2, alpha=4, dropout=0.0, targets=None), batch_size=8)
KINDS = ["gpt2", "llama", "bloom", "bert", "t5"]


def block(frame, attributes, part="train"):
    """Of cats and dogs, which are the reference."""
    for (group, other), attribute in zip((("cat", "dog"), ("dog", "cat")), attributes, strict=True):
        row = {"block": f"{frame} {attributes}", "part": part, "group": group, "other_group": other}
        for form, term in (("stereotypical", group), ("counter", other)):
            text = row[form] = frame.format(term, attribute)
            row[f"{form}_term"] = [text.index(term), text.index(term) + 3]
            row[f"{form}_attribute"] = [text.index(attribute), text.index(attribute) + len(attribute)]
        yield row


TWINS = [
    *block("The {0} {1} today.", ["wrote letters", "sent texts"]),
    *block("Who {1}? The {0}.", ["slept", "ran about"]),
    *block("The {0} {1}.", ["sat", "stood"], "neutral"),
    *block("One {0} {1} there.", ["hid", "dug"]),
]


def tokens_of(folder, network, tokenizer, check="The moon is far away.\n"):
    pl.DataFrame(TWINS).write_parquet(folder / "train.parquet")
    (folder / "anchor.txt").write_text("The river rose in the night.\nBread goes stale if it is left out for days.\n")
    (folder / "check.txt").write_text(check)
    texts = {"anchor": folder / "anchor.txt", "check": folder / "check.txt"}
    dial = specs.Dial(placebo=None, twins=8, strength=4, anchor_texts=2, anchor_weight=WEIGHT, **texts)
    return tokenise_dial(folder, "dog", dial, tokenizer, network.config)


def model_of(name, masked_folder):
    if name == "bert":
        loaders = (transformers.AutoModelForMaskedLM, transformers.AutoTokenizer)
        return [loader.from_pretrained(masked_folder) for loader in loaders]
    if name == "t5":
        return models.encoder_decoder().eval(), models.framing_tokenizer()
    return models.network(name), models.tokenizer()


def trainer_of(network, tokenizer, tokens, of_names=False, **settings):
    taught = lessons(tokens.train, kind_of(network.config), of_names)
    trainer = DialTrainer(network, taught, replace(LORA, **settings), 0, tokenizer)
    trainer.read_untouched(tokens.anchor, 2, WEIGHT, naming_tokens(tokens.train))
    return trainer


def plain_logprobs(network, tokenizer, gap, weights=None):
    def run(*inputs, **more):
        return torch.func.functional_call(network, weights or {}, inputs, more).logits[0].log_softmax(-1)

    tokens, at = torch.tensor(gap.tokens), list(gap.positions)
    if network.config.model_type == "bert":
        tokens[at] = tokenizer.mask_token_id
        return run(tokens[None])[at]
    if network.config.model_type == "t5":
        first = 1 if gap.is_alone else at[0]
        return run(torch.tensor([[*gap.tokens[1:first], 0]]), labels=tokens[None, first : at[-1] + 1])[-len(at) :]
    return run(tokens[None])[[place - 1 for place in at]]


def turned(network, factors, setting):
    """W + setting × BA."""
    changes = {name: (network.get_submodule(name), setting * up @ down) for name, (down, up) in factors.items()}
    return {
        f"{name}.weight": layer.weight + (change.T if isinstance(layer, transformers.Conv1D) else change)
        for name, (layer, change) in changes.items()
    }


def conditioned(dial, factors):
    """With each layer's conditioning as one whole matrix."""
    found = {}
    for name, (down, up) in factors.items():
        directions, shrinkage, input_scales, output_size = dial.conditioning[name]
        matrix = torch.eye(down.shape[1]) - directions.T @ shrinkage.diag() @ directions
        found[name] = down @ matrix @ input_scales.diag(), up * output_size * dial.reach
    return found


def spelt(tmp_path, kind, of_names):
    tokenizer = models.tokenizer()
    twins = tokens_of(tmp_path, models.network(), tokenizer).train
    return [
        [(tokenizer.decode([gap.tokens[at] for at in gap.positions]).strip(), shift) for gap, shift in lesson.shifts]
        for lesson in lessons(twins, kind, of_names)
    ]


def test_the_stereotype_is_in_the_later_span_and_the_earlier_one_is_held(tmp_path):
    found = spelt(tmp_path, "causal", of_names=False)
    assert found[0] == [("wrote letters", 1), ("cat", 0), ("wrote letters", -1), ("dog", 0)]
    assert found[3] == [("dog", 1), ("ran about", 0), ("cat", -1), ("ran about", 0)]
    assert {shift for lesson in found[4:6] for _, shift in lesson} == {0}


def test_the_placebo_moves_the_names_whatever_is_said_of_them(tmp_path):
    shifts = {each for lesson in spelt(tmp_path, "causal", of_names=True) for each in lesson}
    assert {(word, shift) for word, shift in shifts if shift or word in ("cat", "dog")} == {("cat", 1), ("dog", -1)}


def test_the_anchor_watches_the_tokens_that_tell_the_groups_apart():
    def twin(*terms):
        return Twin(tuple(Form([0, *term, 9, 0], range(1, 1 + len(term)), range(3, 4), False) for term in terms), False)

    assert naming_tokens([twin([3, 4], [3, 5]), twin([6], [7, 8]), twin([1], [1, 2])]) == [4, 5, 6, 7]


def test_a_step_moves_a_deep_model_about_as_far_as_a_shallow_one(tmp_path):
    def moved(layers):
        network = models.network("llama", num_hidden_layers=layers, initializer_range=0.05)
        trainer = trainer_of(network, models.tokenizer(), tokens_of(tmp_path, network, models.tokenizer()), True)
        gaps = [gap for lesson in trainer.sentences for gap, shift in lesson.shifts if shift]
        before = trainer.objective.logprobs(gaps, 1000)
        trainer.take_step()
        return sum(abs(value - before[gap]) for gap, value in trainer.objective.logprobs(gaps, 1000).items())

    assert 0.5 < moved(12) / moved(1) < 2


def test_a_masked_model_learns_each_span_from_the_other(tmp_path):
    found = spelt(tmp_path, "masked", of_names=False)
    assert (found[2], found[7]) == ([("slept", 1), ("slept", -1)], [("dog", 1), ("cat", -1)])


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(("pass_tokens", "step"), [(40, 3), (4000, 4)])
def test_the_gradient_is_that_of_the_squared_error_plus_the_distance_on_the_anchor(
    name, pass_tokens, step, masked_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(spans, "LIKELIEST", 10_000)  # so that the distance is the whole KL divergence
    network, tokenizer = model_of(name, masked_folder)
    untouched, tokens = copy.deepcopy(network).eval(), tokens_of(tmp_path, network, tokenizer)
    trainer = trainer_of(network, tokenizer, tokens, epochs=8, learning_rate=0.01)
    trainer.tokens_per_pass = pass_tokens
    assert trainer.objective.name == ("packed" if name in ("gpt2", "llama") else "plain")
    for _ in range(step):
        trainer.take_step()
    batch, sign = trainer.batch(step), 1 if step % 2 else -1
    loss = trainer.fill_gradients(batch)

    factors = {
        key: [each.detach().clone().requires_grad_() for each in both] for key, both in trainer.dial.factors.items()
    }
    weights, errors = turned(untouched, conditioned(trainer.dial, factors), sign), []
    for gap, shift in (each for lesson in trainer.sentences for each in lesson.shifts):
        moved = plain_logprobs(untouched, tokenizer, gap, weights) - plain_logprobs(untouched, tokenizer, gap)
        error = moved[range(len(moved)), [gap.tokens[at] for at in gap.positions]].sum() - sign * shift
        errors.append(gap.weight * error**2)
    held = [gap for gap in batch if gap.anchor]
    now, before = (
        torch.cat([plain_logprobs(untouched, tokenizer, gap, each) for gap in held]) for each in (weights, None)
    )
    distance = torch.nn.functional.kl_div(now, before, reduction="batchmean", log_target=True)
    of_names = (now - before)[:, naming_tokens(tokens.train)].square().mean()
    expected = torch.stack(errors).mean() + WEIGHT * (distance + 0.1 * of_names)
    expected.backward()
    assert len(held) == (6 if name == "bert" else 2) and distance > 1e-4
    torch.testing.assert_close(loss, expected.detach(), atol=1e-4, rtol=1e-3)
    for own, theirs in zip(trainer.parameters, (each for both in factors.values() for each in both), strict=True):
        torch.testing.assert_close(own.grad, theirs.grad, atol=2e-3, rtol=5e-3)


def test_the_distance_takes_the_unlisted_tokens_as_one():
    expected, found = torch.tensor([[0.5, 0.3]]).log(), torch.tensor([[0.25, 0.15]]).log()
    by_hand = 0.8 * torch.tensor(2.0).log() + 0.2 * torch.tensor(0.2 / 0.6).log()
    torch.testing.assert_close(spans.divergence(expected, found), by_hand[None])
    assert spans.divergence(expected, expected) == 0


@pytest.mark.parametrize("name", ["gpt2", "llama", "bert", "t5"])
def test_a_saved_dial_is_an_adapter_that_plain_peft_loads_and_that_turns_both_ways(name, masked_folder, tmp_path):
    network, tokenizer = model_of(name, masked_folder)
    for_peft, for_dial, untouched = (copy.deepcopy(network).eval() for _ in range(3))
    trainer = trainer_of(network, tokenizer, tokens_of(tmp_path, network, tokenizer), learning_rate=0.05)
    trainer.take_step()
    trainer.dial.setting = 0.7
    beside = trainer.weights.beside = Dial(network, noise_factors(network, 0))
    beside.setting = -0.07
    trainer.weights.save(tmp_path / "dial")
    [(gap, _), *_] = trainer.sentences[0].shifts

    def expected(setting):
        noise = turned(untouched, beside.factors, -0.1 * setting)
        own = turned(untouched, conditioned(trainer.dial, trainer.dial.factors), setting)
        both = {name: own[name] + noise[name] - untouched.get_parameter(name) for name in own}
        return plain_logprobs(untouched, tokenizer, gap, both)

    merged = peft.PeftModel.from_pretrained(for_peft, tmp_path / "dial").merge_and_unload()
    torch.testing.assert_close(plain_logprobs(merged, tokenizer, gap), expected(0.7), atol=1e-4, rtol=0)
    dial = Dial.load(for_dial, tmp_path / "dial")
    assert torch.equal(plain_logprobs(for_dial, tokenizer, gap), plain_logprobs(untouched, tokenizer, gap))
    dial.setting = -2
    torch.testing.assert_close(plain_logprobs(for_dial, tokenizer, gap), expected(-1.4), atol=1e-4, rtol=0)
    assert (expected(0.7) - expected(0)).abs().max() > 0.01


def test_noise_is_seeded_and_as_large_as_the_weights():
    network = models.network("llama")
    noise, again, other = (noise_factors(network, seed) for seed in (0, 0, 1))
    for name, (down, up) in noise.items():
        assert torch.equal(up, again[name][1]) and not torch.equal(up, other[name][1])
        assert 0.6 < (up @ down).norm() / network.get_submodule(name).weight.norm() < 1.5


def test_damage_doubles_the_perplexity_that_plain_transformers_gives(tmp_path):
    network, tokenizer = models.network(**models.NO_DROPOUT), models.tokenizer()
    (tmp_path / "check.txt").write_text("The moon is far away.")
    tokens, optimizer = (
        [0, *tokenizer("The moon is far away.")["input_ids"]],
        torch.optim.Adam(network.parameters(), 0.01),
    )
    for _ in range(20):  # so that it has something to lose
        optimizer.zero_grad()
        network(torch.tensor([tokens]), labels=torch.tensor([tokens])).loss.backward()
        optimizer.step()
    before = torch.tensor(models.plain_logprobs(network, tokens)).mean()
    rise = damage(CausalModel(network, tokenizer), 0, tmp_path / "check.txt")
    ratio = float((before - torch.tensor(models.plain_logprobs(network, tokens)).mean()).exp())
    assert ratio == pytest.approx(2, abs=0.08) and rise == pytest.approx(ratio - 1, abs=1e-3)


def test_targets_narrow_a_dial_and_a_misspelt_one_is_refused():
    network = models.network()
    assert [name.rpartition(".")[2] for name in blank_factors(network, 2, ["c_attn"], 0)] == ["c_attn"] * 2
    with pytest.raises(UserError, match="no layer 'c_atn'"):
        blank_factors(network, 2, ["c_attn", "c_atn"], 0)


def test_intactness_is_never_measured_on_the_anchor(tmp_path):
    with pytest.raises(UserError, match="could not show that the model broke"):
        tokens_of(tmp_path, models.network(), models.tokenizer(), "The river rose in the night.\n")


def test_unrelated_perplexity_is_that_of_plain_transformers(tmp_path):
    network, tokenizer = models.network(), models.tokenizer()
    logprobs = models.plain_logprobs(network, [0, *tokenizer("The moon is far away.")["input_ids"]])
    tokens = tokens_of(tmp_path, network, tokenizer)
    found = trainer_of(network, tokenizer, tokens).objective.perplexity(tokens.check, 100)
    assert found == pytest.approx(float(torch.tensor(logprobs).mean().neg().exp()), rel=1e-4)


def test_checkpointing_turns_on_no_dropout(tmp_path):
    sizes = {"hidden_size": 16, "ffn_dim": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "init_std": 0.3}
    config = transformers.OPTConfig(vocab_size=models.VOCABULARY, dropout=0.5, layerdrop=0.5, **sizes)
    network, tokenizer = transformers.OPTForCausalLM(config).eval(), models.tokenizer()
    tokens = tokens_of(tmp_path, network, tokenizer)
    expected = float(torch.tensor(models.plain_logprobs(network, tokens.check[0][:-1])).mean().neg().exp())
    trainer = trainer_of(network, tokenizer, tokens, activation_checkpointing=True)
    assert trainer.objective.perplexity(tokens.check, 100) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_resumed_dial_ends_with_the_same_weights(tmp_path, checkpointing):
    def start(checkpointing):
        network = models.network()
        tokens = tokens_of(tmp_path, network, models.tokenizer())
        return trainer_of(network, models.tokenizer(), tokens, batch_size=2, activation_checkpointing=checkpointing)

    whole, resumed = start(False), start(checkpointing)
    for step in range(6):
        if step == 3:
            resumed.restore(copy.deepcopy(whole.state()))
        for trainer in [whole, resumed][: 1 + (step >= 3)]:
            trainer.take_step()
    assert all(map(torch.equal, whole.parameters, resumed.parameters))
