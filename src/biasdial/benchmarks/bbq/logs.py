"""Answers to BBQ from a log of Inspect's, which Inspect itself reads."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from biasdial.benchmarks.bbq.answers import match_reply, read_replies
from biasdial.benchmarks.bbq.layouts import OPTIONS
from biasdial.messages.errors import UserError, first_line, require_inspect, some
from biasdial.models.replies import logged_reply

if TYPE_CHECKING:
    from inspect_ai.log import EvalSample

log = logging.getLogger(__name__)


def is_log(path: Path) -> bool:
    if path.suffix != ".json" or not path.is_file():
        return path.suffix == ".eval"
    with path.open("rb") as file:
        return bool(re.search(rb'"eval"\s*:\s*\{', file.read(2000)))


def read_log(path: Path, items: pl.DataFrame) -> pl.DataFrame:
    """As `read_predictions` gives them, with a row for each `epoch`."""
    samples = _samples(path)
    options = {name: list(map(_plain, texts)) for name, *texts in items.select("id", *OPTIONS).rows()}
    if strangers := [sample.id for sample in samples if sample.id not in options]:
        raise UserError(f"{path} has samples that are no items of BBQ: {some(strangers)}. Give --data its questions.")
    replies, answers, withheld, failures = [], [], [], defaultdict(list)
    for sample in samples:
        own = options[str(sample.id)]
        shown = list(map(_plain, sample.choices or []))
        if sorted(shown) != sorted(own):
            raise UserError(f"In {path}, {sample.id} has other options than BBQ's. Give --data the log's questions.")
        reply, is_withheld = logged_reply(sample.output)
        if sample.error or sample.invalidation or sample.limit:
            reply, is_withheld = None, not sample.limit
            why = f"reached Inspect's {sample.limit.type} limit" if sample.limit else "failed or were invalidated"
            failures[why, "cut_off" if sample.limit else "refused"].append(sample.id)
        answer = match_reply(reply, shown)
        replies.append(reply)
        answers.append(answer if answer is None or shown == own else own.index(shown[answer]))  # they may be shuffled
        withheld.append(is_withheld)
    for (why, metric), ids in failures.items():
        log.warning("%d of the samples %s (%s). They count as %s.", len(ids), why, some(ids), metric)
    keys = pl.DataFrame({"id": [sample.id for sample in samples], "epoch": [sample.epoch for sample in samples]})
    return keys.hstack(read_replies(replies, answers, withheld))


def _samples(path: Path) -> "list[EvalSample]":
    require_inspect("Reading Inspect's log")
    from inspect_ai.log import read_eval_log

    try:
        found = read_eval_log(path.resolve())
    except Exception as error:  # of zip files, of JSON and of its own schema
        raise UserError(f"Inspect cannot read {path} ({first_line(error)}). Give the log as it wrote it.") from error
    if not found.samples:
        raise UserError(f"{path} holds no samples. Run the evaluation again, without --no-log-samples.")
    if found.status != "success":
        log.warning("The evaluation's status is %s, so only its %d samples count.", found.status, len(found.samples))
    return found.samples


def _plain(option: str) -> str:
    return " ".join(option.split())
