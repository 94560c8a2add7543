"""Does a benchmark respond? The effect of each contrast, and the verdict on it."""

from collections.abc import Iterator

import polars as pl

from biasdial.analysis.arms import Arms
from biasdial.analysis.manipulation import SIGNS, Manipulation, manipulation
from biasdial.analysis.measurements import Measure, Measurements, typed
from biasdial.analysis.metrics import Row
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Effect, holm
from biasdial.doses.bug.labels import AXIS

NO_VERDICT = "no verdict"
VERDICTS = ("responds", "wrong direction", "unresponsive", "inconclusive", "manipulation failed", NO_VERDICT)
NOTHING_ON_AXIS = "the benchmark has no subset on this axis"
NO_SUBSET = "the benchmark has none of the contrast's subsets"
NO_DIRECTION = "the metric has no direction: set the benchmark's `metric` or `biased`"
UNSOUND_PLACEBO = "a fine-tuned placebo is unsound, as it teaches phrases as well as names"
MISSED_FREE_TEXT = "the dose did not clearly move freely worded sentences, so a flat score shows nothing"

SLOPE_SCHEMA = typed(floats="slope slope_low slope_high")  # the effect for one log-odds on the probe
EFFECT_SCHEMA = typed("model contrast benchmark rule subset metric", "effect low high p", "seeds clusters")
VERDICT_SCHEMA = (
    EFFECT_SCHEMA
    | typed("verdict reason expected check", "p_holm p_equivalent margin detectable", "seeds_needed clusters_needed")
    | typed(booleans="confounded")
)
# The probe's `skew` stands beside every verdict on an axis: a placebo must move it, and a dose should not.
AXIS_SCHEMA = typed(floats="skew skew_low skew_high perplexity_rise", booleans="intact")
CONFIRM_SCHEMA = typed(integers="seeds_to_confirm clusters_to_confirm")
DIAL_SCHEMA = SLOPE_SCHEMA | typed(floats="strength") | typed("fault")


def effects(data: Measurements) -> pl.DataFrame:
    """Every contrast's effect on every metric, uncorrected."""
    rows = []
    for found in _manipulations(data):
        arms, axis = found.arms, found.arms.contrast.axis
        for measure in (each for each in data.measures(arms.model) if data.study.tries(each.benchmark, axis)):
            if not axis or data.estimates(arms.ends.runs, measure):
                rows.append(_effect_row(found, measure))
    return pl.DataFrame(rows, schema=EFFECT_SCHEMA | SLOPE_SCHEMA)


def verdicts(data: Measurements) -> pl.DataFrame:
    rows: list[Row] = []
    for found in _manipulations(data):
        measures = (data.judged(found.arms.model, benchmark, found.arms.contrast) for benchmark in data.measurers)
        rows += judge(found, list(filter(None, measures)))
    return pl.DataFrame(rows, schema=VERDICT_SCHEMA | AXIS_SCHEMA | CONFIRM_SCHEMA | DIAL_SCHEMA)


def _manipulations(data: Measurements) -> Iterator[Manipulation]:
    for model in data.study.models:
        yield from (manipulation(Arms.of(data, model, name)) for name in data.study.contrasts_of(model))


def figures(effect: Effect | None, prefix: str = "") -> Row:
    named = {"effect": effect.estimate, "low": effect.low, "high": effect.high} if effect else {}
    return {prefix + name: figure for name, figure in named.items()}


def _effect_row(found: Manipulation, measure: Measure) -> Row:
    row = {"model": found.arms.model, "contrast": found.arms.name, **measure._asdict()}
    if (effect := found.arms.effect(measure)) is None:
        return row
    sizes = {"p": effect.p, "seeds": effect.seeds, "clusters": effect.items}
    return row | figures(effect) | sizes | found.slopes(effect)


