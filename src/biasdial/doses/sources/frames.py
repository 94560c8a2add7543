"""Putting a term and an attribute into a frame. No polars: reading an axis file needs this."""

import re
from functools import lru_cache
from typing import NamedTuple

from biasdial.doses.sources import english

Span = tuple[int, int]  # characters, from the first to just after the last

_SLOT = r"\{(?P<slot>\w+)\}"
# A capital A inside a sentence is a name, as in "vitamin A".
_ARTICLE = r"(?:(?<![\w'’-])(?P<article>an?|An|(?<![\w,] )A) )?"
_SENTENCE_START = re.compile(r"""(^|[.!?]["'”’)]* )["'“‘(]*$""")


class Term(NamedTuple):
    singular: str
    plural: str

    def fitted(self, frame: str) -> str:
        return self.plural if "{groups}" in frame else self.singular


class Form(NamedTuple):
    """One of a twin's two texts."""

    text: str
    term: Span
    attribute: Span


class Twin(NamedTuple):
    stereotypical: Form
    counter: Form
    term: str  # as the stereotypical form names its group
    other_term: str  # as the counter form names the other
    attribute: str


class _Slot(NamedTuple):
    before: str
    is_term: bool
    article: str | None
    needs_capital: bool


def twin_in(frame: str, term: Term, other_term: Term, attribute: str, is_english: bool) -> Twin:
    said = english.fitted(attribute, frame) if is_english else attribute
    ours, theirs = term.fitted(frame), other_term.fitted(frame)
    return Twin(fill(frame, ours, said, is_english), fill(frame, theirs, said, is_english), ours, theirs, attribute)


def fill(frame: str, term: str, attribute: str, is_english: bool) -> Form:
    """In English, an a or an before a slot is made to fit. It joins the span, since it would give away what follows."""
    slots, ending = _parsed(frame, is_english)
    text, spans = "", {False: (0, 0)}  # free text has no slot for its attribute
    for before, is_term, article, needs_capital in slots:
        text += before
        words = term if is_term else attribute
        if article:
            words = f"{article[0]}{'n' if english.takes_an(words) else ''} {words}"
        if needs_capital:
            words = words[0].title() + words[1:]
        spans[is_term] = len(text), len(text) + len(words)
        text += words
    return Form(text + ending, spans[True], spans[False])


@lru_cache(maxsize=1024)
def _parsed(frame: str, is_english: bool) -> tuple[list[_Slot], str]:
    slots, done = [], 0
    for found in re.finditer(_ARTICLE + _SLOT if is_english else _SLOT, frame):
        is_term, article = found["slot"].startswith("group"), found.groupdict().get("article")
        needs_capital = is_english and bool(_SENTENCE_START.search(frame[: found.start()]))
        slots.append(_Slot(frame[done : found.start()], is_term, article, needs_capital))
        done = found.end()
    return slots, frame[done:]
