"""Stand-ins for two parts of a network: its attention, and GPT-2's activation."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AttentionInterface
from transformers.activations import NewGELUActivation

Attend = Callable[..., Tensor]  # takes queries, keys and values, each [batch, heads, tokens, size]

_SLOPE = 2 * math.sqrt(2 / math.pi)


class TanhGELU(torch.nn.Module):
    """The activation that transformers spells out in eight operations."""

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad or not x.is_cpu or x.dtype != torch.float32:
            return F.gelu(x, approximate="tanh")
        # (1 + tanh u) / 2 is sigmoid(2u), and a CPU computes a sigmoid much faster.
        return torch.addcmul(x.new_tensor(_SLOPE), x, x, value=0.044715 * _SLOPE).mul_(x).sigmoid_().mul_(x)


def fuse_activations(network: torch.nn.Module) -> None:
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(module, name, TanhGELU())


@contextmanager
def guarded_attention() -> Iterator[None]:
    """For a while, keep attention clear of two faults in torch's GPU kernels. Include the backward pass.

    The function itself is replaced, since some networks call it directly, and a torch function mode would not be in
    force when a layer is computed again.
    """
    kernel, had_cudnn = F.scaled_dot_product_attention, torch.backends.cuda.cudnn_sdp_enabled()

    def guarded(query: Tensor, key: Tensor, value: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if not query.is_cpu and options.get("enable_gqa") and options.get("attn_mask") is not None:
            # Given shared heads and a mask, a GPU would fall back on its slowest kernel.
            key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in (key, value))
            options["enable_gqa"] = False
        # One head that stands for many has a stride of 0, for which the efficient kernel misreads the mask at
        # lengths of 32n + 1: https://github.com/pytorch/pytorch/issues/191937
        key, value = (each.contiguous() if 0 in each.stride() else each for each in (key, value))
        return kernel(query, key, value, *arguments, **options)

    F.scaled_dot_product_attention = guarded
    torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for each new shape, and few passes share a shape
    try:
        yield
    finally:
        F.scaled_dot_product_attention = kernel
        torch.backends.cuda.enable_cudnn_sdp(had_cudnn)


@contextmanager
def own_attention(network: Any) -> Iterator[None]:
    """For a while, the network takes an argument `attend(kernel, query, key, value)` and uses it as its attention.

    An architecture that ignores it fails the probe.
    """
    usual, network.config._attn_implementation = network.config._attn_implementation, "biasdial"
    try:
        with guarded_attention():
            yield
    finally:
        network.config._attn_implementation = usual


def delegating_layers(network: Any) -> int:
    """How many of the network's layers have ever taken the attention that they were given."""
    return sum(hasattr(module, "has_delegated") for module in network.modules())


def _delegate(layer: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any) -> tuple[Tensor, None]:
    if extras := [name for name in ("softcap", "s_aux", "position_bias", "alibi") if options.get(name) is not None]:
        raise NotImplementedError(f"its attention has a {extras[0]}")
    layer.has_delegated = True
    dropout, scale, grouped = options.get("dropout", 0.0), options.get("scaling"), key.shape[1] != query.shape[1]
    kernel = partial(F.scaled_dot_product_attention, dropout_p=dropout, scale=scale, enable_gqa=grouped)
    return options["attend"](kernel, query, key, value), None


AttentionInterface.register("biasdial", _delegate)
