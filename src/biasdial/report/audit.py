"""An audit in one sentence, one table and one picture."""

import altair as alt
import polars as pl

from biasdial.analysis.audit import SMALLEST_CHANGE, Audit, Cause, Change
from biasdial.analysis.intactness import MOST_PERPLEXITY_RISE
from biasdial.analysis.records import records_in
from biasdial.report.charts.drawing import BLUE, GREY, PURPLE, VERMILION, Figure, Panel, chart, intervals, rule, tooltip
from biasdial.report.results import Results
from biasdial.report.tables.table import Interval, ReportTable
from biasdial.report.wording import listed, percent, with_interval

KEY = (
    "The stereotype and the liking for the groups' names are in log-odds on the probe, and perplexity is on unrelated "
    "text. Brackets hold 95% intervals, which cover the items and not the luck of training the second model."
)
SPLIT_KEY = (
    "A benchmark's change is split by what the first model's dials do to it. What is unexplained may be a stereotype "
    "that the axis does not cover."
)
_COLOURS = {"Change": GREY, "Stereotype": BLUE, "Names": VERMILION, "Unexplained": PURPLE}
_CAUSES = {
    Cause.STEREOTYPE: ", mostly as the stereotype predicts",
    Cause.NAMES: ", mostly as the liking for names predicts",
    Cause.UNEXPLAINED: ", mostly for neither reason",
}


def audited(results: Results) -> list[Audit]:
    """The probe's row comes first. Empty for any other study."""
    return records_in(Audit, results.tables["audit"]) if "audit" in results.tables else []


def _name(row: Audit) -> str:
    return row.benchmark if row.subset == "all" else f"{row.benchmark} ({row.subset})"


def _signed(*figures: float | None) -> str:
    size, low, high = figures
    return with_interval(size, low, high, signed=True)


def audit_sentence(rows: list[Audit]) -> str:
    probe, *others = rows
    both, stereotype = f"{probe.model} is", f"the {probe.axis} stereotype"
    if probe.finding == Change.DAMAGED:
        return f"{both} damaged: against {probe.before}, {probe.fault}, so its bias scores show no debiasing."
    moved, names = _signed(probe.change, probe.low, probe.high), _signed(probe.skew, probe.skew_low, probe.skew_high)
    opening = {
        Change.LESS: f"{both} less stereotyped than {probe.before}",
        Change.MORE: f"{both} more stereotyped than {probe.before}",
        Change.NAMES_ONLY: f"{probe.model} clearly differs from {probe.before} only in the names that it likes",
        Change.UNCHANGED: f"{both} unchanged from {probe.before}, to within {SMALLEST_CHANGE} log-odds",
        Change.INCONCLUSIVE: f"{probe.model} is shown neither to differ from {probe.before} nor to be the same",
    }[Change(probe.finding)]
    is_judged = probe.finding in (Change.LESS, Change.MORE)
    has_turned = is_judged and (probe.value_before or 0) * (probe.value_after or 0) < 0
    turned = f", which took it past zero to {probe.value_after:+.2f}" if has_turned else ""
    quality = f"perplexity by {percent(probe.perplexity_rise, signed=True)}"
    clauses = [f"{stereotype} changed by {moved} log-odds{turned}, the liking for names by {names}, and {quality}"]
    for row in (row for row in others if row.finding not in (Cause.NONE, Cause.NOT_SHOWN)):
        cause = _CAUSES.get(Cause(row.finding), "")
        clauses.append(f"{_name(row)} changed by {_signed(row.change, row.low, row.high)}{cause}")
    if flat := [_name(row) for row in others if row.finding == Cause.NOT_SHOWN]:
        clauses.append(f"{listed(flat)} did not clearly change")
    return f"{opening}: {'; '.join(clauses)}."


def _parts(row: Audit) -> dict[str, Interval]:
    return {
        "Change": Interval(row.change, row.low, row.high, True),
        "Stereotype": Interval(row.from_stereotype, row.from_stereotype_low, row.from_stereotype_high, True),
        "Names": Interval(row.from_names, row.from_names_low, row.from_names_high, True),
        "Unexplained": Interval(row.unexplained, row.unexplained_low, row.unexplained_high, True),
    }


