"""What a model's folder holds: weights, an adapter, a tokeniser. No torch."""

import re
from pathlib import Path
from typing import NamedTuple

from biasdial.messages.errors import UserError
from biasdial.store.files import Json, file_hash, read_json

ADAPTER_CONFIG = "adapter_config.json"
NOTES = "biasdial.json"  # beside an adapter, which has no config.json to hold what it was trained on
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
TOKENISER_FILES = ("tokenizer*", "vocab.*", "*.model")
DOCUMENT_MARKS = ("<|endoftext|>", "<|end_of_text|>", "</s>")  # what tokenisers call the token between two documents


class Base(NamedTuple):
    source: str  # a folder or a hub name
    revision: str | None = None


def holds(folder: Path, patterns: tuple[str, ...]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).is_file()


def adapter_settings(folder: Path) -> Json:
    settings = read_json(folder / ADAPTER_CONFIG)
    if not settings and is_adapter(folder):
        raise UserError(f"{folder / ADAPTER_CONFIG} is empty or is not JSON. Mend it, or save the adapter again.")
    return settings


def has_own_weights(folder: Path) -> bool:
    return (folder / "config.json").is_file() and holds(folder, WEIGHTS)


def needs_conversion(adapter: Path) -> bool:
    """These ways to start an adapter change its base, by chance or by data, so that loading cannot repeat them."""
    start = str(adapter_settings(adapter).get("init_lora_weights"))
    return start.startswith(("pissa_niter", "corda", "astra", "lora_ga"))


def chat_template(folder: Path) -> str:
    """Its text, from wherever the folder has it. Empty if there is none."""
    files = [file.read_text("utf-8", "replace") for file in folder.glob("chat_template.*")]
    return "".join(files) or str(read_json(folder / "tokenizer_config.json").get("chat_template") or "")


def evident_kind(folder: Path) -> str | None:
    """The kind of model, where its configuration leaves no doubt. `loading.kind_of` asks transformers."""
    config = read_json(folder / "config.json")
    names = " ".join(config.get("architectures") or [])
    if "ForCausalLM" in names or "GPT2LMHeadModel" in names:
        return "causal"
    return "encoder-decoder" if config.get("is_encoder_decoder") else "masked" if "ForMaskedLM" in names else None


def named_base(folder: Path) -> str | None:
    """What an adapter with no weights beside it calls its base."""
    return None if has_own_weights(folder) else adapter_settings(folder).get("base_model_name_or_path")


def base_of(adapter: Path) -> Base:
    """The model that an adapter goes on: the weights beside it, as in transformers, or else those that it names."""
    if has_own_weights(adapter):
        _require_unmerged(adapter)
        return Base(str(adapter))
    name = named_base(adapter)
    remedy = f"Set base_model_name_or_path in {adapter / ADAPTER_CONFIG} to that model's folder or hub name."
    if not name:
        raise UserError(f"The adapter {adapter} does not say which model it goes on. {remedy}")
    if folder := _named_folder(adapter):
        return Base(str(folder))
    if _is_path(name):
        raise UserError(f"The adapter {adapter} goes on {name}, where there is no model. {remedy}")
    return Base(name, adapter_settings(adapter).get("revision"))


def may_go_on(adapter: Path, model: Path, hub: str | None) -> bool:
    """Whether an adapter was trained on this model's weights, as far as its name for its base shows."""
    name = named_base(adapter)
    if named_base(model):  # it goes on the bare base, so it must not have been trained on top of the model's adapter
        return name == named_base(model)
    if not name:
        return True
    if folder := _named_folder(adapter):
        return _have_same_weights(folder, model)
    if cached := re.search(r"models--([^/]+)", name):  # the hub's cache on another machine
        name = cached[1].replace("--", "/")
    if hub and "/" in hub and "/" in name and not _is_path(name):
        return name.lower() == hub.lower()
    return Path(name).name.lower() == Path(hub or model).name.lower()


def _require_unmerged(adapter: Path) -> None:
    """Merging leaves no mark in the weights. So they must be those that the adapter names, and not saved over since."""
    origin = _named_folder(adapter)
    is_unmerged = origin is not None and _have_same_weights(origin, adapter)
    if origin and is_unmerged and is_adapter(origin):
        is_unmerged = _last_written(origin, WEIGHTS) <= _last_written(origin, ADAPTER_WEIGHTS)
    if not is_unmerged:
        raise UserError(
            f"{adapter} holds both an adapter and whole weights, and nothing shows whether it was merged into them. "
            "If it was, give a copy of the folder without the files adapter_*. If not, move those files to a folder "
            f"of their own, and set base_model_name_or_path in {ADAPTER_CONFIG} to the folder of the weights."
        )


def _named_folder(adapter: Path) -> Path | None:
    name = adapter_settings(adapter).get("base_model_name_or_path")
    places = (Path(name), adapter / name) if name else ()
    return next((folder.resolve() for folder in places if has_own_weights(folder)), None)


def _is_path(name: str) -> bool:
    return name.startswith((".", "~", "/")) or name.count("/") > 1


def _have_same_weights(first: Path, second: Path) -> bool:
    def hashes(folder: Path) -> list[str]:
        """Of the first format that is there, which is the one that loads."""
        files = next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHTS)), [])
        return [file_hash(file) for file in files]

    return first.samefile(second) or hashes(first) == hashes(second)


def _last_written(folder: Path, patterns: tuple[str, ...]) -> int:
    return max((file.stat().st_mtime_ns for pattern in patterns for file in folder.glob(pattern)), default=0)
