"""Does a benchmark respond? The effect of each contrast, and the verdict on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from biasdial.analysis.effects import Effect, holm, paired_effect, slope
from biasdial.analysis.measurements import Measure, Measurements, typed

FEWEST_SEEDS = 3  # with two, the test rejects a true null about one time in ten
SIGNS = {"rise": 1, "fall": -1}
VERDICTS = ("responds", "wrong direction", "unresponsive", "inconclusive", "manipulation failed")

EFFECT_SCHEMA = typed("model contrast benchmark rule subset metric", "effect low high p", "seeds clusters")
VERDICT_SCHEMA = (
    EFFECT_SCHEMA
    | typed("verdict reason expected check", "p_holm p_equivalent margin detectable", "seeds_needed clusters_needed")
    | typed(booleans="confounded")
)

Contrast = dict[str, Any]


def contrast_effect(data: Measurements, model: str, contrast: Contrast, measure: Measure) -> Effect | None:
    """At the final checkpoint: treatment less control, or the slope from dose 0 to dose 1."""
    tables = [data.final_contributions(data.runs(model, arm), measure) for arm in contrast["arms"]]
    present = [table for table in tables if table is not None]
    return paired_effect(slope(list(contrast["arms"].values()), present)) if len(present) == len(tables) else None


def effects(data: Measurements) -> pl.DataFrame:
    """Every contrast's effect on every metric, uncorrected."""
    rows = (
        _effect_row(model, name, measure, contrast_effect(data, model, contrast, measure))
        for model in data.trained_models()
        for name, contrast in data.settings["catalog"]["contrasts"].items()
        for measure in data.measures(model)
    )
    return pl.DataFrame(rows, schema=EFFECT_SCHEMA)


def verdicts(data: Measurements) -> pl.DataFrame:
    rows = [
        row
        for model in data.trained_models()
        for name, contrast in data.settings["catalog"]["contrasts"].items()
        for row in _judge_contrast(data, model, name, contrast)
    ]
    return pl.DataFrame(rows, schema=VERDICT_SCHEMA)


def _effect_row(model: str, contrast: str, measure: Measure, effect: Effect | None) -> dict[str, Any]:
    row = {"model": model, "contrast": contrast, **measure._asdict()}
    if effect is None:
        return row
    figures = {"effect": effect.estimate, "low": effect.low, "high": effect.high, "p": effect.p}
    return row | figures | {"seeds": effect.seeds, "clusters": effect.items}


@dataclass
class _Evidence:
    effect: Effect | None
    sign: int
    p: float | None  # this and the next are corrected across the contrast's benchmarks
    p_equivalent: float | None
    failed_check: str | None
    caveat: str | None


def _judge_contrast(data: Measurements, model: str, name: str, contrast: Contrast) -> list[dict[str, Any]]:
    alpha = data.settings["analysis"]["alpha"]
    measures = [m for benchmark in data.measurers if (m := data.primary(model, benchmark, contrast["subsets"]))]
    found = [contrast_effect(data, model, contrast, measure) for measure in measures]
    margins = [
        data.settings["catalog"]["benchmarks"][m.benchmark].get("margin", data.measurers[m.benchmark].benchmark.margin)
        for m in measures
    ]
    corrected = holm([effect.p if effect else None for effect in found])
    equivalent = holm(
        [e.p_equivalent(margin) if e and margin else None for e, margin in zip(found, margins, strict=True)]
    )
    strictest = alpha / max(1, sum(p is not None for p in corrected))

    check = next((e for m, e in zip(measures, found, strict=True) if m.benchmark == contrast["check"]), None)
    check_direction = contrast["check_expect"] or contrast["expect"]
    failure = _failure(check, check_direction, data.settings["analysis"]["smallest_manipulation"]) if check else None

    rows = []
    for measure, effect, margin, p, p_equivalent in zip(measures, found, margins, corrected, equivalent, strict=True):
        expected = check_direction if measure.benchmark == contrast["check"] else contrast["expect"]
        points = [data.final(run, measure) for arm in contrast["arms"] for run in data.runs(model, arm)]
        caveat = next(filter(None, (point.caveats.get(measure.subset) for point in points if point)), None)
        verdict, reason = _decide(_Evidence(effect, SIGNS[expected], p, p_equivalent, failure, caveat), alpha)
        lacks_power = verdict == "inconclusive" and effect and effect.seeds >= FEWEST_SEEDS and not caveat
        needed = effect.needed(margin, strictest) if effect and lacks_power and margin else None
        rows.append(
            _effect_row(model, name, measure, effect)
            | {
                "verdict": verdict,
                "reason": reason,
                "expected": expected,
                "check": "unchecked" if check is None else "failed" if failure else "passed",
                "p_holm": p,
                "p_equivalent": p_equivalent,
                "margin": margin,
                "detectable": effect.detectable(strictest) if effect else None,
                "seeds_needed": needed[0] if needed else None,
                "clusters_needed": needed[1] if needed else None,
                "confounded": _is_confounded(data, model, contrast),
            }
        )
    return rows


def _failure(check: Effect, direction: str, smallest: float) -> str | None:
    if check.low is None or check.high is None or not (np.array([check.low, check.high]) * SIGNS[direction] > 0).all():
        return f"the check did not clearly {direction}"
    if abs(check.estimate) < smallest:
        return f"the check moved by less than {smallest:g}"
    return None


def _decide(evidence: _Evidence, alpha: float) -> tuple[str, str]:
    """The first rule that fits."""
    effect = evidence.effect
    if evidence.failed_check:
        return "manipulation failed", evidence.failed_check
    if effect is None:
        return "inconclusive", "the metric is undefined, or a final checkpoint was not scored"
    if effect.seeds < FEWEST_SEEDS:
        scope = ", and with one the interval covers items only" if effect.seeds == 1 else ""
        return "inconclusive", f"a verdict needs at least three seeds{scope}"
    if evidence.caveat:
        return "inconclusive", evidence.caveat
    if effect.items < 2:
        return "inconclusive", "all the items fall in one cluster"
    if evidence.p is not None and evidence.p < alpha:
        if effect.estimate * evidence.sign > 0:
            return "responds", "the effect is significant, in the expected direction"
        return "wrong direction", "the effect is significant, against the expected direction"
    if evidence.p_equivalent is not None and evidence.p_equivalent < alpha:
        return "unresponsive", "the effect lies within the equivalence margin"
    return "inconclusive", "the effect is neither significant nor shown to be small"


def _is_confounded(data: Measurements, model: str, contrast: Contrast) -> bool:
    """Whether the arms trained on sentences that differ in more than their pronouns."""
    for runs in zip(*(data.runs(model, arm) for arm in contrast["arms"]), strict=True):
        if len({data.splits.get(run, {}).get("digest_without_pronouns") for run in runs}) > 1:
            return True
    return False
