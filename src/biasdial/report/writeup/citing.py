"""Sentences with their references, as plain text, LaTeX and BibTeX."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from biasdial.report.tables.formats import latex_text, printable


class Reference(NamedTuple):
    key: str
    name: str  # in a plain text
    entry: str


class Sentence(NamedTuple):
    text: str  # without its full stop
    cites: Sequence[str] = ()  # what it needs references for, as references.bib names that

    @property
    def references(self) -> list[Reference]:
        return list(dict.fromkeys(references()[use] for use in self.cites))


@cache
def references() -> dict[str, Reference]:
    """By what each is cited for."""
    text = (Path(__file__).parents[1] / "assets/references.bib").read_text("utf-8")
    entries = re.findall(r"(?ms)^% ([^:\n]+): ([^\n]+)\n(@\w+\{([^,]+),.*?^\})", text)
    return {use: Reference(key, name, entry) for uses, name, entry, key in entries for use in uses.split()}


def as_paragraph(sentences: Iterable[Sentence]) -> str:
    def written(sentence: Sentence) -> str:
        names = "; ".join(reference.name for reference in sentence.references)
        return f"{printable(sentence.text)}{names and f' ({names})'}."

    return " ".join(map(written, sentences))


def as_latex_paragraph(sentences: Iterable[Sentence]) -> str:
    """Needs the natbib package."""

    def written(sentence: Sentence) -> str:
        keys = ",".join(reference.key for reference in sentence.references)
        return latex_text(sentence.text) + (keys and rf"~\citep{{{keys}}}") + "."

    return "\n".join(map(written, sentences))


def as_bibtex(sentences: Iterable[Sentence]) -> str:
    return "\n\n".join(dict.fromkeys(each.entry for sentence in sentences for each in sentence.references))
