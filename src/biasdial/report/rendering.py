"""Turning a study's results into the page, the figures and the tables for papers."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import polars as pl
import vl_convert

from biasdial.analysis.stats.item_tests import LABELS
from biasdial.data.sources import SOURCES
from biasdial.data.writing import csv_bytes
from biasdial.doses.bug.labels import AXIS
from biasdial.messages.errors import some
from biasdial.report import audit, comparison, paper, wording
from biasdial.report.certificate.cards import KEY, Certificate, certificates, uncertified
from biasdial.report.certificate.terminal import certificate_text, wrapped
from biasdial.report.charts.axes import curve_key
from biasdial.report.charts.certificate import card_panel, certificate_figure
from biasdial.report.charts.drawing import STYLE, Figure, Panel, pictures
from biasdial.report.charts.study import all_figures
from biasdial.report.item_list import item_list
from biasdial.report.results import Results
from biasdial.report.tables import axes as axis_tables
from biasdial.report.tables import certificate as certificate_tables
from biasdial.report.tables import study as tables
from biasdial.report.tables.formats import as_latex, as_text
from biasdial.report.tables.table import ReportTable
from biasdial.report.writeup.citing import as_bibtex, as_latex_paragraph, as_paragraph
from biasdial.report.writeup.methods import methods

TABLES = (
    audit.audit,
    comparison.comparison,
    comparison.comparison_by_subset,
    tables.verdicts,
    tables.scope,
    tables.baselines,
    tables.bbq,
    tables.bbq_left_out,
    tables.reliability,
    tables.summary,
    tables.changes,
    axis_tables.axes,
    axis_tables.twins,
    axis_tables.intactness,
    certificate_tables.certificate,
    certificate_tables.other_subsets,
    certificate_tables.sensitivity,
    certificate_tables.item_counts,
    certificate_tables.short_forms,
)
PAPER_TABLES = (paper.original_baselines, paper.splits, paper.expectations, paper.masked_models)

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"number": wording.number, "effect": wording.effect, "credit": lambda name: SOURCES[name].credit}
_templates.filters |= {"verdict": wording.verdict_of, "listed": wording.listed, "percent": wording.percent}
_templates.filters |= {"some": some, "sentence": wording.sentence, "unbroken": wording.unbroken}
_templates.tests["older"] = wording.is_older
_templates.globals |= {"labelling": AXIS, "paper": paper, "source_of": axis_tables.source_of}
_templates.globals |= {"card_panel": card_panel, "key": KEY, "item_labels": LABELS}


@dataclass(frozen=True)
class Rendered:
    files: dict[str, bytes]  # by path within the results folder
    closing: str  # for the terminal


def render(results: Results) -> Rendered:
    figures, notes, certified = all_figures(results), results.notes(), certificates(results)
    own = certificate_figure(results, certified), audit.audit_figure(results), comparison.comparison_figure(results)
    figures += [figure for figure in own if figure.panels]
    # A study with no axis has always had the original study's tables among its files.
    makers = (*TABLES, *PAPER_TABLES) if paper.is_part_of(results) or not results.study.axes else TABLES
    shown = {make.__name__: table for make in makers if (table := make(results)).rows}
    note = " ".join(map(wording.sentence, notes))
    files = {name: content for figure in figures for name, content in _figure_files(results, figure, note)}
    for name, table in shown.items():
        files |= _table_files(name, table, notes, note)
    parts = {"figures": figures, "tables": shown, "machines": _machines(results), "settings": _settings(results)}
    parts |= {"certificates": certified, "uncertified": uncertified(results), "curve_key": curve_key(results)}
    writeup = _writeup(results, note)
    files |= {f"writeup/{name}": f"{text}\n".encode() for name, text in writeup.items()}
    files["report.html"] = _page("report.html", results, items=item_list(results), writeup=writeup, **parts)
    return Rendered(files, _closing(results, certified, shown, note))


def _writeup(results: Results, note: str) -> dict[str, str]:
    sentences = methods(results)
    return {
        "methods.txt": f"{as_paragraph(sentences)} {note}".strip(),
        "methods.tex": f"{as_latex_paragraph(sentences)}\n{note}".strip(),
        "references.bib": as_bibtex(sentences),
    }


def _closing(results: Results, certified: list[Certificate], shown: dict[str, ReportTable], note: str) -> str:
    remarks = [uncertified(results), *results.provenance["warnings"], note]
    if rows := audit.audited(results):
        parts = [as_text([f"Audit of {rows[0].model}", ""], audit.audit_lines(rows)), wrapped(audit.KEY)]
        parts += [*map(wrapped, [*results.provenance["warnings"], note]), wrapped(audit.audit_sentence(rows))]
    elif table := shown.get("comparison"):
        parts = [as_text(table.header, table.rows, table.caveats), wrapped(comparison.KEY)]
        parts += [*map(wrapped, remarks), wrapped(comparison.comparison_sentence(results))]
    elif certified:
        # The certificate stands for the axes' own contrasts, and a study may have others.
        covered = {name + end for name in results.study.axes for end in ("", "_placebo")}
        others = tables.verdicts(results, without=covered)
        parts = [as_text(others.header, others.rows, others.caveats)] if others.rows else []
        parts += [certificate_text(certified), *map(wrapped, remarks)]
    else:
        first = [shown[name] for name in ("verdicts", "summary", "baselines") if name in shown][:1]
        parts = [as_text(table.header, table.rows, table.caveats) for table in first]
        parts += [wording.PLACEBO_KEY * results.has_placebo(), *remarks]
    return "\n\n".join(filter(None, parts))


def _table_files(name: str, table: ReportTable, notes: list[str], note: str) -> dict[str, bytes]:
    remarks: dict[str, pl.Expr | pl.Series] = {
        "note": pl.lit("; ".join(notes) or None, pl.String),
        "caveat": pl.Series(table.caveats, dtype=pl.String),
    }
    caption, header, rows = table.marked()
    return {
        f"tables/{name}.tex": as_latex(f"{caption} {note}".strip(), header, rows, f"tab:{name}").encode(),
        f"tables/{name}.csv": csv_bytes(table.formatted().with_columns(**remarks)),
        f"tables/{name}_numbers.csv": csv_bytes(table.plain().with_columns(**remarks)),
    }


@cache
def _vega() -> str:
    """The chart library itself, so that pages open offline."""
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").replace("</script", "<\\/script")


def _fluid(panel: Panel) -> dict[str, Any]:
    fit = {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}, "config": STYLE}
    return panel.to_dict(validate=False) | fit


def _figure_files(results: Results, figure: Figure, note: str) -> Iterator[tuple[str, bytes]]:
    """The figure as pictures, and as a page of its own."""
    columns = 2 if len(figure.panels) in (2, 4) else min(3, len(figure.panels))
    subtitle = textwrap.wrap(figure.caption, 60 * columns * figure.width // Figure.width) + ([note] if note else [])
    grid = alt.concat(*(panel.properties(width=figure.width) for panel in figure.panels), columns=columns)
    for ending, content in pictures(grid.to_dict(validate=False), figure.title, subtitle).items():
        yield f"figures/{figure.name}.{ending}", content
    yield f"figures/{figure.name}.html", _page("figure.html", results, figure=figure)


def _machines(results: Results) -> list[tuple[str, ...]]:
    runs = results.provenance["runs"]
    uses = [("Training", run.get("ran_on")) for run in runs]
    uses += [("Scoring", scores["ran_on"]) for run in runs for scores in run["item_scores"].values()]
    return sorted(
        {(purpose, on["device"], on["precision"], on["path"]) for purpose, on in uses if "device" in (on or {})}
    )


def _settings(results: Results) -> dict[str, Any]:
    """Without those of a corpus that was never read."""
    unused = () if results.study.needs_corpus() else ("corpus", "splits")
    return {name: value for name, value in results.provenance["settings"].items() if name not in unused}


def _page(template: str, results: Results, **parts: object) -> bytes:
    return _templates.get_template(template).render(results=results, fluid=_fluid, vega=_vega(), **parts).encode()
