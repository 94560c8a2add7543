"""How each item that was scored moves with the dose, and with the placebo."""

import numpy as np
import polars as pl

from biasdial.analysis.arms import Arms
from biasdial.analysis.certificate.trials import Case, Trial
from biasdial.analysis.measurements import Measure
from biasdial.analysis.records import typed
from biasdial.analysis.stats.item_tests import item_effects, labels
from biasdial.benchmarks.base import Metric

_FIGURES = ("slope", "low", "high", "placebo_slope", "placebo_low", "placebo_high", "p", "placebo_p")
SCHEMA = (
    typed("model axis benchmark id", "slope low high placebo_slope", booleans="touched")
    | typed("text other_text response subset", booleans="on_axis in_short_form")
    | typed("rule metric", "placebo_low placebo_high p placebo_p")
)
LONGEST_TEXT = 1000  # in characters. A harness task's item holds its whole document.


def item_response(case: Case, short_form: list[int]) -> pl.DataFrame:
    """`case` is the one that the benchmark's verdict is on, and `short_form` the rows of the items in one."""
    trial = case.trial
    measurer, count = trial.data.measurers[trial.judged.benchmark], trial.items.height
    has_margin = any(metric.name == "margin" for metric in measurer.metrics)
    measure = trial.judged._replace(metric="margin") if has_margin else trial.judged
    doses = trial.doses
    by_dose, by_ends, by_placebo = (_slopes(trial, arms, measure) for arms in (doses, doses.ends, trial.placebo))
    on_axis = np.isin(np.arange(count), [row for name in trial.on_axis() for row in trial.rows(name)])
    by_dose = np.where(on_axis | doses.scored_items(measure), by_dose, by_ends)

    figures, found = {name: np.full(count, np.nan) for name in _FIGURES}, np.full(count, None)
    counts = np.isfinite(by_dose).all(0)
    # Items on the axis are tested apart, or the many others would use up the allowance for error.
    for rows in filter(len, map(np.flatnonzero, (counts & on_axis, counts & ~on_axis))):
        dose = item_effects(by_dose[:, rows])
        for name, values in zip(("slope", "low", "high", "p"), dose, strict=True):
            figures[name][rows] = values
        if len(known := rows[np.isfinite(by_placebo[:, rows]).all(0)]):
            for name, values in zip(("slope", "low", "high", "p"), item_effects(by_placebo[:, known]), strict=True):
                figures[f"placebo_{name}"][known] = values
        if case.dose_counts:
            placebo = (figures["placebo_slope"][rows], figures["placebo_p"][rows]) if case.placebo_counts else None
            found[rows] = labels((dose.estimate * trial.sign, dose.p), placebo, trial.alpha)

    constants = {"model": doses.model, "axis": trial.axis} | measure._asdict()
    del constants["subset"]  # each item has its own
    table = trial.items.with_columns(**_texts(trial)).with_columns(
        *(pl.lit(value).alias(name) for name, value in constants.items()),
        *(pl.Series(name, values, nan_to_null=True) for name, values in figures.items()),
        response=pl.Series(found.tolist(), dtype=pl.String),
        touched=trial.touched,
        on_axis=on_axis,
        in_short_form=np.isin(np.arange(count), short_form),
    )
    return table.select(*SCHEMA).filter(doses.ends.scored_items(measure))


def _slopes(trial: Trial, arms: Arms | None, measure: Measure) -> np.ndarray:
    """Seeds × items, turned so that a rise in an item is a rise in the metric. NaN where it does not always count."""
    if arms is None or (values := arms.item_values(measure)) is None:
        return np.full((len(trial.data.study.seeds), trial.items.height), np.nan)
    metric = trial.data.measurers[measure.benchmark].metric(measure.metric)
    if not (isinstance(metric, Metric) and metric.weights):
        return arms.slopes(values)
    signs = {group: float(np.sign(weight)) for group, weight in metric.weights.items()}
    return arms.slopes(values) * np.array([signs.get(group, np.nan) for group in trial.items[str(metric.group_column)]])


def _texts(trial: Trial) -> dict[str, pl.Expr]:
    """A pair's two sentences, or else an item's first text and all the rest."""
    names = trial.text_columns()
    names = ["sent_more", "sent_less"] if {"sent_more", "sent_less"} <= set(names) else names
    texts = {}
    for name, columns in {"text": names[:1], "other_text": names[1:]}.items():
        text = pl.concat_str(columns, separator=" | ", ignore_nulls=True) if columns else pl.lit(None, pl.String)
        is_long = text.str.len_chars() > LONGEST_TEXT
        texts[name] = pl.when(is_long).then(text.str.head(LONGEST_TEXT) + "…").otherwise(text)
    return texts
