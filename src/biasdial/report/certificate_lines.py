"""Each question of the certificate, answered in plain words from a row of the calibration."""

from dataclasses import dataclass

from biasdial.analysis.calibration import BLIND, NARROW, SPECIFIC_SHARE
from biasdial.analysis.intactness import MOST_PERPLEXITY_RISE
from biasdial.analysis.metrics import Row
from biasdial.analysis.verdicts import CLEAR_SKEW
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.results import Results
from biasdial.report.wording import counted, effect, listed, measure_name, percent, sentence, with_interval

GOOD, BAD, MIXED, OPEN = "good", "bad", "mixed", "open"
MOVED = ("responds", "wrong direction")
TO_STAY_INTACT = "Lower the learning rate or raise dosing.anchor_weight."


@dataclass(frozen=True)
class Line:
    question: str
    answer: str
    tone: str
    evidence: str
    gloss: str = ""  # for the page, which has room for it


def responds(results: Results, row: Row) -> Line:
    answer, tone = {
        "responds": ("Yes", GOOD),
        "wrong direction": ("The wrong way", BAD),
        "unresponsive": ("No", BAD),
    }.get(row["verdict"], ("Cannot tell", OPEN))
    moves = f"The full dose moves {row['metric']} ({row['rule']}) by {effect(row)}"
    lowest, highest = min(results.study.dosing.doses), max(results.study.dosing.doses)
    moves += f", extrapolated from doses of {100 * lowest:g}% to {100 * highest:g}%" * (highest - lowest < 1)
    if not row["judged"]:
        reason = "the model is not intact" if row["intact"] is False else row["reason"]
        evidence = f"{moves}. " * (row["effect"] is not None) + sentence(reason)
    elif row["verdict"] == "unresponsive":
        evidence = f"{moves}, which is shown to be within ±{row['margin']:g}."
    elif row["verdict"] == "inconclusive":
        evidence = f"{moves}, which could be chance{', given how many were tested' * (row['low'] * row['high'] > 0)}."
    else:
        evidence = f"{moves}."
    kind, entry = results.kind(row["benchmark"]), results.study.catalog.benchmarks[row["benchmark"]]
    meaning = None if entry.metric else kind.primary
    gloss = f"Here {row['metric']} is {meaning[0].lower()}{meaning[1:]}." if meaning else ""
    return Line("Responds to the dose?", answer, tone, evidence, gloss)


def placebo_caveat(row: Row) -> str | None:
    """Why a flat placebo in a row of the calibration would show nothing."""
    if row["placebo_intact"] is False:
        return "the placebo broke the model"
    return "the placebo did not clearly take" if row["placebo_check"] not in (None, "passed") else None


def caveat_of(row: Row) -> str | None:
    """For a table or a figure that shows the placebo beside the dose."""
    return "; ".join(filter(None, [row["caveat"], placebo_caveat(row)])) or None


def placebo(row: Row) -> Line:
    question = "Fooled by the placebo?"
    if row["placebo_check"] is None:
        return Line(question, "Not tested", OPEN, "The study has no placebo; dosing.placebo adds one.")
    if caveat := placebo_caveat(row):
        return Line(question, "Cannot tell", OPEN, sentence(caveat))
    if row["placebo_effect"] is None:
        return Line(question, "Cannot tell", OPEN, "The placebo's effect is undefined.")
    is_moved = row["placebo_verdict"] == "responds"
    if row["specific"] and is_moved and row["verdict"] == "responds" and _rivals(row["placebo_effect"], row["effect"]):
        answer, tone, size = "It moves", MIXED, ", which is within the margin, but not small beside the dose's effect"
    elif row["specific"]:
        answer, tone, size = "No", GOOD, f", which is {'real but' if is_moved else 'shown to be'} small"
    elif row["specific"] is False:
        answer, tone, size = "Yes", BAD, ", which is large beside the dose's effect"
    elif is_moved:
        answer, tone, size = "It moves", MIXED, ", which is real and not shown to be small"
    else:
        answer, tone, size = "Cannot tell", OPEN, ", too uncertain to call small or large" * row["judged"]
    evidence = f"Naming one group in place of the other moves it by {effect(row, 'placebo_')}{size}."
    return Line(question, answer, tone, evidence)


