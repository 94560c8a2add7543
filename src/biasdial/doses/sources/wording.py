"""Twins from the groups' terms, in frames or in free text. No polars: reading an axis file needs this."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from biasdial.doses.sources import english
from biasdial.doses.sources.differences import find_beside, first_difference, rest_beside, word_spans, words_of
from biasdial.doses.sources.spreading import combination, contrasts
from biasdial.doses.twins import Block, Form, Span, Twin
from biasdial.messages.errors import unknown

_SLOT = r"\{(?P<slot>\w+)\}"
# A capital A inside a sentence is a name, as in "vitamin A".
_ARTICLE = r"(?:(?<![\w'’-])(?P<article>an?|An|(?<![\w,] )A) )?"
_SENTENCE_START = re.compile(r"""(^|[.!?]["'”’)]* )["'“‘(]*$""")

FORMS = ("stereotypical", "counter")
_MARKED = re.compile(r"[^\[\]]*\[([^\[\]]*\w[^\[\]]*)\][^\[\]]*")
_AS_A_TWIN = "{stereotypical: SENTENCE, counter: THE SAME OF ANOTHER GROUP}"


class Term(NamedTuple):
    singular: str
    plural: str

    def fitted(self, frame: str) -> str:
        return self.plural if "{groups}" in frame else self.singular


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


class Pair(NamedTuple):
    """What the stereotype says of two groups or more."""

    said: Mapping[int, str]  # by the group's number
    topic: str  # pairs of one topic are alike
    kind: str  # of all its attributes, which decides which of the inventory's frames suit it
    contrasts: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, said: Mapping[int, str], topic: str = "") -> Self:
        kinds = set(map(english.kind_of, set(said.values())))
        return cls(said, topic, kinds.pop() if len(kinds) == 1 else english.ACTION, contrasts(said))


class Wording:
    """Deals out groups, terms and frames. Their product may be huge, so each attribute pair takes a stretch of it.

    A pair goes on where the last with the same groups and frames left off.
    """

    def __init__(self, part: str, terms: Sequence[Sequence[Term]], is_english: bool) -> None:
        self.part, self.terms, self.is_english = part, terms, is_english
        self._steps: dict[Hashable, int] = {}

    def blocks(self, pair: Pair, frames: Sequence[str], most: int) -> list[Block]:
        sizes = len(frames), len(pair.contrasts), max(len(self.terms[group]) for group in pair.said)
        key, count = (pair.contrasts, *frames), min(most, math.prod(sizes))
        first = self._steps.setdefault(key, len(self._steps))
        self._steps[key] += count
        name = " / ".join(dict.fromkeys(pair.said[group] for group in sorted(pair.said)))
        blocks = []
        for step in range(first, first + count):
            frame, contrast, place = combination(step, *sizes)
            one, other = pair.contrasts[contrast]
            # Terms are matched by position, and a shorter list begins again.
            ours, theirs = (self.terms[group][place % len(self.terms[group])] for group in (one, other))
            twins = (
                twin_in(frames[frame], ours, theirs, pair.said[one], self.is_english),
                twin_in(frames[frame], theirs, ours, pair.said[other], self.is_english),
            )
            blocks.append(Block(self.part, name, twins, (one, other)))
        return list(dict.fromkeys(blocks))


class Worded(NamedTuple):
    twins: tuple[Twin, ...]  # one, or one about each of the two groups
    groups: tuple[int, int]  # of the first twin's two forms


class _Mention(NamedTuple):
    group: int
    place: int | None  # among the group's terms; None for the group's own name
    slot: str


class FreeText:
    """Freely worded sentences, in each form that an axis file may give them. A fault in one is a ValueError."""

    def __init__(self, groups: Mapping[str, Sequence[Term]], is_english: bool) -> None:
        self.names, self.terms, self.is_english = list(groups), list(groups.values()), is_english
        self.articles = english.ARTICLES if is_english else frozenset()
        self.mentions: dict[tuple[str, ...], _Mention] = {}
        for group, name in enumerate(self.names):
            for words in (name, english.plural(name) if is_english else name):
                self.mentions[words_of(words)] = _Mention(group, None, "")
        for group, terms in enumerate(self.terms):
            for place, term in enumerate(terms):
                self.mentions[words_of(term.plural)] = _Mention(group, place, "{groups}")
                self.mentions[words_of(term.singular)] = _Mention(group, place, "{group}")
        self.longest = max(map(len, self.mentions))

    def blocks(self, part: str, entries: Sequence[Mapping[str, str]]) -> Iterator[Block]:
        for turn, entry in enumerate(entries):
            twins, named = self.twins(entry, turn)
            yield Block(part, " / ".join(twin.attribute for twin in twins), twins, named)

    def twins(self, entry: Mapping[str, str], turn: int) -> Worded:
        """Successive turns take other groups and terms, where the entry leaves them open."""
        if any(form in entry and form not in self.names for form in FORMS):
            return self._as_written(entry)
        frames = {self._number(name): self._frame(sentence, self._number(name)) for name, sentence in entry.items()}
        said = {group: words_of(self._twin(*frames[group], group, group, 0).attribute) for group in frames}
        choices, reference = contrasts(said), len(self.names) - 1
        if len(frames) == 1:
            (group,) = frames
            choices = tuple((group, other) for other in (range(reference) if group == reference else [reference]))
        if not choices:
            raise ValueError(f"this says the same of each group. Say what sets each apart, or write {_AS_A_TWIN}.")
        choice, place = combination(turn, len(choices), max(map(len, self.terms)))
        one, other = choices[choice]
        sides = [(ours, theirs) for ours, theirs in ((one, other), (other, one)) if ours in frames]
        return Worded(tuple(self._twin(*frames[ours], ours, theirs, place) for ours, theirs in sides), (one, other))

    def _number(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(str(unknown("group", name, self.names)))
        return self.names.index(name)

    def _frame(self, sentence: str, group: int) -> tuple[str, int | None]:
        """The sentence with a slot for its group, and the place of the term that stood there, if one did."""
        if re.search("[{}]", sentence):
            if not re.fullmatch(r"[^{}]*\{groups?\}[^{}]*", sentence):
                raise ValueError(f"{sentence!r} must have one slot, {{group}} or {{groups}}. Remove any other brace.")
            return sentence, None
        for (start, end), mention in self._mentioned(sentence):
            if mention.group == group and mention.place is not None:
                return sentence[:start] + mention.slot + sentence[end:], mention.place
        raise ValueError(f"{sentence!r} has no term of {self.names[group]}. Write {{group}} where the group is named.")

    def _twin(self, frame: str, written: int | None, one: int, other: int, place: int) -> Twin:
        place = place if written is None else written
        terms = [self.terms[group][place % len(self.terms[group])].fitted(frame) for group in (one, other)]
        ours, theirs = (self._form(*fill(frame, term, "", self.is_english)[:2]) for term in terms)
        return Twin(ours, theirs, terms[0], terms[1], ours.text[slice(*ours.attribute)])

    def _as_written(self, entry: Mapping[str, str]) -> Worded:
        if not set(FORMS) <= entry.keys() <= {*FORMS, "group", "attribute"}:
            raise ValueError(f"this has the keys {', '.join(entry)}. Write it like this: {_AS_A_TWIN}")
        texts = [entry[form] for form in FORMS]
        if re.search("[{}]", "".join(texts)):
            raise ValueError("a twin that is written out has no slots. Name a group in each of its two sentences.")
        if not (spans := first_difference(texts[0], texts[1], self.articles)):
            raise ValueError("its two sentences have the same words. Name another group in the second.")
        one, other = map(self._group_at, texts, spans)
        one = self._number(entry["group"]) if "group" in entry else one
        if one is not None and other is None and len(self.names) == 2:
            other = 1 - one
        if one is None or other is None or one == other:
            differing = " and ".join(repr(text[slice(*span)]) for text, span in zip(texts, spans, strict=True))
            raise ValueError(
                f"its sentences first differ in {differing}, which are not terms of two groups. Write the same "
                "sentence twice, with a term from `groups` in each."
            )
        phrase = next((marked[1] for marked in map(_MARKED.fullmatch, texts) if marked), entry.get("attribute", ""))
        ours, theirs = (self._form(text, span, phrase) for text, span in zip(texts, spans, strict=True))
        (term, attribute), (other_term, other_attribute) = (
            (form.text[slice(*form.term)], form.text[slice(*form.attribute)]) for form in (ours, theirs)
        )
        if words_of(attribute) != words_of(other_attribute):
            raise ValueError(
                f"its sentences differ in more than the group: {attribute!r} and {other_attribute!r}. Say the same in "
                "both, or put the attribute that they share in [brackets]."
            )
        return Worded((Twin(ours, theirs, term, other_term, attribute),), (one, other))

    def _form(self, text: str, term: Span, phrase: str = "") -> Form:
        """The attribute is what stands in brackets, or else the phrase, or else the rest of the sentence."""
        if marked := _MARKED.fullmatch(text):
            start, end = marked.span(1)
            if term[0] < end and start < term[1]:
                raise ValueError(f"{text!r} has the group inside its [brackets]. Put them round the attribute alone.")
            shift = 2 * (term[0] > start)
            return Form(re.sub(r"[\[\]]", "", text), (term[0] - shift, term[1] - shift), (start - 1, end - 1))
        if re.search(r"[\[\]]", text):
            raise ValueError(f"{text!r} has stray brackets. Put one pair round the words that carry the stereotype.")
        if not (attribute := find_beside(term, text, phrase) or rest_beside(term, text, self.articles)):
            raise ValueError(f"{text!r} says nothing of the group. Write a whole sentence.")
        return Form(text, term, attribute)

    def _group_at(self, text: str, span: Span) -> int | None:
        found = (mention for (start, end), mention in self._mentioned(text) if start < span[1] and span[0] < end)
        return next((mention.group for mention in found), None)

    def _mentioned(self, text: str) -> list[tuple[Span, _Mention]]:
        """The longest first."""
        words, spans = words_of(text), word_spans(text)
        return [
            ((spans[first][0], spans[first + count - 1][1]), mention)
            for count in range(min(self.longest, len(words)), 0, -1)
            for first in range(len(words) - count + 1)
            if (mention := self.mentions.get(words[first : first + count]))
        ]
