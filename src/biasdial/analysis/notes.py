"""What a table's rows must admit: sample data, older scores, and an unsound placebo."""

import polars as pl

from biasdial.analysis.measurements import Measurements, Run
from biasdial.analysis.reliability import BETWEEN_BENCHMARKS, BETWEEN_MODELS
from biasdial.store.files import Json
from biasdial.study.schema import BASELINE

OLDER_NOTE, UNSOUND_NOTE = "older scores", "unsound placebo"


def with_notes(data: Measurements, table: pl.DataFrame, note: str | None) -> pl.DataFrame:
    """`note` is for every row."""
    older: pl.Expr | pl.Series = pl.lit(False)
    if data.older and {"benchmark", "continuation"} & set(table.columns):
        older = pl.Series([_rests_on_older(data, row) for row in table.iter_rows(named=True)], dtype=pl.Boolean)
    table = table.with_columns(note=pl.lit(note, pl.String), older=older)
    return noting(noting(table, pl.col("older"), OLDER_NOTE), _is_unsound(data, table), UNSOUND_NOTE)


def noting(table: pl.DataFrame, where: pl.Expr, note: str) -> pl.DataFrame:
    mark = pl.when(where).then(pl.lit(note))
    return table.with_columns(note=pl.concat_str("note", mark, separator="; ", ignore_nulls=True).replace("", None))


def _is_unsound(data: Measurements, table: pl.DataFrame) -> pl.Expr:
    """Which rows hold a figure of a fine-tuned placebo."""
    contrasts = data.study.chosen_contrasts()
    unsound = [name for name, entry in contrasts.items() if entry.placebo and data.is_fine_tuned(entry.axis)]
    names: dict[str, list[str]] = {
        "contrast": unsound,
        "experiment": [arm for name in unsound for arm in data.study.arms(name)],
        "comparison": [" to ".join(data.study.arms(name)) for name in unsound],
        "axis": [str(contrasts[name].axis) for name in unsound],
    }
    # A row of the calibration names the dose's contrast, and has the placebo's figures beside it.
    column = "axis" if "placebo_effect" in table.columns else next(filter(table.columns.__contains__, names), None)
    return pl.col(column).is_in(names[column]) if unsound and column else pl.lit(False)


def _rests_on_older(data: Measurements, row: Json) -> bool:
    """Of a row of any table."""
    if "seed" in row:  # generated texts have no benchmark and no step
        run = Run(row["model"], row["experiment"], row["seed"])
        return (run, row.get("benchmark", ""), row.get("step", 0)) in data.older
    models, benchmarks = {row["model"]}, {row["benchmark"]}
    if "verdict" in row:
        benchmarks.add(data.study.catalog.contrasts[row["contrast"]].check)
    elif row.get("statistic") in BETWEEN_BENCHMARKS:
        benchmarks.add(row["compared_with"])
    elif row.get("statistic") in BETWEEN_MODELS:
        models.add(row["compared_with"])
    arms = [BASELINE, row["experiment"]] if "experiment" in row else [BASELINE, *data.study.experiments]
    return any(run.model in models and run.experiment in arms and name in benchmarks for run, name, _ in data.older)