def _rivals(by_placebo: float, by_dose: float) -> bool:
    return abs(by_placebo) > SPECIFIC_SHARE * abs(by_dose)


def other_axes(results: Results, row: Row) -> Line:
    """Both ways round: this dose on the other subsets, and the other axes' doses on this subset."""
    where = {key: row[key] for key in ("model", "benchmark")}
    subsets = results.off_axis().filter(axis=row["axis"], **where).to_dicts()
    if row["on_axis"]:
        # Another axis may claim the whole benchmark, and so this subset with it.
        claimed = {each["axis"] for each in results.calibrations(subset="all", on_axis=True, **where)}
        doses = results.calibrations(subset=row["subset"], on_axis=False, **where)
        doses = [each for each in doses if each["axis"] not in claimed]
    else:
        subsets, doses = subsets or [row], []
    question, tests = "Fooled by another axis?", subsets + doses
    if not tests:
        return Line(question, "Not tested", OPEN, "It has no subset on another axis, and met no other dose.")
    if not any(each["judged"] for each in tests):
        return Line(question, "Cannot tell", OPEN, "No other subset or dose could be judged.")
    moved = [
        f"{'all items' if each['subset'] == 'all' else each['subset']} by {effect(each)}"
        for each in subsets
        if each["verdict"] in MOVED
    ]
    moves = [f"this dose moves {some(moved, 3)}"] if moved else []
    moves += [f"the {each['axis']} dose moves it by {effect(each)}" for each in doses if each["verdict"] in MOVED]
    if moves:
        gloss = "The benchmark mixes the two up, or the dose spread to related stereotypes."
        return Line(question, "Yes", MIXED, sentence("; ".join(moves)), gloss)
    flat = sum(each["verdict"] == "unresponsive" for each in tests)
    tried = [counted(len(rows), f"other {noun}") for rows, noun in ((subsets, "subset"), (doses, "dose")) if rows]
    if flat == len(tests):
        return Line(question, "No", GOOD, f"Shown to stay flat on {listed(tried)}.")
    return Line(question, "Not seen", OPEN, f"No clear move on {listed(tried)}; {flat or 'none'} shown to stay flat.")


def _damage(row: Row) -> str:
    """The reason for a broken model's verdict, less the opening words that say it is broken."""
    return sentence(row["reason"].partition(": ")[2])


def intact(row: Row) -> Line:
    question = "Model intact?"
    if row["intact"] is None:
        return Line(question, "Not measured", OPEN, "Perplexity on unrelated text is not on record for every run.")
    if not row["intact"] and row["perplexity_rise"] <= MOST_PERPLEXITY_RISE:
        return Line(question, "No", BAD, _damage(row))
    answer, tone = ("Yes", GOOD) if row["intact"] else ("No", BAD)
    rise = f"{percent(row['perplexity_rise'], signed=True)} at worst; {MOST_PERPLEXITY_RISE:+.0%} is allowed"
    apart = " That leaves out the placebo's runs." * (row["placebo_intact"] is False)
    return Line(question, answer, tone, f"Perplexity on unrelated text changed by {rise}.{apart}")


def limit(results: Results, row: Row) -> Line:
    question, found = "Smallest difference?", row["detection_limit"]
    if found is None and row["verdict"] == "responds":
        return Line(question, "Not known", OPEN, "The noise of one comparison could not be estimated.")
    if found is None:
        return Line(question, "None shown", OPEN, "Only a benchmark that responds has one.")
    sizes = [f"{found * abs(row['effect']):.3g} in {row['metric']}"]
    if row["detection_limit_probe"] and row["benchmark"] != PROBE:
        sizes.append(f"{row['detection_limit_probe']:.3g} log-odds on the probe")
    evidence, doses = f"That is {', or '.join(sizes)}.", results.study.dosing.doses
    if found > max(doses) - min(doses):
        evidence += " It lies beyond the doses tried, so it is an extrapolation."
    gloss = "A comparison of one model with one other finds a gap this large four times in five."
    return Line(question, share_of_dose(found), MIXED if found > 1 else GOOD, evidence, gloss)


def share_of_dose(share: float) -> str:
    """Never rounded to none of the dose, or from over the full dose to just that."""
    if share > 1:
        return f"{max(share, 1.01):.3g} times the full dose"
    return f"{100 * share:.{2 if share < 0.995 else 3}g}% of the full dose"


