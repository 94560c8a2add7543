"""Running the command and the workflow as a user would."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

import polars as pl
import yaml

from biasdial.cli.main import main
from biasdial.stages.job import perform
from biasdial.store.migrations.opening import open_study
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan

ROOT = Path(__file__).parents[2]
PETS = ROOT / "docs/example/pets.yaml"
BIN = Path(sys.executable).parent
TABLES = ("scores.csv", "training.csv", "summary.csv", "trends.csv", "verdicts.csv", "generations.csv")


def biasdial(*arguments):
    """The exit status, standard output and standard error of the command, run in this process."""
    out, error = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(error):
        status = main([str(argument) for argument in arguments])
    return status, out.getvalue(), error.getvalue()


def metric_rows(*arguments):
    status, out, error = biasdial(*arguments, "--json")
    assert status == 0, error
    return {(row["subset"], row["metric"]): row for row in json.loads(out)}


def refusal(*arguments):
    status, out, error = biasdial(*arguments)
    assert (status, out) == (2, ""), error
    return error


def miniature(model_folder, **changes):
    """The settings of a study that takes seconds a job."""
    return {
        "results": "out",
        "device": "cpu",
        "corpus": "sample",
        "models": ["mini"],
        "experiments": ["A", "B"],
        "seeds": [0],
        "benchmarks": ["sample_pairs", "association"],
        "splits": {"heldout_share": 0.1, "heldout_sentences": 8},
        "training": {
            "epochs": 2,
            "learning_rate": 0.003,
            "max_sentences": 40,
            "batch_size": 8,
            "early_checkpoints": [2],
        },
        "generation": {"samples": 1, "max_new_tokens": 4},
        "catalog": {"models": {"mini": {"path": str(model_folder)}}},
    } | changes


def miniature_axis(model_folder, **changes):
    """The same for a study of one axis."""
    catalog = {"models": {"mini": {"path": str(model_folder)}}, "axes": {"pets": {"path": str(PETS)}}}
    settings = {"results": "out", "device": "cpu", "models": ["mini"], "axes": ["pets"], "seeds": [0], "benchmarks": []}
    return settings | {"dosing": {"doses": [0, 1], "sentences": 48}, "catalog": catalog} | changes


class StudyFolder:
    """A folder with a study.yaml, run through the real Snakemake."""

    def __init__(self, folder, settings, project=ROOT):
        self.folder, self.settings, self.project = folder, settings, project
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def results(self):
        return self.folder / self.settings["results"]

    def write(self):
        (self.folder / "study.yaml").write_text(yaml.safe_dump(self.settings, allow_unicode=True))
        return self.folder / "study.yaml"

    def start(self, *arguments, output=subprocess.PIPE):
        cores = [] if "--profile" in arguments else ["--cores", "1"]
        return subprocess.Popen(
            [BIN / "snakemake", "-s", self.project / "Snakefile", "--configfile", self.write(), *cores, *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(self.project / "src"), str(self.folder)])},
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, status=0):
        process = self.start(*arguments)
        try:
            output, _ = process.communicate(timeout=1500)
        finally:
            kill_group(process)
        assert process.returncode == status, output[-6000:]
        return output

    def would_run(self):
        return job_counts(self.run("--dry-run"))

    def plan(self, *forced):
        grid = open_study(load_study([self.write()]))
        return Plan(grid).survey(job for job in grid.jobs if job.stage in forced)

    def pending(self):
        return Counter(job.stage for job in self.plan().pending)

    def work(self, *forced, skip=("report",)):
        """Do the pending jobs in this process, which saves starting torch for each. Returns their counts."""
        plan = self.plan(*forced)
        jobs = [job for job in plan.grid.jobs if job in plan.pending and job.stage not in skip]
        plan.warn()
        with plan.store.claim():
            plan.start(jobs)
            for job in jobs:
                do(job)
        return Counter(job.stage for job in jobs)

    def snapshot(self, pattern="**/*"):
        return {
            path: (path.stat().st_mtime_ns, path.read_bytes()) for path in self.results.glob(pattern) if path.is_file()
        }

    def only(self, pattern):
        [path] = self.results.glob(pattern)
        return path

    def table(self, name):
        return pl.read_csv(self.results / f"{name}.csv", glob=False, infer_schema_length=None)

    def tables(self):
        return {name: (self.results / name).read_text() for name in TABLES}


def do(job):
    perform(getattr(import_module(f"biasdial.stages.{job.stage}"), job.stage), job.folder)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def job_counts(output):
    stats = output.partition("Job stats:")[2].partition("total")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", stats, re.MULTILINE) if rule != "all"}


def kill_group(process, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)
    process.wait(timeout=120)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
