"""The study, and the input functions that lead from a job to the files that it needs."""

import logging
import sys
from contextlib import contextmanager
from functools import cache

from biasdial.messages.errors import DISK_FULL, UserError, says_disk_is_full
from biasdial.messages.events import Sender
from biasdial.messages.progress import log_to
from biasdial.store.keys import readable
from biasdial.store.migrations.opening import open_study
from biasdial.study.loading import load_study, parse_overrides
from biasdial.study.plan import Plan

log_to(logging.StreamHandler(), Sender())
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


with exit_on_mistake():
    sources = config_sources()
    study = load_study(sources[0], parse_overrides(sources[1])) if sources else load_study([], config)
    grid = open_study(study)

# Snakemake is about to log its command line, and an address in `--config` may hold a key.
sys.argv[:] = [word.partition("=")[0] + "=(not logged)" if "base_url" in word else word for word in sys.argv]

job_by_key = {job.key: job for job in grid.jobs}
job_by_result = {str(job.folder / "result.json"): job for job in grid.jobs}


def one_of(names):
    return "|".join(map(readable, names))


@cache
def plan():
    """Which jobs have to run. It is made when Snakemake first asks, by which time that knows what is forced."""
    if is_cluster_job:  # which does as its job.json says
        return Plan(grid)
    at_top = {grid.results: grid.aggregate.folder}
    forced = {at_top.get(file.parent, file.parent) for file in forced_by_user(job_by_result)}
    found = Plan(grid).survey(job for job in grid.jobs if job.folder in forced)
    found.warn()
    if not found.pending:
        show_up_to_date()
    # Snakemake sees a missing output for itself, but not a damaged one or a score that is due.
    begun = [job for job in found.pending if (grid.results if job.reads else job.folder).exists()]
    force(str(job.folder / "result.json") for job in begun)
    adopt_profile(lambda file: file in job_by_result)
    if local_gpus() and gpu_limit() is None:  # or Snakemake would start any number of GPU jobs at once
        limit_gpus(len(local_gpus()))
    if is_module:
        attach_handlers(onstart=start, onsuccess=show_verdicts, onerror=list_failures)
    return found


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
