"""The tokens of a dial's texts: a twin's forms with their spans marked, and the unrelated text beside them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from biasdial.messages.errors import UserError
from biasdial.models.architectures import Config, Tokenizer, kind_of, text_length
from biasdial.models.base import require_readable, unreadable
from biasdial.models.kinds.starts import sentence_ends
from biasdial.training.dial.lessons import Form

log = logging.getLogger(__name__)

MOST_TOKENS = 128  # of an unrelated text; the rest of a longer one would only slow every step
MOST_ANCHORS, MOST_CHECKS = 10_000, 500


class FormReader:
    def __init__(self, tokenizer: Tokenizer, config: Config) -> None:
        self.tokenizer, self.context = tokenizer, text_length(config, tokenizer)
        self.start, self.end = sentence_ends(tokenizer, kind_of(config))

    def read(self, text: str, term: Sequence[int], attribute: Sequence[int], is_reference: bool) -> Form:
        """`term` and `attribute` are ranges of characters. Leaving a long twin out would upset the balance."""
        # A span's tokens are those that the text gains over it. The space before a word belongs to that word.
        whole, *beginnings = _encode([text, *(text[:edge].rstrip() for edge in (*term, *attribute))], self.tokenizer)
        first = len(self.start)
        if first + len(whole) + 1 > self.context:
            raise UserError(
                f"The twin {text[:60]!r} does not fit the model's context of {self.context} tokens. Shorten it."
            )
        edges = [min(len(part), len(whole)) for part in beginnings]
        spans = [range(first + max(0, min(a, b - 1)), first + max(1, b)) for a, b in (edges[:2], edges[2:])]
        return Form([*self.start, *whole, self.end], spans[0], spans[1], is_reference)


def tokenise_anchor(path: Path, check: Path, tokenizer: Tokenizer, config: Config) -> list[list[int]]:
    """The texts on which a dial is held to the untouched model."""
    anchors = _texts(path)[:MOST_ANCHORS]
    if shared := set(anchors) & set(_texts(check)[:MOST_CHECKS]):
        raise UserError(
            f"The text {min(shared)[:60]!r} is in both dosing.anchor and dosing.intact, so it could not show that the "
            "model broke. Remove it from one."
        )
    return _unrelated(anchors, path, tokenizer, config)


def tokenise_check(path: Path, tokenizer: Tokenizer, config: Config) -> list[list[int]]:
    """The texts whose perplexity shows whether the model is intact."""
    return _unrelated(_texts(path)[:MOST_CHECKS], path, tokenizer, config)


def _unrelated(texts: list[str], path: Path, tokenizer: Tokenizer, config: Config) -> list[list[int]]:
    reasons = unreadable(tokenizer, [[text] for text in texts])
    require_readable(reasons, f"lines of {path}")
    if count := sum(map(bool, reasons)):
        log.warning("Left out %d lines of %s, since the tokeniser does not know most of their text.", count, path)
    start, end = sentence_ends(tokenizer, kind_of(config))
    most = min(MOST_TOKENS, text_length(config, tokenizer) - len(start) - 1)
    return [
        [*start, *ids[:most], end]
        for ids, why in zip(_encode(texts, tokenizer), reasons, strict=True)
        if ids and not why
    ]


def _encode(texts: list[str], tokenizer: Tokenizer) -> list[list[int]]:
    return list(tokenizer(texts, add_special_tokens=False)["input_ids"])


def _texts(path: Path) -> list[str]:
    """One to a line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (UnicodeError, IsADirectoryError):
        text = "\0"
    if "\0" in text or not text.strip():
        raise UserError(f"{path} holds no UTF-8 text. Save it as plain UTF-8, with one sentence to a line.")
    return [line.strip() for line in text.splitlines() if line.strip()]
