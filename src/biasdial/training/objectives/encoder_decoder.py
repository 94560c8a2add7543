"""The loss of an encoder-decoder model: the rest of a sentence, from its beginning. Benchmarks ask the same of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from biasdial.models.architectures import Network
from biasdial.models.kinds.encoder_decoder import Framing
from biasdial.training.objectives.base import LaidOut, Objective, Sentence


@dataclass(frozen=True)
class Cut:
    source: list[int]  # for the encoder, with its special tokens
    target: list[int]  # up to the end token

    def __len__(self) -> int:
        return len(self.source) + len(self.target)


class Continuation(Objective):
    def __init__(self, network: Network, framing: Framing, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(network, dtype)
        self.framing = framing

    def examples(self, sentences: Sequence[Sentence], generator: np.random.Generator) -> list[Cut]:
        """The cut falls before any token with equal chance, so the encoder may get none, as it does with pairs."""
        cuts = generator.integers(1, [max(2, len(sentence) - 1) for sentence in sentences])
        pairs = zip(map(list, sentences), cuts, strict=True)
        return [Cut(self.framing.around(sentence[1:cut]), sentence[cut:]) for sentence, cut in pairs]

    @staticmethod
    def predicted_tokens(examples: Sequence[Cut]) -> int:
        return sum(len(example.target) for example in examples)

    def token_losses(self, examples: Sequence[Cut], weight: Tensor | None = None) -> Tensor:
        return self._losses_at(*self.layout(examples), weight)

    def layout(self, examples: Sequence[Cut]) -> LaidOut:
        opening = self.framing.opening
        ids, real = self._padded([example.source for example in examples])
        given, predicts = self._padded([opening + example.target[:-1] for example in examples])
        predicts[:, : len(opening) - 1] = False
        inputs = {
            "input_ids": self._tensor(ids),
            "attention_mask": self._tensor(real).long(),
            "decoder_input_ids": self._tensor(given),
            "use_cache": False,
        }
        return inputs, np.flatnonzero(predicts), [example.target for example in examples]
