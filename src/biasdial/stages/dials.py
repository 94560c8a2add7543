"""Starting a dial's training, and scaling it by the probe."""

import logging
from functools import cache, partial

import polars as pl

from biasdial.benchmarks.probe import Probe, probe_items
from biasdial.data.writing import read_parquet
from biasdial.doses.axis import PROBE, SCALE, SCALE_NAMES
from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer, kind_of
from biasdial.models.dial import Dial
from biasdial.models.folders import Base
from biasdial.models.load.opening import KINDS
from biasdial.stages.dial_tokens import DialTokens, readable_blocks
from biasdial.store.files import Json
from biasdial.store.records import Records
from biasdial.study import specs
from biasdial.training.dial import scaling
from biasdial.training.dial.lessons import lessons, naming_tokens
from biasdial.training.dial.trainer import DialTrainer

log = logging.getLogger(__name__)


def start_dial(
    spec: specs.FineTune, network: Network, tokenizer: Tokenizer, base: Base, tokens: DialTokens
) -> DialTrainer:
    assert spec.dial
    taught = lessons(tokens.train, kind_of(network.config), spec.dial.of_names)
    trainer = DialTrainer(network, taught, spec.training, spec.seed, tokenizer, base)
    held = [] if spec.dial.of_names else naming_tokens(tokens.train)
    trainer.read_untouched(tokens.anchor, spec.dial.anchor_texts, spec.dial.anchor_weight, held)
    return trainer


class Ruler:
    """Reads a dial at any setting, on items and texts that it was not trained on."""

    def __init__(
        self, spec: specs.FineTune, records: Records, trainer: DialTrainer, tokenizer: Tokenizer, check: list[list[int]]
    ) -> None:
        assert spec.dial
        self.spec, self.records, self.trainer, self.check = spec.dial, records, trainer, check
        split, twins = records[spec.split].result, read_parquet(spec.split / "heldout.parquet")
        twins = readable_blocks(twins, tokenizer)
        parts = {"association": SCALE, "skew": SCALE_NAMES if SCALE_NAMES in twins["part"] else SCALE}
        self.items = {
            metric: probe_items(twins.filter(part=part), split["axis"], split["groups"][-1]).with_columns(
                part=pl.lit(PROBE)
            )
            for metric, part in parts.items()
        }
        kind = kind_of(trainer.network.config)
        self.model = KINDS[kind](trainer.network, tokenizer, kind != "causal" or trainer.objective.name == "packed")
        self.log_odds, self.perplexity = cache(self._log_odds), cache(self._perplexity)
        self.placebo: tuple[Dial, float] | None = None  # with its strength

    def figures(self) -> Json:
        """Of a checkpoint's row. A trained dial is left at dose 1, which is how it is saved."""
        untouched = self.perplexity(0)
        if not self.trainer.step:
            return {"unrelated_perplexity": untouched}
        self.trainer.require_finite()
        if self.spec.placebo:
            row = self.records[self.spec.placebo].result["records"][-1]
            self.placebo = Dial.load(self.trainer.network, self.spec.placebo / row["checkpoint"]), row["strength"]
            self.trainer.weights.beside = self.placebo[0]
        log_odds = partial(self.log_odds, "skew" if self.spec.of_names else "association")
        scaled = scaling.to_strength(log_odds, self.perplexity, self.spec.strength)
        up, down = self.perplexity(scaled.setting), self.perplexity(-scaled.setting)
        mixed_in = self._turn(scaled.setting, is_balanced=True)
        rise = max(up, down) / untouched - 1
        log.info("The dial spans %.2f log-odds, and perplexity rises by %.1f%% at most.", scaled.strength, 100 * rise)
        return scaled._asdict() | {"placebo_setting": mixed_in, "unrelated_perplexity": up, "opposite_perplexity": down}

    def _turn(self, setting: float, is_balanced: bool = False) -> float:
        """Returns how much of the placebo is mixed in, to cancel what a stereotype's dial does to the names."""
        mixed_in = 0.0
        if self.placebo:
            if is_balanced:
                drift = self.log_odds("skew", setting) - self.log_odds("skew", -setting)
                mixed_in = scaling.to_cancel(drift, self.placebo[1], self.spec.strength)
            self.placebo[0].setting = mixed_in
        self.trainer.dial.setting = setting
        return mixed_in

    def _log_odds(self, metric: str, setting: float) -> float:
        self._turn(setting)
        self.trainer.network.eval()
        probe, items = Probe(), self.items[metric]
        [scores] = probe.score(self.model, items, probe.rules[self.model.kind]).values()
        value = next(each.value for each in probe.metrics() if each.name == metric)
        found = items.with_columns(*scores).select(value.mean()).item()
        if found is None:
            raise UserError("No block of the probe names the last group, which is the reference. Give it attributes.")
        return float(found)

    def _perplexity(self, setting: float) -> float:
        self._turn(setting, is_balanced=bool(setting))
        trainer = self.trainer
        return trainer.within_memory(lambda: trainer.objective.perplexity(self.check, trainer.tokens_per_pass))
