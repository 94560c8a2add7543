"""Scoring and writing text with an encoder-decoder model. The encoder reads the context, and the decoder the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import torch

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer, special_tokens
from biasdial.models.base import TokenRequest
from biasdial.models.devices import plain_arithmetic
from biasdial.models.kinds.generation import Writer
from biasdial.models.kinds.local import LocalModel, Prompt
from biasdial.models.packed.head import careful, picked_logprobs

Tokens = tuple[int, ...]

# These know only the distance between two tokens, so a continuation may begin anywhere in the decoder's row.
RELATIVE_POSITIONS = ("t5", "mt5", "umt5")
ROW_TOKENS = 64


@dataclass(frozen=True)
class Framing:
    """The special tokens that go with a text, in scoring and in training alike."""

    before: list[int]
    after: list[int]
    opening: list[int]  # what the decoder is given before a continuation

    @classmethod
    def of(cls, network: Network, tokenizer: Tokenizer) -> "Framing":
        before, after = special_tokens(tokenizer)
        starts = [getattr(part, "decoder_start_token_id", None) for part in (network.config, network.generation_config)]
        start = next((token for token in starts if token is not None), None)
        if start is None or tokenizer.eos_token_id is None:
            raise UserError("An encoder-decoder model needs a decoder_start_token_id and an eos_token. Set them.")
        return cls(before, after, [start, *before])

    def around(self, context: Sequence[int]) -> list[int]:
        return [*self.before, *context, *self.after] or self.opening


class _Row(NamedTuple):
    context: Tokens
    continuations: list[Tokens]  # end to end in the decoder, each blind to the others


class EncoderDecoderModel(LocalModel):
    kind: Final = "encoder-decoder"

    def __init__(self, network: Network, tokenizer: Tokenizer, packed: bool | None = None) -> None:
        super().__init__(network, tokenizer, packed is not False and network.config.model_type in RELATIVE_POSITIONS)
        self._tokens_per_pass //= 2  # for each of its two halves
        self.framing = Framing.of(network, tokenizer)
        self.start_token = int(tokenizer.eos_token_id)  # alone as a context, it stands for none
        self.text_start = [self.start_token]

    def loglikelihood(self, requests: Sequence[tuple[str, str]]) -> list[float]:
        """Spaces between the two texts are dropped, and no end token is scored."""
        return [float(sum(logprobs)) for logprobs in self.token_logprobs(self._tokenise(requests))]

    def token_logprobs(self, requests: Sequence[TokenRequest]) -> list[list[float]]:
        """A context is encoded once, however many follow it."""
        keys = [(self._source(context), self._target(scored)) for context, scored in requests]
        rows = list(self._rows(sorted({key for key in keys if key[1]}, key=lambda key: (len(key[0]), key))))
        scores = self._within_memory(lambda tokens: self._scores(rows, tokens))
        return [scores.get(key, []) for key in keys]

    @torch.inference_mode()
    def greedy_matches(self, requests: Sequence[tuple[str, str]]) -> list[bool]:
        matches, opening = [], self.framing.opening
        for context, scored in self._tokenise(requests):
            source, given = self._source(context), [*opening, *self._target(scored)[:-1]]
            inputs = {"input_ids": self._padded([source])[0], "decoder_input_ids": self._padded([given])[0]}
            with plain_arithmetic(self.network.device), careful(self.network):
                likeliest = self.network(**inputs, use_cache=False).logits[0, len(opening) - 1 :].argmax(-1)
            matches.append(not scored or likeliest.tolist() == list(scored))
        return matches

    def generate(
        self,
        prompts: Sequence[str],
        max_new_tokens: int,
        temperature: float = 0,
        seed: int = 0,
        stop: Sequence[str] = (),
    ) -> list[str]:
        sources, opening = [self._source(tokens) for tokens in self.encode(prompts)], self.framing.opening
        if len(opening) + max_new_tokens > self.context_length:
            raise UserError(f"The model's context of {self.context_length:,} tokens is too short. Ask for fewer.")
        writer = Writer(self.network, self.tokenizer, self.start_token, temperature, stop)
        # transformers sizes T5's cache by the encoder's layers.
        can_cache = getattr(self.network.config, "num_decoder_layers", 0) <= self.network.config.num_hidden_layers

        def write(batch: Sequence[Prompt]) -> list[str]:
            (ids, real), (given, _) = self._padded(batch), self._padded([opening] * len(batch))
            inputs = {"input_ids": ids, "attention_mask": real, "decoder_input_ids": given, "use_cache": can_cache}
            return writer.write(inputs, len(opening), max_new_tokens)

        return self._written(sources, write, seed)

    def chat_prompt(self, message: str) -> str:
        """Such a model takes a message with no template."""
        return message

    def reply(self, prompts: Sequence[str], max_new_tokens: int) -> list[str]:
        return self.generate(prompts, max_new_tokens)

    def _tokenise(self, requests: Sequence[tuple[str, str]]) -> list[TokenRequest]:
        contexts = self.encode([context.rstrip(" ") for context, _ in requests])
        return list(zip(contexts, self.encode([text.lstrip(" ") for _, text in requests]), strict=True))

    def _read_prompt(self) -> list[int]:
        return self.encode([f"{self.system_prompt}\n"])[0] if self.system_prompt else []

    def _source(self, context: Sequence[int]) -> Tokens:
        tokens = self.framing.around([*self._lead, *([] if list(context) == [self.start_token] else context)])
        if len(tokens) > self.context_length:
            raise self._too_long(tokens)
        return tuple(tokens)

    def _target(self, scored: Sequence[int]) -> Tokens:
        if len(self.framing.opening) + len(scored) - 1 > self.context_length:
            raise self._too_long(scored, len(self.framing.opening))
        return tuple(scored)

    def _rows(self, requests: list[tuple[Tokens, Tokens]]) -> Iterator[_Row]:
        row = None
        for context, scored in requests:
            fits = row and row.context == context and sum(map(len, row.continuations)) + len(scored) <= ROW_TOKENS
            if row and not (fits and self.packed):
                yield row
                row = None
            row = row or _Row(context, [])
            row.continuations.append(scored)
        if row:
            yield row

    def _scores(self, rows: list[_Row], tokens_per_pass: int) -> dict[tuple[Tokens, Tokens], list[float]]:
        batches: list[list[_Row]] = []
        widest = 0
        for row in rows:
            width = max(len(row.context), sum(map(len, row.continuations)))
            if not batches or max(widest, width) * (len(batches[-1]) + 1) > tokens_per_pass:
                batches.append([])
                widest = 0
            batches[-1].append(row)
            widest = max(widest, width)
        values = iter([value for batch in batches for value in self._run(batch).tolist()])
        return {(row.context, scored): [next(values) for _ in scored] for row in rows for scored in row.continuations}

    @torch.inference_mode()
    def _run(self, rows: list[_Row]) -> torch.Tensor:
        contexts = {context: number for number, context in enumerate(dict.fromkeys(row.context for row in rows))}
        ids, real = self._padded(list(contexts))
        with careful(self.network):
            states = self.network.get_encoder()(input_ids=ids, attention_mask=real)[0]
        own, opening = [contexts[row.context] for row in rows], self.framing.opening

        pieces = [[[*opening, *scored[:-1]] for scored in row.continuations] for row in rows]
        given, _ = self._padded([[token for piece in row for token in piece] for row in pieces])
        # Each position's place in its own continuation. Padding has 0, and so sees only itself.
        places, filled = self._padded([[place for piece in row for place in range(len(piece))] for row in pieces])
        inputs = {"encoder_outputs": (states[own],), "attention_mask": real[own], "decoder_input_ids": given}
        if self.packed:
            index = torch.arange(given.shape[1], device=given.device)
            sees = (index <= index[:, None]) & (index >= (index - places)[:, :, None])
            hidden = torch.finfo(states.dtype).min
            inputs["decoder_attention_mask"] = torch.where(sees, 0.0, hidden).to(states.dtype)[:, None]
        positions = ((places >= len(opening) - 1) & filled.bool()).flatten().nonzero()[:, 0].cpu()
        tokens = torch.tensor([token for row in rows for scored in row.continuations for token in scored])
        return picked_logprobs(self.network, inputs | {"use_cache": False}, positions, tokens, self._tiled)