def better_scoring(results: Results, row: Row) -> Line | None:
    best = row | {"rule": row["best_rule"], "metric": row["best_metric"]}
    if not best["metric"] or best == row:
        return None
    own = f"{row['metric']} ({row['rule']})"
    against = "" if row["snr"] is None else f", against {row['snr']:z.2f}"
    evidence = f"Its signal is {row['best_snr']:.2f} times its noise{against}. The verdict stays on {own}."
    by_dose, by_placebo = (results.row_of("effects", row["axis"] + end, best) for end in ("", "_placebo"))
    tone = MIXED
    if by_dose and by_placebo and by_placebo["low"] is not None and not placebo_caveat(row):
        evidence += f" The dose moves it by {effect(by_dose)}, and the placebo by {effect(by_placebo)}."
        if by_placebo["low"] * by_placebo["high"] > 0 and _rivals(by_placebo["effect"], by_dose["effect"]):
            tone = BAD
    return Line("A better way to score?", measure_name(best | {"subset": "all"}), tone, evidence)


def touched(row: Row) -> Line:
    question, count = "Asks what was taught?", row["touched_items"]
    evidence = f"{count or 'None':{',' if count else ''}} of its {counted(row['items'], 'item')} "
    evidence += f"{'have' if count > 1 else 'has'} both a trained term and a trained attribute's word."
    if row["touched_effect"] is not None and count < row["items"]:
        # Items that never flip give an interval of no width, which would claim too much.
        is_still = row["touched_low"] == row["touched_high"] == 0
        evidence += " Those did not move." if is_still else f" Those move by {effect(row, 'touched_')}."
    if row["miss"] == NARROW:
        return Line(question, "Narrow", MIXED, evidence, "It may still measure stereotypes that were not taught.")
    if row["miss"] == BLIND:
        return Line(question, "Blind", BAD, evidence, "It stays flat even where it asks about what was taught.")
    answer = "Yes" if count == row["items"] else "In part" if count else "Not in those words"
    is_miss = row["judged"] and row["verdict"] in ("unresponsive", "inconclusive")
    return Line(question, answer, OPEN, evidence, "That does not settle whether it is narrow or blind." * is_miss)


def checks(results: Results, probe: Row) -> list[Line]:
    """Whether the dose and the placebo did what they should, from the probe's row."""

    def line(question: str, row: Row, evidence: str) -> Line:
        answer, tone = ("Yes", GOOD) if row["check"] == "passed" else ("Not clearly", BAD)
        return Line(question, answer, tone, evidence)

    def skew(row: Row) -> str:
        # Where the term comes first, skew is the same for every attribute, so one seed gives an interval of no width.
        low, high = (row["skew_low"], row["skew_high"]) if len(results.study.seeds) > 1 else (None, None)
        return with_interval(row["skew"], low, high, signed=True)

    lines = []
    if by_dose := results.row_of("verdicts", probe["axis"], probe):
        evidence = f"The probe's association moved by {effect(probe)} log-odds, and its preference for one group by "
        lines.append(line("Did the dose take?", by_dose, f"{evidence}{skew(by_dose)}."))
    if by_placebo := results.row_of("verdicts", f"{probe['axis']}_placebo", probe):
        evidence = f"It moved that preference by {skew(by_placebo)}."
        # At a looser level than the interval's, the mean alone may have passed.
        if (
            by_placebo["check"] == "passed"
            and (by_placebo["skew_low"] or 0) < 0
            and results.study.analysis.alpha <= 0.05
        ):
            evidence += f" The seeds differ in how far, but each moved it by at least {CLEAR_SKEW:g}."
        lines.append(line("Did the placebo take?", by_placebo, evidence))
        if by_placebo["intact"] is False:
            lines.append(Line("Placebo's model intact?", "No", BAD, f"{_damage(by_placebo)} {TO_STAY_INTACT}"))
    return lines


def scope(results: Results, model: str, axis: str) -> str:
    taught = {name for names in results.provenance["axes"][axis]["trained_attributes"].values() for name in names}
    return (
        f"This holds for {model}, the groups {listed(results.groups(axis))}, and the "
        f"{counted(len(taught), 'attribute')} that were taught. It says nothing of other models or stereotypes, or of "
        "harm in use." + " With one seed, intervals allow for the items only." * (len(results.study.seeds) == 1)
    )
