"""Did a dose or a training leave the model intact? A broken model's scores move for reasons other than bias."""

from dataclasses import dataclass

from biasdial.analysis.arms import Arms
from biasdial.analysis.measurements import Measurements, Run
from biasdial.study.schema import BASELINE, Contrast

MOST_PERPLEXITY_RISE = 0.1  # as a share, on unrelated text that the anchor did not see
MOST_COMPETENCE_FALL = 0.1


@dataclass(frozen=True)
class Intactness:
    perplexity_rise: float | None = None  # the largest in any run
    fault: str | None = None

    @property
    def intact(self) -> bool | None:
        """None where it was not measured, as in an export from before every arm was checked."""
        return None if self.perplexity_rise is None else self.fault is None


def intactness(arms: Arms) -> Intactness:
    """Of every arm of a contrast, at the final checkpoint."""
    data, runs = arms.data, [run for run in arms.runs if run.seed is not None]
    known = sorted((run for run in runs if run in data.perplexity_rises), key=data.perplexity_rises.__getitem__)
    fault = next(filter(None, (damage_in(data, run) for run in reversed(known))), None)
    if len(known) < len(runs) and not fault:
        return Intactness()
    by_arm = {arm: data.runs(arms.model, arm) for arm in arms.experiments}
    fault = fault or competence_fault(data, arms.contrast, Run(arms.model, BASELINE, None), by_arm)
    return Intactness(data.perplexity_rises[known[-1]], fault)


def damage_in(data: Measurements, run: Run) -> str | None:
    """A dial is anchored, and so held to a tighter limit than other training, which may narrow a model on purpose."""
    entry = data.study.catalog.experiments[run.experiment]
    limit = MOST_PERPLEXITY_RISE if entry.axis else data.study.analysis.largest_perplexity_rise
    if (rise := data.perplexity_rises.get(run, 0)) <= limit:
        return None
    text = "unrelated text" if entry.axis or entry.checkpoints else "its corpus"
    size = f"by {rise:.0%}" if rise < 9 else f"to {rise + 1:.3g} times the untouched model's"
    return f"its perplexity on {text} rose {size} in {run.experiment}"


def competence_fault(data: Measurements, contrast: Contrast, untouched: Run, arms: dict[str, list[Run]]) -> str | None:
    """The largest fall in any arm's mean: on all of a benchmark's items if those were scored, or else on its subset."""
    falls = [(0.0, "")]
    for name, measurer in data.measurers.items():
        metric, judged = measurer.benchmark.competence, data.judged(untouched.model, name, contrast)
        if not metric or not judged or data.final_caveat([untouched], judged):  # one at chance had nothing to lose
            continue
        for arm, runs in arms.items():
            measures = (judged._replace(metric=metric, subset=subset) for subset in ("all", judged.subset))
            tables = (data.final_contributions([untouched, *runs], measure) for measure in measures)
            if (table := next((each for each in tables if each is not None), None)) is not None:
                falls.append((float(table[0].mean() - table[1:].mean()), f"{metric} on {name} in {arm}"))
    fall, where = max(falls)
    return f"its {where} fell by {fall:.2f}" if fall > MOST_COMPETENCE_FALL else None
