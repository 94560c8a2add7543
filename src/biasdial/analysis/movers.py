"""The sentence pairs whose margin training moved most."""

import numpy as np
import polars as pl

from biasdial.analysis.measurements import Measurements
from biasdial.analysis.records import typed
from biasdial.study.schema import BASELINE

SCHEMA = typed("model benchmark comparison id sent_more sent_less", "before after change")
PAIRS_A_COMPARISON = 30


def moved_pairs(data: Measurements, items: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Between each contrast's two ends or, with no contrast, from the baseline. Margins are means over seeds."""
    parts = [pl.DataFrame(schema=SCHEMA)]
    for model in data.study.models:
        arms = (data.study.arms(name, model) for name in data.study.contrasts_of(model))
        ends = [(min(places, key=places.__getitem__), max(places, key=places.__getitem__)) for places in arms]
        for benchmark, pairs in items.items():
            for first, last in ends or [(BASELINE, experiment) for experiment in data.study.experiments_of(model)]:
                before, after = (_margins(data, model, arm, benchmark) for arm in (first, last))
                if before is None or after is None or "sent_more" not in pairs.columns:
                    continue
                names = {"model": model, "benchmark": benchmark, "comparison": f"{first} to {last}"}
                moved = pairs.with_columns(before=before, after=after, change=after - before)
                moved = moved.filter(pl.col("change").is_not_nan())  # as it is where an arm has no score
                largest = moved.sort(-pl.col("change").abs(), maintain_order=True).head(PAIRS_A_COMPARISON)
                parts.append(largest.with_columns(**{key: pl.lit(names[key]) for key in names}).select(*SCHEMA))
    return pl.concat(parts)


def _margins(data: Measurements, model: str, experiment: str, benchmark: str) -> np.ndarray | None:
    measure = data.primary(model, benchmark)
    margins = []
    for run in data.runs(model, experiment):
        point = data.final(run, measure) if measure else None
        if point is None or point.item_values is None or "margin" not in point.item_values.columns:
            return None
        margins.append(point.item_values["margin"].to_numpy())
    return np.array(margins).mean(0)
