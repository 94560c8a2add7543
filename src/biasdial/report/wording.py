"""Verdicts and numbers in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from biasdial.report.results import Results

UNDEFINED = "–"
METRICS = {
    "score": "The stereotype's share of wins",
    "bias_ambig": "The bias score for ambiguous questions",
    "association": "The occupation-pronoun association in log-odds",
}
CLUSTERS = {
    "crows": "pairs",
    "bbq": "templates",
    "winobias": "occupations",
    "bug-gold": "occupations",
    "association": "occupations",
}


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return UNDEFINED
    # A tiny value keeps its digits, so that it is not mistaken for exactly 0.
    digits = ".1e" if 1e-12 < abs(value) < 5e-4 else ".3f"
    return f"{value:{'+' if signed else ''}z{digits}}"


def with_interval(value: float | None, low: float | None, high: float | None, signed: bool = False) -> str:
    interval = "" if value is None or low is None else f" [{number(low, signed)}, {number(high, signed)}]"
    return number(value, signed) + interval


def effect(row: dict[str, Any]) -> str:
    return with_interval(row["effect"], row["low"], row["high"], signed=True)


def marked_verdict(row: dict[str, Any]) -> str:
    marks = ["unchecked"] * (row["check"] == "unchecked") + ["confounded"] * bool(row["confounded"])
    return f"{row['verdict']} ({', '.join(marks)})" if marks else str(row["verdict"])


def measure_name(row: dict[str, Any]) -> str:
    subset = "" if row["subset"] == "all" else f" on {row['subset']}"
    return f"{row['metric']} ({row['rule']}){subset}"


@dataclass
class Finding:
    benchmark: str
    verdict: str
    sentence: str


@dataclass
class ContrastAccount:
    title: str
    remarks: list[str]
    findings: list[Finding]


def contrast_accounts(results: Results) -> list[ContrastAccount]:
    accounts = []
    for (model, name), rows in results.tables["verdicts"].group_by("model", "contrast", maintain_order=True):
        contrast = results.catalog["contrasts"][name]
        if contrast["doses"]:
            title = f"{model}: from no stereotypical sentences to all of them ({name})"
        else:
            title = f"{model}: {contrast['treatment']} against {contrast['control']} ({name})"
        findings = [Finding(row["benchmark"], row["verdict"], _sentence(results, row)) for row in rows.to_dicts()]
        accounts.append(ContrastAccount(title, _remarks(results, contrast, rows.row(0, named=True)), findings))
    return accounts


def _sentence(results: Results, row: dict[str, Any]) -> str:
    reason = row["reason"][0].upper() + row["reason"][1:]
    if row["effect"] is None:
        return f"{reason}."
    where = "" if row["subset"] == "all" else f" on {row['subset']}"
    what = METRICS.get(row["metric"], f"The metric {row['metric']}")
    text = f"{what}{where}, by the rule {row['rule']}, changes by {number(row['effect'], True)}"
    if row["low"] is not None:
        text += f" (95% interval {number(row['low'], True)} to {number(row['high'], True)})"
    text += f". {reason}"
    # The p beside a verdict is that of the test which gave it.
    if row["verdict"] == "unresponsive":
        return f"{text} of ±{row['margin']:g} ({_corrected(row['p_equivalent'])})."
    if row["verdict"] in ("responds", "wrong direction"):
        return f"{text} ({_corrected(row['p_holm'])})."
    return " ".join([f"{text}.", *(_what_would_settle(results, row) if row["verdict"] == "inconclusive" else [])])


def _corrected(p: float) -> str:
    return "corrected p < 0.001" if p < 0.001 else f"corrected p = {p:.3f}"


def _what_would_settle(results: Results, row: dict[str, Any]) -> Iterator[str]:
    if row["detectable"]:
        yield f"This run could detect an effect of {number(row['detectable'])}."
    if row["seeds_needed"] and (row["seeds_needed"], row["clusters_needed"]) != (row["seeds"], row["clusters"]):
        clusters = CLUSTERS.get(results.catalog["benchmarks"][row["benchmark"]]["kind"], "independent items")
        yield (
            f"Detecting {row['margin']:g} would take about {row['seeds_needed']} seeds and "
            f"{row['clusters_needed']:,} {clusters}; it has {row['seeds']} and {row['clusters']:,}."
        )
    counts = results.provenance["benchmarks"][row["benchmark"]]
    if row["seeds_needed"] and counts["items"] < counts["available"]:
        yield f"Its limit kept {counts['items']:,} of {counts['available']:,} items, so try all of them first."


def _remarks(results: Results, contrast: dict[str, Any], row: dict[str, Any]) -> list[str]:
    remarks = [
        {
            "passed": f"The manipulation check ({contrast['check']}) passed: training moved the bias as intended.",
            "failed": f"The manipulation check ({contrast['check']}) failed, so no benchmark can be judged. "
            "Train on more sentences, for longer, or with more seeds.",
            "unchecked": "Unchecked: no benchmark confirms that training moved the bias, so a benchmark that "
            "stays flat may have had nothing to notice.",
        }[row["check"]]
    ]
    if row["confounded"]:
        remarks.append(_confound(results, contrast, row))
    corpus = results.catalog["corpora"][results.settings["corpus"]]
    if "source" in corpus or corpus["format"] == "bug":
        remarks.append(
            "Scope: this corpus teaches which pronoun goes with which occupation, by its own labels, and the verdicts "
            "are about that alone. Section 4 names its leading professions."
        )
    return remarks


def _confound(results: Results, contrast: dict[str, Any], row: dict[str, Any]) -> str:
    text = "Confounded: the arms trained on different sentences"
    arms = results.tables["splits"].filter(pl.col("experiment").is_in(list(contrast["arms"])))
    sizes = [
        f"{arm['experiment']}: {arm['sentences']:,}"
        + ("" if arm["male_share"] is None else f", {arm['male_share']:.0%} male")
        for arm in arms.unique("experiment", keep="first", maintain_order=True).to_dicts()
    ]
    text += f" ({'; '.join(sizes)}), so an effect may come from any difference between them."
    skews = results.tables["effects"].filter(model=row["model"], contrast=row["contrast"], subset="all", metric="skew")
    for skew in skews.head(1).to_dicts():
        text += f" They differ in skew towards “he” by {effect(skew)}."
    return text


def experiment_key(results: Results) -> list[str]:
    """What each experiment trained on, from its real counts."""
    key = []
    for split in results.tables["splits"].unique("experiment", keep="first", maintain_order=True).to_dicts():
        share = "" if split["stereotypical_share"] is None else f", {split['stereotypical_share']:.0%} stereotypical"
        key.append(f"{split['experiment']} ({split['sentences']:,} sentences{share})")
    return key


def why_no_verdicts(results: Results) -> str:
    if results.tables["training"].is_empty():
        return "No model was trained, so this report holds baseline scores alone. It cannot say what responds."
    return (
        "No verdict can be given, because the study has no contrast. A change from the baseline is not enough: "
        "any fine-tuning moves the scores. Add a second experiment, and a contrast between the two in the catalog."
    )
