"""The fewest items that keep a benchmark's signal-to-noise ratio: chosen on some seeds, and judged on another."""

import math
import re
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import polars as pl
from scipy import special

from biasdial.analysis.certificate.trials import Trial
from biasdial.analysis.measurements import Measure, typed
from biasdial.analysis.metrics import Row
from biasdial.analysis.stats.sensitivity import ratio, variance_of_score

SCHEMA = (
    typed("model axis benchmark subset rule metric", integers="clusters items full_clusters full_items")
    | typed(floats="snr random_snr full_snr effect p_gain", booleans="keeps gain recommended")
    | typed("file reason", "placebo_effect placebo_low placebo_high")
)
FOLDER = "short_forms"
FEWEST_CLUSTERS = 10
RANDOM_FORMS = 20


class ShortForm(NamedTuple):
    rows: list[Row]  # one for each size tried
    items: list[int]  # the rows of the benchmark's items that were chosen
    files: dict[str, bytes]  # by path within the results


def short_form(trial: Trial, verdict: Row) -> ShortForm:
    """Of one row of the calibration."""
    measure = trial.judged._replace(subset=verdict["subset"])
    shared: Row = (
        trial.names | measure._asdict() | {"full_clusters": verdict.get("clusters"), "full_items": verdict["items"]}
    )
    shared |= {"full_snr": verdict.get("snr"), "gain": False, "recommended": False}
    if reason := _obstacle(trial, measure, verdict):
        return ShortForm([shared | {"reason": reason}], [], {})

    search = _Search(trial, measure)
    sizes = [FEWEST_CLUSTERS * 2**power for power in range(int(math.log2(verdict["clusters"] / FEWEST_CLUSTERS)))]
    rows = [shared | search.judge(size, len(sizes), verdict["snr"]) for size in sizes]
    chosen = next((row for row in rows if row.get("keeps") and row["gain"]), None)
    if chosen is None:
        reason = "no shorter form is shown both to keep the signal-to-noise ratio and to beat random items"
        return ShortForm([row | {"reason": reason} for row in rows], [], {})

    items = search.best(chosen["clusters"])
    chosen["recommended"] = True
    if trial.placebo and (effect := trial.placebo.effect_on(measure, items)):
        chosen |= {"placebo_effect": effect.estimate, "placebo_low": effect.low, "placebo_high": effect.high}
    files = trial.benchmark.as_files(trial.items[items])
    names = (re.sub(r"[^\w-]", _escaped, shared[key]) for key in ("model", "axis", "benchmark", "subset"))
    path = f"{FOLDER}/{'.'.join(names)}"
    if not files:
        chosen["reason"] = "this kind of benchmark cannot be written to a file; item_response.csv marks the items"
    elif len(files) == 1:
        [(name, content)] = files.items()
        chosen["file"] = path + PurePosixPath(name).suffix
        files = {chosen["file"]: content}
    else:
        chosen["file"] = path
        files = {f"{path}/{PurePosixPath(name).name}": content for name, content in files.items()}
    return ShortForm(rows, items.tolist(), files)


def _escaped(character: re.Match[str]) -> str:
    return quote(character[0], safe="").replace(".", "%2E")


def _obstacle(trial: Trial, measure: Measure, verdict: Row) -> str | None:
    if verdict["verdict"] != "responds":
        return "the benchmark was not shown to respond, so there is no sensitivity to keep"
    if verdict["clusters"] < 2 * FEWEST_CLUSTERS:
        return f"it has fewer than {2 * FEWEST_CLUSTERS} clusters"
    if verdict["snr"] is None or trial.doses.effect_on(measure, trial.rows(measure.subset)) is None:
        return "its metric is not a mean over items, or has no noise to compare with"
    return None


class _Search:
    """Whole clusters are chosen, since they are what is sampled and their items may balance one another."""

    def __init__(self, trial: Trial, measure: Measure) -> None:
        self.trial, self.metric = trial, measure.metric
        self.measurer, self.rows = trial.data.measurers[measure.benchmark], trial.rows(measure.subset)
        self.values = np.asarray(trial.doses.item_values(measure))
        self.slopes = trial.sign * trial.doses.slopes(np.asarray(trial.doses.contributions(measure)))

        _, firsts, self.cluster_of = np.unique(
            self.measurer.clusters[self.rows], return_index=True, return_inverse=True
        )
        self.in_use = np.flatnonzero(trial.data.in_use(trial.doses.runs, measure))
        column = getattr(self.measurer.metric(self.metric), "group_column", None)
        groups = trial.items[column].gather(self.rows[firsts[self.in_use]]) if column else [None] * len(self.in_use)
        self.groups = pl.DataFrame({"group": groups}).with_row_index()
        self.generator = np.random.default_rng(0)
        self.tie_break = self.generator.permutation(len(self.in_use))  # or ties would go to the start of the file

    def best(self, size: int, without_seed: int | None = None) -> np.ndarray:
        slopes = self.slopes if without_seed is None else np.delete(self.slopes, without_seed, axis=0)
        return self._first(size, np.lexsort((self.tie_break, -slopes.mean(0).round(12))))

    def judge(self, size: int, sizes_tried: int, full: float) -> Row:
        row: Row = {"clusters": size, "items": len(self.best(size))}
        folds = [self._score(self.best(size, seed), [seed]) for seed in range(len(self.slopes))]
        draws = (self._first(size, self.generator.permutation(len(self.in_use))) for _ in range(RANDOM_FORMS))
        random = np.array([ratio(*self._score(rows, slice(None))) for rows in draws], float)
        effect, variance = map(float, np.mean(folds, axis=0))
        if (snr := ratio(effect, variance)) is None or len(random := random[np.isfinite(random)]) < 2:
            return row
        # Each seed both chooses and judges, so a chance agreement between two seeds counts twice.
        spread = math.sqrt(2 + 1 / len(random)) * random.std(ddof=1)
        p = float(special.stdtr(len(random) - 1, (random.mean() - snr) / spread)) if spread > 1e-9 else 1.0
        p = min(1.0, p * sizes_tried)
        row |= {"snr": snr, "random_snr": random.mean(), "effect": self.trial.sign * effect, "p_gain": p}
        return row | {"keeps": snr >= full, "gain": p < self.trial.data.study.analysis.alpha}

    def _first(self, size: int, order: np.ndarray) -> np.ndarray:
        """The rows of the first clusters, taken in turn from each group that the metric weighs."""
        in_turn = self.groups[order].sort(pl.int_range(pl.len()).over("group"), maintain_order=True)
        return self.rows[np.isin(self.cluster_of, self.in_use[in_turn["index"].head(size).to_numpy()])]

    def _score(self, rows: np.ndarray, seeds: list[int] | slice) -> tuple[float, float]:
        """The signal on these items in these seeds, and the variance of one model's score. NaN if undefined."""
        if (tables := self.measurer.contributions(self.metric, rows, self.values)) is None:
            return math.nan, math.nan
        signal = self.trial.sign * float(self.trial.doses.slopes(tables)[seeds].mean())
        return signal, variance_of_score(tables[self.trial.doses.noisy], seeds)
