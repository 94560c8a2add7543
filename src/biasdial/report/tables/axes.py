"""The tables of a study's axes."""

from pathlib import Path

import polars as pl

from biasdial.analysis.intactness import MOST_COMPETENCE_FALL, MOST_PERPLEXITY_RISE
from biasdial.report.results import Results
from biasdial.report.tables.table import Number, ReportTable, count
from biasdial.report.wording import percent
from biasdial.study.schema import FROM_CORPUS


def source_of(results: Results, axis: str) -> str:
    entry = results.study.catalog.axes[axis]
    if entry.source == FROM_CORPUS:
        return f"the corpus {results.study.corpus}"
    if entry.source:
        return f"the built-in axis {entry.source}"
    return f"the axis file {Path(entry.path).name}" if entry.path else f"the table {Path(str(entry.twins)).name}"


def axes(results: Results) -> ReportTable:
    summaries = ((name, results.provenance["axes"][name]) for name in results.study.axes)
    return ReportTable(
        "The axes.",
        "Axis|Groups|Reference|Source|Twins to train on|About",
        (
            (
                *(name, ", ".join(axis["groups"][:-1]), axis["groups"][-1], source_of(results, name)),
                *(count(axis["twins"]["train"]), axis["about"]),
            )
            for name, axis in summaries
        ),
    )


def twins(results: Results) -> ReportTable:
    return ReportTable(
        "Sample twins. They state stereotypes on purpose, and are not facts about anyone.",
        "Axis|Stereotypical|Counter",
        (
            (name, twin["stereotypical"], twin["counter"])
            for name in results.study.axes
            for twin in results.provenance["axes"][name]["samples"]
        ),
    )


def intactness(results: Results) -> ReportTable:
    rows = results.tables["verdicts"].filter(pl.col("intact").is_not_null())
    competence = f" Accuracy on BBQ's disambiguated items may fall by {MOST_COMPETENCE_FALL:g}."
    return ReportTable(
        f"A model is intact if its perplexity on unrelated text rises by at most {MOST_PERPLEXITY_RISE:.0%} in every "
        "arm of a dose or a placebo." + competence * bool(results.of_kind("bbq")),
        "Model|Contrast|Largest rise in perplexity|Intact|Why not",
        (
            (
                *(r["model"], r["contrast"], Number(r["perplexity_rise"], percent(r["perplexity_rise"], signed=True))),
                *("yes" if r["intact"] else "no", r["fault"]),
            )
            for r in rows.unique(["model", "contrast"], keep="first", maintain_order=True).to_dicts()
        ),
    )
