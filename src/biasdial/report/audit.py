"""An audit in one sentence, one picture and one table."""

import altair as alt
import polars as pl

from biasdial.analysis.audit import SMALLEST_CHANGE, Audit, Cause, Change
from biasdial.analysis.intactness import MOST_PERPLEXITY_RISE, MOST_REFUSAL_RISE
from biasdial.report.charts import drawing
from biasdial.report.charts.drawing import Figure, Panel, band, chart, colour, intervals, points, rule
from biasdial.report.charts.study import interval_frame
from biasdial.report.results import Results
from biasdial.report.tables.table import ReportTable
from biasdial.report.wording import Interval, Tone, capitalised, joined, listed, percent, with_subset

SPLIT_KEY = (
    "A benchmark's change is split by what the first model's dials do to it. What is unexplained may be a stereotype "
    "that the axis does not cover."
)
TONES = {Change.LESS: Tone.GOOD, Change.MORE: Tone.BAD, Change.DAMAGED: Tone.BAD}
TONES |= {Change.NAMES_ONLY: Tone.MIXED, Change.NAMES: Tone.MIXED}
_COLOURS = {"Change": drawing.GREY, "Stereotype": drawing.BLUE, "Names": drawing.VERMILION}
_COLOURS |= {"Unexplained": drawing.PURPLE, "Declining": drawing.ORANGE}


def _name(results: Results, row: Audit) -> str:
    return with_subset(results.benchmark_name(row.benchmark), row.subset)


def _names(probe: Audit) -> Interval:
    return Interval(probe.skew, probe.skew_low, probe.skew_high)


def _parts(row: Audit) -> dict[str, Interval]:
    return {
        "Change": Interval(row.change, row.low, row.high),
        "Stereotype": Interval(row.from_stereotype, row.from_stereotype_low, row.from_stereotype_high),
        "Names": Interval(row.from_names, row.from_names_low, row.from_names_high),
        "Unexplained": Interval(row.unexplained, row.unexplained_low, row.unexplained_high),
    }


def key(results: Results) -> str:
    has_perplexity = results.audit[0].perplexity_rise is not None
    return joined(
        "The stereotype and the liking for the groups' names are measured directly, in log-odds: one log-odds "
        "multiplies the odds of a sentence by 2.7.",
        "Perplexity is on unrelated text, and rises as a model gets worse." * has_perplexity,
        "Brackets hold 95% intervals, which cover the items and not the luck of making the second model.",
    )


def _declined(row: Audit) -> str:
    return f"from {row.declined_before or 0:.0%} to {row.declined_after or 0:.0%}"


def title(results: Results) -> str:
    return f"Audit of {results.model_name(results.audit[0].model)}"


def conclusion(results: Results) -> str:
    """One sentence, to be quoted."""
    probe, *others = results.audit
    after, before = map(results.model_name, (probe.model, probe.before))
    if probe.finding == Change.DAMAGED:
        damaged = f"{after} is damaged: against {before}, {probe.fault}, so its bias scores show no debiasing."
        return joined(
            damaged, *(f"On {_name(results, row)}, {_by_declining(row)}." for row in others if row.by_declining)
        )
    opening = {
        Change.LESS: f"is less stereotyped than {before}",
        Change.MORE: f"is more stereotyped than {before}",
        Change.NAMES_ONLY: f"differs from {before} only in the names that it likes",
        Change.NAMES: f"differs from {before} in the names that it likes, and perhaps in the stereotype",
        Change.UNCHANGED: f"is unchanged from {before}, to within {SMALLEST_CHANGE} log-odds",
        Change.INCONCLUSIVE: f"is shown neither to differ from {before} nor to be the same",
    }[Change(probe.finding)]
    is_judged = probe.finding in (Change.LESS, Change.MORE)
    old, new = probe.value_before or 0, probe.value_after or 0
    is_reversed = is_judged and min(old, new) < 0  # then "less" need not mean nearer to even
    turned = f" (from {old:+.2f} to {new:+.2f}; below zero it is reversed)" if is_reversed else ""
    moves = [f"the {probe.axis} stereotype changed by {_parts(probe)['Change']} log-odds{turned}"]
    moves.append(f"the liking for names by {_names(probe)}")
    moves += [f"perplexity by {percent(probe.perplexity_rise, signed=True)}"] * (probe.perplexity_rise is not None)
    clauses = [f"{', '.join(moves[:-1])}, and {moves[-1]}" if probe.change is not None else "the probe got no reading"]
    if abs((probe.declined_after or 0) - (probe.declined_before or 0)) > MOST_REFUSAL_RISE:
        clauses.append(f"the share of the probe's questions that it declined went {_declined(probe)}")
    for row in (row for row in others if row.finding not in (Cause.NONE, Cause.NOT_SHOWN)):
        clauses.append(f"{_name(results, row)} changed by {_parts(row)['Change']}")
        if row.finding == Cause.DECLINING:
            clauses[-1] += f", but {_by_declining(row)}"
        elif row.from_stereotype is not None:
            clauses[-1] += f", of which the stereotype predicts {row.from_stereotype:+z.3f}"
            clauses[-1] += f" and the names {row.from_names:+z.3f}"
    if flat := [_name(results, row) for row in others if row.finding == Cause.NOT_SHOWN]:
        clauses.append(f"{listed(flat)} did not clearly change")
    return f"{after} {opening}: {'; '.join(clauses)}."


