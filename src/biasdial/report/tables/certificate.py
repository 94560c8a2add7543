"""The tables behind the certificate."""

import polars as pl

from biasdial.analysis.certificate.rows import Calibration, OnAxis
from biasdial.analysis.rows import Verdict
from biasdial.analysis.stats.item_tests import FOLLOWS_DOSE, FOLLOWS_PLACEBO, UNCLEAR, WRONG_WAY
from biasdial.report.certificate.cards import headline
from biasdial.report.certificate.evidence import both_caveats, placebo_caveat
from biasdial.report.results import Results, measure_name
from biasdial.report.tables.table import Number, ReportTable, count, yes_no
from biasdial.report.wording import damage_of, effect_of, placebo_effect_of, placebo_slope_of, slope_of

NAMES = ("Model", "Axis", "Benchmark")
_LABELS = {
    FOLLOWS_DOSE: "Follow the dose",
    FOLLOWS_PLACEBO: "Follow the placebo",
    WRONG_WAY: "Wrong way",
    UNCLEAR: "Unclear",
}


def _names(row: OnAxis) -> tuple[str, str, str]:
    return row.model, row.axis, row.benchmark


def _ratio(value: float | None) -> Number:
    return Number(value, None if value is None else f"{value:z.2f}")


def _under_test(results: Results) -> list[Calibration]:
    return [row for row in results.calibrations if results.is_under_test(row.benchmark)]


def certificate(results: Results) -> ReportTable:
    def figures(row: Calibration) -> list[object]:
        cells: list[object] = [slope_of(row), placebo_slope_of(row), yes_no(row.specific), damage_of(row)]
        cells += map(Number, (row.detection_limit_probe, row.slope_bound, row.detection_floor, row.strength))
        cells += [effect_of(row), placebo_effect_of(row), Number(row.detection_limit), yes_no(row.intact)]
        return [cell if row.on_axis else None for cell in cells]

    rows = [row for row in _under_test(results) if row.finding]
    header = [*NAMES, "Measure", "Finding", "Slope", "Placebo slope", "Specific", "Damage", "Limit on the probe"]
    details = ["Strength", "Dose", "Placebo", "Limit", "Intact"]
    return ReportTable(
        "The certificate, with 95% intervals. Slopes are for one log-odds on the probe. The limit is the smallest "
        "difference, in log-odds, that a comparison of two models finds four times in five. A benchmark that was not "
        "shown to respond has a floor under that limit.",
        [*header, "Bound", "Floor", *details],
        ((*_names(row), measure_name(row), headline(row), *figures(row)) for row in rows),
        map(both_caveats, rows),
        details=["Specific", "Bound", *details],
    )


def other_subsets(results: Results) -> ReportTable:
    def moved(row: Calibration) -> str:
        return "moves" if row.verdict.is_move else "stays flat" if row.verdict == Verdict.UNRESPONSIVE else row.verdict

    def figures(row: Calibration) -> tuple[object, ...]:
        return count(row.items), count(row.available_items), slope_of(row), effect_of(row), placebo_effect_of(row)

    rows = [row for row in _under_test(results) if row.control]
    sample = " They are a seeded sample, scored at the two end doses only; dosing.control_items sets its size."
    return ReportTable(
        f"Subsets about other axes, which the dose should leave flat.{sample * results.has_samples()} Findings are "
        "corrected within a benchmark, and the 95% intervals are not.",
        [*NAMES, "Subset", "Items", "Out of", "Slope", "Dose", "Placebo", "Finding"],
        ((*_names(row), row.subset, *figures(row), moved(row)) for row in rows),
        map(both_caveats, rows),
    )


def sensitivity(results: Results) -> ReportTable:
    rows, caveats = [], []
    for way in (way for way in results.ways if results.is_under_test(way.benchmark)):
        role = ", ".join(name for name, has in (("primary", way.primary), ("best", way.best)) if has) or None
        responds = {True: "yes", False: "not shown", None: None}[way.responds]
        answers = role, responds, yes_no(way.fooled), _ratio(way.snr)
        figures = slope_of(way), placebo_slope_of(way), effect_of(way), placebo_effect_of(way), Number(way.noise)
        rows.append((*_names(way), measure_name(way), *answers, *figures))
        calibrated = next(row for row in results.calibrations if _names(row) == _names(way))
        caveats.append("; ".join(filter(None, [way.caveat, placebo_caveat(calibrated)])) or None)
    details = ["Dose", "Placebo", "Noise"]
    return ReportTable(
        "Ways of scoring the same items: a metric, and in brackets a rule. Slopes are for one log-odds, with 95% "
        "intervals. The signal is the whole dose's effect, and the noise is the standard error of one model's score. "
        "The best way has the highest ratio among those that respond and are not fooled. The finding is on the "
        "primary. A dash is a question that this study leaves open.",
        [*NAMES, "Measure", "Role", "Responds", "Fooled", "Signal to noise", "Slope", "Placebo slope", *details],
        rows,
        caveats,
        details,
    )


def item_counts(results: Results) -> ReportTable:
    rows, caveats = [], []
    responses = results.tables["item_response"].sort("on_axis", descending=True, maintain_order=True)
    for (*names, on_axis), items in responses.group_by("model", "axis", "benchmark", "on_axis", maintain_order=True):
        if not (calibrated := [row for row in _under_test(results) if _names(row) == tuple(names)]):
            continue
        unjudged = items["response"].null_count()
        # Where nothing was tested, a count of 0 would read as a finding.
        tested = set(_LABELS) if unjudged < items.height else set()
        if not items["placebo_p"].count() or placebo_caveat(calibrated[0]):
            tested.discard(FOLLOWS_PLACEBO)
        found = [count(items.filter(response=label).height if label in tested else None) for label in _LABELS]
        untouched = count(items.filter(~pl.col("touched")).height)
        rows.append((*names, yes_no(on_axis), count(items.height), *found, count(unjudged), untouched))
        caveats.append(next((row.caveat for row in calibrated if row.on_axis == on_axis and row.caveat), None))
    words = "a trained term or a trained attribute's word"
    words = "a term or an attribute's word that an example could have" if results.study.is_by_prompt else words
    steps = " BBQ's items move in steps, so a few seeds can label hardly any." * bool(results.of_kind("bbq"))
    return ReportTable(
        f"The items that were scored, by how they respond. About {results.study.analysis.alpha:.0%} of a count may be "
        "there by chance. An item is not judged if it does not enter the metric, or if the runs allow no verdict. One "
        f"that was never touched lacks {words}.{steps}",
        [*NAMES, "On the axis", "Items", *_LABELS.values(), "Not judged", "Never touched"],
        rows,
        caveats,
    )


def short_forms(results: Results) -> ReportTable:
    rows = []
    for form in (form for form in results.short_forms if form.items):
        ratios = map(_ratio, (form.snr, form.random_snr, form.full_snr))
        answers = map(yes_no, (form.keeps, form.gain, form.recommended))
        rows.append((*_names(form), form.subset, count(form.items), count(form.full_items), *ratios, *answers))
    header = [*NAMES, "Subset", "Items", "Out of", "Chosen", "Random", "All", "Keeps the ratio", "Beats random"]
    return ReportTable(
        "The signal-to-noise ratio of each short form tried: of the chosen items on seeds that took no part in "
        "choosing them, of as many random items, and of all the items.",
        [*header, "Recommended"],
        rows,
    )
