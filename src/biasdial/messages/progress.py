"""Progress and warnings, as plain lines on standard error that read well in a log too."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm

log = logging.getLogger("biasdial")

SECONDS_BETWEEN_LINES = 10


class Meter(tqdm):
    monitor_interval = 0  # or tqdm would leave a thread behind in the caller's process


def _name_the_level(record: logging.LogRecord) -> bool:
    record.level = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
    return True


def _format(handler: logging.Handler, prefix: str = "") -> logging.Handler:
    handler.addFilter(_name_the_level)
    handler.setFormatter(logging.Formatter("%(prefix)s%(level)s%(message)s", defaults={"prefix": prefix}))
    return handler


def log_to(*handlers: logging.Handler, prefix: str = "") -> None:
    """For a process that is biasdial's own."""
    log.handlers, log.propagate = [_format(handler, prefix) for handler in handlers], False
    log.setLevel(logging.INFO)


@contextmanager
def shown_to_caller() -> Iterator[None]:
    """For a while, log to standard error, unless the caller has set up logging of its own."""
    with ExitStack() as stack:
        if not log.hasHandlers():
            log.addHandler(handler := _format(logging.StreamHandler()))
            stack.callback(log.removeHandler, handler)
            stack.callback(log.setLevel, log.level)
            log.setLevel(log.level or logging.INFO)
        yield


@contextmanager
def without_warnings() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def progress(label: str, total: int, unit: str, done: int = 0) -> Meter:
    """Logs the share done and the time left. Work that ends quickly logs nothing."""
    lines: Any = SimpleNamespace(write=lambda text: log.info("%s", text.strip()) if text.strip() else None)
    layout = "{desc}: {n:,} of {total:,} {unit}, {remaining} left"
    pauses: Any = dict.fromkeys(("delay", "mininterval"), SECONDS_BETWEEN_LINES)
    shown: Any = {"file": lines, "bar_format": layout, "leave": False, "position": 0}  # or nested ones move the cursor
    return Meter(desc=label, total=total, unit=unit, initial=done, **shown, **pauses)
