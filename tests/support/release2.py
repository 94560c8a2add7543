"""Run by the release that wrote format 2, not by this one: finishes a study in one process, and exports it."""

import sys
from importlib import import_module
from pathlib import Path

from biasdial.cli.main import main
from biasdial.stages.job import perform
from biasdial.study.grid import Grid
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan

plan = Plan(Grid(load_study([Path(sys.argv[1])]))).survey()
jobs = [job for job in plan.grid.jobs if job in plan.pending and job.stage != "report"]
with plan.store.claim():
    plan.start(jobs)
    for job in jobs:
        perform(getattr(import_module(f"biasdial.stages.{job.stage}"), job.stage), job.folder)
sys.exit(main(["export", sys.argv[1], "--out", sys.argv[2]]))
