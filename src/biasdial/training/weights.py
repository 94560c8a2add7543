"""Which of a network's weights train, and how they are saved: all of them, an adapter or a dial."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch

from biasdial.messages.errors import UserError, first_line
from biasdial.models.architectures import FAMILIES, Network, family_of
from biasdial.models.dial import (
    Dial,
    blank_factors,
    combined,
    linear_layers,
    only_looks_linear,
    require_targets,
    write_factors,
)
from biasdial.models.folders import ADAPTER_CONFIG, NOTES, Base
from biasdial.store.files import write_json
from biasdial.training.dial.conditioning import ConditionedDial
from biasdial.training.schedule import Lora, TrainingSettings

# For AutoPeftModel. Of any other family, peft notes the class.
PEFT_TASKS = {FAMILIES["causal"]: "CAUSAL_LM", FAMILIES["encoder-decoder"]: "SEQ_2_SEQ_LM"}


class AllWeights:
    def __init__(self, network: Network) -> None:
        self.network = network

    def trainable(self) -> dict[str, torch.nn.Parameter]:
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    def state_dict(self) -> dict[str, Any]:
        return dict(self.network.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state)

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)


class SomeWeights(AllWeights):
    def state_dict(self) -> dict[str, Any]:
        return {name: weight.detach() for name, weight in self.trainable().items()}

    @torch.no_grad()
    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, weight in self.trainable().items():
            weight.copy_(state[name])

    def _save_notes(self, folder: Path) -> None:
        write_json(folder / NOTES, {"corpus": getattr(self.network.config, "biasdial_corpus", None)})


class Adapter(SomeWeights):
    def __init__(self, wrapper: Any, base: Base | None) -> None:
        """`wrapper` is peft's. `base` is where plain peft will look for the frozen weights."""
        super().__init__(wrapper.get_base_model())
        self.wrapper, config = wrapper, wrapper.active_peft_config
        if base:
            config.base_model_name_or_path, config.revision = base

    def save(self, folder: Path) -> None:
        config = self.wrapper.active_peft_config
        config.task_type = PEFT_TASKS.get(family_of(self.network.config))
        # To decide this itself, peft would ask the hub.
        self.wrapper.save_pretrained(folder, save_embedding_layers=vars(self.wrapper).get("has_embeddings", False))
        (folder / "README.md").unlink()  # an empty form
        self._save_notes(folder)


class DialWeights(SomeWeights):
    """It is saved as a peft adapter, at the setting that it then has."""

    def __init__(self, network: Network, lora: Lora, seed: int, base: Base | None) -> None:
        super().__init__(network.requires_grad_(False))
        self.dial = ConditionedDial(network, blank_factors(network, lora.rank, lora.targets, seed), lora.dropout)
        self.gain, self.base = lora.alpha / lora.rank, base or Base(network.name_or_path)
        self.beside: Dial | None = None  # on the same layers, and saved as further ranks of this one

    def trainable(self) -> dict[str, Any]:
        factors = self.dial.factors.items()
        return {f"{name}.{n}": factor.requires_grad_() for name, both in factors for n, factor in enumerate(both)}

    def save(self, folder: Path) -> None:
        network, layers = self.network, list(self.dial.factors)
        factors = combined([self.dial, *filter(None, [self.beside])])
        rank = len(factors[layers[0]][0])
        config = {
            "peft_type": "LORA",
            "task_type": PEFT_TASKS.get(family_of(network.config)),
            "auto_mapping": {"base_model_class": type(network).__name__, "parent_library": type(network).__module__},
            "base_model_name_or_path": self.base.source,
            "revision": self.base.revision,
            "r": rank,
            "lora_alpha": rank,
            "target_modules": layers,
            "fan_in_fan_out": type(network.get_submodule(layers[0])).__name__ == "Conv1D",
            "inference_mode": True,
        }
        folder.mkdir(exist_ok=True)
        (folder / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2), encoding="utf-8")
        write_factors(factors, 1.0, folder)
        self._save_notes(folder)


def choose_weights(
    network: Network, settings: TrainingSettings, seed: int, base: Base | None = None, adapter: Path | None = None
) -> AllWeights:
    """Prepares the network in place. An `adapter` that it does not yet carry is trained on, in place of a new one."""
    weights = AllWeights(network)
    for name, weight in network.named_parameters():
        if name in (network._keys_to_ignore_on_save or ()):  # such as fixed positions, which no checkpoint holds
            weight.requires_grad_(False)
    if settings.method == "lora" and adapter:
        from biasdial.models.load.adapters import attach

        weights = Adapter(attach(network, adapter, trainable=True), base)
    elif settings.method == "lora" and settings.lora:
        torch.manual_seed(seed)
        weights = Adapter(_with_lora(network, settings.lora), base)
    enable_checkpointing(network, settings)
    return weights


def enable_checkpointing(network: Network, settings: TrainingSettings) -> None:
    if settings.activation_checkpointing:
        if not network.supports_gradient_checkpointing:
            raise UserError(f"{network.config.model_type} has no activation checkpointing. Set that to false.")
        enable = getattr(network, "activation_checkpointing_enable", network.gradient_checkpointing_enable)  # renamed
        enable({"use_reentrant": False})


def _with_lora(network: Network, lora: Lora) -> Any:
    from peft import LoraConfig, get_peft_model

    layers = dict(network.named_modules())
    unfit = [name for name, part in layers.items() if only_looks_linear(part)]
    # peft objects only if no target at all is found. Unlike a dial, it can adapt the embeddings and the head too.
    require_targets(lora.targets, layers.keys() - unfit, linear_layers(network))
    config = LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(lora.targets) if lora.targets else "all-linear",
        exclude_modules=unfit or None,
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # that it has allowed for GPT-2's transposed layers
            return get_peft_model(network, config)
    except ValueError as error:
        remedy = "Name its linear layers in training.lora.targets, or set training.method to full."
        raise UserError(f"peft cannot adapt this model: {first_line(error)} {remedy}") from error
