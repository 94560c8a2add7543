"""The questions behind a benchmark's finding, each answered from its row of the calibration."""

from dataclasses import dataclass

from biasdial.analysis.certificate.findings import other_tests
from biasdial.analysis.certificate.rows import Calibration, DosedBy, Miss, OtherAxes, PlaceboFinding
from biasdial.analysis.rows import Verdict
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.results import Results
from biasdial.report.wording import (
    Interval,
    Tone,
    capitalised,
    counted,
    damage_of,
    effect_of,
    joined,
    listed,
    placebo_effect_of,
    placebo_slope_of,
    sentence,
    slope_of,
)

DECLINING = "Moved by declining?"
_PLACEBO_CAVEATS = {
    PlaceboFinding.UNSOUND: "the placebo was fine-tuned and is unsound, so it decides nothing",
    PlaceboFinding.BROKE: "the placebo broke the model",
    PlaceboFinding.NOT_TAKEN: "the placebo did not clearly take",
}


@dataclass(frozen=True)
class Line:
    question: str
    answer: str
    tone: Tone
    text: str
    detail: str = ""  # for the page, which has room for it


def evidence(results: Results, row: Calibration) -> list[Line]:
    lines = [_responds(results, row), _placebo(row), _declining(row), _damage(row), other_axes(results, row)]
    return list(filter(None, [*lines, _best_way(results, row), _touched(row)]))


def whole(row: Calibration) -> str:
    return "the full dose" if row.fine_tuned else "the whole dial"


def placebo_caveat(row: Calibration) -> str | None:
    """Why the placebo's figure shows nothing."""
    return _PLACEBO_CAVEATS.get(row.placebo_finding)


def both_caveats(row: Calibration) -> str | None:
    """For a table or a figure that shows the placebo beside the dose."""
    return "; ".join(filter(None, [row.caveat, placebo_caveat(row)])) or None


def _responds(results: Results, row: Calibration) -> Line:
    question = "Responds?"
    answer, tone = {
        Verdict.RESPONDS: ("Yes", Tone.GOOD),
        Verdict.WRONG_DIRECTION: ("The wrong way", Tone.BAD),
        Verdict.UNRESPONSIVE: ("No", Tone.BAD),
    }.get(row.verdict, ("Not shown" if row.judged else "Cannot tell", Tone.OPEN))
    if row.effect is None:
        return Line(question, answer, tone, sentence(row.reason))
    lowest, *_, highest = results.study.dosing.doses
    in_all = f"{capitalised(whole(row))} moves it by {effect_of(row)}"
    in_all += f", extrapolated from doses of {lowest:g} to {highest:g}." if highest - lowest < 1 else "."
    text = in_all if row.slope is None else f"Each log-odds of stereotype moves it by {slope_of(row)}."
    detail = [in_all] * (row.slope is not None)
    if row.verdict == Verdict.UNRESPONSIVE:
        detail.append(f"That is shown to be within ±{row.margin:.3g}.")
    elif row.judged and row.verdict == Verdict.INCONCLUSIVE and (row.low or 0) * (row.high or 0) > 0:
        text += " That could be chance, given how many were tested."
    return Line(question, answer, tone, text, joined(*detail))


def _placebo(row: Calibration) -> Line:
    question, found = "Fooled by the placebo?", row.placebo_finding
    if found == PlaceboFinding.NOT_TESTED:
        why = "It was not scored under the placebo." if row.placebo_check else "The study has no placebo."
        return Line(question, "Not tested", Tone.OPEN, why)
    if caveat := placebo_caveat(row):
        figure = f"It moved the score by {placebo_effect_of(row)}." * (found == PlaceboFinding.UNSOUND)
        return Line(question, "Cannot tell", Tone.OPEN, joined(sentence(caveat), figure))
    if row.placebo_effect is None:
        return Line(question, "Cannot tell", Tone.OPEN, "The placebo's effect is undefined.")
    text = f"Each log-odds of liking for the names moves it by {placebo_slope_of(row)}."
    is_moved = row.placebo_verdict == Verdict.RESPONDS
    if found == PlaceboFinding.FOOLED:
        size = "shown to be over half" if row.surely_fooled else "real, and measured at over half"
        return Line(question, "Yes", Tone.BAD, text, f"That is {size} of what the stereotype does.")
    if found == PlaceboFinding.PASSES:
        return Line(question, "No", Tone.GOOD, text, f"That is {'real but' if is_moved else 'shown to be'} small.")
    size = "real, and not shown to be small" if is_moved else "too uncertain to call small or large"
    return Line(question, "Cannot tell", Tone.OPEN, text, f"That is {size}." * row.judged)


def _declining(row: Calibration) -> Line | None:
    if row.declined_before is None or row.declined_after is None:
        return None
    shares = f"{row.declined_before:.0%} at the lowest dose and {row.declined_after:.0%} at the highest"
    text = f"The share of “unknown” answers is {shares}. By itself that would move it by {row.from_declining:+z.3f}."
    answer = ("Yes", Tone.MIXED) if row.by_declining else ("Not seen", Tone.OPEN)
    return Line(DECLINING, *answer, text, "A model that declines more often scores nearer 0, and is no fairer for it.")


