"""Cleaning BUG's text."""

import ftfy
import polars as pl

# In order. Brackets and quotes come first, since they decide which side a space goes.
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
