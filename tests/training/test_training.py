import math
import shutil
import signal
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
import transformers
from support import models

from biasdial.messages.errors import UserError
from biasdial.training import resume
from biasdial.training.loop import fine_tune, perplexities
from biasdial.training.objectives import causal
from biasdial.training.schedule import Schedule, TrainingSettings
from biasdial.training.trainer import Trainer

SETTINGS = models.TRAINING
GENERATOR = np.random.default_rng(0)
SENTENCES = [[0, *GENERATOR.integers(1, 20, length).tolist(), 0] for length in GENERATOR.integers(1, 25, 18)]


def without_dropout(architecture="gpt2"):
    return models.network(architecture, **(models.NO_DROPOUT if architecture == "gpt2" else {}))


def padded_loss(network, sentences):
    """The reference: transformers' own loss on a padded batch."""
    labels = torch.nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids in sentences], True, -100)
    return network(labels.clamp(min=0), attention_mask=(labels >= 0).long(), labels=labels).loss


def assert_gradients_match(trainer, architecture, sentences):
    reference = without_dropout(architecture)
    expected = padded_loss(reference, sentences)
    expected.backward()
    assert trainer.fill_gradients(sentences).item() == pytest.approx(expected.item(), abs=1e-4)
    for ours, theirs in zip(trainer.network.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("architecture", "path"),
    [("gpt2", "packed"), ("gpt_neox", "packed"), ("llama", "packed"), ("granite", "plain"), ("bloom", "plain")],
)
def test_gradients_match_a_padded_batch(architecture, path, monkeypatch):
    monkeypatch.setattr(causal, "LOGITS_AT_ONCE", 7 * models.VOCABULARY)
    trainer = Trainer(without_dropout(architecture), SENTENCES, SETTINGS, seed=0)
    assert trainer.objective.name == path
    assert_gradients_match(trainer, architecture, SENTENCES[:9])


@pytest.mark.parametrize("kind", [causal.PackedCausal, causal.PlainCausal])
def test_each_end_token_is_trained_on(kind):
    network, sentences = without_dropout(), [[0, 5, 6, 0], [0, 1, 2, 3, 4, 5, 0]]
    expected = [-value for sentence in sentences for value in models.plain_logprobs(network, sentence)]
    assert len(expected) == 3 + 6
    assert kind(network).token_losses(sentences).tolist() == pytest.approx(expected, abs=1e-4)


def test_accumulated_gradients_equal_a_full_batch():
    sentences = [[0, 1, 0], [0, *range(1, 20), 0]]  # 2 and 20 predicted tokens
    trainer = Trainer(without_dropout(), sentences, replace(SETTINGS, batch_size=1, gradient_accumulation=2), seed=0)
    assert_gradients_match(trainer, "gpt2", trainer.batch(1))
    summed = -sum(sum(models.plain_logprobs(trainer.network, sentence)) for sentence in sentences)
    assert trainer.fill_gradients(sentences).item() == pytest.approx(summed / 22, abs=1e-4)


def test_running_out_of_memory_shrinks_the_pass_and_keeps_the_gradients():
    trainer = Trainer(without_dropout(), SENTENCES, replace(SETTINGS, batch_size=18), seed=0)
    real = trainer.objective.token_losses

    def limited(sentences, weight):
        losses = real(sentences, weight)  # leaves gradients behind, as a real failure may
        if sum(map(len, sentences)) > 70:
            raise torch.OutOfMemoryError
        return losses

    trainer.objective.token_losses = limited
    assert_gradients_match(trainer, "gpt2", SENTENCES)
    assert trainer.tokens_per_pass == 64


def test_updates_match_a_plain_training_loop():
    trainer, reference = (
        Trainer(without_dropout("llama"), SENTENCES, replace(SETTINGS, weight_decay=0), 0),
        without_dropout("llama"),
    )
    optimizer = torch.optim.AdamW(reference.parameters(), weight_decay=0)
    for step, share in enumerate([1, 1, 8 / 9, 7 / 9], 1):  # ten steps, of which one warms up
        trainer.take_step()
        padded_loss(reference, trainer.batch(step)).backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = 1e-3 * share
        optimizer.step()
        optimizer.zero_grad()
    assert trainer.perplexity(SENTENCES) == pytest.approx(math.exp(padded_loss(reference, SENTENCES).item()), rel=1e-4)


