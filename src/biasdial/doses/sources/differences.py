"""Finding the term and the attribute in two sentences that were not made from a frame."""

import re
from difflib import SequenceMatcher

from biasdial.doses.sources.english import ARTICLES
from biasdial.doses.twins import Span

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han, where each character counts as a word
_LETTER = rf"(?:(?![{_UNSPACED}])[^\W_]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])"  # \w lacks marks and Indic vowels
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+(?:-{_LETTER}+)*")


def words_of(text: str) -> tuple[str, ...]:
    """Without letter case, spacing and punctuation."""
    return tuple(word.casefold() for word in _WORD.findall(text))


def word_spans(text: str) -> list[Span]:
    return [word.span() for word in _WORD.finditer(text)]


def first_difference(one: str, other: str, articles: frozenset[str] = ARTICLES) -> tuple[Span, Span] | None:
    """The first run of words in which two texts differ. Where one has no word there but an article, the next joins."""
    ours, theirs = words_of(one), words_of(other)
    changes = (change for change in SequenceMatcher(None, ours, theirs, False).get_opcodes() if change[0] != "equal")
    if not (change := next(changes, None)):
        return None
    _, start, our_end, _, their_end = change
    while not (set(ours[start:our_end]) - articles and set(theirs[start:their_end]) - articles):
        if our_end < len(ours) and their_end < len(theirs):
            our_end, their_end = our_end + 1, their_end + 1
        elif start:
            start -= 1
        else:
            return None
    return _span(one, start, our_end), _span(other, start, their_end)


def find_beside(term: Span, text: str, phrase: str) -> Span | None:
    """Where a phrase stands outside the term: after it, or else before it."""
    wanted, words = words_of(phrase), words_of(text)
    starts = (start for start in range(len(words)) if wanted and words[start : start + len(wanted)] == wanted)
    found = [_span(text, start, start + len(wanted)) for start in starts]
    return next(iter([span for span in found if span[0] >= term[1]] or [s for s in found if s[1] <= term[0]]), None)


def rest_beside(term: Span, text: str, articles: frozenset[str] = ARTICLES) -> Span | None:
    """All the words after the term, or those before it if none follows."""
    for start, end in ((term[1], len(text)), (0, term[0])):
        if words := list(_WORD.finditer(text, start, end)):
            return (words[0].start(), words[-1].end()) if set(words_of(text[start:end])) - articles else None
    return None


def _span(text: str, first_word: int, end_word: int) -> Span:
    spans = word_spans(text)
    return spans[first_word][0], spans[end_word - 1][1]
