"""When each step, learning rate and checkpoint of a run falls. Plain arithmetic, without torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Lora:
    rank: int
    alpha: float
    dropout: float
    targets: Sequence[str] | None  # None is every linear layer but the head


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    epochs: int
    learning_rate: float
    batch_size: int
    gradient_accumulation: int
    warmup_share: float
    weight_decay: float
    max_grad_norm: float
    precision: str
    early_checkpoints: Sequence[int]
    checkpoints_per_epoch: int
    method: str = "full"
    lora: Lora | None = None
    activation_checkpointing: bool = False
    only_final: bool = False  # whether the last checkpoint is the only one


@dataclass(frozen=True)
class Schedule:
    settings: TrainingSettings
    sentences: int

    @property
    def sentences_per_step(self) -> int:
        return self.settings.batch_size * self.settings.gradient_accumulation

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.sentences / self.sentences_per_step)

    @property
    def steps(self) -> int:
        return self.steps_per_epoch * self.settings.epochs

    def learning_rate(self, step: int) -> float:
        """A linear rise, then a linear fall. Steps count from 1, and none has a rate of 0."""
        warmup = math.ceil(self.settings.warmup_share * self.steps)
        share = step / warmup if step <= warmup else (self.steps - step + 1) / (self.steps - warmup)
        return self.settings.learning_rate * share

    def checkpoints(self, at: str = "all") -> list[int]:
        """The steps after which a checkpoint is saved: `all`, those that end `epochs`, or the `final` one."""
        if at == "final" or self.settings.only_final:
            return [self.steps]
        parts = self.settings.checkpoints_per_epoch if at == "all" else 1
        count = parts * self.settings.epochs
        steps = {math.ceil(part * self.steps_per_epoch / parts) for part in range(1, count + 1)}
        early = {step for step in self.settings.early_checkpoints if at == "all" and step < self.steps}
        return sorted(steps | early)