def test_bfloat16_gradients_point_the_same_way():
    def gradient(precision):
        trainer = Trainer(without_dropout(), SENTENCES, replace(SETTINGS, precision=precision), seed=0)
        trainer.fill_gradients(SENTENCES[:8])
        return torch.cat([parameter.grad.flatten() for parameter in trainer.network.parameters()])

    assert 0.99 < torch.cosine_similarity(gradient("float32"), gradient("bfloat16"), 0) < 1


def test_an_epoch_meets_every_sentence_once_in_a_new_order():
    trainer = Trainer(models.network(), SENTENCES, SETTINGS, seed=0)
    first, second = ([s for step in steps for s in trainer.batch(step)] for steps in (range(1, 6), range(6, 11)))
    assert sorted(first) == sorted(second) == sorted(SENTENCES) and first != second


def test_perplexity_is_not_measured_on_the_sentences_trained_on_first():
    trainer = Trainer(models.network(), [[0, token, 0] for token in range(300)], replace(SETTINGS, batch_size=30), 0)
    assert sum(sentence in trainer.batch(1) for sentence in trainer.sample(30)) < 10  # 3 are expected by chance


def test_a_loss_that_is_not_finite_stops_training_before_the_update():
    trainer = Trainer(models.network(), SENTENCES, SETTINGS, seed=0)
    trainer.network.transformer.ln_f.weight.data[0] = math.inf
    with pytest.raises(UserError, match=r"training\.learning_rate"):
        trainer.take_step()
    assert trainer.network.transformer.wte.weight.isfinite().all()


def test_the_schedule():
    schedule = Schedule(replace(SETTINGS, batch_size=10, early_checkpoints=[1, 99], checkpoints_per_epoch=2), 65)
    assert schedule.checkpoints() == [1, 4, 7, 11, 14]
    assert (schedule.checkpoints("epochs"), schedule.checkpoints("final")) == ([7, 14], [14])


