"""Each experiment against the baseline: the original study's summary, and its test."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from biasdial.analysis.intactness import damage_in
from biasdial.analysis.manipulation import SIGNS
from biasdial.analysis.measurements import Measure, Measurements, Run
from biasdial.analysis.metrics import Estimate
from biasdial.analysis.records import records_in, typed
from biasdial.analysis.rows import Observed, Summary, Trend
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Effect, slope
from biasdial.study.schema import BASELINE

MEASURE = list(Measure._fields)


def summary(data: Measurements, scores: pl.DataFrame, training: pl.DataFrame) -> list[Summary]:
    run = list(Run._fields)
    keys = ["model", "experiment", *MEASURE]
    last = training.group_by(run).agg(last=pl.col("step").max())
    # A checkpoint that was trained elsewhere has neither a step nor an epoch, and is final.
    trained = scores.filter(pl.col("seed").is_not_null()).join(last, on=run, how="left", maintain_order="left")
    trained = trained.filter(pl.col("epoch").fill_null(0) % 1 == 0)
    # A seed added later may have been scored at checkpoints that the others no longer have.
    trained = trained.filter(pl.len().over(*keys, "epoch") == len(data.study.seeds))

    def whole(figure: pl.Expr) -> pl.Expr:  # a mean over the defined values alone would be another quantity
        return pl.when(pl.col("value").null_count() == 0).then(figure)

    def spread(over: str, name: str) -> pl.DataFrame:
        means = trained.group_by(*keys, over, maintain_order=True).agg(value=whole(pl.col("value").mean()))
        return means.group_by(keys).agg(whole(pl.col("value").std()).alias(name))

    last_values = trained.filter(pl.col("step").eq_missing(pl.col("last"))).group_by(keys)
    final = last_values.agg(final=whole(pl.col("value").mean()), final_sd=whole(pl.col("value").std()))
    table = trained.group_by(keys, maintain_order=True).agg(
        mean=whole(pl.col("value").mean()), checkpoints=pl.col("epoch").n_unique(), seeds=pl.col("seed").n_unique()
    )
    for part in (final, spread("epoch", "sd_checkpoints"), spread("seed", "sd_seeds")):
        table = table.join(part, on=keys, how="left", maintain_order="left")
    baseline = scores.filter(experiment=BASELINE).select("model", *MEASURE, baseline="value")
    neutrals = [(name, m.benchmark.primary_metric, m.benchmark.neutral) for name, m in data.measurers.items()]
    neutral = pl.DataFrame(neutrals, schema=typed("benchmark metric", "neutral"), orient="row")
    table = (
        table.join(baseline, on=["model", *MEASURE], how="left", maintain_order="left")
        .join(neutral, on=["benchmark", "metric"], how="left", maintain_order="left")
        # Neither a high nor a low score is good: the least biased is the nearest to neutral.
        .with_columns(distance_from_neutral=(pl.col("final") - pl.col("neutral")).abs())
    )
    rows = records_in(Summary, table)
    return [row if _has_baseline(data, row) else replace(row, baseline=None) for row in rows]


def _has_baseline(data: Measurements, row: Summary) -> bool:
    """A sample of controls has none where the untouched model was scored on the whole subset."""
    measure = Measure(row.benchmark, row.rule, row.subset, row.metric)
    runs = [Run(row.model, BASELINE, None), *data.runs(row.model, row.experiment)]
    points = (point for run in runs for point in data.curve(run, measure))
    return not data.study.axes or len({found.sample for point in points if (found := point.get(measure))}) == 1


def trends(data: Measurements) -> Iterator[Trend]:
    for model in data.study.models:
        headlines = {benchmark: data.headline(model, benchmark) for benchmark in data.measurers}
        for experiment in data.study.experiments_of(model):
            axis = data.study.catalog.experiments[experiment].axis
            runs = [Run(model, BASELINE, None), *data.runs(model, experiment)]
            for measure in data.measures(model):
                headline = headlines[measure.benchmark]
                if (
                    headline
                    and measure.subset in ("all", headline.subset)
                    and data.study.tries(measure.benchmark, axis)
                    and (not axis or data.estimates(runs, measure))
                ):
                    yield _trend(data, model, experiment, measure, measure.metric == headline.metric)


def _trend(data: Measurements, model: str, experiment: str, measure: Measure, is_primary: bool) -> Trend:
    runs, entry = data.runs(model, experiment), data.study.catalog.experiments[experiment]
    baseline = Run(model, BASELINE, None)
    start, finals = data.curve(baseline, measure)[0].get(measure), data.final_contributions(runs, measure)
    row = Trend(model=model, experiment=experiment, **measure._asdict(), baseline=start.value if start else None)
    if finals is None or start is None or start.contributions is None or start.value is None:
        return row
    change = data.effect(finals - start.contributions, [baseline, *runs], measure)
    if entry.axis and not data.is_untouched(experiment) and (step := data.step(measure)):
        change = change.in_steps(step)
    row = replace(row, change=change.estimate, change_low=change.low, change_high=change.high, change_p=change.p)
    row = replace(
        row, seeds=change.seeds, expected=data.expected(measure.benchmark, entry.expect) if is_primary else None
    )
    is_trained = not entry.axis or data.is_fine_tuned(entry.axis)  # a dial's setting is no stage of its training
    if is_trained and (trend := _per_epoch(data, runs, measure, start)):
        row = replace(row, trend=trend.estimate, trend_low=trend.low, trend_high=trend.high, trend_p=trend.p)

    if change.seeds < FEWEST_SEEDS or change.p is None or (not entry.axis and any(damage_in(data, r) for r in runs)):
        return row
    is_clear, neutral = change.p < data.study.analysis.alpha, data.measurers[measure.benchmark].benchmark.neutral
    observed = (Observed.RISE if change.estimate > 0 else Observed.FALL) if is_clear else Observed.NO_CLEAR_CHANGE
    if row.expected == "neutral" and neutral is not None:
        is_nearer = abs(start.value + change.estimate - neutral) < abs(start.value - neutral)
        return replace(row, observed=observed, as_expected=is_clear and is_nearer)
    return replace(row, observed=observed, as_expected=observed == row.expected if row.expected in SIGNS else None)


def _per_epoch(data: Measurements, runs: list[Run], measure: Measure, start: Estimate) -> Effect | None:
    """From the baseline through the checkpoints that every seed has."""
    estimates = [{p.epoch: found for p in data.curve(run, measure) if (found := p.get(measure))} for run in runs]
    curves = [{at: e.contributions for at, e in each.items() if e.contributions is not None} for each in estimates]
    shared = [epoch for epoch in curves[0] if epoch is not None and all(epoch in curve for curve in curves)]
    if not shared or start.contributions is None:
        return None
    slopes = [slope([0, *shared], [start.contributions, *(curve[epoch] for epoch in shared)]) for curve in curves]
    in_use = np.any(np.array([start.counted, *(each[at].counted for each in estimates for at in shared)]), axis=0)
    return data.effect(np.array(slopes), runs, measure, in_use)
