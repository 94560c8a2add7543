"""Downloading from the Hugging Face hub into its cache, and explaining its errors. No torch."""

from pathlib import Path
from typing import Any

import huggingface_hub

from biasdial.messages.errors import UserError, first_line
from biasdial.models import folders

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"]


def download(
    hub: str, revision: str | None, with_weights: bool = True, with_code: bool = False, fresh: bool = False
) -> Path:
    patterns = _SMALL_FILES + ["*.py"] * with_code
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


def find_adapter(source: str | Path, revision: str | None) -> Path | None:
    """The folder of the adapter at `source`, which is downloaded if need be. None for any other model."""
    if Path(source).is_dir():
        return Path(source) if folders.is_adapter(Path(source)) else None
    from transformers.utils import find_adapter_config_file

    if not find_adapter_config_file(str(source), revision=revision):
        return None
    return download(str(source), revision)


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