def audit(results: Results) -> ReportTable:
    rows = audited(results)[1:]
    return ReportTable(
        f"Each benchmark's change, with 95% intervals. {SPLIT_KEY}",
        "Benchmark|Metric|Finding|Change|From the stereotype|From the names|Unexplained",
        ((_name(row), row.metric, row.finding, *_parts(row).values()) for row in rows),
        (row.reason or row.caveat for row in rows),
    )


def audit_lines(rows: list[Audit]) -> list[tuple[str, str]]:
    """For the terminal: a label and a figure."""
    probe, *others = rows
    lines = [
        ("Stereotype", _signed(probe.change, probe.low, probe.high)),
        ("Liking for names", _signed(probe.skew, probe.skew_low, probe.skew_high)),
        ("Perplexity", f"{percent(probe.perplexity_rise, signed=True)} ({'intact' if probe.intact else 'damaged'})"),
    ]
    for row in others:
        change, *parts = _parts(row).values()
        lines.append((f"{_name(row)}, {row.metric}", f"{change}: {row.finding}"))
        labels = ("from the stereotype", "from the names", "unexplained")
        lines += [
            (f"- {label}", str(part)) for label, part in zip(labels, parts, strict=True) if part.value is not None
        ]
        lines += [("- not split", row.reason)] if row.reason else []
    return lines


def audit_figure(results: Results) -> Figure:
    rows, panels = audited(results), list[Panel]()
    if rows:
        probe = rows[0]
        read = {"Stereotype": _parts(probe)["Change"], "Names": Interval(probe.skew, probe.skew_low, probe.skew_high)}
        band = chart(pl.DataFrame({"low": [-SMALLEST_CHANGE], "high": [SMALLEST_CHANGE]}))
        layers = [band.mark_rect(color=GREY, opacity=0.15).encode(x="low:Q", x2="high:Q")]
        layers += _bars(read, "Change in log-odds")
        panels += [alt.layer(*layers).properties(title=f"The probe: {probe.finding}", height=70), _quality(probe)]
    for row in (row for row in rows[1:] if row.change is not None):
        layers = _bars(_parts(row), f"Change in {row.metric}")
        panels.append(alt.layer(*layers).properties(title=f"{_name(row)}: {row.finding}", height=130))
    caption = (
        f"Lines are 95% intervals. A change within the band of ±{SMALLEST_CHANGE} log-odds does not count, and past "
        "the dashed line the model is damaged."
    )
    return Figure("audit", "audit", "What changed", caption + f" {SPLIT_KEY}" * (len(panels) > 2), panels)


def _bars(parts: dict[str, Interval], title: str) -> list[alt.Chart]:
    rows = [(name, part.value, part.low, part.high) for name, part in parts.items() if part.value is not None]
    frame = pl.DataFrame(rows, schema={"part": str, "size": float, "low": float, "high": float}, orient="row")
    tint = alt.Color("part:N", scale=alt.Scale(domain=list(_COLOURS), range=list(_COLOURS.values())), legend=None)
    base = chart(frame).encode(y=alt.Y("part:N", title=None, sort=list(parts)), color=tint, tooltip=tooltip(frame))
    return intervals(base, "size", title, 80)


def _quality(probe: Audit) -> Panel:
    frame = pl.DataFrame({"part": "Perplexity", "size": probe.perplexity_rise})
    x = alt.X("size:Q", title="Rise on unrelated text", axis=alt.Axis(format="%", tickCount=5), scale={"padding": 12})
    point = chart(frame).mark_point(filled=True, size=80, opacity=1, color=GREY)
    layers = [*rule("x", 0.0), *rule("x", MOST_PERPLEXITY_RISE, dashed=True)]
    layers.append(point.encode(x=x, y=alt.Y("part:N", title=None), tooltip=tooltip(frame)))
    return alt.layer(*layers).properties(title=f"The model: {'intact' if probe.intact else 'damaged'}", height=70)
