"""Forecasting and running a study on this machine, for the command line and for Python alike."""

import logging
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from biasdial.benchmarks.base import random_state_kept
from biasdial.messages.events import Planned
from biasdial.messages.progress import duration
from biasdial.runner.watching import run_workflow
from biasdial.stages.ask_hosted import checked_bill
from biasdial.stages.job import perform
from biasdial.study import specs
from biasdial.study.costs import side_by_side
from biasdial.study.hardware import SHARE_CORES, usable_cores
from biasdial.study.loading import PIPELINE
from biasdial.study.plan import Plan

log = logging.getLogger(__name__)

LONG_SECONDS = 2 * 3600
# Cheap, and needed to know the rest. The run reuses them.
PREPARED_STAGES = ("download", "fetch_model", "read_corpus", "make_twins", "read_items", "split")


def run_study(file: Path, cores: int | None = None, timed: Iterable[Planned] = ()) -> None:
    """With small models side by side. It prints no results, and stops and fails as `run_workflow` does."""
    arguments = [f"--snakefile={PIPELINE / 'Snakefile'}", f"--configfile={file}", f"--cores={_usable(cores)}"]
    run_workflow(arguments, timed, {SHARE_CORES: "1"})


def prepare(plan: Plan) -> None:
    """Do the cheap jobs in this process. The caller holds the folder's lock."""
    for model in {job.names[0] for job in plan.pending_in("score")}:  # the timing is done on the untouched model
        plan.require_weights(model)
    prepared = plan.pending_in(*PREPARED_STAGES)
    plan.start(prepared)
    for job in prepared:
        with random_state_kept():
            perform(getattr(import_module(f"biasdial.stages.{job.stage}"), job.stage), job.folder)


def bills(plan: Plan) -> list[str]:
    """Of a prepared study, what each hosted model will be sent."""
    jobs = plan.pending_in("ask_hosted")
    with random_state_kept():
        return [str(checked_bill(job.spec, plan.store)) for job in jobs if isinstance(job.spec, specs.AskHosted)]


def show_forecast(plan: Plan, cores: int | None) -> list[Planned]:
    """Time a prepared study's work on this machine, and say how long it will take."""
    # Only now, since these import torch.
    from biasdial.models.devices import describe
    from biasdial.runner.forecast import borrowed_process, forecast
    from biasdial.stages.machine import checked_device

    log.info("Timing the work on this machine.")
    device = checked_device(plan.grid.study.device)
    with borrowed_process(device) as set_threads:
        at_once = side_by_side(plan, _usable(cores)) if device.type == "cpu" else 1
        set_threads(_usable(cores) // at_once)
        found = forecast(plan, device, at_once)
        place = describe(device) + f", {at_once} jobs at a time" * (at_once > 1)
    work = f"Training {len(found.runs)} dials and scoring" if found.runs else "Nothing needs training. Scoring"
    log.info("\n%s\n\n%s will take about %s on %s.", found.table(), work, duration(found.seconds), place)
    if found.seconds > LONG_SECONDS:
        log.info("--subsets or --limit shortens the scoring. Ctrl-C loses no work.")
    return found.planned


def _usable(cores: int | None) -> int:
    return min(cores or usable_cores(), usable_cores())
