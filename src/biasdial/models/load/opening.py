"""The one way to open a model for scoring."""

import logging
import os
from pathlib import Path
from typing import get_args
from weakref import WeakKeyDictionary

import torch

from biasdial.messages.errors import UserError, unknown
from biasdial.models.architectures import Network, Tokenizer, kind_of
from biasdial.models.devices import DTYPES, choose_device, plain_arithmetic
from biasdial.models.kinds.causal import CausalModel
from biasdial.models.kinds.chat import THINKING
from biasdial.models.kinds.encoder_decoder import EncoderDecoderModel
from biasdial.models.kinds.local import LocalModel
from biasdial.models.kinds.masked import MaskedModel
from biasdial.models.load.borrowing import borrow
from biasdial.models.load.building import outline, require_memory
from biasdial.models.load.network import load_network, load_tokenizer, read_config

log = logging.getLogger(__name__)

OpenedModel = CausalModel | MaskedModel | EncoderDecoderModel
KINDS: dict[str, type[OpenedModel]] = {each.kind: each for each in get_args(OpenedModel)}

# Whether a caller's model may take the packed path, for each build that it has had. The trial takes several passes.
_packs: WeakKeyDictionary[torch.nn.Module, dict[tuple[object, ...], bool]] = WeakKeyDictionary()


def load_model(
    name: str | os.PathLike[str] | torch.nn.Module | OpenedModel,
    *,
    tokenizer: Tokenizer | None = None,
    revision: str | None = None,
    device: str = "auto",
    trust_remote_code: bool = False,
    dtype: str | None = None,
    base: str | Path | None = None,
) -> OpenedModel:
    """Open a causal, masked or encoder-decoder model, or a peft adapter on one, by hub name or folder or from memory.

    `dtype` is float32 unless given. `base` is the model that an adapter goes on, in place of the one that it names.
    A model in memory keeps its device and dtype, and is left as it was. Its `tokenizer` is otherwise the one it names.
    """
    if dtype not in (None, *DTYPES):
        raise unknown("dtype", str(dtype), DTYPES)
    if isinstance(name, str | os.PathLike):
        if tokenizer is not None:
            raise UserError(f"`tokenizer` goes with a model that is in memory, and {name} has its own. Leave it out.")
        return _from_files(os.fspath(name), revision, device, trust_remote_code, dtype or "float32", base)
    model = _from_memory(name, tokenizer)
    place = model.network.device
    if revision or base or dtype not in (None, model.dtype) or device not in ("auto", place.type, str(place)):
        raise UserError(
            f"A model in memory is read as it is, here in {model.dtype} on {place}. Leave out dtype, device, revision "
            "and base, and move or cast the model yourself."
        )
    return model


def at_checkpoint(
    model: OpenedModel, folder: Path, trust_remote_code: bool = False, base: Path | None = None
) -> OpenedModel:
    """A model with this one's tokeniser and path, and the weights in `folder`. This one gives up its weights first."""
    device, model.network = model.network.device, None
    network = load_network(folder, device, None, trust_remote_code, model.dtype, base)
    return type(model)(network, model.tokenizer, model.packed)


def _from_files(
    name: str, revision: str | None, device: str, trust_remote_code: bool, dtype: str, base: str | Path | None
) -> OpenedModel:
    place, config = choose_device(device), read_config(name, revision, trust_remote_code, base)
    needed = DTYPES[dtype].itemsize * outline(config, trust_remote_code).num_parameters()
    remedy = f"Choose {'dtype bfloat16 (--dtype), ' * (dtype == 'float32')}a smaller model or another device."
    require_memory(name, needed, place, remedy)
    with plain_arithmetic(place):
        network = load_network(name, place, revision, trust_remote_code, dtype, base)
        model = KINDS[kind_of(config)](network, load_tokenizer(name, revision, trust_remote_code, base))
    if model.thinks:
        log.info("This model can think. That is %s.", THINKING)
    return model


def _from_memory(given: torch.nn.Module | OpenedModel, tokenizer: Tokenizer | None) -> OpenedModel:
    """One that was borrowed before is borrowed again, since its owner may have moved it or switched an adapter."""
    if isinstance(given, LocalModel):
        if not given.lent and tokenizer is None:
            return given
        given, own = given.lent or (given.network, None)
        tokenizer = own if tokenizer is None else tokenizer
    network, reading = borrow(given, tokenizer)
    known, build = _packs.setdefault(given, {}), _build(network)
    with plain_arithmetic(network.device):
        model = KINDS[kind_of(network.config)](network, reading, known.get(build))
    known[build], model.lent = model.packed, (given, tokenizer)
    return model


def _build(network: Network) -> tuple[object, ...]:
    layers = ((type(part), *part._forward_pre_hooks, *part._forward_hooks) for part in network.modules())
    return network.dtype, network.device, str(network.config.to_dict()), *layers
