"""Using a model that is in the caller's memory, without changing it.

Scoring switches a network's mode, attention, hooks and layers. So it gets a replica: modules and a configuration of
its own, around the caller's weights.
"""

import copy
from functools import lru_cache
from pathlib import Path
from types import MethodType
from typing import Any

import torch
from torch.nn import Module, Parameter
from transformers import GenerationConfig, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from biasdial.messages.errors import UserError, some
from biasdial.models.architectures import Network, Tokenizer
from biasdial.models.devices import DTYPES, dtype_name, plain_arithmetic
from biasdial.models.load.network import has_mistrals_fault, load_tokenizer, read_config, require_one_direction
from biasdial.models.packed.layers import fuse_activations
from biasdial.models.packed.products import reroute_products

SAVE_IT = "Save it with save_pretrained, and give that folder."
# What compiling, accelerate and an earlier scoring leave on a module.
_LEFT_BEHIND = ("_compiled_call_impl", "_hf_hook", "_old_forward", "_original_forward", "has_delegated")


def borrow(model: object, tokenizer: Tokenizer | None) -> tuple[Network, Tokenizer]:
    """Replicas of both, in evaluation mode and as `load_network` would prepare them."""
    original = _network_in(model)
    _require_whole(original)
    network = _replica(original, {}).eval()
    config = network.config
    config.update({"return_dict": True, "output_attentions": False, "output_hidden_states": False})
    config.architectures = [type(network).__name__]
    if config._attn_implementation not in ("sdpa", "eager"):  # the others take no mask of our own
        config._attn_implementation = "sdpa" if network._supports_sdpa else "eager"
    if hasattr(network, "peft_config"):
        from biasdial.models.load.adapters import take_off

        take_off(network, idle_only=True)
    if config.model_type == "rwkv":  # which rescales its weights in place when it is evaluated
        for weight in network.parameters():
            weight.data = weight.data.clone()
    fuse_activations(network)
    reroute_products(network)
    with plain_arithmetic(network.device):
        require_one_direction(network, type(network).__name__)
    return network, _tokenizer_for(network, tokenizer)


def _network_in(model: object) -> Network:
    """The transformers model under peft's, torch.compile's and the parallel wrappers."""
    network: Any = _unwrapped(model)
    if adapters := getattr(network, "peft_config", None):
        from biasdial.models.load.adapters import require_on_weights

        for name, config in adapters.items():
            require_on_weights(config, name)
        while type(network).__module__.startswith("peft.") and len(inner := list(network.children())) == 1:
            network = _unwrapped(inner[0])
    if not isinstance(network, PreTrainedModel):
        raise UserError(
            f"A {type(network).__name__} is not a model that biasdial can open. Give a transformers or peft model, "
            "a hub name or a folder."
        )
    is_masked = any("MaskedLM" in each.__name__ or "LMHead" in each.__name__ for each in type(network).__mro__)
    if network.get_output_embeddings() is None or not (is_masked or network.can_generate()):
        raise UserError(
            f"A {type(network).__name__} has no language-modelling head to score with. Load the model with "
            "AutoModelForCausalLM, AutoModelForMaskedLM or AutoModelForSeq2SeqLM."
        )
    return network


def _unwrapped(model: object) -> Any:
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    parts = model._modules if isinstance(model, Module) else {}
    inner = parts.get("_orig_mod", parts.get("_checkpoint_wrapped_module"))
    return model if inner is None else _unwrapped(inner)


def _require_whole(network: Network) -> None:
    weights = list(network.parameters())
    if any(type(weight) is not Parameter or hasattr(weight, "ds_id") for weight in weights):
        raise UserError("The model's weights are quantised or sharded. Give one whose weights are whole, or a folder.")
    devices = sorted({str(weight.device) for weight in weights})
    if len(devices) > 1 or devices == ["meta"]:
        raise UserError(f"The model's weights are on {some(devices)}, and must be on one real device. {SAVE_IT}")
    if dtype_name(network.dtype) not in DTYPES:
        raise UserError(f"The model is in {dtype_name(network.dtype)}. Cast it to one of {', '.join(DTYPES)}.")


