"""Putting a model on disk, from the Hugging Face hub or a folder. Few need torch for that."""

import json
import math
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

import huggingface_hub

from biasdial.messages.errors import UserError, first_line
from biasdial.models import folders
from biasdial.store.files import atomic

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]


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
    patterns = _SMALL_FILES + (["*.py"] if trust_remote_code else [])
    source = Path(path) if path else _download(str(hub), revision, patterns, not untrained, fresh)
    if not (source / "config.json").is_file() and not folders.is_adapter(source):
        raise UserError(f"{source} holds no config.json. Give the folder that save_pretrained wrote.")
    if untrained:
        from biasdial.models.load.building import save_untrained

        save_untrained(source, target, untrained, trust_remote_code)
    elif hub:
        _link(source, target)
    return source.name if hub else None, count_parameters(target if untrained or hub else source)


def find_adapter(source: str | Path, revision: str | None) -> Path | None:
    """The folder of the adapter at `source`, which is downloaded if need be. None for any other model."""
    if Path(source).is_dir():
        return Path(source) if folders.is_adapter(Path(source)) else None
    from transformers.utils import find_adapter_config_file

    if not find_adapter_config_file(str(source), revision=revision):
        return None
    return _download(str(source), revision, _SMALL_FILES, with_weights=True, fresh=False)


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


def hub_remedy(name: str, error: BaseException) -> str:
    """What to do about an error from the hub, however deeply a library has wrapped it."""
    response = getattr(error, "response", None)
    status, code = (response.status_code, response.headers.get("X-Error-Code")) if response is not None else (0, None)
    access = f"accept its terms at https://huggingface.co/{name}, and log in with `hf auth login` or set HF_TOKEN."
    if code == "GatedRepo":
        return f"The model is gated: {access}"
    if code == "RepoNotFound" or status in (401, 403):  # the hub answers for a private model as for none
        return f"Either the name is misspelt, or the model is private or gated: then {access}"
    if cause := error.__cause__ or error.__context__:
        return hub_remedy(name, cause)
    return "Check the name, the revision and the network, or give the path of a local folder that holds the model."


def _download(hub: str, revision: str | None, patterns: list[str], with_weights: bool, fresh: bool) -> Path:
    options: dict[str, Any] = {"revision": revision, "ignore_patterns": ["*/*"], "force_download": fresh}
    # The older format is fetched only where the newer is absent.
    for weights in zip(folders.WEIGHTS, folders.ADAPTER_WEIGHTS, strict=True) if with_weights else [()]:
        try:
            snapshot = Path(huggingface_hub.snapshot_download(hub, allow_patterns=[*patterns, *weights], **options))
        except Exception as error:  # the hub's errors and those of its HTTP client share no base class
            raise UserError(f"Cannot fetch the model {hub}: {first_line(error)} {hub_remedy(hub, error)}") from error
        if not weights or folders.holds(snapshot, weights):
            return snapshot
    raise UserError(f"The model {hub} has no weights for PyTorch. Choose another model or revision.")


def _link(snapshot: Path, target: Path) -> None:
    """Hard links where possible: they take no space, and outlive the hub's cache."""
    with atomic(target) as partial:
        partial.mkdir()
        for file in filter(Path.is_file, snapshot.iterdir()):
            try:
                os.link(file.resolve(), partial / file.name)
            except OSError:
                shutil.copyfile(file, partial / file.name)
