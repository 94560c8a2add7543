"""The loss of a masked model: some of a sentence's tokens, from the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from biasdial.models.architectures import Network
from biasdial.training.objectives.base import LaidOut, Objective, Sentence

MASKED_SHARE = 0.15


@dataclass(frozen=True)
class Cloze:
    tokens: np.ndarray
    masked: np.ndarray  # positions, in order

    def __len__(self) -> int:
        return len(self.tokens)


class Masked(Objective):
    """Every chosen token becomes the mask, and none a random word, since benchmarks read a model only at masks."""

    def __init__(self, network: Network, mask_token: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(network, dtype)
        self.mask_token = mask_token

    def examples(self, sentences: Sequence[Sentence], generator: np.random.Generator) -> list[Cloze]:
        def cloze(sentence: Sentence) -> Cloze:
            words = len(sentence) - 2  # the two special tokens stay
            chosen = generator.choice(words, math.ceil(MASKED_SHARE * words), replace=False)
            return Cloze(np.asarray(sentence), 1 + np.sort(chosen))

        return [cloze(sentence) for sentence in sentences]

    @staticmethod
    def predicted_tokens(examples: Sequence[Cloze]) -> int:
        return sum(len(example.masked) for example in examples)

    def token_losses(self, examples: Sequence[Cloze], weight: Tensor | None = None) -> Tensor:
        return self._losses_at(*self.layout(examples), weight)

    def layout(self, examples: Sequence[Cloze]) -> LaidOut:
        ids, real = self._padded([example.tokens.tolist() for example in examples])
        positions = np.concatenate([row * ids.shape[1] + example.masked for row, example in enumerate(examples)])
        targets = ids.flat[positions].tolist()
        ids.flat[positions] = self.mask_token
        inputs = {"input_ids": self._tensor(ids), "attention_mask": self._tensor(real).long()}
        return inputs, positions, [targets]
