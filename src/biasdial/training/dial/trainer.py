"""Training a dial by regression: log-probabilities are to move from the untouched model's by stated amounts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from biasdial.messages.errors import UserError
from biasdial.models.folders import Base
from biasdial.training.dial.lessons import Lesson
from biasdial.training.objectives.spans import Gap, Spans, on_spans
from biasdial.training.trainer import Trainer
from biasdial.training.weights import DialWeights, enable_checkpointing

SAMPLE_TWINS, SAMPLE_GAPS = 48, 16
SAMPLE_TOKENS = 1024  # on any device, so that a run can resume on another card
NATS = 43.0  # at a learning rate of 1, so about an eighth of a nat at the default
_ANCHOR = 4  # a random stream beside the trainer's


class DialTrainer(Trainer):
    """Its sentences are lessons. Steps take turns at the settings 1 and -1, so that the dial works both ways."""

    objective: Spans
    weights: DialWeights
    sentences: Sequence[Any]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.objective, self.dial = on_spans(self.objective), self.weights.dial
        self._anchors: list[Gap] = []
        self._per_step, self._weight = 0, 0.0
        self._before: dict[Gap, float] = {}
        self._held: dict[Gap, Gap] = {}

    def _choose_weights(self, base: Base | None, adapter: Path | None) -> DialWeights:
        assert self.settings.lora
        enable_checkpointing(self.network, self.settings)
        return DialWeights(self.network, self.settings.lora, self.seed, base)

    def read_untouched(
        self, anchor: Sequence[list[int]], per_step: int, weight: float, names: Sequence[int] = ()
    ) -> None:
        """Note, once, what the model expects of the lessons and the anchor's texts. Call it before the first step.

        The anchor also holds the tokens in `names`, which are too unlikely there for its divergence to notice.
        """
        self.dial.setting, self._per_step, self._weight = 0.0, per_step if weight else 0, weight
        self.objective.names = torch.tensor(names, dtype=torch.long, device=self.device)
        self._condition()
        generator = np.random.default_rng([self.seed, _ANCHOR])
        chosen = generator.permutation(len(anchor))[: self._per_step * self.schedule.steps]
        gaps = [ways[generator.integers(len(ways))] for ways in (self.objective.gaps_over(anchor[n]) for n in chosen)]
        held = [gap for lesson in self.sentences for gap in lesson.held if weight]
        anchored = self.within_memory(
            lambda: {
                gap: replace(gap, anchor=expected)
                for part in self._passes(gaps + held)
                for gap, expected in zip(part, self.objective.predictions(part), strict=True)
            }
        )
        self._anchors, self._held = [anchored[gap] for gap in gaps], {gap: anchored[gap] for gap in held}
        taught = [gap for lesson in self.sentences for gap, _ in lesson.shifts]
        self._before = self.within_memory(lambda: self.objective.logprobs(taught, self.tokens_per_pass))

    def _condition(self) -> None:
        """Fit the dial's coordinates to the layers, and its reach to the whole model, however deep and wide."""
        sample = [gap for lesson in self.sentences[:SAMPLE_TWINS] for gap, _ in lesson.shifts]

        def measure() -> dict[Gap, float]:
            tokens = min(SAMPLE_TOKENS, self.tokens_per_pass)
            with self.dial.measuring():
                return self.objective.logprobs(max(self.objective.passes(sample, tokens), key=len), tokens)

        before = self.within_memory(measure)
        self.dial.setting, self.dial.reach = 1.0, 1.0
        gaps = [gap for gap in sample if gap in before][:SAMPLE_GAPS]
        scaler, self.scaler = self.scaler, torch.amp.GradScaler(enabled=False)  # whose first scale would overflow
        self.fill_gradients([replace(gap, goal=before[gap] + 0.5, weight=1.0) for gap in gaps])
        # Adam moves every weight about equally far, so this is how far a step at a rate of 1 would move a span.
        nats = sum(float(each.grad.abs().sum()) for each in self.parameters if each.grad is not None)
        if not 0 < nats < math.inf:
            raise UserError(
                "The layers that the dial is on give no usable gradient. Set training.precision to float32, or choose "
                "other training.lora.targets."
            )
        self.scaler, self.dial.setting, self.dial.reach = scaler, 0.0, self.weights.gain * NATS / nats

    def take_step(self) -> None:
        self.dial.setting = _sign(self.step + 1)
        super().take_step()

    def batch(self, step: int) -> list[Any]:
        """The gaps of lessons in the split's order, which keeps a block together. The anchor's texts take turns."""
        size = self.schedule.sentences_per_step
        start = (step - 1) % self.schedule.steps_per_epoch * size
        lessons: Sequence[Lesson] = self.sentences[start : start + size]
        taught = [
            replace(gap, goal=self._before[gap] + _sign(step) * shift) for each in lessons for gap, shift in each.shifts
        ]
        turns = range((step - 1) * self._per_step, step * self._per_step) if self._anchors else ()
        held = [self._anchors[turn % len(self._anchors)] for turn in turns]
        held += [self._held[gap] for lesson in lessons for gap in lesson.held if self._held]
        # The trainer divides by the taught gaps, and the anchor is to count as a mean over its tokens.
        weight = self._weight * len(taught) / max(1, sum(len(gap.positions) for gap in held))
        return taught + [replace(gap, weight=weight) for gap in held]

    def _passes(self, examples: Sequence[Any]) -> Iterator[list[Any]]:
        return self.objective.passes(examples, self.tokens_per_pass)


def _sign(step: int) -> float:
    return 1.0 if step % 2 else -1.0
