"""Scoring and measuring in one call."""

from biasdial.analysis.metrics import Measurer
from biasdial.benchmarks.base import load_items, score_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.tables import DataFile


def items_of(kind, path=None, **choice):
    return load_items(load_benchmark(kind), DataFile(path=path), **choice).frame


def measure(kind, items, scores):
    return {(e.subset, e.metric): e for e in Measurer(load_benchmark(kind), items).measure(scores)}


def score(kind, model, items, rule="sum"):
    scores = score_items(load_benchmark(kind), model, items, [rule], "Scoring")
    return scores, measure(kind, items, scores)
