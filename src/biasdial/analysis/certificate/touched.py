"""Which items speak of what a dose taught: a trained term for a group, and a content word of a trained attribute."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from biasdial.doses.sources.english import is_english
from biasdial.store.files import Json

# English words that carry no attribute of their own.
_FUNCTION_WORDS = """
a about after again against all along also always am an and any anyone anything are around as at away back be because
been before being but by came can come could d did do does done down each ever every everyone everything few for from
gave get give go goes gone got had has have her him his how i if in into is it its just keep kept let like ll m made
make many may me more most much must my never no nobody not nothing of off often on once one only onto or other our out
over own people put re s seem should so some someone something t take than that the their them themselves then there
these they thing this those through to too took under up upon us ve very was way we went were what when where which
while who whom will with without would you your
"""


def touched(texts: pl.Series, axis: Json) -> np.ndarray:
    """`axis` is an axis's summary. Letter case, punctuation and common English endings are ignored."""
    if not is_english(axis.get("language")):  # with no rules for its words, a term and an attribute are sought whole
        phrases = (_listed(axis[key].values()).str.to_lowercase() for key in ("trained_terms", "trained_attributes"))
        has_term, has_attribute = (texts.str.to_lowercase().str.contains_any(each.to_list()) for each in phrases)
        return (has_term & has_attribute).fill_null(False).to_numpy()
    terms, attributes = (_stems(_listed(axis[key].values())) for key in ("trained_terms", "trained_attributes"))
    words = {word for attribute in attributes for word in attribute.split()}
    content = words - set(_stems(pl.Series([_FUNCTION_WORDS]))[0].split())
    stems, bare_terms = _stems(texts), terms.str.replace(r"^ (an?|the) (\w)", " $2")
    wanted = [[term for term in bare_terms if term.strip()], [f" {word} " for word in content]]
    if not all(wanted):
        return np.zeros(len(texts), bool)
    return (stems.str.contains_any(wanted[0]) & stems.str.contains_any(wanted[1])).fill_null(False).to_numpy()


def _listed(groups: Iterable[Iterable[str | None]]) -> pl.Series:
    return pl.Series([text for texts in groups for text in texts if text], dtype=pl.String)


def _stems(texts: pl.Series) -> pl.Series:
    """With a space on each side of every word, so that only whole words match."""
    words = (" " + texts.str.to_lowercase() + " ").str.replace_all(r"[\W_]+", " ")
    return words.str.replace_all(r"(\w{2}[^s ])s\b", "$1").str.replace_all(r"(\w{4})(?:ing|ed|e)\b", "$1")
