"""The end of a run in a terminal of 80 columns, in the page's words."""

import textwrap
from collections.abc import Mapping

from biasdial.report import audit, comparison
from biasdial.report.certificate.cards import Card, Certificate, opening, uncertified
from biasdial.report.certificate.evidence import DECLINING, Line
from biasdial.report.results import Results
from biasdial.report.tables.formats import as_text, printable
from biasdial.report.tables.study import verdict_table
from biasdial.report.tables.table import ReportTable
from biasdial.report.verdicts import beside_certificates
from biasdial.report.wording import Tone, counted, joined, sentence, unbroken

WIDTH = 80
ANSWER_COLUMN = 26
MOST_CARDS_IN_FULL = 6  # more would push the first ones off any screen
_GLUE = "\0"  # which no printable text holds


def closing(results: Results, certificates: list[Certificate], tables: Mapping[str, ReportTable]) -> str:
    note = joined(*map(sentence, results.notes()))
    remarks = [wrapped(text) for text in (uncertified(results), *results.provenance["warnings"], note)]
    if results.audit:
        parts = [as_text([audit.title(results), ""], audit.lines(results)), wrapped(audit.key(results))]
        parts += [*remarks, wrapped(audit.conclusion(results))]
    elif results.comparison:
        parts = [_table(tables["comparison"]), wrapped(comparison.KEY)]
        parts += [*remarks, wrapped(comparison.conclusion(results))]
    elif certificates:
        parts = [_table(verdict_table(results, beside_certificates(results)))]
        parts += [certificate_text(results, certificates), *remarks]
    else:
        parts = [_table(tables[name]) for name in ("verdicts", "summary", "baselines") if name in tables][:1] + remarks
    return "\n\n".join(filter(None, parts))


def _table(table: ReportTable) -> str:
    return as_text(table.header, table.rows, table.caveats) if table.rows else ""


def certificate_text(results: Results, certificates: list[Certificate]) -> str:
    in_full = sum(len(certificate.cards) for certificate in certificates) <= MOST_CARDS_IN_FULL
    blocks: list[str] = []
    for certificate in certificates:
        title = f"Certificate: {certificate.title}, {counted(len(results.study.seeds), 'seed')}"
        heading = [wrapped(title), "=" * WIDTH, *[wrapped(opening(results))] * (not blocks)]
        blocks += ["\n".join([*heading, *map(_line, certificate.checks)])]
        blocks += [*(_card(card, in_full) for card in certificate.cards), wrapped(certificate.scope)]
    return "\n\n".join([*blocks, "Brackets hold 95% intervals. " * in_full + "The report has all the evidence."])


def _card(card: Card, in_full: bool) -> str:
    heading = wrapped(f"{card.name}: {card.headline}")
    if not in_full:
        return f"{heading}\n{_line(card.answers[0])}"
    # The dose, the placebo, and any other ground for doubt. Without a verdict, their figures are no answer.
    doubts = [line for line in card.evidence[2:] if line.tone in (Tone.BAD, Tone.MIXED) or line.question == DECLINING]
    lines = card.answers + (card.evidence[:2] + doubts if card.row.judged else [])
    measure = [wrapped(f"Judged on the {card.measure}.", "  ", "  ")] * card.row.on_axis
    return "\n".join([heading, *measure, *map(_line, lines)])


def _line(line: Line) -> str:
    text = joined(line.answer and f"{line.answer}.", line.text)
    return wrapped(text, f"  {line.question} ".ljust(ANSWER_COLUMN), " " * ANSWER_COLUMN)


def wrapped(text: str, first: str = "", later: str = "") -> str:
    glued = unbroken(printable(text), _GLUE)
    filled = textwrap.fill(glued, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)
    return filled.replace(_GLUE, " ")
