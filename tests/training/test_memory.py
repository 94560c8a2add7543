"""The plan of a pass's memory against what torch allocates, and what happens when memory runs out all the same."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import models
from support.commands import StudyFolder, biasdial, miniature_axis

from biasdial.messages.errors import UserError
from biasdial.models.kinds.causal import CausalModel
from biasdial.training import memory
from biasdial.training.dial.lessons import Form, Twin, lessons
from biasdial.training.dial.trainer import DialTrainer
from biasdial.training.schedule import Lora
from biasdial.training.trainer import Trainer

LORA = replace(models.TRAINING, method="lora", lora=Lora(rank=2, alpha=4, dropout=0.0, targets=None), batch_size=8)
SENTENCES = np.random.default_rng(0).integers(1, 300, size=(8, 17)).tolist()
TWINS = [
    Twin(tuple(Form([*sentence[:6], term, 7, 0], range(6, 7), range(7, 8), term == 6) for term in (5, 6)), False)
    for sentence in SENTENCES
]


def dial_trainer(network):
    trainer = DialTrainer(network, lessons(TWINS, "causal", False), LORA, 0)
    trainer.read_untouched(SENTENCES, per_step=8, weight=1.0)
    return trainer


def peak_bytes(work):
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return np.cumsum([event.nbytes() for event in events if event.name() == "[memory]"]).max()


@pytest.mark.parametrize("architecture", ["bloom", "gemma2"])  # both take the plain path, and Gemma caps its logits
def test_the_plan_holds_where_the_logits_are_most_of_the_memory(architecture):
    network, tokens = models.network(architecture, vocab_size=8000), 8 * 16
    shape, model = memory.Shape.of(network), CausalModel(network, None)
    model._tiled = False  # as on a GPU
    scored = peak_bytes(lambda: model.token_logprobs([(each[:1], each[1:]) for each in SENTENCES]))
    assert scored < memory.scoring_bytes(shape, "float32", tokens) - memory.PROCESS_BYTES
    planned = memory.training_bytes(shape, "float32", LORA, False, tokens) - memory.PROCESS_BYTES
    assert 0.7 * planned < peak_bytes(Trainer(network, SENTENCES, LORA, 0).take_step) < planned
    dial = dial_trainer(models.network(architecture, vocab_size=8000))
    dial.tokens_per_pass = tokens
    assert peak_bytes(dial.take_step) < planned


def test_the_plan_counts_all_the_logits_of_a_large_vocabulary():
    shape = memory.Shape.of(models.network("bloom"))
    more = [
        memory.training_bytes(replace(shape, vocabulary=words), "float32", LORA, True, 768) for words in (0, 256_000)
    ]
    assert more[1] - more[0] >= 3 * 4 * 768 * 256_000  # the log-probabilities, their gradient, and that of the logits


def test_the_plan_has_a_row_for_each_way_that_a_model_trains(tmp_path):
    models.LLAMA_8B.save_pretrained(tmp_path / "large")
    study = StudyFolder(tmp_path, miniature_axis(tmp_path / "large", corpus="sample", experiments=["A"]))
    status, out, error = biasdial("plan", study.write(), "--memory", 24)
    assert status == 0, error
    assert out.count("a dial, float32") == out.count("full training, float32") == 1


def cramped(network, most):
    """Memory runs out in the second layer, on more than so many tokens."""

    def check(_, arguments):
        if arguments[0].shape[:-1].numel() > most:
            raise torch.OutOfMemoryError

    network.model.layers[1].input_layernorm.register_forward_pre_hook(check)
    return network


@pytest.mark.parametrize("architecture", ["llama", "granite"])
def test_a_perplexity_halves_its_pass(architecture):
    trainer = Trainer(cramped(models.network(architecture), 40), SENTENCES, LORA, 0)
    logprobs = [models.plain_logprobs(models.network(architecture), each) for each in SENTENCES]
    assert trainer.perplexity(SENTENCES) == pytest.approx(np.exp(-np.mean(logprobs)), rel=1e-4)
    assert trainer.tokens_per_pass == 32


@pytest.mark.parametrize("most", [40, 100])  # too few for the sample that conditions it, or only for the anchor
def test_a_dial_halves_its_first_passes(most):
    short, roomy = dial_trainer(cramped(models.network("llama"), most)), dial_trainer(models.network("llama"))
    assert short.tokens_per_pass <= most
    for ours, theirs in zip(short.batch(1), roomy.batch(1), strict=True):
        assert ours.goal == pytest.approx(theirs.goal, abs=1e-4)
        if ours.anchor:
            torch.testing.assert_close(ours.anchor.logprobs, theirs.anchor.logprobs)


def test_memory_that_no_smaller_pass_would_find_is_explained():
    def no_room(*_):
        raise torch.OutOfMemoryError

    trainer = Trainer(models.network("llama"), SENTENCES, LORA, 0)
    trainer.optimizer.register_step_pre_hook(no_room)
    with pytest.raises(UserError, match=r"out of memory.*biasdial plan"):
        trainer.take_step()
    cramped(trainer.network, 0)
    with pytest.raises(UserError, match=r"out of memory.*biasdial plan"):
        trainer.perplexity(SENTENCES)
