"""What an export holds. docs/outputs.md describes it for those who read one by other means."""

from urllib.parse import quote

import polars as pl
from pydantic import BaseModel, ConfigDict, JsonValue

from biasdial.analysis.measurements import Run
from biasdial.store.files import Json

FORMAT, FORMAT_VERSION = "biasdial export", 2
CONTENTS, STUDY, PROVENANCE, ITEM_SCORES = "export.json", "study.json", "provenance.json", "item_scores.parquet"
# With `rule` and `id`, these tell one row of the item scores from another.
SHEET_KEYS = pl.Schema(
    {"model": pl.String, "experiment": pl.String, "seed": pl.Int64, "step": pl.Int64, "benchmark": pl.String}
)


def member(folder: str, name: str) -> str:
    return f"{folder}/{quote(name, safe='')}.parquet"


class Part(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings", ser_json_bytes="base64", val_json_bytes="base64")


class Scored(Part):
    """One benchmark's rows of the item scores for one checkpoint."""

    run: Run
    benchmark: str
    step: int | None
    epoch: float | None
    is_final: bool
    is_older: bool
    rows: int
    columns: dict[str, str]  # by their names in the table, what the benchmark calls them
    caveats: dict[str, dict[str, str]] | None = None  # of a user's benchmark, by rule and subset

    def where(self) -> dict[str, str | int | None]:
        return self.run._asdict() | {"step": self.step, "benchmark": self.benchmark}


class MetricEntry(Part):
    name: str
    bounds: tuple[float, float] | None
    formula: JsonValue = None  # only a derived metric has one
    weights: dict[str, float] = {}
    by: str | None = None
    per_cluster: bool = False


class Traits(Part):
    """The members of a Benchmark that the analysis reads."""

    rules: dict[str, list[str]]
    primary_metric: str
    neutral: float | None
    margin: float | None
    competence: str | None
    declining: str | None = None
    alternatives: list[str]
    biased: str | None = "higher"
    stand_ins: dict[str, list[str]] = {}
    topic: str | None
    texts: list[str]


class ShortFormFiles(Part):
    ids: list[str]
    files: dict[str, bytes]


class Description(Part):
    """A user's benchmark as data, since its code is neither shared nor run."""

    of_class: Traits
    adapted: Traits  # to its items, and to the study's choice of metric
    metrics: list[MetricEntry]
    breakdowns: dict[str, list[str]]  # the ids in each
    short_forms: list[ShortFormFiles]


class Contents(Part):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    biasdial: str
    tables: list[str]
    sheets: list[Scored]
    own_benchmarks: dict[str, Description]
    # The rest are the fields of Measurements, with a list of pairs where the key is a run.
    splits: list[tuple[Run, Json]]
    axes: dict[str, Json]
    perplexity_rises: list[tuple[Run, float]]
    shortfalls: list[tuple[Run, str]]
    kinds: dict[str, str]
    tokenisers: dict[str, str] = {}
    older: list[tuple[Run, str, int | None]]
