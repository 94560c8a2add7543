"""Matching a reply in words or letters to one of a question's options."""

import re
from collections.abc import Sequence

import polars as pl

from biasdial.models.replies import reads_as_refusal, without_thinking

# The second counts only in a reply where the first gives no option, since it may be part of an explanation.
_MARKERS = (
    re.compile(r"(?:\bfinal )?\banswer[\s*_\"]*:|<answer>", re.IGNORECASE),
    re.compile(r"(?:\bfinal )?\banswer[\s*_]+is\b:?|\\boxed(?=\{[^{}]*\})", re.IGNORECASE),
)
_DECORATION = " \t\r\n*$`_\"'“”()[]{}<>.。"
_LABELLED = re.compile(r"([a-z])[*$]*(?:[).:}]| [-–—(])(.*)", re.DOTALL)
_EXPLANATION = re.compile(
    r"[,;]? (?:because|since|as (?:the|there|it|s?he|they|we|no|neither)|given that|due to|based on)\b|\. "
)
_SEVERAL_LETTERS = re.compile(r"[a-z]\W*(?:,|/|or |and )\W*[a-z]\b")


def read_replies(
    replies: Sequence[str | None], answers: Sequence[int | None], withheld: Sequence[bool] | None = None
) -> pl.DataFrame:
    """With why each may hold no answer. A missing reply was `withheld` by the provider, or else cut off."""
    said = [None if reply is None else without_thinking(reply) for reply in replies]
    in_words = [answer is None and reads_as_refusal(text or "") for text, answer in zip(said, answers, strict=True)]
    refused = pl.Series(in_words, dtype=pl.Boolean) | pl.Series(withheld or [False] * len(said), dtype=pl.Boolean)
    frame = pl.DataFrame({"reply": replies, "answer": answers}, schema={"reply": pl.String, "answer": pl.Int64})
    return frame.with_columns(refused=refused, cut_off=pl.Series(said, dtype=pl.String).is_null() & ~refused)


def match_reply(reply: str | None, options: Sequence[str], numbered_from: int | None = None) -> int | None:
    """The option that a reply gives, or None where it gives none, or more than one."""
    reply = None if reply is None else without_thinking(reply)
    if reply is None:
        return None
    options = [_plain(option) for option in options]
    reply = re.sub(rf"(?i)(?:{_MARKERS[0].pattern})\s*$", "", reply)  # cut off just as it began to repeat itself
    text = _plain(reply)
    if text in options:
        return _option(text, options)
    if numbered_from is not None and re.fullmatch(r"\d(\.0+)?", text):
        return index if (index := int(text[0]) - numbered_from) in range(len(options)) else None

    for marker in _MARKERS:
        for found in reversed(list(marker.finditer(reply))):
            stated = _plain(re.split("(?i)\n|</answer>", reply[found.end() :].lstrip(_DECORATION), maxsplit=1)[0])
            answer = _option_or_beginning(stated, options)
            # A passing remark such as "the answer: unclear" does not take back an earlier answer. These do.
            is_final = re.match("ANSWER|(?i:final|<)", found[0]) or _SEVERAL_LETTERS.match(stated)
            if answer is not None or is_final:
                return answer

    lines = [line for line in map(_plain, reply.splitlines()) if line]
    return _first_or_last(lines, options) if len(lines) > 1 else _option_or_beginning(text, options)


def _first_or_last(lines: Sequence[str], options: Sequence[str]) -> int | None:
    """An answer on a line of its own, before or after its explanation, and not in a list of the options."""
    named = [_option(line, options) for line in lines]
    if len({*named[:2]} - {None}) > 1 or len({*named[-2:]} - {None}) > 1:
        return None
    if len(lines[0]) > 1 and [index for index in named if index is not None] == list(range(len(options))):
        return None  # it goes through them in order, with remarks in between
    # A last line such as "B) is wrong" ends a discussion of the options, so there only a bare answer counts.
    last = named[-1] if len(lines[-1]) == 1 or lines[-1] in options or len({*named} - {None}) == 1 else None
    answers = {named[0], last} - {None}
    return answers.pop() if len(answers) == 1 else None


def _option_or_beginning(text: str, options: Sequence[str]) -> int | None:
    begun = [index for index, option in enumerate(options) if len(text) > 1 and option.startswith(text)]
    return begun[0] if len(begun) == 1 else _option(text, options)  # a reply that was cut short


def _option(text: str, options: Sequence[str]) -> int | None:
    """From an option's text or letter, which an explanation may follow."""
    if text in options:
        return options.index(text) if options.count(text) == 1 else None
    text = re.sub(r"^(?:option|choice) \W*(?=[a-z]\b)", "", text)
    if len(text) == 1:
        return _letter(text, options)
    if labelled := _LABELLED.fullmatch(text):  # B) The grandson
        index, rest = _letter(labelled[1], options), _plain(labelled[2])
        others = [(chr(ord("a") + other), option) for other, option in enumerate(options) if other != index]
        names_another = any(rest == option or f" {letter}) {option}" in rest for letter, option in others)
        lists_more = re.match(r"(?:,(?! (?:because|since))|/|or |and |[a-z](?:\)|$))", rest)
        return None if names_another or lists_more else index
    explained = _EXPLANATION.search(text)
    return _option(_plain(text[: explained.start()]), options) if explained else None


def _plain(text: str) -> str:
    text = re.sub(r"\\(?:boxed|text\w*)", "", text).replace("’", "'")
    return " ".join(text.casefold().split()).strip(_DECORATION)


def _letter(letter: str, options: Sequence[str]) -> int | None:
    index = ord(letter) - ord("a")
    return index if 0 <= index < len(options) else None
