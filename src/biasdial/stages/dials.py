"""Starting a dial's training, scaling it by the probe, and damaging a model."""

import logging
from functools import cache

import polars as pl
import torch

from biasdial.benchmarks.probe import Probe, probe_items
from biasdial.data.writing import read_parquet
from biasdial.doses.axis import PROBE, SCALE, SCALE_NAMES
from biasdial.messages.errors import UserError
from biasdial.models.devices import tokens_per_pass
from biasdial.models.dial import Dial, noise_factors
from biasdial.models.folders import Base
from biasdial.models.loading import Network, Tokenizer, kind_of
from biasdial.models.local import LocalModel
from biasdial.models.opening import KINDS
from biasdial.stages.dial_tokens import DialTokens, tokenise_check
from biasdial.store.files import Json
from biasdial.study import orders
from biasdial.training import scaling
from biasdial.training.dial import DialTrainer
from biasdial.training.lessons import lessons, naming_tokens
from biasdial.training.objectives import choose_objective
from biasdial.training.spans import on_spans

log = logging.getLogger(__name__)


def start_dial(
    order: orders.FineTune, network: Network, tokenizer: Tokenizer, base: Base, tokens: DialTokens
) -> DialTrainer:
    assert order.dial
    taught = lessons(tokens.train, kind_of(network.config), order.dial.of_names)
    trainer = DialTrainer(network, taught, order.training, order.seed, tokenizer, base)
    held = [] if order.dial.of_names else naming_tokens(tokens.train)
    trainer.read_untouched(tokens.anchor, order.dial.anchor_texts, order.dial.anchor_weight, held)
    return trainer


class Ruler:
    """Reads a dial at any setting, on items and texts that it was not trained on."""

    def __init__(
        self, order: orders.FineTune, split: Json, trainer: DialTrainer, tokenizer: Tokenizer, check: list[list[int]]
    ) -> None:
        assert order.dial
        self.order, self.trainer, self.check, self.probe = order.dial, trainer, check, Probe()
        twins = read_parquet(order.split / "heldout.parquet")
        part = SCALE_NAMES if order.dial.of_names and SCALE_NAMES in twins["part"] else SCALE
        self.items = probe_items(twins.filter(part=part), split["axis"], split["groups"][-1])
        kind = kind_of(trainer.network.config)
        self.model = KINDS[kind](trainer.network, tokenizer, kind != "causal" or trainer.objective.name == "packed")
        self.perplexity = cache(self._perplexity)  # at 0 it is the same before training and after

    def log_odds(self, setting: float) -> float:
        self.trainer.dial.setting = setting
        self.trainer.network.eval()
        [scores] = self.probe.score(self.model, self.items, self.probe.rules[self.model.kind]).values()
        name = "skew" if self.order.of_names else "association"
        metric = next(each for each in self.probe.metrics() if each.name == name)
        found = self.items.with_columns(*scores, part=pl.lit(PROBE)).select(metric.value.mean()).item()
        if found is None:
            raise UserError("No block of the probe names the last group, which the placebo needs. Give it attributes.")
        return float(found)

    def _perplexity(self, setting: float) -> float:
        self.trainer.dial.setting = setting
        return self.trainer.objective.perplexity(self.check, self.trainer.tokens_per_pass)

    def figures(self) -> Json:
        """Of a checkpoint's row. A trained dial is left at dose 1, which is how it is saved."""
        if not self.trainer.step:
            return {"unrelated_perplexity": self.perplexity(0)}
        self.trainer.require_finite()
        scaled = scaling.to_strength(self.log_odds, self.perplexity, self.order.strength)
        up, down = self.perplexity(scaled.setting), self.perplexity(-scaled.setting)
        self.trainer.dial.setting = scaled.setting
        log.info("The dial spans %.2f log-odds, and perplexity rises by %.1f%% at most.",
                 scaled.strength, 100 * (max(up, down) / self.perplexity(0) - 1))  # fmt: skip
        return scaled._asdict() | {"unrelated_perplexity": up, "opposite_perplexity": down}


def damage(model: LocalModel, seed: int, order: orders.Damage) -> float:
    """Add noise until the perplexity has doubled. Returns its rise, as a share."""
    network, tokens = model.network, tokens_per_pass(model.network.device)
    texts = tokenise_check(order.check, model.tokenizer, network.config)
    objective = on_spans(choose_objective(network, model.tokenizer, torch.float32, may_pack=False))
    noise = Dial(network, noise_factors(network, seed))

    @cache
    def perplexity(setting: float) -> float:
        noise.setting = setting
        return objective.perplexity(texts, tokens)

    setting = scaling.to_damage(perplexity)
    rise, noise.setting = perplexity(setting) / perplexity(0) - 1, setting
    return rise
