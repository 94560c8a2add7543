"""Forecasting and running a study on this machine, for the command line and for Python alike."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from biasdial.messages.events import Planned
from biasdial.messages.progress import duration
from biasdial.runner.watching import run_workflow
from biasdial.study.costs import side_by_side
from biasdial.study.grid import Grid
from biasdial.study.hardware import SHARE_CORES, usable_cores
from biasdial.study.loading import PIPELINE
from biasdial.study.plan import Plan

log = logging.getLogger(__name__)

LONG_SECONDS = 2 * 3600


def run_study(file: Path, cores: int | None = None, timed: Iterable[Planned] = ()) -> None:
    """With small models side by side. It prints no results, and stops and fails as `run_workflow` does."""
    arguments = [f"--snakefile={PIPELINE / 'Snakefile'}", f"--configfile={file}", f"--cores={_usable(cores)}"]
    run_workflow(arguments, timed, {SHARE_CORES: "1"})


def show_forecast(plan: Plan, cores: int | None, once_prepared: Callable[[Grid], None] | None = None) -> list[Planned]:
    """Do the cheap jobs, time the rest and say how long they will take. The caller holds the folder's lock."""
    # Only now, since these import torch.
    from biasdial.models.devices import describe
    from biasdial.runner.forecast import borrowed_process, forecast, prepare
    from biasdial.stages.machine import checked_device

    log.info("Timing the work on this machine.")
    device = checked_device(plan.grid.study.device)
    with borrowed_process(device) as set_threads:
        prepare(plan)
        if once_prepared:
            once_prepared(plan.grid)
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
