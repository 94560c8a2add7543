"""The tables of a study with an axis. In any other study they have their columns and no rows."""

from dataclasses import dataclass

import polars as pl

from biasdial.analysis.certificate import item_response
from biasdial.analysis.certificate.calibration import calibration
from biasdial.analysis.certificate.findings import with_findings
from biasdial.analysis.certificate.rows import Calibration, Sensitivity, ShortForm
from biasdial.analysis.certificate.short_form import shorten
from biasdial.analysis.certificate.trials import all_trials
from biasdial.analysis.certificate.ways import ways_of_scoring
from biasdial.analysis.measurements import Measurements


@dataclass(frozen=True)
class Certificate:
    calibration: list[Calibration]
    sensitivity: list[Sensitivity]
    item_response: pl.DataFrame
    short_form: list[ShortForm]
    files: dict[str, bytes]  # the short forms, by path within the results


def certificate(data: Measurements, items: dict[str, pl.DataFrame]) -> Certificate:
    rows, ways, forms, files = list[Calibration](), list[Sensitivity](), list[ShortForm](), dict[str, bytes]()
    responses = [pl.DataFrame(schema=item_response.SCHEMA)]
    for cases in all_trials(data, items):
        chosen: list[int] = []
        for case in cases:
            own = ways_of_scoring(case)
            ways += own
            rows.append(calibration(case, own))
            if case.on_axis and not case.trial.is_probe:
                shortened = shorten(case, rows[-1])
                forms, chosen, files = forms + shortened.rows, chosen + shortened.items, files | shortened.files
        [judged] = (case for case in cases if case.measure == case.trial.judged)
        responses.append(item_response.item_response(judged, chosen))
    return Certificate(with_findings(rows), ways, pl.concat(responses, how="vertical_relaxed"), forms, files)
