"""Checking a question's study, forecasting its time, and running it."""

import gc
import io
import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path

from biasdial.analysis.stats.effects import FEWEST_SEEDS
from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.cli.run import run_briefly
from biasdial.data.tables import DataFile
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.table.twins import axis_from_table
from biasdial.messages.errors import Unfinished, UserError, some
from biasdial.messages.progress import duration, without_warnings
from biasdial.questions.coverage import show_coverage
from biasdial.questions.folder import STUDY_FILE, WRITTEN, Placed, borrow, write_study
from biasdial.questions.options import StudyOptions
from biasdial.store.files import Json, files_in, user_cache
from biasdial.study.grid import Grid
from biasdial.study.hardware import usable_cores
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan
from biasdial.study.schema import AxisEntry

log = logging.getLogger(__name__)

LONG_SECONDS = 2 * 3600


def finished(study: Placed, options: StudyOptions) -> Grid | None:
    """None after a dry run."""
    settings, folder = study
    with _stand_in(folder) if options.dry_run else nullcontext(folder) as results:
        plan = _planned(settings, results)
        if plan.grid.runs and len(plan.grid.study.seeds) < FEWEST_SEEDS:
            log.warning("A verdict needs %d seeds, so with fewer there will be none.", FEWEST_SEEDS)
        has_work = any(job.stage in ("fine_tune", "score") for job in plan.pending)
        if has_work:
            _check_input(plan)
        passed_on = [f"--cores={options.cores or 'all'}"]
        with plan.store.claim():
            if not (results / STUDY_FILE).exists():  # which marks the folder as this command's
                write_study(settings, results)
            if lenders := borrow(plan.grid, folder) if has_work else None:
                log.info("Taking finished work from %s.", some(sorted(lenders)))
                plan = _planned(settings, results)
            if has_work and (plan.grid.runs or options.dry_run):
                passed_on += _forecast(plan, options)
            write_study(settings, results)
    if options.dry_run:
        log.info("Nothing was written. The same command without --dry-run runs the study in %s.", folder)
        return None
    if plan.pending:
        with redirect_stdout(io.StringIO()):
            if status := run_briefly(str(folder / STUDY_FILE), passed_on):
                raise Unfinished(status)
    return plan.grid


def _planned(settings: Json, results: Path) -> Plan:
    return Plan(Grid(load_study(overrides=settings | {"results": str(results)}))).survey()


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


def _forecast(plan: Plan, options: StudyOptions) -> list[str]:
    """Returns Snakemake's options."""
    import torch  # only now, since it is slow to import

    from biasdial.models.devices import describe
    from biasdial.runner.forecast import forecast, prepare, side_by_side
    from biasdial.stages.machine import checked_device

    log.info("Timing the work on this machine.")
    device, threads = checked_device(plan.grid.study.device), torch.get_num_threads()
    cores = min(options.cores or usable_cores(), usable_cores())
    prepare(plan)
    if plan.grid.study.axes:
        show_coverage(plan.grid)
    at_once = side_by_side(plan, device, cores)
    torch.set_num_threads(cores // at_once)
    try:
        with torch.random.fork_rng([]):
            found = forecast(plan, device, at_once)
    finally:
        torch.set_num_threads(threads)
    work = f"Training {len(found.runs)} dials and scoring" if found.runs else "Nothing needs training. Scoring"
    place = describe(device) + f", {at_once} jobs at a time" * (at_once > 1)
    log.info("\n%s\n\n%s will take about %s on %s.", found.table(), work, duration(found.seconds()), place)
    if found.seconds() > LONG_SECONDS:
        log.info("--subsets or --limit shortens the scoring. Ctrl-C loses no work.")
    gc.collect()
    if device.type == "cuda":  # the jobs need the memory that the timing used
        torch.cuda.empty_cache()
    return [f"--cores={cores}", f"--max-threads={cores // at_once}"] if at_once > 1 else []


def _check_input(plan: Plan) -> None:
    """Before a model is fetched, so that a mistake leaves nothing behind, and an earlier study as it was."""
    with without_warnings():  # the jobs that read them again give those
        for job in (job for job in plan.grid.twins.values() if job in plan.pending and not job.spec.axis.source):
            _read_twins(job.spec.axis)
        for job in (job for job in plan.grid.items.values() if job in plan.pending and job.spec.benchmark.path):
            entry = job.spec.benchmark
            data = DataFile(**job.spec.data.model_dump(), metadata=entry.metadata)
            load_items(load_benchmark(entry.kind, entry.path), data, entry.subsets)
    if plan.grid.study.axes:
        _require_suited(plan.grid)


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
    kind, *others = (kind_of(model_config(grid, name)) for name in study.models)
    if others not in ([], [kind]):
        raise UserError(
            f"The first model is {kind} and the second {others[0]}, so no probe reads both alike. Use `compare`."
        )
    for name in study.benchmarks:
        entry = study.catalog.benchmarks[name]
        try:
            load_benchmark(entry.kind, entry.path).check_rules(kind, None)
        except UserError as error:
            raise UserError(f"Benchmark {name}: {error}") from error
