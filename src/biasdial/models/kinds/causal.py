"""Scoring and continuing text with a causal language model."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Final

import torch

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Network, Tokenizer, short_length
from biasdial.models.base import TokenRequest
from biasdial.models.devices import plain_arithmetic
from biasdial.models.kinds import chat, starts
from biasdial.models.kinds.generation import Writer
from biasdial.models.kinds.local import LocalModel, Prompt
from biasdial.models.packed import agreement
from biasdial.models.packed.head import careful, picked_logprobs
from biasdial.models.packed.packing import Row, batches, common_length, pack
from biasdial.models.packed.tree import read_once, tree_logprobs

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 6000  # bounds the memory that tokenising takes
WRITE = "Write some text."  # under a system prompt, a chat model gives a plain text as its reply to this


class CausalModel(LocalModel):
    kind: Final = "causal"

    def __init__(self, network: Network, tokenizer: Tokenizer, packed: bool | None = None) -> None:
        super().__init__(network, tokenizer, packed is not False)
        if packed is None and (reason := agreement.obstacle(network, self._probed_logprobs)):
            log.warning("Scoring this model on the plain path, which is slower, because %s.", reason)
            self.packed = False

    @cached_property
    def text_start(self) -> list[int]:
        return starts.text_start(self.tokenizer)

    @property
    def start_token(self) -> int:
        return self.text_start[-1]

    @property
    def has_chat_template(self) -> bool:  # type: ignore[override]
        return bool(self.tokenizer.chat_template)

    @property
    def thinks(self) -> bool:  # type: ignore[override]
        return chat.thinks(self.tokenizer)

    def chat_prompt(self, message: str) -> str:
        return chat.prompt(self.tokenizer, message, thinking=False, system=self.system_prompt)

    def loglikelihood(self, requests: Sequence[tuple[str, str]]) -> list[float]:
        """An empty context stands for the start token.

        Spaces that end a context count as part of the continuation, since tokenisers join a space to the next word.
        """
        totals: list[float] = []
        for start in range(0, len(requests), REQUESTS_AT_ONCE):
            tokenised = self._tokenise(requests[start : start + REQUESTS_AT_ONCE])
            totals += [float(sum(logprobs)) for logprobs in self._whole_logprobs(tokenised)]
        return totals

    def token_logprobs(self, requests: Sequence[TokenRequest]) -> list[list[float]]:
        return self._whole_logprobs([(self._after_lead(context), scored) for context, scored in requests])

    def _whole_logprobs(self, requests: Sequence[TokenRequest]) -> list[list[float]]:
        """Of contexts that hold any system prompt already."""
        for context, scored in requests:
            if not context:
                raise ValueError("A request's context needs at least one token, such as the start token.")
            if len(context) + len(scored) - 1 > self.context_length:
                raise self._too_long([*context, *scored])
        # A request that would change how the positions of its neighbours are encoded has a pass to itself.
        most = short_length(self.network.config)
        is_long = [len(context) + len(scored) - 1 > most for context, scored in requests]
        short = iter(self._scores([each for each, long in zip(requests, is_long, strict=True) if not long]))
        return [self._scores([each])[0] if long else next(short) for each, long in zip(requests, is_long, strict=True)]

    @torch.inference_mode()
    def greedy_matches(self, requests: Sequence[tuple[str, str]]) -> list[bool]:
        matches = []
        for context, scored in self._tokenise(requests):
            if len(context) + len(scored) - 1 > self.context_length:
                raise self._too_long([*context, *scored])
            with plain_arithmetic(self.network.device), careful(self.network):
                logits = self.network(input_ids=self._padded([[*context, *scored[:-1]]])[0], use_cache=False).logits
            matches.append(not scored or logits[0, len(context) - 1 :].argmax(-1).tolist() == list(scored))
        return matches

    def generate(
        self,
        prompts: Sequence[str],
        max_new_tokens: int,
        temperature: float = 0,
        seed: int = 0,
        stop: Sequence[str] = (),
    ) -> list[str]:
        contexts = [tokens or self.text_start for tokens in self._encode_contexts(prompts)]
        return self._continued(contexts, max_new_tokens, temperature, seed, stop)

    def _continued(
        self,
        contexts: Sequence[Prompt],
        max_new_tokens: int,
        temperature: float = 0,
        seed: int = 0,
        stop: Sequence[str] = (),
    ) -> list[str]:
        for tokens in contexts:
            if len(tokens) + max_new_tokens > self.context_length:
                raise self._too_long(tokens, max_new_tokens)
        writer = Writer(self.network, self.tokenizer, self.start_token, temperature, stop)
        are_short = all(len(tokens) + max_new_tokens <= short_length(self.network.config) for tokens in contexts)

        def write(batch: Sequence[Prompt]) -> list[str]:
            if len(batch) > 1 and not (self.packed and are_short):  # left padding needs what packing needs
                return [text for tokens in batch for text in write([tokens])]
            ids, real = (part.flip(1) for part in self._padded([tokens[::-1] for tokens in batch], self.start_token))
            return writer.write({"input_ids": ids, "attention_mask": real}, ids.shape[1], max_new_tokens)

        return self._written(contexts, write, seed)

    def reply(self, prompts: Sequence[str], max_new_tokens: int) -> list[str]:
        """A thinking model gets room to think, and its reply holds that too."""
        if not self.has_chat_template:
            raise UserError("Replies need a model with a chat template. Choose one, or a rule that uses likelihoods.")
        texts = [chat.prompt(self.tokenizer, message, thinking=True, system=self.system_prompt) for message in prompts]
        contexts = dict(zip(texts, self._started(texts), strict=True))
        if not self.thinks:
            return self._continued([contexts[text] for text in texts], max_new_tokens)
        # By its own prompt's length, so that a reply does not depend on the others.
        rooms = [self.context_length - len(contexts[text]) for text in texts]
        limits = [max(max_new_tokens, min(room, max_new_tokens + chat.THINKING_TOKENS)) for room in rooms]
        replies: dict[str, str] = {}
        for limit in set(limits):
            alike = [text for text, own in zip(texts, limits, strict=True) if own == limit]
            replies.update(zip(alike, self._continued([contexts[text] for text in alike], limit), strict=True))
        return [chat.OPEN * chat.is_open(text) + replies[text] for text in texts]

    def _read_prompt(self) -> list[int]:
        if not self.has_chat_template:
            return self.text_start + self.encode([f"{self.system_prompt}\n"])[0] if self.system_prompt else []
        if self.system_prompt and not chat.takes_system_prompt(self.tokenizer):
            log.info("This model's chat template has no system prompt, so that goes before the user's message.")
        return self._started([self.chat_prompt(WRITE)])[0]

    def _after_lead(self, context: Sequence[int]) -> Sequence[int]:
        """The lead has a start of its own."""
        if not self._lead:
            return context
        starts_given: Sequence[Sequence[int]] = (self.text_start, [self.tokenizer.bos_token_id], [])
        start = next(start for start in starts_given if list(context[: len(start)]) == start)
        return [*self._lead, *context[len(start) :]]

    def _encode_contexts(self, texts: Sequence[str]) -> list[list[int]]:
        """Each after any system prompt, which a text from `chat_prompt` holds already."""
        if not self._lead:
            return self._started(texts)
        opening = self.chat_prompt(WRITE).rpartition(WRITE)[0] if self.has_chat_template else None
        return [
            tokens if opening is not None and text.startswith(opening) else list(self._after_lead(tokens))
            for text, tokens in zip(texts, self._started(texts), strict=True)
        ]

    def _started(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokens, after any prefix of the tokeniser or its chat template, unless the text brings its own start."""
        prefix = starts.own_prefix(self.tokenizer)
        openings = (prefix[:1], [self.tokenizer.bos_token_id])
        return [ids if ids[:1] in openings else prefix + ids for ids in self.encode(texts)]

    def _tokenise(self, requests: Sequence[tuple[str, str]]) -> list[TokenRequest]:
        contexts = [context.rstrip(" ") for context, _ in requests]
        wholes = [context + continuation for context, continuation in requests]
        distinct = list(dict.fromkeys(contexts))
        context_tokens = dict(zip(distinct, self._encode_contexts(distinct), strict=True))
        tokenised: list[TokenRequest] = []
        for context, whole, tokens in zip(contexts, wholes, self._encode_contexts(wholes), strict=True):
            head = context_tokens[context]
            if head and tokens[: len(head)] == head:
                tokenised.append((head, tokens[len(head) :]))
            else:  # no context, or a token spans the boundary
                tokenised.append((head or self.text_start, self.encode([whole[len(context) :]])[0]))
        return tokenised

    def _scores(self, requests: Sequence[TokenRequest]) -> list[list[float]]:
        return self._within_memory(lambda tokens: self._logprobs(requests, tokens))

    def _logprobs(self, requests: Sequence[TokenRequest], tokens_per_pass: int) -> list[list[float]]:
        shared: Sequence[int] = ()
        if self.packed and self._lead and len(requests) > 1:
            # A context's last token stays in the tree, since the first to be scored is read there.
            contexts = [tuple(context[:-1]) for context, _ in requests]
            shared = contexts[0][: common_length(min(contexts), max(contexts))]
            requests = [(context[len(shared) :], scored) for context, scored in requests]
        rows, picks = pack(requests, tokens_per_pass if self.packed else 0)
        if self.packed:
            earlier = read_once(self.network, list(shared), self._tiled)
            parts = [tree_logprobs(self.network, row, self._tiled, earlier) for row in rows]
        else:
            parts = [self._padded_logprobs(batch) for batch in batches(rows, tokens_per_pass)]
        values = torch.cat(parts).tolist() if parts else []
        return [[values[pick] for pick in numbers] for numbers in picks]

    def _padded_logprobs(self, rows: list[Row]) -> torch.Tensor:
        """The plain path. Padding is on the right, where no real token of a causal model can see it."""
        ids, _ = self._padded([row.tokens for row in rows])
        positions = [number * ids.shape[1] + node for number, row in enumerate(rows) for node in row.pick_nodes]
        tokens = [token for row in rows for token in row.pick_tokens]
        inputs = {"input_ids": ids, "use_cache": False}
        return picked_logprobs(self.network, inputs, torch.tensor(positions), torch.tensor(tokens), self._tiled)

    def _probed_logprobs(self, sequences: list[list[int]]) -> torch.Tensor:
        scores = self.token_logprobs([(tokens[:1], tokens[1:]) for tokens in sequences])
        return torch.tensor([value for values in scores for value in values])
