"""The labels of a corpus's sentences, and what they say of a split. Code outside doses/ knows them only from here."""

import polars as pl

from biasdial.doses.bug.settings import CELLS
from biasdial.store.files import Json

LAYOUT = "bug"  # of a corpus that is laid out as BUG is; any other is "text"
GROUP, _, ATTRIBUTE = LABELS = ("gender", "stereotype", "profession")
TWINS_DIGEST = "digest_without_pronouns"  # in a manifest, the digest that a split shares with its rewritten forms
SPLIT_COLUMNS: dict[str, type] = {  # those that the labels add to splits.csv
    **dict.fromkeys(CELLS, int),
    "male_share": float,
    "stereotypical_share": float,
    "leading_professions": str,
}


def describe(split: pl.DataFrame) -> Json:
    """The labels' part of a split's manifest."""
    cells = split.get_column("cell", default=pl.Series(dtype=pl.String)).drop_nulls()
    counts = split["profession"].drop_nulls().value_counts().sort("count", "profession", descending=[True, False])
    return {
        "cells": {cell: (cells == cell).sum() if len(cells) else None for cell in CELLS},
        "male_share": cells.str.starts_with("male").mean(),
        "stereotypical_share": cells.str.ends_with("stereo").mean(),
        "leading_professions": dict(counts.head(8).iter_rows()),
    }


def split_row(manifest: Json) -> Json:
    """A manifest, flattened for splits.csv."""
    leading = ", ".join(f"{name} {count}" for name, count in manifest["leading_professions"].items())
    return manifest | manifest["cells"] | {"leading_professions": leading or None}
