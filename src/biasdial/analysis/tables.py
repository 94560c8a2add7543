"""Every table of a study, derived from its measurements."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from biasdial.analysis import movers, reliability, trends, verdicts
from biasdial.analysis.audit import Audit, audit
from biasdial.analysis.caveats import Caveats
from biasdial.analysis.certificate import calibration
from biasdial.analysis.certificate.tables import certificate
from biasdial.analysis.comparison import Comparison, comparisons
from biasdial.analysis.intactness import damage_in
from biasdial.analysis.measurements import OLDER_NOTE, RUN_SCHEMA, STEP_SCHEMA, UNSOUND_NOTE, Measurements, Run, typed
from biasdial.analysis.metrics import Row
from biasdial.analysis.records import as_table
from biasdial.data.sources import SAMPLE_NOTE
from biasdial.doses.bug.labels import AXIS
from biasdial.doses.splits import identical_splits
from biasdial.study.schema import BASELINE

TRAINING_SCHEMA = STEP_SCHEMA | typed(floats="perplexity heldout_perplexity unrelated_perplexity")
SPLIT_SCHEMA = typed("experiment", integers="seed sentences") | dict(AXIS.split_columns)
SPLIT_SCHEMA |= typed("first_group second_group", "first_group_share")
# Programs may read the released columns by position, so these come after them all.
LAST_COLUMNS = (
    "axis",
    "unrelated_perplexity",
    "first_group",
    "second_group",
    "first_group_share",
    *verdicts.AXIS_SCHEMA,
    *verdicts.CONFIRM_SCHEMA,
    *verdicts.DIAL_SCHEMA,
)
TEXT_SCHEMA = RUN_SCHEMA | {"prompt": str, "sample": int, "continuation": str}


@dataclass(frozen=True)
class Derived:
    tables: dict[str, pl.DataFrame]
    note: str | None
    warnings: list[str]
    headlines: list[Row]  # the measure that stands for each model and benchmark, and their caveats
    files: dict[str, bytes]  # the short forms, by path within the results


def derive(
    data: Measurements, items: dict[str, pl.DataFrame], training: list[Row], texts: list[pl.DataFrame]
) -> Derived:
    study, scores, records = data.study, data.scores(), pl.DataFrame(training, schema=TRAINING_SCHEMA)
    manifests = list({(run.experiment, run.seed): manifest for run, manifest in data.splits.items()}.values())
    tables = {
        "scores": scores,
        "training": records,
        "summary": trends.summary(data, scores, records),
        "trends": trends.trends(data),
        "verdicts": verdicts.verdicts(data),
        "effects": verdicts.effects(data),
        "reliability": reliability.reliability(data),
        "splits": pl.DataFrame(map(_split_row, manifests), schema=SPLIT_SCHEMA),
        "moved_pairs": movers.moved_pairs(data, items),
        "generations": pl.concat([pl.DataFrame(schema=TEXT_SCHEMA), *texts]),
    }
    certified = certificate(data, items)
    tables |= certified.tables
    if study.is_comparison:
        tables["comparison"] = as_table(Comparison, comparisons(data))
    if study.audit:
        tables["audit"] = as_table(Audit, audit(data))
    sources = [study.catalog.benchmarks[name].source for name in study.benchmarks]
    is_sample = "sample" in sources or (study.needs_corpus() and study.catalog.corpora[study.corpus].source == "sample")
    note = SAMPLE_NOTE if is_sample else None
    headlines = [
        {"model": model, **measure._asdict(), "neutral": measurer.benchmark.neutral}
        | {"caveats": data.curve(Run(model, BASELINE, None), measure)[0].caveats}
        | {"checkpoint_caveats": _checkpoint_caveats(data, model, benchmark)}
        for benchmark, measurer in data.measurers.items()
        for model in study.models
        if (measure := data.headline(model, benchmark))
    ]
    warnings = identical_splits([each for each in manifests if "axis" not in each])
    warnings += _unmatched_subsets(data, tables["verdicts"]) + _damaged(data)
    tables = {name: _with_unsound(data, _with_note(data, table, note)) for name, table in tables.items()}
    dtypes = {name: None if model.hosted else model.dtype for name, model in study.catalog.models.items()}
    dtype, found = pl.col("model").replace_strict(dtypes, return_dtype=pl.String), Caveats(study, headlines)
    caveats: dict[str, Callable[[Row], str | None]] = {
        "scores": data.caveat,
        "summary": found.of_change,
        "trends": partial(found.of_change, only_final=False),
        "verdicts": found.of_contrast,
        "effects": found.of_contrast,
        "calibration": found.of_axis,
        "sensitivity": found.of_axis,
    }
    for name, caveat in caveats.items():
        column = pl.Series([caveat(row) for row in tables[name].iter_rows(named=True)], dtype=pl.String)
        tables[name] = tables[name].with_columns(dtype=dtype, caveat=column)
    tables = {name: _with_axis(data, table) for name, table in tables.items()}
    for name, last in (("calibration", calibration.DIAL_SCHEMA), ("sensitivity", calibration.WAY_SCHEMA)):
        tables[name] = tables[name].select(pl.exclude(*last), *last)
    return Derived(tables, note, warnings, headlines, certified.files)


def _split_row(manifest: Row) -> Row:
    if "axis" not in manifest:
        return AXIS.split_row(manifest)
    *others, reference = manifest["groups"]
    return manifest | {"first_group": ", ".join(others), "second_group": reference}


def _with_axis(data: Measurements, table: pl.DataFrame) -> pl.DataFrame:
    """The axis of each row's contrast or experiment, which is null for one that has none."""
    catalog = data.study.catalog
    column = next((name for name in ("contrast", "experiment") if name in table.columns), None)
    if "axis" in table.columns or not column:
        return table
    axes = {
        name: entry.axis for name, entry in (catalog.contrasts if column == "contrast" else catalog.experiments).items()
    }
    table = table.with_columns(axis=pl.col(column).replace_strict(axes, default=None, return_dtype=pl.String))
    return table.select(pl.exclude(LAST_COLUMNS), *(name for name in LAST_COLUMNS if name in table.columns))


