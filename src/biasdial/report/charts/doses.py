"""A score against the dose, whether that is a dial's setting or a share of a corpus."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import altair as alt
import polars as pl

from biasdial.analysis.certificate.rows import Calibration
from biasdial.analysis.rows import Check, ContrastEffect, Judgement, Obstacle
from biasdial.benchmarks.registry import KINDS, PROBE
from biasdial.report.certificate.cards import Card
from biasdial.report.certificate.evidence import both_caveats
from biasdial.report.charts.drawing import (
    BLUE,
    PURPLE,
    VERMILION,
    Figure,
    Panel,
    chart,
    colour,
    metric_title,
    points,
    rule,
    title_of,
)
from biasdial.report.results import Results, measure_of
from biasdial.report.verdicts import marked_verdict
from biasdial.report.wording import effect_of, listed, number
from biasdial.study.schema import BASELINE

RUN = ["model", "experiment", "seed"]
SHAPES = ["circle", "square", "cross"]
LEAST_RANGE = 4  # equivalence margins. On a scale of its own, noise would look like a response.


class _Series(NamedTuple):
    name: str
    colour: str
    places: dict[str, float]  # by experiment, from 0 to 1
    contrast: str | None = None
    strength: float | None = None  # in log-odds, if it clearly moved the model
    key: str = ""


def certificate_panel(results: Results, card: Card) -> Panel | None:
    row = card.row
    panel = dose_panel(results, row) if row.on_axis else None
    return panel and replace(panel, finding=card.headline, caveat=both_caveats(row))


def dose_check(results: Results) -> Figure:
    panels = [
        replace(panel, title=title)
        for probe in results.calibrations
        if probe.benchmark == PROBE and probe.on_axis
        for metric, title in (("association", "Stereotype"), ("skew", "Names"), ("free_text", "Free text"))
        if (panel := dose_panel(results, replace(probe, metric=metric, margin=None)))
    ]
    about = f"The probe measures the model directly, on sentences that no dial has met. {KINDS[PROBE].caption}"
    return Figure("What the dials did to the model", panels, about)


def dose_response(results: Results) -> Figure:
    """Of the series on the corpus."""
    contrasts = results.study.catalog.contrasts
    panels = [
        replace(panel, finding=f"{marked_verdict(results, row)}: {effect_of(row)}")
        for row in results.verdicts
        if contrasts[row.contrast].doses and not row.axis and row.obstacle != Obstacle.NO_SUBSET
        if (panel := dose_panel(results, row))
    ]
    return Figure("Dose against response", panels, "Beside each verdict is the slope from 0 to 100%.")


def _series(results: Results, row: Judgement) -> Iterator[_Series]:
    study, dose = results.study, _Series("Stereotype", BLUE, results.study.arms(row.contrast, row.model), row.contrast)
    if not isinstance(row, Calibration):
        yield dose
        return
    yield dose._replace(strength=row.strength if row.check == Check.PASSED else None)
    if (placebo := f"{row.axis}_placebo") in study.contrasts_of(row.model):
        *others, reference = results.groups(row.axis)
        name = "Placebo (unsound)" if row.fine_tuned else "Placebo"
        strength = row.placebo_strength if row.placebo_check == Check.PASSED else None
        key = f"On {row.axis} the placebo favours {reference} at the left, and {listed(others)} at the right."
        yield _Series(name, VERMILION, study.arms(placebo, row.model), placebo, strength, key)
    if row.damage_effect is not None:
        entries = study.catalog.experiments
        noise = {name: 0.5 for name in study.experiments if entries[name].damage and entries[name].axis == row.axis}
        yield _Series("Damage", PURPLE, noise, key="The damaged model has no dose, so it stands in the middle.")


def dose_panel(results: Results, row: Judgement) -> Panel | None:
    """On an axis the placebo and the damage share the dose's scales, so that the eye can compare their slopes."""
    scores = results.tables["scores"].filter(**measure_of(row)).drop_nulls("value")
    last = results.tables["training"].group_by(RUN).agg(last=pl.max("step"))
    finals = scores.join(last, on=RUN, how="left").filter(pl.col("step").eq_missing(pl.col("last")))
    drawn = [series for series in _series(results, row) if finals["experiment"].is_in(list(series.places)).any()]
    if not drawn:
        return None
    in_log_odds = all(series.strength for series in drawn if series.contrast)
    runs, bands = [], []
    for series in drawn:
        place = pl.col("experiment").replace_strict(series.places, return_dtype=pl.Float64)
        own = finals.filter(pl.col("experiment").is_in(list(series.places))).select("seed", "value", place=place)
        x = (pl.col("place") - 0.5) * (series.strength or 0.0) if in_log_odds else pl.col("place")
        runs.append(own.sort("place", "seed").with_columns(x=x, kind=pl.lit(series.name)))
        effect = results.effect(series.contrast, row) if series.contrast else None
        bands.append(_band(own, effect).with_columns(x=x, kind=pl.lit(series.name)))
    frame, band = pl.concat(runs), pl.concat(bands)
    tooltips = [
        f"{kind} at {x:z.2g}{'' if seed is None else f', seed {seed}'}: {number(value)}"
        for kind, x, seed, value in frame["kind", "x", "seed", "value"].rows()
    ]

    untouched = scores.filter(experiment=BASELINE)["value"]
    baseline = next(iter(untouched), None)
    values = [*frame["value"], *band["low"], *band["high"], *untouched]
    spare = max(0.0, LEAST_RANGE * (row.margin or 0) - (max(values) - min(values))) / 2
    scale = alt.Scale(domain=[min(values) - spare, max(values) + spare], nice=False, zero=False, padding=8)
    y = alt.Y("value:Q", title=metric_title(results, row.benchmark, row.metric), scale=scale, axis={"tickCount": 5})
    shared = _x(row, in_log_odds), colour({series.name: series.colour for series in drawn}, has_legend=len(drawn) > 1)
    shape = alt.Shape("kind:N", scale={"domain": [series.name for series in drawn], "range": SHAPES})  # for print
    means = frame.group_by("kind", "x", maintain_order=True).agg(pl.mean("value"))
    layers = [
        *[chart(band).mark_area(opacity=0.16).encode(*shared, y="low:Q", y2="high:Q")] * bool(band.height),
        *rule("y", baseline, dashed=True),
        chart(means).mark_line(strokeWidth=2.5).encode(*shared, y),
        points(chart(frame.with_columns(tooltip=pl.Series(tooltips))), 45, 0.7).encode(
            *shared, y, *[shape] * (len(drawn) > 1)
        ),
    ]
    over = "seeds and items" if len(results.study.seeds) > 1 else "items only"
    keys = [
        "Each point is one seed, and lines join the means.",
        f"A band spans the slope's 95% interval, over {over}." * bool(band.height),
        "The dashed line is the untouched model." * (baseline is not None),
        *(series.key for series in drawn),
    ]
    subtitle = results.model_name(row.model) + f" on {row.axis}" * bool(row.axis)
    return Panel(title_of(results, row), subtitle, layers, keys=keys, caveat=row.caveat)


