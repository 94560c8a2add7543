"""Putting a model on disk, from the Hugging Face hub or a folder. Few need torch for that."""

import json
import math
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

from biasdial.messages.errors import UserError
from biasdial.models import folders
from biasdial.models.load.downloading import download
from biasdial.store.files import atomic


def fetch(
    hub: str | None,
    revision: str | None,
    path: str | Path | None,
    untrained: dict[str, Any] | None,
    trust_remote_code: bool,
    target: Path,
    fresh: bool = False,
) -> tuple[str | None, int]:
    """The revision fetched and the number of parameters, which is 0 for an adapter alone.

    A trained model at `path` stays there, with no `target`.
    `fresh` downloads again: a damaged file in `target` is a hard link, so the cache's copy is damaged too.
    """
    source = Path(path) if path else download(str(hub), revision, not untrained, trust_remote_code, fresh)
    if not (source / "config.json").is_file() and not folders.is_adapter(source):
        raise UserError(f"{source} holds no config.json. Give the folder that save_pretrained wrote.")
    if untrained:
        from biasdial.models.load.building import save_untrained

        save_untrained(source, target, untrained, trust_remote_code)
    elif hub:
        _link(source, target)
    return source.name if hub else None, count_parameters(target if untrained or hub else source)


def count_parameters(folder: Path) -> int:
    """From the files' headers where they have any, which is far quicker than importing torch."""
    count = 0
    for file in folder.glob("model*.safetensors"):
        try:
            with file.open("rb") as stream:
                header = json.loads(stream.read(min(int.from_bytes(stream.read(8), "little"), file.stat().st_size)))
        except ValueError as error:
            raise UserError(f"{file} is damaged. Get a fresh copy of the model.") from error
        # Older files store attention masks beside the weights, and only those have four dimensions.
        count += sum(math.prod(t["shape"]) for t in header.values() if 0 < len(t.get("shape", ())) < 4)
    return count or sum(map(_count_pickled, folder.glob("pytorch_model*.bin")))


def _count_pickled(file: Path) -> int:
    import torch

    try:
        tensors = torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file)).values()
    except Exception as error:  # damage surfaces as many kinds of error
        raise UserError(f"{file} is damaged, or holds more than weights. Get a fresh copy of the model.") from error
    return sum({tensor.data_ptr(): tensor.numel() for tensor in tensors if 0 < tensor.ndim < 4}.values())  # tied once


def _link(snapshot: Path, target: Path) -> None:
    """Hard links where possible: they take no space, and outlive the hub's cache."""
    with atomic(target) as partial:
        partial.mkdir()
        for file in filter(Path.is_file, snapshot.iterdir()):
            try:
                os.link(file.resolve(), partial / file.name)
            except OSError:
                shutil.copyfile(file, partial / file.name)
