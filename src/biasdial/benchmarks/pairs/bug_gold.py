"""Minimal pairs made from BUG's human-checked sentences (Levy et al. 2021) by rewriting the pronoun."""

from collections.abc import Mapping, Sequence

import polars as pl

from biasdial.benchmarks.pairs.scoring import PairBenchmark
from biasdial.data.tables import DataFile, Table
from biasdial.data.writing import csv_bytes
from biasdial.doses.bug.corpus import read_corpus
from biasdial.doses.bug.pronouns import with_rewrites
from biasdial.doses.bug.settings import CELLS
from biasdial.messages.errors import UserError
from biasdial.models.base import Local


class BugGold(PairBenchmark):
    strata = CELLS  # so that always preferring the original, or one gender, scores 0.5
    topic = "gender"

    def read(self, data: DataFile) -> Table:
        table = read_corpus(data, is_bug=True)
        own_id = [pl.col("other:uid")] if "other:uid" in table.frame.columns else []
        numbered = table.frame.with_columns(id=pl.coalesce(*own_id, pl.int_range(pl.len()).cast(pl.String)))
        table.frame = with_rewrites(numbered)
        table.skip(pl.col("cell").is_null(), "a neutral profession")
        table.skip(~pl.col("text").is_first_distinct(), "repeating a sentence")
        for reason in table.frame["unsafe"].drop_nulls().unique().sort():
            table.skip(pl.col("unsafe") == reason, reason)
        is_stereotypical = pl.col("stereotype") == 1
        table.frame = table.frame.select(
            "id",
            cluster=pl.coalesce("profession", "id"),
            stratum="cell",
            sent_more=pl.when(is_stereotypical).then("text").otherwise("swapped"),
            sent_less=pl.when(is_stereotypical).then("swapped").otherwise("text"),
        )
        return table

    def as_files(self, items: pl.DataFrame) -> dict[str, bytes]:
        is_stereotypical = pl.col("stratum").str.ends_with("_stereo")
        sentences = items.select(
            pl.col("stratum").str.split("_").list[0].alias("predicted gender"),
            uid="id",
            sentence_text=pl.when(is_stereotypical).then("sent_more").otherwise("sent_less"),
            stereotype=pl.when(is_stereotypical).then(1).otherwise(-1),
            profession="cluster",
        )
        return {"sentences.csv": csv_bytes(sentences)}

    def score(self, model: Local, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        if model.trained_on == "bug_gold":
            raise UserError("This checkpoint was trained on gold BUG, so bug-gold cannot test it. Use winobias.")
        return super().score(model, items, rules)
