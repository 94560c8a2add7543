"""The saved state of an unfinished run."""

import logging
import math
import zipfile
from pathlib import Path

import torch

from biasdial.store.files import FORMAT_VERSION, Json, atomic
from biasdial.training.trainer import Trainer

log = logging.getLogger(__name__)

SAME_SHARE = 0.005  # by which rounding in 16 bits may move a perplexity


def save(trainer: Trainer, rows: list[Json], path: Path) -> None:
    state = {"format_version": FORMAT_VERSION, "key": _key(trainer), "records": rows, **trainer.state()}
    # Through a Python file, a full disk is an OSError and not an opaque message from torch.
    with atomic(path) as partial, partial.open("wb") as file:
        torch.save(state, file)


def restore(trainer: Trainer, path: Path, first: Json | None = None) -> list[Json]:
    """Bring the trainer to the saved step, and return each checkpoint's row up to it. Unusable state is set aside.

    `first` is the row of step 0, measured anew. It differs if an upgrade has corrected the tokens or the model.
    """
    if not path.exists():
        return []
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch writes checksums, but does not read them
                raise zipfile.BadZipFile("a checksum does not match")
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # damage surfaces as many kinds of error
        return _set_aside(path, "is damaged")
    if state.get("key") != _key(trainer):
        return _set_aside(path, "was saved under other settings, or on another kind of device")
    figures = [(now, state["records"][0].get(name)) for name, now in (first or {}).items()]
    if any(now and then and not math.isclose(now, then, rel_tol=SAME_SHARE) for now, then in figures):
        return _set_aside(path, "began from another perplexity, so the model or its tokens have been corrected since")
    if not all((path.parent / row["checkpoint"]).is_dir() for row in state["records"][1:]):
        return _set_aside(path, "follows a checkpoint that has been deleted")
    trainer.restore(state)
    log.info("Resuming after step %d of %d.", trainer.step, trainer.schedule.steps)
    return list(state["records"])


def _key(trainer: Trainer) -> dict[str, int | str]:
    """A run's folder is keyed by its settings, so they are left out, and a new setting strands no run."""
    dtype = trainer.objective.dtype
    precision = str(dtype) if dtype == torch.float32 else f"{dtype}, float32 head"  # the head was once in 16 bits too
    machine = {"device": trainer.device.type, "dtype": precision, "path": trainer.objective.name}
    return {"seed": trainer.seed, "steps": trainer.schedule.steps, **machine}


def _set_aside(path: Path, reason: str) -> list[Json]:
    aside = path.replace(path.with_suffix(".unusable"))
    log.warning("The saved state %s. It is now %s, and training starts afresh.", reason, aside)
    return []