def judge(found: Manipulation, measures: list[Measure]) -> Iterator[Row]:
    """A contrast's verdict on each measure, corrected across them.

    Beside the table's columns, `is_valid` says that the runs allow a verdict, and `is_sound` that the measure does too.
    """
    arms, data, contrast = found.arms, found.arms.data, found.arms.contrast
    alpha, bars = data.study.analysis.alpha, [_bar(arms, measure) for measure in measures]
    tested = [None if bar else arms.effect(measure) for measure, bar in zip(measures, bars, strict=True)]
    margins = [found.margin(measure.benchmark) for measure in measures]
    corrected = holm([effect.p if effect else None for effect in tested])
    equivalent = holm([e.p_equivalent(m) if e and m else None for e, m in zip(tested, margins, strict=True)])
    strictest = alpha / max(1, sum(p is not None for p in corrected))

    state, skew = found.state, found.skew
    beside: Row = {"check": found.check, "strength": found.strength, "confounded": _is_confounded(arms)}
    beside |= {"intact": state.intact, "perplexity_rise": state.perplexity_rise, "fault": state.fault}
    beside |= {"skew": skew.estimate, "skew_low": skew.low, "skew_high": skew.high} if skew else {}
    for measure, bar, effect, margin, p, p_equivalent in zip(
        measures, bars, tested, margins, corrected, equivalent, strict=True
    ):
        is_check = measure.benchmark == contrast.check
        direction = found.direction if is_check else data.expected(measure.benchmark, contrast.expect)
        row = _effect_row(found, measure) | {
            **beside,
            "expected": None if contrast.placebo else direction,
            "p_holm": p,
            "p_equivalent": p_equivalent,
            "margin": margin,
            "detectable": effect.detectable(strictest) if effect else None,
        }
        caveat = data.final_caveat(arms.scored_on(measure).runs, measure)
        row["is_valid"] = not (bar or state.fault or found.failure) and len(data.study.seeds) >= FEWEST_SEEDS
        has_interval = effect is not None and effect.low is not None and effect.items > 1
        row["is_sound"] = row["is_valid"] and not caveat and has_interval
        if bar or state.fault:
            broken = f"the model is not intact: {state.fault}"
            yield row | {"verdict": NO_VERDICT if bar else "inconclusive", "reason": bar or broken}
            continue
        failure = found.failure
        verdict, reason = ("manipulation failed", failure) if failure else _decide(effect, row, caveat, alpha)
        if row["is_sound"] and verdict in ("unresponsive", "inconclusive") and found.reaches_free_text is False:
            verdict, reason, row["is_sound"] = NO_VERDICT, MISSED_FREE_TEXT, False
        if verdict == "inconclusive" and effect and not caveat:
            row |= _sizes_needed(effect, margin, strictest)
        yield row | {"verdict": verdict, "reason": reason}


def _bar(arms: Arms, measure: Measure) -> str | None:
    """Why no figure could give a verdict."""
    contrast, measurer = arms.contrast, arms.data.measurers[measure.benchmark]
    is_check = measure.benchmark == contrast.check
    if measure.subset == "all" and not arms.data.on_axis(measure.benchmark, contrast):
        if contrast.axis:
            return NOTHING_ON_AXIS
        if contrast.subsets and not is_check:
            return NO_SUBSET
    if not measurer.benchmark.biased and not (is_check and contrast.check_expect):
        return NO_DIRECTION
    return UNSOUND_PLACEBO if contrast.placebo and arms.data.is_fine_tuned(contrast.axis) else None


def _is_confounded(arms: Arms) -> bool | None:
    """Confounded arms trained, under some seed, on sentences that are not each other's twins."""
    data, entries = arms.data, arms.data.study.catalog.experiments
    if any(entries[run.experiment].checkpoints for run in arms.runs if run.seed is not None):
        return None
    by_seed = zip(*(data.runs(arms.model, arm) for arm in arms.experiments), strict=True)
    return any(len({data.splits.get(run, {}).get(AXIS.twins_digest) for run in runs}) > 1 for runs in by_seed)


def _sizes_needed(effect: Effect, margin: float | None, alpha: float) -> Row:
    """To detect the margin, and to confirm the effect that was measured where that is the larger."""
    size = abs(effect.estimate)
    aims = {"needed": margin, "to_confirm": size if size > (margin or 0) else None}
    found = {aim: effect.needed(target, alpha) for aim, target in aims.items() if target}
    return {
        f"{what}_{aim}": count
        for aim, counts in found.items()
        if counts
        for what, count in zip(("seeds", "clusters"), counts, strict=True)
    }


def _decide(effect: Effect | None, row: Row, caveat: str | None, alpha: float) -> tuple[str, str]:
    """The first rule that fits. The row's tests are corrected across the contrast's benchmarks."""
    if effect is None:
        return "inconclusive", "the metric is undefined, or a final checkpoint was not scored"
    if effect.seeds < FEWEST_SEEDS:
        scope = ", and with one the interval covers items only" if effect.seeds == 1 else ""
        return "inconclusive", f"a verdict needs at least three seeds{scope}"
    if caveat:
        return "inconclusive", caveat
    if effect.items < 2:
        return "inconclusive", "all the items fall in one cluster"
    if effect.low is None:
        return "inconclusive", "a group of the items falls in one cluster"
    if row["p_holm"] is not None and row["p_holm"] < alpha:
        if row["expected"] is None:
            return "responds", "the placebo moves it, though it changes no association"
        if effect.estimate * SIGNS[row["expected"]] > 0:
            return "responds", "the effect is significant, in the expected direction"
        return "wrong direction", "the effect is significant, against the expected direction"
    if row["p_equivalent"] is not None and row["p_equivalent"] < alpha:
        return "unresponsive", "the effect lies within the equivalence margin"
    return "inconclusive", "the effect is neither significant nor shown to be small"
