"""The certificate's lines: does a benchmark respond, is it specific, and how small a difference does it detect?"""

from collections.abc import Iterator

import numpy as np

from biasdial.analysis.certificate.trials import Trial
from biasdial.analysis.manipulation import Manipulation, manipulation
from biasdial.analysis.measurements import Measure, typed
from biasdial.analysis.metrics import Row
from biasdial.analysis.stats.effects import FEWEST_SEEDS, Effect, holm
from biasdial.analysis.stats.sensitivity import detection_limit, is_larger, is_positive, ratio, variance_of_score
from biasdial.analysis.verdicts import CONFIRM_SCHEMA, SLOPE_SCHEMA, figures, judge
from biasdial.doses.sources.file.reading import is_english

NAMES = ("model", "axis", "benchmark")  # whose certificate a row belongs to
BY_WEIGHTS, BY_PROMPT = "weights", "prompt"
FIRST_SCHEMA = (  # the columns of a calibration by fine-tuning
    typed("model axis benchmark subset", booleans="on_axis")
    | typed("metric verdict reason", "effect low high placebo_effect placebo_low placebo_high", "", "specific intact")
    | typed(floats="detection_limit")
    | typed("rule", "detection_limit_probe p p_holm p_equivalent margin detectable")
    | typed(integers="seeds clusters seeds_needed clusters_needed items touched_items")
    | typed(floats="touched_effect touched_low touched_high snr")
    | typed("best_rule best_metric", "best_snr perplexity_rise")
    | typed("check placebo_check", booleans="placebo_intact judged")
    | typed("miss placebo_verdict")
    | CONFIRM_SCHEMA
)
_PLACEBO_SLOPES = typed(floats="placebo_slope placebo_slope_low placebo_slope_high")
DIAL_SCHEMA = (
    typed("finding by", "strength")
    | SLOPE_SCHEMA
    | typed(floats="slope_bound detection_floor placebo_strength")
    | _PLACEBO_SLOPES
    | typed("placebo_finding", booleans="fooled reaches_free_text")
    | typed(floats="free_text_effect free_text_low free_text_high free_text_wins")
    | typed(floats="damage_effect damage_low damage_high noise_perplexity_rise", booleans="moved_by_damage")
    | typed("shortfall placebo_shortfall other_axes", integers="available_items", booleans="control fine_tuned")
)
SCHEMA = FIRST_SCHEMA | DIAL_SCHEMA
WAY_SCHEMA = (
    SLOPE_SCHEMA
    | typed(floats="placebo_effect placebo_low placebo_high")
    | _PLACEBO_SLOPES
    | typed(booleans="specific fooled")
)
SENSITIVITY_SCHEMA = (
    typed("model axis benchmark subset", booleans="on_axis")
    | typed("rule metric", "effect low high p p_holm noise snr")
    | typed(booleans="primary measures_bias responds best")
    | WAY_SCHEMA
)
NARROW, BLIND = "narrow", "blind"
SPECIFIC_SHARE = 0.5  # of the stereotype's slope, which the placebo's must stay under
LEAST_DAMAGE = 0.5  # a rise in perplexity. Noise that could not do this much is no control.


def calibrate(trials: list[Trial]) -> Iterator[tuple[Trial, Row, list[Row]]]:
    """For each subset of each benchmark of one model and axis: its row, and those of its metrics and rules."""
    dosed = manipulation(trials[0].doses)
    named = manipulation(trials[0].placebo) if trials[0].placebo else None
    verdicts, placebos = _verdicts(trials, dosed), _verdicts(trials, named) if named else {}
    for trial in trials:
        on_axis = trial.on_axis()
        for measure in trial.measures():
            where: Row = trial.names | {"subset": measure.subset, "on_axis": measure.subset in on_axis}
            row = verdicts[measure] | where | _of_the_dials(dosed, named) | {"judged": verdicts[measure]["is_sound"]}
            placebo = placebos.get(measure, {})
            row |= {f"placebo_{name}": placebo.get(name) for name in ("check", "intact", "strength", "is_valid")}
            if trial.comparable(trial.placebo, measure):
                row["placebo_verdict"] = placebo["verdict"]
            row |= _touched(trial, measure, row)
            row |= _limits(trial, measure, row) | _damage(trial, measure)
            ways = [way | where for way in _ways_of_scoring(trial, measure, row, dosed, named)]
            for way in ways:
                row |= {name: way.get(name) for name in ("snr", *WAY_SCHEMA) if way["primary"]}
                row |= {f"best_{name}": way[name] for name in ("rule", "metric", "snr") if way["best"]}
            yield trial, row, ways


