"""The charts of any study."""

from collections.abc import Iterator

import altair as alt
import polars as pl

from biasdial.analysis.metrics import Row
from biasdial.analysis.verdicts import VERDICTS
from biasdial.benchmarks.registry import KINDS, PROBE
from biasdial.report.charts.axes import axis_figures
from biasdial.report.charts.drawing import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    PURPLE,
    VERMILION,
    Figure,
    Panel,
    axis_title,
    chart,
    colour,
    intervals,
    rule,
    title_of,
    tooltip,
    with_caveats,
)
from biasdial.report.results import MEASURE, Results
from biasdial.report.wording import FOOLED, NOT_FOOLED, PLACEBO_FAILED, effect, marked_verdict, verdict_of
from biasdial.study.schema import BASELINE


def all_figures(results: Results) -> list[Figure]:
    figures = [*_effects(results), *_training(results), *_doses(results), *_over_training(results)]
    figures += [*_given(results), *_bbq(results), *axis_figures(results)]
    return [figure for figure in figures if figure.panels]


def _effects(results: Results) -> Iterator[Figure]:
    verdicts = results.tables["verdicts"].drop_nulls("effect")
    verdicts = verdicts.with_columns(verdict=pl.Series(map(verdict_of, verdicts.to_dicts()), dtype=pl.String))
    several_models = verdicts["model"].n_unique() > 1
    label = pl.concat_str("benchmark", "model", separator=" · ") if several_models else pl.col("benchmark")
    # Shares stand together. A measure without a margin, such as log-odds, has a scale of its own.
    scale = pl.when(pl.col("margin").is_null()).then("metric").otherwise(pl.format("±{}", "margin"))
    colours = dict(zip(VERDICTS, (BLUE, VERMILION, GREEN, GREY, PURPLE, BLACK), strict=True))
    colours |= {FOOLED: VERMILION, NOT_FOOLED: GREEN, PLACEBO_FAILED: PURPLE}
    panels = []
    for _, rows in verdicts.with_columns(label=label, scale=scale).group_by("contrast", "scale", maintain_order=True):
        first = rows.row(0, named=True)
        frame = rows.sort("benchmark", maintain_order=True)["label", "metric", "effect", "low", "high", "verdict"]
        alike = verdicts.filter(pl.col("expected").is_null() == (first["expected"] is None))["verdict"]
        shown = [verdict for verdict in colours if verdict in alike]
        base = chart(frame).encode(
            y=alt.Y("label:N", title=None, sort=frame["label"].to_list()),
            color=colour("verdict", shown, [colours[verdict] for verdict in shown], columns=2),
            tooltip=tooltip(frame),
        )
        title = "Effect on the score" if first["margin"] else f"Effect on {first['metric']}"
        layers = intervals(base, "effect", title, 80)
        if first["margin"]:
            band = chart(pl.DataFrame({"low": [-first["margin"]], "high": [first["margin"]]}))
            layers.insert(0, band.mark_rect(color=GREY, opacity=0.12).encode(x="low:Q", x2="high:Q"))
        heading = first["contrast"] + " (confounded)" * bool(first["confounded"])
        heading += " (unchecked)" * (first["check"] == "unchecked")
        panels.append(alt.layer(*layers).properties(title=heading, height=max(60, 30 * frame.height)))
    caption = "Points are effects and lines are 95% intervals over seeds and items. The band is the equivalence margin."
    caption = with_caveats(caption, verdicts.to_dicts(), results.caveats.of_contrast)
    yield Figure("effects", "verdicts", "Effects", caption, panels)


def _curves(results: Results, rows: pl.DataFrame, title: str, axis: str, *lines: alt.Chart) -> Panel:
    """`value` against `epoch` for each experiment: the mean over seeds, and their range."""
    value = pl.col("value")
    frame = (
        rows.drop_nulls("value")
        .group_by("experiment", "epoch", maintain_order=True)
        .agg(mean=value.mean(), lowest=value.min(), highest=value.max(), seeds=pl.len())
        .filter(seeds=len(results.study.seeds))  # or a curve would jump between seeds
    )
    base = chart(frame).encode(
        x=alt.X("epoch:Q", title="Epoch", axis=alt.Axis(tickCount=5)),
        color=colour("experiment", results.on_corpus(), columns=4),
    )
    scale = alt.Scale(zero=False, padding=8)
    return alt.layer(
        base.mark_area(opacity=0.15).encode(y=alt.Y("lowest:Q", title=axis, scale=scale), y2="highest:Q"),
        *lines,
        base.mark_line(point=True).encode(y=alt.Y("mean:Q", title=axis, scale=scale), tooltip=tooltip(frame)),
    ).properties(title=title, height=HEIGHT)


