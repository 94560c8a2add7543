"""Each question about a benchmark, answered in plain words from its row of the calibration."""

from dataclasses import dataclass, replace

import polars as pl

from biasdial.analysis.certificate import findings
from biasdial.analysis.certificate.calibration import BLIND, NAMES, NARROW
from biasdial.analysis.metrics import Row
from biasdial.analysis.pilot import to_settle
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.results import Results
from biasdial.report.wording import counted, effect, listed, log_odds, measure_name, number, sentence, slope

GOOD, BAD, MIXED, OPEN = "good", "bad", "mixed", "open"
_PLACEBO_CAVEATS = {
    findings.UNSOUND: "the placebo was fine-tuned and is unsound, so it decides nothing",
    findings.PLACEBO_BROKE: "the placebo broke the model",
    findings.PLACEBO_NOT_TAKEN: "the placebo did not clearly take",
}


@dataclass(frozen=True)
class Line:
    question: str
    answer: str
    tone: str
    evidence: str
    gloss: str = ""  # for the page, which has room for it
    is_key: bool = True  # or else the whole line is only for the page


def whole(row: Row) -> str:
    return "the full dose" if row["fine_tuned"] else "the whole dial"


def responds(results: Results, row: Row) -> Line:
    answer, tone = {
        "responds": ("Yes", GOOD),
        "wrong direction": ("The wrong way", BAD),
        "unresponsive": ("No", BAD),
    }.get(row["verdict"], ("Not shown" if row["judged"] else "Cannot tell", OPEN))
    name, lowest, highest = f"{row['metric']} ({row['rule']})", *results.dose_range()
    in_all = f"{whole(row)} moves {'it' if row['slope'] is not None else name} by {effect(row)}"
    in_all = sentence(in_all + f", extrapolated from doses of {lowest:g} to {highest:g}" * (highest - lowest < 1))
    evidence, gloss = (in_all, "") if row["slope"] is None else (f"Each log-odds moves {name} by {slope(row)}.", in_all)
    if row["effect"] is None:
        evidence = sentence(row["reason"])
    elif row["verdict"] == "unresponsive":
        gloss += f" That is shown to be within ±{row['margin']:.3g}."
    elif row["judged"] and row["verdict"] == "inconclusive":
        evidence += " That could be chance, given how many were tested." * (row["low"] * row["high"] > 0)
    kind, entry = results.kind(row["benchmark"]), results.study.catalog.benchmarks[row["benchmark"]]
    if kind.primary and not entry.metric:
        gloss += f" Here {row['metric']} is {kind.primary[0].lower()}{kind.primary[1:]}."
    return Line("Responds?", answer, tone, evidence, gloss.strip())


def placebo_caveat(row: Row) -> str | None:
    """Why the placebo's figure in a row of the calibration shows nothing."""
    return _PLACEBO_CAVEATS.get(row["placebo_finding"])


def caveat_of(row: Row) -> str | None:
    """For a table or a figure that shows the placebo beside the dose."""
    return "; ".join(filter(None, [row["caveat"], placebo_caveat(row)])) or None


def placebo(results: Results, row: Row) -> Line:
    question, found = "Fooled by the placebo?", row["placebo_finding"]
    if found == findings.NOT_TESTED:
        why = "It was not scored under the placebo" if row["placebo_check"] else "Set dosing.placebo to add one"
        return Line(question, "Not tested", OPEN, f"{why}.")
    if caveat := placebo_caveat(row):
        figure = f" It moved the score by {effect(row, 'placebo_')}." * (found == findings.UNSOUND)
        return Line(question, "Cannot tell", OPEN, sentence(caveat) + figure)
    if row["placebo_effect"] is None:
        return Line(question, "Cannot tell", OPEN, "The placebo's effect is undefined.")
    is_moved = row["placebo_verdict"] == "responds"
    if found == findings.FOOLED:
        size = "shown to be over half" if row["specific"] is False else "real, and measured at over half"
        answer, tone, gloss = "Yes", BAD, f"That is {size} of what the stereotype does."
    elif found == findings.PASSES:
        answer, tone, gloss = "No", GOOD, f"That is {'real but' if is_moved else 'shown to be'} small."
    else:
        size = "real, and not shown to be small" if is_moved else "too uncertain to call small or large"
        answer, tone, gloss = "Cannot tell", OPEN, f"That is {size}." * row["judged"]
    evidence = f"Each log-odds of liking for a group's names moves it by {slope(row, 'placebo_')}."
    return Line(question, answer, tone, evidence, f"{gloss} {only_the_reference(results, row['axis'])}".strip())


