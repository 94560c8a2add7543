"""A comparison of models, as tables and as a picture."""

from itertools import groupby

import altair as alt
import polars as pl

from biasdial.analysis.comparison import Comparison
from biasdial.analysis.records import records_in
from biasdial.report.charts.drawing import BLUE, HEIGHT, Figure, Panel, chart, rule, tooltip
from biasdial.report.results import Results
from biasdial.report.tables.table import Interval, Number, ReportTable
from biasdial.report.wording import counted, listed

KEY = (
    "Brackets hold 95% intervals. Each model is one model, so they cover the items and not the luck of a training "
    "seed. A star marks a difference that is significant after Holm's correction over all benchmarks and subsets."
)


def compared(results: Results) -> list[Comparison]:
    """Empty for any other study."""
    return records_in(Comparison, results.tables["comparison"]) if "comparison" in results.tables else []


def _name(row: Comparison) -> str:
    return row.benchmark if row.subset == "all" else f"{row.benchmark} ({row.subset})"


def _headlines(results: Results) -> list[Comparison]:
    """Each benchmark as a whole, or else the subsets that were asked for."""
    entries = results.study.catalog.benchmarks
    rows = compared(results)
    has_all = {row.benchmark for row in rows if row.subset == "all" and not entries[row.benchmark].subsets}
    return [row for row in rows if (row.subset == "all") == (row.benchmark in has_all)]


def _difference(row: Comparison) -> Interval:
    return Interval(row.difference, row.difference_low, row.difference_high, True, "*" * bool(row.differs))


def comparison_sentence(results: Results) -> str:
    rows, first = compared(results), results.study.models[0]
    tests, found = sum(row.p_holm is not None for row in rows), [row for row in rows if row.differs]
    if not tests:
        return f"No model could be tested against {first}."
    if not found:
        return f"No model is shown to differ from {first}, in {counted(tests, 'test')}. That does not show them equal."
    clauses = (f"{model} on {listed(map(_name, own))}" for model, own in groupby(found, lambda row: row.model))
    return f"In {len(found)} of {counted(tests, 'test')}, a model differs from {first}: {'; '.join(clauses)}."


def comparison(results: Results) -> ReportTable:
    """Models by benchmarks. Under each model but the first is its difference from that."""
    shown, lines, notes = _headlines(results), list[list[object]](), list[str | None]()
    columns = dict.fromkeys(f"{_name(row)}: {row.metric}".replace("|", "/") for row in shown)
    for number, (model, group) in enumerate(groupby(shown, lambda row: row.model)):
        own = list(group)
        lines.append([model, *(Interval(row.value, row.low, row.high) for row in own)])
        remarks = ((row, row.caveat if row.n is not None else row.reason) for row in own)
        notes.append("; ".join(f"on {_name(row)}, {text}" for row, text in remarks if text) or None)
        if number:
            lines.append(["less the first", *map(_difference, own)])
            notes.append("; ".join(f"on {_name(r)}, {r.reason}" for r in own if r.reason and r.n is not None) or None)
    return ReportTable(
        f"Each model's scores, and its difference from the first. {KEY}", "|".join(["Model", *columns]), lines, notes
    )


def comparison_by_subset(results: Results) -> ReportTable:
    rows = sorted(compared(results), key=lambda row: results.study.benchmarks.index(row.benchmark))
    rows = [row for _, group in groupby(rows, lambda row: row.benchmark) for row in sorted(group, key=_name)]

    def margin(row: Comparison) -> object:
        figures = row.margin_difference, row.margin_difference_low, row.margin_difference_high
        return Interval(*figures, True, "not comparable" * (row.margins_comparable is False))

    return ReportTable(
        f"Every subset. The margin is the mean gap between a pair's scores, and is not tested. {KEY}",
        "Benchmark|Model|Metric|Score|Less the first|Corrected p|Margin, less the first",
        (
            (_name(r), r.model, r.metric, Interval(r.value, r.low, r.high), _difference(r), Number(r.p_holm), margin(r))
            for r in rows
        ),
        ("; ".join(filter(None, [row.caveat, row.reason])) or None for row in rows),
    )


def comparison_figure(results: Results) -> Figure:
    shown, panels = [row for row in _headlines(results) if row.value is not None], list[Panel]()
    is_series = bool(shown) and all(row.step is not None for row in shown)
    neutrals = {row["benchmark"]: row["neutral"] for row in results.headlines}
    for name in dict.fromkeys(map(_name, shown)):
        own = [row for row in shown if _name(row) == name]
        schema = {"model": str, "step": int, "score": float, "low": float, "high": float}
        frame = pl.DataFrame([(r.model, r.step, r.value, r.low, r.high) for r in own], schema=schema, orient="row")
        frame = frame if is_series else frame.drop("step")
        base, neutral = chart(frame).encode(tooltip=tooltip(frame)), neutrals[own[0].benchmark]
        draw = _curve if is_series else _side_by_side
        panels.append(draw(base, own, neutral).properties(title=name))
    caption = (
        f"{'Bands' if is_series else 'Lines'} are 95% intervals over items. Two that overlap may still differ, as "
    )
    caption += "the models met the same items." + " The grey line marks no preference." * any(
        neutral is not None for neutral in neutrals.values()
    )
    caption += "".join(f" For {row.model} on {_name(row)}, {row.caveat}." for row in shown if row.caveat)
    return Figure("comparison", "comparison", "Scores by step" if is_series else "Scores by model", caption, panels)


def _curve(base: alt.Chart, rows: list[Comparison], neutral: float | None) -> Panel:
    base, scale = base.encode(x=alt.X("step:Q", title="Step", axis={"tickCount": 5})), alt.Scale(zero=False, padding=8)
    band = base.mark_area(color=BLUE, opacity=0.16).encode(
        y=alt.Y("low:Q", title=rows[0].metric, scale=scale), y2="high:Q"
    )
    line = base.mark_line(color=BLUE, point={"color": BLUE}).encode(y="score:Q")
    return alt.layer(band, *rule("y", neutral), line).properties(height=HEIGHT)


def _side_by_side(base: alt.Chart, rows: list[Comparison], neutral: float | None) -> Panel:
    base = base.encode(y=alt.Y("model:N", title=None, sort=None))
    x = alt.X("low:Q", title=rows[0].metric, scale=alt.Scale(zero=False, padding=8))
    lines = base.mark_rule(color=BLUE, strokeWidth=2).encode(x=x, x2="high:Q")
    points = base.mark_point(color=BLUE, filled=True, size=80, opacity=1).encode(x="score:Q")
    return alt.layer(lines, *rule("x", neutral), points).properties(height=30 * len(rows) + 10)