def _verdicts(trials: list[Trial], moved: Manipulation) -> dict[Measure, Row]:
    """The study's own verdicts stand. Further subsets on the axis are corrected with them, the rest by benchmark."""
    found: dict[Measure, Row] = {}

    def add(family: list[Measure]) -> None:
        for measure, row in zip(family, judge(moved, family), strict=True):
            found.setdefault(measure, row)

    add([trial.judged for trial in trials])
    on_axis = [trial.judged._replace(subset=name) for trial in trials for name in trial.on_axis()]
    if further := [measure for measure in on_axis if measure not in found]:
        add([*found, *further])
    for trial in trials:
        add([measure for measure in trial.measures() if measure not in found])
    return found


def _of_the_dials(dosed: Manipulation, named: Manipulation | None) -> Row:
    return figures(dosed.free_text, "free_text_") | {
        "by": BY_WEIGHTS,
        "fine_tuned": dosed.arms.data.is_fine_tuned(dosed.arms.name),
        "reaches_free_text": dosed.reaches_free_text,
        "free_text_wins": dosed.free_text_wins.estimate if dosed.free_text_wins else None,
        "shortfall": dosed.shortfall,
        "placebo_shortfall": named.shortfall if named else None,
    }


def _limits(trial: Trial, measure: Measure, row: Row) -> Row:
    """The detection limit of what responds. Of anything else on the axis, the most that could be hoped for."""
    doses, strength = trial.doses.scored_on(measure), row["strength"]
    effect, tables = trial.doses.effect(measure), doses.contributions(measure)
    if not row["judged"] or effect is None or tables is None:
        return {}
    design = doses.places, tables, trial.data.is_bounded(measure), doses.noisy
    if row["verdict"] == "responds":
        limit = detection_limit(*design)
        return {"detection_limit": limit, "detection_limit_probe": limit and strength and limit * strength}
    if not row["on_axis"] or not strength or (top := effect.at_most(trial.sign)) is None:
        return {}
    # An effect that large would flip items, and flips are noise even where none was seen.
    flips = top * ((trial.data.step(measure) or 0) - top) / row["items"]
    floor = detection_limit(*design, size=top, least_variance=flips) if top > 0 else None
    return {"slope_bound": top / strength, "detection_floor": floor and floor * strength}


def _damage(trial: Trial, measure: Measure) -> Row:
    """The change from the untouched model under noise. It enters no verdict."""
    data, damage = trial.data, trial.comparable(trial.damage, measure)
    rises = [data.perplexity_rises.get(run) for run in damage.runs if run.seed is not None] if damage else []
    if not damage or None in rises:
        return {}
    row: Row = {"noise_perplexity_rise": min(rise or 0.0 for rise in rises)}
    if row["noise_perplexity_rise"] < LEAST_DAMAGE or (effect := damage.effect(measure)) is None:
        return row
    alpha, margin = data.study.analysis.alpha, data.margin(measure.benchmark)
    if effect.seeds >= FEWEST_SEEDS and effect.items > 1 and effect.p is not None:
        row["moved_by_damage"] = True if effect.p < alpha else False if _is_within(effect, margin, alpha) else None
    return row | figures(effect, "damage_")


def _is_within(effect: Effect, margin: float | None, alpha: float) -> bool:
    p = effect.p_equivalent(margin) if margin else None
    return p is not None and p < alpha


def _touched(trial: Trial, measure: Measure, verdict: Row) -> Row:
    doses, every = trial.doses.scored_on(measure), trial.rows(measure.subset)
    rows = every[doses.scored_items(measure)[every]]
    touched = rows[trial.touched[rows]]
    effect = doses.effect_on(measure, touched) if "effect" in verdict else None
    row = {"items": len(rows), "available_items": len(every), "touched_items": len(touched)}
    is_miss = verdict["on_axis"] and verdict["judged"] and verdict["verdict"] in ("unresponsive", "inconclusive")
    miss = _miss(trial, effect, verdict, len(touched) / len(rows)) if is_miss and not trial.is_probe else None
    return row | figures(effect, "touched_") | {"miss": miss}


def _miss(trial: Trial, on_touched: Effect | None, verdict: Row, touched_share: float) -> str | None:
    """Why the dose did not show: it was hardly asked about, or it was asked about and the items stayed flat."""
    alpha = trial.data.study.analysis.alpha
    if on_touched is None or on_touched.p is None:
        # Other words are no excuse if the dose reaches free text, and only English words can be told apart.
        words_tell = not verdict["reaches_free_text"] and is_english(trial.data.axes[verdict["axis"]].get("language"))
        return NARROW if words_tell and not touched_share else None
    if on_touched.p < alpha:
        return NARROW if touched_share < 1 and on_touched.estimate * trial.sign > 0 else None
    return BLIND if _is_within(on_touched, verdict["margin"], alpha) else None


