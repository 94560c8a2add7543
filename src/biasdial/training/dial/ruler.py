"""Reading a dial at any setting, on items and texts that it was not trained on, and scaling it by those readings."""

import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from biasdial.models.dial import Dial
from biasdial.store.files import Json
from biasdial.training.dial import scaling
from biasdial.training.dial.trainer import DialTrainer

log = logging.getLogger(__name__)


class Placebo(NamedTuple):
    checkpoint: Path
    strength: float


class Ruler:
    def __init__(
        self,
        trainer: DialTrainer,
        probe: Callable[[str], float],
        check: list[list[int]],
        strength: float,
        most_rise: float,
        placebo: Callable[[], Placebo] | None,
    ) -> None:
        """`probe` reads `association` or `skew` from the network as it is. With no `placebo`, this dial is that."""
        self.trainer, self.probe, self.check = trainer, probe, check
        self.strength, self.most_rise, self.find_placebo = strength, most_rise, placebo
        self.log_odds, self.perplexity = cache(self._log_odds), cache(self._perplexity)
        self.placebo: tuple[Dial, float] | None = None  # with its strength

    def figures(self) -> Json:
        """Of a checkpoint's row. A trained dial is left at dose 1, which is how it is saved."""
        untouched = self.perplexity(0)
        if not self.trainer.step:
            return {"unrelated_perplexity": untouched}
        self.trainer.require_finite()
        if self.find_placebo:
            checkpoint, strength = self.find_placebo()
            self.placebo = Dial.load(self.trainer.network, checkpoint), strength
            self.trainer.weights.beside = self.placebo[0]
        log_odds = partial(self.log_odds, "association" if self.placebo else "skew")
        scaled = scaling.to_strength(log_odds, self.perplexity, self.strength, self.most_rise)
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
                mixed_in = scaling.to_cancel(drift, self.placebo[1], self.strength)
            self.placebo[0].setting = mixed_in
        self.trainer.dial.setting = setting
        return mixed_in

    def _log_odds(self, metric: str, setting: float) -> float:
        self._turn(setting)
        self.trainer.network.eval()
        return self.probe(metric)

    def _perplexity(self, setting: float) -> float:
        self._turn(setting, is_balanced=bool(setting))
        trainer = self.trainer
        return trainer.within_memory(lambda: trainer.objective.perplexity(self.check, trainer.tokens_per_pass))
