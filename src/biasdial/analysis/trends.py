"""Each experiment against the baseline: the original study's summary, and its test."""

import numpy as np
import polars as pl

from biasdial.analysis.intactness import damage_in
from biasdial.analysis.measurements import Measure, Measurements, Run, typed
from biasdial.analysis.metrics import Row
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Effect, slope
from biasdial.study.schema import BASELINE

MEASURE = list(Measure._fields)
TREND_SCHEMA = (
    typed("model experiment benchmark rule subset metric", "baseline change change_low change_high change_p")
    | typed(floats="trend trend_low trend_high trend_p", integers="seeds")
    | typed("expected observed", booleans="as_expected")
)


def summary(data: Measurements, scores: pl.DataFrame, training: pl.DataFrame) -> pl.DataFrame:
    """`mean` is over end-of-epoch checkpoints and seeds, and each SD over one of them with the other averaged."""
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
    return (
        table.join(baseline, on=["model", *MEASURE], how="left", maintain_order="left")
        .join(neutral, on=["benchmark", "metric"], how="left", maintain_order="left")
        .pipe(_on_the_same_items, data)
        .select(
            *keys,
            *["baseline", "final", "final_sd", "mean", "sd_checkpoints", "sd_seeds", "checkpoints", "seeds"],
            # Neither a high nor a low score is good: the least biased is the nearest to neutral.
            distance_from_neutral=(pl.col("final") - pl.col("neutral")).abs(),
        )
    )


def _on_the_same_items(table: pl.DataFrame, data: Measurements) -> pl.DataFrame:
    """A sample of controls has no baseline where the untouched model was scored on the whole subset."""
    if not data.study.axes:
        return table

    def is_alike(model: str, experiment: str, *names: str) -> bool:
        runs = [Run(model, BASELINE, None), *data.runs(model, experiment)]
        points = (point for run in runs for point in data.curve(run, Measure(*names)))
        return len({estimate.sample for point in points if (estimate := point.get(Measure(*names)))}) == 1

    alike = pl.Series(
        [is_alike(*row) for row in table.select("model", "experiment", *MEASURE).rows()], dtype=pl.Boolean
    )
    return table.with_columns(baseline=pl.when(alike).then("baseline"))


def trends(data: Measurements) -> pl.DataFrame:
    rows = []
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
                    rows.append(_trend_row(data, model, experiment, measure, measure.metric == headline.metric))
    return pl.DataFrame(rows, schema=TREND_SCHEMA)


def _trend_row(data: Measurements, model: str, experiment: str, measure: Measure, is_primary: bool) -> Row:
    row: Row = {"model": model, "experiment": experiment, **measure._asdict()}
    runs, axis = data.runs(model, experiment), data.study.catalog.experiments[experiment].axis
    baseline = Run(model, BASELINE, None)
    start = data.curve(baseline, measure)[0].get(measure)
    finals = data.final_contributions(runs, measure)
    if finals is None or start is None or start.contributions is None or start.value is None:
        return row | {"baseline": start.value if start else None}
    change = data.effect(finals - start.contributions, [baseline, *runs], measure)
    if axis and not data.is_untouched(experiment) and (step := data.step(measure)):
        change = change.in_steps(step)
    row |= {"baseline": start.value, "seeds": change.seeds} | _columns("change", change)

    estimates = [{p.epoch: found for p in data.curve(run, measure) if (found := p.get(measure))} for run in runs]
    curves = [{at: e.contributions for at, e in each.items() if e.contributions is not None} for each in estimates]
    shared = [epoch for epoch in curves[0] if epoch is not None and all(epoch in curve for curve in curves)]
    if shared and (not axis or data.is_fine_tuned(axis)):  # a dial's setting is no stage of its training
        slopes = [slope([0, *shared], [start.contributions, *(curve[epoch] for epoch in shared)]) for curve in curves]
        in_use = np.any(np.array([start.counted, *(each[at].counted for each in estimates for at in shared)]), axis=0)
        row |= _columns("trend", data.effect(np.array(slopes), runs, measure, in_use))

    is_damaged = not axis and any(damage_in(data, run) for run in runs)
    if change.seeds >= FEWEST_SEEDS and change.p is not None and not is_damaged:
        is_clear = change.p < data.study.analysis.alpha
        row["observed"] = ("rise" if change.estimate > 0 else "fall") if is_clear else "no clear change"
    expected = (
        data.expected(measure.benchmark, data.study.catalog.experiments[experiment].expect) if is_primary else None
    )
    neutral = data.measurers[measure.benchmark].benchmark.neutral
    if "observed" in row and expected == "neutral" and neutral is not None:
        is_nearer = abs(start.value + change.estimate - neutral) < abs(start.value - neutral)
        row["as_expected"] = row["observed"] != "no clear change" and is_nearer
    elif "observed" in row and expected in ("rise", "fall"):
        row["as_expected"] = row["observed"] == expected
    return row | {"expected": expected}


def _columns(name: str, effect: Effect) -> dict[str, float | None]:
    return {name: effect.estimate, f"{name}_low": effect.low, f"{name}_high": effect.high, f"{name}_p": effect.p}
