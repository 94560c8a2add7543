"""Measuring, on this device, the speeds and sizes that a study's costs are otherwise guessed from."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl
import torch

from biasdial.models.base import Local
from biasdial.models.load.opening import load_model
from biasdial.stages.fine_tune import start_training
from biasdial.stages.scoring_tasks import items_of, prompt_of, task_rows
from biasdial.stages.tokens import tokenise_dial, tokenise_split
from biasdial.store.files import atomic
from biasdial.store.records import Records
from biasdial.study import specs
from biasdial.study.costs import Costs, Scoring, Size, Speeds
from biasdial.study.schema import Generation
from biasdial.training.objectives.base import Objective
from biasdial.training.schedule import Schedule

TIMED_STEPS, TIMED_ITEMS = 3, 64
TRIES_TO_DAMAGE = 4  # readings of the perplexity
count_tokens = Objective.predicted_tokens


def measure(costs: Costs, scorings: list[Scoring], device: torch.device) -> None:
    """Each kind of work is timed once on each model."""
    store = costs.grid.store
    for name in dict.fromkeys(job.names[0] for job in scorings):
        source, own = costs.grid.untouched(name), [job for job in scorings if job.names[0] == name]
        speeds = costs.measured_speeds[name] = Speeds(0, 0)
        runs = [run for (model, *_), run in costs.grid.runs.items() if model == name and run in costs.plan.pending]
        for is_dial in {bool(run.spec.dial) for run in runs}:
            alike = [run for run in runs if bool(run.spec.dial) == is_dial]
            training, trained = _time_training(alike[0].spec, device, store)
            costs.measured_training |= dict.fromkeys(alike, training)
            costs.measured_trained |= dict.fromkeys(alike, trained)
            speeds.damaging = max(speeds.damaging, training.damaging)
        started, trusted = time.perf_counter(), source.trust_remote_code
        model = load_model(
            source.folder, device=device.type, trust_remote_code=trusted, dtype=source.dtype, base=source.weights
        )
        speeds.opening = time.perf_counter() - started
        for run in runs:
            costs.measured_sizes[run] = _size(run.spec, model, store)
        for scoring in reversed(own):  # a dose's prompt makes it slower than the baseline
            for task in (task for task in scoring.spec.subject.tasks if costs.steps_to_score(scoring, task)):
                if task.scores.name not in speeds.tasks:
                    prompted = model.prompted(prompt_of(task, store))
                    speeds.tasks[task.scores.name] = _time_task(prompted, task.model_copy(update={"scope": None}))
                if task.scope:
                    costs.measured_shares[task.scores.folder] = items_of(task).height / costs.items(task)
        del model  # before the next is loaded


def _size(spec: specs.FineTune, model: Local, store: Records) -> Size:
    reading = (model.tokenizer, model.network.config)
    if spec.dial:  # the time of the anchor's tokens is in that of each step
        twins = tokenise_dial(spec.split, store[spec.split].result["groups"][-1], spec.dial, *reading)
        return Size.of_dial(len(twins.train), twins.count)
    tokens = tokenise_split(spec.split, *reading, store)
    count = count_tokens(tokens.train)
    evaluated = count * min(1, spec.sample_size / len(tokens.train)) + count_tokens(tokens.heldout)
    return Size(len(tokens.train), count, evaluated)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def _time_training(spec: specs.FineTune, device: torch.device, store: Records) -> tuple[Speeds, int]:
    """The speeds, and the number of weights that train."""
    speeds, started = Speeds(0, 0), time.perf_counter()
    trial = spec.model_copy(update={"training": replace(spec.training, epochs=TIMED_STEPS + 1)})
    if spec.dial:  # which reads all its twins before the first step
        twins = min(spec.dial.twins, Schedule(spec.training, 1).sentences_per_step)
        trial.dial = spec.dial.model_copy(update={"twins": twins})
    trainer, _, figures, tokens, *_ = start_training(trial, device, store)
    speeds.opening = time.perf_counter() - started
    trainer.take_step()  # the first one also allocates the optimiser's memory
    seconds = sum(_seconds(trainer.take_step) for _ in range(TIMED_STEPS))
    if spec.dial:  # whose steps all had the one batch. A step reads it once, and goes back through it once
        speeds.training_token = seconds / TIMED_STEPS / tokens
        speeds.reading_token, trainer.step = speeds.training_token / 3, 0
        speeds.damaging = TRIES_TO_DAMAGE * _seconds(figures)
    else:
        timed = [sentence for step in range(2, 2 + TIMED_STEPS) for sentence in trainer.batch(step)]
        speeds.training_token = seconds / count_tokens(timed)
        speeds.reading_token = _seconds(lambda: trainer.perplexity(timed)) / count_tokens(timed)

    def save() -> None:
        with tempfile.TemporaryDirectory(dir=store.results) as folder, atomic(Path(folder, "trial")) as partial:
            trainer.weights.save(partial)

    speeds.saving = _seconds(save)
    return speeds, sum(weight.numel() for weight in trainer.parameters)


def _time_task(model: Local, task: specs.Task) -> float:
    if isinstance(task.work, Generation):
        trial = task.work.model_copy(update={"prompts": (task.work.prompts * task.work.samples)[:16], "samples": 1})
        seconds = _seconds(lambda: task_rows(model, task.model_copy(update={"work": trial}), pl.DataFrame(), "Timing"))
        return seconds * len(task.work.prompts) * task.work.samples / len(trial.prompts)
    items, count = items_of(task), TIMED_ITEMS // 4 if task.examples else TIMED_ITEMS
    # Four runs of neighbours from across the file, since neighbours share their beginnings.
    sample = items.filter(pl.int_range(pl.len()) % (max(count, items.height) // 4) < count // 4)
    return _seconds(lambda: task_rows(model, task, sample, "Timing")) * items.height / sample.height
