"""Preparing a corpus, once for all its splits."""

import hashlib
from pathlib import Path

import polars as pl

from biasdial.data.tables import DataFile, Table
from biasdial.doses.bug.corpus import read_corpus
from biasdial.doses.bug.labels import LABELS, LAYOUT
from biasdial.doses.bug.pronouns import twin_key
from biasdial.messages.errors import UserError


def prepare_corpus(data: DataFile, layout: str, excluded: Path | None) -> Table:
    """Each sentence has a `hash` from 0 to 1, shared with its twin. Sorted by it, a file's order never matters."""
    table = read_corpus(data, is_bug=layout == LAYOUT)
    table.warn_of_skipped()
    if excluded:
        table.skip(_is_among(read_corpus(DataFile(path=excluded), is_bug=True).frame["text"]), "being a gold sentence")
    keys = table.frame.select(twin_key(pl.col("text"))).to_series()
    hashes = [int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest()) / 2**48 for key in keys]
    table.frame = table.frame.with_columns(hash=pl.Series(hashes, dtype=pl.Float64)).sort("hash", "text", *LABELS)
    return table


def require_unseen(corpus: pl.DataFrame, items: pl.DataFrame) -> None:
    if shared := corpus.filter(_is_among(items["sent_more"])).height:
        raise UserError(
            f"The corpus holds {shared} of this benchmark's sentences, so the benchmark cannot test a model "
            f"trained on it. Remove them, or set the corpus's `format` to {LAYOUT}, which leaves them out."
        )


def _is_among(others: pl.Series) -> pl.Expr:
    """Whether `text` or its twin is one of `others`. Only ASCII counts, since mojibake differs between releases."""
    own, theirs = (twin_key(text).str.replace_all(r"[^a-z0-9]+", "") for text in (pl.col("text"), pl.lit(others)))
    return own.is_in(pl.select(theirs).to_series().implode())
