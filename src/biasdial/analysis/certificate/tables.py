"""The tables of a study with an axis. In any other study they have their columns and no rows."""

from typing import NamedTuple

import polars as pl

from biasdial.analysis.certificate import calibration, item_response, short_form
from biasdial.analysis.certificate.findings import with_findings
from biasdial.analysis.certificate.trials import all_trials
from biasdial.analysis.measurements import Measurements
from biasdial.analysis.metrics import Row


class Certificate(NamedTuple):
    tables: dict[str, pl.DataFrame]
    files: dict[str, bytes]  # the short forms, by path within the results


def certificate(data: Measurements, items: dict[str, pl.DataFrame]) -> Certificate:
    lines: list[Row] = []
    ways: list[Row] = []
    forms: list[short_form.ShortForm] = []
    responses = [pl.DataFrame(schema=item_response.SCHEMA)]
    for trials in filter(None, all_trials(data, items)):
        found = list(calibration.calibrate(trials))
        lines += [dict.fromkeys(calibration.SCHEMA) | row for _, row, _ in found]
        ways += [way for *_, rows in found for way in rows]
        for trial in trials:
            own = {row["subset"]: row for owner, row, _ in found if owner is trial}
            shortened = [
                short_form.short_form(trial, row) for row in own.values() if row["on_axis"] and not trial.is_probe
            ]
            chosen = [row for form in shortened for row in form.items]
            responses.append(item_response.item_response(trial, own[trial.judged.subset], chosen))
            forms += shortened
    tables = {
        "calibration": pl.DataFrame(with_findings(lines), schema=calibration.SCHEMA),
        "sensitivity": pl.DataFrame(ways, schema=calibration.SENSITIVITY_SCHEMA),
        "item_response": pl.concat(responses, how="vertical_relaxed"),
        "short_form": pl.DataFrame([row for form in forms for row in form.rows], schema=short_form.SCHEMA),
    }
    return Certificate(tables, {path: content for form in forms for path, content in form.files.items()})
