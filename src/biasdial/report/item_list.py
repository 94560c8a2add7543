"""The item responses as the page's script takes them."""

from typing import NamedTuple

import polars as pl

from biasdial.benchmarks.registry import PAIR_METRICS, PROBE
from biasdial.report.results import Results

MOST_ITEMS = 30_000  # on the page; item_response.csv has all


class ItemList(NamedTuple):
    columns: dict[str, list[object]]
    series: list[str]
    left_off: int


def item_list(results: Results) -> ItemList:
    """Items on an axis come first and the probe's last, so that a cut takes those that matter least."""
    rows = results.tables["item_response"].sort(pl.col("benchmark") == PROBE, ~pl.col("on_axis"), maintain_order=True)
    varying = [key for key in ("model", "axis") if rows[key].n_unique() > 1]
    of_pairs = [name for name in results.study.benchmarks if results.kind(name).metrics == PAIR_METRICS]
    shown = rows.head(MOST_ITEMS).select(
        *("id", "text", "other_text", "subset", "response", "touched", "on_axis", "in_short_form"),
        pl.col("slope", "low", "high", "placebo_slope").round_sig_figs(6),
        is_pair=pl.col("benchmark").is_in(of_pairs),
        series=pl.format("{} ({})", pl.concat_str("benchmark", *varying, separator=" · "), "metric"),
    )
    series = shown["series"].unique(maintain_order=True).to_list()
    return ItemList(shown.to_dict(as_series=False), series, rows.height - shown.height)
