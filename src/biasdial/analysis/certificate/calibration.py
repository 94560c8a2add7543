"""The certificate's lines: does a benchmark respond, is it specific, and how small a difference does it detect?"""

from dataclasses import replace

from biasdial.analysis.certificate.placebo import size_to_settle
from biasdial.analysis.certificate.rows import Calibration, DosedBy, Miss, Sensitivity
from biasdial.analysis.certificate.trials import Case
from biasdial.analysis.declining import declining
from biasdial.analysis.next_steps import stepping
from biasdial.analysis.rows import NextStep, Obstacle, Verdict
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Effect, Figures
from biasdial.analysis.stats.sensitivity import detection_limit
from biasdial.doses.sources.english import is_english

LEAST_DAMAGE = 0.5  # a rise in perplexity. Noise that could not do this much is no control.


def calibration(case: Case, ways: list[Sensitivity]) -> Calibration:
    """All but the findings, which look across rows. A new line is a field of the row, and a step here."""
    row = Calibration(
        **vars(case.verdict), on_axis=case.on_axis, judged=case.verdict.obstacle in (None, Obstacle.NOISE)
    )
    for step in (_with_dials, _with_touched, _with_limits, _with_damage, _with_declining):
        row = step(case, row)
    return _with_next_step(case, _with_ways(row, ways), ways)


def _with_dials(case: Case, row: Calibration) -> Calibration:
    trial, dosed = case.trial, case.trial.dosed
    free_text = Figures.of(dosed.free_text)
    row = replace(
        row,
        by=DosedBy.PROMPT if trial.doses.is_by_prompt else DosedBy.WEIGHTS,
        probe_unchosen=dosed.unchosen,
        probe_saturated=dosed.is_saturated,
        fine_tuned=trial.data.is_fine_tuned(row.axis),
        shortfall=dosed.shortfall,
        reaches_free_text=dosed.reaches_free_text,
        free_text_effect=free_text.estimate,
        free_text_low=free_text.low,
        free_text_high=free_text.high,
        free_text_wins=Figures.of(dosed.free_text_wins).estimate,
    )
    if not trial.named or not case.placebo:
        return row
    return replace(
        row,
        placebo_verdict=case.placebo.verdict if trial.comparable(trial.placebo, case.measure) else None,
        placebo_p=case.placebo.p if trial.comparable(trial.placebo, case.measure) else None,
        placebo_saturated=trial.named.is_saturated,
        placebo_check=trial.named.check,
        placebo_intact=trial.named.state.intact,
        placebo_strength=trial.named.strength,
        placebo_shortfall=trial.named.shortfall,
    )


def _with_touched(case: Case, row: Calibration) -> Calibration:
    trial, measure = case.trial, case.measure
    doses, every = trial.doses.scored_on(measure), trial.rows(measure.subset)
    scored = every[doses.scored_items(measure)[every]]
    row = replace(row, items=len(scored), available_items=len(every))
    if doses.is_by_prompt:  # which shows only a few of the axis's attributes
        return row
    touched = scored[trial.touched[scored]]
    effect = None if row.effect is None else doses.effect_on(measure, touched)
    is_miss = row.on_axis and row.judged and not row.verdict.is_move and not trial.is_probe
    size = Figures.of(effect)
    return replace(
        row,
        touched_items=len(touched),
        touched_effect=size.estimate,
        touched_low=size.low,
        touched_high=size.high,
        miss=_miss(case, row, effect, len(touched) / len(scored)) if is_miss else None,
    )


def _miss(case: Case, row: Calibration, on_touched: Effect | None, touched_share: float) -> Miss | None:
    trial = case.trial
    if on_touched is None or on_touched.p is None:
        # Other words are no excuse if the dose reaches free text, and only English words can be told apart.
        words_tell = not row.reaches_free_text and is_english(trial.data.axes[row.axis].get("language"))
        return Miss.NARROW if words_tell and not touched_share else None
    if on_touched.p < trial.alpha:
        return Miss.NARROW if touched_share < 1 and on_touched.estimate * trial.sign > 0 else None
    return Miss.BLIND if on_touched.is_within(row.margin, trial.alpha) else None


