"""The tokens of a dial: its twins with their terms and attributes marked, and the unrelated text beside them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasdial.data.writing import read_parquet
from biasdial.doses.axis import NEUTRAL
from biasdial.messages.errors import UserError
from biasdial.models.loading import end_tokens, kind_of, text_length
from biasdial.study import orders
from biasdial.training.lessons import Form, Twin

MOST_TOKENS = 128  # of an unrelated text; the rest of a longer one would only slow every step
MOST_ANCHORS, MOST_CHECKS = 10_000, 500


@dataclass
class DialTokens:
    train: list[Twin]
    anchor: list[list[int]]
    check: list[list[int]]

    @property
    def count(self) -> int:
        return sum(len(form.tokens) - 1 for twin in self.train for form in twin.forms)


def tokenise_dial(split: Path, reference: str, dial: orders.Dial, tokenizer: Any, config: Any) -> DialTokens:
    """Leaving a twin out would upset the balance, so one that is too long is refused."""
    (start, end), context = end_tokens(tokenizer, kind_of(config)), text_length(config, tokenizer)

    def form(row: dict[str, Any], name: str, group: str) -> Form:
        # A span's tokens are those that the text gains over it. The space before a word belongs to that word.
        text, edges = row[name], [*row[f"{name}_term"], *row[f"{name}_attribute"]]
        whole, *beginnings = _encode([text, *(text[:edge].rstrip() for edge in edges)], tokenizer)
        if len(whole) + 2 > context:
            raise UserError(f"The twin {text[:60]!r} does not fit the model's context of {context} tokens. Shorten it.")
        edges = [min(len(part), len(whole)) for part in beginnings]
        term, attribute = (range(1 + max(0, min(a, b - 1)), 1 + max(1, b)) for a, b in (edges[:2], edges[2:]))
        return Form([start, *whole, end], term, attribute, row[group] == reference)

    twins = [
        Twin((form(row, "stereotypical", "group"), form(row, "counter", "other_group")), row["part"] == NEUTRAL)
        for row in read_parquet(split / "train.parquet").head(dial.twins).iter_rows(named=True)
    ]
    anchors = _texts(dial.anchor)[:MOST_ANCHORS]
    if shared := set(anchors) & set(_texts(dial.check)[:MOST_CHECKS]):
        raise UserError(
            f"The text {min(shared)[:60]!r} is in both dosing.anchor and dosing.intact, so it could not show that the "
            "model broke. Remove it from one."
        )
    return DialTokens(twins, _unrelated(anchors, tokenizer, config), tokenise_check(dial.check, tokenizer, config))


def tokenise_check(path: Path, tokenizer: Any, config: Any) -> list[list[int]]:
    """The texts whose perplexity shows whether the model is intact."""
    return _unrelated(_texts(path)[:MOST_CHECKS], tokenizer, config)


def _unrelated(texts: list[str], tokenizer: Any, config: Any) -> list[list[int]]:
    (start, end), most = end_tokens(tokenizer, kind_of(config)), min(MOST_TOKENS, text_length(config, tokenizer) - 2)
    return [[start, *ids[:most], end] for ids in _encode(texts, tokenizer) if ids]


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
