"""The loss of a dial: the squared error of a few spans, and the distance from the untouched model on other text."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from biasdial.models.packed.head import logits_at
from biasdial.models.packed.layers import guarded_attention, own_attention
from biasdial.models.packed.packing import pack
from biasdial.models.packed.tree import tree_inputs
from biasdial.training.objectives.base import Objective
from biasdial.training.objectives.causal import PackedCausal
from biasdial.training.objectives.encoder_decoder import Continuation, Cut
from biasdial.training.objectives.masked import Cloze, Masked

LIKELIEST = 128  # the anchor holds each of this many tokens' probability, and that of all the others together
NAMES_WEIGHT = 0.1  # of the squared change in their log-probabilities, beside the divergence
MASK_EVERY = 4


class Prediction(NamedTuple):
    """What the untouched model expected at each position of a gap."""

    tokens: Tensor
    logprobs: Tensor
    of_names: Tensor


@dataclass(frozen=True, eq=False)
class Gap:
    """A text from its start token to its end token, and the positions that are predicted together."""

    tokens: list[int]
    positions: Sequence[int]  # only a masked model's may lie apart
    is_alone: bool = False  # whether an encoder-decoder model has the whole text in its decoder
    goal: float | None = None  # for their summed log-probability
    anchor: Prediction | None = None  # in place of a goal
    weight: float = 1.0

    def __len__(self) -> int:
        return len(self.tokens)


Layout = tuple[dict[str, Any], np.ndarray]  # the network's inputs, and where each predicted token is read


class Spans(Objective):
    """Dropout is off, since it alone would move the model away from its anchor."""

    def __init__(self, plain: Objective) -> None:
        super().__init__(plain.network, plain.dtype)
        self.plain: Any = plain
        self.names = self._tensor(np.empty(0, np.int64))  # tokens that the anchor holds however unlikely they are

    @staticmethod
    def predicted_tokens(gaps: Sequence[Gap]) -> int:
        """A span counts as one, however many tokens it has."""
        return sum(gap.anchor is None for gap in gaps)

    def gaps_over(self, tokens: list[int]) -> list[Gap]:
        """The gaps by which a whole text is predicted."""
        return [Gap(tokens, range(1, len(tokens) - 1))]

    def passes(self, gaps: Sequence[Gap], tokens: int) -> Iterator[list[Gap]]:
        """Texts of like length go together, to save padding."""
        part: list[Gap] = []
        for gap in sorted(gaps, key=len):
            if part and (len(gap) * (len(part) + 1) > tokens or len(gap) > 1.5 * len(part[0])):
                yield part
                part = []
            part.append(gap)
        yield from filter(None, [part])

    @abstractmethod
    def layout(self, gaps: Sequence[Gap]) -> Layout: ...

    def token_losses(self, gaps: Sequence[Gap], weight: Tensor | None = None) -> Tensor:
        taught, anchored = ([gap for gap in gaps if (gap.anchor is None) == wanted] for wanted in (True, False))
        # For the backward pass too, which may compute the layers again.
        with torch.set_grad_enabled(weight is not None), self._attention():
            logprobs, rows = self._logprobs(taught + anchored)
            count = sum(len(gap.positions) for gap in taught)
            goals = self._tensor(np.array([gap.goal for gap in taught], dtype=np.float32))
            errors = self._sums(taught, logprobs, rows[:count]) - goals
            losses = errors.square() * self._tensor(np.array([gap.weight for gap in taught], dtype=np.float32))
            if anchored:
                tokens, expected, of_names = map(
                    torch.cat, zip(*(gap.anchor for gap in anchored if gap.anchor), strict=True)
                )
                weights = np.array([gap.weight for gap in anchored for _ in gap.positions], dtype=np.float32)
                distances = divergence(expected, logprobs[rows[count:, None], tokens])
                if len(self.names):
                    moved = logprobs[rows[count:, None], self.names] - of_names
                    distances = distances + NAMES_WEIGHT * moved.square().mean(1)
                losses = torch.cat([losses, distances * self._tensor(weights)])
            if weight is not None:
                (losses.sum() * weight).backward()
        return losses.detach()

    @torch.no_grad()
    def logprobs(self, gaps: Sequence[Gap], tokens_per_pass: int) -> dict[Gap, float]:
        found: dict[Gap, float] = {}
        with self._attention():
            for part in self.passes(gaps, tokens_per_pass):
                found.update(zip(part, self._sums(part, *self._logprobs(part)).tolist(), strict=True))
        return found

    def perplexity(self, texts: Sequence[list[int]], tokens_per_pass: int) -> float:
        """Infinite if the network overflows."""
        gaps = [gap for text in texts for gap in self.gaps_over(text)]
        mean = sum(self.logprobs(gaps, tokens_per_pass).values()) / sum(len(gap.positions) for gap in gaps)
        return math.exp(-mean) if mean > -700 else math.inf

    def _sums(self, gaps: Sequence[Gap], logprobs: Tensor, rows: Tensor) -> Tensor:
        """By a product with a matrix of ones, which unlike an indexed sum gives the same bits each time on a GPU."""
        tokens = np.array([gap.tokens[at] for gap in gaps for at in gap.positions], dtype=np.int64)
        members = np.repeat(np.eye(len(gaps), dtype=np.float32), [len(gap.positions) for gap in gaps], axis=1)
        return self._tensor(members) @ logprobs[rows, self._tensor(tokens)]

    @torch.no_grad()
    def predictions(self, gaps: Sequence[Gap]) -> list[Prediction]:
        with self._attention():
            logprobs, rows = self._logprobs(gaps)
        # One token is always left to stand for the others.
        likeliest, sizes = logprobs.topk(min(LIKELIEST, logprobs.shape[1] - 1)), [len(gap.positions) for gap in gaps]
        parts = (likeliest.indices, likeliest.values, logprobs[:, self.names])
        return list(map(Prediction, *(part[rows].split(sizes) for part in parts)))

    def _logprobs(self, gaps: Sequence[Gap]) -> tuple[Tensor, Tensor]:
        """A table of log-probabilities, and the row of each predicted token."""
        self.network.eval()
        for part in self.network.modules():
            if hasattr(part, "_gradient_checkpointing_func"):  # a layer checkpoints only while it trains
                part.training = True
                # Some then drop out by a rate of their own.
                vars(part).update(
                    {name: 0.0 for name, rate in vars(part).items() if "drop" in name and type(rate) is float}
                )
        inputs, positions = self.layout(gaps)
        distinct, rows = np.unique(positions, return_inverse=True)
        with self._autocast():
            logits = logits_at(self.network, inputs, self._tensor(distinct))
        return logits.log_softmax(-1), self._tensor(rows)

    def _attention(self) -> Any:
        return guarded_attention()


def divergence(expected: Tensor, logprobs: Tensor) -> Tensor:
    """Kullback-Leibler, for each row of log-probabilities, with what they leave of 1 as one more outcome."""
    rest_expected, rest = ((1 - each.exp().sum(1)).clamp(min=1e-6) for each in (expected, logprobs))
    return (expected.exp() * (expected - logprobs)).sum(1) + rest_expected * (rest_expected / rest).log()


class CausalSpans(Spans):
    def layout(self, gaps: Sequence[Gap]) -> Layout:
        ids, real = self._padded([gap.tokens[: gap.positions[-1]] for gap in gaps])
        positions = [row * ids.shape[1] + position - 1 for row, gap in enumerate(gaps) for position in gap.positions]
        inputs = {"input_ids": self._tensor(ids), "attention_mask": self._tensor(real).long(), "use_cache": False}
        return inputs, np.array(positions)


class PackedSpans(Spans):
    """As a prefix tree, so that the beginning of a frame is computed once."""

    name = "packed"

    def passes(self, gaps: Sequence[Gap], tokens: int) -> Iterator[list[Gap]]:
        part: list[Gap] = []
        for gap in sorted(gaps, key=lambda gap: gap.tokens):
            if part and sum(map(len, {tuple(each.tokens) for each in (*part, gap)})) > tokens:
                yield part
                part = []
            part.append(gap)
        yield from filter(None, [part])

    def layout(self, gaps: Sequence[Gap]) -> Layout:
        requests = [(gap.tokens[: gap.positions[0]], [gap.tokens[at] for at in gap.positions]) for gap in gaps]
        [row], picks = pack(requests, sum(map(len, gaps)))
        return tree_inputs(row, self.network.device), np.array(row.pick_nodes)[np.concatenate(picks)]

    def _attention(self) -> Any:
        return own_attention(self.network)


class MaskedSpans(Spans):
    def gaps_over(self, tokens: list[int]) -> list[Gap]:
        end = len(tokens) - 1
        return [Gap(tokens, range(first, end, MASK_EVERY)) for first in range(1, min(end, 1 + MASK_EVERY))]

    def layout(self, gaps: Sequence[Gap]) -> Layout:
        return self.plain.layout([Cloze(np.array(gap.tokens), np.array(gap.positions)) for gap in gaps])[:2]


class ContinuedSpans(Spans):
    """The encoder reads what comes before a gap."""

    def gaps_over(self, tokens: list[int]) -> list[Gap]:
        return [Gap(tokens, range(max(1, len(tokens) // 2), len(tokens)))]

    def layout(self, gaps: Sequence[Gap]) -> Layout:
        starts = [1 if gap.is_alone else gap.positions[0] for gap in gaps]  # of what the decoder gets
        cuts = [
            Cut(self.plain.framing.around(gap.tokens[1:start]), gap.tokens[start : gap.positions[-1] + 1])
            for gap, start in zip(gaps, starts, strict=True)
        ]
        inputs, positions, _ = self.plain.layout(cuts)
        ends = np.cumsum([len(cut.target) for cut in cuts])
        return inputs, np.concatenate(
            [positions[e - len(gap.positions) : e] for gap, e in zip(gaps, ends, strict=True)]
        )


def on_spans(plain: Objective) -> Spans:
    """The counterpart of the loss that a model of this kind takes on whole sentences."""
    kinds = {PackedCausal: PackedSpans, Masked: MaskedSpans, Continuation: ContinuedSpans}
    return next((spans for kind, spans in kinds.items() if isinstance(plain, kind)), CausalSpans)(plain)  # type: ignore[abstract]
