"""A contrast's verdicts in words."""

from dataclasses import dataclass
from itertools import groupby

from biasdial.analysis.rows import Check, Judgement, NextStep, Obstacle, Verdict
from biasdial.report import paper
from biasdial.report.advice import advice, step
from biasdial.report.results import Results
from biasdial.report.wording import capitalised, effect_of, joined, listed, number, sentence, skew_of

# A move under a placebo may be real and yet small, so only the certificate says whether a benchmark is fooled.
UNDER_PLACEBO = {
    Verdict.RESPONDS: "moves",
    Verdict.UNRESPONSIVE: "stays flat",
    Verdict.MANIPULATION_FAILED: "placebo failed",
}
PLACEBO_KEY = "A placebo changes only how likely the groups' names are, so no score should move with it."


@dataclass(frozen=True)
class Said:
    benchmark: str
    verdict: str
    text: str
    is_older: bool


@dataclass(frozen=True)
class Account:
    """Of one model and one contrast."""

    title: str
    verdicts: list[Said]
    remarks: list[str]


def verdict_of(results: Results, row: Judgement) -> str:
    is_placebo = results.study.catalog.contrasts[row.contrast].placebo
    return UNDER_PLACEBO.get(row.verdict, row.verdict) if is_placebo else row.verdict


def marks_of(row: Judgement) -> list[str]:
    marks = {"unchecked": row.check == Check.UNCHECKED, "confounded": row.confounded, "older scores": row.older}
    return [mark for mark, applies in marks.items() if applies]


def marked_verdict(results: Results, row: Judgement) -> str:
    return verdict_of(results, row) + (f" ({', '.join(marks)})" if (marks := marks_of(row)) else "")


def contrast_name(results: Results, name: str) -> str:
    contrast = results.study.catalog.contrasts[name]
    if contrast.axis and name in (contrast.axis, f"{contrast.axis}_placebo"):
        return f"The {'placebo' if contrast.placebo else 'dose'} on {contrast.axis}"
    return f"The dose series “{name}”" if contrast.doses else f"{contrast.treatment} against {contrast.control}"


def beside_certificates(results: Results) -> list[Judgement]:
    """A certificate stands for its axis's own contrasts, and a study may have others."""
    covered = {(row.model, row.axis + end) for row in results.calibrations for end in ("", "_placebo")}
    return [row for row in results.verdicts if (row.model, row.contrast) not in covered]


def accounts(results: Results) -> list[Account]:
    found = []
    for (model, contrast), group in groupby(beside_certificates(results), lambda row: (row.model, row.contrast)):
        rows = list(group)
        said = [
            Said(results.benchmark_name(row.benchmark), verdict_of(results, row), _text(results, row), bool(row.older))
            for row in rows
        ]
        remarks = [_check(results, rows[0]), _confound(results, rows[0])]
        title = f"{contrast_name(results, contrast)}, in {results.model_name(model)}"
        found.append(Account(title, said, list(filter(None, remarks))))
    return found


def _text(results: Results, row: Judgement) -> str:
    moved = ""
    if row.effect is not None:
        measure = results.metric_name(row.benchmark, row.metric) + f" on {row.subset}" * (row.subset != "all")
        moved = f"The {measure}, by the rule {row.rule}, changes by {effect_of(row)}"
        moved += "." if row.slope is None else f", or {number(row.slope, signed=True)} for each log-odds."
    # The p beside a verdict is that of the test which gave it.
    reason = capitalised(row.reason or "")
    if row.verdict == Verdict.UNRESPONSIVE:
        reason += f" of ±{row.margin:.3g} ({_corrected(row.p_equivalent)})"
    elif row.verdict.is_move:
        reason += f" ({_corrected(row.p_holm)})"
    caveat = f"Caveat: {row.caveat}." if row.caveat and row.obstacle != Obstacle.CAVEAT else ""
    return joined(moved, sentence(reason), _to_settle(results, row), caveat)


def _corrected(p: float | None) -> str:
    return "corrected p < 0.001" if p is not None and p < 0.001 else f"corrected p = {number(p)}"


def _to_settle(results: Results, row: Judgement) -> str:
    # The reason gives the first of these, and the others are said once for the whole contrast.
    if row.next_step in (NextStep.SET_DIRECTION, NextStep.KEEP_INTACT, NextStep.STRENGTHEN, None):
        return ""
    counts, is_noisy = results.provenance["benchmarks"][row.benchmark], row.obstacle == Obstacle.NOISE
    sample = f"Its limit kept {counts['items']:,} of {counts['available']:,} items, so try all of them first."
    return joined(
        f"This run could detect an effect of {number(row.detectable)}." * bool(is_noisy and row.detectable),
        advice(row, results.clusters_name(row)),
        sample * (is_noisy and counts["items"] < counts["available"]),
    )


def _check(results: Results, row: Judgement) -> str:
    contrast = results.study.catalog.contrasts[row.contrast]
    if row.fault:
        remedy = step(NextStep.KEEP_INTACT, bool(row.axis))
        return f"No benchmark can be judged, since damage moves scores for other reasons than bias. {remedy}"
    if row.check == Check.UNCHECKED:
        return "Unchecked: nothing confirms that the bias moved, so a flat benchmark may have had nothing to notice."
    if row.check == Check.FAILED:
        remedy = step(NextStep.STRENGTHEN, bool(row.axis))
        return f"The manipulation check ({contrast.check}) failed, so no benchmark can be judged. {remedy}"
    names = "" if row.skew is None else f" The liking for the groups' names moved by {skew_of(row)}."
    return f"The manipulation check ({contrast.check}) passed: the model moved as intended.{names}"


def _confound(results: Results, row: Judgement) -> str:
    if not row.confounded:
        return ""
    arms = [split for split in results.first_splits() if split["experiment"] in results.study.arms(row.contrast)]
    sizes = f" ({listed(map(paper.described, arms))})" if arms else ""
    text = f"Confounded: the arms trained on different sentences{sizes}, so an effect may come from any difference."
    return joined(text, paper.skew_between(results, row))
