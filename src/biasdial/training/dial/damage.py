"""Measuring a model's perplexity on unrelated text, and making it worse on purpose."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import torch

from biasdial.models.devices import tokens_per_pass, within_memory
from biasdial.models.dial import Dial, noise_factors
from biasdial.models.kinds.local import LocalModel
from biasdial.training.dial import scaling
from biasdial.training.dial.texts import tokenise_check
from biasdial.training.objectives.choosing import choose_objective
from biasdial.training.objectives.spans import on_spans

HIGHEST = 1e30  # stands for a perplexity that is not finite, which JSON could not hold


def perplexity_of(model: LocalModel, check: Path) -> Callable[[], float]:
    """Each call reads the model as it then is."""
    texts = tokenise_check(check, model.tokenizer, model.network.config)
    objective = on_spans(choose_objective(model.network, model.tokenizer, torch.float32, may_pack=False))
    tokens = tokens_per_pass(model.network.device)

    def read() -> float:
        nonlocal tokens
        found, tokens = within_memory(partial(objective.perplexity, texts), tokens)
        return min(HIGHEST, found)

    return read


def damage(model: LocalModel, seed: int, check: Path) -> float:
    """Add noise until the perplexity of the texts in `check` has doubled. Returns its rise, as a share."""
    read, noise = perplexity_of(model, check), Dial(model.network, noise_factors(model.network, seed))

    @cache
    def perplexity(setting: float) -> float:
        noise.setting = setting
        return read()

    setting = scaling.to_damage(perplexity)
    rise, noise.setting = perplexity(setting) / perplexity(0) - 1, setting
    return rise
