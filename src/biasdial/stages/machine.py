"""Taking a device for a job, and recording what the job ran on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
import transformers

from biasdial.messages.errors import UserError
from biasdial.models.devices import choose_device, describe, gpu_problem
from biasdial.store.files import Json
from biasdial.study.corrections import ROUNDS
from biasdial.study.hardware import claimed_gpu, expects_gpu

log = logging.getLogger(__name__)


def checked_device(name: str) -> torch.device:
    """A GPU that torch cannot use stops the job, which would otherwise crawl along on one CPU thread."""
    if expects_gpu(name) and (problem := gpu_problem()):
        raise UserError(problem)
    return choose_device(name)


@contextmanager
def own_device(name: str) -> Iterator[torch.device]:
    with claimed_gpu() if name in ("auto", "cuda") else nullcontext():
        device = checked_device(name)
        log.info("Device: %s.", describe(device))
        yield device


def ran_on(device: torch.device, dtype: str, precision: str, path: str) -> Json:
    """`dtype` is that of the weights, and `precision` that of the arithmetic."""
    versions = {"torch": torch.__version__, "transformers": transformers.__version__, "corrections": max(ROUNDS)}
    return {"device": describe(device), "dtype": dtype, "precision": precision, "path": path, **versions}
