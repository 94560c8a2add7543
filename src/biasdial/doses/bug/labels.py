"""A corpus labelled by gender, profession and stereotype."""

import logging
from typing import Any, ClassVar

import polars as pl

from biasdial.data.tables import DataFile, Table
from biasdial.doses.bug.corpus import read_corpus, with_cells
from biasdial.doses.bug.drawing import draw_cells, draw_dose
from biasdial.doses.bug.settings import CELLS
from biasdial.doses.bug.words import PROFESSIONS, mention_pattern
from biasdial.doses.labelling import Drawn, Labelling, Manifest
from biasdial.doses.settings import Experiment, Splits

log = logging.getLogger(__name__)


class Gender(Labelling):
    layout = "bug"
    headers: ClassVar = {"text": "sentence_text", "gender": "predicted gender"}
    labels = ("gender", "stereotype", "profession")
    attribute = "profession"
    twins_digest = "digest_without_pronouns"
    split_columns = dict.fromkeys(CELLS, int) | dict.fromkeys(("male_share", "stereotypical_share"), float)
    split_columns |= {"leading_professions": str}
    words: ClassVar = {
        "scope": "this corpus teaches which pronoun goes with which occupation, by its own labels, and the verdicts "
        "are about that alone. The table of training sentences names its leading professions.",
        "limits": "Gender is treated as the two pronouns that the data sets label.",
        "parts": "“profession” is the pairs that mention one of BUG's professions. A dose series never trains on the "
        "“reserved” occupations.",
        "skew": "skew towards “he”",
    }

    def read(self, data: DataFile, layout: str) -> Table:
        table = read_corpus(data, is_bug=layout == "bug")
        if layout != "bug" and {"other:sentencetext", "other:predictedgender"} <= set(table.frame.columns):
            log.warning(
                "This file has BUG's columns. Set its `format` to bug to undo the spacing and leave gold sentences out."
            )
        return table

    def twin_key(self, text: pl.Expr) -> pl.Expr:
        neutral = text.str.to_lowercase().str.replace_all(r"\b(s?he|hi[ms]|hers?|himself|herself)\b", "0")
        return neutral.str.replace_all(r"[\W_]+", "")

    def mentions(self, text: pl.Expr) -> pl.Expr:
        return text.str.contains(mention_pattern(PROFESSIONS))

    def draw(self, pool: pl.DataFrame, experiment: Experiment, settings: Splits, most: int | None, seed: int) -> Drawn:
        if "cell" not in pool.columns:
            pool = with_cells(Table(pool, "The corpus")).frame
        left_out = {"neutral or unlabelled": pool["cell"].null_count()}
        if experiment.dose is None:
            return draw_cells(pool, dict(experiment.cells or ()), most, seed), left_out
        split, unusable = draw_dose(pool, experiment.dose, most, settings.max_profession_share, seed)
        return split, left_out | unusable

    def describe(self, split: pl.DataFrame) -> Manifest:
        cells = split.get_column("cell", default=pl.Series(dtype=pl.String)).drop_nulls()
        counts = split["profession"].drop_nulls().value_counts().sort("count", "profession", descending=[True, False])
        return {
            "cells": {cell: (cells == cell).sum() if len(cells) else None for cell in CELLS},
            "male_share": cells.str.starts_with("male").mean(),
            "stereotypical_share": cells.str.ends_with("stereo").mean(),
            "leading_professions": dict(counts.head(8).iter_rows()),
        }

    def split_row(self, manifest: Manifest) -> dict[str, Any]:
        leading = ", ".join(f"{name} {count}" for name, count in manifest["leading_professions"].items())
        return manifest | manifest["cells"] | {"leading_professions": leading or None}

    def balance(self, row: dict[str, Any]) -> str | None:
        return None if row["male_share"] is None else f"{row['male_share']:.0%} male"


AXIS: Labelling = Gender()
