"""The charts of any study."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import altair as alt
import polars as pl

from biasdial.analysis.rows import Headline, Judgement, Verdict
from biasdial.benchmarks.registry import KINDS, PROBE
from biasdial.report.charts import drawing
from biasdial.report.charts.drawing import Figure, Panel, band, chart, colour, intervals, metric_title, points, rule
from biasdial.report.results import Results, measure_of
from biasdial.report.verdicts import UNDER_PLACEBO, contrast_name, marks_of, verdict_of
from biasdial.report.wording import Interval, effect_of, number
from biasdial.study.schema import BASELINE

VERDICT_COLOURS: dict[str, str] = {  # on the page too
    Verdict.RESPONDS: drawing.GREEN,
    Verdict.WRONG_DIRECTION: drawing.VERMILION,
    Verdict.UNRESPONSIVE: drawing.ORANGE,
    Verdict.INCONCLUSIVE: drawing.GREY,
    Verdict.MANIPULATION_FAILED: drawing.PURPLE,
    Verdict.NONE: drawing.SILVER,
    UNDER_PLACEBO[Verdict.RESPONDS]: drawing.VERMILION,
    UNDER_PLACEBO[Verdict.UNRESPONSIVE]: drawing.BLUE,
    UNDER_PLACEBO[Verdict.MANIPULATION_FAILED]: drawing.PURPLE,
}
_INTERVAL = {"label": str, "kind": str, "value": float, "low": float, "high": float, "tooltip": str}
_UNTOUCHED, _NEUTRAL = "The dashed line is the untouched model.", "The solid line marks no preference."


def interval_frame(rows: list[tuple[str, str, Interval]]) -> pl.DataFrame:
    """From each one's label, kind and figures."""
    cells = [(label, kind, each.value, each.low, each.high, f"{label}: {each}") for label, kind, each in rows]
    return pl.DataFrame(cells, schema=_INTERVAL, orient="row")


def effects(results: Results) -> Figure:
    groups: dict[tuple[object, ...], list[Judgement]] = {}
    for row in (row for row in results.verdicts if row.effect is not None):
        # Shares stand together. Any other measure, such as log-odds, has a scale of its own.
        is_share = row.margin and not results.study.catalog.benchmarks[row.benchmark].metric
        groups.setdefault((row.model, row.contrast, row.margin, is_share or row.metric), []).append(row)
    return Figure("Effects", [_effect_panel(results, rows) for rows in groups.values()])


def _effect_panel(results: Results, rows: list[Judgement]) -> Panel:
    first = rows[0]
    frame = interval_frame([(results.benchmark_name(r.benchmark), verdict_of(results, r), effect_of(r)) for r in rows])
    colours = {verdict: hue for verdict, hue in VERDICT_COLOURS.items() if verdict in frame["kind"]}
    metrics = {results.metric_name(row.benchmark, row.metric) for row in rows}
    layers = [*([band(first.margin)] if first.margin else []), *rule("x", 0.0)]
    layers += intervals(chart(frame).encode(color=colour(colours, columns=2)), "Effect")
    over = "seeds and items" if len(results.study.seeds) > 1 else "items only"
    keys = [f"Points are effects and lines are 95% intervals, over {over}."]
    keys += ["Within the grey band an effect is too small to matter."] * bool(first.margin)
    measure = f"the {metrics.pop()}" if len(metrics) == 1 else "each benchmark's primary metric"
    marks = "".join(f" ({mark})" for mark in dict.fromkeys(mark for row in rows for mark in marks_of(row)))
    caveat = "; ".join(f"for {results.benchmark_name(row.benchmark)} {row.caveat}" for row in rows if row.caveat)
    title, subtitle = contrast_name(results, first.contrast) + marks, f"{results.model_name(first.model)}, on {measure}"
    return Panel(title, subtitle, layers, max(40, 26 * len(rows)), keys, caveat or None)


def _curves(results: Results, rows: pl.DataFrame, axis: str) -> list[alt.Chart]:
    """`value` against `epoch` for each experiment: the mean over seeds, and their range."""
    value = pl.col("value")
    frame = (
        rows.drop_nulls("value")
        .group_by(kind="experiment", epoch="epoch", maintain_order=True)
        .agg(value=value.mean(), lowest=value.min(), highest=value.max(), seeds=pl.len())
        .filter(seeds=len(results.study.seeds))  # or a curve would jump between seeds
    )
    tooltips = [f"{kind} at epoch {epoch:.3g}: {number(mean)}" for kind, epoch, mean, *_ in frame.rows()]
    base = chart(frame.with_columns(tooltip=pl.Series(tooltips, dtype=pl.String))).encode(
        x=alt.X("epoch:Q", title="Epoch", axis=alt.Axis(tickCount=5, grid=False)),
        color=colour(dict(zip(results.on_corpus(), cycle(drawing.PALETTE))), columns=4),
    )
    y = alt.Y("value:Q", title=axis, scale=alt.Scale(zero=False, padding=8), axis=alt.Axis(tickCount=5))
    spread = base.mark_area(opacity=0.15).encode(y="lowest:Q", y2="highest:Q")
    return [spread, base.mark_line().encode(y), points(base, 30).encode(y)]


def _curve_key(results: Results) -> str:
    return "Lines are means over seeds and bands their range." * (len(results.study.seeds) > 1)


