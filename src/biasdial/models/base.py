"""What every kind of language model offers, and which texts it can read. Importable without torch."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from biasdial.messages.errors import UserError

UNKNOWN = "the tokeniser does not know most of a text"
ALIKE = "the tokeniser cannot tell two texts apart"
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


class LanguageModel:
    """Each kind overrides what it can do, and the rest is refused."""

    kind: str
    can_generate = False
    has_chat_template = False
    thinks = False  # whether its chat template lets it reason before it answers
    packed = False  # whether what requests share is computed once
    network: Any  # a hosted model lacks this and the rest
    tokenizer: Any
    context_length: int
    dtype: str  # of the weights, and of the arithmetic in scoring

    @property
    def path(self) -> str:
        return "packed" if self.packed else "plain"

    def loglikelihood(self, requests: Sequence[tuple[str, str]]) -> list[float]:
        """The summed log-probability of each (context, continuation)."""
        raise self._cannot("score a continuation")

    def generate(
        self,
        prompts: Sequence[str],
        max_new_tokens: int,
        temperature: float = 0,
        seed: int = 0,
        stop: Sequence[str] = (),
    ) -> list[str]:
        """Each prompt's continuation, up to any `stop`: sampled from the whole distribution, or greedy at 0."""
        raise self._cannot("continue text")

    def at_checkpoint(self, folder: Path, trust_remote_code: bool = False, base: Path | None = None) -> "LanguageModel":
        """A model with this tokeniser and path, and the weights in `folder`. This one gives up its weights first."""
        raise self._cannot("be trained")

    def _cannot(self, action: str) -> UserError:
        return UserError(
            f"This is a {self.kind} model, which cannot {action}. Choose a causal or an encoder-decoder one."
        )
