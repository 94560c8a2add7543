"""Timing a stretch of work, and counting the arithmetic that its linear layers do."""

import gc
import resource
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from biasdial.models.packed.products import linear


class Meter:
    def __init__(self, network: torch.nn.Module) -> None:
        self.flops = 0
        for module in network.modules():
            if isinstance(module, torch.nn.Linear | Conv1D):
                module.register_forward_hook(self._count)
        self.start()

    def _count(self, module: Any, arguments: tuple[torch.Tensor, ...], _: Any) -> None:
        # The backward pass costs a forward one for the inputs, and another for weights that train.
        passes = 2 + module.weight.requires_grad if torch.is_grad_enabled() else 1
        self.flops += 2 * passes * module.weight.numel() * arguments[0].shape[:-1].numel()

    def start(self) -> None:
        self.flops, self._started = 0, time.perf_counter()

    def fastest(self, work: Callable[[], list[float]], repeats: int) -> dict[str, Any]:
        """The best of several runs of `work`, which returns scores."""
        results = []
        for _ in range(repeats):
            self.start()
            results.append(self.stop(scores=work()))
        return min(results, key=lambda result: result["seconds"])

    def stop(self, **extra: Any) -> dict[str, Any]:
        return {"seconds": time.perf_counter() - self._started, "flops": self.flops, "peak": peak_bytes(), **extra}


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def forget_gpu_memory() -> None:
    """Give back what earlier work held, and count the peak from here."""
    if torch.cuda.is_available():
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def matmul_rate() -> float:
    """Floating-point operations a second on a large float32 product, by the faster library, as the best of 15."""
    left, right = torch.randn(2, 2048, 2048)
    seconds = []
    for _ in range(15):
        started = time.perf_counter()
        linear(left, right)
        seconds.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(seconds)
