"""What a workflow and its jobs tell the command that started them. A job is known by its folder."""

import json
import logging
import os
from contextlib import suppress
from typing import NamedTuple, get_args

PIPE = "BIASDIAL_EVENTS"  # the variable that names the command's pipe. Unlike a file, a pipe works on a full disk


class Planned(NamedTuple):
    """A job that is to run. It is sent after those that it needs."""

    folder: str
    stage: str
    label: str
    needs: list[str]
    seconds: float
    is_rough: bool  # a guess that may be tenfold out


class Started(NamedTuple):
    """All jobs have been planned, and the first is about to begin."""

    results: str
    at_once: int


class Began(NamedTuple):
    folder: str


class Ended(NamedTuple):
    folder: str
    succeeded: bool


class Logged(NamedTuple):
    """A warning or an error."""

    level: int
    message: str
    job: str | None  # its label, or None for the workflow's own


class Concluded(NamedTuple):
    closing: str


Event = Planned | Started | Began | Ended | Logged | Concluded
_KINDS = {kind.__name__: kind for kind in get_args(Event)}


def is_watched() -> bool:
    return PIPE in os.environ


def send(event: Event) -> None:
    """Does nothing where no command listens, as under plain Snakemake or on a cluster's node."""
    with suppress(KeyError, OSError), os.fdopen(os.open(os.environ[PIPE], os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
        os.set_blocking(pipe.fileno(), True)
        pipe.write(json.dumps([type(event).__name__, *event]).encode() + b"\n")


def read_event(line: bytes) -> Event | None:
    """None for a broken line, as when its sender was killed while writing it."""
    try:
        kind, *fields = json.loads(line)
    except ValueError:
        return None
    return _KINDS[kind](*fields)


class Sender(logging.Handler):
    def __init__(self, job: str | None = None) -> None:
        super().__init__(logging.WARNING)
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        send(Logged(record.levelno, record.getMessage(), self.job))
