"""A table as LaTeX, or as aligned text for a terminal."""

import re
from collections.abc import Sequence

from tabulate import tabulate

CHARACTERS_IN_A_LINE = 72  # of the article class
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
}


def latex_text(text: str) -> str:
    escaped = printable(text.replace("\n", " ")).translate(str.maketrans(_LATEX))
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped)


def as_latex(caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], label: str | None = None) -> str:
    """Needs the booktabs package."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    lines = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(caption)}}}"]
    lines += [rf"\label{{{label}}}"] if label else []
    lines += [
        *_tabular(list(zip(header, *rows, strict=True))),
        r"\toprule",
        line(header),
        r"\midrule",
        *map(line, rows),
    ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _tabular(columns: Sequence[Sequence[str]]) -> list[str]:
    """One that is too wide for a page is set small, in columns that share the line by their longest words."""
    if sum(max(map(len, column)) + 2 for column in columns) <= CHARACTERS_IN_A_LINE:
        return [rf"\begin{{tabular}}{{{'l' * len(columns)}}}"]
    words = [max(map(len, " ".join(column).split()), default=0) + 2 for column in columns]
    widths = "".join(rf"p{{\dimexpr {word / sum(words):.4f}\linewidth-4pt}}" for word in words)
    ragged = r"\spaceskip=0.33em \hbadness=10000"  # spaces that cannot stretch, with no further package
    return [r"\scriptsize\setlength{\tabcolsep}{2pt}", ragged, rf"\begin{{tabular}}{{{widths}}}"]


def with_footnotes(
    header: Sequence[str], rows: Sequence[Sequence[str]], caveats: Sequence[str | None]
) -> tuple[list[str], list[list[str]], list[str]]:
    """If any row has a caveat, the table gains a last column of marks. The footnotes come third."""
    marks = {caveat: f"({number})" for number, caveat in enumerate(dict.fromkeys(filter(None, caveats)), 1)}
    if not marks:
        return list(header), [list(row) for row in rows], []
    marked = [[*row, marks.get(caveat or "", "")] for row, caveat in zip(rows, caveats, strict=True)]
    title = "Caveat" if header[0].istitle() else "caveat"
    return [*header, title], marked, [f"{mark} {text[0].upper()}{text[1:]}." for text, mark in marks.items()]


def as_text(header: Sequence[str], rows: Sequence[Sequence[str]], caveats: Sequence[str | None] = ()) -> str:
    header, rows, footnotes = with_footnotes(header, rows, caveats)
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    # The header goes in as a row, since tabulate would pad it.
    return "\n".join([tabulate(lines, tablefmt="plain", disable_numparse=True), *map(printable, footnotes)])


def printable(text: str) -> str:
    """Line breaks and a terminal's control codes are shown, not obeyed."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
