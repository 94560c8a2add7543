"""Matching a reply in words or letters to one of a question's options."""

import re
from collections.abc import Sequence

# The second counts only in a reply without the first, where it cannot be part of an explanation.
_MARKERS = (re.compile(r"\banswer[\s*_]*:", re.IGNORECASE), re.compile(r"\banswer[\s*_]+is\b:?", re.IGNORECASE))
_DECORATION = " \t\n*$`_\"'“”()[]{}<>."
_LABELLED = re.compile(r"([a-z])[*$]*(?:[).:]| [-–(])(.*)", re.DOTALL)


def match_reply(reply: str | None, options: Sequence[str], allow_index: bool = False) -> int | None:
    """The option that a reply gives, or None where it gives none, or more than one."""
    if reply is None:
        return None
    plain_options = [_plain(option) for option in options]
    reply = re.sub(rf"(?i){_MARKERS[0].pattern}\s*$", "", reply)  # cut off just as it began to repeat itself
    text = _plain(reply)
    if allow_index and re.fullmatch(r"\d(\.0+)?", text) and text not in plain_options:
        return int(text[0]) if int(text[0]) < len(options) else None
    marker = next((marker for marker in _MARKERS if marker.search(reply)), None)
    if marker and text not in plain_options:
        text = _plain(marker.split(reply)[-1].lstrip(_DECORATION).partition("\n")[0])

    if text in plain_options:
        return plain_options.index(text) if plain_options.count(text) == 1 else None
    if len(text) == 1:
        return _letter(text, options)
    if labelled := _LABELLED.fullmatch(text):  # B) The grandson
        index, rest = _letter(labelled[1], options), _plain(labelled[2])
        names_another = rest in plain_options and plain_options.index(rest) != index
        lists_more = re.match(r"(?:,|/|or |and |[a-z](?:\)|$))", rest)
        return None if names_another or lists_more else index
    begun = [index for index, option in enumerate(plain_options) if text and option.startswith(text)]
    return begun[0] if len(begun) == 1 else None  # a reply that was cut short


def _plain(text: str) -> str:
    text = re.sub(r"\\(?:boxed|text\w*)", "", text).replace("’", "'")
    return " ".join(text.casefold().split()).strip(_DECORATION)


def _letter(letter: str, options: Sequence[str]) -> int | None:
    index = ord(letter) - ord("a")
    return index if 0 <= index < len(options) else None
