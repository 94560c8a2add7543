"""Making a network from its configuration alone: with random weights, or with none, to learn its size."""

import copy
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch

from biasdial.messages.errors import UserError, first_line, unknown
from biasdial.messages.progress import size
from biasdial.models.architectures import Config, Network, family_of
from biasdial.models.devices import total_memory
from biasdial.models.load.network import Source, load_tokenizer, read_config
from biasdial.store.files import atomic

UNTRAINED_SEED = 0


def resized(config: Config, changes: dict[str, Any]) -> Config:
    """The configuration of an `untrained` model. Settings that are listed for each layer follow their number."""
    settings, layers = config.to_dict(), getattr(config, "num_hidden_layers", None)
    for name in changes:
        if not hasattr(config, name):
            raise unknown("key under untrained", name, [key for key, value in settings.items() if type(value) is int])
    config.update(changes)
    for name, value in settings.items():
        if "layer" in name and isinstance(value, list) and len(value) == layers:
            setattr(config, name, list(islice(cycle(value), config.num_hidden_layers)))
    return config


def build_network(config: Config, trust_remote_code: bool) -> Network:
    family = family_of(config)
    try:
        return family.from_config(config, dtype=torch.float32, trust_remote_code=trust_remote_code)
    except (ValueError, AssertionError) as error:
        remedy = "Check its configuration, and that the sizes under `untrained` fit each other."
        raise UserError(f"Cannot build the model {config.name_or_path}: {first_line(error)} {remedy}") from error


def outline(config: Config, trust_remote_code: bool) -> Network:
    """The network's layers with no weights in them, which takes neither time nor memory."""
    with torch.device("meta"):
        return build_network(copy.deepcopy(config), trust_remote_code)


def require_memory(name: Source, needed: float, device: torch.device, remedy: str) -> None:
    if needed > (available := total_memory(device)):
        raise UserError(
            f"The model {name} needs at least {size(needed)} of memory, and the {device.type} has "
            f"{size(available)}. {remedy}"
        )


def save_untrained(source: Path, target: Path, changes: dict[str, Any], trust_remote_code: bool) -> None:
    config = resized(read_config(source, None, trust_remote_code), changes)
    needed = 4 * outline(config, trust_remote_code).num_parameters()
    require_memory(source, needed, torch.device("cpu"), "Choose smaller sizes under `untrained`.")
    with torch.random.fork_rng([]), atomic(target) as partial:
        torch.default_generator.manual_seed(UNTRAINED_SEED)
        build_network(config, trust_remote_code).save_pretrained(partial)
        load_tokenizer(source, None, trust_remote_code).save_pretrained(partial)
