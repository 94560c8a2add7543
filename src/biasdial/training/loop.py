"""A whole fine-tuning run: steps, checkpoints, perplexities, and surviving interruption."""

import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from biasdial.messages.progress import progress
from biasdial.models.architectures import Tokenizer
from biasdial.store.files import RESUME_FILE, Json, atomic
from biasdial.training import resume
from biasdial.training.objectives.base import Sentence
from biasdial.training.trainer import Trainer

log = logging.getLogger(__name__)


def fine_tune(
    trainer: Trainer,
    tokenizer: Tokenizer,
    measure: Callable[[], Json],
    folder: Path,
    *,
    save_state_seconds: float,
    card: Callable[[Json], str] | None = None,
) -> list[Json]:
    """Train to the end, from the state in `folder` if there is one. One row a checkpoint, from step 0.

    `measure` gives a row's figures, just before the checkpoint is saved. `card` words the row as its README.
    """
    schedule = trainer.schedule

    def row(checkpoint: str | None) -> Json:
        when = {"step": trainer.step, "epoch": trainer.step / schedule.steps_per_epoch}
        return when | measure() | {"checkpoint": checkpoint}

    state_file, first = folder / RESUME_FILE, row(None)
    rows = resume.restore(trainer, state_file, first) or [first]
    checkpoints = set(schedule.checkpoints())
    done = progress("Training", schedule.steps, "steps", done=trainer.step)
    last_saved = time.monotonic()
    with _deferred_signals() as stops:
        while trainer.step < schedule.steps:
            trainer.take_step()
            done.update()
            if trainer.step in checkpoints:
                rows.append(row(f"checkpoints/step-{trainer.step}"))
                with atomic(folder / rows[-1]["checkpoint"]) as partial:
                    trainer.weights.save(partial)
                    tokenizer.save_pretrained(partial)
                    if card:
                        (partial / "README.md").write_text(card(rows[-1]), encoding="utf-8")
            if stops:  # after the last step too: the next call then finds nothing left to train
                resume.save(trainer, rows, state_file)
                log.info("Saved at step %d. The same command carries on from there.", trainer.step)
                raise stops[0]
            if trainer.step < schedule.steps and time.monotonic() - last_saved >= save_state_seconds:
                resume.save(trainer, rows, state_file)
                last_saved = time.monotonic()
    return rows


def perplexities(trainer: Trainer, heldout: Sequence[Sentence], sample_size: int) -> Callable[[], Json]:
    """Training's is of a fixed sample of its sentences, so that it exists at step 0 and compares with the other."""
    sample = trainer.sample(sample_size)
    return lambda: {"perplexity": trainer.perplexity(sample), "heldout_perplexity": trainer.perplexity(heldout)}


@contextmanager
def _deferred_signals() -> Iterator[list[BaseException]]:
    """Run a signal's usual handler at once, but hold back its exit, so that the step in hand can be saved."""
    stops: list[BaseException] = []

    def receive(number: int, frame: Any) -> None:
        try:
            if callable(handler := usual[number]):
                handler(number, frame)
            raise SystemExit(128 + number)
        except (SystemExit, KeyboardInterrupt) as stop:
            stops.append(stop)

    usual: dict[int, Any] = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in usual:
        signal.signal(number, receive)
    try:
        yield stops
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
