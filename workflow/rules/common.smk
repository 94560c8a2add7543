"""The study, and the input functions that lead from a job to the files that it needs."""

import logging
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from biasdial.messages.errors import DISK_FULL, UserError, says_disk_is_full
from biasdial.messages.progress import log_to
from biasdial.store.keys import readable
from biasdial.study.grid import Grid
from biasdial.study.loading import load_study, parse_overrides
from biasdial.study.plan import Plan

log_to(logging.StreamHandler())
messages = logging.getLogger("biasdial")


@contextmanager
def exit_on_mistake():
    """Snakemake would wrap the message in a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        if not (isinstance(error, UserError) or says_disk_is_full(error)):
            raise
        messages.error("%s", DISK_FULL if says_disk_is_full(error) else error)
        sys.exit(2)


# Snakemake's own merging forgets which file a path came from, and cannot replace a catalog entry whole. So the
# files and `--config` are read again, unless this workflow is a module that was given a `config:` of its own.
given = workflow.config_settings
is_module = not workflow.modifier.is_main_snakefile()
has_own_config = workflow.modifier.skip_configfile and config != given.overwrite_config
with exit_on_mistake():
    study = (
        load_study([], config) if has_own_config else load_study(given.configfiles, parse_overrides(given.config_args))
    )
    grid = Grid(study)

# Snakemake is about to log its command line, and an address in `--config` may hold a key.
sys.argv[:] = [word.partition("=")[0] + "=(not logged)" if "base_url" in word else word for word in sys.argv]

job_by_key = {job.key: job for job in grid.jobs}
job_by_result = {str(job.folder / "result.json"): job for job in grid.jobs}


def one_of(names):
    return "|".join(map(readable, names))


@cache
def plan():
    """Which jobs have to run. It is made when Snakemake first asks, by which time that knows what is forced."""
    if not workflow.is_main_process:  # a cluster job does as its job.json says
        return Plan(grid)
    dag = workflow.dag
    at_top = {grid.results: grid.aggregate.folder}
    forced_folders = {at_top.get(Path(file).parent, Path(file).parent) for file in dag.forcefiles}
    found = Plan(grid).survey(
        job
        for result, job in job_by_result.items()
        if job.folder in forced_folders or any(forced.is_producer(result) for forced in dag.forcerules)
    )
    found.warn()
    if not found.pending:
        show_up_to_date()
    # Snakemake sees a missing output for itself, but not a damaged one or a score that is due.
    begun = [job for job in found.pending if (grid.results if job.reads else job.folder).exists()]
    dag.forcefiles.update(str(job.folder / "result.json") for job in begun)
    overrule_metadata()
    count_gpus()
    if is_module:
        attach_handlers()
    return found


def overrule_metadata():
    """Stop Snakemake from repeating a finished job because its own notes call it incomplete or changed.

    It would then skip all that is still to do behind that job, which it takes to be covered by the repeat.
    """
    persistence = workflow.persistence
    incomplete, has_metadata = persistence.incomplete, persistence.has_metadata

    def is_ours(job):
        return any(file in job_by_result for file in job.output)

    async def incomplete_unless_ours(job):
        return [] if is_ours(job) else await incomplete(job)

    persistence.incomplete = incomplete_unless_ours
    if {trigger.name for trigger in workflow.rerun_triggers} != {"MTIME"}:
        persistence.has_metadata = lambda job: not is_ours(job) and has_metadata(job)


def files_of(jobs, *names):
    """Keys decide what reruns, so finished work is `ancient`. What is gone and not wanted is left out."""
    pending = plan().pending
    paths = [(job, job.folder / name) for job in jobs for name in names or ["result.json"]]
    return [str(path) if job in pending else ancient(path) for job, path in paths if job in pending or path.exists()]


def made_by(stage, *names, job=None):
    """The files that a job takes from one earlier rule. By default that is result.json, which lists the others."""

    def inputs(wildcards):
        own, pending = job or job_by_key.get(wildcards.key), plan().pending
        if own is None:
            messages.error("No job of this study has the key %s. `--summary` lists its files.", wildcards.key)
            sys.exit(2)
        needs = [need for need in (*own.needs, *own.waits_for) if need.stage == stage]
        # Mending a file does not undo the finished work that was made from it.
        return files_of([need for need in needs if own in pending or need not in pending], *names)

    return inputs


def repairs(_):
    """What is damaged or missing, though nothing that is still to do needs it."""
    pending = plan().pending
    asked_for = {need for job in pending for need in (*job.needs, *job.waits_for)}
    return files_of(job for job in grid.jobs if job in pending and job not in asked_for and job is not grid.report)
