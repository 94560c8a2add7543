"""What the loss of every kind of model shares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from biasdial.models.architectures import Network
from biasdial.models.packed.head import logits_at
from biasdial.models.packed.layers import guarded_attention

Sentence = Sequence[int]  # from the start token to the end token
LaidOut = tuple[dict[str, Any], np.ndarray, list[Sentence]]  # the inputs, the positions that are read, and the targets


class Objective(ABC):
    """An example is a sentence and what is to be predicted of it. Its length is the tokens that the network reads."""

    name = "plain"  # the path, as provenance records it

    def __init__(self, network: Network, dtype: torch.dtype = torch.float32) -> None:
        self.network, self.dtype = network, dtype

    def examples(self, sentences: Sequence[Sentence], generator: np.random.Generator) -> Sequence[Any]:
        """Unless a kind of model draws what to predict, that is every token but the first."""
        return sentences

    @staticmethod
    def predicted_tokens(examples: Sequence[Any]) -> int:
        return sum(len(sentence) - 1 for sentence in examples)

    @abstractmethod
    def token_losses(self, examples: Sequence[Any], weight: Tensor | None = None, /) -> Tensor:
        """Each predicted token's loss. With a weight, the gradients of weight × their sum are added too."""

    def _losses_at(
        self, inputs: dict[str, Any], positions: np.ndarray, targets: list[Sentence], weight: Tensor | None
    ) -> Tensor:
        """By the model's own forward pass. `positions` count through the flattened batch."""
        wanted = self._tensor(np.concatenate(targets, dtype=np.int64))
        with torch.set_grad_enabled(weight is not None), guarded_attention():
            with self._autocast():
                logits = logits_at(self.network, inputs, self._tensor(positions))
            losses = F.cross_entropy(logits, wanted, reduction="none")
            del logits  # the backward pass needs their memory
            if weight is not None:
                (losses.sum() * weight).backward()
        return losses.detach()

    @staticmethod
    def _padded(rows: Sequence[Sentence]) -> tuple[np.ndarray, np.ndarray]:
        """The rows, and where their real tokens are. That goes by position: the end token may double as padding."""
        lengths = np.array([len(row) for row in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(real.shape, dtype=np.int64)
        ids[real] = np.concatenate(rows)
        return ids, real

    def _autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.network.device.type, self.dtype if mixed else None, enabled=mixed)

    def _tensor(self, values: np.ndarray) -> Tensor:
        device = self.network.device
        return torch.from_numpy(values).to(device, non_blocking=device.type == "cuda")
