"""How long a study's jobs have left, from their planned costs and the times that finished ones took."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from typing import NamedTuple

from biasdial.messages.events import Planned

CLOSING_STAGES = ("aggregate", "report")  # these run alone, after all the rest


class _Kind(NamedTuple):
    """Jobs of one kind differ only in their seed."""

    stage: str
    names: tuple[str, ...]
    seconds: float

    def distance(self, other: "_Kind") -> tuple[float, int]:
        return round(abs(math.log(self.seconds / other.seconds)), 1), len({*self.names} ^ {*other.names})


class Estimate:
    """Planned costs err differently for each stage and benchmark, so a job is judged by those most like it."""

    def __init__(self, jobs: Iterable[Planned], at_once: int) -> None:
        self.jobs, self.at_once = {job.folder: job for job in jobs}, at_once
        self.running: dict[str, float] = {}  # since when
        self.finished: dict[str, float] = {}  # in how long
        self.failed: set[str] = set()
        self._kinds = {
            folder: _Kind(job.stage, tuple(job.label.split()[1:3]), job.seconds) for folder, job in self.jobs.items()
        }

    def begin(self, folder: str, now: float) -> None:
        self.failed.discard(folder)  # a cluster tries again
        self.running[folder] = now

    def end(self, folder: str, now: float, succeeded: bool) -> None:
        began = self.running.pop(folder)
        if succeeded:
            self.finished[folder] = now - began
        else:
            self.failed.add(folder)

    def share_done(self) -> float:
        total = sum(job.seconds for job in self.jobs.values())
        return sum(self.jobs[folder].seconds for folder in self.finished) / total if total else 1

    def is_rough(self) -> bool:
        """Whether some stage still has nothing but a guess."""
        tried = {self.jobs[folder].stage for folder in self.finished}
        return any(job.is_rough and job.stage not in tried for job in self.jobs.values())

    def seconds_left(self, now: float = 0) -> float:
        """The work shared between the places, or the longest chain of jobs if that takes longer."""
        elapsed = {folder: now - began for folder, began in self.running.items()}
        due = self._corrected(self.finished)
        # A job that is overdue shows that those like it will take at least as long.
        late = {folder: seconds for folder, seconds in elapsed.items() if seconds > due[folder]}
        expected = self._corrected(self.finished | late)
        left: dict[str, float] = {}
        ends: dict[str, float] = {}
        stopped = set(self.failed)
        for folder, job in self.jobs.items():
            if folder in stopped or not stopped.isdisjoint(job.needs):
                stopped.add(folder)
            elif folder not in self.finished:
                # One that is overdue is given as long again as it is late, so the time left never stands still.
                left[folder] = abs(due[folder] - elapsed[folder]) if folder in elapsed else expected[folder]
                ends[folder] = left[folder] + max((ends.get(need, 0) for need in job.needs), default=0)
        closing = sum(seconds for folder, seconds in left.items() if self.jobs[folder].stage in CLOSING_STAGES)
        return max([(sum(left.values()) - closing) / self.at_once + closing, *ends.values()])

    def _corrected(self, taken: Mapping[str, float]) -> dict[str, float]:
        """Each job's planned time, scaled as that of the nearest kind in its stage turned out."""
        times: dict[_Kind, list[float]] = defaultdict(list)
        for folder, seconds in taken.items():
            times[self._kinds[folder]].append(seconds)
        factors = {}
        for kind in set(self._kinds.values()):
            nearest = min((other for other in times if other.stage == kind.stage), key=kind.distance, default=None)
            factors[kind] = median(times[nearest]) / nearest.seconds if nearest else 1
        return {folder: kind.seconds * factors[kind] for folder, kind in self._kinds.items()}