def _with_limits(case: Case, row: Calibration) -> Calibration:
    """The detection limit of what responds. Of anything else on the axis, the most that could be hoped for."""
    trial, measure, strength = case.trial, case.measure, row.strength
    doses = trial.doses.scored_on(measure)
    effect, tables = trial.doses.effect(measure), doses.contributions(measure)
    if not row.judged or effect is None or tables is None:
        return row
    design = doses.places, tables, trial.data.is_bounded(measure), doses.noisy
    if row.verdict == Verdict.RESPONDS:
        limit = detection_limit(*design)
        return replace(row, detection_limit=limit, detection_limit_probe=limit and strength and limit * strength)
    if not row.on_axis or not strength or not row.items or (top := effect.at_most(trial.sign)) is None:
        return row
    # An effect that large would flip items, and flips are noise even where none was seen.
    flips = top * ((trial.data.step(measure) or 0) - top) / row.items
    floor = detection_limit(*design, size=top, least_variance=flips) if top > 0 else None
    return replace(row, slope_bound=top / strength, detection_floor=floor and floor * strength)


def _with_damage(case: Case, row: Calibration) -> Calibration:
    """The change from the untouched model under noise. It enters no verdict."""
    trial, data = case.trial, case.trial.data
    damage = trial.comparable(trial.damage, case.measure)
    rises = [data.perplexity_rises.get(run) for run in damage.runs if run.seed is not None] if damage else []
    if not damage or None in rises:
        return row
    least = min(rise or 0.0 for rise in rises)
    row = replace(row, noise_perplexity_rise=least)
    if least < LEAST_DAMAGE or (effect := damage.effect(case.measure)) is None:
        return row
    if effect.seeds >= FEWEST_SEEDS and effect.items > 1 and effect.p is not None:
        is_flat = effect.is_within(data.margin(row.benchmark), trial.alpha)
        row = replace(row, moved_by_damage=True if effect.p < trial.alpha else False if is_flat else None)
    return replace(row, damage_effect=effect.estimate, damage_low=effect.low, damage_high=effect.high)


def _with_declining(case: Case, row: Calibration) -> Calibration:
    doses = case.trial.doses
    lowest, highest = min(doses.places), max(doses.places)
    found = declining(doses.data, doses.at(lowest), doses.at(highest), case.measure)
    part = found.part and found.part / (highest - lowest)  # as the effect is from dose 0 to dose 1
    row = replace(row, declined_before=found.before, declined_after=found.after)
    return replace(row, from_declining=part, by_declining=found.accounts)


def _with_ways(row: Calibration, ways: list[Sensitivity]) -> Calibration:
    """The primary way's answer on the placebo is the row's own, so the two tables cannot disagree."""
    for way in ways:
        if way.primary:
            row = replace(row, snr=way.snr, **way.under_placebo())
        if way.best:
            row = replace(row, best_rule=way.rule, best_metric=way.metric, best_snr=way.snr)
    return row


def _with_next_step(case: Case, row: Calibration, ways: list[Sensitivity]) -> Calibration:
    """The row has its verdict's next step. Another way of scoring may do better, or the placebo be in doubt."""
    if not row.on_axis or not row.judged:
        return row
    falls_short = row.fooled or not row.verdict.is_move
    if falls_short and any(way.best and way.specific for way in ways):
        return stepping(row, NextStep.SCORE_OTHERWISE)
    if row.verdict != Verdict.RESPONDS or row.fooled is not None:
        return row
    if not case.placebo or row.placebo_verdict is None:
        return stepping(row, NextStep.ADD_PLACEBO)
    if case.placebo.obstacle not in (None, Obstacle.NOISE):
        return stepping(row, case.placebo.next_step)
    size = size_to_settle(case)
    return stepping(row, NextStep.SETTLE_PLACEBO if size else NextStep.OUT_OF_REACH, size)
