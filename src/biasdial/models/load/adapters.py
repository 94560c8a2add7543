"""Putting a saved peft adapter on a network. peft is slow to import, so only a model with an adapter comes here."""

import warnings
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights

from biasdial.messages.errors import UserError, some
from biasdial.models.folders import ADAPTER_WEIGHTS, NOTES, adapter_settings, holds, needs_conversion
from biasdial.store.files import read_json


def attach(network: Any, folder: Path, trainable: bool = False) -> Any:
    """Changes the network in place, and returns peft's wrapper of it."""
    if not holds(folder, ADAPTER_WEIGHTS):
        raise UserError(f"The adapter {folder} has no {ADAPTER_WEIGHTS[0]}. Give the folder that peft saved.")
    if needs_conversion(folder):
        raise UserError(
            f"The adapter {folder} was started by {adapter_settings(folder)['init_lora_weights']}, which changed its "
            "base in a way that loading cannot repeat. Convert it to plain LoRA, by saving the trained model with "
            "save_pretrained(FOLDER, path_initial_model_for_weight_conversion=UNTRAINED_ADAPTER), "
            "or give the merged model."
        )
    config = PeftConfig.from_pretrained(folder)
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise UserError(f"The adapter {folder} acts on the prompt, which is not supported. Choose one such as LoRA.")
    config.task_type = None  # the network is called directly, so the wrapper's task has no part
    tensors = load_peft_weights(str(folder), "cpu")
    ends = (network.get_input_embeddings(), network.get_output_embeddings())
    places = tuple(f"base_model.model.{name}." for name, part in network.named_modules() if part in ends)
    # An adapter that added tokens brings the embeddings whole.
    whole = [
        each
        for name, each in tensors.items()
        if name.startswith(places) and name.endswith("weight") and "lora_" not in name
    ]
    if whole and len(whole[0]) != len(ends[0].weight):
        network.resize_token_embeddings(len(whole[0]), mean_resizing=False)
    with warnings.catch_warnings(action="ignore"):  # what matters in them is checked below
        try:
            wrapper = PeftModel.from_pretrained(
                network, folder, config=config, is_trainable=trainable, torch_device="cpu"
            )
        except (RuntimeError, ValueError) as error:
            raise _misfit(folder, str(error).strip().splitlines()[-1].strip()[:200]) from error
        needed = set(get_peft_model_state_dict(wrapper, save_embedding_layers=False))
    # peft passes over weights that match no layer, and would leave the base model to be scored in their place.
    saved = {name for name in tensors if name in needed or "lora_" in name}
    if unmatched := sorted(needed ^ saved):
        raise _misfit(folder, some(unmatched, 2))
    # The head that peft ties to the embeddings declares its two sizes the wrong way round.
    for layer in network.get_output_embeddings().modules():
        if isinstance(layer, torch.nn.Linear):
            layer.out_features, layer.in_features = layer.weight.shape
    wrapper.has_embeddings = bool(whole)
    if corpus := read_json(folder / NOTES).get("corpus"):
        network.config.biasdial_corpus = corpus
    return wrapper


def can_merge(wrapper: Any) -> bool:
    """Not into a matrix that two layers may share, as the head and the embeddings do."""
    network = wrapper.get_base_model()
    ends = (network.get_input_embeddings(), network.get_output_embeddings())
    repeats_layers = getattr(wrapper.active_peft_config, "layer_replication", None)
    return not repeats_layers and not any(hasattr(layer, "base_layer") for layer in ends)


def _misfit(folder: Path, detail: str) -> UserError:
    return UserError(
        f"The adapter {folder} does not fit this model's layers ({detail}). "
        "Check that it was trained on this model, with its language-modelling head."
    )
