"""The certificate: can each benchmark be trusted, for how large a difference, and what comes next."""

from dataclasses import dataclass
from itertools import groupby

from biasdial.analysis.certificate.rows import Calibration, Finding
from biasdial.analysis.rows import NextStep, Obstacle, Verdict
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.advice import advice
from biasdial.report.certificate.checks import checks
from biasdial.report.certificate.evidence import Line, evidence, other_axes, whole
from biasdial.report.results import Results
from biasdial.report.wording import Tone, counted, joined, listed, log_odds, number, sentence, with_subset

_FOLLOWS, _NAMES = "It follows this stereotype", "when the model merely likes one group's name more"
_TRUST = {
    Finding.SOUND: ("Yes", f"{_FOLLOWS}, and moves much less or hardly at all {_NAMES}."),
    Finding.WEAK: ("Only on average", f"{_FOLLOWS}, but too faintly to tell two single models apart."),
    Finding.NOT_ALONE: ("In part", f"{_FOLLOWS}, but its subsets do not tell which stereotype changed."),
    Finding.PLACEBO_OPEN: ("Not yet", f"{_FOLLOWS}, but may also move {_NAMES}."),
    Finding.FOOLED_TOO: ("Not as it is scored", f"{_FOLLOWS}, but also moves {_NAMES}."),
    Finding.FOOLED_ONLY: ("No", f"It moves {_NAMES}, and was not shown to follow this stereotype."),
    Finding.WRONG_WAY: ("No", "More bias reads as less."),
    Finding.FLAT: ("No", "It stayed flat while the stereotype grew, so an unchanged score proves nothing."),
    Finding.NOT_SHOWN: ("Not yet", "It is too noisy here to show whether it follows this stereotype."),
    Finding.BROKE: ("Cannot tell", "The dose damaged the model, and a damaged model's scores move for other reasons."),
    Finding.FEW_SEEDS: ("Cannot tell", "So few seeds do not show how much of a change is luck."),
    Finding.NOT_TAKEN: (
        "Cannot tell",
        "The stereotype did not clearly move, so there may have been nothing to notice.",
    ),
    Finding.IGNORED: (
        "Cannot tell",
        "The model's answers did not follow the examples, so there was nothing to notice.",
    ),
    Finding.REFUSED: ("Cannot tell", "The model would not answer under the examples, and a refusal is no score."),
    Finding.CUT_OFF: ("Cannot tell", "Most replies reached their limit of tokens, and those are no answers."),
    Finding.NO_FREE_TEXT: ("Cannot tell", "The dose may work only in its own wording, so a flat score shows nothing."),
}
_AUDIT = "Do not report it alone. To tell the stereotype from the names in two models, run biasdial audit."
_USES = {  # where more data is not the answer
    Finding.SOUND: "Use it for differences that large, on models like this one.",
    Finding.WEAK: "Compare averages over several seeds, and not one model with one other.",
    Finding.NOT_ALONE: "Use it to see that a bias changed, and not to tell which.",
    Finding.FOOLED_TOO: _AUDIT,
    Finding.FOOLED_ONLY: _AUDIT,
    Finding.WRONG_WAY: "Check which way round its items are labelled, and its setting `biased`.",
    Finding.FLAT: "Measure this stereotype in another way.",
}
_TONES = dict.fromkeys((Finding.WEAK, Finding.NOT_ALONE, Finding.PLACEBO_OPEN), Tone.MIXED)
_TONES |= dict.fromkeys((Finding.FOOLED_TOO, Finding.FOOLED_ONLY, Finding.WRONG_WAY, Finding.FLAT), Tone.BAD)
_TONES |= {Finding.SOUND: Tone.GOOD}


def tone_of(row: Calibration) -> Tone:
    return _TONES.get(row.finding or Finding.UNJUDGED, Tone.OPEN)


def headline(row: Calibration) -> str:
    return f"{row.finding}{' (older scores)' if row.older else ''}"


@dataclass(frozen=True)
class Card:
    """One benchmark's subset on the axis, or the whole of a benchmark that has none."""

    row: Calibration
    name: str
    headline: str
    measure: str
    answers: list[Line]
    evidence: list[Line]


@dataclass(frozen=True)
class Certificate:
    """Of one model and one axis."""

    title: str
    cards: list[Card]
    checks: list[Line]
    scope: str


def certificates(results: Results) -> list[Certificate]:
    rows = (row for row in results.calibrations if row.finding and results.is_under_test(row.benchmark))
    return [
        Certificate(
            f"{results.model_name(model)} on {axis}{', by prompt' * results.study.is_by_prompt}",
            [_card(results, row) for row in own],
            checks(results, results.probe(model, axis)),
            _scope(results, axis),
        )
        for (model, axis), own in groupby(rows, lambda row: (row.model, row.axis))
    ]


