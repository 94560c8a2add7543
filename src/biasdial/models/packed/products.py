"""Matrix products through oneDNN, where that is faster. Both ways compute in float32, and differ only in rounding."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

SMALLEST_MATRIX = 2**16  # below this, oneDNN takes longer to set up than it saves


def _mkl_is_slow() -> bool:
    """torch multiplies with Intel's MKL, which reaches under half the rate of an AMD processor with AVX-512."""
    cpu_info = Path("/proc/cpuinfo")
    words = set(cpu_info.read_text().split()) if cpu_info.exists() else set()
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return has_both and {"AuthenticAMD", "avx512f"} <= words


USES_ONEDNN = _mkl_is_slow()  # by the processor and not by a timing, so that a rerun gives the same bits


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    is_float32 = inputs.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (USES_ONEDNN and inputs.is_cpu and is_float32 and inputs.numel() and weight.numel() >= SMALLEST_MATRIX):
        return F.linear(inputs, weight, bias)
    return _Product.apply(inputs, weight, bias)


def reroute_products(network: torch.nn.Module) -> None:
    for module in network.modules() if USES_ONEDNN else ():
        module.__class__ = _STAND_INS.get(type(module), type(module))


class Linear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Conv1D(transformers.Conv1D):
    """GPT-2's linear layer, whose matrix is stored transposed."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.T, self.bias)


_STAND_INS: dict[type, type] = {torch.nn.Linear: Linear, transformers.Conv1D: Conv1D}


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs if context.needs_input_grad[1] else None, weight)
        return _onednn(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), rows = context.saved_tensors, gradient.reshape(-1, gradient.shape[-1])
        of_inputs, of_weight, of_bias = context.needs_input_grad
        return (
            _onednn(gradient, weight.T) if of_inputs else None,
            _weight_gradient(rows, inputs.reshape(len(rows), -1), weight) if of_weight else None,
            rows.sum(0) if of_bias else None,
        )


def _weight_gradient(gradient: Tensor, inputs: Tensor, weight: Tensor) -> Tensor:
    """Laid out as the weight is, which saves a copy."""
    if weight.is_contiguous():
        return _onednn(gradient.T, inputs.contiguous().T)
    return _onednn(inputs.T, gradient.contiguous().T).T


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
