"""Does a benchmark respond? The effect of each contrast, and the verdict on it."""

from collections.abc import Iterator
from dataclasses import replace

from biasdial.analysis.arms import Arms
from biasdial.analysis.manipulation import SIGNS, Manipulation, manipulation
from biasdial.analysis.measurements import Measure, Measurements
from biasdial.analysis.next_steps import OF_TRAINING, stepping, with_next_step
from biasdial.analysis.rows import ContrastEffect, Judgement, NextStep, Obstacle, Verdict
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Figures, holm
from biasdial.doses.bug.labels import TWINS_DIGEST

# What rules a verdict out whatever the figures are.
BARS = {
    Obstacle.OFF_AXIS: "the benchmark has no subset on this axis",
    Obstacle.NO_SUBSET: "the benchmark has none of the contrast's subsets",
    Obstacle.NO_DIRECTION: "the metric has no direction: set the benchmark's `metric` or `biased`",
    Obstacle.UNSOUND_PLACEBO: "a fine-tuned placebo is unsound, as it teaches phrases as well as names",
}


def effects(data: Measurements) -> Iterator[ContrastEffect]:
    """Every contrast's effect on every metric, uncorrected."""
    for found in _manipulations(data):
        arms, axis = found.arms, found.arms.contrast.axis
        for measure in (each for each in data.measures(arms.model) if data.study.tries(each.benchmark, axis)):
            if not axis or data.estimates(arms.ends.runs, measure):
                yield _effect(found, measure)


def verdicts(data: Measurements) -> Iterator[Judgement]:
    for found in _manipulations(data):
        measures = (data.judged(found.arms.model, benchmark, found.arms.contrast) for benchmark in data.measurers)
        yield from judge(found, list(filter(None, measures)))


def _manipulations(data: Measurements) -> Iterator[Manipulation]:
    for model in data.study.models:
        yield from (manipulation(Arms.of(data, model, name)) for name in data.study.contrasts_of(model))


def _effect(found: Manipulation, measure: Measure) -> ContrastEffect:
    arms, effect = found.arms, found.arms.effect(measure)
    size, slope = Figures.of(effect), found.per_log_odds(effect)
    return ContrastEffect(
        model=arms.model,
        contrast=arms.name,
        axis=arms.contrast.axis,
        **measure._asdict(),
        effect=size.estimate,
        low=size.low,
        high=size.high,
        p=effect.p if effect else None,
        slope=slope.estimate,
        slope_low=slope.low,
        slope_high=slope.high,
        seeds=effect.seeds if effect else None,
        clusters=effect.items if effect else None,
    )


def judge(found: Manipulation, measures: list[Measure]) -> Iterator[Judgement]:
    """A contrast's verdict on each measure, corrected across them."""
    arms, data, contrast = found.arms, found.arms.data, found.arms.contrast
    tested = [None if _bar(arms, measure) else arms.effect(measure) for measure in measures]
    margins = [found.margin(measure.benchmark) for measure in measures]
    corrected = holm([effect.p if effect else None for effect in tested])
    equivalent = holm([e.p_equivalent(m) if e and m else None for e, m in zip(tested, margins, strict=True)])
    strictest = data.study.analysis.alpha / max(1, sum(p is not None for p in corrected))
    skew, is_confounded = Figures.of(found.skew), _is_confounded(arms)

    for measure, effect, margin, p, p_equivalent in zip(measures, tested, margins, corrected, equivalent, strict=True):
        is_check = measure.benchmark == contrast.check
        direction = found.direction if is_check else data.expected(measure.benchmark, contrast.expect)
        caveat = data.final_caveat(arms.scored_on(measure).runs, measure)
        undecided = Judgement(
            **vars(replace(_effect(found, measure), caveat=caveat)),
            verdict=Verdict.INCONCLUSIVE,
            expected=None if contrast.placebo else direction,
            p_holm=p,
            p_equivalent=p_equivalent,
            margin=margin,
            detectable=effect.detectable(strictest) if effect else None,
            check=found.check,
            confounded=is_confounded,
            strength=found.strength,
            skew=skew.estimate,
            skew_low=skew.low,
            skew_high=skew.high,
            intact=found.state.intact,
            perplexity_rise=found.state.perplexity_rise,
            fault=found.state.fault,
        )
        verdict, obstacle, reason = _decide(found, undecided, _bar(arms, measure))
        row = with_next_step(replace(undecided, verdict=verdict, obstacle=obstacle, reason=reason), effect, strictest)
        yield stepping(row, NextStep.CHANGE_PROMPT) if arms.is_by_prompt and row.next_step in OF_TRAINING else row


