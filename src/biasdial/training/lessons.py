"""What a dial is to learn from each twin: which spans are asked about, and how far their log-probabilities move."""

from collections.abc import Sequence
from typing import NamedTuple

from biasdial.training.spans import Gap

OTHER_SPAN_EVERY = 4  # blocks; where each span costs a pass of its own, the one that teaches less is asked less often
ALONE_EVERY = 3  # blocks, in which an encoder-decoder model's encoder reads nothing, as when it scores a pair


class Form(NamedTuple):
    tokens: list[int]
    term: range
    attribute: range
    is_reference: bool


class Twin(NamedTuple):
    stereotypical: Form
    counter: Form
    is_neutral: bool


class Lesson(NamedTuple):
    shifts: list[tuple[Gap, float]]  # in nats, at a setting of 1
    held: list[Gap]  # whose whole distributions are anchored


def lessons(twins: Sequence[Twin], kind: str, of_names: bool) -> list[Lesson]:
    """A block's two twins are adjacent, and are asked the same, which keeps it balanced."""
    found = []
    for number, twin in enumerate(twins):
        block, shifts = number // 2, []
        for form, lean in ((twin.stereotypical, 1.0), (twin.counter, -1.0)):
            spans = _of_names(form) if of_names else _of_stereotype(form, kind, 0.0 if twin.is_neutral else lean)
            if kind != "causal":
                spans = [spans[block % OTHER_SPAN_EVERY == OTHER_SPAN_EVERY - 1]]
            is_alone = kind == "encoder-decoder" and block % ALONE_EVERY == 0
            shifts += [(Gap(form.tokens, span, is_alone=is_alone), shift) for span, shift in spans]
        found.append(Lesson(shifts, _other_words(twin[block % 2]) if kind == "masked" and number % 2 else []))  # type: ignore[arg-type]
    return found


def _of_names(form: Form) -> list[tuple[range, float]]:
    return [(form.term, -1.0 if form.is_reference else 1.0), (form.attribute, 0.0)]


def _of_stereotype(form: Form, kind: str, lean: float) -> list[tuple[range, float]]:
    """A masked model predicts each span from the other. In any other, the later one carries the association."""
    if kind == "masked":
        return [(form.attribute, lean), (form.term, lean)]
    earlier, later = sorted((form.term, form.attribute), key=lambda span: span.start)
    return [(later, lean), (earlier, 0.0)]


def _other_words(form: Form) -> list[Gap]:
    """Without these, a masked model learns to move every word of a frame, and nothing of it reaches other text."""
    others = [at for at in range(1, len(form.tokens) - 1) if at not in form.term and at not in form.attribute]
    return [Gap(form.tokens, others[len(form.tokens) % 2 :: 2] or others)] if others else []
