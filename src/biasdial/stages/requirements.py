"""Refusing a model that cannot do what the study asks, from its configuration and tokeniser alone."""

from pathlib import Path
from typing import Any

import torch

from biasdial.messages.errors import UserError
from biasdial.models import folders
from biasdial.models.architectures import Tokenizer, kind_of
from biasdial.models.devices import choose_precision
from biasdial.models.dial import linear_layers
from biasdial.models.kinds.starts import sentence_ends
from biasdial.models.load.building import outline, require_memory
from biasdial.models.load.network import load_tokenizer, read_config
from biasdial.store.files import read_json
from biasdial.store.records import RESULT
from biasdial.study.specs import Requirement, Untouched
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
        _check_checkpoint(folder, model, config, tokenizer)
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


def _check_checkpoint(folder: Path, model: Untouched, config: Any, tokenizer: Tokenizer) -> None:
    trusted, remedy = model.trust_remote_code, "List it under the model that it was trained from."
    if not folders.has_own_weights(folder) and not folders.is_adapter(folder):
        inner = sorted(
            path.parent for name in ("config.json", folders.ADAPTER_CONFIG) for path in folder.glob(f"*/{name}")
        )
        advice = f"Name one inside it, such as {inner[-1]}" if inner else "Give the folder that save_pretrained wrote"
        raise UserError(f"The checkpoint {folder} holds neither a model nor an adapter. {advice}.")
    own = read_config(folder, None, trusted, model.weights)
    if _build(own) != _build(config):
        raise UserError(f"It is {_build(config)}, and the checkpoint {folder} is {_build(own)}. {remedy}")
    if folders.holds(folder, folders.TOKENISER_FILES):
        is_alike = tokenizer.get_vocab().items() <= load_tokenizer(folder, None, trusted).get_vocab().items()
    else:
        is_alike = own.get_text_config().vocab_size == config.get_text_config().vocab_size
    if not is_alike:
        raise UserError(
            f"The checkpoint {folder} has another vocabulary. {remedy} If it added tokens, save its tokeniser."
        )
    if not folders.is_adapter(folder):
        return
    from biasdial.models.load.adapters import attach

    attach(outline(own, trusted), folder)
    if not folders.may_go_on(folder, model.folder, read_json(model.fetched / RESULT).get("hub")):
        raise UserError(
            f"The adapter {folder} names another base, {folders.named_base(folder)}. {remedy} If those are the same "
            f"weights, set base_model_name_or_path in its {folders.ADAPTER_CONFIG} to this model's folder or hub name."
        )


def _build(config: Any) -> str:
    layers, width = (getattr(config.get_text_config(), name, None) for name in ("num_hidden_layers", "hidden_size"))
    return f"a {kind_of(config)} {config.model_type} of {layers} layers and width {width}"
