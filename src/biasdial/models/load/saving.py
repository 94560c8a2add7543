"""Putting a model that is in memory on disk, for a study's jobs, which are other processes."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import constants
from safetensors.torch import save_file
from transformers import PreTrainedTokenizerBase

from biasdial.messages.errors import UserError, first_line, some
from biasdial.models import folders
from biasdial.models.architectures import Network, Tokenizer, text_length
from biasdial.models.devices import dtype_name, plain_arithmetic, total_memory
from biasdial.models.kinds.local import LocalModel
from biasdial.models.load.borrowing import borrow
from biasdial.models.load.network import load_network, load_tokenizer
from biasdial.models.packed.agreement import disagreement
from biasdial.models.packed.head import careful
from biasdial.store.files import atomic, digest, locked

CPU = torch.device("cpu")
NEWEST_SNAPSHOTS = 3  # transformers does not note which revision it loaded, and a cache may hold hundreds
# Settings that loading or a trainer changes, and that no score depends on.
_INCIDENTAL = {"_name_or_path", "architectures", "dtype", "pad_token_id", "transformers_version", "use_cache"}
_TRIAL_TEXT = "The people next door said that they would be late."
_REMEDY = "Fold the change into the weights, or use biasdial.score, which reads the model as it is."


def saved_copy(model: object, tokenizer: Tokenizer | None, folder: Path) -> Path | str:
    """The model's place under `folder`, where it is written only once. An adapter is kept apart from its base.

    A model that is still the one that was loaded is not written. It is then its folder, or NAME@REVISION on the hub.
    """
    if isinstance(model, LocalModel):
        model, own = model.lent or (model.network, model.tokenizer)
        tokenizer = own if tokenizer is None else tokenizer
    network, tokenizer = borrow(model, tokenizer)
    bare, _ = borrow(network, tokenizer)
    with plain_arithmetic(network.device):
        _require_no_steering(network, tokenizer)
        adapter = _adapter_name(bare)
        origin = _origin(bare, tokenizer)
        on_disk, public = origin or (_save_weights(bare, tokenizer, folder), None)
        place = _save_adapter(network, adapter, on_disk, public, folder) if adapter else on_disk
        _require_alike(network, tokenizer, place, on_disk)
    return f"{public.source}@{public.revision}" if public and not adapter else place


def require_shared(tokenizer: Tokenizer, models: Sequence[object]) -> None:
    """One that is given for several models may have been meant only for those that name none."""
    for model in models:
        try:
            own = model.tokenizer if isinstance(model, LocalModel) else borrow(model, None)[1]
        except UserError:  # it names none, or has a fault that saving it will report
            continue
        if isinstance(tokenizer, PreTrainedTokenizerBase) and own.get_vocab().items() - tokenizer.get_vocab().items():
            raise UserError(
                f"`tokenizer` is for every model in memory, and {own.name_or_path or 'one of them'} has another. Give "
                "each its own, as biasdial.load_model(model, tokenizer=tokenizer)."
            )


def _adapter_name(network: Network) -> str | None:
    """Also takes it off."""
    if not hasattr(network, "peft_config"):
        return None
    from biasdial.models.load.adapters import active_adapters, take_off

    names = sorted(active_adapters(network))
    if len(names) > 1:
        raise UserError(f"The adapters {some(names)} are active at once. Call merge_adapter(), or leave one active.")
    take_off(network, idle_only=False)
    network._hf_peft_config_loaded = False  # or transformers would save the adapter alone
    return names[0] if names else None


def _origin(network: Network, tokenizer: Tokenizer) -> tuple[Path, folders.Base | None] | None:
    """The folder that holds exactly this model, and its name on the hub. Nothing is downloaded to find out."""
    name = network.name_or_path
    if not name or 8 * network.num_parameters() > total_memory(CPU):
        return None
    is_folder = Path(name).is_dir()
    cached = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}").glob("snapshots/*")
    for place in [Path(name).resolve()] if is_folder else sorted(cached, key=os.path.getmtime)[-NEWEST_SNAPSHOTS:]:
        if folders.has_own_weights(place) and not folders.is_adapter(place) and _holds(place, network, tokenizer):
            return place, None if is_folder else folders.Base(name, place.name)
    return None


def _holds(place: Path, network: Network, tokenizer: Tokenizer) -> bool:
    try:
        stored, its_tokenizer = load_network(place, CPU), load_tokenizer(place)
    except UserError:  # a copy is then written, which is always right
        return False
    ours, theirs = network.state_dict(), stored.state_dict()
    return (
        ours.keys() == theirs.keys()
        and all(torch.equal(ours[name].cpu().to(each.dtype), each) for name, each in theirs.items())
        and _settings(network, tokenizer) == _settings(stored, its_tokenizer)
    )


def _settings(network: Network, tokenizer: Tokenizer) -> str:
    """All that decides a score, beside the weights."""
    config = {name: value for name, value in network.config.to_dict().items() if name not in _INCIDENTAL}
    backend = getattr(tokenizer, "backend_tokenizer", None)
    rules = json.loads(backend.to_str()) | {"padding": None, "truncation": None} if backend else tokenizer.get_vocab()
    marks = [getattr(tokenizer, f"{name}_token") for name in ("bos", "eos", "mask", "unk")]
    writing = getattr(network, "generation_config", None)
    ends = [getattr(writing, f"{name}_token_id", None) for name in ("bos", "eos", "decoder_start")]
    settings = [config, rules, marks, ends, tokenizer.chat_template, text_length(network.config, tokenizer)]
    return digest(json.dumps(settings, sort_keys=True, default=str))


def _save_weights(network: Network, tokenizer: Tokenizer, folder: Path) -> Path:
    def write(target: Path) -> None:
        try:
            network.save_pretrained(target)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"transformers cannot save the model: {first_line(error)} Mend that first.") from error
        tokenizer.save_pretrained(target)

    key = _digest(network.state_dict(), _settings(network, tokenizer))
    return _written_once(folder / key / f"{_name(network)}-in-memory", write)


def _save_adapter(network: Network, name: str, base: Path, public: folders.Base | None, folder: Path) -> Path:
    """Merged into weights of 16 bits, its small changes would be rounded away."""
    from biasdial.models.load.adapters import adapter_of

    config, tensors = adapter_of(network, name)
    near = Path("../..", base.relative_to(folder)) if base.is_relative_to(folder) else base  # so that `folder` can move
    config.base_model_name_or_path, config.revision = public or (str(near), None)
    settings = {key: sorted(value) if isinstance(value, set) else value for key, value in config.to_dict().items()}

    def write(target: Path) -> None:
        config.save_pretrained(target)
        save_file(tensors, target / folders.ADAPTER_WEIGHTS[0], {"format": "pt"})

    key = _digest(tensors, json.dumps(settings, sort_keys=True, default=str))
    return _written_once(folder / key / f"{_name(network)}-adapter", write)


def _name(network: Network) -> str:
    return Path(network.name_or_path).name or network.config.model_type


def _digest(tensors: Mapping[str, torch.Tensor], settings: str) -> str:
    found = hashlib.sha256(settings.encode())
    for name, tensor in sorted(tensors.items()):
        found.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        found.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return found.hexdigest()[:16]


def _written_once(place: Path, write: Callable[[Path], None]) -> Path:
    place.parent.mkdir(parents=True, exist_ok=True)
    with locked(place.parent / ".lock"):
        if not place.exists():
            with atomic(place) as unfinished:
                write(unfinished)
    return place.resolve()


def _require_no_steering(network: Network, tokenizer: Tokenizer) -> None:
    """Compared exactly, since in 16 bits a hook's effect could pass for rounding."""
    if any(part._forward_pre_hooks or part._forward_hooks for part in network.modules()):
        unhooked, _ = borrow(network, tokenizer)
        for part in unhooked.modules():
            part._forward_pre_hooks.clear()
            part._forward_hooks.clear()
        if not torch.equal(_logprobs(network, tokenizer), _logprobs(unhooked, tokenizer)):
            raise UserError(f"A hook changes this model's answers, and no saved copy can hold it. {_REMEDY}")


def _require_alike(network: Network, tokenizer: Tokenizer, place: Path, base: Path) -> None:
    is_running = type(network).__module__.startswith("transformers_modules")  # so the caller has trusted its code
    reopened = load_network(place, CPU, None, is_running, dtype_name(network.dtype), base)
    if gap := disagreement(network, partial(_logprobs, network, tokenizer), _logprobs(reopened, tokenizer)):
        raise UserError(
            f"A saved copy of this model gives other log-probabilities, by up to {gap:.2g}. Something acts on it that "
            f"is not saved, such as a swapped layer or a forward method of its own. {_REMEDY}"
        )


def _logprobs(network: Network, tokenizer: Tokenizer) -> torch.Tensor:
    ids = tokenizer(_TRIAL_TEXT)["input_ids"][: text_length(network.config, tokenizer)]
    names = ["input_ids", *["decoder_input_ids"] * bool(getattr(network.config, "is_encoder_decoder", False))]
    with careful(network):
        logits = network(**dict.fromkeys(names, torch.tensor([ids], device=network.device))).logits
    return logits.float().log_softmax(-1).cpu()
