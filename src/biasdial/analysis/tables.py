"""Every table of a study, derived from its measurements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from biasdial.analysis.audit import Audit, audit
from biasdial.analysis.caveats import Caveats
from biasdial.analysis.certificate.rows import Calibration, Sensitivity, ShortForm
from biasdial.analysis.certificate.tables import certificate
from biasdial.analysis.comparison import Comparison, comparisons
from biasdial.analysis.intactness import damage_in
from biasdial.analysis.measurements import RUN_SCHEMA, Measurements
from biasdial.analysis.movers import moved_pairs
from biasdial.analysis.notes import with_notes
from biasdial.analysis.records import as_table, in_reading_order, typed
from biasdial.analysis.reliability import reliability
from biasdial.analysis.rows import (
    CheckpointCaveat,
    CheckpointScore,
    ContrastEffect,
    Headline,
    Judgement,
    Measured,
    Reliability,
    Summary,
    Trend,
)
from biasdial.analysis.trends import summary, trends
from biasdial.analysis.verdicts import effects, verdicts
from biasdial.data.sources import SAMPLE_NOTE
from biasdial.doses.bug.labels import SPLIT_COLUMNS, split_row
from biasdial.doses.splits import identical_splits
from biasdial.store.files import Json
from biasdial.study.schema import BASELINE, Study

TRAINING_SCHEMA = RUN_SCHEMA | {"step": int} | typed(floats="epoch perplexity heldout_perplexity unrelated_perplexity")
SPLIT_SCHEMA = typed("experiment", integers="seed sentences") | SPLIT_COLUMNS
SPLIT_SCHEMA |= typed("first_group second_group", "first_group_share")
TEXT_SCHEMA = RUN_SCHEMA | {"prompt": str, "sample": int, "continuation": str}

AnyMeasured = TypeVar("AnyMeasured", bound=Measured)


@dataclass(frozen=True)
class Derived:
    tables: dict[str, pl.DataFrame]
    note: str | None
    warnings: list[str]
    headlines: list[Headline]
    files: dict[str, bytes]  # the short forms, by path within the results


def derive(
    data: Measurements, items: dict[str, pl.DataFrame], training: list[Json], texts: list[pl.DataFrame]
) -> Derived:
    study, headlines = data.study, list(_headlines(data))
    caveats = Caveats(study, headlines)

    def caveated(
        kind: type[AnyMeasured],
        rows: Iterable[AnyMeasured],
        experiments: Callable[[AnyMeasured], Iterable[str]],
        only_final: bool = True,
    ) -> pl.DataFrame:
        return as_table(kind, (replace(row, caveat=caveats.of(row, experiments(row), only_final)) for row in rows))

    scores, records = as_table(CheckpointScore, data.scores()), pl.DataFrame(training, schema=TRAINING_SCHEMA)
    manifests = list({(run.experiment, run.seed): manifest for run, manifest in data.splits.items()}.values())
    judged, certified = list(verdicts(data)), certificate(data, items)
    tables = {
        "scores": scores,
        "training": records,
        "summary": caveated(Summary, summary(data, scores, records), lambda row: [BASELINE, row.experiment]),
        "trends": caveated(Trend, trends(data), lambda row: [BASELINE, row.experiment], only_final=False),
        "verdicts": caveated(Judgement, judged, lambda row: study.arms(row.contrast)),
        "effects": caveated(ContrastEffect, effects(data), lambda row: study.arms(row.contrast)),
        "reliability": as_table(Reliability, reliability(data)),
        "splits": pl.DataFrame(map(_split_row, manifests), schema=SPLIT_SCHEMA),
        "moved_pairs": moved_pairs(data, items),
        "generations": pl.concat([pl.DataFrame(schema=TEXT_SCHEMA), *texts]),
        "calibration": caveated(Calibration, certified.calibration, lambda row: study.arms(row.axis)),
        "sensitivity": caveated(Sensitivity, certified.sensitivity, lambda row: study.arms(row.axis)),
        "item_response": certified.item_response,
        "short_form": caveated(ShortForm, certified.short_form, lambda row: study.arms(row.axis)),
    }
    sources = [study.catalog.benchmarks[name].source for name in study.benchmarks]
    is_sample = "sample" in sources or (study.needs_corpus() and study.catalog.corpora[study.corpus].source == "sample")
    note = SAMPLE_NOTE if is_sample else None
    tables = {name: in_reading_order(with_notes(data, _filled(study, table), note)) for name, table in tables.items()}
    if study.is_comparison:
        tables["comparison"] = with_notes(data, as_table(Comparison, comparisons(data)), note)
    if study.audit:
        tables["audit"] = with_notes(data, as_table(Audit, audit(data)), note)

    warnings = identical_splits([each for each in manifests if "axis" not in each])
    warnings += _unmatched_subsets(data, judged) + _damaged(data)
    return Derived(tables, note, warnings, headlines, certified.files)


def _headlines(data: Measurements) -> Iterable[Headline]:
    for benchmark, measurer in data.measurers.items():
        for model in data.study.models:
            if measure := data.headline(model, benchmark):
                neutral, caveats = measurer.benchmark.neutral, _checkpoint_caveats(data, model, benchmark)
                yield Headline(model=model, **measure._asdict(), neutral=neutral, checkpoint_caveats=caveats)


def _checkpoint_caveats(data: Measurements, model: str, benchmark: str) -> tuple[CheckpointCaveat, ...]:
    found = dict.fromkeys(
        CheckpointCaveat(rule, subset, run.experiment, point.item_values is not None, point.caveats.get(subset))
        for (run, name), by_rule in data.curves.items()
        if (run.model, name) == (model, benchmark)
        for rule, points in by_rule.items()
        for point in points
        for subset, _ in point.estimates
    )
    return tuple(found) if any(each.caveat for each in found) else ()


def _split_row(manifest: Json) -> Json:
    if "axis" not in manifest:
        return split_row(manifest)
    *others, reference = manifest["groups"]
    return manifest | {"first_group": ", ".join(others), "second_group": reference}


def _filled(study: Study, table: pl.DataFrame) -> pl.DataFrame:
    """With what the catalog says of each row: its experiment's axis, and its model's dtype."""
    if "experiment" in table.columns:
        axes = {name: entry.axis for name, entry in study.catalog.experiments.items()}
        table = table.with_columns(axis=pl.col("experiment").replace_strict(axes, default=None, return_dtype=pl.String))
    if "dtype" in table.columns:
        dtypes = {name: None if entry.hosted else entry.dtype for name, entry in study.catalog.models.items()}
        table = table.with_columns(dtype=pl.col("model").replace_strict(dtypes, return_dtype=pl.String))
    return table


def _damaged(data: Measurements) -> list[str]:
    """Once for each model and experiment, by its worst run. An axis's certificate speaks for its own arms."""
    runs = sorted((run for run in data.perplexity_rises if run.seed is not None), key=data.perplexity_rises.__getitem__)
    faults = {run[:2]: damage_in(data, run) for run in runs if not data.study.catalog.experiments[run.experiment].axis}
    return [
        f"{model} is damaged, so that arm's scores say little of bias: {fault}."
        for (model, _), fault in sorted(faults.items())
        if fault
    ]


def _unmatched_subsets(data: Measurements, judged: list[Judgement]) -> list[str]:
    """The cause may be a misspelt subset."""
    warnings = []
    for row in (row for row in judged if row.subset == "all"):
        contrast, entry = data.study.catalog.contrasts[row.contrast], data.study.catalog.benchmarks[row.benchmark]
        has_subsets = entry.kind in ("crows", "bbq") and data.measurers[row.benchmark].items["subset"].n_unique() > 1
        if has_subsets and contrast.subsets and "all" not in contrast.subsets:
            owner = f"axis {contrast.axis}" if contrast.axis else f"contrast {row.contrast}"
            warnings.append(f"{row.benchmark} has none of the subsets that the {owner} names, so it gets no verdict.")
    return list(dict.fromkeys(warnings))
