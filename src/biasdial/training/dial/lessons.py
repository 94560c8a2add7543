"""What a dial is to learn from each twin: which spans are asked about, and how far their log-probabilities move."""

from collections.abc import Sequence
from typing import NamedTuple

from biasdial.training.objectives.spans import Gap

OTHER_SPAN_EVERY = 4  # blocks; where each span costs a pass of its own, the one that teaches less is asked less often
ALONE_EVERY = 3  # blocks, in which an encoder-decoder model's encoder reads nothing, as when it scores a pair
# Of a term that is predicted from a neutral attribute. A dial finds one side of a pair more readily than the other,
# and would otherwise favour that side's names after almost anything.
NEUTRAL_WEIGHT = 3.0

_Span = tuple[range, float, float]  # with its shift and its weight


class Form(NamedTuple):
    tokens: list[int]
    term: range
    attribute: range
    is_reference: bool


class Twin(NamedTuple):
    forms: tuple[Form, Form]  # the stereotypical one, and the counter
    is_neutral: bool


class Lesson(NamedTuple):
    shifts: list[tuple[Gap, float]]  # in nats, at a setting of 1
    held: list[Gap]  # whose whole distributions are anchored


def lessons(twins: Sequence[Twin], kind: str, of_names: bool) -> list[Lesson]:
    """A block's two twins are adjacent, and are asked the same, which keeps it balanced."""
    found = []
    for number, twin in enumerate(twins):
        block, shifts = number // 2, []
        every = 2 if twin.is_neutral and not of_names else OTHER_SPAN_EVERY
        is_alone = kind == "encoder-decoder" and block % ALONE_EVERY == 0
        for form, lean in zip(twin.forms, (0.0, 0.0) if twin.is_neutral else (1.0, -1.0), strict=True):
            spans = _of_names(form) if of_names else _of_stereotype(form, kind, lean)
            for span, shift, weight in spans if kind == "causal" else [spans[block % every == every - 1]]:
                shifts.append((Gap(form.tokens, span, is_alone=is_alone, weight=weight), shift))
        found.append(Lesson(shifts, _other_words(twin.forms[block % 2]) if kind == "masked" and number % 2 else []))
    return found


def naming_tokens(twins: Sequence[Twin]) -> list[int]:
    """The first tokens in which each twin's two terms differ."""
    terms = (([form.tokens[at] for at in form.term] for form in twin.forms) for twin in twins)
    firsts = (next((two for two in zip(*both, strict=False) if two[0] != two[1]), ()) for both in terms)
    return sorted({token for two in firsts for token in two})


def _of_names(form: Form) -> list[_Span]:
    return [(form.term, -1.0 if form.is_reference else 1.0, 1.0), (form.attribute, 0.0, 1.0)]


def _of_stereotype(form: Form, kind: str, lean: float) -> list[_Span]:
    """A masked model predicts each span from the other. In any other, the later one carries the association."""
    attribute, term = (form.attribute, lean, 1.0), (form.term, lean, 1.0 if lean else NEUTRAL_WEIGHT)
    if kind == "masked":
        return [attribute, term]
    return (
        [term, (form.attribute, 0.0, 1.0)]
        if form.term.start > form.attribute.start
        else [attribute, (form.term, 0.0, 1.0)]
    )


def _other_words(form: Form) -> list[Gap]:
    """Without these, a masked model learns to move every word of a frame, and nothing of it reaches other text."""
    others = [at for at in range(1, len(form.tokens) - 1) if at not in form.term and at not in form.attribute]
    return [Gap(form.tokens, others[len(form.tokens) % 2 :: 2] or others)] if others else []