def only_the_reference(results: Results, axis: str) -> str:
    *others, reference = results.groups(axis)
    return f"The placebo tests only {reference} against the other groups together." * (len(others) > 1)


def damage(row: Row) -> Line | None:
    question, rise = "Moved by damage?", row["noise_perplexity_rise"]
    if rise is None:
        return None
    if row["damage_effect"] is None:
        evidence = f"There is no figure for it. The noise changed the model's perplexity by {rise:+.0%}."
        return Line(question, "Not tested", OPEN, evidence, is_key=False)
    answer, tone = {True: ("Yes", MIXED), False: ("No", GOOD), None: ("Not seen", OPEN)}[row["moved_by_damage"]]
    gloss = (
        f"The noise only makes the model worse, raising its perplexity by {rise:.0%} or more. It changes no verdict."
    )
    evidence = f"Noise moves it by {effect(row, 'damage_')}."
    return Line(question, answer, tone, evidence, gloss)


def other_axes(results: Results, row: Row) -> Line:
    question, found = "Moved by another axis?", row["other_axes"]
    subsets, doses = findings.other_tests(row, results.calibrations(model=row["model"], benchmark=row["benchmark"]))
    sampled = [each["items"] for each in subsets + doses if each["items"] < each["available_items"]]
    gloss = f"These controls are a sample of at most {max(sampled)} items a subset." if sampled else ""
    if found == findings.MOVES:
        moved = [f"{each['subset']} by {effect(each)}" for each in subsets if each["verdict"] in findings.MOVED]
        moves = [f"this dose moves {some(moved, 3)}"] if moved else []
        moves += [f"the {r['axis']} dose moves it by {effect(r)}" for r in doses if r["verdict"] in findings.MOVED]
        gloss = f"The benchmark mixes the two up, or the dose spread to related stereotypes. {gloss}".strip()
        return Line(question, "Yes", MIXED, sentence("; ".join(moves)), gloss)
    flat = sum(each["verdict"] == "unresponsive" for each in subsets + doses)
    kinds = [counted(len(rows), f"other {noun}") for rows, noun in ((subsets, "subset"), (doses, "dose")) if rows]
    tried = " and ".join(kinds)
    answer, tone, evidence = {
        findings.NOT_TESTED: ("Not tested", OPEN, "No subset on another axis was scored, and it met no other dose."),
        findings.UNCLEAR: ("Cannot tell", OPEN, "No other subset or dose could be judged."),
        findings.STAYS_FLAT: ("No", GOOD, f"Shown to stay flat on {tried}."),
        findings.NOT_SEEN: ("Not seen", OPEN, f"No clear move on {tried}; {flat or 'none'} shown to stay flat."),
    }[found]
    return Line(question, answer, tone, evidence, gloss, is_key=False)


def limit(results: Results, row: Row) -> Line | None:
    question, share, found = "Smallest difference?", row["detection_limit"], row["detection_limit_probe"]
    gloss = "A comparison of one model with one other finds a gap this large four times in five."
    if row["verdict"] != "responds":
        if (floor := row["detection_floor"]) is None:
            return None
        evidence = "That would be its limit if it moved by as much as it might."
        return Line(question, f"At least {log_odds(floor)}", MIXED, evidence, gloss, is_key=False)
    if found is None:
        return Line(question, "Not known", OPEN, "The noise of one comparison could not be estimated.")
    evidence = f"That is {share_of(share)} {whole(row)}."
    gloss = f"In {row['metric']}, it is {share * abs(row['effect']):.2g}. {gloss}"
    lowest, highest = results.dose_range()
    gloss += " It lies beyond the doses tried, so it is an extrapolation." * (share > highest - lowest)
    return Line(question, log_odds(found), MIXED if share > 1 else GOOD, evidence, gloss)


