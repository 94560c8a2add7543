"""Answering the harness's requests with biasdial's engine, from the tokens that the harness would use."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from lm_eval.api.model import TemplateLM
from lm_eval.models.utils import normalize_gen_kwargs, postprocess_generated_text, resolve_max_length
from lm_eval.utils import get_rolling_token_windows, make_disjoint_window

from biasdial.messages.errors import UserError, some
from biasdial.models.base import Continuing

log = logging.getLogger(__name__)

Tokens = tuple[list[int], list[int]]  # a context, and what is scored after it

_PLAIN_DECODING = {"repetition_penalty": 1, "no_repeat_ngram_size": 0, "num_beams": 1, "min_length": 0}


class _Tokeniser:
    """Borrows the harness's way of splitting a request, which at a boundary can differ from `loglikelihood`'s."""

    _encode_pair = TemplateLM._encode_pair
    _split = TemplateLM.loglikelihood

    def __init__(self, model: Continuing) -> None:
        self.backend = "causal" if model.kind == "causal" else "seq2seq"
        self.tokenizer, start = model.tokenizer, model.tokenizer.bos_token_id
        # The harness's own choice, which for some models is not how biasdial starts a text.
        self.prefix_token_id = start if start is not None and model.kind == "causal" else model.tokenizer.eos_token_id
        self._prefix = self.tokenizer.decode(self.prefix_token_id)
        self.tok_encode = lru_cache(maxsize=16)(self._encode)  # an item's options repeat its context

    def _encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        # An encoder-decoder model puts the special tokens round a context itself.
        special = add_special_tokens and self.backend == "causal" and not text.startswith(self._prefix)
        return list(self.tokenizer.encode(text, add_special_tokens=special, verbose=False))

    def _loglikelihood_tokens(self, requests: list[Any], disable_tqdm: bool) -> list[Tokens]:
        return [(context, scored) for _, context, scored in requests]

    def split(self, requests: Sequence[Sequence[str]]) -> list[Tokens]:
        for context, continuation in requests:
            if not isinstance(continuation, str) or not context + continuation:
                raise _nothing_to_score(context, continuation)
        tokens: list[Tokens] = self._split([SimpleNamespace(args=request) for request in requests], disable_tqdm=True)
        for request, pair in zip(requests, tokens, strict=True):
            if not all(pair):
                raise _nothing_to_score(*request)
        return tokens


def _nothing_to_score(context: str, continuation: Any) -> UserError:
    return UserError(
        f"The continuation {continuation!r:.60} after {context[-60:]!r} leaves no token to score, or none to score it "
        "from. The harness stops there too. Check the task's doc_to_text, choices and target_delimiter."
    )


class Responder:
    def __init__(self, model: Continuing) -> None:
        self.model, self.tokeniser = model, _Tokeniser(model)
        self.is_causal = model.kind == "causal"
        self.length: int = resolve_max_length(model.network.config, model.tokenizer)
        self.room = self.length - (0 if self.is_causal else model.tokenizer.num_special_tokens_to_add())
        if not self.is_causal and model.tokenizer.encode("a")[0] != model.encode(["a"])[0][0]:
            log.warning(
                "This model's texts begin with a special token. biasdial gives it to the decoder, as in training, "
                "and the harness does not, so their scores differ."
            )

    def tokenise(self, requests: Sequence[Sequence[str]]) -> list[Tokens]:
        whole = self.tokeniser.split(requests)
        fitted = []
        for request, (context, scored) in zip(requests, whole, strict=True):
            if len(scored) > self.length:
                raise UserError(
                    f"The continuation that begins {request[1][:40]!r} has {len(scored):,} tokens, and the model's "
                    f"context holds {self.length:,}. Shorten it, or choose a model with a longer context."
                )
            fitted.append((context[-(self.room + 1 - len(scored) if self.is_causal else self.room) :], scored))
        self._warn_of_cuts(sum(len(a) != len(b) for (a, _), (b, _) in zip(whole, fitted, strict=True)), len(whole))
        return fitted

    def logprobs(self, requests: Sequence[Tokens]) -> list[float]:
        return [float(sum(values)) for values in self.model.token_logprobs(requests)]

    def greedy_matches(self, requests: Sequence[tuple[Sequence[str], Tokens]]) -> list[bool]:
        """Each request comes with the tokens that were scored for it."""
        return list(self.model.greedy_matches([self._as_text(*request) for request in requests])) if requests else []

    def _as_text(self, request: Sequence[str], tokens: Tokens) -> tuple[str, str]:
        """Texts that the model splits into just these tokens, which may have been cut or parted inside a word."""
        encode, decode, (context, scored) = self.tokeniser.tok_encode, self.model.tokenizer.decode, tokens
        given = request[0].rstrip()
        for head, whole in ((given, "".join(request)), (decode(context), decode(context + scored))):
            rest = whole[len(head) :]
            first = encode(head) or self.model.text_start
            if not self.is_causal:
                found = first + encode(rest.lstrip(" "))
            else:
                found = encode(whole) if head else first + encode(rest, False)
            if (first, found) == (context, context + scored):
                return head, rest
        raise UserError(
            f"biasdial cannot tell whether greedy decoding gives {request[1][:40]!r} from the tokens that the harness "
            "would use. End the context between two words, and let it fit the model's context."
        )

    def rolling_logprobs(self, texts: Sequence[str]) -> list[float]:
        """Of whole texts, in windows that each predict as many tokens as the model's context holds."""
        if not self.is_causal:
            raise UserError("An encoder-decoder model has no rolling likelihood. Choose a causal one for this task.")
        start = self.tokeniser.prefix_token_id
        windows = [
            list(
                map(
                    make_disjoint_window,
                    get_rolling_token_windows(self.tokeniser.tok_encode(text), start, self.room, 1),
                )
            )
            for text in texts
        ]
        values = iter(self.logprobs([window for own in windows for window in own]))
        return [float(sum(next(values) for _ in own)) for own in windows]

    def generate(self, prompts: Sequence[str], generation_kwargs: dict[str, Any]) -> list[str]:
        settings = normalize_gen_kwargs(generation_kwargs)
        stops, most = [stop for stop in settings["until"] if stop], settings["max_gen_toks"]
        room = self.room - most if self.is_causal else self.room
        if room < 1:
            raise UserError(
                f"The task generates up to {most:,} tokens, and the model's context holds {self.length:,}. "
                "Lower its max_gen_toks, or choose a model with a longer context."
            )
        own = self.model.network.generation_config
        if ignored := [
            name for name, plain in _PLAIN_DECODING.items() if getattr(own, name, None) not in (None, plain)
        ]:
            log.warning(
                "The harness would apply this model's %s. biasdial does not, so the texts may differ.", some(ignored)
            )
        fitted = [self._fit_prompt(prompt, room) for prompt in prompts]
        self._warn_of_cuts(sum(a != b for a, b in zip(prompts, fitted, strict=True)), len(prompts))
        if not self.is_causal:
            texts = self._decode_answers(fitted, most, stops)
        elif self._loses_leading_space():  # which then cannot be the start of a stop string
            texts = self.model.generate(fitted, most, stop=[stop for stop in stops if not stop.startswith(" ")])
            texts = [text.removeprefix(" ") for text in texts]
        else:
            texts = self.model.generate(fitted, most, stop=stops)
        return [postprocess_generated_text(text, stops, None) for text in texts]

    def _decode_answers(self, prompts: Sequence[str], most: int, stops: list[str]) -> list[str]:
        """The harness lets a decoder write as many further tokens as the encoder read, less its start token."""
        by_length: dict[int, list[str]] = {}
        for prompt, tokens in zip(prompts, self.model.encode(prompts), strict=True):
            by_length.setdefault(len(tokens) + self.length - self.room, []).append(prompt)
        answers: dict[str, str] = {}
        for length, own in by_length.items():
            allowed = min(most + length - 1, self.model.context_length - 2)
            answers |= zip(own, self.model.generate(own, allowed, stop=stops), strict=True)
        return [answers[prompt] for prompt in prompts]

    def _loses_leading_space(self) -> bool:
        """The harness decodes a continuation by itself, and SentencePiece then drops its first space."""
        first, both = self.model.encode(["a", "a a"])
        return not self.model.tokenizer.decode(both[len(first) :]).startswith(" ")

    def _fit_prompt(self, prompt: str, room: int) -> str:
        tokens = self.tokeniser.tok_encode(prompt)
        if len(tokens) <= room:
            return prompt
        end = str(self.model.tokenizer.decode(tokens[-room:], skip_special_tokens=True))
        if self.tokeniser.tok_encode(end) != tokens[-room:]:
            raise UserError(
                f"The prompt that ends {prompt[-40:]!r} has {len(tokens):,} tokens, there is room for {room:,}, and no "
                "text gives just the tokens that the harness would keep. Lower num_fewshot or max_gen_toks, or "
                "choose a model with a longer context."
            )
        return end

    def _warn_of_cuts(self, count: int, total: int) -> None:
        if count:
            message = "%d of %d requests overflow the model's %d tokens. They lose their beginning, as in the harness."
            log.warning(message, count, total, self.length)
