"""What the dials did to the model, from the probe's row of the calibration."""

from dataclasses import replace

from biasdial.analysis.certificate.rows import Calibration
from biasdial.analysis.intactness import MOST_COMPETENCE_FALL, MOST_PERPLEXITY_RISE, MOST_REFUSAL_RISE
from biasdial.analysis.manipulation import CLEAR_MOVE
from biasdial.analysis.rows import Check, Judgement, Obstacle, Shortfall
from biasdial.report.advice import TO_STAY_INTACT
from biasdial.report.certificate.evidence import Line
from biasdial.report.results import Results, measure_of
from biasdial.report.wording import Interval, Tone, effect_of, joined, log_odds, number, percent, sentence, skew_of

_SHORTFALLS = {
    Shortfall.INTACTNESS: f"it was turned down to keep the model intact. {TO_STAY_INTACT}",
    Shortfall.LEARNING: "it learnt too little. Raise dosing.sentences.",
}
_FLOOR = "Some runs chose one way every time, so that is a floor, and this dial's slopes are a ceiling."


def checks(results: Results, probe: Calibration) -> list[Line]:
    placebos = (row for row in results.verdicts if row.contrast == f"{probe.axis}_placebo")
    placebo = next((row for row in placebos if measure_of(row) == measure_of(probe)), None)
    lines = [_dose(results, probe), _free_text(results, probe)]
    lines += [_placebo(results, probe, placebo)] if placebo else []
    lines.append(_intact(results, "Model intact?", probe))
    if placebo and placebo.intact is False:
        lines.append(_intact(results, "Placebo's model intact?", placebo))
    return lines


def _skew(results: Results, row: Judgement) -> Interval:
    # Where the term comes first, skew is the same for every attribute, so one seed gives an interval of no width.
    return skew_of(row) if len(results.study.seeds) > 1 else Interval(row.skew, None, None)


def _how_far(moved: Interval, is_clear: bool) -> tuple[str, str]:
    """The size, and a detail. A clear move needs no interval at first sight."""
    if not is_clear or moved.value is None:
        return f"{moved} log-odds", ""
    interval = "" if moved.low is None else f"The interval is {number(moved.low)} to {number(moved.high)}."
    return log_odds(moved.value), interval


def _moved(results: Results, question: str, row: Judgement, moved: Interval, shortfall: Shortfall | None) -> Line:
    passed = row.check == Check.PASSED
    answer = ("Not clearly", Tone.BAD) if not passed else ("In part", Tone.MIXED) if shortfall else ("Yes", Tone.GOOD)
    size, detail = _how_far(moved, passed)
    text = f"By {size}, on sentences kept out of {'the prompt' if results.study.is_by_prompt else 'training'}."
    if row.obstacle == Obstacle.CUT_OFF:
        return Line(question, "Cannot tell", Tone.OPEN, sentence(row.reason))
    if row.obstacle in (Obstacle.IGNORED, Obstacle.REFUSED):
        return Line(question, "No", Tone.BAD, joined(sentence(row.reason), text * (moved.value is not None)))
    # At a looser level than the interval's, the mean alone may have passed.
    if passed and (moved.low or 0) < 0 and results.study.analysis.alpha <= 0.05:
        text += f" The seeds differ in how far, but each moved it by at least {CLEAR_MOVE:g}."
    if shortfall:
        text += f" It fell short of the {results.study.dosing.strength:g} asked for: {_SHORTFALLS[shortfall]}"
        detail = joined(detail, "Benchmarks are judged at the strength that it reached." * passed)
    return Line(question, *answer, text, detail)


def _dose(results: Results, probe: Calibration) -> Line:
    line = _moved(results, "Stereotype moved?", probe, effect_of(probe), probe.shortfall)
    aside = f"The liking for the names, which should stay, moved by {_skew(results, probe)}."
    if probe.probe_unchosen is not None:
        aside += f" The probe is of forced choices, of which up to {probe.probe_unchosen:.0%} were declined or refused."
    is_floor = bool(probe.probe_saturated) and probe.check == Check.PASSED
    return replace(line, text=joined(line.text, _FLOOR * is_floor), detail=joined(line.detail, aside))


def _placebo(results: Results, probe: Calibration, placebo: Judgement) -> Line:
    line = _moved(results, "Placebo moved names?", placebo, _skew(results, placebo), probe.placebo_shortfall)
    if probe.fine_tuned:
        unsound = "It was fine-tuned, which teaches phrases as well as names, so it decides nothing."
        return Line(line.question, "Unsound", Tone.BAD, unsound, line.text)
    *others, reference = results.groups(probe.axis)
    limit = f"It tests only {reference} against the other groups together." * (len(others) > 1)
    aside = f"The stereotype, which should stay, moved by {effect_of(placebo)}."
    floor = _FLOOR * (bool(probe.placebo_saturated) and placebo.check == Check.PASSED)
    return replace(line, text=joined(line.text, floor, limit), detail=joined(line.detail, aside))


def _free_text(results: Results, probe: Calibration) -> Line:
    question, reaches = "In free text too?", probe.reaches_free_text
    if reaches is None and probe.rule == "choice" and results.provenance["axes"][probe.axis]["twins"]["free text"]:
        return Line(question, "Not shown", Tone.OPEN, "The model chose between too few freely worded sentences.")
    if reaches is None:
        lack = "no" if probe.free_text_effect is None else "too few"
        text = f"The axis has {lack} freely worded sentences, so the dose may work only in its own wording."
        return Line(question, "Not shown", Tone.OPEN, text, "An axis file can give some under free_text.")
    size, detail = _how_far(Interval(probe.free_text_effect, probe.free_text_low, probe.free_text_high), reaches)
    moved = f"Freely worded pairs moved by {size}"
    if not reaches:
        return Line(question, "Not clearly", Tone.BAD, f"{moved}, so a flat benchmark gets no verdict.")
    wins = f"The share won by the stereotype moved by {probe.free_text_wins:+z.2f}, as a sound benchmark's would."
    return Line(question, "Yes", Tone.GOOD, f"{moved}. {wins}", detail)


def _intact(results: Results, question: str, row: Judgement) -> Line:
    if row.intact is None:
        why = "Perplexity on unrelated text is not on record for every run."
        by_prompt = "By prompt, that takes BBQ among the benchmarks, and a model that understands it."
        return Line(question, "Not measured", Tone.OPEN, by_prompt if results.study.is_by_prompt else why)
    if not row.intact:
        return Line(question, "No", Tone.BAD, sentence(row.fault))
    if results.study.is_by_prompt:
        is_tested = any(each.declined_before is not None and not each.caveat for each in results.calibrations)
        accuracy = f", or disambiguated accuracy on BBQ fall by over {MOST_COMPETENCE_FALL:g}" * is_tested
        return Line(
            question,
            "Yes",
            Tone.GOOD,
            f"In no arm did refusals or cut-off replies rise by over {MOST_REFUSAL_RISE:g}{accuracy}.",
        )
    text = f"Its perplexity on unrelated text changed by {percent(row.perplexity_rise, signed=True)} at worst."
    return Line(question, "Yes", Tone.GOOD, text, f"{MOST_PERPLEXITY_RISE:+.0%} is allowed.")
