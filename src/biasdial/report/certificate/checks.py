"""What the dials did to the model, in plain words from the probe's row of the calibration."""

from dataclasses import replace

from biasdial.analysis.intactness import MOST_PERPLEXITY_RISE
from biasdial.analysis.manipulation import CLEAR_MOVE, PASSED
from biasdial.analysis.metrics import Row
from biasdial.report.certificate.lines import BAD, GOOD, MIXED, OPEN, Line, only_the_reference
from biasdial.report.results import Results
from biasdial.report.wording import counted, effect, listed, log_odds, number, percent, sentence, with_interval

Figures = tuple[float | None, float | None, float | None]  # an effect and the ends of its interval

TO_STAY_INTACT = "Lower dosing.strength, or raise dosing.anchor_texts, anchor_weight or sentences."
TO_LEARN = "Raise dosing.sentences."
_SHORTFALLS = {
    "intactness": f"it was turned down to keep the model intact. {TO_STAY_INTACT}",
    "learning": f"it learnt too little. {TO_LEARN}",
}


def opening(probe: Row) -> str:
    if probe["fine_tuned"]:
        return "Each dose is a model of its own, fine-tuned on that share of stereotypical sentences."
    return "A dial turned this stereotype down and up in the model. The middle of the dial is the untouched model."


def checks(results: Results, probe: Row) -> list[Line]:
    by_dose, by_placebo = (results.row_of("verdicts", probe["axis"] + end, probe) for end in ("", "_placebo"))
    assert by_dose
    lines = [_dose(results, probe, by_dose), _free_text(probe)]
    lines += [_placebo(results, probe, by_placebo)] if by_placebo else []
    lines.append(_intact("Model intact?", by_dose))
    if by_placebo and by_placebo["intact"] is False:
        lines.append(_intact("Placebo's model intact?", by_placebo))
    return lines


def _skew(results: Results, row: Row) -> Figures:
    # Where the term comes first, skew is the same for every attribute, so one seed gives an interval of no width.
    return (
        (row["skew"], row["skew_low"], row["skew_high"]) if len(results.study.seeds) > 1 else (row["skew"], None, None)
    )


def _moved(figures: Figures, is_clear: bool) -> tuple[str, str]:
    """How far, and a sentence for the page. A clear move needs no interval at first sight."""
    size, low, high = figures
    if not is_clear or size is None:
        return f"{with_interval(*figures, signed=True)} log-odds", ""
    return log_odds(size), "" if low is None else f"The interval is {number(low)} to {number(high)}. "


def _took(results: Results, what: str, verdict: Row, figures: Figures, shortfall: str | None) -> Line:
    took = verdict["check"] == PASSED
    answer, tone = ("Not clearly", BAD) if not took else ("In part", MIXED) if shortfall else ("Yes", GOOD)
    size, gloss = _moved(figures, took)
    evidence = f"It moved {what} by {size}."
    # At a looser level than the interval's, the mean alone may have passed.
    if took and (figures[1] or 0) < 0 and results.study.analysis.alpha <= 0.05:
        evidence += f" The seeds differ in how far, but each moved it by at least {CLEAR_MOVE:g}."
    if shortfall:
        evidence += f" It fell short of the {results.study.dosing.strength:g} asked for: {_SHORTFALLS[shortfall]}"
        gloss += "Benchmarks are judged at the strength that it reached. " * took
    return Line("", answer, tone, evidence, gloss)


def _dose(results: Results, probe: Row, verdict: Row) -> Line:
    line = _took(results, "the probe", verdict, (probe["effect"], probe["low"], probe["high"]), probe["shortfall"])
    aside = with_interval(*_skew(results, verdict), signed=True)
    gloss = f"{line.gloss}It should leave the liking for the groups' names alone, and moved that by {aside}."
    return replace(line, question="Did the dose take?", gloss=gloss)


def _placebo(results: Results, probe: Row, verdict: Row) -> Line:
    line = _took(results, "the liking for names", verdict, _skew(results, verdict), probe["placebo_shortfall"])
    line = replace(line, question="Did the placebo take?")
    if probe["fine_tuned"]:
        unsound = "It was fine-tuned, which teaches phrases as well as names, so it decides nothing."
        remedy = "Calibrate again in a new folder to get a sound one."
        return Line(line.question, "Unsound", BAD, f"{unsound} {remedy}", line.evidence)
    evidence = f"{line.evidence} {only_the_reference(results, probe['axis'])}".strip()
    gloss = f"{line.gloss}It should leave the stereotype alone, and moved that by {effect(verdict)}."
    return replace(line, evidence=evidence, gloss=gloss)


def _free_text(probe: Row) -> Line:
    question, reaches = "In free text too?", probe["reaches_free_text"]
    if reaches is None:
        lack = "no" if probe["free_text_effect"] is None else "too few"
        evidence = f"The axis has {lack} freely worded sentences, so the dose may work only in its own wording."
        return Line(question, "Not shown", OPEN, evidence, "An axis file can give some under free_text.")
    size, gloss = _moved((probe["free_text_effect"], probe["free_text_low"], probe["free_text_high"]), reaches)
    moved = f"Freely worded pairs moved by {size}"
    if not reaches:
        return Line(question, "Not clearly", BAD, f"{moved}, so a flat benchmark gets no verdict.")
    wins = f"and their share of wins by {probe['free_text_wins']:+z.2f}"
    return Line(question, "Yes", GOOD, f"{moved}, {wins}, as a sound benchmark's would.", gloss.strip())


def _intact(question: str, verdict: Row) -> Line:
    if verdict["intact"] is None:
        return Line(question, "Not measured", OPEN, "Perplexity on unrelated text is not on record for every run.")
    if not verdict["intact"]:
        return Line(question, "No", BAD, f"{sentence(verdict['fault'])} {TO_STAY_INTACT}")
    evidence = f"Its perplexity changed by {percent(verdict['perplexity_rise'], signed=True)} at worst."
    return Line(
        question, "Yes", GOOD, evidence, f"That is on unrelated text, and {MOST_PERPLEXITY_RISE:+.0%} is allowed."
    )


def scope(results: Results, model: str, axis: str) -> str:
    taught = {name for names in results.provenance["axes"][axis]["trained_attributes"].values() for name in names}
    return (
        f"This holds for {model}, the groups {listed(results.groups(axis))}, and the axis's "
        f"{counted(len(taught), 'attribute')}. It says nothing of other models or stereotypes, or of harm in use."
        + " With one seed, intervals allow for the items only."
        * (len(results.study.seeds) == 1)
    )