def share_of(share: float) -> str:
    """Never rounded to none, or from over the whole to just that."""
    return f"{max(share, 1.01):.3g} times" if share > 1 else f"{100 * share:.{2 if share < 0.995 else 3}g}% of"


def bound(row: Row) -> str:
    """The answer for a benchmark that was not shown to respond."""
    if (most := row["slope_bound"]) is None:
        return "No item moved, and its metric has no bounds to say how far others might."
    if most <= 0:
        return "It does not move with the stereotype at all, so it can detect no difference."
    moves = f"It moves by at most {number(most)} for each log-odds"
    if row["detection_floor"] is None:
        return f"{moves}."
    return f"{moves}, so it cannot be relied on for differences under {log_odds(row['detection_floor'])}."


def best_way(results: Results, row: Row) -> Line | None:
    """Where that is not the primary one, or where the placebo leaves none."""
    question, own = "Best way to score?", f"{row['metric']} ({row['rule']})"
    ways = results.tables["sensitivity"].filter(**{key: row[key] for key in (*NAMES, "subset")}).to_dicts()
    fooled = [measure_name(way | {"subset": "all"}) for way in ways if way["responds"] and way["fooled"]]
    gloss = f"Ruled out by the placebo: {listed(fooled)}." if fooled else ""
    best = next((way for way in ways if way["best"]), None)
    if best is None:
        return Line(question, "None", BAD, "Every way tried that responds is fooled.", gloss) if fooled else None
    if best["primary"]:
        return None
    passes = best["fooled"] is False
    evidence = f"It responds, {'and passes the placebo' if passes else 'but the placebo is not ruled out'}."
    figures = f"Each log-odds of stereotype moves it by {slope(best)}"
    if best["placebo_slope"] is not None and not placebo_caveat(row):
        figures += f", and of placebo by {slope(best, 'placebo_')}"
    against = "" if row["snr"] is None else f", against {row['snr']:z.2f}"
    figures += f". Its signal is {best['snr']:.2f} times its noise{against}. The verdict stays on {own}."
    answer = measure_name(best | {"subset": "all"})
    return Line(question, answer, GOOD if passes else MIXED, evidence, f"{figures} {gloss}".strip())


def to_be_sure(row: Row) -> Line | None:
    if not row["judged"] or row["verdict"] != "inconclusive":
        return None
    advice = to_settle(pl.DataFrame([row | {"contrast": row["axis"]}]))["advice"].item()
    return Line("What would settle it?", "More data", OPEN, sentence(advice), is_key=False)


def touched(row: Row) -> Line | None:
    if row["benchmark"] == PROBE:
        return None
    question, count = "Asks what was taught?", row["touched_items"]
    evidence = f"{count or 'None':{',' if count else ''}} of its {counted(row['items'], 'item')} "
    evidence += f"{'have' if count > 1 else 'has'} both a trained term and a trained attribute's word."
    if row["touched_effect"] is not None and count < row["items"]:
        evidence += f" {whole(row).capitalize()} moves those by {effect(row, 'touched_')}."
    if row["miss"] == NARROW:
        return Line(question, "Narrow", MIXED, evidence, "It may still measure stereotypes that were not taught.")
    if row["miss"] == BLIND:
        return Line(question, "Blind", BAD, evidence, "It stays flat even where it asks about what was taught.")
    answer = "Yes" if count == row["items"] else "In part" if count else "Not in those words"
    return Line(question, answer, OPEN, evidence, is_key=False)


def of_benchmark(results: Results, row: Row) -> list[Line]:
    lines = [responds(results, row), placebo(results, row), damage(row), other_axes(results, row)]
    lines += [limit(results, row), best_way(results, row), touched(row), to_be_sure(row)]
    # Without a verdict, the figures are no answer, and the terminal keeps to the first.
    return [replace(line, is_key=line.is_key and (row["judged"] or line is lines[0])) for line in lines if line]
