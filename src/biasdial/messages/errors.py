"""Errors that a user can mend, and the wording that they share."""

import difflib
import importlib.util
from collections.abc import Iterable

DISK_FULL = "The disk is full. Free some space, with `biasdial clean` for instance, and run again."


class UserError(Exception):
    """A mistake in the input. The message names the cause and the remedy; no traceback is shown."""


class Unfinished(UserError):
    """A study stopped early. The message has each failure's cause and log, and `status` is the command's."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def unknown(what: str, name: str, valid: Iterable[str]) -> UserError:
    choices = list(valid)
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return UserError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    texts = [str(value) for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def says_disk_is_full(error: BaseException | str | None) -> bool:
    """By its words: libraries written in Rust and C++ pass the system's message on, but not its number."""
    said = any(
        words in str(error).lower() for words in ("no space left on device", "disk quota exceeded", "disk is full")
    )
    return said or (isinstance(error, BaseException) and says_disk_is_full(error.__context__))


def require_inspect(purpose: str) -> None:
    if importlib.util.find_spec("inspect_ai") is None:
        raise UserError(f"{purpose} needs biasdial's `inspect` extra. In a checkout, run: pip install '.[inspect]'")


def require_harness(purpose: str) -> None:
    if importlib.util.find_spec("lm_eval") is None:
        raise UserError(f"{purpose} needs biasdial's `lm-eval` extra. In a checkout, run: pip install '.[lm-eval]'")
