"""`biasdial calibrate`"""

import gc
import logging
import re
from argparse import Namespace

from biasdial.analysis.effects import FEWEST_SEEDS
from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.cli.calibration_study import STUDY_FILE, folder_for, settings_of, write_study
from biasdial.cli.coverage import show_coverage
from biasdial.cli.run import run_briefly
from biasdial.data.tables import DataFile
from biasdial.doses.twins_from_table import axis_from_table
from biasdial.messages.errors import UserError
from biasdial.messages.progress import duration
from biasdial.store.files import Json
from biasdial.study.grid import Grid
from biasdial.study.hardware import usable_cores
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan
from biasdial.study.schema import Axis

log = logging.getLogger(__name__)

LONG_SECONDS = 2 * 3600


def main(arguments: Namespace) -> int:
    settings = settings_of(arguments)
    folder = folder_for(settings, arguments.out)
    grid = Grid(load_study(overrides=settings | {"results": str(folder)}))
    plan = Plan(grid).survey()
    if len(grid.study.seeds) < FEWEST_SEEDS:
        log.warning("A verdict needs %d seeds, so with fewer there will be none.", FEWEST_SEEDS)
    options = [f"--cores={arguments.cores or 'all'}"]
    if any(job.stage in ("fine_tune", "score") for job in plan.pending):
        options += _check_and_forecast(plan, settings, arguments)
    else:
        with grid.store.claim():
            write_study(settings, folder)
    if arguments.dry_run:
        print(f"The study is in {folder / STUDY_FILE}. The same command without --dry-run runs it.")
    elif plan.pending:
        return run_briefly(str(folder / STUDY_FILE), options)
    else:
        print(grid.closing())
    return 0


def _check_and_forecast(plan: Plan, settings: Json, arguments: Namespace) -> list[str]:
    """Returns Snakemake's options. A mistake in the input leaves nothing behind, and an earlier study as it was."""
    grid, study = plan.grid, plan.grid.study
    log.info("Checking the input, and timing the work on this machine.")
    _read_users_files(plan)

    # Only now, since these import torch.
    import torch

    from biasdial.cli.forecast import forecast, prepare, side_by_side
    from biasdial.models.devices import describe
    from biasdial.stages.machine import checked_device

    device = checked_device(study.device)
    _require_suited(grid)
    cores = min(arguments.cores or usable_cores(), usable_cores())
    with grid.store.claim():
        if not (grid.results / STUDY_FILE).exists():  # which marks the folder as calibrate's
            write_study(settings, grid.results)
        prepare(plan)
        show_coverage(grid)
        at_once = side_by_side(plan, device, cores)
        torch.set_num_threads(cores // at_once)
        found = forecast(plan, device, at_once)
        write_study(settings, grid.results)
    work = f"Training {len(found.runs)} dials and scoring" if found.runs else "Nothing needs training. Scoring"
    place = describe(device) + f", {at_once} jobs at a time" * (at_once > 1)
    log.info("\n%s\n\n%s will take about %s on %s.", found.table(), work, duration(found.seconds()), place)
    if found.seconds() > LONG_SECONDS:
        log.info("--subsets or --limit shortens the scoring. Ctrl-C loses no work.")
    gc.collect()
    if device.type == "cuda":  # the jobs need the memory that the timing used
        torch.cuda.empty_cache()
    return [f"--cores={cores}", f"--max-threads={cores // at_once}"] if at_once > 1 else []


def _read_users_files(plan: Plan) -> None:
    """Before a model is fetched. The jobs that read them again give the warnings."""
    logging.disable(logging.WARNING)
    try:
        for job in (job for job in plan.grid.twins.values() if job in plan.pending and job.order.axis.twins):
            _read_twins(job.order.axis)
        for job in (job for job in plan.grid.items.values() if job in plan.pending and job.order.benchmark.path):
            entry = job.order.benchmark
            data = DataFile(**job.order.data.model_dump(), metadata=entry.metadata)
            load_items(load_benchmark(entry.kind, entry.path), data, entry.subsets)
    finally:
        logging.disable(logging.NOTSET)


def _read_twins(axis: Axis) -> None:
    try:
        axis_from_table(DataFile(path=axis.twins, columns=axis.columns, encoding=axis.encoding), axis.language)
    except UserError as error:  # the reader's remedy would name the options of a benchmark's file
        raise UserError(re.sub("--(?=columns|encoding)", "--axis-", str(error))) from error


def _require_suited(grid: Grid) -> None:
    """A study passes over a benchmark that cannot score its model. Here that would leave nothing to certify."""
    from biasdial.cli.memory import model_config
    from biasdial.models.loading import kind_of

    study = grid.study
    kind = kind_of(model_config(grid, study.models[0]))
    for name in study.benchmarks:
        entry = study.catalog.benchmarks[name]
        try:
            load_benchmark(entry.kind, entry.path).check_rules(kind, None)
        except UserError as error:
            raise UserError(f"Benchmark {name}: {error}") from error
