"""How long a study's remaining work will take on this device. Importing this loads torch."""

import gc
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from transformers import PreTrainedConfig

from biasdial.messages.progress import duration
from biasdial.models.load.building import resized
from biasdial.models.load.network import read_config
from biasdial.report.tables.formats import as_text
from biasdial.runner.estimate import CLOSING_STAGES, Estimate
from biasdial.runner.launcher import server as launcher
from biasdial.runner.timing import measure
from biasdial.stages.requirements import require_able
from biasdial.study.costs import CPU_CORE_FLOPS, Costs, is_run, is_scoring
from biasdial.study.grid import Grid
from biasdial.study.plan import Plan


class Forecast:
    def __init__(self, costs: Costs, at_once: int) -> None:
        self.costs, self.jobs = costs, costs.plan.pending_in("prepare_training", "fine_tune", "score", *CLOSING_STAGES)
        self.runs, self.scorings = list(filter(is_run, self.jobs)), list(filter(is_scoring, self.jobs))
        self.planned = [costs.planned(job) for job in self.jobs]
        self.seconds = Estimate(self.planned, at_once).seconds_left()

    def table(self) -> str:
        """By rule, and by what its time is spent on."""
        costs, parts, closing = self.costs, defaultdict[tuple[str, str], float](float), 0.0
        for job in sorted(self.jobs, key=is_scoring):
            if job.stage in CLOSING_STAGES:
                closing += costs.seconds(job)
            elif is_scoring(job):
                parts["score", "opening the models"] += costs.opening(job)
                for task in job.spec.subject.tasks:
                    parts["score", task.scores.name] += costs.task_seconds(job, task)
            else:
                parts[job.stage, job.names[0] if job.stage == "fine_tune" else ""] += costs.seconds(job)
        # Jobs side by side share the clock.
        shared = {part: seconds / sum(parts.values()) * (self.seconds - closing) for part, seconds in parts.items()}
        shared[", ".join(CLOSING_STAGES), ""] = closing
        rows = [[*part, duration(each), f"{each / self.seconds:.0%}"] for part, each in shared.items() if each]
        return as_text(["rule", "on", "time", "share"], rows)


def forecast(plan: Plan, device: torch.device, at_once: int = 1) -> Forecast:
    """Of a prepared study."""
    require_able(plan.requirements(), device)
    costs = Costs(plan, CPU_CORE_FLOPS, has_launcher=launcher.is_safe())
    measure(costs, [job for job in plan.grid.scorings if job in plan.pending], device)
    return Forecast(costs, at_once)


@contextmanager
def borrowed_process(device: torch.device) -> Iterator[Callable[[int], None]]:
    """For doing jobs' work in the caller's process, which gets back its random state, threads and GPU memory."""
    threads, python_state, numpy_state = torch.get_num_threads(), random.getstate(), np.random.get_state()
    others = range(0 if device.type == "cpu" else torch.accelerator.device_count())
    try:
        with torch.random.fork_rng(others, device_type=device.type if others else "cuda"), torch.enable_grad():
            yield torch.set_num_threads
    finally:
        torch.set_num_threads(threads)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        gc.collect()
        if device.type == "cuda":  # the jobs need the memory that the timing used
            torch.cuda.empty_cache()


def model_config(grid: Grid, name: str) -> PreTrainedConfig:
    """It is read without the weights, even before the model is fetched."""
    entry, fetched = grid.study.catalog.models[name], grid.models[name].folder
    if grid.store.get(fetched) and not grid.store.faults(fetched, quick=True):
        return read_config(grid.untouched(name).weights, None, entry.trust_remote_code)
    config = read_config(str(entry.path or entry.hub), entry.revision, entry.trust_remote_code)
    return resized(config, entry.untrained or {})
