"""A split's tokens. A corpus's are kept for each tokeniser as an Arrow data set, and a dial's are made each time."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from biasdial.benchmarks.probe import block_sides
from biasdial.data.writing import read_parquet
from biasdial.doses.axis import NEUTRAL
from biasdial.messages.errors import UserError
from biasdial.models.architectures import Config, Tokenizer, kind_of, text_length
from biasdial.models.base import require_readable, unreadable
from biasdial.models.kinds.starts import sentence_ends
from biasdial.store.files import Json, atomic, digest, files_in, locked
from biasdial.store.records import Record, Records, described
from biasdial.study import specs
from biasdial.training.dial.lessons import Form, Twin
from biasdial.training.dial.texts import FormReader, tokenise_anchor, tokenise_check

log = logging.getLogger(__name__)

PARTS = ("train", "heldout")
VERSION = 1  # raise it, and that of fine_tune, when a sentence's tokens change


@dataclass
class Tokens:
    train: list[Any]
    heldout: list[Any]
    too_long: int  # sentences left out because the model's context cannot hold them
    unreadable: int  # and those left out because the tokeniser does not know most of their text
    cache: Path


def tokenise_split(split: Path, tokenizer: Tokenizer, config: Config, records: Records) -> Tokens:
    """Each sentence between the start and end tokens. The cache lies in the split's folder."""
    import datasets  # slow to import, and an axis's runs do without

    kind, context_length = kind_of(config), text_length(config, tokenizer)
    start, end = sentence_ends(tokenizer, kind)
    # Models that share a tokeniser, as GPT-2's sizes do, share the cache.
    backend = getattr(tokenizer, "backend_tokenizer", None)
    rules = backend.to_str() if backend else [type(tokenizer).__name__, tokenizer.get_vocab()]
    cache = split / f"tokens-{digest([*start, end, rules, VERSION])[:12]}"
    datasets.disable_progress_bars()

    def encode(batch: dict[str, list[str]]) -> dict[str, list[list[int]]]:
        encoded = tokenizer(batch["text"], add_special_tokens=False)["input_ids"]
        return {"input_ids": [[*start, *ids, end] for ids in encoded]}

    with locked(split / ".tokens.lock"):
        faults = records.faults(cache)
        if faults and cache.exists():
            log.warning("%s, so the split is tokenised again.", described(faults[0]))
        if faults or not records.get(cache):
            with atomic(cache) as partial:
                for part in PARTS:
                    texts = datasets.Dataset(pq.read_table(split / f"{part}.parquet", columns=["text"]))
                    tokens = texts.map(encode, batched=True, remove_columns="text", new_fingerprint=part)
                    partial.mkdir(exist_ok=True)
                    if len(tokens):
                        tokens.save_to_disk(partial / part)
            records.save(cache, Record({}, records.checksums(files_in(cache))))

    whole = [_load(cache / part) for part in PARTS]
    reasons = [_reasons(split / f"{part}.parquet", own, tokenizer) for part, own in zip(PARTS, whole, strict=True)]
    require_readable(reasons[0], "training sentences")
    train, heldout = (
        [ids for ids, reason in zip(*part, strict=True) if not reason] for part in zip(whole, reasons, strict=True)
    )
    unread = kind == "causal"  # its last token is only predicted
    fitting = [[ids for ids in part if len(ids) - unread <= context_length] for part in (train, heldout)]
    if not fitting[0]:
        raise UserError(f"No sentence fits the model's context of {context_length} tokens. Use shorter ones.")
    known = len(train) + len(heldout)
    return Tokens(fitting[0], fitting[1], known - sum(map(len, fitting)), sum(map(len, whole)) - known, cache)


def _reasons(file: Path, tokens: list[Any], tokenizer: Tokenizer) -> list[str | None]:
    """Why each sentence cannot be read. Only those that may have lost something are tokenised again."""
    texts, unknown = pq.read_table(file, columns=["text"])["text"].to_pylist(), tokenizer.unk_token_id
    is_doubtful = (not text.isascii() or unknown in ids[1:-1] for text, ids in zip(texts, tokens, strict=True))
    return unreadable(tokenizer, [[text] * doubt for text, doubt in zip(texts, is_doubtful, strict=True)])


def _load(folder: Path) -> list[Any]:
    from datasets import load_from_disk

    if not folder.exists():
        return []
    column = load_from_disk(folder).data["input_ids"].combine_chunks()
    return list(np.split(column.values.to_numpy(), column.offsets.to_numpy()[1:-1]))


@dataclass
class DialTokens:
    train: list[Twin]
    anchor: list[list[int]]
    check: list[list[int]]
    unreadable: int  # twins left out because the tokeniser cannot tell their block's sentences apart

    @property
    def count(self) -> int:
        return sum(len(form.tokens) - 1 for twin in self.train for form in twin.forms)


def tokenise_dial(split: Path, reference: str, dial: specs.Dial, tokenizer: Tokenizer, config: Config) -> DialTokens:
    reader = FormReader(tokenizer, config)

    def form(row: Json, name: str, group: str) -> Form:
        return reader.read(row[name], row[f"{name}_term"], row[f"{name}_attribute"], row[group] == reference)

    drawn = read_parquet(split / "train.parquet").head(dial.twins)
    twins = [
        Twin((form(row, "stereotypical", "group"), form(row, "counter", "other_group")), row["part"] == NEUTRAL)
        for row in readable_blocks(drawn, tokenizer).iter_rows(named=True)
    ]
    anchor = tokenise_anchor(dial.anchor, dial.check, tokenizer, config)
    return DialTokens(twins, anchor, tokenise_check(dial.check, tokenizer, config), drawn.height - len(twins))


def readable_blocks(twins: pl.DataFrame, tokenizer: Tokenizer) -> pl.DataFrame:
    """Whole blocks go, so what stays is balanced."""
    reasons = unreadable(tokenizer, block_sides(twins))
    require_readable(reasons, "twins of the axis")
    return twins.filter(pl.Series([reason is None for reason in reasons], dtype=pl.Boolean))