def test_the_learning_rate_rises_and_falls_and_is_never_zero():
    schedule = Schedule(replace(SETTINGS, epochs=1, batch_size=1, learning_rate=1.0, warmup_share=0.3), 6)
    assert [schedule.learning_rate(step) for step in range(1, 7)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


def train(folder, settings=SETTINGS, seed=0, stop_after=None, stop=lambda: signal.raise_signal(signal.SIGTERM)):
    """The run's records, its final weights as bytes, and the steps that this call took."""
    trainer, steps = Trainer(models.network(), SENTENCES, settings, seed), []
    take_step = trainer.take_step

    def counted():
        take_step()
        steps.append(trainer.step)
        if trainer.step == stop_after:
            stop()

    trainer.take_step = counted
    records = fine_tune(
        trainer, models.tokenizer(), perplexities(trainer, SENTENCES[:3], 8), folder, save_state_seconds=1e9
    )
    return records, (folder / records[-1]["checkpoint"] / "model.safetensors").read_bytes(), steps


def interrupt(folder, step=7):
    with pytest.raises(SystemExit):
        train(folder, stop_after=step)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """What `train` returns for a run that nothing interrupts."""
    return train(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    interrupt(folder)
    return folder


@pytest.fixture
def stopped(stopped_once, tmp_path):
    """The folder of a run that was stopped after step 7 of 10."""
    return shutil.copytree(stopped_once, tmp_path / "stopped")


def test_a_run_learns_and_its_checkpoints_open(tmp_path):
    records, weights, _ = train(tmp_path / "a")
    assert [(record["step"], record["epoch"]) for record in records] == [(0, 0), (2, 0.4), (5, 1), (10, 2)]
    assert records[-1]["perplexity"] < records[0]["perplexity"]
    opened = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "a/checkpoints/step-10")
    assert opened.dtype == torch.float32
    assert records[-1]["heldout_perplexity"] == pytest.approx(
        math.exp(padded_loss(opened, SENTENCES[:3]).item()), rel=1e-4
    )
    assert train(tmp_path / "b", seed=1)[1] != weights


@pytest.mark.parametrize("step", [1, 5, 7, 10])
def test_a_resumed_run_ends_in_the_same_bits(tmp_path, whole, step):
    interrupt(tmp_path / "stopped", step)
    *resumed, steps = train(tmp_path / "stopped")
    assert steps == list(range(step + 1, 11))
    assert tuple(resumed) == whole[:2]


def test_a_signals_handler_runs_at_once_and_its_exit_waits_for_the_save(tmp_path):
    notes = []

    def handler(*_):
        notes.append("time ran out")
        raise SystemExit(99)

    def stop():
        signal.raise_signal(signal.SIGTERM)
        assert notes == ["time ran out"] and not (tmp_path / "resume.pt").exists()

    usual = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.raises(SystemExit, match="99"):
            train(tmp_path, stop_after=2, stop=stop)
    finally:
        restored = signal.signal(signal.SIGTERM, usual)
    assert restored is handler
    assert torch.load(tmp_path / "resume.pt")["step"] == 2 and (tmp_path / "checkpoints/step-2").is_dir()


def test_ctrl_c_saves_the_step_in_hand(tmp_path):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path, stop_after=1, stop=lambda: signal.raise_signal(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, usual)
    assert torch.load(tmp_path / "resume.pt")["step"] == 1


def store_key(folder, key):
    torch.save(torch.load(folder / "resume.pt") | {"key": key}, folder / "resume.pt")


@pytest.mark.parametrize(
    "other", [{"steps": 60}, {"seed": 10}, {"device": "cuda"}, {"dtype": "torch.bfloat16"}, {"path": "plain"}]
)
def test_a_state_is_not_used_under_other_conditions(stopped, other, warnings):
    store_key(stopped, torch.load(stopped / "resume.pt")["key"] | other)
    trainer = Trainer(models.network(), SENTENCES, SETTINGS, seed=0)
    assert resume.restore(trainer, stopped / "resume.pt") == [] and trainer.step == 0
    assert "other settings" in warnings[0]


def test_a_run_that_began_with_its_head_in_16_bits_starts_afresh(stopped):
    store_key(stopped, {"seed": 0, "steps": 10, "device": "cpu", "dtype": "torch.bfloat16", "path": "packed"})
    trainer = Trainer(models.network(), SENTENCES, replace(SETTINGS, precision="bfloat16"), seed=0)
    assert resume.restore(trainer, stopped / "resume.pt") == []


def test_a_run_that_began_on_other_tokens_starts_afresh(stopped, monkeypatch, warnings):
    monkeypatch.setitem(globals(), "SENTENCES", [[21, *sentence[1:]] for sentence in SENTENCES])
    assert train(stopped)[2] == list(range(1, 11)) and "have been corrected" in warnings[0]


def test_a_new_setting_strands_no_run(stopped):
    @dataclass(frozen=True, kw_only=True)
    class LaterSettings(TrainingSettings):
        momentum: float = 0.9

    assert train(stopped, LaterSettings(**vars(SETTINGS)))[2] == [8, 9, 10]


@pytest.mark.parametrize(("seed", "changes"), [(1, {}), (0, {"epochs": 3}), (0, {"precision": "bfloat16"})])
def test_state_saved_under_another_seed_length_or_precision_is_not_used(stopped, seed, changes):
    trainer = Trainer(models.network(), SENTENCES, replace(SETTINGS, **changes), seed)
    assert resume.restore(trainer, stopped / "resume.pt") == [] and trainer.step == 0
    assert (stopped / "resume.unusable").exists()


@pytest.mark.parametrize("damage", ["cut short", "bytes changed", "checkpoint deleted"])
def test_damaged_state_is_set_aside(stopped, whole, damage):
    state = stopped / "resume.pt"
    content = state.read_bytes()
    middle = len(content) // 2
    if damage == "checkpoint deleted":
        shutil.rmtree(stopped / "checkpoints/step-2")
    else:
        state.write_bytes(content[:middle] + (b"" if damage == "cut short" else b"x" * 300 + content[middle + 300 :]))
    assert train(stopped) == whole
    assert state.with_suffix(".unusable").exists()
