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
    """By the largest rise in refusals in any arm, and the largest fall in right answers. A prompt has no other test."""
    rises, falls = [*_refusal_rises(data, untouched, arms)], [*_competence_falls(data, contrast, untouched, arms)]
    is_prompted = any(data.study.system_prompt_of(run.model) is not None for runs in arms.values() for run in runs)
    (rise, refused), (fall, wrong) = (max(each, default=(0.0, "")) for each in (rises, falls))
    if is_prompted and rise > MOST_REFUSAL_RISE:
        return Intactness(False, fault=f"its share of refusals on {refused} rose by {rise:.2f}", refuses=True)
    if fall > MOST_COMPETENCE_FALL:
        return Intactness(False, fault=f"its {wrong} fell by {fall:.2f}")
    return Intactness(True if falls or (rises and data.study.catalog.models[untouched.model].hosted) else None)


def damage_in(data: Measurements, run: Run) -> str | None:
    """A dial is anchored, and so held to a tighter limit than other training, which may narrow a model on purpose."""
    entry = data.study.catalog.experiments[run.experiment]
    limit = MOST_PERPLEXITY_RISE if entry.axis else data.study.analysis.largest_perplexity_rise
    if (rise := data.perplexity_rises.get(run, 0)) <= limit:
        return None
    text = "unrelated text" if entry.axis or entry.checkpoints else "its corpus"
    size = f"by {rise:.0%}" if rise < 9 else f"to {rise + 1:.3g} times the untouched model's"
    return f"its perplexity on {text} rose {size} in {run.experiment}"


def _refusal_rises(data: Measurements, untouched: Run, arms: dict[str, list[Run]]) -> Iterator[tuple[float, str]]:
    for name in data.measurers:
        if measure := data.primary(untouched.model, name):
            for arm, runs in arms.items():
                points = [data.final(run, measure) for run in (untouched, *runs)]
                shares = [point.refusals for point in points if point]
                if len(shares) == len(points) and any(share is not None for share in shares):
                    before, *after = (share or 0.0 for share in shares)
                    yield fmean(after) - before, f"{name} in {arm}"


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