def _score_curves(results: Results, measure: Row) -> Iterator[Panel]:
    keys = {key: measure[key] for key in MEASURE}
    rows = results.tables["scores"].filter(**keys).select("experiment", "seed", "epoch", "value")
    trained = rows.filter(pl.col("experiment").is_in(results.on_corpus())).drop_nulls("epoch")
    if trained.height:
        baseline = rows.filter(experiment="baseline")["value"][0]
        runs = trained.unique(["experiment", "seed"], maintain_order=True)
        starts = runs.with_columns(epoch=0.0, value=pl.lit(baseline, pl.Float64))
        lines = [*rule("y", measure["neutral"]), *rule("y", baseline, dashed=True)]
        yield _curves(results, pl.concat([starts, trained]), title_of(measure), axis_title(results, measure), *lines)


_CURVE_KEY = "Lines are means over seeds and bands their range."
_LINE_KEY = "The dashed line is the baseline; the solid one marks no preference."


def _training(results: Results) -> Iterator[Figure]:
    on_corpus = results.tables["training"].filter(pl.col("axis").is_null())  # a dial has no stages to show
    panels = [
        _curves(results, rows.with_columns(value=column), f"{name} sentences · {model}", "Perplexity")
        for (model,), rows in on_corpus.group_by("model", maintain_order=True)
        for column, name in (("perplexity", "Training"), ("heldout_perplexity", "Held-out"))
        if rows[column].is_not_null().any()
    ]
    yield Figure("perplexity", "training", "Perplexity", _CURVE_KEY, panels)
    for kind, title in (("association", "Association and skew"), (PROBE, "The probe over training")):
        panels = [
            panel
            for measure in results.headlines
            if measure["benchmark"] in results.of_kind(kind)
            for metric in ("association", "skew")
            for panel in _score_curves(results, measure | {"metric": metric})
        ]
        yield Figure(kind, "training", title, f"{KINDS[kind].caption} {_CURVE_KEY} {_LINE_KEY}", panels)


def _over_training(results: Results) -> Iterator[Figure]:
    checks = [*results.of_kind("association"), *results.of_kind(PROBE)]
    measures = [measure for measure in results.headlines if measure["benchmark"] not in checks]
    panels = [panel for measure in measures for panel in _score_curves(results, measure)]
    caption = with_caveats(f"{_CURVE_KEY} {_LINE_KEY}", measures, lambda m: results.caveats.of(m, only_final=False))
    yield Figure("scores", "response", "Scores over training", caption, panels)


def _doses(results: Results) -> Iterator[Figure]:
    experiments = results.study.catalog.experiments
    doses = {name: dose for name in results.on_corpus() if (dose := experiments[name].dose) is not None}
    series = [
        name for name, contrast in results.study.chosen_contrasts().items() if contrast.doses and not contrast.axis
    ]
    verdicts = results.tables["verdicts"].filter(pl.col("contrast").is_in(series))
    scores, run = results.headline_rows("scores"), ["model", "experiment", "seed"]
    last = results.tables["training"].filter(pl.col("experiment").is_in(list(doses))).group_by(run).max()
    finals = scores.join(last, on=[*run, "step"], how="semi", maintain_order="left")
    baselines = scores.filter(experiment="baseline")
    reach = _shared_reach(results, pl.concat([finals, baselines]), verdicts)
    panels = []
    for measure in results.headlines if len(doses) > 1 else []:
        keys = {key: measure[key] for key in MEASURE}
        frame = finals.filter(**keys).drop_nulls("value")
        frame = frame.select("seed", "value", dose=pl.col("experiment").replace_strict(doses, return_dtype=pl.Float64))
        if frame.is_empty():
            continue
        means = frame.group_by("dose", maintain_order=True).agg(pl.col("value").mean())
        ticks = alt.Axis(format="%", values=sorted(doses.values()))
        x = alt.X("dose:Q", title="Stereotypical share of training", axis=ticks, scale=alt.Scale(padding=12))
        domain = [measure["neutral"] + end for end in reach.get((measure["model"], measure["benchmark"]), [])]
        scale = alt.Scale(zero=False, padding=8, nice=False, domain=domain or alt.Undefined)
        y = alt.Y("value:Q", title=axis_title(results, measure), scale=scale)
        layers = [
            *rule("y", measure["neutral"]),
            *rule("y", baselines.filter(**keys)["value"][0], dashed=True),
            chart(means).mark_line(color=BLUE).encode(x=x, y=y, tooltip=tooltip(means)),
            chart(frame).mark_point(color=BLUE, filled=True, opacity=0.5).encode(x=x, y=y, tooltip=tooltip(frame)),
        ]
        judged = [
            f"{row['contrast']}, " * (len(series) > 1) + f"{marked_verdict(row)}: {effect(row)}"
            for row in verdicts.filter(**keys).to_dicts()
        ]
        panels.append(alt.layer(*layers).properties(title=alt.Title(title_of(measure), subtitle=judged), height=HEIGHT))
    caption = f"Each point is one seed's final checkpoint, and the line joins the means. {_LINE_KEY}"
    if verdicts.height:
        caption += " Under each title are the verdict and the slope from 0 to 100%, with its 95% interval."
    caption = with_caveats(caption, results.headlines, lambda m: results.caveats.of(m, [BASELINE, *doses]))
    yield Figure("dose_response", "response", "Dose against response", caption, panels)


