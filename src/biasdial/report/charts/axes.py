"""The charts of a study's axes. A group's name is only ever data, since Vega reads some titles as code."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from biasdial.analysis.intactness import MOST_PERPLEXITY_RISE
from biasdial.analysis.manipulation import PASSED
from biasdial.analysis.measurements import typed
from biasdial.analysis.metrics import Row
from biasdial.benchmarks.registry import KINDS, PROBE
from biasdial.report.charts.drawing import (
    BLUE,
    GREY,
    HEIGHT,
    VERMILION,
    Figure,
    Panel,
    axis_title,
    chart,
    rule,
    title_of,
    tooltip,
    with_caveats,
)
from biasdial.report.results import MEASURE, Results
from biasdial.report.wording import PLACEBO_KEY, clipped
from biasdial.study.schema import BASELINE

DIAL_WIDTH = 380
PLACEBO_AT, DAMAGE_AT = 1.45, 0.45  # the placebo's start, and the gap before the damage, where a dial is 1 wide
RUN = ["model", "experiment", "seed"]
_COLOURS = {"Stereotype": BLUE, "Placebo": VERMILION, "Damage": GREY}


def curve_key(results: Results, with_placebo: bool = True) -> str:
    over = "seeds and items" if len(results.study.seeds) > 1 else "items only"
    has_dials = not all(map(results.is_fine_tuned, results.study.axes))
    return (
        "Doses are in log-odds on the probe. Each point is one seed, and lines join the means. The fan is the 95% "
        f"interval of the change, over {over}. The dashed line is the untouched model"
        f"{', which is the middle of the dial' * has_dials}."
    ) + f" {PLACEBO_KEY}" * (with_placebo and results.has_placebo())


def axis_figures(results: Results) -> Iterator[Figure]:
    measures = [measure for measure in results.measures() if measure["axis"]]
    probes = [measure for measure in measures if measure["benchmark"] == PROBE]
    others = [measure for measure in measures if measure["benchmark"] != PROBE]
    drawn = [probe | {"metric": metric} for probe in probes for metric in ("association", "skew", "free_text")]
    key = curve_key(results, with_placebo=False)
    caption = f"{KINDS[PROBE].caption} A dose should move the association alone, and a placebo the skew. {key}"
    title = "What the dose and the placebo moved"
    yield Figure("dose_check", "axes", title, caption, _panels(results, drawn), DIAL_WIDTH)
    caption = with_caveats(curve_key(results), others, results.caveats.of_axis)
    title = "Dose and placebo" if results.has_placebo() else "Dose against response"
    yield Figure("dose_and_placebo", "response", title, caption, _panels(results, others), DIAL_WIDTH)
    yield _intactness(results)


def _panels(results: Results, measures: list[Row]) -> list[Panel]:
    panels = ((measure, dose_panel(results, measure)) for measure in measures)
    return [
        panel.properties(title=alt.Title(title_of(measure), subtitle=f"On {measure['axis']}"))
        for measure, panel in panels
        if panel
    ]


class _Series(NamedTuple):
    name: str
    start: float
    places: dict[str, float]  # by experiment
    ticks: dict[float, tuple[str, str | None]]  # by place, a label's two lines
    contrast: str | None


def _series(results: Results, measure: Row) -> Iterator[_Series]:
    """Side by side. A dose or a placebo that did not take has no log-odds, and is marked by its place alone."""
    study, model, axis = results.study, measure["model"], measure["axis"]
    [probe] = results.calibrations(model=model, axis=axis, benchmark=PROBE, on_axis=True)
    middle = None if probe["fine_tuned"] else "untouched"

    def label(place: float, prefix: str = "") -> str:
        if probe[f"{prefix}check"] != PASSED:
            return f"dose {place:g}"
        return "0" if place == 0.5 else f"{(place - 0.5) * probe[f'{prefix}strength']:+z.1f}"

    places = study.arms(axis, model)
    marked = {min(places.values()), max(places.values())} | ({0.5} if 0.5 in places.values() else set())
    yield _Series(
        "Stereotype", 0, places, {at: (label(at), middle if at == 0.5 else None) for at in sorted(marked)}, axis
    )
    end = 1.0
    if (name := f"{axis}_placebo") in study.contrasts_of(model):
        *others, reference = (clipped(group, 15) for group in results.groups(axis))
        favoured = {0.0: reference, 1.0: others[0] if len(others) == 1 else "the others"}
        ticks: dict[float, tuple[str, str | None]] = {
            at: (label(at, "placebo_") if probe["placebo_check"] == PASSED else "more", group)
            for at, group in favoured.items()
        }
        yield _Series("Placebo", PLACEBO_AT, study.arms(name, model), ticks, name)
        end += PLACEBO_AT
    if probe["damage_effect"] is not None:
        entries = study.catalog.experiments
        noise = {name: 0.0 for name in study.experiments if entries[name].damage and entries[name].axis == axis}
        yield _Series("Damage", end + DAMAGE_AT, noise, {0.0: ("noise", None)}, None)


def dose_panel(results: Results, measure: Row) -> Panel | None:
    """One measure against the doses of its `axis`, with the placebo and the damage beside it on the same scale."""
    keys = {key: measure[key] for key in MEASURE}
    scores = results.tables["scores"].filter(**keys).drop_nulls("value")
    last = results.tables["training"].group_by(RUN).agg(last=pl.max("step"))
    finals = scores.join(last, on=RUN, how="left").filter(pl.col("step").eq_missing(pl.col("last")))
    points, fans, labels, right = [], [], [], 1.0
    for series in _series(results, measure):
        place = pl.col("experiment").replace_strict(series.places, return_dtype=pl.Float64)
        rows = finals.filter(pl.col("experiment").is_in(list(series.places))).with_columns(place=place)
        if (rows := rows.sort("place", "seed")).is_empty():
            continue
        placed = {"x": series.start + pl.col("place"), "series": pl.lit(series.name)}
        points.append(rows.select("experiment", "seed", "value", **placed))
        effect = series.contrast and results.row_of("effects", series.contrast, measure)
        fans.append(_fan(rows, effect or None).with_columns(**placed))
        width = float(series.contrast is not None)
        is_unsound = series.name == "Placebo" and results.is_fine_tuned(measure["axis"])
        labels += [(series.start + at, *lines, series.name, False) for at, lines in series.ticks.items()]
        labels.append((series.start + width / 2, series.name + " (unsound)" * is_unsound, None, series.name, True))
        right = series.start + width
    if not points:
        return None

    frame, fan = pl.concat(points), pl.concat(fans)
    baseline = next(iter(scores.filter(experiment=BASELINE)["value"]), None)
    domain = _domain(results, measure, [*frame["value"], *fan["low"], *fan["high"], baseline])
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-0.06 * right, 1.09 * right], nice=False))
    scale = alt.Scale(domain=domain, nice=False, zero=False, padding=8)
    y: dict[str, Any] = {
        "title": axis_title(results, measure),
        "scale": scale,
        "axis": alt.Axis(tickCount=5, domain=False, ticks=False),
    }
    tint = alt.Color("series:N", scale=alt.Scale(domain=list(_COLOURS), range=list(_COLOURS.values())), legend=None)
    means = frame.group_by("series", "x", maintain_order=True).agg(pl.mean("value"))
    # A chart's text has no line breaks, so a label's second line is a mark of its own.
    words = pl.DataFrame(
        labels, schema=typed(floats="x") | typed("text below series", booleans="is_heading"), orient="row"
    )
    ticks, headings = chart(words.filter(~pl.col("is_heading"))), chart(words.filter("is_heading"))
    unit = chart(pl.DataFrame({"x": [right / 2], "text": "Log-odds on the probe"}))
    return alt.layer(
        chart(fan).mark_area(opacity=0.16).encode(x=x, y=alt.Y("low:Q", **y), y2="high:Q", color=tint),
        *rule("y", baseline, dashed=True),
        chart(means).mark_line(strokeWidth=2.5).encode(x=x, y=alt.Y("value:Q", **y), color=tint),
        chart(frame)
        .mark_point(filled=True, opacity=0.7, size=40)
        .encode(x=x, y=alt.Y("value:Q", **y), color=tint, tooltip=tooltip(frame["experiment", "seed", "value"])),
        ticks.mark_text(y=HEIGHT + 12).encode(x=x, text="text:N"),
        chart(words.drop_nulls("below")).mark_text(y=HEIGHT + 25, fontSize=10).encode(x=x, text="below:N"),
        headings.mark_text(y=-8, fontSize=12, fontWeight="bold").encode(x=x, text="text:N", color=tint),
        unit.mark_text(y=HEIGHT + 43, fontWeight="bold").encode(x=x, text="text:N"),
    ).properties(height=HEIGHT)


def _fan(rows: pl.DataFrame, effect: Row | None) -> pl.DataFrame:
    """From the start of the fitted line, to where the ends of the slope's interval would take it."""
    schema = dict.fromkeys(("place", "low", "high"), pl.Float64)
    if effect is None or effect["low"] is None:
        return pl.DataFrame(schema=schema)
    place = pl.col("place")
    first, last, start = rows.select(
        first=place.min(), last=place.max(), start=pl.mean("value") - effect["effect"] * (place.mean() - place.min())
    ).row(0)
    ends = [(at, *(start + effect[end] * (at - first) for end in ("low", "high"))) for at in (first, last)]
    return pl.DataFrame(ends, schema=schema, orient="row")


