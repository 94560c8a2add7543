"""Scoring and training on a pretend device, which refuses any tensor that was left on the CPU.

A device cannot be unregistered, so this file runs itself in a process of its own.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import models

from biasdial.models.architectures import kind_of
from biasdial.models.dial import Dial, noise_factors
from biasdial.models.load.network import load_network, load_tokenizer
from biasdial.models.load.opening import KINDS
from biasdial.training import resume
from biasdial.training.dial.lessons import Form, Twin, lessons
from biasdial.training.dial.trainer import DialTrainer
from biasdial.training.schedule import Lora
from biasdial.training.trainer import Trainer

LORA = replace(models.TRAINING, method="lora", lora=Lora(rank=2, alpha=4, dropout=0.0, targets=None))
SENTENCES = [[2, *range(5, 5 + length), 3] for length in (4, 5, 5)]
# Two blocks, so that an encoder reads some words. Adam would magnify the rounding of a gradient that should be 0.
TWINS = [Twin(tuple(Form([2, 9, term, 7, 8, 3], range(2, 3), range(3, 5), term == 6) for term in (5, 6)), False)] * 4


@pytest.mark.slow
@pytest.mark.long
def test_nothing_is_left_on_the_cpu_and_the_numbers_are_the_cpus(tmp_path):
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[1])])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    done = subprocess.run([sys.executable, __file__, tmp_path], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def scores(network, tokenizer, _):
    model = KINDS[kind_of(network.config)](network, tokenizer)
    if model.kind == "masked":
        return model.masked_logprobs([(tokens, [1, 2]) for tokens in SENTENCES])
    texts = [("the cat", " sat"), ("the cat", " ran off")]
    written = model.generate(["the cat", "a"], 2, stop=["."])
    return [model.packed, *model.loglikelihood(texts), *model.greedy_matches(texts[:1]), *map(len, written)]


def train(trainer, folder):
    """A step, and another after resuming."""
    trainer.take_step()
    resume.save(trainer, [{}], folder / "state")
    assert resume.restore(trainer, folder / "state")
    trainer.take_step()
    trainer.weights.save(folder / "trained")
    return trainer.objective.name == "packed"


def in_full(network, tokenizer, folder, settings=models.TRAINING):
    trainer = Trainer(network, SENTENCES, settings, 0, tokenizer)
    return [train(trainer, folder), trainer.perplexity(SENTENCES)]


def by_lora(network, tokenizer, folder):
    return in_full(network, tokenizer, folder, LORA)


def as_a_dial(network, tokenizer, folder):
    trainer = DialTrainer(network, lessons(TWINS, kind_of(network.config), False), LORA, 0, tokenizer)
    trainer.read_untouched(SENTENCES, per_step=1, weight=1.0, names=[5, 6])
    is_packed = train(trainer, folder)
    Dial.load(network, folder / "trained").setting = 2
    Dial(network, noise_factors(network, seed=0)).setting = 0.1
    return [is_packed, trainer.objective.perplexity(SENTENCES[:1], 64)]


def main(folder):
    from support.pretend import DEVICE

    with pytest.raises(RuntimeError, match="left on the CPU"):
        torch.ones(2, device=DEVICE) + torch.ones(2)
    packed, plain = (
        models.save(models.network(name, num_hidden_layers=1), folder / name) for name in ("llama", "bloom")
    )
    masked, t5 = models.save_masked(folder / "bert"), models.save_t5(folder / "t5")
    for source in (packed, plain, masked, t5):
        for work in (scores, in_full, by_lora, as_a_dial):
            print(source.name, work.__name__, file=sys.stderr)
            networks = [load_network(source, device) for device in (DEVICE, torch.device("cpu"))]
            networks[0].tie_weights()  # a move to a real device keeps them tied
            found = [work(network, load_tokenizer(source), folder) for network in networks]
            np.testing.assert_allclose(*found, rtol=1e-4)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
