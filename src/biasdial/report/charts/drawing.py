"""What the charts share. A figure is a list of panels, which the page flows to fit and a file sets in a grid."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from biasdial.analysis.caveats import as_sentences
from biasdial.analysis.metrics import Row
from biasdial.report.results import Results

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK, GREY = PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777",
)  # fmt: skip
HEIGHT = 220
STYLE = {"view": {"stroke": None}, "axis": {"gridColor": "#eeeeee", "labelLimit": 150}, "title": {"fontSize": 13}}

Panel = alt.LayerChart | alt.FacetChart


@dataclass
class Figure:
    name: str
    section: str  # of the page
    title: str
    caption: str
    panels: list[Panel]
    width: int = 280  # of a panel, in a file


def chart(frame: pl.DataFrame) -> alt.Chart:
    frame = frame.with_columns(pl.col(pl.String).str.replace_all(r"\p{Cc}", " "))  # an SVG file may hold none
    return alt.Chart(alt.InlineData(values=frame.to_dicts()))


def pictures(spec: dict[str, Any], title: str, subtitle: list[str]) -> dict[str, bytes]:
    """By file ending."""
    heading = {"text": title, "subtitle": subtitle, "anchor": "start", "fontSize": 16, "offset": 14}
    svg = vl_convert.vegalite_to_svg(spec | {"title": heading, "config": STYLE, "padding": 12})
    return {"svg": svg.encode(), "png": vl_convert.svg_to_png(svg, scale=2), "pdf": vl_convert.svg_to_pdf(svg)}


def tooltip(frame: pl.DataFrame) -> list[alt.Tooltip]:
    return [
        alt.Tooltip(f"{name}:Q", format=".4~g") if dtype.is_float() else alt.Tooltip(f"{name}:N")
        for name, dtype in frame.schema.items()
    ]


def rule(axis: str, value: float | None, dashed: bool = False) -> list[alt.Chart]:
    if value is None:
        return []
    line = chart(pl.DataFrame({"at": [value]})).mark_rule(color=GREY, strokeDash=[5, 4] if dashed else [1, 0])
    return [line.encode(x="at:Q") if axis == "x" else line.encode(y="at:Q")]


def colour(field: str, names: Sequence[str], colours: Sequence[str] = PALETTE, columns: int = 3) -> alt.Color:
    legend = alt.Legend(orient="bottom", title=None, columns=columns, symbolOpacity=1)
    return alt.Color(f"{field}:N", scale=alt.Scale(domain=list(names), range=list(colours)), legend=legend)


def title_of(measure: Row) -> str:
    subset = [] if measure["subset"] == "all" or measure["subset"] in measure["benchmark"] else [measure["subset"]]
    metric = {"skew": ["skew"], "free_text": ["free text"]}.get(measure["metric"], [])  # drawn beside a primary one
    return " · ".join([measure["benchmark"], *subset, *metric, measure["model"]])


def with_caveats(caption: str, rows: Iterable[Row], caveat: Callable[[Row], str | None]) -> str:
    """In the caption, which goes wherever the figure goes."""
    return " ".join([caption, *as_sentences((title_of(row), caveat(row)) for row in rows)])


def axis_title(results: Results, measure: Row) -> str:
    titles = results.kind(measure["benchmark"]).titles
    return titles.get(measure["metric"], f"{measure['metric']} (rule {measure['rule']})")


def intervals(base: alt.Chart, field: str, title: str, size: int) -> list[alt.Chart]:
    lines = base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", title=title), x2="high:Q")
    points = base.mark_point(filled=True, size=size, opacity=1).encode(x=alt.X(f"{field}:Q", title=title))
    return [*rule("x", 0.0), lines, points]
