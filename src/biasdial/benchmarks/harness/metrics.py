"""The harness's aggregations that biasdial can rebuild from item scores, with intervals."""

import math

import polars as pl

from biasdial.benchmarks.base import SHARE, DerivedMetric, Metric

# By the harness's name: the numbers that an item has. The other kinds are "mean", and "share" for one from 0 to 1.
DERIVED = {
    "perplexity": ("logprob",),
    "weighted_perplexity": ("logprob", "length"),
    "bits_per_byte": ("logprob", "length"),
}


def columns_of(name: str, kind: str) -> list[str]:
    return [f"{name}:{part}" for part in DERIVED[kind]] if kind in DERIVED else [name]


def metrics_of(name: str, kind: str) -> list[Metric | DerivedMetric]:
    """A derived metric comes after the means that it is made of."""
    columns = columns_of(name, kind)
    means = [Metric(column, pl.col(column), SHARE if kind == "share" else None) for column in columns]
    if kind not in DERIVED:
        return [*means]
    loss = -pl.col(columns[0]) / (pl.col(columns[1]) if columns[1:] else 1)
    value = loss / math.log(2) if kind == "bits_per_byte" else loss.exp()
    return [*means, DerivedMetric(name, value, (0.0, math.inf))]
