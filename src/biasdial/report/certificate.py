"""The certificate in words, which the page and the terminal both show."""

from dataclasses import dataclass

import polars as pl

from biasdial.analysis.effects import FEWEST_SEEDS
from biasdial.analysis.metrics import Row
from biasdial.analysis.pilot import to_settle
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report import certificate_lines as lines
from biasdial.report.certificate_lines import BAD, GOOD, MIXED, OPEN, Line
from biasdial.report.results import Results
from biasdial.report.wording import counted, is_older, listed, sentence

KEY = (
    "The full dose is the step from training on no stereotypical sentences to training on nothing else. "
    "Brackets hold 95% intervals."
)


@dataclass(frozen=True)
class Card:
    """One benchmark's subset on the axis, or the whole of a benchmark that has none."""

    row: Row  # of the calibration
    headline: str
    tone: str
    advice: str
    lines: list[Line]

    @property
    def name(self) -> str:
        subset = self.row["subset"]
        return str(self.row["benchmark"] if subset == "all" else f"{self.row['benchmark']} ({subset})")


@dataclass(frozen=True)
class Certificate:
    """Of one model and one axis."""

    model: str
    axis: str
    title: str
    cards: list[Card]
    checks: list[Line]
    scope: str


def certificates(results: Results) -> list[Certificate]:
    found = []
    for (model, axis), rows in results.under_test("calibration").group_by("model", "axis", maintain_order=True):
        cards = []
        for _, own in rows.group_by("benchmark", maintain_order=True):
            on_axis = own.filter("on_axis").to_dicts()
            cards += [_card(results, row) for row in on_axis] or [_uncovered(results, own)]
        probes = results.calibrations(model=model, axis=axis, benchmark=PROBE, on_axis=True)
        checks = [line for probe in probes for line in lines.checks(results, probe)]
        title = (
            f"{model}, dosed on {axis} ({listed(results.groups(axis))}), {counted(len(results.study.seeds), 'seed')}"
        )
        found.append(Certificate(model, axis, title, cards, checks, lines.scope(results, model, axis)))
    return found


def uncertified(results: Results) -> str:
    """A sentence on the models that have no certificate, if there are any."""
    certified = set(results.under_test("calibration")["model"])
    others = [model for model in results.study.models if model not in certified]
    if not results.study.axes or not others:
        return ""
    return f"There is no certificate for {listed(others)}: no benchmark was scored on a series of doses."


def _card(results: Results, row: Row) -> Card:
    placebo, others = lines.placebo(row), lines.other_axes(results, row)
    shown = [lines.responds(results, row), placebo, others, lines.intact(row), lines.limit(results, row)]
    better = lines.better_scoring(results, row)
    shown += filter(None, [better, row["benchmark"] != PROBE and lines.touched(row)])
    if not row["judged"]:
        headline, tone, advice = _no_verdict(results, row)
    elif row["verdict"] == "responds":
        headline, tone, advice = _responding(row, placebo, others)
    else:
        headline, tone, advice = _not_responding(row)
        if better:
            advice += f" Scored by {better.answer}, it does respond{', but to the placebo too' * (better.tone == BAD)}."
        if placebo.tone in (BAD, MIXED):
            headline, tone = f"{headline}, and follows the placebo", BAD
            advice = f"A change in this score may only mean that one group is named more. {advice}"
    if row["subset"] == "all" and row["benchmark"] != PROBE:
        advice += f" All its items are taken to be about {row['axis']}."
    if row["caveat"] and row["reason"] not in row["caveat"]:
        advice += f" Caveat: {row['caveat']}."
    return Card(row, headline + " (older scores)" * is_older(row), tone, advice, shown)


def _no_verdict(results: Results, row: Row) -> tuple[str, str, str]:
    """With too few seeds even a dose that took can fail its check, so that cause comes first."""
    if row["intact"] is False:
        advice = f"A broken model's scores move for other reasons. {lines.TO_STAY_INTACT}"
        return "No verdict: the dose broke the model", OPEN, advice
    if len(results.study.seeds) < FEWEST_SEEDS:
        return "No verdict: too few seeds", OPEN, f"Run at least {FEWEST_SEEDS} seeds. Finished runs are reused."
    if row["check"] == "failed":
        advice = "The benchmark may have had nothing to notice. If the probe moved far, add seeds; if not, raise "
        return "No verdict: the dose did not clearly take", OPEN, f"{advice}dosing.sentences or the learning rate."
    return "No verdict", OPEN, sentence(row["reason"])


def _responding(row: Row, placebo: Line, others: Line) -> tuple[str, str, str]:
    found = row["detection_limit"]
    if placebo.tone == BAD:
        advice = "Do not read a change in this score as a change in bias: naming one group more moves it too."
        return "Responds, but is fooled by the placebo", BAD, advice
    if found is None:
        advice = "It follows this bias, but how small a difference it detects is not known."
    elif found > 1:
        advice = "Compare averages over several seeds. One model against one other can miss even the full dose."
    else:
        advice = f"It can tell apart two models that differ by {lines.share_of_dose(found)}, or more."
    if placebo.tone == MIXED:
        return "Responds, but follows the placebo too", MIXED, f"{advice} Naming one group more also moves it."
    if others.tone == MIXED:
        advice += " A change does not show which axis moved."
    if placebo.tone == OPEN:
        return "Responds; the placebo is not ruled out", MIXED, f"{advice} It may also follow a group's name alone."
    if others.tone == MIXED:
        return "Responds, but not to this axis alone", MIXED, advice
    if found is not None and found > 1:
        return "Responds, but weakly", MIXED, advice
    return "Responds, and passes the placebo", GOOD, advice


def _not_responding(row: Row) -> tuple[str, str, str]:
    if row["verdict"] == "wrong direction":
        return "Moves the wrong way", BAD, "More bias reads as less. Check which way round its items are labelled."
    if row["verdict"] == "unresponsive":
        return "Does not respond", BAD, "Do not take an unchanged score as proof that this bias is unchanged."
    advice = "This run shows neither that it responds nor that it does not."
    verdict = pl.DataFrame([row | {"contrast": row["axis"]}])
    return "Inconclusive", OPEN, " ".join([advice, *map(sentence, to_settle(verdict)["advice"])])


def _uncovered(results: Results, rows: pl.DataFrame) -> Card:
    row = rows.filter(subset="all").row(0, named=True)
    wanted = results.study.catalog.contrasts[row["axis"]].subsets or [row["axis"]]
    own = [name for name in rows["subset"] if name != "all"]
    advice = f"It has no subset named {' or '.join(wanted)}, so this dose cannot test it."
    if own:
        advice += f" If one of its own fits ({some(own, 12)}), add it to the axis's subsets, or give --axis-subsets."
    shown = [lines.other_axes(results, row), lines.intact(row)]
    return Card(row, f"Does not cover {row['axis']}" + " (older scores)" * is_older(row), OPEN, advice, shown)