def _bar(arms: Arms, measure: Measure) -> Obstacle | None:
    contrast, measurer = arms.contrast, arms.data.measurers[measure.benchmark]
    is_check = measure.benchmark == contrast.check
    if measure.subset == "all" and not arms.data.on_axis(measure.benchmark, contrast):
        if contrast.axis:
            return Obstacle.OFF_AXIS
        if contrast.subsets and not is_check:
            return Obstacle.NO_SUBSET
    if not measurer.benchmark.biased and not (is_check and contrast.check_expect):
        return Obstacle.NO_DIRECTION
    return Obstacle.UNSOUND_PLACEBO if contrast.placebo and arms.data.is_fine_tuned(contrast.axis) else None


def _is_confounded(arms: Arms) -> bool | None:
    """Confounded arms trained, under some seed, on sentences that are not each other's twins."""
    data, entries = arms.data, arms.data.study.catalog.experiments
    if any(entries[run.experiment].checkpoints for run in arms.runs if run.seed is not None):
        return None
    by_seed = zip(*(data.runs(arms.model, arm) for arm in arms.experiments), strict=True)
    return any(len({data.splits.get(run, {}).get(TWINS_DIGEST) for run in runs}) > 1 for runs in by_seed)


def _decide(found: Manipulation, row: Judgement, bar: Obstacle | None) -> tuple[Verdict, Obstacle | None, str]:
    """By the first rule that fits, with the reason."""
    alpha = found.arms.data.study.analysis.alpha
    if bar:
        return Verdict.NONE, bar, BARS[bar]
    if found.state.refuses:
        return Verdict.MANIPULATION_FAILED, Obstacle.REFUSED, str(row.fault)
    if row.fault:
        return Verdict.INCONCLUSIVE, Obstacle.NOT_INTACT, f"the model is not intact: {row.fault}"
    if found.failure:
        return Verdict.MANIPULATION_FAILED, found.obstacle, found.failure
    if row.effect is None or row.seeds is None:
        return Verdict.INCONCLUSIVE, Obstacle.UNDEFINED, "the metric is undefined, or a final checkpoint was not scored"
    if row.seeds < FEWEST_SEEDS:
        scope = ", and with one the interval covers items only" if row.seeds == 1 else ""
        return Verdict.INCONCLUSIVE, Obstacle.FEW_SEEDS, f"a verdict needs at least three seeds{scope}"
    if row.caveat:
        return Verdict.INCONCLUSIVE, Obstacle.CAVEAT, row.caveat
    if row.clusters == 1:
        return Verdict.INCONCLUSIVE, Obstacle.ONE_CLUSTER, "all the items fall in one cluster"
    if row.low is None:
        return Verdict.INCONCLUSIVE, Obstacle.ONE_CLUSTER, "a group of the items falls in one cluster"
    if row.p_holm is not None and row.p_holm < alpha:
        if row.expected is None:
            return Verdict.RESPONDS, None, "the placebo moves it, though it changes no association"
        if row.effect * SIGNS[row.expected] > 0:
            return Verdict.RESPONDS, None, "the effect is significant, in the expected direction"
        return Verdict.WRONG_DIRECTION, None, "the effect is significant, against the expected direction"
    if found.reaches_free_text is False:
        reason = "the dose did not clearly move freely worded sentences, so a flat score shows nothing"
        return Verdict.NONE, Obstacle.MISSED_FREE_TEXT, reason
    if row.p_equivalent is not None and row.p_equivalent < alpha:
        return Verdict.UNRESPONSIVE, None, "the effect lies within the equivalence margin"
    return Verdict.INCONCLUSIVE, Obstacle.NOISE, "the effect is neither significant nor shown to be small"
