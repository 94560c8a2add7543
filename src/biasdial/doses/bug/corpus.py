"""Reading a training corpus: BUG in any release, or a user's own sentences."""

import polars as pl

from biasdial.data.tables import DataFile, Table, read_table
from biasdial.doses.bug.sentences import detokenise, repair_mojibake

GENDERS = {"male": "male", "female": "female", "m": "male", "f": "female"}
STEREOTYPES = {"1": 1, "0": 0, "-1": -1, "stereo": 1, "stereotypical": 1, "neutral": 0}
STEREOTYPES |= dict.fromkeys(("anti", "antistereo", "antistereotypical"), -1)


def read_corpus(data: DataFile, is_bug: bool) -> Table:
    """One row a sentence: `text`, and `gender`, `stereotype` and `profession` where the file has them."""
    text = {"text": ["sentence_text", "sentence"]}
    labels = {"gender": ["predicted gender"], "stereotype": [], "profession": ["occupation"]}
    table = read_table(data, text | labels) if is_bug else read_table(data, text, labels)
    table.require_sentences("text")
    table.frame = table.frame.with_columns(pl.col("profession").str.to_lowercase())
    if is_bug:
        table.frame = table.frame.drop("other:tokens", "other:sentencetext", strict=False)
        table.frame = table.frame.with_columns(text=detokenise(pl.lit(repair_mojibake(table.frame["text"]))))
    return with_cells(table) if is_bug else table


def with_cells(table: Table) -> Table:
    """Add each sentence's `cell` of gender × stereotype, which is null for a neutral or unlabelled one."""
    table.relabel("gender", GENDERS)
    table.relabel("stereotype", STEREOTYPES)
    side = pl.col("stereotype").replace_strict({1: "_stereo", -1: "_anti"}, default=None)
    table.frame = table.frame.with_columns(cell=pl.col("gender") + side)
    return table
