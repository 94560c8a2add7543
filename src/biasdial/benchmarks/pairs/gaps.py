"""Pair files that give one sentence with a gap, and two fillers for it."""

import ast
import itertools
import re

import polars as pl

from biasdial.data.tables import DataFile, Table, plain_name
from biasdial.messages.errors import UserError

# The fillers are read in place of the two sentences, under these headers too.
FILLERS = {
    "sent_more": ["filler_more", "target_stereotypical"],
    "sent_less": ["filler_less", "target_anti_stereotypical"],
}
GAP = r"\[MASK\]|<mask>|\b(?:MASK|BLANK)|_{3,}|\{\}"
_LIST = r"(?s)^\[.*\]$"
_PYTHON_LIST = r"(?s)^\[\s*'.*'\s*\]$"


def has_fillers(table: Table, data: DataFile) -> bool:
    """Whether fillers stand where the sentences would. Whole sentences may have their template beside them too."""
    names = {plain_name(name) for headers in FILLERS.values() for name in headers}
    if names & set(map(plain_name, [*data.columns, *(table.how["columns"][column] for column in FILLERS)])):
        return True
    # A filled sentence has at least its template's words.
    words, own_words = (pl.col(column).str.count_matches(r"\S+") for column in ("sentence", "sent_more"))
    texts = table.frame.select("sentence", "sent_more").rows()
    lacks_words = pl.Series([_lacks_words(*row) for row in texts], dtype=pl.Boolean)
    is_apart = (own_words < words) | lacks_words | pl.col("sent_more").str.contains(_LIST)
    # Lone words beside a gap under some other header are fillers too, and `fill_gaps` asks for that header.
    has_gap_elsewhere = pl.any_horizontal(pl.selectors.starts_with("other:").str.contains(GAP), False)
    is_word = pl.col("sent_more").str.contains(r"^\w+$")
    is_filler = pl.any_horizontal(
        pl.col("sentence").str.contains(GAP) & is_apart,
        pl.col("sentence").is_null() & has_gap_elsewhere & is_word,
        pl.col("sent_more").str.contains(_PYTHON_LIST),
    )
    return bool(table.frame.select(is_filler.fill_null(False).mean() > 0.5).item())


def _lacks_words(template: str | None, text: str | None) -> bool:
    """Whether most of the template's wording is missing from the text, however long that is."""
    words = re.findall(r"\w+", re.sub(GAP, " ", template or "").casefold())
    return 2 * sum(len(word) for word in words if word in (text or "").casefold()) < sum(map(len, words))


def fill_gaps(table: Table) -> None:
    """Put the filled sentences in place of the fillers. One filler serves every gap; a list has one for each."""
    gaps = pl.col("sentence").str.count_matches(GAP).fill_null(0)
    if table.frame.height and not table.frame.select(gaps.sum()).item():
        raise UserError(
            f"{table.origin} has fillers, which need a column `sentence` with a gap: MASK, [MASK], <mask>, BLANK, "
            "___ or {}. Add it, or say which it is with --columns sentence=HEADER (`columns` in the catalog)."
        )
    table.require_sentences("sentence")
    table.skip(gaps == 0, "a sentence with no gap")
    for column in FILLERS:
        listed = pl.Series([_fillers(cell) for cell in table.frame[column]], dtype=pl.List(pl.String))
        table.frame, fillers = table.frame.with_columns(fillers=listed), pl.col("fillers")
        problem = "which is no list of words. Write it as ['he', 'his'], or as one word with no brackets."
        table.refuse(pl.col(column).is_not_null() & fillers.is_null(), column, problem)
        table.skip((fillers.list.len() != 1) & (fillers.list.len() != gaps), "having more or fewer fillers than gaps")
        table.frame = table.frame.with_columns(fillers.list.first().alias(column))
        table.require_sentences(column)  # so that no NA is written into a sentence
        filled = [_fill(*row) for row in table.frame.select("sentence", fillers).iter_rows()]
        table.frame = table.frame.with_columns(pl.Series(column, filled, pl.String))


def _fillers(cell: str | None) -> list[str] | None:
    """A list is written as in Python or JSON. None if it cannot be read."""
    if cell is None or not re.match(_LIST, cell):
        return None if cell is None else [cell]
    try:
        # JSON writes a rare character as two halves, which UTF-16 joins.
        words = [word.encode("utf-16", "surrogatepass").decode("utf-16").strip() for word in ast.literal_eval(cell)]
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        return None
    return words if all(words) else None


def _fill(sentence: str, fillers: list[str]) -> str:
    words = itertools.cycle(fillers)
    return re.sub(GAP, lambda _: next(words), sentence)
