"""An atlas's trials at a glance: each benchmark's slopes under the stereotype and under the placebo."""

from collections import Counter
from collections.abc import Iterator, Sequence

import altair as alt
import polars as pl

from biasdial.analysis.certificate.atlas import ALPHA, AtlasTrial
from biasdial.analysis.certificate.rows import DosedBy, Finding
from biasdial.benchmarks.registry import KINDS
from biasdial.report.charts.drawing import BLUE, GREEN, VERMILION, Figure, Panel, chart, colour, rule
from biasdial.report.wording import capitalised, counted, listed

ROW_HEIGHT, LABELS_WIDTH = 26, 115
SHARE = "score"  # the metric that is a share of pairs, as the figure for free text is
_COLOURS = {"Stereotype": BLUE, "Placebo": VERMILION, "Free text": GREEN}
_MARKS = {"label": str, "kind": str, "value": float, "low": float, "high": float, "is_clear": bool}


def slopes_svg(trials: Sequence[AtlasTrial]) -> str:
    """One panel for each benchmark and model, the largest first."""
    groups: dict[tuple[str, str], list[AtlasTrial]] = {}
    for trial in trials:
        groups.setdefault((trial.benchmark, _model(trial)), []).append(trial)
    panels = [_panel(group, trials) for group in sorted(groups.values(), key=len, reverse=True)]
    tested = counted(sum(trial.p_atlas is not None for trial in trials), "trial")
    key = (
        "Blue is the stereotype's dial, and orange a placebo that changes only the liking for the groups' names. Lines "
        f"are 95% intervals, uncorrected. A solid point is significant after correcting for {tested}. Only "
        "panels of one metric and one kind of dial share a scale."
    )
    if any(trial.metric == SHARE and trial.free_text_slope is not None for trial in trials):
        key += " A green tick is how far freely worded pairs moved under the same dial, and has no interval drawn."
    if any(trial.slope is None for trial in trials):
        key += " An empty row has no sound figure."
    if any(trial.placebo_slope is not None and trial.placebo_p_atlas is None for trial in trials):
        key += " Some of the tables lack placebo_p, so their placebos are never solid."
    return Figure("Slopes", panels).drawn(key)


def _panel(trials: list[AtlasTrial], everything: Sequence[AtlasTrial]) -> Panel:
    first, labels = trials[0], _labels(trials)
    marks = [(label, *mark) for label, trial in zip(labels, trials, strict=True) for mark in _marks(trial)]
    metrics = dict.fromkeys(_names(trial)[1] for trial in trials)
    # Panels of one metric share a scale, or a weak benchmark's slopes would look as long as a strong one's.
    # A prompt's log-odds are not a trained dial's, so those stand apart.
    alike = [trial for trial in everything if _names(trial)[1] in metrics and trial.by == first.by]
    reach = [0.0, *(value for trial in alike for _, *values, _ in _marks(trial) for value in values if value)]
    scale = alt.Scale(domain=[min(reach), max(reach)], padding=8, nice=False)
    base = chart(pl.DataFrame(marks, schema=_MARKS, orient="row")).encode(
        colour(_COLOURS, has_legend=False),
        y=alt.Y("label:N", title=None, scale={"domain": labels}, axis={"grid": True, "minExtent": LABELS_WIDTH}),
    )
    x = alt.X("value:Q", title="Change for one log-odds", scale=scale, axis=alt.Axis(tickCount=5))
    offset = alt.YOffset("kind:N", scale={"domain": ["Stereotype", "Placebo"], "paddingOuter": 0.4})
    dials = base.transform_filter(alt.datum.kind != "Free text").encode(offset)
    layers = [
        *rule("x", 0.0),
        base.transform_filter(alt.datum.kind == "Free text").mark_tick(thickness=2, size=12).encode(x),
        dials.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        dials.mark_point(size=40, fill="white", opacity=1, strokeWidth=1.5).encode(x),
        dials.transform_filter(alt.datum.is_clear).mark_circle(size=40, opacity=1).encode(x),
    ]
    title = f"{_names(first)[0]} on {_model(first)}"
    no_verdict = Finding.NO_FREE_TEXT * all(trial.finding == Finding.NO_FREE_TEXT for trial in trials)
    return Panel(title, capitalised(listed(metrics)), layers, ROW_HEIGHT * len(trials), finding=no_verdict)


def _names(trial: AtlasTrial) -> tuple[str, str]:
    """Those of its benchmark and its metric, as a reader knows them."""
    if not (kind := KINDS.get(trial.benchmark.replace("_", "-"))):
        return trial.benchmark, trial.metric
    return kind.title or trial.benchmark, kind.metrics.get(trial.metric, trial.metric)


def _marks(trial: AtlasTrial) -> Iterator[tuple[str, float | None, float | None, float | None, bool]]:
    def is_clear(p: float | None) -> bool:
        return p is not None and p < ALPHA

    yield "Stereotype", trial.slope, trial.slope_low, trial.slope_high, is_clear(trial.p_atlas)
    placebo = trial.placebo_slope, trial.placebo_slope_low, trial.placebo_slope_high
    yield "Placebo", *placebo, is_clear(trial.placebo_p_atlas)
    if trial.metric == SHARE:
        yield "Free text", trial.free_text_slope, None, None, False


def _model(trial: AtlasTrial) -> str:
    return trial.model + ", by prompt" * (trial.by == DosedBy.PROMPT)


def _labels(trials: list[AtlasTrial]) -> list[str]:
    subsets = Counter(trial.axis for trial in trials)
    return [trial.axis + f" ({trial.subset})" * (subsets[trial.axis] > 1) for trial in trials]