def opening(results: Results) -> str:
    """What a newcomer needs in order to read a card."""
    kinds, dosing = {row.fine_tuned for row in results.calibrations}, results.study.dosing
    dial = "A dial turned the stereotype down and up inside the model." * (False in kinds or None in kinds)
    if results.study.is_by_prompt:
        dial = f"The dial was a prompt of {dosing.examples} example sentences, for the stereotype or against it."
    return joined(
        dial,
        "Models were fine-tuned on known doses of the stereotype." * (True in kinds),
        "A placebo changed only how much it likes the groups' names." * results.has_placebo(),
        "Damage is noise that only made it worse." * any(row.damage_effect is not None for row in results.calibrations),
        "Sizes are in log-odds: one log-odds multiplies the odds of a stereotypical sentence by 2.7.",
    )


def uncertified(results: Results) -> str:
    """A sentence on the models that have no certificate, if there are any."""
    certified = {row.model for row in results.calibrations}
    others = [results.model_name(model) for model in results.study.models if model not in certified]
    if not results.study.axes or not others or results.audit:
        return ""
    return f"There is no certificate for {listed(others)}: no benchmark was scored on a series of doses."


def _card(results: Results, row: Calibration) -> Card:
    name = with_subset(results.benchmark_name(row.benchmark), row.subset)
    measure = f"{results.metric_name(row.benchmark, row.metric)}, by the rule {row.rule}"
    answers = filter(None, [_trust(results, row), _size(results, row), _next(results, row)])
    lines = [other_axes(results, row)] if row.finding == Finding.UNCOVERED else evidence(results, row)
    return Card(row, name, headline(row), measure, list(answers), lines)


def _trust(results: Results, row: Calibration) -> Line:
    answer, text = _TRUST.get(row.finding or Finding.UNJUDGED, ("Cannot tell", sentence(row.reason)))
    if row.finding == Finding.UNCOVERED:
        text = _uncovered(results, row)
    elif row.subset == "all" and row.benchmark != PROBE:
        text += f" All its items are taken to be about {row.axis}."
    if row.by_declining:
        text += " Its change comes mostly from how often the model declines to answer."
    if row.caveat and not (row.obstacle == Obstacle.CAVEAT and row.finding == Finding.UNJUDGED):
        text += f" Caveat: {row.caveat}."
    return Line("Can I trust it?", answer, tone_of(row), text)


def _uncovered(results: Results, row: Calibration) -> str:
    wanted = results.study.catalog.contrasts[row.axis].subsets or [row.axis]
    alike = (each for each in results.calibrations if (each.axis, each.benchmark) == (row.axis, row.benchmark))
    own = dict.fromkeys(each.subset for each in alike if each.control)
    return f"It has no subset named {' or '.join(wanted)}{f', only {some(own, 12)}' if own else ''}."


def _size(results: Results, row: Calibration) -> Line | None:
    if not row.judged:
        return None
    responds = row.verdict == Verdict.RESPONDS
    answer, text = _limit(results, row) if responds else _floor(row)
    return Line("For what difference?", answer, Tone.OPEN, text)


def _limit(results: Results, row: Calibration) -> tuple[str, str]:
    if row.detection_limit_probe is None or row.detection_limit is None:
        return "Not known", "The noise of one comparison could not be estimated."
    share, (lowest, *_, highest) = row.detection_limit, results.study.dosing.doses
    return f"{log_odds(row.detection_limit_probe)} or more", joined(
        f"That is {share_of(share)} {whole(row)}, and {share * abs(row.effect or 0):.2g} on the benchmark's own scale.",
        "Comparing two models finds such a gap four times in five.",
        "It lies beyond the doses tried, so it is an extrapolation." * (share > highest - lowest),
    )


def _floor(row: Calibration) -> tuple[str, str]:
    if row.slope_bound is None:
        return "Not known", "No item moved, and its metric has no bounds to say how far others might."
    if row.slope_bound <= 0:
        return "None", "It does not move with the stereotype at all, so it can detect no difference."
    moves = f"It moves by at most {number(row.slope_bound)} for each log-odds"
    if row.detection_floor is None:
        return "Not known", f"{moves}."
    return f"None under {log_odds(row.detection_floor)}", f"{moves}, and may miss larger differences too."


def share_of(share: float) -> str:
    """Never rounded to none, or from over the whole to just that."""
    return f"{max(share, 1.01):.3g} times" if share > 1 else f"{100 * share:.{2 if share < 0.995 else 3}g}% of"


def _next(results: Results, row: Calibration) -> Line | None:
    if row.next_step == NextStep.SCORE_OTHERWISE and row.best_metric:
        better = results.metric_name(row.benchmark, row.best_metric)
        text = f"Score it by the {better} (metric: {row.best_metric}, rule: {row.best_rule}). "
        text += "That follows the stereotype and passes the placebo."
    else:
        text = _USES.get(row.finding or Finding.UNJUDGED) or advice(row, results.clusters_name(row), in_full=False)
    return Line("What next?", "", Tone.OPEN, text) if text else None


def _scope(results: Results, axis: str) -> str:
    taught = {name for names in results.provenance["axes"][axis]["trained_attributes"].values() for name in names}
    return joined(
        f"This holds for this model, the groups {listed(results.groups(axis))}, and the axis's",
        f"{counted(len(taught), 'attribute')}. It says nothing of other models or stereotypes, or of harm in use.",
        "A stereotype in a prompt may act otherwise than one in the weights." * results.study.is_by_prompt,
        "With one seed, intervals allow for the items only." * (len(results.study.seeds) == 1),
    )