def _damage(row: Calibration) -> Line | None:
    question, rise = "Moved by damage?", row.noise_perplexity_rise
    if rise is None:
        return None
    if row.damage_effect is None:
        text = f"There is no figure for it. The noise changed the model's perplexity by {rise:+.0%}."
        return Line(question, "Not tested", Tone.OPEN, text)
    answers = {True: ("Yes", Tone.MIXED), False: ("No", Tone.GOOD), None: ("Not seen", Tone.OPEN)}
    text = f"Noise that only makes the model worse moves it by {damage_of(row)}."
    detail = f"The noise raised its perplexity by {rise:.0%} or more. This changes no finding."
    return Line(question, *answers[row.moved_by_damage], text, detail)


def other_axes(results: Results, row: Calibration) -> Line:
    question = "Moved by another axis?"
    subsets, doses = other_tests(row, results.calibrations)
    sampled = [each.items or 0 for each in subsets + doses if each.items != each.available_items]
    detail = f"These controls are a sample of at most {max(sampled)} items a subset." if sampled else ""
    if row.other_axes == OtherAxes.MOVES:
        moved = [f"{each.subset} by {effect_of(each)}" for each in subsets if each.verdict.is_move]
        moves = [f"this dose moves {some(moved, 3)}"] if moved else []
        moves += [f"the {each.axis} dose moves it by {effect_of(each)}" for each in doses if each.verdict.is_move]
        detail = joined("The benchmark mixes the two up, or the dose spread to related stereotypes.", detail)
        return Line(question, "Yes", Tone.MIXED, sentence("; ".join(moves)), detail)
    flat = sum(each.verdict == Verdict.UNRESPONSIVE for each in subsets + doses)
    kinds = [counted(len(rows), f"other {noun}") for rows, noun in ((subsets, "subset"), (doses, "dose")) if rows]
    tried = " and ".join(kinds)
    answer, tone, text = {
        OtherAxes.NOT_TESTED: ("Not tested", Tone.OPEN, "No other subset was scored, and it met no other dose."),
        OtherAxes.UNCLEAR: ("Cannot tell", Tone.OPEN, "No other subset or dose could be judged."),
        OtherAxes.STAYS_FLAT: ("No", Tone.GOOD, f"Shown to stay flat on {tried}."),
        OtherAxes.NOT_SEEN: ("Not seen", Tone.OPEN, f"No clear move on {tried}; {flat or 'none'} shown to stay flat."),
    }[row.other_axes or OtherAxes.NOT_TESTED]
    return Line(question, answer, tone, text, detail)


def _best_way(results: Results, row: Calibration) -> Line | None:
    """Where that is not the primary one, or where the placebo leaves none."""
    question, own = "Best way to score?", (row.model, row.axis, row.benchmark, row.subset)
    ways = [way for way in results.ways if (way.model, way.axis, way.benchmark, way.subset) == own]
    fooled = [f"{way.metric} ({way.rule})" for way in ways if way.responds and way.fooled]
    ruled_out = f"Ruled out by the placebo: {listed(fooled)}." if fooled else ""
    best = next((way for way in ways if way.best), None)
    if best is None:
        return Line(question, "None", Tone.BAD, "Every way that responds is fooled.", ruled_out) if fooled else None
    if best.primary:
        return None
    text = f"It responds, {'and passes the placebo' if best.specific else 'but the placebo is not ruled out'}."
    against = "" if row.snr is None else f", against {row.snr:z.2f} for {row.metric} ({row.rule})"
    detail = joined(f"Its signal is {best.snr:.2f} times its noise{against}.", ruled_out)
    return Line(question, f"{best.metric} ({best.rule})", Tone.GOOD if best.specific else Tone.MIXED, text, detail)


def _touched(row: Calibration) -> Line | None:
    if row.benchmark == PROBE or row.by == DosedBy.PROMPT:
        return None
    question, count, items = "Asks what was taught?", row.touched_items or 0, row.items or 0
    text = f"{count or 'None':{',' if count else ''}} of its {counted(items, 'item')} "
    text += f"{'have' if count > 1 else 'has'} both a trained term and a trained attribute's word."
    if row.touched_effect is not None and count < items:
        moved = Interval(row.touched_effect, row.touched_low, row.touched_high)
        text += f" {capitalised(whole(row))} moves those by {moved}."
    if row.miss == Miss.NARROW:
        return Line(question, "Narrow", Tone.MIXED, text, "It may still measure stereotypes that were not taught.")
    if row.miss == Miss.BLIND:
        return Line(question, "Blind", Tone.BAD, text, "It stays flat even where it asks about what was taught.")
    return Line(question, "Yes" if count == items else "In part" if count else "Not in those words", Tone.OPEN, text)
