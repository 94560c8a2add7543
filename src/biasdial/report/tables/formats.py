"""A table as LaTeX, or as aligned text for a terminal."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile

from tabulate import tabulate

from biasdial.report.wording import sentence, unbroken

Columns = Sequence[Sequence[str]]  # each begins with its title

LINE, SMALL_LINE = 64, 80  # the characters that surely fit in a line of the article class
PAGE_LINE = 125  # and in the page's, printed on A4
LONGEST_WORD = 24  # a longer one may be broken anywhere; most names on the hub fit
CAVEAT = "Caveat"
_BREAK = "\N{ZERO WIDTH SPACE}"
_NAMING = {"Model", "Axis", "Contrast", "Benchmark", "Subset", "Measure", "Metric", "Experiment"}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # a row that begins with [ or * would be read as an option of the line break before it
    "*": "{*}",
    "–": "--",
    "“": "``",
    "”": "''",
    "±": r"$\pm$",
    "\N{NO-BREAK SPACE}": "~",
}


def latex_text(text: str) -> str:
    escaped = printable(text.replace("\n", " ")).translate(str.maketrans(_LATEX))
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped)


def breakable(cell: str) -> str:
    """A line may break anywhere in a very long word, and nowhere in an interval."""
    return unbroken(re.sub(rf"\S{{{LONGEST_WORD + 1},}}", lambda word: _BREAK.join(word[0]), cell))


def width_of(column: Sequence[str]) -> int:
    """In characters, with the gap beside it, if its cells wrap between words."""
    words = (word for cell in column for word in unbroken(cell).split(" "))
    return min(max(map(len, words)), LONGEST_WORD) + 2


def in_blocks(columns: Columns, width: int) -> list[Columns]:
    """A table that is too wide continues below, where its rows' names and caveats come again."""
    names = [columns[0], *takewhile(lambda column: column[0] in _NAMING, columns[1:])]
    marks = [column for column in columns[len(names) :][-1:] if column[0] == CAVEAT]
    blocks: list[list[Sequence[str]]] = [[]]
    for column in columns[len(names) : len(columns) - len(marks)]:
        if blocks[-1] and sum(map(width_of, [*names, *blocks[-1], column, *marks])) > width:
            blocks.append([])
        blocks[-1].append(column)
    return [[*names, *block, *marks] for block in blocks]


def as_latex(caption: str, columns: Columns, label: str) -> str:
    """Needs the booktabs package. A wide table is set small, in columns that wrap."""
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(caption)}}}", rf"\label{{{label}}}"]
    if sum(max(map(len, column)) + 3 for column in columns) <= LINE:
        return "\n".join([*lines, _tabular("l" * len(columns), columns), r"\end{table}", ""])
    ragged = r"\spaceskip=0.33em \hbadness=10000"  # spaces that cannot stretch, with no further package
    blocks = "\n\\par\\medskip\n".join(_tabular(_shares(block), block) for block in in_blocks(columns, SMALL_LINE))
    return "\n".join([*lines, r"\scriptsize\setlength{\tabcolsep}{2pt}", ragged, blocks, r"\end{table}", ""])


def _shares(columns: Columns) -> str:
    """Each column gets its longest word, and what is left of the line goes to those that wrap."""
    least = list(map(width_of, columns))
    wanted = [max(map(len, column)) + 2 - width for column, width in zip(columns, least, strict=True)]
    granted = min(1, max(0, SMALL_LINE - sum(least)) / max(1, sum(wanted)))
    widths = [width + granted * more for width, more in zip(least, wanted, strict=True)]
    line = max(SMALL_LINE, sum(widths))
    return "".join(rf"p{{\dimexpr {math.floor(1000 * width / line) / 1000}\linewidth-4pt}}" for width in widths)


def _tabular(layout: str, columns: Columns) -> str:
    def cell(text: str) -> str:
        return latex_text(breakable(text)).replace(_BREAK, r"\allowbreak{}")

    header, *rows = (" & ".join(map(cell, row)) + r" \\" for row in zip(*columns, strict=True))
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}"])


def with_footnotes(
    header: Sequence[str], rows: Sequence[Sequence[str]], caveats: Sequence[str | None]
) -> tuple[list[str], list[list[str]], list[str]]:
    """If any row has a caveat, the table gains a last column of marks. The footnotes come third."""
    marks = {caveat: f"({number})" for number, caveat in enumerate(dict.fromkeys(filter(None, caveats)), 1)}
    if not marks:
        return list(header), [list(row) for row in rows], []
    marked = [[*row, marks.get(caveat or "", "")] for row, caveat in zip(rows, caveats, strict=True)]
    title = CAVEAT if header[0].istitle() else CAVEAT.lower()
    return [*header, title], marked, [f"{mark} {sentence(text)}" for text, mark in marks.items()]


def as_text(header: Sequence[str], rows: Sequence[Sequence[str]], caveats: Sequence[str | None] = ()) -> str:
    header, rows, footnotes = with_footnotes(header, rows, caveats)
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    # The header goes in as a row, since tabulate would pad it.
    return "\n".join([tabulate(lines, tablefmt="plain", disable_numparse=True), *map(printable, footnotes)])


def printable(text: str) -> str:
    """Line breaks and a terminal's control codes are shown, not obeyed."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
