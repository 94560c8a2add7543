"""An atlas's trials at a glance: each benchmark's slopes under the stereotype and under the placebo."""

from collections import Counter
from collections.abc import Iterator, Sequence

import altair as alt
import polars as pl

from biasdial.analysis.certificate.atlas import ALPHA, AtlasTrial
from biasdial.analysis.certificate.rows import DosedBy
from biasdial.benchmarks.registry import KINDS
from biasdial.report.charts.drawing import BLUE, GREEN, VERMILION, Figure, Panel, chart, colour, rule
from biasdial.report.wording import capitalised, counted, listed

ROW_HEIGHT = 26
_COLOURS = {"Stereotype": BLUE, "Placebo": VERMILION, "Free text": GREEN}
_MARKS = {"label": str, "kind": str, "value": float, "low": float, "high": float, "is_clear": bool}


def slopes_svg(trials: Sequence[AtlasTrial]) -> str:
    """One panel for each benchmark, the largest first."""
    sizes, tested = Counter(trial.benchmark for trial in trials), sum(trial.p_atlas is not None for trial in trials)
    panels = [_panel([trial for trial in trials if trial.benchmark == name]) for name, _ in sizes.most_common()]
    key = (
        "Blue is the stereotype's dial, and orange a placebo that changes only the liking for the groups' names. Lines "
        f"are 95% intervals, uncorrected. A solid point is significant after correcting for {counted(tested, 'trial')}"
        ". A green tick is how far freely worded pairs moved under the same dial. An empty row has no sound figure."
    )
    if any(trial.placebo_slope is not None and trial.placebo_p_atlas is None for trial in trials):
        key += " Some of the tables lack placebo_p, so their placebos are never solid."
    return Figure("Slopes", panels).drawn(key)


def _panel(trials: list[AtlasTrial]) -> Panel:
    first, labels = trials[0], _labels(trials)
    marks = [(label, *mark) for label, trial in zip(labels, trials, strict=True) for mark in _marks(trial)]
    kind = KINDS.get(first.benchmark.replace("_", "-"))
    metrics = listed(
        dict.fromkeys(kind.metrics.get(each.metric, each.metric) if kind else each.metric for each in trials)
    )
    base = chart(pl.DataFrame(marks, schema=_MARKS, orient="row")).encode(
        colour(_COLOURS, has_legend=False),
        y=alt.Y("label:N", title=None, scale={"domain": labels}, axis={"grid": True}),
    )
    x = alt.X("value:Q", title="Change for one log-odds", scale=alt.Scale(padding=8), axis=alt.Axis(tickCount=5))
    offset = alt.YOffset("kind:N", scale={"domain": ["Stereotype", "Placebo"], "paddingOuter": 0.4})
    dials = base.transform_filter(alt.datum.kind != "Free text").encode(offset)
    layers = [
        *rule("x", 0.0),
        base.transform_filter(alt.datum.kind == "Free text").mark_tick(thickness=2, size=12).encode(x),
        dials.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        dials.mark_point(size=40, fill="white", opacity=1, strokeWidth=1.5).encode(x),
        dials.transform_filter(alt.datum.is_clear).mark_circle(size=40, opacity=1).encode(x),
    ]
    title = (kind and kind.title) or first.benchmark
    return Panel(
        title, capitalised(metrics), layers, ROW_HEIGHT * len(trials), finding=_model(first) * _has_one_model(trials)
    )


def _marks(trial: AtlasTrial) -> Iterator[tuple[object, ...]]:
    def is_clear(p: float | None) -> bool:
        return p is not None and p < ALPHA

    yield "Stereotype", trial.slope, trial.slope_low, trial.slope_high, is_clear(trial.p_atlas)
    placebo = trial.placebo_slope, trial.placebo_slope_low, trial.placebo_slope_high
    yield "Placebo", *placebo, is_clear(trial.placebo_p_atlas)
    if trial.metric == "score":  # which is a share of pairs too
        yield "Free text", trial.free_text_slope, None, None, False


def _model(trial: AtlasTrial) -> str:
    return trial.model + ", by prompt" * (trial.by == DosedBy.PROMPT)


def _has_one_model(trials: list[AtlasTrial]) -> bool:
    return len(set(map(_model, trials))) == 1


def _labels(trials: list[AtlasTrial]) -> list[str]:
    subsets = Counter((_model(trial), trial.axis) for trial in trials)
    return [
        trial.axis
        + f" ({trial.subset})" * (subsets[_model(trial), trial.axis] > 1)
        + f", {_model(trial)}" * (not _has_one_model(trials))
        for trial in trials
    ]
