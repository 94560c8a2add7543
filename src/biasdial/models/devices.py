"""Choosing a device and a precision, and setting the process up for speed."""

import ctypes
import logging
import os
import platform
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch

from biasdial.messages.errors import UserError, first_line, unknown
from biasdial.models.gpus import visible_gpus

log = logging.getLogger(__name__)

DTYPES = {name: getattr(torch, name) for name in ("float32", "bfloat16", "float16")}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # glibc's mallopt parameters
FEWEST_TOKENS_PER_PASS = 16
Result = TypeVar("Result")


def choose_device(name: str = "auto") -> torch.device:
    kind = name.partition(":")[0]
    if name == "auto":
        problem = gpu_problem()
        if problem and visible_gpus():
            log.warning("Going on without the GPU. %s", problem)
        name = "cuda" if not problem else "mps" if torch.backends.mps.is_available() else "cpu"
    elif kind not in ("cuda", "mps", "cpu"):
        raise unknown("device", name, ["auto", "cuda", "mps", "cpu"])
    elif kind == "cuda" and (problem := gpu_problem(name)):
        raise UserError(problem)
    elif kind == "mps" and not torch.backends.mps.is_available():
        raise UserError(f"The device is set to {name}, but torch finds none here. Set it to auto or cpu.")
    return torch.device(name)


def gpu_problem(device: str = "cuda") -> str | None:
    """Why torch cannot compute on the GPU, and the remedy. This starts CUDA, so set CUDA_VISIBLE_DEVICES first."""
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            torch.cuda.is_available()  # warns of an old driver, but is true for a card that the build lacks code for
            torch.ones(1, device=device).add(1).item()
            return None
        except Exception as error:  # torch raises several unrelated kinds
            said = " ".join([first_line(error), *(str(warning.message) for warning in warned)])
    if not torch.backends.cuda.is_built():
        problem = "it is a CPU-only build. Install a CUDA build of torch"
    elif old := re.search(r"too old \(found version (\d+)(\d\d)\d\)", said):  # 12080 stands for CUDA 12.8
        problem = f"the NVIDIA driver is too old, with CUDA {old[1]}.{int(old[2])} and not {torch.version.cuda}. "
        problem += "Update the driver, or install a build of torch for an older CUDA"
    elif "no kernel image" in said:
        problem = f"it does not support the card, {torch.cuda.get_device_name(device)}. Install a build that does"
    else:
        problem = f"{said.rstrip('.')}. Check that nvidia-smi lists the GPU, and that it is free"
    return f"torch {torch.__version__} cannot use the GPU: {problem}. `device: cpu` (or --device cpu) runs on the CPU."


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an error of its own for it."""
    said = re.search("out of memory|can't allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError) or (isinstance(error, RuntimeError) and bool(said))


def within_memory(
    work: Callable[[int], Result], size: int, fewest: int = FEWEST_TOKENS_PER_PASS, unit: str = "tokens"
) -> tuple[Result, int]:
    """Call `work` with the size of a pass, halved whenever memory runs out. Also returns the size that fitted."""
    while True:
        try:
            return work(size), size
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if size <= fewest:
                raise UserError(
                    "The device runs out of memory even on one text at a time. Choose dtype bfloat16, a smaller model, "
                    "or a device with more memory. For a study, `biasdial plan` lists settings that need less."
                ) from error
            size //= 2
            log.warning("Out of memory: going on with %d %s a pass.", size, unit)


@contextmanager
def plain_arithmetic(device: torch.device) -> Iterator[None]:
    """Clear of what a caller's training loop may have switched on: gradients, autocast or another default dtype."""
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.no_grad(), torch.autocast(device.type, enabled=False), torch.random.fork_rng([]):
            yield
    finally:
        torch.set_default_dtype(usual)


def choose_precision(name: str, device: torch.device, weights: torch.dtype = torch.float32) -> torch.dtype:
    """The type that training computes in. The weights that are trained are float32 whatever it is."""
    if device.type != "cuda":
        if name == "float16":
            raise UserError("training.precision: float16 needs a CUDA device. Set it to auto or bfloat16.")
        return torch.bfloat16 if name == "bfloat16" else torch.float32
    if name == "auto":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bfloat16 and weights != torch.float16 else torch.float16
    return DTYPES[name]


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    if device.type != "cpu":
        return device.type
    cpu_info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*:(.*)", cpu_info.read_text() if cpu_info.exists() else "")
    return f"cpu ({found[1].strip() if found else platform.machine()}, {torch.get_num_threads()} threads)"


def tokens_per_pass(device: torch.device) -> int:
    """How many tokens go through the network at once: enough to fill the device, and no more."""
    if device.type != "cuda":
        return 1024
    return max(1024, total_memory(device) // (6 * 2**30) * 1024)


def total_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def keep_freed_memory() -> None:
    """Stop glibc from handing large tensors back to the kernel, which would zero them again each step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
