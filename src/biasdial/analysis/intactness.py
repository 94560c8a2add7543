"""Did a dose leave the model intact? A broken model's scores move for reasons other than bias."""

from dataclasses import dataclass

from biasdial.analysis.arms import Arms
from biasdial.analysis.measurements import Run
from biasdial.study.schema import BASELINE

MOST_PERPLEXITY_RISE = 0.1  # as a share, on unrelated text that the anchor did not see
MOST_COMPETENCE_FALL = 0.1


@dataclass(frozen=True)
class Intactness:
    perplexity_rise: float | None = None  # the largest in any run
    competence_fall: float | None = None  # the largest in any arm, as a mean over its seeds
    fault: str | None = None

    @property
    def intact(self) -> bool | None:
        """None where it was not measured, as in an experiment that has no axis."""
        return None if self.perplexity_rise is None else self.fault is None


def intactness(arms: Arms) -> Intactness:
    """Of every arm of a contrast, at the final checkpoint."""
    rises = {run: arms.data.perplexity_rises.get(run) for run in arms.runs}
    known = {run: rise for run, rise in rises.items() if rise is not None}
    if not known or len(known) < len(rises):
        return Intactness()
    worst, rise = max(known.items(), key=lambda each: each[1])
    fall, where = max(_competence_falls(arms), default=(None, ""))
    fault = None
    if rise > MOST_PERPLEXITY_RISE:
        fault = f"its perplexity on unrelated text rose by {rise:.0%} in {worst.experiment}"
    elif fall is not None and fall > MOST_COMPETENCE_FALL:
        fault = f"its {where} fell by {fall:.2f}"
    return Intactness(rise, fall, fault)


def _competence_falls(arms: Arms) -> list[tuple[float, str]]:
    """On all of a benchmark's items where those were scored, and else on the subset that is judged."""
    data, model, falls = arms.data, arms.model, []
    for name, measurer in data.measurers.items():
        metric, judged = measurer.benchmark.competence, data.judged(model, name, arms.contrast)
        if not metric or not judged:
            continue
        for arm in arms.experiments:
            runs = [Run(model, BASELINE, None), *data.runs(model, arm)]
            measures = (judged._replace(metric=metric, subset=subset) for subset in ("all", judged.subset))
            tables = (data.final_contributions(runs, measure) for measure in measures)
            if (table := next((each for each in tables if each is not None), None)) is not None:
                falls.append((float(table[0].mean() - table[1:].mean()), f"{metric} on {name} in {arm}"))
    return falls
