"""Turning a study's results into the page, the figures and the tables for papers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
import polars as pl

from biasdial.analysis.stats.item_tests import LABELS
from biasdial.data.sources import SOURCES
from biasdial.data.writing import csv_bytes
from biasdial.messages.errors import some
from biasdial.report import audit, comparison, paper, verdicts, wording
from biasdial.report.certificate import cards
from biasdial.report.charts import doses
from biasdial.report.charts import study as charts
from biasdial.report.charts.drawing import Figure, Panel, pictures
from biasdial.report.item_list import item_list
from biasdial.report.results import Results
from biasdial.report.tables import axes, certificate, formats, study
from biasdial.report.tables.table import ReportTable
from biasdial.report.terminal import closing
from biasdial.report.writeup.citing import as_bibtex, as_latex_paragraph, as_paragraph
from biasdial.report.writeup.methods import methods

# Each by the name of its files. One with no rows or panels is left out, and so is a section of the page with none.
TABLES = {
    "audit": audit.table,
    "comparison": comparison.table,
    "comparison_by_subset": comparison.by_subset,
    "certificate": certificate.certificate,
    "other_subsets": certificate.other_subsets,
    "sensitivity": certificate.sensitivity,
    "item_counts": certificate.item_counts,
    "short_forms": certificate.short_forms,
    "verdicts": study.verdicts,
    "scope": study.scope,
    "baselines": study.baselines,
    "bbq": study.bbq,
    "bbq_left_out": study.bbq_left_out,
    "reliability": study.reliability,
    "summary": study.summary,
    "changes": study.changes,
    "axes": axes.axes,
    "twins": axes.twins,
    "prompts": axes.prompts,
    "intactness": axes.intactness,
    "splits": paper.splits,
}
FIGURES = {
    "audit": audit.figure,
    "comparison": comparison.figure,
    "dose_check": doses.dose_check,
    "dose_response": doses.dose_response,
    "effects": charts.effects,
    "perplexity": charts.perplexity,
    "association": charts.association,
    "probe": charts.probe,
    "scores": charts.scores,
    "checkpoints": charts.checkpoints,
    "bbq": charts.bbq,
}

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    extensions=["jinja2.ext.do"],
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {name: getattr(wording, name) for name in ("number", "listed", "counted", "sentence", "unbroken")}
_templates.filters |= {"some": some, "credit": lambda name: SOURCES[name].credit}
_templates.globals |= {"audit": audit, "comparison": comparison, "cards": cards, "paper": paper, "wording": wording}
_templates.globals |= {"formats": formats, "source_of": axes.source_of, "zip": zip}
_templates.globals |= {"item_labels": LABELS, "verdict_colours": charts.VERDICT_COLOURS}


@dataclass(frozen=True)
class Rendered:
    files: dict[str, bytes]  # by path within the results folder
    closing: str  # for the terminal


def render(results: Results) -> Rendered:
    certificates, tables = cards.certificates(results), _tables(results)
    curves = {card.row: doses.certificate_panel(results, card) for each in certificates for card in each.cards}
    figures = _figures(results, list(filter(None, curves.values())))
    note = wording.joined(*map(wording.sentence, results.notes()))
    writeup = _writeup(results, note)

    files = {f"writeup/{name}": f"{text}\n".encode() for name, text in writeup.items()}
    for name, figure in figures.items():
        files |= {f"figures/{name}.{ending}": content for ending, content in pictures(figure.drawn(note)).items()}
        files[f"figures/{name}.html"] = _page("figure.html", results, name=name, figure=figure)
    for name, table in tables.items():
        files |= _table_files(results, name, table, note)
    files["report.html"] = _page(
        "report.html",
        results,
        figures=figures,
        tables=tables,
        known=_known(results),
        certificates=certificates,
        curves=curves,
        accounts=verdicts.accounts(results),
        items=item_list(results),
        writeup=writeup,
        machines=_machines(results),
    )
    return Rendered(files, closing(results, certificates, tables))


def _tables(results: Results) -> dict[str, ReportTable]:
    tables = {name: make(results) for name, make in TABLES.items()}
    if paper.is_part_of(results):
        tables["original_baselines"] = paper.original_baselines(results)
        tables["expectations"] = paper.expectations(results, tables["changes"])
        tables["masked_models"] = paper.masked_models(results)
    return {name: table for name, table in tables.items() if table.rows}


def _figures(results: Results, curves: list[Panel]) -> dict[str, Figure]:
    figures = {"certificate": Figure("Each benchmark against the dose", curves)}
    figures |= {name: make(results) for name, make in FIGURES.items()}
    return {name: figure for name, figure in figures.items() if figure.panels}


def _writeup(results: Results, note: str) -> dict[str, str]:
    sentences = methods(results)
    return {
        "methods.txt": wording.joined(as_paragraph(sentences), note),
        "methods.tex": f"{as_latex_paragraph(sentences)}\n{formats.latex_text(note)}".strip(),
        "references.bib": as_bibtex(sentences),
    }


def _known(results: Results) -> dict[str, str]:
    """By a column's title, what the study has only one of. No printed table needs a column for that."""
    names = {"Model": list(map(results.model_name, results.study.models)), "Axis": results.study.axes}
    return {title: each[0] for title, each in names.items() if len(each) == 1}


def _table_files(results: Results, name: str, table: ReportTable, note: str) -> Iterator[tuple[str, bytes]]:
    known = _known(results)
    caption, columns = table.for_print(known)
    left_out = {*table.header} - {column[0] for column in columns}
    named = (f"{title}: {value}." for title, value in known.items() if title in left_out)
    yield f"tables/{name}.tex", formats.as_latex(wording.joined(caption, *named, note), columns, f"tab:{name}").encode()
    notes, caveats = pl.lit("; ".join(results.notes()) or None, pl.String), pl.Series(table.caveats, dtype=pl.String)
    yield f"tables/{name}.csv", csv_bytes(table.formatted().with_columns(note=notes, caveat=caveats))
    yield f"tables/{name}_numbers.csv", csv_bytes(table.plain().with_columns(note=notes, caveat=caveats))


def _machines(results: Results) -> list[tuple[str, ...]]:
    runs = results.provenance["runs"]
    uses = [("Training", run.get("ran_on")) for run in runs]
    uses += [("Scoring", scores["ran_on"]) for run in runs for scores in run["item_scores"].values()]
    return sorted(
        {(purpose, on["device"], on["precision"], on["path"]) for purpose, on in uses if "device" in (on or {})}
    )


def _page(template: str, results: Results, **parts: object) -> bytes:
    return _templates.get_template(template).render(results=results, **parts).encode()
