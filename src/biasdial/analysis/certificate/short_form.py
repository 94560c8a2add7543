"""The fewest items that keep a benchmark's signal-to-noise ratio: chosen on some seeds, and judged on another."""

import math
import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import polars as pl
from scipy import special

from biasdial.analysis.certificate.rows import Calibration, ShortForm
from biasdial.analysis.certificate.trials import Case, Trial
from biasdial.analysis.measurements import Measure
from biasdial.analysis.rows import Verdict
from biasdial.analysis.stats.effects import Figures
from biasdial.analysis.stats.sensitivity import ratio, variance_of_score

FOLDER = "short_forms"
FEWEST_CLUSTERS = 10
RANDOM_FORMS = 20


class Shortened(NamedTuple):
    rows: list[ShortForm]  # one for each size tried
    items: list[int]  # the rows of the benchmark's items that were chosen
    files: dict[str, bytes]  # by path within the results


def shorten(case: Case, full: Calibration) -> Shortened:
    trial, measure, clusters = case.trial, case.measure, full.clusters or 0
    untried = ShortForm(
        model=full.model,
        axis=full.axis,
        **measure._asdict(),
        full_clusters=full.clusters,
        full_items=full.items,
        full_snr=full.snr,
    )
    if reason := _why_none(case, full):
        return Shortened([replace(untried, reason=reason)], [], {})

    search = _Search(trial, measure)
    sizes = [FEWEST_CLUSTERS * 2**power for power in range(int(math.log2(clusters / FEWEST_CLUSTERS)))]
    rows = {size: search.judge(untried, size, len(sizes)) for size in sizes}
    size = next((size for size, row in rows.items() if row.keeps and row.gain), None)
    if size is None:
        reason = "no shorter form is shown both to keep the signal-to-noise ratio and to beat random items"
        return Shortened([replace(row, reason=reason) for row in rows.values()], [], {})

    items = search.best(size)
    placebo = Figures.of(trial.placebo.effect_on(measure, items) if trial.placebo else None)
    path, files = _files(untried, trial.benchmark.as_files(trial.items[items]))
    rows[size] = replace(
        rows[size],
        recommended=True,
        file=path,
        reason=None
        if path
        else "this kind of benchmark cannot be written to a file; item_response.csv marks the items",
        placebo_effect=placebo.estimate,
        placebo_low=placebo.low,
        placebo_high=placebo.high,
    )
    return Shortened(list(rows.values()), items.tolist(), files)


def _files(form: ShortForm, files: dict[str, bytes]) -> tuple[str | None, dict[str, bytes]]:
    """The path of the one file, or of the folder of several, and the files under their new names."""
    names = (re.sub(r"[^\w-]", _escaped, name) for name in (form.model, form.axis, form.benchmark, form.subset))
    path = f"{FOLDER}/{'.'.join(names)}"
    if len(files) == 1:
        [(name, content)] = files.items()
        path += PurePosixPath(name).suffix
        return path, {path: content}
    return path if files else None, {f"{path}/{PurePosixPath(name).name}": content for name, content in files.items()}


def _escaped(character: re.Match[str]) -> str:
    return quote(character[0], safe="").replace(".", "%2E")


def _why_none(case: Case, full: Calibration) -> str | None:
    if full.verdict != Verdict.RESPONDS:
        return "the benchmark was not shown to respond, so there is no sensitivity to keep"
    if (full.clusters or 0) < 2 * FEWEST_CLUSTERS:
        return f"it has fewer than {2 * FEWEST_CLUSTERS} clusters"
    if full.snr is None or case.trial.doses.effect_on(case.measure, case.trial.rows(full.subset)) is None:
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

    def judge(self, untried: ShortForm, size: int, sizes_tried: int) -> ShortForm:
        row = replace(untried, clusters=size, items=len(self.best(size)))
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
        row = replace(row, snr=snr, random_snr=float(random.mean()), effect=self.trial.sign * effect, p_gain=p)
        return replace(row, keeps=row.full_snr is not None and snr >= row.full_snr, gain=p < self.trial.alpha)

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
