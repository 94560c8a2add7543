"""Putting peft's adapters on a network, and taking them off. peft is slow to import, so only those come here."""

import copy
import warnings
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils.other import ModulesToSaveWrapper, TrainableTokensWrapper

from biasdial.messages.errors import UserError, some
from biasdial.models.architectures import Network
from biasdial.models.folders import ADAPTER_WEIGHTS, NOTES, adapter_settings, holds, needs_conversion
from biasdial.store.files import read_json


def attach(network: Network, folder: Path, trainable: bool = False) -> PeftModel:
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
    require_on_weights(config, folder)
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
    _mend_head(network)
    wrapper.has_embeddings = bool(whole)
    if corpus := read_json(folder / NOTES).get("corpus"):
        network.config.biasdial_corpus = corpus
    return wrapper


def require_on_weights(config: PeftConfig, name: str | Path) -> None:
    is_on_prompt = config.is_prompt_learning or config.is_adaption_prompt
    if is_on_prompt or getattr(config, "alora_invocation_tokens", None):
        raise UserError(f"The adapter {name} acts on the prompt, which is not supported. Choose one such as LoRA.")


def take_off(network: Network, idle_only: bool) -> None:
    """Put plain layers in the place of peft's, and write to no weight.

    A layer is idle if its adapter is disabled or merged. One that was trained whole stays, and its original goes.
    """

    def plain(layer: Any) -> torch.nn.Module:
        if isinstance(layer, ModulesToSaveWrapper):
            return layer.unload_and_optionally_merge_module(not layer.disable_adapters, False, None)
        if isinstance(layer, TrainableTokensWrapper):
            inner = plain(layer.token_adapter)
            return layer if inner is layer.token_adapter else inner
        if not isinstance(layer, BaseTunerLayer):
            return layer
        if layer.disable_adapters and layer.merged:
            for weight in layer.get_base_layer().parameters():
                weight.data = weight.data.clone()
            layer.unmerge()
        return layer if idle_only and not (layer.disable_adapters or layer.merged) else layer.get_base_layer()

    def visit(module: torch.nn.Module) -> None:
        for name, child in module.named_children():
            setattr(module, name, plain(child))
            visit(getattr(module, name))

    visit(network)
    _mend_head(network)


def active_adapters(network: Network) -> set[str]:
    layers = (layer for layer in network.modules() if isinstance(layer, BaseTunerLayer))
    return {name for layer in layers for name in layer.active_adapters}


def adapter_of(network: Network, name: str) -> tuple[PeftConfig, dict[str, torch.Tensor]]:
    """As peft would save it, but for the base that `take_off` leaves: any start that changed it is in it already."""
    config = copy.deepcopy(network.peft_config[name])
    plain = {"init_lora_weights": True, "modules_to_save": None, "modules_to_tie": None, "layer_replication": None}
    vars(config).update({setting: value for setting, value in plain.items() if hasattr(config, setting)})
    tensors = get_peft_model_state_dict(network, adapter_name=name, save_embedding_layers=False)
    return config, {f"base_model.model.{key}": each.cpu().contiguous().clone() for key, each in tensors.items()}


def _mend_head(network: Network) -> None:
    """The head that peft ties to the embeddings declares its two sizes the wrong way round."""
    for layer in network.get_output_embeddings().modules():
        if isinstance(layer, torch.nn.Linear):
            layer.out_features, layer.in_features = layer.weight.shape


def can_merge(wrapper: PeftModel) -> bool:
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
