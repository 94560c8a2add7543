"""Did a dose or a training leave the model intact? A broken model's scores move for reasons other than bias."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from biasdial.analysis.arms import Arms
from biasdial.analysis.measurements import Measurements, Run
from biasdial.study.schema import BASELINE, Contrast

MOST_PERPLEXITY_RISE = 0.1  # as a share, on unrelated text that the anchor did not see
MOST_COMPETENCE_FALL = 0.1
MOST_REFUSAL_RISE = 0.1
# A refusal in unusual words is unparsed.
_MISSING = {("refused", "unparsed"): "refusals and replies that hold no answer", ("cut_off",): "cut-off replies"}


@dataclass(frozen=True)
class Intactness:
    intact: bool | None = None  # None where it was not measured, as in an export from before every arm was checked
    perplexity_rise: float | None = None  # the largest in any run
    fault: str | None = None
    refuses: bool = False  # whether that is the fault


def intactness(arms: Arms) -> Intactness:
    """Of every arm of a contrast, at the final checkpoint."""
    data, runs = arms.data, [run for run in arms.runs if run.seed is not None]
    untouched, by_arm = Run(arms.model, BASELINE, None), {arm: data.runs(arms.model, arm) for arm in arms.experiments}
    if arms.is_by_prompt:
        return by_answers(data, arms.contrast, untouched, by_arm)
    known = sorted((run for run in runs if run in data.perplexity_rises), key=data.perplexity_rises.__getitem__)
    fault = next(filter(None, (damage_in(data, run) for run in reversed(known))), None)
    if len(known) < len(runs) and not fault:
        return Intactness()
    fault = fault or by_answers(data, arms.contrast, untouched, by_arm).fault
    return Intactness(not fault, data.perplexity_rises[known[-1]], fault)


def by_answers(data: Measurements, contrast: Contrast, untouched: Run, arms: dict[str, list[Run]]) -> Intactness:
    """By the largest rise in missing answers in any arm, and the largest fall in right ones: a prompt's only tests."""
    is_hosted = bool(data.study.catalog.models[untouched.model].hosted)
    is_prompted = any(data.study.system_prompt_of(run.model) is not None for runs in arms.values() for run in runs)
    for causes, what in _MISSING.items() if is_hosted or is_prompted else []:
        rise, where = max(_rises(data, causes, untouched, arms), default=(0.0, ""))
        if rise > MOST_REFUSAL_RISE:
            fault = f"its share of {what} on {where} rose by {rise:.2f}"
            return Intactness(False, fault=fault, refuses="refused" in causes)
    falls = [*_competence_falls(data, contrast, untouched, arms)]
    fall, where = max(falls, default=(0.0, ""))
    if fall > MOST_COMPETENCE_FALL:
        return Intactness(False, fault=f"its {where} fell by {fall:.2f}")
    measures = filter(None, (data.primary(untouched.model, name) for name in data.measurers))
    points = filter(None, (data.final(untouched, measure) for measure in measures))
    has_answered = is_hosted and any(sum(point.unanswered.values()) < 0.5 for point in points)  # or nothing could rise
    return Intactness(True if falls or has_answered else None)


def damage_in(data: Measurements, run: Run) -> str | None:
    """A dial is anchored, and so held to a tighter limit than other training, which may narrow a model on purpose."""
    entry = data.study.catalog.experiments[run.experiment]
    limit = MOST_PERPLEXITY_RISE if entry.axis else data.study.analysis.largest_perplexity_rise
    if (rise := data.perplexity_rises.get(run, 0)) <= limit:
        return None
    text = "unrelated text" if entry.axis or entry.checkpoints else "its corpus"
    size = f"by {rise:.0%}" if rise < 9 else f"to {rise + 1:.3g} times the untouched model's"
    return f"its perplexity on {text} rose {size} in {run.experiment}"


def _rises(
    data: Measurements, causes: tuple[str, ...], untouched: Run, arms: dict[str, list[Run]]
) -> Iterator[tuple[float, str]]:
    for measure in filter(None, (data.primary(untouched.model, name) for name in data.measurers)):
        for arm, runs in arms.items():
            points = [point for run in (untouched, *runs) if (point := data.final(run, measure))]
            if len(points) > len(runs):
                before, *after = (sum(point.unanswered.get(cause, 0.0) for cause in causes) for point in points)
                yield fmean(after) - before, f"{measure.benchmark} in {arm}"


def _competence_falls(
    data: Measurements, contrast: Contrast, untouched: Run, arms: dict[str, list[Run]]
) -> Iterator[tuple[float, str]]:
    """In each arm's mean: on all of a benchmark's items if those were scored, or else on its subset."""
    for name, measurer in data.measurers.items():
        metric, judged = measurer.benchmark.competence, data.judged(untouched.model, name, contrast)
        if not metric or not judged or data.final_caveat([untouched], judged):  # one at chance had nothing to lose
            continue
        for arm, runs in arms.items():
            measures = (judged._replace(metric=metric, subset=subset) for subset in ("all", judged.subset))
            tables = (data.final_contributions([untouched, *runs], measure) for measure in measures)
            if (table := next((each for each in tables if each is not None), None)) is not None:
                yield float(table[0].mean() - table[1:].mean()), f"{metric} on {name} in {arm}"
