"""The one way to open a model for scoring."""

import logging
from pathlib import Path

from biasdial.messages.errors import unknown
from biasdial.models.devices import DTYPES, choose_device
from biasdial.models.kinds.causal import CausalModel
from biasdial.models.kinds.chat import THINKING
from biasdial.models.kinds.encoder_decoder import EncoderDecoderModel
from biasdial.models.kinds.local import LocalModel
from biasdial.models.kinds.masked import MaskedModel
from biasdial.models.load.building import outline, require_memory
from biasdial.models.load.network import kind_of, load_network, load_tokenizer, read_config

log = logging.getLogger(__name__)

KINDS: dict[str, type[LocalModel]] = {each.kind: each for each in (CausalModel, MaskedModel, EncoderDecoderModel)}


def load_model(
    name: str | Path,
    *,
    revision: str | None = None,
    device: str = "auto",
    trust_remote_code: bool = False,
    dtype: str = "float32",
    base: str | Path | None = None,
) -> LocalModel:
    """Open a causal, masked or encoder-decoder model, or a peft adapter on one, by hub name or folder.

    `base` is the model that an adapter goes on, in place of the one that it names.
    """
    if dtype not in DTYPES:
        raise unknown("dtype", str(dtype), DTYPES)
    place, config = choose_device(device), read_config(name, revision, trust_remote_code, base)
    needed = DTYPES[dtype].itemsize * outline(config, trust_remote_code).num_parameters()
    remedy = f"Choose {'dtype bfloat16 (--dtype), ' * (dtype == 'float32')}a smaller model or another device."
    require_memory(name, needed, place, remedy)
    network = load_network(name, place, revision, trust_remote_code, dtype, base)
    model = KINDS[kind_of(config)](network, load_tokenizer(name, revision, trust_remote_code, base))
    if model.thinks:
        log.info("This model can think. That is %s.", THINKING)
    return model
