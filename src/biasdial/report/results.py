"""A finished study's results, and what the report calls each thing in them."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from biasdial.analysis.audit import Audit
from biasdial.analysis.caveats import Caveats
from biasdial.analysis.certificate.rows import Calibration, PlaceboFinding, Sensitivity, ShortForm
from biasdial.analysis.comparison import Comparison
from biasdial.analysis.records import Record, records_in
from biasdial.analysis.rows import CheckpointScore, ContrastEffect, Headline, Judgement, Measured, Obstacle
from biasdial.benchmarks.registry import PROBE, Kind, find_kind
from biasdial.report.tables.formats import printable
from biasdial.report.wording import listed
from biasdial.store.files import Json
from biasdial.study.schema import BASELINE, FROM_CORPUS, Study


def measure_of(row: Measured) -> dict[str, str]:
    """What was measured of which model, as a table's columns."""
    return {name: getattr(row, name) for name in ("model", "benchmark", "rule", "subset", "metric")}


def measure_name(row: Measured) -> str:
    return f"{row.metric} ({row.rule})" + f" on {row.subset}" * (row.subset != "all")


@dataclass
class Results:
    study: Study
    tables: dict[str, pl.DataFrame]
    provenance: Json  # as in provenance.json
    headlines: list[Headline]

    def rows(self, kind: type[Record], table: str, **where: object) -> list[Record]:
        return records_in(kind, self.tables[table].filter(True, **where)) if table in self.tables else []

    @cached_property
    def baselines(self) -> list[CheckpointScore]:
        return self.rows(CheckpointScore, "scores", experiment=BASELINE)

    @cached_property
    def verdicts(self) -> list[Judgement]:
        return self.rows(Judgement, "verdicts")

    @cached_property
    def calibrations(self) -> list[Calibration]:
        return self.rows(Calibration, "calibration")

    @cached_property
    def ways(self) -> list[Sensitivity]:
        """The ways of scoring the bias, on the axis."""
        return self.rows(Sensitivity, "sensitivity", on_axis=True, measures_bias=True)

    @cached_property
    def short_forms(self) -> list[ShortForm]:
        return self.rows(ShortForm, "short_form")

    @cached_property
    def audit(self) -> list[Audit]:
        """The probe's row comes first."""
        return self.rows(Audit, "audit")

    @cached_property
    def comparison(self) -> list[Comparison]:
        return [] if self.audit else self.rows(Comparison, "comparison")

    @cached_property
    def caveats(self) -> Caveats:
        return Caveats(self.study, self.headlines)

    def effect(self, contrast: str, measure: Measured) -> ContrastEffect | None:
        return next(iter(self.rows(ContrastEffect, "effects", contrast=contrast, **measure_of(measure))), None)

    def probe(self, model: str, axis: str) -> Calibration:
        wanted = (model, axis, PROBE, True)
        return next(row for row in self.calibrations if (row.model, row.axis, row.benchmark, row.on_axis) == wanted)

    def is_under_test(self, benchmark: str) -> bool:
        """The probe only checks the dose, unless the study has no other benchmark."""
        return benchmark != PROBE or self.study.benchmarks == [PROBE]

    def headlines_of(self, axis: str | None, experiment: str) -> list[Measured]:
        """The measures that stand for an experiment: on an axis, those that it is judged on. The baseline has all."""
        judged = [row for row in self.verdicts if row.contrast == row.axis and row.obstacle != Obstacle.OFF_AXIS]
        if experiment == BASELINE:
            return [*self.headlines, *judged]
        return [row for row in judged if row.axis == axis] if axis else [*self.headlines]

    def neutral(self, measure: Measured) -> float | None:
        """The value that shows no preference."""
        return next((row.neutral for row in self.headlines if row.benchmark == measure.benchmark), None)

    def first_splits(self) -> list[Json]:
        """The first seed's split of each experiment on the corpus."""
        splits = self.tables["splits"].filter(pl.col("axis").is_null())
        return splits.unique("experiment", keep="first", maintain_order=True).to_dicts()

    # What every figure and table must admit, since it may be shown alone.

    def notes(self) -> list[str]:
        notes = [self.provenance["note"], "some scores are older" * self.has_older()]
        notes += [f"the placebo's effects on {listed(axes)} are unsound"] if (axes := self.unsound_axes()) else []
        return list(filter(None, notes))

    def has_older(self) -> bool:
        return self.tables["scores"]["older"].any()

    def unsound_axes(self) -> list[str]:
        unsound = (row.axis for row in self.calibrations if row.placebo_finding == PlaceboFinding.UNSOUND)
        return [printable(axis) for axis in dict.fromkeys(unsound)]

    def has_samples(self, benchmark: str | None = None) -> bool:
        """Whether some subset off an axis was scored only in part."""
        controls = (row for row in self.calibrations if row.control and benchmark in (None, row.benchmark))
        return any(row.items != row.available_items for row in controls)

    # The study's design.

    def kind(self, benchmark: str) -> Kind:
        return find_kind(self.study.catalog.benchmarks[benchmark].kind)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name in self.study.benchmarks if self.study.catalog.benchmarks[name].kind == kind]

    def is_public(self, benchmark: str) -> bool:
        entry = self.study.catalog.benchmarks[benchmark]
        return bool(self.kind(benchmark).source) and not (entry.source or entry.path or entry.dataset)

    def on_corpus(self) -> list[str]:
        """The experiments that were trained here, and are on no axis."""
        return [name for name in self.study.trained_experiments() if not self.study.catalog.experiments[name].axis]

    def given(self) -> list[str]:
        """The experiments that were trained elsewhere."""
        return [name for name in self.study.experiments if self.study.catalog.experiments[name].checkpoints]

    def is_on_corpus(self, contrast: str) -> bool:
        """Whether its arms hold no text from an axis's own file or table."""
        catalog = self.study.catalog
        axes = filter(None, (catalog.experiments[arm].axis for arm in self.study.arms(contrast) if arm != BASELINE))
        return all(catalog.axes[axis].source == FROM_CORPUS for axis in axes)

    def is_fine_tuned(self, axis: str) -> bool:
        return bool(self.provenance["axes"][axis].get("fine_tuned"))

    def has_placebo(self) -> bool:
        return any(contrast.placebo for contrast in self.study.chosen_contrasts().values())

    # Names for sentences and charts. Tables keep the study's own, as the CSV files do.

    def groups(self, axis: str) -> list[str]:
        return [printable(group) for group in self.provenance["axes"][axis]["groups"]]

    def model_name(self, model: str) -> str:
        """Its public name, where that says what it is and tells it from the others."""
        entries = {name: self.study.catalog.models[name] for name in self.study.models}
        public = {name: each.hub or each.hosted for name, each in entries.items() if each.untrained is None}
        public = {
            name: f"{hub}, prompted" if hub and entries[name].system_prompt else hub for name, hub in public.items()
        }
        name = public.get(model)
        return name if name and list(public.values()).count(name) == 1 else model

    def benchmark_name(self, benchmark: str) -> str:
        is_plain = self.is_public(benchmark) and benchmark == self.study.catalog.benchmarks[benchmark].kind
        return (is_plain and self.kind(benchmark).title) or benchmark

    def metric_name(self, benchmark: str, metric: str) -> str:
        return self.kind(benchmark).metrics.get(metric, f"metric {metric}")

    def clusters_name(self, row: Judgement) -> str:
        """What the benchmark's clusters are, if they are not simply its items."""
        items = next((each.n for each in self.baselines if measure_of(each) == measure_of(row)), None)
        return "items" if items == row.clusters else self.kind(row.benchmark).clusters