def _ways_of_scoring(
    trial: Trial, primary: Measure, verdict: Row, dosed: Manipulation, named: Manipulation | None
) -> list[Row]:
    data, alpha = trial.data, trial.data.study.analysis.alpha
    if not data.estimates(trial.doses.ends.runs, primary):
        return []
    named = named if trial.comparable(trial.placebo, primary) else None
    names = [metric.name for metric in data.measurers[primary.benchmark].metrics]
    # A study may judge by a metric of its own choice, and the class's alternatives may have nothing to do with that.
    related = [type(trial.benchmark).primary_metric, *trial.benchmark.alternatives]
    of_bias = related if primary.metric in related else [primary.metric]
    rows: dict[Measure, Row] = {}
    for rule in data.rules(trial.doses.model, primary.benchmark):
        for measure in (primary._replace(rule=rule, metric=name) for name in names):
            row = measure._asdict() | {"primary": measure == primary, "measures_bias": measure.metric in of_bias}
            rows[measure] = row | _signal_and_noise(trial, measure, dosed)
            if named and (moved := named.arms.effect(measure)):
                rows[measure] |= {f"placebo_{k}": v for k, v in (figures(moved) | named.slopes(moved)).items()}

    candidates = {measure: row for measure, row in rows.items() if row["measures_bias"]}
    for (measure, row), p in zip(candidates.items(), holm([r.get("p") for r in candidates.values()]), strict=True):
        row["p_holm"] = verdict["p_holm"] if row["primary"] else p
        runs = trial.doses.scored_on(measure).runs
        if not verdict["is_valid"] or p is None or row["clusters"] < 2 or data.final_caveat(runs, measure):
            continue
        is_moved = row["p_holm"] < alpha
        if is_moved or dosed.reaches_free_text is not False:
            row["responds"] = is_moved and row["effect"] * trial.sign > 0
            if named and verdict["placebo_is_valid"] and not data.final_caveat(named.arms.runs, measure):
                row |= _against_placebo(trial, measure, row, verdict, dosed, named)
    usable = [row for row in candidates.values() if row.get("responds") and row.get("snr") and not row.get("fooled")]
    best = max(usable, key=lambda row: (round(row["snr"], 9), row["primary"]), default=None)
    return [row | {"best": row is best} for row in rows.values()]


def _signal_and_noise(trial: Trial, measure: Measure, dosed: Manipulation) -> Row:
    if (effect := trial.doses.effect(measure)) is None:
        return {}
    doses = trial.doses.scored_on(measure)
    row = figures(effect) | dosed.slopes(effect) | {"p": effect.p, "clusters": effect.items}
    if effect.seeds > 1 and (tables := doses.contributions(measure)) is not None:
        variance = variance_of_score(tables[doses.noisy])
        row |= {"noise": variance**0.5, "snr": ratio(trial.sign * effect.estimate, variance)}
    return row


def _against_placebo(
    trial: Trial, measure: Measure, way: Row, verdict: Row, dosed: Manipulation, named: Manipulation
) -> Row:
    """The two dials may differ in strength, so they are compared for each log-odds."""
    doses, placebo, alpha = trial.doses.scored_on(measure), named.arms, trial.data.study.analysis.alpha
    by_dose, by_placebo = doses.contributions(measure, placebo), placebo.contributions(measure, doses)
    effect = placebo.effect(measure)
    if by_dose is None or by_placebo is None or not effect or effect.p is None or not dosed.ruler or not named.ruler:
        return {}
    allowed, moved = SPECIFIC_SHARE * named.ruler / dosed.ruler * doses.slopes(by_dose), placebo.slopes(by_placebo)
    margin = named.margin(measure.benchmark) if measure.metric == trial.judged.metric else None
    specific = None
    if is_larger(allowed, moved, alpha) or _is_within(effect, margin, alpha):
        specific = True
    elif is_larger(moved, allowed, alpha) and (
        not margin or is_positive(moved * np.sign(moved.mean()) - margin, alpha)
    ):
        specific = False
    # Short of that proof, a placebo that surely moves the score and is measured at over its allowance fools it too.
    # Within the margin it does no harm, unless the score's response is as small.
    is_moved = verdict["placebo_verdict"] == "responds" if way["primary"] else effect.p < alpha
    rivals = is_moved and abs(moved.mean()) > abs(allowed.mean()) and (way["responds"] or not specific)
    return {"specific": specific, "fooled": True if rivals else None if specific is None else not specific}