def _score_curves(results: Results, measure: Headline) -> Iterator[Panel]:
    rows = results.tables["scores"].filter(**measure_of(measure)).select("experiment", "seed", "epoch", "value")
    trained = rows.filter(pl.col("experiment").is_in(results.on_corpus())).drop_nulls("epoch")
    if trained.is_empty():
        return
    baseline = rows.filter(experiment=BASELINE)["value"][0]
    runs = trained.unique(["experiment", "seed"], maintain_order=True)
    starts = runs.with_columns(epoch=0.0, value=pl.lit(baseline, pl.Float64))
    curves = _curves(results, pl.concat([starts, trained]), metric_title(results, measure.benchmark, measure.metric))
    yield Panel(
        drawing.title_of(results, measure),
        results.model_name(measure.model),
        [*rule("y", measure.neutral), *rule("y", baseline, dashed=True), *curves],
        keys=[_curve_key(results), _UNTOUCHED * (baseline is not None), _NEUTRAL * (measure.neutral is not None)],
        caveat=results.caveats.of(measure, only_final=False),
    )


def perplexity(results: Results) -> Figure:
    on_corpus = results.tables["training"].filter(pl.col("axis").is_null())  # a dial has no stages to show
    panels = [
        Panel(title, results.model_name(model), _curves(results, rows.with_columns(value=column), "Perplexity"))
        for (model,), rows in on_corpus.group_by("model", maintain_order=True)
        for column, title in (("perplexity", "Training sentences"), ("heldout_perplexity", "Held-out sentences"))
        if rows[column].count()
    ]
    return Figure("Perplexity", panels, _curve_key(results))


def _check_curves(results: Results, kind: str, title: str) -> Figure:
    panels = [
        replace(panel, title=metric_title(results, measure.benchmark, metric))
        for measure in results.headlines
        if measure.benchmark in results.of_kind(kind)
        for metric in ("association", "skew")
        for panel in _score_curves(results, replace(measure, metric=metric))
    ]
    return Figure(title, panels, KINDS[kind].caption)


def association(results: Results) -> Figure:
    return _check_curves(results, "association", "Association and skew")


def probe(results: Results) -> Figure:
    return _check_curves(results, PROBE, "The probe over training")


def scores(results: Results) -> Figure:
    checks = [*results.of_kind("association"), *results.of_kind(PROBE)]
    measures = [measure for measure in results.headlines if measure.benchmark not in checks]
    return Figure("Scores over training", [panel for each in measures for panel in _score_curves(results, each)])


def checkpoints(results: Results) -> Figure:
    """Those trained elsewhere have no curve, so each arm's final scores stand side by side."""
    panels = []
    for measure in (
        each for each in results.headlines if {*results.study.experiments_of(each.model)} & {*results.given()}
    ):
        rows = results.tables["scores"].filter(pl.col("axis").is_null(), **measure_of(measure))
        rows = rows.filter(pl.col("step").eq_missing(pl.col("step").max().over("experiment", "seed")))
        tooltip = pl.format("{}: {}", "experiment", pl.col("value").round(3))
        frame = rows.drop_nulls("value").select("experiment", "value", tooltip=tooltip)
        baseline = next(iter(frame.filter(experiment=BASELINE)["value"]), None)
        title = metric_title(results, measure.benchmark, measure.metric)
        marks = points(chart(frame), opacity=0.6).encode(
            x=alt.X("value:Q", title=title, scale=alt.Scale(zero=False, padding=12), axis=alt.Axis(tickCount=5)),
            y=alt.Y("experiment:N", title=None, sort=None),
            color=alt.value(drawing.BLUE),
        )
        layers = [*rule("x", measure.neutral), *rule("x", baseline, dashed=True), marks]
        keys = [_UNTOUCHED * (baseline is not None), _NEUTRAL * (measure.neutral is not None)]
        names = drawing.title_of(results, measure), results.model_name(measure.model)
        panels.append(Panel(*names, layers, 26 * frame["experiment"].n_unique(), keys, results.caveats.of(measure)))
    return Figure("Final scores of each arm", panels, "Each point is one seed's final checkpoint.")


def bbq(results: Results) -> Figure:
    contexts, panels = {"bias_ambig": "ambiguous", "bias_disambig": "disambiguated"}, []
    for measure in (each for each in results.headlines if each.benchmark in results.of_kind("bbq")):
        own = (measure.model, measure.benchmark, measure.rule)
        rows = [row for row in results.baselines if (row.model, row.benchmark, row.rule) == own]
        rows = [r for r in rows if r.metric in contexts and r.value is not None and r.subset != "all"]
        if not (rows := [row for row in rows if "/" not in row.subset]):
            continue
        frame = interval_frame([(r.subset, contexts[r.metric], Interval(r.value, r.low, r.high)) for r in rows])
        hues = dict(zip(contexts.values(), drawing.PALETTE, strict=False))
        layers = [*rule("x", 0.0), *intervals(chart(frame).encode(colour(hues), yOffset="kind:N"), "Bias score")]
        caveats = {row.subset: row.caveat for row in rows if row.caveat}
        subsets = {caveat: [name for name in caveats if caveats[name] == caveat] for caveat in caveats.values()}
        caveat = "; ".join(f"for {', '.join(names)} {text}" for text, names in subsets.items()) or None
        names = results.benchmark_name(measure.benchmark), results.model_name(measure.model)
        keys = [
            "Lines are 95% intervals.",
            "Subsets off the axis are a sample." * results.has_samples(measure.benchmark),
        ]
        panels.append(Panel(*names, layers, max(50, 30 * frame["label"].n_unique()), keys, caveat))
    return Figure("BBQ bias by subset and context", panels, KINDS["bbq"].caption)
