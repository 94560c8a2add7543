"""Writing files whose names depend on the study. One from an earlier run would pass for this one's, so it goes."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from biasdial.store.files import read_json, write_bytes, write_json

LISTING = ".written.json"


def write_listed(results: Path, files: dict[str, bytes], folders: Iterable[str]) -> list[Path]:
    """`files` are by path within the results. Each of the `folders` lists ours, so that a user's own files stay."""
    for name in folders:
        folder = results / name
        ours = [path.removeprefix(f"{name}/") for path in files if path.startswith(f"{name}/")]
        earlier = {path.removeprefix(f"{name}/") for path in read_json(folder / LISTING).get("files", [])}
        for stale in (folder / path for path in earlier - set(ours)):
            if stale.resolve().is_relative_to(folder.resolve()):
                stale.unlink(missing_ok=True)
                with contextlib.suppress(OSError):  # unless it still holds something
                    stale.parent.rmdir()
        if ours or earlier:
            write_json(folder / LISTING, {"files": ours})
    for path, content in files.items():
        write_bytes(results / path, content)
    return [results / path for path in files]
