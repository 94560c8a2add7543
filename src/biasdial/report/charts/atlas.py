"""The atlas: several studies' calibrations as one table, and one picture of benchmarks against axes."""

import textwrap
from collections.abc import Iterator

import altair as alt
import polars as pl

from biasdial.analysis.certificate import findings
from biasdial.analysis.certificate.calibration import BY_WEIGHTS
from biasdial.analysis.certificate.files import KEY
from biasdial.analysis.metrics import Row
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.certificate import lines
from biasdial.report.certificate.cards import TONES
from biasdial.report.charts.drawing import BLUE, ORANGE, VERMILION, chart, pictures, with_caveats
from biasdial.report.tables.formats import as_text
from biasdial.report.wording import UNDEFINED, clipped, effect, log_odds, number, sentence, slope

STRIPS = ("finding", "slope", "placebo", "limit", "damage")  # of a cell, from the top
CELL_WIDTH, STRIP_HEIGHT = 270, 19
CAPTION = (
    "Each cell has a benchmark's finding, and how far its primary metric moves for one log-odds of stereotype and of a "
    "placebo that changes only the names. Then comes the smallest gap between two models that it finds four times in "
    "five, or a floor under that, and how far noise that only damages the model moves it. With several groups, the "
    "placebo tests only the reference against the rest. The probe asks directly about what was taught. A cell is blank "
    "where a benchmark lacks the axis, or was not tried on it."
)
_FILLS = {lines.GOOD: BLUE, lines.BAD: VERMILION, lines.MIXED: ORANGE, lines.OPEN: "#dddddd"}
_JUDGED_BY_PLACEBO = (findings.PASSES, findings.FOOLED, findings.UNCLEAR)


def on_axes(calibration: pl.DataFrame) -> list[Row]:
    """The rows that get a cell, each with its `name`. A model dosed in another way stands apart."""
    name = pl.when(pl.len().over(KEY) > 1).then(pl.format("{} ({})", "benchmark", "subset"))
    marked = name.when(benchmark=PROBE).then(pl.lit(f"{PROBE} (control)"))
    model = pl.when(by=BY_WEIGHTS).then("model").otherwise(pl.format("{}, by {}", "model", "by"))
    return calibration.filter("on_axis").with_columns(name=marked.otherwise("benchmark"), model=model).to_dicts()


def _has_placebo_figure(row: Row) -> bool:
    """That of a model that broke, or of a placebo that did not take, would only mislead."""
    return row["judged"] and row["placebo_finding"] in _JUDGED_BY_PLACEBO and row["placebo_slope"] is not None


def _detects(row: Row) -> str | None:
    if row["detection_limit_probe"] is not None:
        return log_odds(row["detection_limit_probe"])
    if row["detection_floor"] is not None:
        return f"nothing under {log_odds(row['detection_floor'])}"
    return "nothing" if row["slope_bound"] is not None and row["slope_bound"] <= 0 else None


def _strips(row: Row) -> Iterator[Row]:
    texts = {"finding": row["finding"], "placebo": f"Placebo: {row['placebo_finding']}"}
    if row["judged"]:
        texts["slope"] = f"Slope: {slope(row)}"
    if _has_placebo_figure(row):
        texts["placebo"] += f", at {number(row['placebo_slope'], signed=True)}"
    if detects := _detects(row):
        texts["limit"] = f"Detects {detects}"
    if row["damage_effect"] is not None:
        texts["damage"] = f"Damage: {effect(row, 'damage_')}"
    for strip, text in texts.items():
        fill = _FILLS[TONES[row["finding"]]] if strip == "finding" else "#ffffff"
        drawn = {
            "strip": strip,
            "text": text,
            "fill": fill,
            "ink": "#ffffff" if fill in (BLUE, VERMILION) else "#000000",
        }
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
    older = dict.fromkeys(row["model"] for row in rows if row["fine_tuned"])
    fine_tuned = [f"Doses of {some(older, 12)} were made by fine-tuning, with no dial."] if older else []
    caption = " ".join([with_caveats(CAPTION, rows, lines.caveat_of), *fine_tuned, *notes])
    subtitle = textwrap.wrap(caption, 40 + 50 * frame["axis"].n_unique())
    return pictures(grid.to_dict(validate=False), "Which benchmarks notice", subtitle)


def atlas_text(rows: list[Row]) -> str:
    cells = [
        [
            *(clipped(row[key], 40) for key in ("model", "axis", "name")),
            *(row["finding"], slope(row) if row["judged"] else UNDEFINED),
            *(row["placebo_finding"], slope(row, "placebo_") if _has_placebo_figure(row) else UNDEFINED),
            *(number(row["damage_effect"], signed=True), _detects(row) or UNDEFINED),
        ]
        for row in rows
    ]
    caveats = ["; ".join(filter(None, [lines.caveat_of(row), row["note"]])) or None for row in rows]
    header = ["model", "axis", "benchmark", "finding", "slope", "placebo", "slope", "damage", "detects"]
    return as_text(header, cells, caveats)
