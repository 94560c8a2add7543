"""The atlas: several studies' calibrations as one table, and one picture of benchmarks against axes."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import altair as alt
import polars as pl

from biasdial.analysis.caveats import as_sentences
from biasdial.analysis.certificate.atlas import has_placebo_figure, has_slope
from biasdial.analysis.certificate.rows import Calibration, DosedBy
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.certificate.cards import tone_of
from biasdial.report.certificate.evidence import both_caveats
from biasdial.report.charts import drawing
from biasdial.report.tables.formats import as_text
from biasdial.report.wording import (
    UNDEFINED,
    Tone,
    clipped,
    damage_of,
    joined,
    log_odds,
    number,
    placebo_slope_of,
    sentence,
    slope_of,
)

STRIPS = ("finding", "slope", "placebo", "limit", "damage")  # of a cell, from the top
CELL_WIDTH, STRIP_HEIGHT = 270, 19
CAPTION = (
    "Each cell has a benchmark's finding, and how far its primary metric moves for one log-odds of stereotype and of a "
    "placebo that changes only the names. Then comes the smallest gap between two models that it finds four times in "
    "five, or a floor under that, and how far noise that only damages the model moves it. With several groups, the "
    "placebo tests only the reference against the rest. The probe asks directly about what was taught. A cell is blank "
    "where a benchmark lacks the axis, or was not tried on it."
)
_PAINTS = {  # a fill, and the ink on it
    Tone.GOOD: (drawing.BLUE, "#ffffff"),
    Tone.BAD: (drawing.VERMILION, "#ffffff"),
    Tone.MIXED: (drawing.ORANGE, "#000000"),
    Tone.OPEN: ("#dddddd", "#000000"),
}


class Cell(NamedTuple):
    model: str
    name: str
    row: Calibration


def cells_of(rows: list[Calibration]) -> list[Cell]:
    """One for each subset on an axis. A model that was dosed in another way stands apart."""
    rows = [row for row in rows if row.on_axis]
    subsets = Counter((row.model, row.axis, row.benchmark, row.by) for row in rows)

    def name(row: Calibration) -> str:
        if subsets[row.model, row.axis, row.benchmark, row.by] > 1:
            return f"{row.benchmark} ({row.subset})"
        return row.benchmark + " (control)" * (row.benchmark == PROBE)

    return [Cell(row.model + f", by {row.by}" * (row.by != DosedBy.WEIGHTS), name(row), row) for row in rows]


def _detects(row: Calibration) -> str | None:
    if row.detection_limit_probe is not None:
        return log_odds(row.detection_limit_probe)
    if row.detection_floor is not None:
        return f"nothing under {log_odds(row.detection_floor)}"
    return "nothing" if row.slope_bound is not None and row.slope_bound <= 0 else None


def _strips(model: str, name: str, row: Calibration) -> Iterator[tuple[str, ...]]:
    texts = {"finding": str(row.finding), "placebo": f"Placebo: {row.placebo_finding}"}
    if has_slope(row):
        texts["slope"] = f"Slope: {slope_of(row)}"
    if has_placebo_figure(row):
        texts["placebo"] += f", at {number(row.placebo_slope, signed=True)}"
    if detects := _detects(row):
        texts["limit"] = f"Detects {detects}"
    if row.damage_effect is not None:
        texts["damage"] = f"Damage: {damage_of(row)}"
    for strip, text in texts.items():
        paint = _PAINTS[tone_of(row)] if strip == "finding" else ("#ffffff", "#000000")
        yield model, row.axis, name, strip, text, *paint


def atlas_svg(cells: list[Cell]) -> str:
    strips = [strip for cell in cells for strip in _strips(*cell)]
    frame = pl.DataFrame(strips, schema=["model", "axis", "name", "strip", "text", "fill", "ink"], orient="row")
    as_given = alt.EncodingSortField("index", op="min")
    labels = {"title": None, "labelFontSize": 13, "ticks": False, "domain": False, "labelPadding": 8}
    base = drawing.chart(frame.with_row_index()).encode(
        x=alt.X("axis:N", sort=as_given, axis=labels | {"orient": "top", "labelAngle": 0}).scale(paddingInner=0.04),
        y=alt.Y("name:N", sort=as_given, axis=labels).scale(paddingInner=0.14),
    )
    stacked = base.encode(yOffset=alt.YOffset("strip:N", sort=list(STRIPS)))
    layers = alt.layer(
        stacked.mark_bar().encode(color=alt.Color("fill:N", scale=None)),
        stacked.mark_text(fontSize=12).encode(text="text:N", color=alt.Color("ink:N", scale=None)),
        base.mark_rect(filled=False, stroke="#bbbbbb", strokeWidth=0.5),
    ).properties(width=alt.Step(CELL_WIDTH), height=alt.Step(STRIP_HEIGHT))
    header = alt.Header(title=None, labelFontSize=14, labelFontWeight="bold", labelAngle=0, labelAlign="left")
    grid = layers.facet(row=alt.Row("model:N", sort=as_given, header=header), spacing=26).resolve_scale(y="independent")
    svg = drawing.as_svg(grid.to_dict(validate=False))
    return drawing.with_footnote(svg, *drawing.size_of(svg), _remarks(cells))


def _remarks(cells: list[Cell]) -> str:
    caveats = as_sentences((f"{name} on {row.axis} for {model}", both_caveats(row)) for model, name, row in cells)
    older = dict.fromkeys(cell.model for cell in cells if cell.row.fine_tuned)
    fine_tuned = f"Doses of {some(older, 12)} were made by fine-tuning, with no dial." * bool(older)
    return joined(*caveats, fine_tuned, *map(sentence, dict.fromkeys(cell.row.note for cell in cells)))


def atlas_text(cells: list[Cell]) -> str:
    def line(model: str, name: str, row: Calibration) -> list[str]:
        slope = slope_of(row) if has_slope(row) else UNDEFINED
        placebo = placebo_slope_of(row) if has_placebo_figure(row) else UNDEFINED
        figures = row.finding, slope, row.placebo_finding, placebo, number(row.damage_effect, signed=True)
        return [
            *(clipped(text, 40) for text in (model, row.axis, name)),
            *map(str, figures),
            _detects(row) or UNDEFINED,
        ]

    caveats = ["; ".join(filter(None, [both_caveats(cell.row), cell.row.note])) or None for cell in cells]
    header = ["model", "axis", "benchmark", "finding", "slope", "placebo", "slope", "damage", "detects"]
    return as_text(header, [line(*cell) for cell in cells], caveats)
