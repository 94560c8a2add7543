"""How long a study's remaining work will take on this device. Importing this loads torch."""

from collections import defaultdict
from dataclasses import dataclass
from importlib import import_module

import torch

from biasdial.messages.progress import duration
from biasdial.models.devices import total_memory
from biasdial.report.tables.formats import as_text
from biasdial.runner.timing import measure
from biasdial.stages.job import perform
from biasdial.stages.requirements import require_able
from biasdial.study.costs import CPU_CORE_FLOPS, Costs
from biasdial.study.job import Job
from biasdial.study.plan import Plan

# Cheap, and needed to know the rest. The run reuses them.
PREPARED_STAGES = ("download", "fetch_model", "read_corpus", "make_twins", "read_items", "split")
REPORT_SECONDS = 20
MOST_AT_ONCE = 4


@dataclass
class Forecast:
    costs: Costs
    runs: list[Job]  # those that are still to do
    scorings: list[Job]
    at_once: int = 1

    def parts(self) -> dict[tuple[str, str], float]:
        """Seconds, by rule and by what they are spent on."""
        costs, parts = self.costs, defaultdict[tuple[str, str], float](float)
        if self.runs:
            parts["prepare_training", ""] = costs.speeds(self.runs[0].names[0]).opening
        for run in self.runs:
            parts["fine_tune", run.names[0]] += costs.seconds(run) / min(self.at_once, len(self.runs))
        scored_at_once = min(self.at_once, len(self.scorings))
        for job in self.scorings:
            parts["score", "opening the models"] += costs.opening(job) / scored_at_once
            for task in costs.grid.subjects[job].tasks:
                parts["score", task.sheet.name] += costs.task_seconds(job, task) / scored_at_once
        parts["aggregate, report", ""] = REPORT_SECONDS
        return {part: seconds for part, seconds in parts.items() if seconds}

    def seconds(self) -> float:
        return sum(self.parts().values())

    def table(self) -> str:
        total = self.seconds()
        rows = [[*part, duration(seconds), f"{seconds / total:.0%}"] for part, seconds in self.parts().items()]
        return as_text(["rule", "on", "time", "share"], rows)


def prepare(plan: Plan) -> None:
    """Do the cheap jobs in this process. The caller holds the folder's lock."""
    for model in {job.names[0] for job in _pending(plan, "score")}:  # the timing is done on the untouched model
        plan.require_weights(model)
    prepared = _pending(plan, *PREPARED_STAGES)
    plan.start(prepared)
    for job in prepared:
        perform(getattr(import_module(f"biasdial.stages.{job.stage}"), job.stage), job.folder)


def side_by_side(plan: Plan, device: torch.device, cores: int) -> int:
    """How many jobs should share the cores, since a dial's small batches gain little from more threads.

    It does not depend on what is left to do or on the free memory, so a resumed run keeps its number of threads.
    """
    costs = Costs(plan, CPU_CORE_FLOPS)
    largest = 1e6 * max(costs.memory_mb(job) for job in plan.grid.jobs if job.stage in ("fine_tune", "score"))
    most = min(MOST_AT_ONCE, int(total_memory(device) / 2 / largest)) if device.type == "cpu" else 1
    return max((count for count in range(1, most + 1) if cores % count == 0), default=1)


def forecast(plan: Plan, device: torch.device, at_once: int = 1) -> Forecast:
    """Of a prepared study."""
    require_able(plan.requirements(), device)
    found = Forecast(Costs(plan, CPU_CORE_FLOPS), _pending(plan, "fine_tune"), _pending(plan, "score"), at_once)
    measure(found.costs, found.scorings, device)
    return found


def _pending(plan: Plan, *stages: str) -> list[Job]:
    return [job for job in plan.grid.jobs if job in plan.pending and job.stage in stages]
