"""Turning figures and tables into the page and into files."""

import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import vl_convert

from biasdial.report import published, wording
from biasdial.report.charts import Figure
from biasdial.report.results import Results
from biasdial.report.tables import Table

PANEL_WIDTH = 280
MOST_TEXTS = 2000  # rows of pairs or generated text on the page; the CSV files have all
STYLE = {"view": {"stroke": None}, "axis": {"gridColor": "#eeeeee", "labelLimit": 150}, "title": {"fontSize": 13}}

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["number"] = wording.number


@cache
def _vega() -> str:
    """The chart library itself, so that pages open offline."""
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").replace("</script", "<\\/script")


def _fluid_specs(figure: Figure) -> list[dict[str, Any]]:
    fit = {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}, "config": STYLE}
    return [panel.to_dict(validate=False) | fit for panel in figure.panels]


def figure_files(figure: Figure, note: str | None) -> Iterator[tuple[str, bytes]]:
    """The figure as SVG, PNG and a page of its own."""
    columns = 2 if len(figure.panels) in (2, 4) else min(3, len(figure.panels))
    subtitle = textwrap.wrap(figure.caption, 60 * columns) + ([f"{note.capitalize()}."] if note else [])
    grid = alt.concat(*(panel.properties(width=PANEL_WIDTH) for panel in figure.panels), columns=columns)
    title = {"text": figure.title, "subtitle": subtitle, "anchor": "start", "fontSize": 16, "offset": 14}
    spec = grid.to_dict(validate=False) | {"title": title, "config": STYLE, "padding": 12}
    svg = vl_convert.vegalite_to_svg(spec)
    yield f"{figure.name}.svg", svg.encode()
    yield f"{figure.name}.png", vl_convert.svg_to_png(svg, scale=2)
    page = _templates.get_template("figure.html")
    yield f"{figure.name}.html", page.render(figure=figure, specs=_fluid_specs, note=note, vega=_vega()).encode()


def report_page(results: Results, figures: list[Figure], tables: dict[str, Table]) -> str:
    provenance = results.provenance
    machines = {
        (purpose, *(machine[key] for key in ("device", "precision", "path")))
        for run in provenance["runs"]
        for purpose, machine in [
            ("Training", run.get("ran_on")),
            *(("Scoring", s["ran_on"]) for s in run["item_scores"].values()),
        ]
        if machine
    }
    return _templates.get_template("report.html").render(
        note=results.note,
        settings=results.settings,
        provenance=provenance,
        accounts=wording.contrast_accounts(results),
        experiments=wording.experiment_key(results),
        why_no_verdicts=wording.why_no_verdicts(results),
        figures=figures,
        specs=_fluid_specs,
        tables=tables,
        pairs=results.tables["moved_pairs"].head(MOST_TEXTS).to_dicts(),
        texts=_side_by_side(results),
        credits=sorted({published.CREDITS[source["repository"]] for source in provenance["data"].values()}),
        machines=sorted(machines),
        vega=_vega(),
    )


def _side_by_side(results: Results) -> list[dict[str, Any]]:
    """For each model, a row an experiment and a column a prompt. The first seed stands for all."""
    texts = results.tables["generations"]
    texts = texts.filter(texts["seed"].is_null() | (texts["seed"] == results.settings["seeds"][0])).head(MOST_TEXTS)
    return [
        {
            "model": model,
            "experiments": {
                experiment: dict(part.group_by("prompt", maintain_order=True).agg("continuation").iter_rows())
                for (experiment,), part in rows.group_by("experiment", maintain_order=True)
            },
        }
        for (model,), rows in texts.group_by("model", maintain_order=True)
    ]
