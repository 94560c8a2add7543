"""Format 1 keyed the saved state of an unfinished run by the repr of its whole schedule."""

import re
import zipfile
from pathlib import Path

from biasdial.store.files import RESUME_FILE, atomic
from biasdial.store.migrations.apart import apart
from biasdial.study.grid import Grid
from biasdial.training.schedule import Schedule

_KEY_ENDING = re.compile(rb"sentences=(\d+)\), (\d+), '(\w+)', (torch\.\w+), '([^']*)'\)")


def rekey_saved_states(grid: Grid) -> None:
    for run in grid.runs.values():
        if parts := _old_key(run.folder / RESUME_FILE):
            sentences, seed, device, dtype, path = parts
            steps = Schedule(run.spec.training, int(sentences)).steps
            key = {"seed": int(seed), "steps": steps, "device": device, "dtype": dtype, "path": path}
            apart(_rekey, run.folder / RESUME_FILE, key)


def _old_key(file: Path) -> list[str] | None:
    """None too if the file is damaged, which writing it again would hide from the trainer."""
    try:
        with zipfile.ZipFile(file) as archive:
            found = _KEY_ENDING.search(archive.read(next(name for name in archive.namelist() if name.endswith(".pkl"))))
            return [part.decode() for part in found.groups()] if found and not archive.testzip() else None
    except Exception:  # damage surfaces as many kinds of error
        return None


def _rekey(file: Path, key: dict[str, object]) -> None:
    import torch

    state = torch.load(file, map_location="cpu", weights_only=True)
    with atomic(file) as partial, partial.open("wb") as stream:
        torch.save(state | {"key": key}, stream)
