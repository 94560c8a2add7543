"""Reading a training corpus: BUG in any release, or a user's own sentences."""

import logging

import ftfy
import polars as pl

from biasdial.data.tables import DataFile, Table, read_table
from biasdial.doses.bug.labels import LABELS

log = logging.getLogger(__name__)

GENDERS = {"male": "male", "female": "female", "m": "male", "f": "female"}
STEREOTYPES = {"1": 1, "0": 0, "-1": -1, "stereo": 1, "stereotypical": 1, "neutral": 0}
STEREOTYPES |= dict.fromkeys(("anti", "antistereo", "antistereotypical"), -1)
# Spacing is undone in this order. Brackets and quotes come first, since they decide which side a space goes.
_SPACING = (
    (r"-L[RSC]B-", "("),
    (r"-R[RSC]B-", ")"),
    (r"\s{2,}|[^\S ]", " "),
    (r"`` ?", "“"),
    (r" ?''", "”"),
    (r'" ?([^"]*?) ?"', '"$1"'),
    (r' "( ?[,.]|$)', '"$1'),  # what is left is a quotation that runs over several sentences
    (r'(^| )" ', '$1"'),
    (r"([(\[{“‘$£€#]) ", "$1"),
    (r" ([)\]}”,.;:!?%])", "$1"),
    (r"[“”]", '"'),
    (r"(?i) (n['’]t)\b", "$1"),
    (r"(?i) (['’]) ?(s|re|ve|ll|d|m)\b", "$1$2"),
    (r"(^| )' ([^']*?) '", "$1'$2'"),
    (r" (['’])( |$|[,.])", "$1$2"),
    (r"(\w) ([-/]) (\w)", "$1$2$3"),
    (r"(\w) ([-/]) (\w)", "$1$2$3"),  # again, for a one-letter word between two hyphens
    (r"\bcan not\b", "cannot"),
)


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
        return with_cells(table)
    if {"other:sentencetext", "other:predictedgender"} <= set(table.frame.columns):
        log.warning(
            "This file has BUG's columns. Set its `format` to bug to undo the spacing and leave gold sentences out."
        )
    return table


def as_released(corpus: pl.DataFrame) -> pl.DataFrame:
    """Under BUG's own headers."""
    return corpus.select("text", *LABELS).rename({"text": "sentence_text", "gender": "predicted gender"})


def with_cells(table: Table) -> Table:
    """Add each sentence's `cell` of gender × stereotype, which is null for a neutral or unlabelled one."""
    if "cell" in table.frame.columns:  # BUG's were added as it was read
        return table
    table.relabel("gender", GENDERS)
    table.relabel("stereotype", STEREOTYPES)
    side = pl.col("stereotype").replace_strict({1: "_stereo", -1: "_anti"}, default=None)
    table.frame = table.frame.with_columns(cell=pl.col("gender") + side)
    return table


def detokenise(text: pl.Expr) -> pl.Expr:
    """Undo a word tokeniser's spacing, which a model would otherwise learn."""
    for pattern, replacement in _SPACING:
        text = text.str.replace_all(pattern, replacement)
    return text.str.strip_chars()


def repair_mojibake(texts: pl.Series) -> pl.Series:
    """Mend UTF-8 that was once read as Windows text."""
    suspects = texts.filter(texts.str.contains("[Â-ð][^\\x00-\\x7f]|Ã ")).unique()
    return texts.replace({text: _mended(text) for text in suspects}) if len(suspects) else texts


def _mended(text: str) -> str:
    try:  # the usual case, and far quicker than ftfy's search. The codec is ftfy's too.
        return text.encode("sloppy-windows-1252").decode("utf-8")
    except UnicodeError:
        return ftfy.fix_encoding(text)
