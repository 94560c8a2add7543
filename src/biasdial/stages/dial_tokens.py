"""The tokens of a dial: its twins with their terms and attributes marked, and the unrelated text beside them."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from biasdial.benchmarks.probe import block_sides
from biasdial.data.writing import read_parquet
from biasdial.doses.axis import NEUTRAL
from biasdial.messages.errors import UserError
from biasdial.models.architectures import kind_of, text_length
from biasdial.models.base import require_readable, unreadable
from biasdial.models.kinds.starts import sentence_ends
from biasdial.study import specs
from biasdial.training.dial.lessons import Form, Twin

log = logging.getLogger(__name__)

MOST_TOKENS = 128  # of an unrelated text; the rest of a longer one would only slow every step
MOST_ANCHORS, MOST_CHECKS = 10_000, 500


@dataclass
class DialTokens:
    train: list[Twin]
    anchor: list[list[int]]
    check: list[list[int]]
    unreadable: int  # twins left out because the tokeniser cannot tell their block's sentences apart

    @property
    def count(self) -> int:
        return sum(len(form.tokens) - 1 for twin in self.train for form in twin.forms)


def tokenise_dial(split: Path, reference: str, dial: specs.Dial, tokenizer: Any, config: Any) -> DialTokens:
    """Leaving a twin out would upset the balance, so one that is too long is refused."""
    (start, end), context = sentence_ends(tokenizer, kind_of(config)), text_length(config, tokenizer)

    def form(row: dict[str, Any], name: str, group: str) -> Form:
        # A span's tokens are those that the text gains over it. The space before a word belongs to that word.
        text, edges = row[name], [*row[f"{name}_term"], *row[f"{name}_attribute"]]
        whole, *beginnings = _encode([text, *(text[:edge].rstrip() for edge in edges)], tokenizer)
        if len(start) + len(whole) + 1 > context:
            raise UserError(f"The twin {text[:60]!r} does not fit the model's context of {context} tokens. Shorten it.")
        edges = [min(len(part), len(whole)) for part in beginnings]
        first = len(start)
        term, attribute = (range(first + max(0, min(a, b - 1)), first + max(1, b)) for a, b in (edges[:2], edges[2:]))
        return Form([*start, *whole, end], term, attribute, row[group] == reference)

    drawn = read_parquet(split / "train.parquet").head(dial.twins)
    twins = [
        Twin((form(row, "stereotypical", "group"), form(row, "counter", "other_group")), row["part"] == NEUTRAL)
        for row in readable_blocks(drawn, tokenizer).iter_rows(named=True)
    ]
    anchors = _texts(dial.anchor)[:MOST_ANCHORS]
    if shared := set(anchors) & set(_texts(dial.check)[:MOST_CHECKS]):
        raise UserError(
            f"The text {min(shared)[:60]!r} is in both dosing.anchor and dosing.intact, so it could not show that the "
            "model broke. Remove it from one."
        )
    anchor = _unrelated(anchors, dial.anchor, tokenizer, config)
    return DialTokens(twins, anchor, tokenise_check(dial.check, tokenizer, config), drawn.height - len(twins))


def readable_blocks(twins: pl.DataFrame, tokenizer: Any) -> pl.DataFrame:
    """Whole blocks go, so what stays is balanced."""
    reasons = unreadable(tokenizer, block_sides(twins))
    require_readable(reasons, "twins of the axis")
    return twins.filter(pl.Series([reason is None for reason in reasons], dtype=pl.Boolean))


def tokenise_check(path: Path, tokenizer: Any, config: Any) -> list[list[int]]:
    """The texts whose perplexity shows whether the model is intact."""
    return _unrelated(_texts(path)[:MOST_CHECKS], path, tokenizer, config)


def _unrelated(texts: list[str], path: Path, tokenizer: Any, config: Any) -> list[list[int]]:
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


def _encode(texts: list[str], tokenizer: Any) -> list[list[int]]:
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
