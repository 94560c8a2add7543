"""The machine's cores and GPUs, found without torch, and claiming a GPU for one job."""

import itertools
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from biasdial.messages.errors import UserError
from biasdial.models.gpus import visible_gpus
from biasdial.store.files import locked

log = logging.getLogger(__name__)

SHARE_CORES = "BIASDIAL_SHARE_CORES"  # the variable that lets the workflow run small models side by side


def host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def expects_gpu(device: str) -> bool:
    return device == "cuda" or (device == "auto" and bool(visible_gpus()))


def require_usable_gpu() -> None:
    """Asked of torch in a process of its own, so that this one stays small and holds no GPU."""
    question = "from biasdial.models.devices import gpu_problem; print(gpu_problem() or '')"
    if problem := subprocess.check_output([sys.executable, "-c", question], text=True).strip():
        raise UserError(problem)


@contextmanager
def claimed_gpu() -> Iterator[None]:
    """Wait for a GPU that no other job holds, and hide the rest. Snakemake counts GPUs but assigns none."""
    # Slurm numbers each allocation's GPUs from 0, so allocations must not share locks.
    folder = Path(tempfile.gettempdir(), f"biasdial-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}")
    gpus = visible_gpus()
    for tried, gpu in enumerate(itertools.cycle(gpus)):
        if tried == len(gpus):
            log.info("Waiting for a free GPU.")
        with suppress(Timeout), locked(folder / gpu.replace("/", "-")).acquire(timeout=0.1):
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            yield
            return
    yield