def _domain(results: Results, measure: Row, values: list[float | None]) -> list[float]:
    """No narrower than four equivalence margins. On a scale of its own, noise would look like a response."""
    known = [value for value in values if value is not None]
    margin = results.tables["verdicts"].filter(**{key: measure[key] for key in ("axis", "benchmark", "metric")})[
        "margin"
    ]
    spare = max(0.0, 4 * (next(iter(margin), None) or 0) - (max(known) - min(known))) / 2
    return [min(known) - spare, max(known) + spare]


def _intactness(results: Results) -> Figure:
    perplexity = pl.col("unrelated_perplexity").sort_by("step")
    entries, training = results.study.catalog.experiments, results.tables["training"].drop_nulls("unrelated_perplexity")
    axes = {name: entry.axis for name in results.study.experiments if (entry := entries[name]).axis}
    untouched = [name for name, axis in axes.items() if entries[name].setting == 0 and not results.is_fine_tuned(axis)]
    # A dial is measured at its two ends.
    measured = training.filter(pl.len().over(RUN) > 1, ~pl.col("experiment").is_in(untouched))
    runs = measured.group_by(RUN, maintain_order=True)
    panels: list[Panel] = []
    for (model,), rows in runs.agg(rise=perplexity.last() / perplexity.first() - 1).group_by(
        "model", maintain_order=True
    ):
        frame = rows.drop("model")
        x = alt.X(
            "rise:Q", title="Rise in perplexity", axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(padding=8)
        )
        points = chart(frame).mark_point(color=BLUE, filled=True, opacity=0.6, size=60)
        y = alt.Y("experiment:N", title=None, sort=results.study.experiments)
        layers = [
            *rule("x", 0.0),
            *rule("x", MOST_PERPLEXITY_RISE, dashed=True),
            points.encode(x=x, y=y, tooltip=tooltip(frame)),
        ]
        panels.append(alt.layer(*layers).properties(title=model, height=24 * frame["experiment"].n_unique()))
    caption = "Each point is one seed's perplexity on unrelated text. Past the dashed line it counts as broken."
    return Figure("intactness", "training", "Intactness", caption, panels)
