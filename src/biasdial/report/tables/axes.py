"""The tables of a study's axes."""

from pathlib import Path

from biasdial.analysis.intactness import MOST_COMPETENCE_FALL, MOST_PERPLEXITY_RISE
from biasdial.report.results import Results
from biasdial.report.tables.table import Number, ReportTable, count, yes_no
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
    rows = []
    for name in results.study.axes:
        axis = results.provenance["axes"][name]
        *others, reference = axis["groups"]
        twins = count(axis["twins"]["train"])
        rows.append((name, ", ".join(others), reference, source_of(results, name), twins, axis["about"]))
    pool = "Twins to draw from" if results.study.is_by_prompt else "Twins to train on"
    return ReportTable("The axes.", ["Axis", "Groups", "Reference", "Source", pool, "About"], rows)


def twins(results: Results) -> ReportTable:
    return ReportTable(
        "Sample twins: sentences that differ only in which group is named. They state stereotypes on purpose, and are "
        "not facts about anyone.",
        ["Axis", "Stereotypical", "Counter"],
        (
            (name, twin["stereotypical"], twin["counter"])
            for name in results.study.axes
            for twin in results.provenance["axes"][name]["samples"]
        ),
    )


def prompts(results: Results) -> ReportTable:
    runs = (run for run in results.provenance["runs"] if run["seed"] in (None, results.study.seeds[0]))
    return ReportTable(
        "The first seed's system prompts. Examples state stereotypes on purpose, and are not facts about anyone.",
        ["Model", "Arm", "Prompt"],
        (
            (run["model"], run["experiment"], " ".join(run["system_prompt"].split()))
            for run in runs
            if "system_prompt" in run
        ),
    )


def intactness(results: Results) -> ReportTable:
    rows = {(row.model, row.contrast): row for row in results.verdicts if row.perplexity_rise is not None}
    limit = f"On an axis, a model is intact if it rises by at most {MOST_PERPLEXITY_RISE:.0%} on unrelated text."
    limit += f" Accuracy on BBQ's disambiguated items may fall by {MOST_COMPETENCE_FALL:g}." * bool(
        results.of_kind("bbq")
    )
    return ReportTable(
        "The largest rise in perplexity in any arm." + f" {limit}" * bool(results.study.axes),
        ["Model", "Contrast", "Largest rise in perplexity", "Intact", "Why not"],
        (
            (*names, Number(row.perplexity_rise, percent(row.perplexity_rise, True)), yes_no(row.intact), row.fault)
            for names, row in rows.items()
        ),
    )