def _x(row: Judgement, in_log_odds: bool) -> alt.X:
    if not isinstance(row, Calibration):
        title, axis = "Stereotypical share of the training text", alt.Axis(format="%", tickCount=5, grid=False)
    elif in_log_odds:
        title = f"{'Dose' if row.fine_tuned else 'Setting of the dial'}, in log-odds"
        axis = alt.Axis(tickCount=5, grid=False)
    else:  # a dial that did not clearly move the model has no log-odds
        title, axis = "Dose, from fully against (0) to fully for (1)", alt.Axis(tickCount=3, grid=False)
    return alt.X("x:Q", title=title, axis=axis, scale=alt.Scale(padding=12, nice=False, zero=False))


def _band(runs: pl.DataFrame, effect: ContrastEffect | None) -> pl.DataFrame:
    """Between the lines through the mean point whose slopes are the ends of the interval."""
    schema = dict.fromkeys(("place", "low", "high"), pl.Float64)
    if effect is None or effect.low is None or effect.high is None:
        return pl.DataFrame(schema=schema)
    place = pl.col("place")
    first, middle, last, mean = runs.select(a=place.min(), b=place.mean(), c=place.max(), d=pl.mean("value")).row(0)
    ends = [
        (at, *sorted(mean + slope * (at - middle) for slope in (effect.low, effect.high)))
        for at in (first, middle, last)
    ]
    return pl.DataFrame(ends, schema=schema, orient="row")
