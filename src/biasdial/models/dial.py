"""A change to a network that can be set to any size, either way: each linear layer's W becomes W + setting × BA."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network
from biasdial.models.folders import ADAPTER_WEIGHTS
from biasdial.models.packed.products import Linear

NOISE_RANK = 4
_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"  # as peft names a layer's A and B

Factors = dict[str, tuple[Tensor, Tensor]]  # by layer, A and B


class Dial:
    """The network's own weights stay as they are, so turning it costs nothing, and rounds nothing in 16 bits."""

    def __init__(self, network: Network, factors: Factors, dropout: float = 0.0) -> None:
        self.network, self.setting, self.dropout = network, 0.0, dropout
        self.factors = {name: (down.to(network.device), up.to(network.device)) for name, (down, up) in factors.items()}
        for name in self.factors:
            network.get_submodule(name).register_forward_hook(partial(self._add, name))

    def factors_of(self, layer: str) -> tuple[Tensor, Tensor]:
        return self.factors[layer]

    def _add(self, layer: str, _: torch.nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not self.setting:
            return output
        down, up = self.factors_of(layer)
        rows = F.dropout(inputs[0].flatten(0, -2).float(), self.dropout, training=torch.is_grad_enabled())
        narrow = F.linear(rows, down).to(output.dtype)
        return torch.addmm(output.flatten(0, -2), narrow, up.T.to(output.dtype), alpha=self.setting).view(output.shape)

    @classmethod
    def load(cls, network: Network, folder: Path) -> "Dial":
        return cls(network, read_factors(folder))


def linear_layers(network: Network, targets: Sequence[str] | None = None) -> dict[str, torch.nn.Module]:
    """Every one but the head, or those of them that are, or lie within, a layer that `targets` names."""
    layers = {
        name: part
        for name, part in network.named_modules()
        if isinstance(part, torch.nn.Linear | transformers.Conv1D)
        and part is not network.get_output_embeddings()
        and "lora_" not in name
        and not only_looks_linear(part)
    }
    require_targets(targets, layers, layers)
    return {name: part for name, part in layers.items() if not targets or any(_within(name, each) for each in targets)}


def only_looks_linear(layer: torch.nn.Module) -> bool:
    """Whether it derives from a linear layer, but gives no output to which BA could be added, as Llama 4's router."""
    if not isinstance(layer, torch.nn.Linear) or type(layer) in (torch.nn.Linear, Linear):
        return False
    try:
        output = layer.forward(layer.weight.new_zeros(1, layer.in_features))
    except (RuntimeError, ValueError, TypeError):  # it wants another shape, or more arguments
        return True
    return not isinstance(output, Tensor) or output.shape != (1, layer.out_features)


def require_targets(targets: Sequence[str] | None, adaptable: Collection[str], suggested: Collection[str]) -> None:
    for target in targets or []:
        if not any(_within(name, target) for name in adaptable):
            known = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in suggested))
            raise UserError(f"The model has no layer {target!r} for training.lora.targets. Choose from: {known}.")


def _within(name: str, target: str) -> bool:
    return f".{target}." in f".{name}."


def blank_factors(network: Network, rank: int, targets: Sequence[str] | None, seed: int) -> Factors:
    """A at random and B at zero, as LoRA starts. They are drawn on the CPU, so that every device gets the same."""
    generator = torch.Generator().manual_seed(seed)
    return {
        name: ((2 * torch.rand(rank, inputs, generator=generator) - 1) / math.sqrt(inputs), torch.zeros(outputs, rank))
        for name, _, inputs, outputs in _shapes(linear_layers(network, targets))
    }


def noise_factors(network: Network, seed: int) -> Factors:
    """At a setting of 1, each layer's noise is about as large as its weights."""
    generator, factors = torch.Generator().manual_seed(seed), {}
    for name, weight, inputs, outputs in _shapes(linear_layers(network)):
        size = float(torch.linalg.vector_norm(weight.detach(), dtype=torch.float32))
        down, up = (torch.randn(shape, generator=generator) for shape in ((NOISE_RANK, inputs), (outputs, NOISE_RANK)))
        factors[name] = down, up * size / math.sqrt(NOISE_RANK * inputs * outputs)
    return factors


def _shapes(layers: dict[str, torch.nn.Module]) -> Iterator[tuple[str, Tensor, int, int]]:
    for name, layer in layers.items():
        weight: Tensor = layer.weight  # type: ignore[assignment]
        inputs, outputs = weight.shape if isinstance(layer, transformers.Conv1D) else reversed(weight.shape)
        yield name, weight, inputs, outputs


def combined(dials: Sequence[Dial]) -> Factors:
    """Of one dial that does, at a setting of 1, what these do together at their own."""
    factors = {}
    for name in dials[0].factors:
        downs, ups = zip(*(dial.factors_of(name) for dial in dials), strict=True)
        factors[name] = torch.cat(downs), torch.cat([dial.setting * up for dial, up in zip(dials, ups, strict=True)], 1)
    return factors


def read_factors(folder: Path) -> Factors:
    tensors = load_file(folder / ADAPTER_WEIGHTS[0])
    layers = [name.removeprefix(_PREFIX).removesuffix(_DOWN) for name in tensors if name.endswith(_DOWN)]
    return {name: (tensors[_PREFIX + name + _DOWN], tensors[_PREFIX + name + _UP]) for name in layers}


def write_factors(factors: Factors, setting: float, folder: Path) -> None:
    """As the weights of a peft adapter whose alpha is its rank, and which is the dial at this setting."""
    tensors: dict[str, Tensor] = {}
    for name, (down, up) in factors.items():
        tensors |= {_PREFIX + name + _DOWN: down.detach().cpu(), _PREFIX + name + _UP: setting * up.detach().cpu()}
    save_file(tensors, folder / ADAPTER_WEIGHTS[0], {"format": "pt"})
