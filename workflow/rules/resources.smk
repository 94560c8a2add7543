"""What the rules ask for. These are functions, since the executor is not known while the Snakefile is read."""

import math
import os
import platform
import shlex
import sys
from functools import cache

from biasdial.models.gpus import visible_gpus
from biasdial.runner.launcher import server as launcher
from biasdial.store.files import read_json
from biasdial.study.costs import CPU_CORE_FLOPS, SLOW_GPU_FLOPS, TORCH_STAGES, Costs, side_by_side
from biasdial.study.hardware import SHARE_CORES, usable_cores

CLUSTER_THREADS = 4
THREAD_VARIABLES = "OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS POLARS_MAX_THREADS RAYON_NUM_THREADS".split()

machine_gpus, may_fork = cache(visible_gpus), cache(launcher.is_safe)


def local_gpus():
    return [] if study.device == "cpu" or on_cluster() else machine_gpus()


def has_gpu():
    on_mac = sys.platform == "darwin" and platform.machine() == "arm64"
    return study.device != "cpu" and bool(on_cluster() or local_gpus() or on_mac)


def given_cores():
    cores = resource_options.cores
    return cores if cores and cores < sys.maxsize else usable_cores()


def one_core(_=None):
    """With --cores above the machine's, each real core stands for several of Snakemake's."""
    return 1 if on_cluster() else math.ceil(given_cores() / usable_cores())


def device_threads(_=None):
    """Snakemake asks again when the job is ready, by which time the models' sizes are known."""
    if on_cluster() or local_gpus():
        return CLUSTER_THREADS if on_cluster() else one_core()
    if SHARE_CORES not in os.environ or has_gpu():
        return given_cores()
    return given_cores() // sharing_jobs(tuple(bool(grid.store.get(job.folder)) for job in grid.models.values()))


@cache
def sharing_jobs(_which_models_are_fetched):
    return side_by_side(plan(), given_cores())


def uses_launcher():
    return not (on_cluster() or uses_conda) and may_fork()


def python(_, output):
    """The interpreter, held to the job's real cores. With `exec`, a signal reaches it and not a shell."""
    threads = f"$(( (OMP_NUM_THREADS - 1) / {one_core()} + 1 ))"  # Snakemake sets that to the job's threads
    # A conda environment has the libraries, and takes biasdial itself from here.
    words = [f"PYTHONPATH={grid.results / '.package'}", "python"] if uses_conda else [sys.executable]
    job = job_by_result.get(output.result)
    if job and job.stage in TORCH_STAGES and uses_launcher():  # any other need not wait for the launcher's imports
        words += ["-P", "-m", "biasdial.runner.launcher.client"]
    return " ".join(["exec env", *(f"{name}={threads}" for name in THREAD_VARIABLES), shlex.join(words)])


def gpus(_, rulename):
    """Slurm's plugin sends a count as --gpus, which some clusters reject beside --gres."""
    has_gres = study.gres or "gres" in resource_options.overwrite_resources.get(rulename, {})
    return int(study.device != "cpu" and not (has_gres and on_cluster()))


@cache
def costs():
    cores = CLUSTER_THREADS if on_cluster() else min(resource_options.max_threads or device_threads(), usable_cores())
    return Costs(plan(), SLOW_GPU_FLOPS if has_gpu() else cores * CPU_CORE_FLOPS, uses_launcher())


def timeouts(job, attempt):
    """A scheduler sends SIGTERM when time runs out, which the job notes. Running out of memory leaves no note."""
    return min(attempt - 1, read_json(job.folder / "failure.json").get("terminations", 0))


def memory_mb(wildcards, attempt):
    job = job_by_key[wildcards.key]
    return int(costs().memory_mb(job)) * 2 ** (attempt - 1 - timeouts(job, attempt))


def minutes(wildcards, attempt):
    job = job_by_key[wildcards.key]
    seconds = 0 if is_cluster_job else costs().seconds(job)
    return int(10 + 2 * seconds / 60) * 2 ** timeouts(job, attempt)


def places(job):
    """How many of Snakemake's jobs like this one can run at once."""
    by_gpu = [gpu_limit() // job.resources.gpu] if gpu_limit() and job.resources.gpu else []
    return min([resource_options.nodes or given_cores() // job.threads, *by_gpu])


def unscored_at_once(training, scoring):
    """How many runs may hold all their checkpoints at one time, given Snakemake's jobs for them.

    Scoring has priority, so it takes the place that its run's training leaves, as long as it fits there.
    """
    most = max(map(places, training), default=1)
    may_starve = any(places(job) < most for job in scoring)
    return len(training) if may_starve else min(len(training), most + max(0, len(training) - len(scoring)))
