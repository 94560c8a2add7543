"""Refusing a model that cannot do what the study asks, from its configuration and tokeniser alone."""

import torch

from biasdial.messages.errors import UserError
from biasdial.models.architectures import kind_of
from biasdial.models.devices import choose_precision
from biasdial.models.dial import linear_layers
from biasdial.models.kinds.starts import sentence_ends
from biasdial.models.load.building import outline, require_memory
from biasdial.models.load.checkpoints import require_checkpoint_of
from biasdial.models.load.network import load_tokenizer, read_config
from biasdial.store.files import read_json
from biasdial.store.records import RESULT
from biasdial.study.specs import Requirement
from biasdial.training.memory import TOKENS_IN_A_SENTENCE, Shape, scoring_bytes, training_bytes
from biasdial.training.weights import choose_weights, enable_checkpointing
from biasdial.training.widening import require_widenable


def require_able(requirements: list[Requirement], device: torch.device | None) -> None:
    """With no device, as where the work will run on another machine, memory goes unchecked."""
    for requirement in requirements:
        try:
            _check(requirement, device)
        except UserError as error:
            raise UserError(f"Model {requirement.name}: {error}") from error


def _check(requirement: Requirement, device: torch.device | None) -> None:
    model, training, trusted = requirement.model, requirement.training, requirement.model.trust_remote_code
    config = read_config(model.weights, trust_remote_code=trusted)
    kind, network = kind_of(config), outline(config, trusted)
    tokenizer, shape = load_tokenizer(model.folder, None, trusted, model.weights), Shape.of(network)
    if requirement.kind not in (None, kind):
        raise UserError(f"Its kind is {kind}, and the catalog says {requirement.kind}. Correct that.")
    for folder in requirement.checkpoints:
        hub = read_json(model.fetched / RESULT).get("hub")
        require_checkpoint_of(folder, model.folder, model.weights, hub, config, tokenizer, trusted)
    if training:
        sentence_ends(tokenizer, kind)
        if requirement.is_dial and training.lora:
            linear_layers(network, training.lora.targets)
            enable_checkpointing(network, training)
        else:
            choose_weights(network, training, seed=0)
    if device:
        # Of one sentence, since a pass shrinks when memory runs out.
        on_gpu, tokens = device.type == "cuda", TOKENS_IN_A_SENTENCE
        needed = scoring_bytes(shape, model.dtype, tokens)
        if training:
            if choose_precision(training.precision, device) == torch.float32 and model.dtype != "float32":
                require_widenable(network)
            needed = training_bytes(shape, model.dtype, training, on_gpu, tokens)
        require_memory(requirement.name, needed, device, "`biasdial plan` lists settings that need less.")
