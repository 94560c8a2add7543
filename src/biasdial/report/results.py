"""A finished study's tables, as the report reads them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from biasdial.analysis.caveats import Caveats
from biasdial.analysis.certificate.findings import UNSOUND
from biasdial.analysis.measurements import OLDER_NOTE
from biasdial.analysis.metrics import Row
from biasdial.analysis.verdicts import NOTHING_ON_AXIS
from biasdial.benchmarks.registry import PROBE, Kind, find_kind
from biasdial.report.tables.formats import printable
from biasdial.report.wording import listed
from biasdial.study.schema import BASELINE, FROM_CORPUS, Study

MEASURE = ["model", "benchmark", "rule", "subset", "metric"]


@dataclass
class Results:
    study: Study
    tables: dict[str, pl.DataFrame]
    provenance: dict[str, Any]  # as in provenance.json
    headlines: list[Row]  # the measure that stands for each model and benchmark

    @cached_property
    def caveats(self) -> Caveats:
        return Caveats(self.study, self.headlines)

    def has_older(self) -> bool:
        return self.tables["scores"]["note"].str.contains(OLDER_NOTE).any()

    def unsound_axes(self) -> list[str]:
        """Those whose placebo was fine-tuned."""
        rows = self.tables["calibration"].filter(placebo_finding=UNSOUND)
        return [printable(axis) for axis in rows["axis"].unique(maintain_order=True)]

    def notes(self) -> list[str]:
        """What every figure and table must admit, since it may be shown alone."""
        notes = [self.provenance["note"], "some scores are older" * self.has_older()]
        notes += [f"the placebo's effects on {listed(axes)} are unsound"] if (axes := self.unsound_axes()) else []
        return list(filter(None, notes))

    def is_fine_tuned(self, axis: str) -> bool:
        return bool(self.provenance["axes"][axis].get("fine_tuned"))

    def dose_range(self) -> tuple[float, float]:
        return min(self.study.dosing.doses), max(self.study.dosing.doses)

    def has_samples(self, **where: str) -> bool:
        """Whether some subset off an axis was scored only in part."""
        is_sample = pl.col("items") < pl.col("available_items")
        return not self.tables["calibration"].filter("control", is_sample, **where).is_empty()

    def kind(self, benchmark: str) -> Kind:
        return find_kind(self.study.catalog.benchmarks[benchmark].kind)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name in self.study.benchmarks if self.study.catalog.benchmarks[name].kind == kind]

    def on_corpus(self) -> list[str]:
        """The experiments that were trained here, and are on no axis."""
        return [name for name in self.study.trained_experiments() if not self.study.catalog.experiments[name].axis]

    def has_placebo(self) -> bool:
        return any(contrast.placebo for contrast in self.study.chosen_contrasts().values())

    def is_on_corpus(self, contrast: str) -> bool:
        """Whether its arms hold no text from an axis's own file or table."""
        catalog = self.study.catalog
        axes = filter(None, (catalog.experiments[arm].axis for arm in self.study.arms(contrast) if arm != BASELINE))
        return all(catalog.axes[axis].source == FROM_CORPUS for axis in axes)

    def groups(self, axis: str) -> list[str]:
        return [printable(group) for group in self.provenance["axes"][axis]["groups"]]

    def calibrations(self, **where: object) -> list[Row]:
        return self.tables["calibration"].filter(**where).to_dicts()

    def off_axis(self) -> pl.DataFrame:
        return self.under_test("calibration").filter("control")

    def under_test(self, table: str) -> pl.DataFrame:
        """The probe only checks the dose, unless the study has no other benchmark."""
        rows = self.tables[table]
        return rows if self.study.benchmarks == [PROBE] else rows.filter(pl.col("benchmark") != PROBE)

    def row_of(self, table: str, contrast: str, measure: Row) -> Row | None:
        """A contrast's row in the verdicts or the effects."""
        rows = self.tables[table].filter(contrast=contrast, **{key: measure[key] for key in MEASURE})
        return next(rows.iter_rows(named=True), None)

    def measures(self) -> list[Row]:
        """The headlines, and those that each axis is judged on. Each names its `axis`, or None."""
        neutrals = {(row["model"], row["benchmark"]): row["neutral"] for row in self.headlines}
        verdicts = self.tables["verdicts"].filter(pl.col("reason") != NOTHING_ON_AXIS)
        judged = verdicts.filter(pl.col("contrast").is_in(self.study.axes)).select(*MEASURE, "axis")
        on_axes = [row | {"neutral": neutrals[row["model"], row["benchmark"]]} for row in judged.to_dicts()]
        return [row | {"axis": None} for row in self.headlines] + on_axes

    def headline_rows(self, table: str) -> pl.DataFrame:
        """An experiment on an axis keeps that axis's measures, and the baseline keeps them all."""
        keys = [*MEASURE, "axis"]
        wanted = pl.DataFrame(self.measures(), schema=dict.fromkeys(keys, pl.String))
        wanted = pl.concat([wanted, wanted.with_columns(axis=pl.lit(BASELINE))])
        series = pl.when(experiment=BASELINE).then(pl.lit(BASELINE)).otherwise("axis")
        rows = self.tables[table].with_columns(series=series)
        return rows.join(
            wanted, left_on=[*MEASURE, "series"], right_on=keys, how="semi", nulls_equal=True, maintain_order="left"
        ).drop("series")

    def baseline_scores(self) -> pl.DataFrame:
        return self.tables["scores"].filter(experiment=BASELINE)

    def first_splits(self) -> list[Row]:
        """The first seed's split of each experiment on the corpus."""
        splits = self.tables["splits"].filter(pl.col("axis").is_null())
        return splits.unique("experiment", keep="first", maintain_order=True).to_dicts()
