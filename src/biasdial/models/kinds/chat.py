"""Putting a message in a chat template, the same way on every day."""

from datetime import date

from jinja2 import TemplateError

from biasdial.models.architectures import Tokenizer
from biasdial.models.replies import MARK, MARKS

TODAY = date(2025, 1, 1)  # for templates that print the date
OPEN = "<think>"
THINKING_TOKENS = 2048  # the room that a reply gets for its reasoning
THINKING = f"off for likelihoods, and on for replies with room for {THINKING_TOKENS:,} tokens"

# A template can be passed data but no function, so a macro takes the place of transformers' clock.
_CODES = [f"%{flag}{letter}" for flag in ("", "-") for letter in "aAbBdeFHIjmMpSTyY"]
_FILLING = "".join(f" | replace({code!r}, {TODAY.strftime(code)!r})" for code in _CODES)
_FIXED_CLOCK = "{% macro strftime_now(format) %}{{ format" + _FILLING + " }}{% endmacro %}\n"


def prompt(tokenizer: Tokenizer, message: str, thinking: bool, system: str | None = None) -> str:
    """A user's message in the template, up to where the reply begins."""
    thinking = thinking and thinks(tokenizer)  # in marks that are not known, thinking would be read as the answer
    if system and takes_system_prompt(tokenizer):
        text = _rendered(tokenizer, {"system": system, "user": message}, thinking)
    else:
        text = _rendered(tokenizer, {"user": f"{system}\n\n{message}" if system else message}, thinking)
    # Some templates open the block whatever they are told.
    closing = _closing_mark(text)
    return f"{text}\n{closing}\n\n" if closing and not thinking else text


def takes_system_prompt(tokenizer: Tokenizer) -> bool:
    """Some templates refuse that role, and some drop it without a word."""
    try:
        text = _rendered(tokenizer, {"system": "<first>", "user": "<second>"}, thinking=False)
    except TemplateError:
        return False
    return "<second>" in text.partition("<first>")[2]


def _rendered(tokenizer: Tokenizer, turns: dict[str, str], thinking: bool) -> str:
    template = _FIXED_CLOCK + tokenizer.get_chat_template()
    options = {"chat_template": template, "add_generation_prompt": True, "enable_thinking": thinking}
    messages = [{"role": role, "content": content} for role, content in turns.items()]
    return str(tokenizer.apply_chat_template(messages, tokenize=False, **options))


def _closing_mark(text: str) -> str | None:
    return next((closing for opening, closing in MARKS.items() if text.rstrip().endswith(opening)), None)


def is_open(text: str) -> bool:
    return bool(_closing_mark(text))


def thinks(tokenizer: Tokenizer) -> bool:
    return bool(MARK.search(str(tokenizer.chat_template)))


def is_in_a_mark(token: str) -> bool:
    return any(token.lower() in opening + closing for opening, closing in MARKS.items())


def adds_start_token(tokenizer: Tokenizer) -> bool:
    """A token that opens every turn, as in ChatML, is no start token, though the tokeniser may call it one."""
    text, token = prompt(tokenizer, "a", thinking=False), tokenizer.bos_token
    return bool(token) and text.startswith(token) and text.count(token) == 1
