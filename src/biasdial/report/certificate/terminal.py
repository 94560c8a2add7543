"""The certificate for a terminal of 80 columns."""

import textwrap

from biasdial.report.certificate.cards import KEY, Card, Certificate
from biasdial.report.certificate.lines import Line
from biasdial.report.tables.formats import printable
from biasdial.report.wording import unbroken

WIDTH = 80
ANSWER_COLUMN = 26
MOST_CARDS_IN_FULL = 6  # more would push the first ones off any screen
_GLUE = "\0"  # which no printable text holds


def certificate_text(certificates: list[Certificate]) -> str:
    in_full = sum(len(certificate.cards) for certificate in certificates) <= MOST_CARDS_IN_FULL
    blocks = []
    for certificate in certificates:
        heading = [wrapped(f"Certificate: {certificate.title}"), "=" * WIDTH, wrapped(certificate.opening)]
        cards = [_card(card, in_full) for card in certificate.cards]
        blocks += ["\n".join([*heading, *map(_line, certificate.checks)]), *cards, wrapped(certificate.scope)]
    return "\n\n".join([*blocks, wrapped(f"{KEY} The report has {'more' if in_full else 'the'} evidence.")])


def _card(card: Card, in_full: bool) -> str:
    opening = [wrapped(f"{card.name}: {card.headline}"), wrapped(card.advice, "  ", "  ")]
    return "\n".join(opening + [_line(line) for line in card.lines if in_full and line.is_key])


def _line(line: Line) -> str:
    return wrapped(f"{line.answer}. {line.evidence}", f"  {line.question}".ljust(ANSWER_COLUMN), " " * ANSWER_COLUMN)


def wrapped(text: str, first: str = "", later: str = "") -> str:
    glued = unbroken(printable(text), _GLUE)
    filled = textwrap.fill(glued, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)
    return filled.replace(_GLUE, " ")
