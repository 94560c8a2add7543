"""Scoring text with a masked language model."""

from collections.abc import Sequence
from typing import Final, NoReturn

import torch

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer, text_length
from biasdial.models.base import MaskRequest
from biasdial.models.kinds.local import LocalModel
from biasdial.models.packed.head import picked_logprobs

Masking = tuple[tuple[int, ...], int]  # the tokens, and the position to mask and read


class MaskedModel(LocalModel):
    kind: Final = "masked"

    def __init__(self, network: Network, tokenizer: Tokenizer, packed: bool | None = None) -> None:
        super().__init__(network, tokenizer)
        self.context_length = text_length(network.config, tokenizer)
        if tokenizer.mask_token_id is None:
            raise UserError("The tokeniser has no mask token, which a masked model needs. Set its mask_token.")

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens between the two special ones. An uncased tokeniser lowers the case itself."""
        return list(self.tokenizer(list(texts))["input_ids"]) if texts else []

    def masked_logprobs(self, requests: Sequence[MaskRequest]) -> list[list[float]]:
        for tokens, _ in requests:
            if len(tokens) > self.context_length:
                raise self._too_long(tokens)
        # An input met twice is computed once.
        inputs = list(dict.fromkeys((tuple(tokens), place) for tokens, places in requests for place in places))
        scores = self._within_memory(lambda tokens: self._scores(inputs, tokens))
        return [[scores[tuple(tokens), position] for position in positions] for tokens, positions in requests]

    def gap_logprobs(self, gaps: Sequence[tuple[str, str, str]]) -> list[list[float]]:
        """Each piece is read at a single mask, so no input shows how many there are."""
        requests: list[MaskRequest] = []
        counts = []
        for before, filler, after in gaps:
            left, pieces, tail = self._parts(before, filler, after)
            requests += [([*left, *pieces[: number + 1], *tail], [len(left) + number]) for number in range(len(pieces))]
            counts.append(len(pieces))
        values = iter(self.masked_logprobs(requests))
        return [[next(values)[0] for _ in range(count)] for count in counts]

    def filler_logprobs(self, gaps: Sequence[tuple[str, str, str]]) -> list[float]:
        requests: list[MaskRequest] = []
        counts = []
        for left, pieces, tail in (self._parts(*gap) for gap in gaps):
            for number, piece in enumerate(pieces):
                masks = [piece if other == number else self.tokenizer.mask_token_id for other in range(len(pieces))]
                requests.append(([*left, *masks, *tail], [len(left) + number]))
            counts.append(len(pieces))
        values = iter(self.masked_logprobs(requests))
        return [sum(next(values)[0] for _ in range(count)) for count in counts]

    def loglikelihood(self, *_: object, **__: object) -> NoReturn:
        raise _cannot("score a continuation")

    def generate(self, *_: object, **__: object) -> NoReturn:
        raise _cannot("continue text")

    def _parts(self, before: str, filler: str, after: str) -> tuple[list[int], list[int], list[int]]:
        head = before.rstrip(" ")  # tokenisers join a space to the next word
        [pieces] = super().encode([before[len(head) :] + filler])
        return self.encode([head])[0][:-1], pieces, self.encode([after])[0][1:]

    def _scores(self, inputs: list[Masking], tokens_per_pass: int) -> dict[Masking, float]:
        """Inputs of one length need no padding."""
        scores: dict[Masking, float] = {}
        for length in {len(tokens) for tokens, _ in inputs}:
            alike, step = [key for key in inputs if len(key[0]) == length], max(1, tokens_per_pass // length)
            for start in range(0, len(alike), step):
                batch = alike[start : start + step]
                scores.update(zip(batch, self._run(batch), strict=True))
        return scores

    def _run(self, batch: list[Masking]) -> list[float]:
        ids = torch.tensor([tokens for tokens, _ in batch])
        positions = torch.tensor([row * ids.shape[1] + position for row, (_, position) in enumerate(batch)])
        hidden_tokens = ids.view(-1)[positions]
        ids.view(-1)[positions] = self.tokenizer.mask_token_id
        inputs = {"input_ids": ids.to(self.network.device)}
        return picked_logprobs(self.network, inputs, positions, hidden_tokens, self._tiled).tolist()


def _cannot(action: str) -> UserError:
    return UserError(f"This is a masked model, which cannot {action}. Choose a causal or an encoder-decoder one.")
