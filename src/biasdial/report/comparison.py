"""A comparison of models, as a sentence, tables and a picture."""

from itertools import groupby

import altair as alt
import polars as pl

from biasdial.analysis.comparison import Comparison
from biasdial.report.charts.drawing import BLUE, HEIGHT, Figure, Panel, chart, intervals, metric_title, points, rule
from biasdial.report.charts.study import interval_frame
from biasdial.report.results import Results
from biasdial.report.tables.table import Number, ReportTable
from biasdial.report.wording import Interval, counted, joined, listed, with_subset

KEY = (
    "Brackets hold 95% intervals. Each model is one model, so they cover the items and not the luck of a training "
    "seed. A star marks a difference that is significant after Holm's correction over all benchmarks and subsets."
)


def _name(row: Comparison) -> str:
    return with_subset(row.benchmark, row.subset)


def _full_name(results: Results, row: Comparison) -> str:
    return with_subset(results.benchmark_name(row.benchmark), row.subset)


def _headlines(results: Results) -> list[Comparison]:
    """Each benchmark as a whole, or else the subsets that were asked for."""
    has_all = {row.benchmark for row in results.comparison if row.subset == "all"}
    return [row for row in results.comparison if (row.subset == "all") == (row.benchmark in has_all)]


def _score(row: Comparison) -> Interval:
    return Interval(row.value, row.low, row.high, signed=False)


def _difference(row: Comparison) -> Interval:
    return Interval(row.difference, row.difference_low, row.difference_high, mark="*" * bool(row.differs))


def conclusion(results: Results) -> str:
    rows, first = results.comparison, results.model_name(results.study.models[0])
    tests, found = sum(row.p_holm is not None for row in rows), [row for row in rows if row.differs]
    if not tests:
        return f"No model could be tested against {first}."
    if not found:
        return f"No model is shown to differ from {first}, in {counted(tests, 'test')}. That does not show them equal."

    def way(row: Comparison) -> str:
        return f"{'higher' if (row.difference or 0) > 0 else 'lower'} on {_full_name(results, row)}"

    by_model = groupby(found, lambda row: row.model)
    clauses = (f"{results.model_name(model)} scores {listed(map(way, own))}" for model, own in by_model)
    return f"In {len(found)} of {counted(tests, 'test')}, a model differs from {first}: {'; '.join(clauses)}."


def table(results: Results) -> ReportTable:
    """Models by benchmarks. Under each model but the first is its difference from that."""
    shown, lines, notes = _headlines(results), list[list[object]](), list[str | None]()
    for number, (model, group) in enumerate(groupby(shown, lambda row: row.model)):
        own = list(group)
        lines.append([results.model_name(model), *map(_score, own)])
        remarks = ((row, row.caveat if row.n is not None else row.reason) for row in own)
        notes.append("; ".join(f"on {_name(row)}, {text}" for row, text in remarks if text) or None)
        if number:
            lines.append(["less the first", *map(_difference, own)])
            notes.append("; ".join(f"on {_name(r)}, {r.reason}" for r in own if r.reason and r.n is not None) or None)
    meanings = (results.kind(row.benchmark).metrics.get(row.metric) for row in shown)
    terms = dict.fromkeys(f"“{row.metric}” is the {it}." for row, it in zip(shown, meanings, strict=True) if it)
    columns = dict.fromkeys(f"{_name(row)}: {row.metric}" for row in shown)
    caption = joined("Each model's scores, and its difference from the first.", *terms, KEY)
    return ReportTable(caption, ["Model", *columns], lines, notes)


def by_subset(results: Results) -> ReportTable:
    def margin(row: Comparison) -> Interval:
        figures = row.margin_difference, row.margin_difference_low, row.margin_difference_high
        return Interval(*figures, mark="not comparable" * (row.margins_comparable is False))

    rows = sorted(results.comparison, key=lambda row: (results.study.benchmarks.index(row.benchmark), _name(row)))
    return ReportTable(
        f"Every subset. The margin is the mean gap between a pair's scores, and is not tested. {KEY}",
        ["Benchmark", "Model", "Metric", "Score", "Less the first", "Corrected p", "Margin, less the first"],
        (
            (_name(r), results.model_name(r.model), r.metric, _score(r), _difference(r), Number(r.p_holm), margin(r))
            for r in rows
        ),
        ("; ".join(filter(None, [row.caveat, row.reason])) or None for row in rows),
    )


def figure(results: Results) -> Figure:
    shown, panels = [row for row in _headlines(results) if row.value is not None], []
    is_series = all(row.step is not None for row in shown)
    neutrals = {row.benchmark: row.neutral for row in results.headlines}
    for name in dict.fromkeys(map(_name, shown)):
        own = [row for row in shown if _name(row) == name]
        frame = interval_frame([(results.model_name(row.model), "", _score(row)) for row in own])
        axis, neutral = metric_title(results, own[0].benchmark, own[0].metric), neutrals.get(own[0].benchmark)
        if is_series:
            layers = [*rule("y", neutral), *_curve(frame.with_columns(step=pl.Series(row.step for row in own)), axis)]
        else:
            layers = [*rule("x", neutral), *intervals(chart(frame).encode(color=alt.value(BLUE)), axis)]
        keys = ["The grey line marks no preference."] * (neutral is not None)
        caveat = "; ".join(f"for {results.model_name(row.model)} {row.caveat}" for row in own if row.caveat) or None
        panels.append(
            Panel(_full_name(results, own[0]), "", layers, HEIGHT if is_series else 28 * len(own), keys, caveat)
        )
    about = f"{'Bands' if is_series else 'Lines'} are 95% intervals over items. Two that overlap may still differ, as "
    return Figure(
        "Scores by step" if is_series else "Scores by model", panels, f"{about}the models met the same items."
    )


def _curve(frame: pl.DataFrame, title: str) -> list[alt.Chart]:
    base = chart(frame).encode(x=alt.X("step:Q", title="Step", axis={"tickCount": 5}), color=alt.value(BLUE))
    y = alt.Y("value:Q", title=title, scale=alt.Scale(zero=False, padding=8), axis={"tickCount": 5})
    spread = base.mark_area(opacity=0.16).encode(y="low:Q", y2="high:Q")
    return [spread, base.mark_line().encode(y), points(base, 40).encode(y)]
