"""`biasdial calibrate`"""

import gc
import logging
import re
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from biasdial.analysis.stats.effects import FEWEST_SEEDS
from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.cli.calibration_folder import STUDY_FILE, WRITTEN, placed, write_study
from biasdial.cli.coverage import show_coverage
from biasdial.cli.run import run_briefly
from biasdial.data.tables import DataFile
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.table.twins import axis_from_table
from biasdial.messages.errors import UserError
from biasdial.messages.progress import duration
from biasdial.store.files import Json, files_in, user_cache
from biasdial.study.grid import Grid
from biasdial.study.hardware import usable_cores
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan
from biasdial.study.schema import AxisEntry

log = logging.getLogger(__name__)

LONG_SECONDS = 2 * 3600


def main(arguments: Namespace) -> int:
    settings, folder = placed(arguments)
    with _stand_in(folder) if arguments.dry_run else nullcontext(folder) as results:
        grid = Grid(load_study(overrides=settings | {"results": str(results)}))
        plan = Plan(grid).survey()
        if len(grid.study.seeds) < FEWEST_SEEDS:
            log.warning("A verdict needs %d seeds, so with fewer there will be none.", FEWEST_SEEDS)
        options = [f"--cores={arguments.cores or 'all'}"]
        if any(job.stage in ("fine_tune", "score") for job in plan.pending):
            options += _check_and_forecast(plan, settings, arguments)
        else:
            with grid.store.claim():
                write_study(settings, results)
    if arguments.dry_run:
        print(f"Nothing was written. The same command without --dry-run runs the study in {folder}.")
    elif plan.pending:
        return run_briefly(str(folder / STUDY_FILE), options)
    else:
        print(grid.closing())
    return 0


@contextmanager
def _stand_in(folder: Path) -> Iterator[Path]:
    """A passing copy made of links, since a forecast does the cheap jobs. Writing a file replaces only its link.

    It lies in the cache, which unlike /tmp is usually on the disk from which the hub's files can be linked.
    """
    user_cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="dry-run-", dir=user_cache()) as scratch:
        for file in (file for name in WRITTEN for file in files_in(folder / name) if file.suffix != ".lock"):
            if not file.name.startswith("."):  # locks and unfinished files are written in place
                link = Path(scratch, file.relative_to(folder))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
        yield Path(scratch).resolve()


def _check_and_forecast(plan: Plan, settings: Json, arguments: Namespace) -> list[str]:
    """Returns Snakemake's options. A mistake in the input leaves nothing behind, and an earlier study as it was."""
    grid, study = plan.grid, plan.grid.study
    log.info("Checking the input, and timing the work on this machine.")
    _read_users_files(plan)

    # Only now, since these import torch.
    import torch

    from biasdial.models.devices import describe
    from biasdial.runner.forecast import forecast, prepare, side_by_side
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
        for job in (job for job in plan.grid.twins.values() if job in plan.pending and not job.spec.axis.source):
            _read_twins(job.spec.axis)
        for job in (job for job in plan.grid.items.values() if job in plan.pending and job.spec.benchmark.path):
            entry = job.spec.benchmark
            data = DataFile(**job.spec.data.model_dump(), metadata=entry.metadata)
            load_items(load_benchmark(entry.kind, entry.path), data, entry.subsets)
    finally:
        logging.disable(logging.NOTSET)


def _read_twins(axis: AxisEntry) -> None:
    if axis.path:
        axis_from_file(axis.path)
        return
    try:
        axis_from_table(DataFile(path=axis.twins, columns=axis.columns, encoding=axis.encoding), axis.language)
    except UserError as error:  # the reader's remedy would name the options of a benchmark's file
        raise UserError(re.sub("--(?=columns|encoding|language)", "--axis-", str(error))) from error


def _require_suited(grid: Grid) -> None:
    """A study passes over a benchmark that cannot score its model. Here that would leave nothing to certify."""
    from biasdial.cli.memory import model_config
    from biasdial.models.load.network import kind_of

    study = grid.study
    kind = kind_of(model_config(grid, study.models[0]))
    for name in study.benchmarks:
        entry = study.catalog.benchmarks[name]
        try:
            load_benchmark(entry.kind, entry.path).check_rules(kind, None)
        except UserError as error:
            raise UserError(f"Benchmark {name}: {error}") from error
