"""What the rules ask for. These are functions, since the executor is not known while the Snakefile is read."""

import math
import platform
import shlex
import sys
from functools import cache

from biasdial.models.gpus import visible_gpus
from biasdial.runner.launcher import server as launcher
from biasdial.store.files import read_json
from biasdial.study.costs import CPU_CORE_FLOPS, SLOW_GPU_FLOPS, Costs
from biasdial.study.hardware import usable_cores

CLUSTER_THREADS = 4
THREAD_VARIABLES = "OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS POLARS_MAX_THREADS RAYON_NUM_THREADS".split()

uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)


def on_cluster():
    is_trial = workflow.dryrun and workflow.resource_settings.nodes is not None
    return workflow.non_local_exec or not workflow.is_main_process or is_trial


machine_gpus, may_fork = cache(visible_gpus), cache(launcher.is_safe)


def local_gpus():
    return [] if study.device == "cpu" or on_cluster() else machine_gpus()


def has_gpu():
    on_mac = sys.platform == "darwin" and platform.machine() == "arm64"
    return study.device != "cpu" and bool(on_cluster() or local_gpus() or on_mac)


def count_gpus():
    """Without `--resources gpu=N`, Snakemake would start any number of GPU jobs at once."""
    if local_gpus() and workflow.global_resources.get("gpu").value is None:
        workflow.register_resource("gpu", len(local_gpus()))


def given_cores():
    cores = workflow.resource_settings.cores
    return cores if cores and cores < sys.maxsize else usable_cores()


def one_core(_=None):
    """With --cores above the machine's, each real core stands for several of Snakemake's."""
    return 1 if on_cluster() else math.ceil(given_cores() / usable_cores())


def device_threads(_):
    return CLUSTER_THREADS if on_cluster() else one_core() if local_gpus() else given_cores()


def uses_launcher():
    return not (on_cluster() or uses_conda) and may_fork()


def python(_):
    """The interpreter, held to the job's real cores. With `exec`, a signal reaches it and not a shell."""
    threads = f"$(( (OMP_NUM_THREADS - 1) / {one_core()} + 1 ))"  # Snakemake sets that to the job's threads
    # A conda environment has the libraries, and takes biasdial itself from here.
    words = [f"PYTHONPATH={grid.results / '.package'}", "python"] if uses_conda else [sys.executable]
    words += ["-P", "-m", "biasdial.runner.launcher.client"] if uses_launcher() else []
    return " ".join(["exec env", *(f"{name}={threads}" for name in THREAD_VARIABLES), shlex.join(words)])


def gpus(_, rulename):
    """Slurm's plugin sends a count as --gpus, which some clusters reject beside --gres."""
    has_gres = study.gres or "gres" in workflow.resource_settings._parsed_overwrite_resources.get(rulename, {})
    return int(study.device != "cpu" and not (has_gres and on_cluster()))


@cache
def costs():
    cores = CLUSTER_THREADS if on_cluster() else min(given_cores(), usable_cores())
    return Costs(plan(), SLOW_GPU_FLOPS if has_gpu() else cores * CPU_CORE_FLOPS)


def timeouts(job, attempt):
    """A scheduler sends SIGTERM when time runs out, which the job notes. Running out of memory leaves no note."""
    return min(attempt - 1, read_json(job.folder / "failure.json").get("terminations", 0))


def memory_mb(wildcards, attempt):
    job = job_by_key[wildcards.key]
    return int(costs().memory_mb(job)) * 2 ** (attempt - 1 - timeouts(job, attempt))


def minutes(wildcards, attempt):
    job = job_by_key[wildcards.key]
    seconds = costs().seconds(job) if workflow.is_main_process else 0
    return int(10 + 2 * seconds / 60) * 2 ** timeouts(job, attempt)


def unscored_at_once(training, scoring):
    """How many runs may hold all their checkpoints at one time, given Snakemake's jobs for them.

    Scoring has priority, so it takes the place that its run's training leaves, as long as it fits there.
    """

    def places(job):
        gpu_count = workflow.global_resources.get("gpu").value
        by_gpu = [gpu_count // job.resources.gpu] if gpu_count and job.resources.gpu else []
        return min([workflow.nodes or given_cores() // job.threads, *by_gpu])

    most = max(map(places, training), default=1)
    may_starve = any(places(job) < most for job in scoring)
    return len(training) if may_starve else min(len(training), most + max(0, len(training) - len(scoring)))
