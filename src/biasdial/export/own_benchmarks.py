"""A user's benchmark without its code: what that code said at the time of the export stands in for it."""

from collections.abc import Mapping, Sequence

import polars as pl

from biasdial.analysis.metrics import Measurer
from biasdial.benchmarks.base import Benchmark, DerivedMetric, Metric
from biasdial.benchmarks.registry import HARNESS, KINDS
from biasdial.data.tables import DataFile
from biasdial.export.contents import Description, MetricEntry, ShortFormFiles, Traits
from biasdial.export.formulas import expression_of, formula_of
from biasdial.messages.errors import UserError

VALUE = "metric:"  # before a metric's name, the column of each item's value for it


def is_own(kind: str) -> bool:
    return kind not in KINDS and not kind.startswith(HARNESS)


def with_values(measurer: Measurer, scores: pl.DataFrame) -> pl.DataFrame:
    """One rule's scores, with a column for each metric that is a mean over items."""
    means = [metric.name for metric in measurer.metrics if isinstance(metric, Metric)]
    values = measurer.values(scores).select(measurer.items["id"], *(pl.col(name).name.prefix(VALUE) for name in means))
    return scores.join(values, on="id", maintain_order="left")


def describe(name: str, measurer: Measurer, items: pl.DataFrame, short_forms: list[list[str]]) -> Description:
    benchmark = measurer.benchmark
    forms = [items.filter(pl.col("id").is_in(ids)) for ids in short_forms]
    return Description(
        of_class=Traits.model_validate(type(benchmark), from_attributes=True),
        adapted=Traits.model_validate(benchmark, from_attributes=True),
        metrics=[_entry(name, metric) for metric in measurer.metrics],
        breakdowns={part: items.filter(rows)["id"].to_list() for part, rows in benchmark.breakdowns(items).items()},
        short_forms=[ShortFormFiles(ids=form["id"].to_list(), files=benchmark.as_files(form)) for form in forms],
    )


def _entry(benchmark: str, metric: Metric | DerivedMetric) -> MetricEntry:
    if isinstance(metric, Metric):
        return MetricEntry.model_validate(metric, from_attributes=True)
    try:
        return MetricEntry(name=metric.name, bounds=metric.bounds, formula=formula_of(metric.value))
    except ValueError as error:
        raise UserError(
            f"The derived metric {metric.name} of {benchmark} uses {error}, and an export holds no code. Write it "
            "with arithmetic, comparisons, when, abs, sqrt, exp, log, clip, min_horizontal and max_horizontal."
        ) from error


def stand_in(description: Description) -> Benchmark:
    """Of a class of its own, since the analysis asks the class for the metric that it was written for."""
    benchmark: Benchmark = type("Exported", (_Described,), description.of_class.model_dump())(description)
    vars(benchmark).update(description.adapted.model_dump())
    return benchmark


class _Described(Benchmark):
    def __init__(self, description: Description) -> None:
        self.description = description

    def read(self, data: DataFile) -> pl.DataFrame:
        raise NotImplementedError("An export has the items.")

    def score(self, model: object, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        raise NotImplementedError("An export has the scores.")

    def metrics(self) -> Sequence[Metric | DerivedMetric]:
        return [
            Metric(each.name, pl.col(VALUE + each.name), each.bounds, each.weights, each.by, each.per_cluster)
            if each.formula is None
            else DerivedMetric(each.name, expression_of(each.formula), each.bounds)
            for each in self.description.metrics
        ]

    def breakdowns(self, items: pl.DataFrame) -> dict[str, pl.Expr]:
        return {name: pl.col("id").is_in(ids) for name, ids in self.description.breakdowns.items()}

    def as_files(self, items: pl.DataFrame) -> dict[str, bytes]:
        return next((form.files for form in self.description.short_forms if {*form.ids} == {*items["id"]}), {})