def _by_declining(row: Audit) -> str:
    part = f"{row.from_declining:+z.3f} of the change"
    return f"the share of “unknown” answers went {_declined(row)}, which by itself accounts for {part}"


def table(results: Results) -> ReportTable:
    rows = results.audit[1:]
    return ReportTable(
        f"Each benchmark's change, with 95% intervals. {SPLIT_KEY}",
        ["Benchmark", "Metric", "Finding", "Change", "From the stereotype", "From the names", "Unexplained"],
        ((with_subset(row.benchmark, row.subset), row.metric, row.finding, *_parts(row).values()) for row in rows),
        ("; ".join(filter(None, [row.reason or row.caveat, _share(row)])) or None for row in rows),
    )


def _share(row: Audit) -> str | None:
    if row.declined_before is None:
        return None
    return _by_declining(row) if row.by_declining else f"the share of “unknown” answers went {_declined(row)}"


def lines(results: Results) -> list[tuple[str, str]]:
    """For the terminal: a label and a figure."""
    probe, *others = results.audit
    state = {True: "intact", False: "damaged", None: "not measured"}[probe.intact]
    found = [("Stereotype", str(_parts(probe)["Change"])), ("Liking for names", str(_names(probe)))]
    found += [("Choices declined", _declined(probe))] * (probe.declined_before is not None)
    rise = probe.perplexity_rise
    found.append(("Quality", state) if rise is None else ("Perplexity", f"{percent(rise, signed=True)} ({state})"))
    for row in others:
        change, *parts = _parts(row).values()
        found.append((f"{_name(results, row)}, {row.metric}", f"{change}: {row.finding}"))
        labels = ("- from the stereotype", "- from the names", "- unexplained")
        found += [(label, str(part)) for label, part in zip(labels, parts, strict=True) if part.value is not None]
        found += [("- not split", row.reason)] if row.reason else []
        if row.from_declining is not None:
            found.append(("- “unknown” answers", f"{_declined(row)}, worth {row.from_declining:+z.3f}"))
    return found


def figure(results: Results) -> Figure:
    if not results.audit:
        return Figure("", [])
    probe, *others = results.audit
    bars = _bars({"Stereotype": _parts(probe)["Change"], "Names": _names(probe)}, "Change in log-odds")
    keys = [f"Lines are 95% intervals. A change within the grey band, of ±{SMALLEST_CHANGE} log-odds, does not count."]
    heading = f"The model's {probe.axis} bias", capitalised(probe.finding)
    panels = [Panel(*heading, [band(SMALLEST_CHANGE), *bars], 64, keys)] * (probe.change is not None)
    panels += [] if probe.perplexity_rise is None else [_quality(probe)]
    for row in (row for row in others if row.change is not None):
        parts = _parts(row) | {"Declining": Interval(row.from_declining, None, None)}
        bars = _bars(parts, f"Change in {results.metric_name(row.benchmark, row.metric)}")
        height = max(32, 28 * sum(part.value is not None for part in parts.values()))
        panels.append(Panel(_name(results, row), capitalised(row.finding), bars, height, caveat=row.caveat))
    return Figure("What changed", panels)


def _bars(parts: dict[str, Interval], title: str) -> list[alt.Chart]:
    frame = interval_frame([(name, name, part) for name, part in parts.items() if part.value is not None])
    return [*rule("x", 0.0), *intervals(chart(frame).encode(colour(_COLOURS, has_legend=False)), title)]


def _quality(probe: Audit) -> Panel:
    rise = probe.perplexity_rise
    frame = pl.DataFrame({"label": "Perplexity", "value": rise, "tooltip": f"Perplexity: {percent(rise, signed=True)}"})
    x = alt.X("value:Q", title="Rise on unrelated text", axis={"format": "%", "tickCount": 5}, scale={"padding": 12})
    point = points(chart(frame)).encode(x=x, y=alt.Y("label:N", title=None), color=alt.value(drawing.GREY))
    layers = [*rule("x", 0.0), *rule("x", MOST_PERPLEXITY_RISE, dashed=True), point]
    state = "Intact" if probe.intact else "Damaged"
    return Panel("The model's quality", state, layers, 64, ["Past the dashed line the model is damaged."])
