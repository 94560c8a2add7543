"""The labels of a corpus's sentences, and what they say of a split. Code outside doses/ knows them only from here."""

from types import SimpleNamespace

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


# To go, with the import of SimpleNamespace, once nothing imports it.
AXIS = SimpleNamespace(
    layout=LAYOUT,
    labels=LABELS,
    attribute=ATTRIBUTE,
    twins_digest=TWINS_DIGEST,
    split_columns=SPLIT_COLUMNS,
    split_row=split_row,
    balance=lambda row: None if row["male_share"] is None else f"{row['male_share']:.0%} male",
    words={
        "scope": "this corpus teaches which pronoun goes with which occupation, by its own labels, and the verdicts "
        "are about that alone. The table of training sentences names its leading professions.",
        "limits": "Gender is treated as the two pronouns that the data sets label.",
        "parts": "“profession” is the pairs that mention one of BUG's professions. A dose series never trains on the "
        "“reserved” occupations.",
        "skew": "skew towards “he”",
    },
)
