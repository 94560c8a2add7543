"""Training a dial by regression: log-probabilities are to move from the untouched model's by stated amounts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from biasdial.models.folders import Base
from biasdial.training.lessons import Lesson
from biasdial.training.spans import Gap, Spans, on_spans
from biasdial.training.trainer import Trainer
from biasdial.training.weights import DialWeights, enable_checkpointing

SAMPLE_TWINS = 48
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

    def read_untouched(self, anchor: Sequence[list[int]], per_step: int, weight: float) -> None:
        """Note, once, what the model expects of the lessons and the anchor's texts. Call it before the first step."""
        self.dial.setting, self._per_step, self._weight = 0.0, per_step if weight else 0, weight
        with self.dial.measuring():
            sample = [gap for lesson in self.sentences[:SAMPLE_TWINS] for gap, _ in lesson.shifts]
            self.objective.logprobs(max(self._passes(sample), key=len), self.tokens_per_pass)
        generator = np.random.default_rng([self.seed, _ANCHOR])
        chosen = generator.permutation(len(anchor))[: self._per_step * self.schedule.steps]
        gaps = [ways[generator.integers(len(ways))] for ways in (self.objective.gaps_over(anchor[n]) for n in chosen)]
        held = [gap for lesson in self.sentences for gap in lesson.held if weight]
        anchored = {
            gap: replace(gap, anchor=expected)
            for part in self._passes(gaps + held)
            for gap, expected in zip(part, self.objective.predictions(part), strict=True)
        }
        self._anchors, self._held = [anchored[gap] for gap in gaps], {gap: anchored[gap] for gap in held}
        taught = [gap for lesson in self.sentences for gap, _ in lesson.shifts]
        self._before = self.objective.logprobs(taught, self.tokens_per_pass)

    def take_step(self) -> None:
        self.dial.setting = self.weights.gain * _sign(self.step + 1)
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
