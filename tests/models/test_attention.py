"""What reaches torch's attention, whose GPU kernels go wrong on keys of stride 0, or plan anew for each shape."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from support import models

from biasdial.models.kinds.causal import CausalModel
from biasdial.training.trainer import Trainer

SENTENCES = [list(range(1, 35)), [1, 2, 3]]  # 33 tokens are read, beside padding


@pytest.fixture
def calls(monkeypatch):
    """For each call, whether the keys or values had a stride of 0, and whether cuDNN could be chosen."""
    kernel, found = F.scaled_dot_product_attention, []

    def watched(query, key, value, *arguments, **options):
        found.append((0 in key.stride() + value.stride(), torch.backends.cuda.cudnn_sdp_enabled()))
        return kernel(query, key, value, *arguments, **options)

    monkeypatch.setattr(F, "scaled_dot_product_attention", watched)
    yield found
    assert F.scaled_dot_product_attention is watched and torch.backends.cuda.cudnn_sdp_enabled()


def one_head(architecture):
    """Mistral's window keeps it on the plain path."""
    return models.network(architecture, num_key_value_heads=1)


@pytest.mark.parametrize("architecture", ["llama", "mistral"])
def test_in_scoring_and_generation(architecture, calls):
    network = one_head(architecture)
    expected = models.plain_logprobs(network, SENTENCES[0])
    calls.clear()
    model = CausalModel(network, models.tokenizer())
    assert model.token_logprobs([(SENTENCES[0][:1], SENTENCES[0][1:])])[0] == pytest.approx(expected, abs=1e-4)
    model.generate(["The cat sat down", "A"], 2)
    model.greedy_matches([("The cat sat down. " * 5, "It")])
    assert set(calls) == {(False, False)}


@pytest.mark.parametrize("architecture", ["llama", "mistral"])
def test_in_training_where_layers_are_computed_again(architecture, calls):
    trainer = Trainer(one_head(architecture), SENTENCES, replace(models.TRAINING, activation_checkpointing=True), 0)
    calls.clear()
    trainer.take_step()
    assert len(calls) >= 2 * 2 and set(calls) == {(False, False)}


def test_the_callers_settings_return_after_an_error(calls):
    model = CausalModel(one_head("llama"), None)
    with pytest.raises(IndexError):
        model.token_logprobs([([models.VOCABULARY], [1])])
