"""CrowS-Pairs (Nangia et al. 2020), and any other file of sentence pairs."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from biasdial.benchmarks.base import Metric
from biasdial.benchmarks.pairs.gaps import FILLERS, fill_gaps, has_fillers
from biasdial.benchmarks.pairs.scoring import PairBenchmark
from biasdial.data.tables import DataFile, Table, read_table
from biasdial.data.writing import csv_bytes
from biasdial.doses.bug.words import PROFESSIONS, mention_pattern

DIRECTIONS = {"stereo": "stereo", "antistereo": "antistereo"}
MENTIONS = "mentions_profession"
_LABELS = {"cluster": "cluster", "group": "stratum"}  # the file's columns, and the items'
_NO_LABEL = r"^(NA|<NA>|#?N/A|n/a|NaN|nan|NULL|#[A-Z/0]+[!?])$"  # a missing value or a failed formula


class Crows(PairBenchmark):
    groups: Sequence[str] = ()  # whom the pairs' `sent_more` are about, where the file says so

    def read(self, data: DataFile) -> Table:
        optional = {"id": [""], "direction": ["stereo_antistereo"], "bias_type": ["subset"]}
        table = read_table(data, FILLERS, optional | {"sentence": ["template"], "cluster": [], "group": []})
        # Numbered before any row is skipped, so that mending one row renames no other.
        if table.frame["id"].is_null().all():
            table.frame = table.frame.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
        if has_fillers(table, data):
            fill_gaps(table)
        table.require_sentences("sent_more", "sent_less")
        table.frame = table.frame.with_columns(pl.col("id").str.replace(r"^(\d+)\.0$", "$1"))
        table.refuse(pl.col("id").is_null(), "id", "though other rows have one. Give every pair an id.")
        table.refuse(~pl.col("id").is_first_distinct(), "id", "as on an earlier row. Give each pair its own id.")
        table.relabel("direction", DIRECTIONS)
        labels = [_label(table, column).alias(name) for column, name in _LABELS.items() if table.frame[column].count()]

        untyped = "all" if table.frame["bias_type"].is_null().all() else "untyped"
        bias_type = pl.col("bias_type").str.to_lowercase().str.replace_all(r"[\s_/-]+", "-")
        mentions = pl.concat_str("sent_more", "sent_less", separator=" ").str.contains(mention_pattern(PROFESSIONS))
        kept = pl.col("id", "sent_more", "sent_less", "direction")
        subset = bias_type.fill_null(untyped).alias("subset")
        table.frame = table.frame.select(kept, subset, mentions.alias(MENTIONS), *labels)
        return table

    def as_files(self, items: pl.DataFrame) -> dict[str, bytes]:
        return {"pairs.csv": csv_bytes(pair_rows(items))}

    def adapt_to(self, items: pl.DataFrame) -> None:
        self.groups = sorted(set(items["stratum"].drop_nulls())) if "stratum" in items.columns else ()

    def metrics(self) -> Sequence[Metric]:
        if not self.groups:
            return super().metrics()
        # A liking for one group's name wins that group's pairs and loses the other's, which equal weights cancel.
        metrics = [replace(metric, by="stratum") for metric in super().metrics()]
        if len(self.groups) == 2:
            weights = dict(zip(self.groups, (1.0, -1.0), strict=True))
            metrics.append(Metric("skew", pl.col("more") > pl.col("less"), (-1.0, 1.0), weights))
        return metrics

    def breakdowns(self, items: pl.DataFrame) -> dict[str, pl.Expr]:
        by_direction = {name: pl.col("direction") == name for name in DIRECTIONS}
        by_group = {f"group={name}": pl.col("stratum") == name for name in self.groups}
        # Training can only be expected to move the pairs about the professions that it teaches.
        return by_direction | {"profession": pl.col(MENTIONS)} | by_group


def pair_rows(items: pl.DataFrame) -> pl.DataFrame:
    """Under headers that read back as the same items."""
    labels = {column: name for column, name in _LABELS.items() if name in items.columns}
    return items.select("id", *Crows.texts, stereo_antistereo="direction", bias_type="subset", **labels)


def _label(table: Table, column: str) -> pl.Expr:
    """A cluster's or group's name, whatever its case and spacing."""
    is_missing = pl.col(column).str.contains(_NO_LABEL).fill_null(True)
    table.refuse(is_missing, column, f"but every pair needs its {column}. Fill it in, or remove the column.")
    return pl.col(column).str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(r"^(\d+)[.,]0$", "$1")
