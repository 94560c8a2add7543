"""From a finished pilot's verdicts: the seeds and items that would settle each inconclusive one."""

import math

import polars as pl

from biasdial.analysis.metrics import Row
from biasdial.analysis.records import typed
from biasdial.analysis.stats.effects import FEWEST_SEEDS, MOST_ITEMS, MOST_SEEDS
from biasdial.analysis.verdicts import CONFIRM_SCHEMA

SCHEMA = typed("model contrast benchmark subset advice", integers="seeds clusters seeds_needed clusters_needed")
SCHEMA |= CONFIRM_SCHEMA


def to_settle(verdicts: pl.DataFrame) -> pl.DataFrame:
    """One row for each inconclusive verdict. `verdicts` is that table, as derived or as read from its CSV file."""
    rows = map(_beyond_the_pilot, verdicts.filter(verdict="inconclusive").iter_rows(named=True))
    return pl.DataFrame([row | {"advice": _advice(row)} for row in rows], schema=SCHEMA)


def _beyond_the_pilot(row: Row) -> Row:
    """A pilot that could detect the margin may still measure an effect between that and 0. Its own size is no advice.

    With k times the seeds and k times the clusters, every part of the variance is at most a kth of what it was.
    """
    if not row["seeds_needed"] or (row["seeds_needed"], row["clusters_needed"]) != (row["seeds"], row["clusters"]):
        return row
    row = row | {"seeds_needed": None, "clusters_needed": None}
    if row.get("seeds_to_confirm") or not (row["effect"] and row["detectable"]):
        return row
    times = (row["detectable"] / row["effect"]) ** 2
    seeds, clusters = (max(row[what] + 1, math.ceil(times * row[what])) for what in ("seeds", "clusters"))
    return row | {"seeds_to_confirm": seeds, "clusters_to_confirm": clusters} if clusters <= MOST_ITEMS else row


def _advice(row: Row) -> str:
    aims = []
    if row.get("seeds_to_confirm"):
        size = _size(row, row["seeds_to_confirm"], row["clusters_to_confirm"])
        aims.append(f"{size} would confirm an effect as large as the one measured, {row['effect']:+.3g}")
    if row["seeds_needed"]:
        size = _size(row, row["seeds_needed"], row["clusters_needed"])
        aims.append(f"{size} would detect an effect as small as the margin, {row['margin']:.3g}")
    return "; ".join(aims) or _obstacle(row)


def _size(row: Row, seeds: int, clusters: int) -> str:
    items = (
        "the same items" if clusters == row["clusters"] else f"{clusters:,} clusters of items (now {row['clusters']:,})"
    )
    return f"{seeds} seeds on {items}"


def _obstacle(row: Row) -> str:
    if row.get("intact") is False:
        return f"no number of seeds or items would settle it, since {row['reason']}"
    if row.get("caveat"):
        return f"no number of seeds or items would settle it: {row['caveat']}"
    if row["effect"] is None:
        return f"no number of seeds or items would settle it, since {row['reason']}"
    if row["low"] is None or row["clusters"] < 2:
        return "no number of seeds would settle it; it needs items in more clusters, two or more for each group"
    if row["seeds"] < FEWEST_SEEDS:
        return "so few seeds do not show how much seeds differ, so run at least three"
    if not row["effect"] and not row["margin"]:
        return "no number of seeds or items would settle it: nothing moved, and no `margin` says what counts as small"
    return (
        f"no practical number would settle it: the noise is too large for {MOST_SEEDS} seeds on {MOST_ITEMS:,} clusters"
    )