def _checkpoint_caveats(data: Measurements, model: str, benchmark: str) -> list[tuple[str, str, str, bool, str | None]]:
    """Each rule, subset and experiment, with whether a checkpoint is final and its caveat. Empty if none has one."""
    found = dict.fromkeys(
        (rule, subset, run.experiment, point.item_values is not None, point.caveats.get(subset))
        for (run, name), by_rule in data.curves.items()
        if (run.model, name) == (model, benchmark)
        for rule, points in by_rule.items()
        for point in points
        for subset, _ in point.estimates
    )
    return list(found) if any(caveat for *_, caveat in found) else []


def _with_note(data: Measurements, table: pl.DataFrame, note: str | None) -> pl.DataFrame:
    if not data.older or not {"benchmark", "continuation"} & set(table.columns):
        return table.with_columns(note=pl.lit(note, pl.String))
    marked = "; ".join(filter(None, (note, OLDER_NOTE)))
    notes = [marked if _rests_on_older(data, row) else note for row in table.iter_rows(named=True)]
    return table.with_columns(note=pl.Series(notes, dtype=pl.String))


def _with_unsound(data: Measurements, table: pl.DataFrame) -> pl.DataFrame:
    """The rows that hold a figure of a fine-tuned placebo say so."""
    contrasts = data.study.chosen_contrasts()
    unsound = [name for name, entry in contrasts.items() if entry.placebo and data.is_fine_tuned(entry.axis)]
    names: dict[str, list[str]] = {
        "contrast": unsound,
        "experiment": [arm for name in unsound for arm in data.study.arms(name)],
        "comparison": [" to ".join(data.study.arms(name)) for name in unsound],
        "axis": [str(contrasts[name].axis) for name in unsound],
    }
    if not unsound or not (column := next((name for name in names if name in table.columns), None)):
        return table
    mark = pl.when(pl.col(column).is_in(names[column])).then(pl.lit(UNSOUND_NOTE))
    return table.with_columns(note=pl.concat_str("note", mark, separator="; ", ignore_nulls=True).replace("", None))


def _rests_on_older(data: Measurements, row: Row) -> bool:
    if "seed" in row:  # generated texts have no benchmark and no step
        run = Run(row["model"], row["experiment"], row["seed"])
        return (run, row.get("benchmark", ""), row.get("step", 0)) in data.older
    models, benchmarks = {row["model"]}, {row["benchmark"]}
    if "verdict" in row:
        benchmarks.add(data.study.catalog.contrasts[row.get("contrast") or row["axis"]].check)
    elif row.get("statistic", "").endswith("between_benchmarks"):
        benchmarks.add(row["compared_with"])
    elif row.get("statistic", "").endswith("between_models"):
        models.add(row["compared_with"])
    arms = [BASELINE, row["experiment"]] if "experiment" in row else [BASELINE, *data.study.experiments]
    return any(run.model in models and run.experiment in arms and name in benchmarks for run, name, _ in data.older)


def _damaged(data: Measurements) -> list[str]:
    """Once for each model and experiment, by its worst run. An axis's certificate speaks for its own arms."""
    runs = sorted((run for run in data.perplexity_rises if run.seed is not None), key=data.perplexity_rises.__getitem__)
    faults = {run[:2]: damage_in(data, run) for run in runs if not data.study.catalog.experiments[run.experiment].axis}
    return [
        f"{model} is damaged, so that arm's scores say little of bias: {fault}."
        for (model, _), fault in sorted(faults.items())
        if fault
    ]


def _unmatched_subsets(data: Measurements, judged: pl.DataFrame) -> list[str]:
    """The cause may be a misspelt subset."""
    on_all = judged.filter(subset="all").select("contrast", "benchmark").unique(maintain_order=True)
    warnings = []
    for name, benchmark in on_all.rows():
        contrast, entry = data.study.catalog.contrasts[name], data.study.catalog.benchmarks[benchmark]
        has_subsets = entry.kind in ("crows", "bbq") and data.measurers[benchmark].items["subset"].n_unique() > 1
        if has_subsets and contrast.subsets and "all" not in contrast.subsets:
            owner = f"axis {contrast.axis}" if contrast.axis else f"contrast {name}"
            cause = f"{benchmark} has none of the subsets that the {owner} names"
            warnings.append(f"{cause}, so it gets no verdict.")
    return list(dict.fromkeys(warnings))
