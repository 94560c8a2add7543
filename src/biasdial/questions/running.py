"""Checking a question's study, forecasting its time, and running it."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from biasdial.analysis.stats.effects import FEWEST_SEEDS
from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.tables import DataFile
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.table import axis_from_table
from biasdial.messages.errors import UserError, some
from biasdial.messages.events import Planned
from biasdial.messages.progress import shown_to_caller, without_warnings
from biasdial.questions.coverage import show_coverage
from biasdial.questions.folder import STUDY_FILE, WRITTEN, Placed, borrow, write_study
from biasdial.questions.options import StudyOptions
from biasdial.runner.study import bills, prepare, run_study, show_forecast
from biasdial.store.files import Json, files_in, user_cache
from biasdial.store.migrations.opening import open_study
from biasdial.study import specs
from biasdial.study.grid import Grid
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan
from biasdial.study.schema import AxisEntry

log = logging.getLogger(__name__)


@shown_to_caller()
def finished(study: Placed, options: StudyOptions) -> Grid | None:
    """None after a dry run."""
    settings, folder = study
    with _stand_in(folder) if options.dry_run else nullcontext(folder) as results:
        plan = _planned(settings, results)
        has_arms = any(map(plan.grid.study.experiments_of, plan.grid.study.models))
        if has_arms and len(plan.grid.study.seeds) < FEWEST_SEEDS:
            log.warning("A verdict needs %d seeds, so with fewer there will be none.", FEWEST_SEEDS)
        has_work = bool(plan.pending_in("fine_tune", "score", "ask_hosted"))
        if has_work:
            _check_input(plan)
        timed = []
        with plan.store.claim():
            if not (results / STUDY_FILE).exists():  # which marks the folder as this command's
                write_study(settings, results)
            if has_work:
                if lenders := borrow(plan, folder):
                    log.info("Taking finished work from %s.", some(sorted(lenders)))
                plan = _planned(settings, results)
            if has_work and (has_arms or options.dry_run or plan.pending_in("ask_hosted")):
                timed = _announced(plan, options)
            write_study(settings, results)
    if options.dry_run:
        log.info("No study was written. The same command without --dry-run runs the study in %s.", folder)
        return None
    if plan.pending:
        run_study(folder / STUDY_FILE, options.cores, timed)
    return plan.grid


def _announced(plan: Plan, options: StudyOptions) -> list[Planned]:
    """Say what the study will cover and cost, before any of that is spent."""
    prepare(plan)
    if plan.grid.study.axes:
        show_coverage(plan.grid)
    for bill in bills(plan):
        log.info("%s", bill)
    if plan.pending_in("ask_hosted") and plan.grid.study.prompted_models():
        log.info("For narrower intervals, ask for more items with --limit, or more seeds with --seeds.")
    return show_forecast(plan, options.cores) if plan.pending_in("fine_tune", "score") else []


def _planned(settings: Json, results: Path) -> Plan:
    return Plan(open_study(load_study(overrides=settings | {"results": str(results)}))).survey()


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


def _check_input(plan: Plan) -> None:
    """Before a model is fetched, so that a mistake leaves nothing behind, and an earlier study as it was."""
    with without_warnings():  # the jobs that read them again give those
        for spec in (job.spec for job in plan.grid.jobs if job in plan.pending):
            if isinstance(spec, specs.MakeTwins) and not spec.axis.source:
                _read_twins(spec.axis)
            elif isinstance(spec, specs.ReadItems) and (entry := spec.benchmark).path:
                data = DataFile(**spec.data.model_dump(), metadata=entry.metadata)
                load_items(load_benchmark(entry.kind, entry.path), data, entry.subsets)
    if plan.grid.study.axes:
        _require_suited(plan.grid)


def _read_twins(axis: AxisEntry) -> None:
    if axis.path:
        axis_from_file(axis.path)
    else:
        table = DataFile(path=axis.twins, columns=axis.columns, encoding=axis.encoding, option_prefix="--axis-")
        axis_from_table(table, axis.language)


def _kind(grid: Grid, name: str) -> str:
    if name not in grid.models:
        return "hosted"
    # Only now, since these import torch.
    from biasdial.models.architectures import kind_of
    from biasdial.runner.forecast import model_config

    return kind_of(model_config(grid, name))


def _require_suited(grid: Grid) -> None:
    """A study passes over a benchmark that cannot score its model. Here that would leave nothing to certify."""
    study = grid.study
    kind, *others = (_kind(grid, name) for name in study.models)
    if kind == "masked" and (study.is_by_prompt or any(map(study.system_prompt_of, study.models))):
        raise UserError("A masked model takes no prompt. Dose it by weights, or choose another kind of model.")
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
