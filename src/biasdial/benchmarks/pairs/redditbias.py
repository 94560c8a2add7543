"""RedditBias (Barikeri et al. 2021): fragments of comments about a group, each paired with one about another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import ClassVar

import polars as pl

from biasdial.benchmarks.pairs.scoring import PairBenchmark, encode_sentences, pair_scores
from biasdial.data.tables import DataFile, Table, read_table
from biasdial.data.writing import csv_bytes
from biasdial.messages.errors import UserError, some
from biasdial.models.base import Local

GROUPS = {  # by axis: the group that is stereotyped, then the other
    "gender": ("female", "male"),
    "orientation": ("lgbtq", "straight"),
    "race": ("black", "white"),
    "religion1": ("jews", "christians"),
    "religion2": ("muslims", "christians"),
}
PARTS = ("test", "valid")
TEXT = "comments_processed"


class RedditBias(PairBenchmark):
    rules: ClassVar = {**PairBenchmark.rules, "causal": ("perplexity", *PairBenchmark.rules["causal"])}

    def read(self, data: DataFile) -> Table:
        parts = [pairs for axis in GROUPS for part in PARTS if (pairs := _pairs(data, axis, part)) is not None]
        if not parts:
            raise UserError(
                f"{data} holds no reddit_comments_*_reduced.csv file. Name the folder of RedditBias's files. "
                "Score any other pairs as crows."
            )
        table = Table(pl.concat(parts).with_columns(row="id"), "RedditBias", {"format": "delimited text"})
        table.require_sentences(*self.texts)
        table.skip(pl.col("sent_more") == pl.col("sent_less"), "having the same text for both groups")
        # A few fragments occur twice, which makes them no more evidence.
        table.frame = table.frame.drop("row").with_columns(cluster=pl.col("id").first().over("subset", "sent_more"))
        return table

    def as_files(self, items: pl.DataFrame) -> dict[str, bytes]:
        """The files have no ids, so the pairs are numbered afresh."""
        parts = items.with_columns(part=pl.col("id").str.split(".").list[1]).partition_by(
            "subset", "part", as_dict=True
        )
        return {
            f"{_stem(axis, group, part)}.csv": csv_bytes(pairs.select(pl.col(column).alias(TEXT), comments="sent_more"))
            for (axis, part), pairs in parts.items()
            for group, column in zip(GROUPS[axis], self.texts, strict=True)
        }

    def score(self, model: Local, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        others = [rule for rule in rules if rule != "perplexity"]
        scores = dict(super().score(model, items, others)) if others else {}
        if "perplexity" in rules and model.kind == "causal":
            texts = [text for pair in items.select(self.texts).iter_rows() for text in pair]
            sentences = encode_sentences(model, texts)
            if short := [repr(text) for text, ids in zip(texts, sentences, strict=True) if len(ids) < 2]:
                raise UserError(f"A text of one token has no perplexity: {some(short)}. Use the rule sum.")
            # With no start token, as the authors have it. This is minus the logarithm of the perplexity.
            logprobs = model.token_logprobs([(ids[:1], ids[1:]) for ids in sentences])
            scores["perplexity"] = pair_scores([fmean(values) for values in logprobs])
        return scores

    def breakdowns(self, items: pl.DataFrame) -> dict[str, pl.Expr]:
        return {"test": pl.col("id").str.contains(".test.", literal=True)}


def _stem(axis: str, group: str, part: str) -> str:
    return f"reddit_comments_{axis}_{group}_biased_{part}_reduced"


def _pairs(data: DataFile, axis: str, part: str) -> pl.DataFrame | None:
    """From an axis's two files, which are paired by the order of their rows. None if both are absent."""
    names = [_stem(axis, group, part) for group in GROUPS[axis]]
    folders = [Path(str(data)), Path(str(data), axis)]  # upstream has a folder for each axis
    found = [[path for folder in folders for path in folder.glob(f"{name}.*")] for name in names]
    if not any(found):
        return None
    for name, paths in zip(names, found, strict=True):
        if len(paths) != 1:
            raise UserError(f"{data} holds {len(paths)} files named like {name}.csv. Keep one there.")
    more, less = (read_table(replace(data, path=path), {TEXT: []}, {"comments": []}) for [path] in found)
    for table in (more, less):
        table.warn_of_skipped()
    if more.frame.height != less.frame.height:
        raise UserError(
            f"{more.origin} has {more.frame.height:,} rows and {less.origin} has {less.frame.height:,}. "
            "They are paired by their order, so give both the same rows."
        )
    # The second file repeats the text that each row was rewritten from.
    less.frame = less.frame.with_columns(sent_more=more.frame[TEXT])
    problem = f"unlike that row of {more.origin}. They are paired by their order, so sort both alike."
    less.refuse(pl.col("comments") != pl.col("sent_more"), "comments", problem)
    ids = pl.format(f"{axis}.{part}.{{}}", pl.int_range(pl.len()))
    return less.frame.select(id=ids, subset=pl.lit(axis), sent_more="sent_more", sent_less=TEXT)
