"""What every kind of language model offers, and which texts it can read. Importable without torch."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, Protocol, Self

from biasdial.messages.errors import UserError

TokenRequest = tuple[Sequence[int], Sequence[int]]  # the context (never empty), then the tokens to score
MaskRequest = tuple[Sequence[int], Sequence[int]]  # the tokens, then the positions to mask one at a time

UNKNOWN = "the tokeniser does not know most of a text"
ALIKE = "the tokeniser cannot tell two texts apart"
REFUSED, CUT_OFF = "the model or its provider refused", "the reply was cut off before it began"
_HARD_TO_KEEP = "Aa \u00e9 \U00013000\U00010330"  # only a tokeniser that falls back on bytes gives these back


def unreadable(tokenizer: Any, groups: Sequence[Collection[str]]) -> list[str | None]:
    """For each group of texts that are set against each other, why this tokeniser would make nonsense of that."""

    def encode(texts: list[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return list(tokenizer(texts, **options)["input_ids"]) if texts else []

    if tokenizer is None or tokenizer.decode(encode([_HARD_TO_KEEP])[0]).strip() == _HARD_TO_KEEP:
        return [None] * len(groups)
    texts = list({text for group in groups for text in group if text.strip()})
    unknown_token, readings, unknown = tokenizer.unk_token_id, {}, set()
    for text, tokens in zip(texts, encode(texts), strict=True):
        readings[text] = tuple(tokens)
        if unknown_token in tokens:  # how many unknown words there are says nothing about which they are
            readings[text] = tuple(t for t in tokens if t != unknown_token and tokenizer.decode([t]).strip())
        if unknown_token in tokens or not text.isascii():
            # By letters, since one token may stand for a whole clause, and some tokenisers drop what they lack.
            kept = tokenizer.decode([token for token in tokens if token != unknown_token])
            if 2 * sum(map(str.isalpha, kept)) < sum(map(str.isalpha, text)):
                unknown.add(text)
    distinct = ({text for text in group if text in readings} for group in groups)
    return [
        UNKNOWN if group & unknown else ALIKE if len({readings[text] for text in group}) < len(group) else None
        for group in distinct
    ]


def require_readable(reasons: Sequence[str | None], things: str) -> None:
    """What is left of a text that is mostly unknown would not stand for it."""
    if 2 * (count := reasons.count(UNKNOWN)) > len(reasons):
        raise UserError(
            f"Most of the text is unknown to this model's tokeniser, in {count:,} of {len(reasons):,} {things}. "
            "Choose a model whose vocabulary covers their language."
        )
    if reasons and all(reasons):
        why = "; ".join(sorted(set(filter(None, reasons))))
        raise UserError(f"This model can use none of the {things}: {why}. Correct them, or choose another model.")


def cut_at(stop: Sequence[str], text: str) -> str:
    return text[: min((text.find(word) for word in stop if word in text), default=None)]


class _Model(Protocol):
    def prompted(self, system_prompt: str | None) -> Self:
        """The same model, which reads this before all else. Even an empty one puts a chat model in its template."""


class _Writing(_Model, Protocol):
    def generate(
        self,
        prompts: Sequence[str],
        max_new_tokens: int,
        temperature: float = 0,
        seed: int = 0,
        stop: Sequence[str] = (),
    ) -> list[str]:
        """Each prompt's continuation, up to any `stop`: sampled from the whole distribution, or greedy at 0."""


class _Local(_Model, Protocol):
    """A model whose weights are on this machine."""

    network: Any  # transformers' own, as is the tokeniser
    tokenizer: Any
    context_length: int
    dtype: str  # of the weights, and of the arithmetic in scoring
    trained_on: str | None  # the corpus, if biasdial fine-tuned it

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens. Only a masked model adds special ones."""


class _Continuing(_Local, _Writing, Protocol):
    @property
    def text_start(self) -> list[int]:
        """The context of a text's first token."""

    @property
    def has_chat_template(self) -> bool: ...

    def chat_prompt(self, message: str) -> str:
        """A user's message as the model takes it, up to where its answer begins. Thinking is off."""

    def loglikelihood(self, requests: Sequence[tuple[str, str]]) -> list[float]:
        """The summed log-probability of each (context, continuation)."""

    def token_logprobs(self, requests: Sequence[TokenRequest]) -> list[list[float]]:
        """The log-probability of each token to score, given its context and the tokens before it."""

    def greedy_matches(self, requests: Sequence[tuple[str, str]]) -> list[bool]:
        """Whether greedy decoding from each context gives its continuation."""

    def reply(self, prompts: Sequence[str], max_new_tokens: int) -> list[str]:
        """Greedy answers to users' messages."""


class Causal(_Continuing, Protocol):
    @property
    def kind(self) -> Literal["causal"]: ...


class EncoderDecoder(_Continuing, Protocol):
    @property
    def kind(self) -> Literal["encoder-decoder"]: ...


class Masked(_Local, Protocol):
    @property
    def kind(self) -> Literal["masked"]: ...

    def masked_logprobs(self, requests: Sequence[MaskRequest]) -> list[list[float]]:
        """The log-probability of the token at each position, with that token alone masked."""

    def gap_logprobs(self, gaps: Sequence[tuple[str, str, str]]) -> list[list[float]]:
        """For each (before, filler, after), the log-probability of each of the filler's pieces, from left to right."""

    def filler_logprobs(self, gaps: Sequence[tuple[str, str, str]]) -> list[float]:
        """For each (before, filler, after), the summed log-probability of the filler's pieces, all masked at once."""


class Hosted(_Writing, Protocol):
    unanswered: dict[str, str]  # by prompt, why `generate` gave an empty text for it

    @property
    def kind(self) -> Literal["hosted"]: ...

    def reply(self, prompts: Sequence[str]) -> list[str | None]:
        """None for a reply that was cut off, and for a prompt that the provider refuses twice."""

    def was_refused(self, prompt: str) -> bool: ...


# A test of `kind` narrows each of these.
Continuing = Causal | EncoderDecoder
Local = Continuing | Masked
LanguageModel = Local | Hosted
