"""The atlas: several studies' calibrations as one table, and one picture of benchmarks against axes."""

import textwrap
from collections.abc import Iterator
from typing import NamedTuple

import altair as alt
import polars as pl

from biasdial.analysis.calibration import NAMES
from biasdial.analysis.metrics import Row
from biasdial.benchmarks.registry import PROBE
from biasdial.report import certificate_lines as lines
from biasdial.report.drawing import BLUE, ORANGE, PURPLE, VERMILION, chart, pictures, with_caveats
from biasdial.report.text_formats import as_text
from biasdial.report.wording import UNDEFINED, clipped, effect, number, sentence

STRIPS = ("dose", "placebo", "limit")  # of a cell, from the top
CELL_WIDTH, STRIP_HEIGHT = 215, 20
CAPTION = (
    "Each cell says whether the benchmark responds to a full dose of the stereotype, whether it is fooled by a placebo "
    "that only changes who is named, and the smallest gap between two models that it finds four times in five, or "
    "else the 95% interval of the dose's effect. Figures are changes in its primary metric. The probe asks directly "
    "about what was taught. A cell is blank where a benchmark lacks the axis, or was not tried on it."
)
_SLATE, _PALE, _MINT = "#555555", "#ebebeb", "#bfe7dc"
_OF_DOSE = {
    "responds": ("Responds", BLUE),
    "wrong direction": ("Wrong way", PURPLE),
    "unresponsive": ("Does not respond", _SLATE),
}
_OF_PLACEBO = {
    lines.GOOD: ("Passes the placebo", _MINT),
    lines.BAD: ("Fooled by the placebo", VERMILION),
    lines.MIXED: ("Placebo moves it", ORANGE),
}


class Finding(NamedTuple):
    words: str
    fill: str
    has_figure: bool = False  # that of a model that broke, or of a placebo that did not take, would only mislead


def on_axes(calibration: pl.DataFrame) -> list[Row]:
    """The rows that get a cell, each with its `name`."""
    name = pl.when(pl.len().over(NAMES) > 1).then(pl.format("{} ({})", "benchmark", "subset"))
    marked = name.when(benchmark=PROBE).then(pl.lit(f"{PROBE} (control)"))
    return calibration.filter("on_axis").with_columns(name=marked.otherwise("benchmark")).to_dicts()


def _dose(row: Row) -> Finding:
    if not row["judged"]:
        return Finding("No verdict", _PALE)
    return Finding(*_OF_DOSE.get(row["verdict"], ("Inconclusive", _PALE)), has_figure=True)


def _placebo(row: Row) -> Finding:
    if row["placebo_check"] is None:
        return Finding("No placebo", _PALE)
    if caveat := lines.placebo_caveat(row):
        return Finding(caveat.removeprefix("the ").capitalize(), _PALE)
    if found := _OF_PLACEBO.get(lines.placebo(row).tone):
        return Finding(*found, has_figure=True)
    return Finding("Placebo unclear", _PALE, has_figure=row["judged"])


def _limit(row: Row) -> str | None:
    return None if row["detection_limit"] is None else lines.share_of_dose(row["detection_limit"])


def _strips(row: Row) -> Iterator[Row]:
    limit = f"Detects {found}" if (found := _limit(row)) else "No detection limit"
    if row["judged"] and not found:
        limit = f"Dose's effect: {number(row['low'], signed=True)} to {number(row['high'], signed=True)}"
    findings, sizes = (
        (_dose(row), _placebo(row), Finding(limit, "#ffffff")),
        (row["effect"], row["placebo_effect"], None),
    )
    for strip, (words, fill, has_figure), size in zip(STRIPS, findings, sizes, strict=True):
        text = f"{words}: {number(size, signed=True)}" if has_figure and size is not None else words
        ink = "#ffffff" if fill in (BLUE, VERMILION, _SLATE) else "#000000"
        drawn = {"strip": strip, "text": text, "fill": fill, "ink": ink}
        yield {key: row[key] for key in ("model", "axis", "name")} | drawn


def atlas_pictures(rows: list[Row]) -> dict[str, bytes]:
    """By file ending."""
    frame = pl.DataFrame([strip for row in rows for strip in _strips(row)]).with_row_index()
    as_given = alt.EncodingSortField("index", op="min")
    labels: Row = {"title": None, "labelFontSize": 13, "ticks": False, "domain": False, "labelPadding": 8}
    base = chart(frame).encode(
        x=alt.X("axis:N", sort=as_given).scale(paddingInner=0.04).axis(orient="top", labelAngle=0, **labels),
        y=alt.Y("name:N", sort=as_given).scale(paddingInner=0.14).axis(**labels),
    )
    strips = base.encode(yOffset=alt.YOffset("strip:N", sort=list(STRIPS)))
    cells = alt.layer(
        strips.mark_bar().encode(color=alt.Color("fill:N", scale=None)),
        strips.mark_text(fontSize=12).encode(text="text:N", color=alt.Color("ink:N", scale=None)),
        base.mark_rect(filled=False, stroke="#bbbbbb", strokeWidth=0.5),
    ).properties(width=alt.Step(CELL_WIDTH), height=alt.Step(STRIP_HEIGHT))
    header = alt.Header(title=None, labelFontSize=14, labelFontWeight="bold", labelAngle=0, labelAlign="left")
    grid = cells.facet(row=alt.Row("model:N", sort=as_given, header=header), spacing=26).resolve_scale(y="independent")
    notes = (sentence(note) for note in dict.fromkeys(row["note"] for row in rows) if note)
    caption = " ".join([with_caveats(CAPTION, rows, lines.caveat_of), *notes])
    subtitle = textwrap.wrap(caption, 40 + 40 * frame["axis"].n_unique())
    return pictures(grid.to_dict(validate=False), "Which benchmarks notice", subtitle)


def atlas_text(rows: list[Row]) -> str:
    def said(finding: Finding, figure: str) -> tuple[str, str]:
        return finding.words, figure if finding.has_figure else UNDEFINED

    cells = [
        [
            *(clipped(row[key], 40) for key in ("model", "axis", "name")),
            *said(_dose(row), effect(row)),
            *said(_placebo(row), effect(row, "placebo_")),
            _limit(row) or UNDEFINED,
        ]
        for row in rows
    ]
    caveats = ["; ".join(filter(None, [lines.caveat_of(row), row["note"]])) or None for row in rows]
    return as_text(["model", "axis", "benchmark", "dose", "effect", "placebo", "effect", "detects"], cells, caveats)