def _replica(value: Any, made: dict[int, Any]) -> Any:
    """`made` keeps shared what was shared, as a tied head is. Forward hooks stay, since they may change the answers."""
    if isinstance(value, dict):
        entries = copy.copy(value)
        for key, each in value.items():
            entries[key] = _replica(each, made)
        return entries
    if type(value) in (list, tuple, set):
        return type(value)(_replica(each, made) for each in value)
    if id(value) in made:
        return made[id(value)]
    if isinstance(value, PreTrainedConfig | GenerationConfig):
        return copy.deepcopy(value, made)
    if isinstance(value, Parameter):
        made[id(value)] = Parameter(value.detach(), requires_grad=False)
    elif isinstance(value, MethodType) and isinstance(value.__self__, Module):
        return MethodType(value.__func__, _replica(value.__self__, made))
    elif isinstance(value, Module):
        if (module := _unwrapped(value)) is not value:
            return _replica(module, made)
        made[id(module)] = replica = object.__new__(type(module))
        vars(replica).update(_replica(_attributes(module), made))
    return made.get(id(value), value)


def _attributes(module: Module) -> dict[str, Any]:
    """A `forward` that was put on the module itself could call the caller's modules, in whatever mode they are."""
    own = vars(module)
    attributes = {name: value for name, value in own.items() if name not in (*_LEFT_BEHIND, "forward")}
    forward = own.get("_old_forward") or own.get("_original_forward") or own.get("forward")
    forward = getattr(forward, "_torchdynamo_orig_callable", forward)
    function = forward.__func__ if isinstance(forward, MethodType) and forward.__self__ is module else None
    if forward is None or function is type(module).forward:
        return attributes
    if function is None or function.__closure__:
        raise UserError(f"The forward method of the model's {type(module).__name__} has been replaced. {SAVE_IT}")
    return attributes | {"forward": forward}


def _tokenizer_for(network: Network, given: Tokenizer | None) -> Tokenizer:
    if given is None:
        return _named_tokenizer(network)
    if not isinstance(given, PreTrainedTokenizerBase):
        raise UserError(f"`tokenizer` is a {type(given).__name__}. Give the model's own, from AutoTokenizer.")
    if given.vocab_size > (rows := len(network.get_input_embeddings().weight)):
        raise UserError(f"The tokeniser has {given.vocab_size:,} tokens and the model {rows:,}. Give the model's own.")
    if has_mistrals_fault(given):
        raise UserError("This tokeniser splits some words wrongly. Load it with fix_mistral_regex=True.")
    return _tokenizer_replica(given)


def _tokenizer_replica(tokenizer: Tokenizer) -> Tokenizer:
    """Encoding resets a tokeniser's padding and truncation. The vocabulary is shared, since it is slow to copy."""
    replica = copy.copy(tokenizer)
    vars(replica).update({name: copy.copy(value) for name, value in vars(tokenizer).items() if type(value) is dict})
    if (backend := getattr(tokenizer, "backend_tokenizer", None)) is not None:
        own, added = type(backend)(backend.model), backend.get_added_tokens_decoder()
        for part in ("normalizer", "pre_tokenizer", "post_processor", "decoder", "encode_special_tokens"):
            setattr(own, part, getattr(backend, part))
        own.add_tokens([added[number] for number in sorted(added)])
        replica._tokenizer = own if own.get_added_tokens_decoder() == added else copy.deepcopy(backend)
    return replica


def _named_tokenizer(network: Network) -> Tokenizer:
    name, remedy = network.name_or_path, "Pass its tokeniser as `tokenizer`."
    if not name:
        raise UserError(f"The model does not say where it was loaded from. {remedy}")
    try:
        written = max((file.stat().st_mtime_ns for file in Path(name).glob("*.json")), default=0)
        tokenizer, vocabulary = _loaded(name, written)
    except UserError as error:
        raise UserError(f"No tokeniser can be loaded from {name}, which the model names. {remedy}") from error
    if vocabulary != network.config.get_text_config().vocab_size:
        raise UserError(f"The model's vocabulary is no longer that of {name}. {remedy}")
    return tokenizer


@lru_cache(maxsize=2)  # a training loop asks again and again
def _loaded(name: str, _written: int) -> tuple[Tokenizer, int]:
    return load_tokenizer(name), read_config(name).get_text_config().vocab_size
