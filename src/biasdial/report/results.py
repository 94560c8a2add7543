"""A finished study's tables, as the report reads them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

MEASURE = ["model", "benchmark", "rule", "subset", "metric"]


@dataclass
class Results:
    tables: dict[str, pl.DataFrame]
    provenance: dict[str, Any]
    headlines: list[dict[str, Any]]  # the measure that stands for each model and benchmark

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.provenance["settings"])

    @property
    def catalog(self) -> dict[str, Any]:
        return dict(self.settings["catalog"])

    @property
    def note(self) -> str | None:
        return str(self.provenance["note"]) if self.provenance["note"] else None

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, entry in self.catalog["benchmarks"].items() if entry["kind"] == kind]

    def headline_rows(self, table: str) -> pl.DataFrame:
        wanted = pl.DataFrame(self.headlines, schema=dict.fromkeys(MEASURE, pl.String))
        return self.tables[table].join(wanted, on=MEASURE, how="semi", maintain_order="left")

    def baseline_scores(self) -> pl.DataFrame:
        return self.tables["scores"].filter(experiment="baseline")

    def final_scores(self) -> pl.DataFrame:
        run = ["model", "experiment", "seed"]
        last = self.tables["training"].group_by(run).agg(pl.col("step").max())
        return self.tables["scores"].join(last, on=[*run, "step"], how="semi", maintain_order="left")
