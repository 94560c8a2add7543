"""Untrained models of real shapes, and random sentences for them, for a machine with no network."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import settings
import tokenizers
import torch
import transformers

from biasdial.models.architectures import FAMILIES, kind_of
from biasdial.models.devices import DTYPES
from biasdial.models.packed.layers import fuse_activations
from biasdial.models.packed.products import reroute_products
from biasdial.training.schedule import Lora

TRAINING = replace(settings.TRAINING, lora=Lora(rank=8, alpha=16, dropout=0.0, targets=None))
WORDS = 200 if settings.REHEARSAL else 30_000  # which every shape's vocabulary has
_WORDS = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<end>": 0, "<mask>": 1, "a": 2}, "a"))
TOKENIZER = transformers.PreTrainedTokenizerFast(tokenizer_object=_WORDS, eos_token="<end>", mask_token="<mask>")


def _llama(vocabulary: int, width: int, inner: int, layers: int, heads: int, key_heads: int, tied: bool) -> Any:
    sizes = {"vocab_size": vocabulary, "hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers}
    attention = {"num_attention_heads": heads, "num_key_value_heads": key_heads}
    return transformers.LlamaConfig(**sizes, **attention, tie_word_embeddings=tied)


_FLAN = {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0}
SHAPES = {
    "gpt2": transformers.GPT2Config(),
    "gpt2-medium": transformers.GPT2Config(n_layer=24, n_head=16, n_embd=1024),
    "SmolLM2-135M": _llama(49152, 576, 1536, 30, 9, 3, tied=True),
    "SmolLM2-360M": _llama(49152, 960, 2560, 32, 15, 5, tied=True),
    "Llama-3-8B": _llama(128256, 4096, 14336, 32, 32, 8, tied=False),
    "bert-base": transformers.BertConfig(),
    "flan-t5-base": transformers.T5Config(d_model=768, d_ff=2048, num_layers=12, num_heads=12, **_FLAN),
}


def _shrunk(config: Any) -> Any:
    small = {"vocab_size": WORDS, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "head_dim": 16}
    small |= {"num_key_value_heads": 1, "intermediate_size": 64, "d_ff": 64, "num_decoder_layers": 2}
    shrunk = copy.deepcopy(config)
    shrunk.update({name: size for name, size in small.items() if hasattr(config, name)})
    return shrunk


def network(name: str, device: torch.device, dtype: str = "float32", fused: bool = True) -> Any:
    config = _shrunk(SHAPES[name]) if settings.REHEARSAL else copy.deepcopy(SHAPES[name])
    torch.manual_seed(0)
    with device:
        built = FAMILIES[kind_of(config)].from_config(config, dtype=DTYPES[dtype]).eval()
    if fused:
        fuse_activations(built)
        reroute_products(built)
    return built


def sentences(count: int, shortest: int, longest: int) -> list[list[int]]:
    generator = np.random.default_rng(0)
    return [generator.integers(WORDS, size=n).tolist() for n in generator.integers(shortest, longest + 1, count)]


def corpus(count: int) -> list[list[int]]:
    """As long as BUG's sentences are in GPT-2's tokens, and with a few words common, so there is something to learn."""
    generator = np.random.default_rng(0)
    return [(generator.zipf(1.2, int(n) + 1) % WORDS).tolist() for n in generator.lognormal(np.log(32.5), 0.43, count)]
