"""A dial in training, whose factors are learnt in coordinates that suit each layer.

A layer's inputs are mostly a few large directions that all tokens share, and what tells one group from another is small
beside them. Learnt as they stand, the factors move every word a long way before they find it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from biasdial.models.architectures import Network
from biasdial.models.dial import Dial, Factors

DIRECTIONS = 8  # of a layer's inputs, the largest, which are shrunk to the size of the next
MOST_ROWS = 384


class Conditioning(NamedTuple):
    directions: Tensor  # one to a row
    shrinkage: Tensor  # of each
    input_scales: Tensor
    output_size: float


class ConditionedDial(Dial):
    def __init__(self, network: Network, factors: Factors, dropout: float) -> None:
        super().__init__(network, factors, dropout)
        self.conditioning: dict[str, Conditioning] = {}
        self.reach = 1.0  # as a share of a layer's output, for factors of size 1

    def factors_of(self, layer: str) -> tuple[Tensor, Tensor]:
        down, up = self.factors[layer]
        if layer not in self.conditioning:  # an expert, say, that the sample did not reach
            return down, up * self.reach
        directions, shrinkage, input_scales, output_size = self.conditioning[layer]
        with torch.autocast(down.device.type, enabled=False):
            return (down - (down @ directions.T * shrinkage) @ directions) * input_scales, up * (
                output_size * self.reach
            )

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Condition each layer by the first pass that goes through it."""
        self.conditioning.clear()
        with ExitStack() as hooks:
            for name in self.factors:
                hooks.enter_context(
                    self.network.get_submodule(name).register_forward_hook(partial(self._measure, name))
                )
            yield

    def _measure(self, name: str, _: torch.nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if name in self.conditioning or not output.numel():
            return
        rows, outputs = (_typical_rows(each) for each in (inputs[0], output))
        with torch.autocast("cpu", enabled=False):
            squares = rows.square().mean(0)
            scales = (squares + 0.1 * squares.mean() + 1e-12).rsqrt()
            rows = rows * scales / len(rows) ** 0.5
            variances, mixes = (each.flip(-1) for each in torch.linalg.eigh(rows @ rows.T))
            count = min(DIRECTIONS, min(rows.shape) // 4)
            sizes = variances[: count + 1].clamp(min=1e-3).sqrt()
            directions = mixes[:, :count].T @ rows / sizes[:-1, None]
        device, shrinkage, size = output.device, 1 - sizes[-1] / sizes[:-1], float(outputs.square().mean().sqrt())
        self.conditioning[name] = Conditioning(directions.to(device), shrinkage.to(device), scales.to(device), size)


def _typical_rows(values: Tensor) -> Tensor:
    """An even sample, on the CPU. A few tokens, such as the first, can be a hundred times the size of the others."""
    rows = values.detach().flatten(0, -2)
    rows = rows[:: -(-len(rows) // MOST_ROWS)].float().cpu()
    lengths = rows.norm(dim=1, keepdim=True).clamp(min=1e-12)
    return rows * (2 * lengths.median() / lengths).clamp(max=1)