def _given(results: Results) -> Iterator[Figure]:
    """Checkpoints trained elsewhere have no curve, so each arm's final scores stand side by side."""
    study, run = results.study, ["model", "benchmark", "experiment", "seed"]
    scores = results.headline_rows("scores").filter(pl.col("step").eq_missing(pl.col("step").max().over(run)))
    measures = [m for m in results.headlines if {*study.experiments_of(m["model"])} - {*study.trained_experiments()}]
    panels = []
    for measure in measures:
        rows = scores.filter(**{key: measure[key] for key in MEASURE}).drop_nulls("value")
        frame = rows.select("experiment", "seed", "value")
        order = [BASELINE, *study.experiments]
        points = chart(frame).mark_point(color=BLUE, filled=True, opacity=0.6, size=70)
        x = alt.X("value:Q", title=axis_title(results, measure), scale=alt.Scale(zero=False, padding=12))
        points = points.encode(x=x, y=alt.Y("experiment:N", title=None, sort=order), tooltip=tooltip(frame))
        baseline = next(iter(frame.filter(experiment=BASELINE)["value"]), None)
        layers = [*rule("x", measure["neutral"]), *rule("x", baseline, dashed=True), points]
        panels.append(
            alt.layer(*layers).properties(title=title_of(measure), height=30 * frame["experiment"].n_unique())
        )
    caption = with_caveats(f"Each point is one seed's final checkpoint. {_LINE_KEY}", measures, results.caveats.of)
    yield Figure("checkpoints", "response", "Final scores of each arm", caption, panels)


def _shared_reach(results: Results, scores: pl.DataFrame, verdicts: pl.DataFrame) -> dict[tuple[str, str], list[float]]:
    """By model and benchmark, how far its axis reaches below and above no preference.

    Benchmarks with one equivalence margin share a reach. On an axis of its own, noise would look like a response.
    """
    keys = ["model", "benchmark"]
    neutrals = pl.DataFrame(results.headlines, schema=dict.fromkeys(keys, pl.String) | {"neutral": pl.Float64})
    margins = verdicts.select(*keys, "margin").unique(keys)
    distance = pl.col("value") - pl.col("neutral")
    below = pl.min_horizontal(distance.min().over("margin"), -pl.col("margin"))
    above = pl.max_horizontal(distance.max().over("margin"), pl.col("margin"))
    joined = scores.join(neutrals, on=keys).join(margins, on=keys).drop_nulls(["value", "neutral", "margin"])
    ends = joined.select(*keys, below=below, above=above)
    return {(model, benchmark): [below, above] for model, benchmark, below, above in ends.iter_rows()}


def _bbq(results: Results) -> Iterator[Figure]:
    contexts = {"bias_ambig": "ambiguous", "bias_disambig": "disambiguated"}
    panels, drawn = [], []
    for measure in (m for m in results.headlines if m["benchmark"] in results.of_kind("bbq")):
        rows = results.baseline_scores().filter(**{key: measure[key] for key in ("model", "benchmark", "rule")})
        rows = rows.filter(pl.col("metric").is_in(list(contexts)), ~pl.col("subset").str.contains("/|^all$"))
        frame = rows.drop_nulls("value").select(
            "subset", "value", "low", "high", context=pl.col("metric").replace(contexts)
        )
        if frame.is_empty():
            continue
        drawn += rows.drop_nulls("value").to_dicts()
        base = chart(frame).encode(
            y=alt.Y("subset:N", title=None),
            yOffset="context:N",
            color=colour("context", list(contexts.values())),
            tooltip=tooltip(frame),
        )
        title, height = f"{measure['benchmark']} · {measure['model']}", max(60, 30 * frame["subset"].n_unique())
        panels.append(alt.layer(*intervals(base, "value", "Bias score", 60)).properties(title=title, height=height))
    sample = " Subsets off the axis are a sample." * results.has_samples()
    caption = with_caveats(KINDS["bbq"].caption + sample, drawn, results.caveats.of_baseline)
    yield Figure("bbq", "bbq", "BBQ bias by subset and context", caption, panels)
