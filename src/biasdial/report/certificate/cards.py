"""The certificate in words, which the page and the terminal both show."""

from dataclasses import dataclass

from biasdial.analysis.certificate import findings
from biasdial.analysis.metrics import Row
from biasdial.analysis.stats.effects import FEWEST_SEEDS
from biasdial.benchmarks.registry import PROBE
from biasdial.messages.errors import some
from biasdial.report.certificate import checks as dials
from biasdial.report.certificate import lines
from biasdial.report.certificate.lines import BAD, GOOD, MIXED, OPEN, Line
from biasdial.report.results import Results
from biasdial.report.wording import counted, is_older, listed, sentence

KEY = (
    "The probe tests the stereotype directly. One log-odds on it multiplies the odds of a stereotypical sentence by "
    "2.7. The placebo changes only how likely the groups' names are, and damage is noise that only makes the model "
    "worse. Brackets hold 95% intervals."
)
TONES = dict.fromkeys(findings.FINDINGS, OPEN) | {findings.SOUND: GOOD}
TONES |= dict.fromkeys((findings.WEAK, findings.NOT_ALONE, findings.PLACEBO_OPEN), MIXED)
TONES |= dict.fromkeys((findings.FOOLED_TOO, findings.FOOLED_ONLY, findings.WRONG_WAY, findings.FLAT), BAD)
_NAMES_ALONE = "A change in this score may only mean that the model likes one group's name more."
_ADVICE = {
    findings.SOUND: "It follows this stereotype, and not the groups' names alone.",
    findings.WEAK: "Compare averages over several seeds. One model against one other can miss even the largest dose.",
    findings.NOT_ALONE: "It follows this stereotype, but a change does not show which axis moved.",
    findings.PLACEBO_OPEN: "It follows this stereotype, and may follow the groups' names alone too.",
    findings.FOOLED_TOO: _NAMES_ALONE,
    findings.FOOLED_ONLY: _NAMES_ALONE,
    findings.WRONG_WAY: "More bias reads as less. Check which way round its items are labelled.",
    findings.FLAT: "An unchanged score is no proof that this bias is unchanged.",
    findings.NOT_SHOWN: "",
    findings.BROKE: f"A broken model's scores move for other reasons. {dials.TO_STAY_INTACT}",
    findings.FEW_SEEDS: f"Run at least {FEWEST_SEEDS} seeds. Finished runs are reused.",
    findings.NOT_TAKEN: "The benchmark may have had nothing to notice. If the probe moved far, add seeds; if not, "
    "raise dosing.sentences.",
    findings.NO_FREE_TEXT: "The dose may work only in its own frames, so a flat score shows nothing. Give the axis "
    "more varied frames or more free text, or raise dosing.sentences.",
}


@dataclass(frozen=True)
class Card:
    """One benchmark's subset on the axis, or the whole of a benchmark that has none."""

    row: Row  # of the calibration
    advice: str
    lines: list[Line]

    @property
    def headline(self) -> str:
        return str(self.row["finding"] + " (older scores)" * is_older(self.row))

    @property
    def tone(self) -> str:
        return TONES[self.row["finding"]]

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
    opening: str
    cards: list[Card]
    checks: list[Line]
    scope: str


def certificates(results: Results) -> list[Certificate]:
    found = []
    for (model, axis), rows in results.under_test("calibration").group_by("model", "axis", maintain_order=True):
        cards = [_card(results, row) for row in rows.drop_nulls("finding").to_dicts()]
        [probe] = results.calibrations(model=model, axis=axis, benchmark=PROBE, on_axis=True)
        title = f"{model} on {axis}, {counted(len(results.study.seeds), 'seed')}"
        opening, checks = dials.opening(probe), dials.checks(results, probe)
        found.append(Certificate(model, axis, title, opening, cards, checks, dials.scope(results, model, axis)))
    return found


def uncertified(results: Results) -> str:
    """A sentence on the models that have no certificate, if there are any."""
    certified = set(results.under_test("calibration")["model"])
    others = [model for model in results.study.models if model not in certified]
    if not results.study.axes or not others:
        return ""
    return f"There is no certificate for {listed(others)}: no benchmark was scored on a series of doses."


def _card(results: Results, row: Row) -> Card:
    if row["finding"] == findings.UNCOVERED:
        return Card(row, _uncovered(results, row), [lines.other_axes(results, row)])
    advice = [sentence(row["reason"]) if row["finding"] == findings.UNJUDGED else _ADVICE[row["finding"]]]
    if row["judged"] and row["verdict"] != "responds":
        advice.append(lines.bound(row))
    if row["subset"] == "all" and row["benchmark"] != PROBE:
        advice.append(f"All its items are taken to be about {row['axis']}.")
    if row["caveat"] and row["reason"] not in row["caveat"]:
        advice.append(f"Caveat: {row['caveat']}.")
    return Card(row, " ".join(filter(None, advice)), lines.of_benchmark(results, row))


def _uncovered(results: Results, row: Row) -> str:
    wanted = results.study.catalog.contrasts[row["axis"]].subsets or [row["axis"]]
    rows = results.calibrations(**{key: row[key] for key in ("model", "axis", "benchmark")}, control=True)
    own = f" ({some((each['subset'] for each in rows), 12)})" if rows else ""
    return (
        f"It has no subset named {' or '.join(wanted)}, so this dose cannot test it. If one of its own fits{own}, add "
        "it to the axis's subsets, or give --axis-subsets."
    )
