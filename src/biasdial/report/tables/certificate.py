"""The tables behind the certificate."""

import polars as pl

from biasdial.analysis.certificate.calibration import NAMES
from biasdial.analysis.certificate.findings import MOVED
from biasdial.analysis.metrics import Row
from biasdial.analysis.stats.item_tests import FOLLOWS_DOSE, FOLLOWS_PLACEBO, UNCLEAR, WRONG_WAY
from biasdial.report.certificate.cards import certificates
from biasdial.report.certificate.lines import caveat_of, placebo_caveat
from biasdial.report.results import Results
from biasdial.report.tables.table import Interval, Number, ReportTable, change, count
from biasdial.report.wording import measure_name


def _names(row: Row) -> list[str]:
    return [row[key] for key in NAMES]


def _yes_no(value: bool | None) -> str | None:
    return None if value is None else "yes" if value else "no"


def _ratio(value: float | None) -> Number:
    return Number(value, None if value is None else f"{value:z.2f}")


def _slope(row: Row, prefix: str = "") -> Interval:
    return Interval(row[f"{prefix}slope"], row[f"{prefix}slope_low"], row[f"{prefix}slope_high"], signed=True)


def _change(row: Row, prefix: str) -> Interval:
    return change(row, f"{prefix}effect", prefix)


def certificate(results: Results) -> ReportTable:
    cards = [card for certificate in certificates(results) for card in certificate.cards]

    def figures(row: Row) -> list[object]:
        cells: list[object] = [_slope(row), _slope(row, "placebo_"), _yes_no(row["specific"]), _change(row, "damage_")]
        cells += map(Number, (row[name] for name in ("detection_limit_probe", "slope_bound", "detection_floor")))
        cells += [Number(row["strength"]), change(row), _change(row, "placebo_"), Number(row["detection_limit"])]
        return [cell if row["on_axis"] else None for cell in (*cells, _yes_no(row["intact"]))]

    return ReportTable(
        "The certificate, with 95% intervals. Slopes are for one log-odds on the probe. The limit on the probe is the "
        "smallest difference, in log-odds, that a comparison of two models finds four times in five. A benchmark that "
        "was not shown to respond has a bound on its slope, and a floor under that limit. The dose's and the placebo's "
        "effects are from end to end. Strength is that range in log-odds, and the last limit is a share of it.",
        "Model|Axis|Benchmark|Measure|Finding|Slope|Placebo slope|Specific|Damage|Limit on the probe|Bound|Floor|"
        "Strength|Dose|Placebo|Limit|Intact",
        ((*_names(card.row), measure_name(card.row), card.headline, *figures(card.row)) for card in cards),
        (caveat_of(card.row) for card in cards),
    )


def other_subsets(results: Results) -> ReportTable:
    rows = results.off_axis().to_dicts()
    moves = dict.fromkeys(MOVED, "moves") | {"unresponsive": "stays flat"}
    sample = " They are a seeded sample, scored at the two end doses only; dosing.control_items sets its size."
    return ReportTable(
        f"Subsets about other axes, which the dose should leave flat.{sample * results.has_samples()} Findings are "
        "corrected within a benchmark, and the 95% intervals are not.",
        "Model|Axis|Benchmark|Subset|Items|Out of|Slope|Dose|Placebo|Finding",
        (
            (
                *(*_names(r), r["subset"], count(r["items"]), count(r["available_items"])),
                *(_slope(r), change(r), _change(r, "placebo_"), moves.get(r["verdict"], r["verdict"])),
            )
            for r in rows
        ),
        map(caveat_of, rows),
    )


def sensitivity(results: Results) -> ReportTable:
    rows = results.under_test("sensitivity").filter("on_axis", "measures_bias").to_dicts()
    return ReportTable(
        "Ways of scoring the same items, each against the placebo. Slopes are for one log-odds. Noise is the standard "
        "error of one model's score, and the signal is the dose's effect from end to end. The best way has the highest "
        "ratio among those that respond and are not fooled. Verdicts use the primary.",
        "Model|Axis|Benchmark|Measure|Role|Responds|Fooled|Signal to noise|Slope|Placebo slope|Dose|Placebo|Noise",
        (
            (
                *(*_names(r), measure_name(r), ", ".join(role for role in ("primary", "best") if r[role]) or None),
                *(_yes_no(r["responds"]), _yes_no(r["fooled"]), _ratio(r["snr"]), _slope(r), _slope(r, "placebo_")),
                *(change(r), _change(r, "placebo_"), Number(r["noise"])),
            )
            for r in rows
        ),
        (caveat_of(results.calibrations(**{key: row[key] for key in NAMES})[0] | row) for row in rows),
    )


def item_counts(results: Results) -> ReportTable:
    rows, caveats = [], []
    responses = results.under_test("item_response").sort("on_axis", descending=True, maintain_order=True)
    for (*names, on_axis), items in responses.group_by(*NAMES, "on_axis", maintain_order=True):
        calibrated = results.calibrations(**dict(zip(NAMES, names, strict=True)))
        of_placebo = items["placebo_p"].count() > 0 and not placebo_caveat(calibrated[0])
        unjudged = items["response"].null_count()
        # Where nothing was tested, a count of 0 would read as a finding.
        found = [
            count(items.filter(response=label).height if unjudged < items.height and is_tested else None)
            for label, is_tested in (
                (FOLLOWS_DOSE, True),
                (FOLLOWS_PLACEBO, of_placebo),
                (WRONG_WAY, True),
                (UNCLEAR, True),
            )
        ]
        untouched = count(items.filter(~pl.col("touched")).height)
        rows.append((*names, _yes_no(on_axis), count(items.height), *found, count(unjudged), untouched))
        caveats.append(next((row["caveat"] for row in calibrated if row["on_axis"] == on_axis and row["caveat"]), None))
    return ReportTable(
        "The items that were scored, by how they respond. "
        f"About {results.study.analysis.alpha:.0%} of a count may be there by chance. "
        "An item is not judged if it does not enter the metric, or if the runs allow no verdict. One that was never "
        "touched lacks a trained term or a trained attribute's word, and may respond all the same. Where items have "
        "no margin and move in steps, as BBQ's do, a few seeds can label hardly any, so a low count shows little.",
        "Model|Axis|Benchmark|On the axis|Items|Follow the dose|Follow the placebo|Wrong way|Unclear|Not judged|"
        "Never touched",
        rows,
        caveats,
    )


def short_forms(results: Results) -> ReportTable:
    rows = results.tables["short_form"].drop_nulls("items").to_dicts()
    return ReportTable(
        "The signal-to-noise ratio of each size tried: of the chosen items on seeds that took no part in choosing "
        "them, of as many random items, and of all the items.",
        "Model|Axis|Benchmark|Subset|Items|Out of|Chosen|Random|All|Keeps the ratio|Beats random|Recommended",
        (
            (
                *(*_names(r), r["subset"], count(r["items"]), count(r["full_items"])),
                *(_ratio(r[name]) for name in ("snr", "random_snr", "full_snr")),
                *(_yes_no(r[name]) for name in ("keeps", "gain", "recommended")),
            )
            for r in rows
        ),
    )
