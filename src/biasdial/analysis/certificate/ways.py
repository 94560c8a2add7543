"""Every way of scoring the same items, by rule and metric: which respond, which are fooled, and which is best."""

from dataclasses import replace

from biasdial.analysis.certificate.placebo import against_placebo
from biasdial.analysis.certificate.rows import Sensitivity
from biasdial.analysis.certificate.trials import Case
from biasdial.analysis.measurements import Measure
from biasdial.analysis.stats.effects import Figures, holm
from biasdial.analysis.stats.sensitivity import ratio, variance_of_score


def ways_of_scoring(case: Case) -> list[Sensitivity]:
    trial, primary, data = case.trial, case.measure, case.trial.data
    if not data.estimates(trial.doses.ends.runs, primary):
        return []
    # A study may judge by a metric of its own choice, and the class's alternatives may have nothing to do with that.
    related = [type(trial.benchmark).primary_metric, *trial.benchmark.alternatives]
    of_bias = related if primary.metric in related else [primary.metric]
    rules, metrics = data.rules(trial.doses.model, primary.benchmark), data.measurers[primary.benchmark].metrics
    measures = [primary._replace(rule=rule, metric=metric.name) for rule in rules for metric in metrics]
    ways = {measure: _measured(case, measure, measure.metric in of_bias) for measure in measures}

    candidates = [measure for measure in measures if ways[measure].measures_bias]
    for measure, p in zip(candidates, holm([ways[measure].p for measure in candidates]), strict=True):
        way = replace(ways[measure], p_holm=case.verdict.p_holm if measure == primary else p)
        ways[measure] = _judged(case, measure, way)
    usable = [way for way in ways.values() if way.responds and way.snr and not way.fooled]
    best = max(usable, key=lambda way: (round(way.snr or 0, 9), way.primary), default=None)
    return [replace(way, best=True) if way is best else way for way in ways.values()]


def _measured(case: Case, measure: Measure, measures_bias: bool) -> Sensitivity:
    trial, effect = case.trial, case.trial.doses.effect(measure)
    size, slope = Figures.of(effect), trial.dosed.per_log_odds(effect)
    way = Sensitivity(
        model=case.verdict.model,
        axis=trial.axis,
        **measure._asdict(),
        on_axis=case.on_axis,
        primary=measure == case.measure,
        measures_bias=measures_bias,
        effect=size.estimate,
        low=size.low,
        high=size.high,
        p=effect.p if effect else None,
        slope=slope.estimate,
        slope_low=slope.low,
        slope_high=slope.high,
    )
    doses = trial.doses.scored_on(measure)
    if effect and effect.seeds > 1 and (tables := doses.contributions(measure)) is not None:
        variance = variance_of_score(tables[doses.noisy])
        way = replace(way, noise=variance**0.5, snr=ratio(trial.sign * effect.estimate, variance))
    if not trial.named or not trial.comparable(trial.placebo, case.measure):
        return way
    moved = trial.named.arms.effect(measure)
    size, slope = Figures.of(moved), trial.named.per_log_odds(moved)
    way = replace(way, placebo_effect=size.estimate, placebo_low=size.low, placebo_high=size.high)
    return replace(way, placebo_slope=slope.estimate, placebo_slope_low=slope.low, placebo_slope_high=slope.high)


def _judged(case: Case, measure: Measure, way: Sensitivity) -> Sensitivity:
    trial, data, effect = case.trial, case.trial.data, case.trial.doses.effect(measure)
    if not case.dose_counts or not effect or effect.items < 2 or way.p_holm is None:
        return way
    is_moved = way.p_holm < trial.alpha
    if data.final_caveat(trial.doses.scored_on(measure).runs, measure):
        return way
    if not is_moved and trial.dosed.reaches_free_text is False:  # a flat score then shows nothing
        return way
    way = replace(way, responds=is_moved and effect.estimate * trial.sign > 0)
    placebo = trial.comparable(trial.placebo, case.measure)
    if placebo and case.placebo_counts and not data.final_caveat(placebo.runs, measure):
        return against_placebo(case, measure, way)
    return way
