"""What a job costs in time, memory and disk.

Before a model is loaded, its speed and a split's size are guessed. `biasdial plan` puts measurements in their place.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from biasdial.data.sources import SOURCES
from biasdial.messages.events import Planned
from biasdial.store.scores import RunScores
from biasdial.study import specs
from biasdial.study.hardware import host_memory
from biasdial.study.job import AnyJob, Job
from biasdial.study.plan import Plan
from biasdial.training.memory import weight_bytes
from biasdial.training.schedule import Schedule

KNOWN_PARAMETERS = {"distilbert/distilgpt2": 82e6, "openai-community/gpt2-medium": 355e6}
USUAL_PARAMETERS, USUAL_ITEMS, TOKENS_IN_A_TEXT = 124e6, 2000, 40
TOKENS_IN_A_TWIN = 18
TOKENS_TO_SCALE = 16_000  # read in finding how far to turn a dial
LORA_SHARE_PER_RANK = 0.003  # of a model's parameters; large models have less
CPU_CORE_FLOPS = 8e10
SLOW_GPU_FLOPS = 4e12  # what an old card sustains; a time limit should err on the long side
TORCH_STAGES = ("fetch_model", "prepare_training", "fine_tune", "score")
STARTING_SECONDS, IMPORTING_SECONDS = 1, 7  # the second is for torch and transformers, which the launcher saves
USUAL_SECONDS = {"prepare_training": 2, "aggregate": 4, "report": 9}  # the other small stages take next to none
MOST_AT_ONCE = 4

Run = Job[specs.FineTune]
Scoring = Job[specs.Score]


def is_run(job: AnyJob) -> TypeGuard[Run]:
    return isinstance(job.spec, specs.FineTune)


def is_scoring(job: AnyJob) -> TypeGuard[Scoring]:
    return isinstance(job.spec, specs.Score)


@dataclass
class Speeds:
    """Of one model, in seconds."""

    training_token: float
    reading_token: float
    opening: float = 0  # loading the model
    saving: float = 0
    damaging: float = 0
    tasks: dict[str, float] = field(default_factory=dict)  # one checkpoint on each benchmark


@dataclass
class Size:
    """Of one run's split."""

    sentences: int
    tokens: int
    evaluated_tokens: float = 0  # at each checkpoint, for the perplexities

    @classmethod
    def of_dial(cls, twins: int, tokens: int) -> "Size":
        """Over its two checkpoints, the untouched model reads each twin once, and the dial is scaled."""
        return cls(twins, tokens, (tokens + TOKENS_TO_SCALE) / 2)


class Costs:
    def __init__(self, plan: Plan, flops: float, has_launcher: bool = False) -> None:
        self.plan, self.grid, self.flops, self.has_launcher = plan, plan.grid, flops, has_launcher
        self.measured_speeds: dict[str, Speeds] = {}
        self.measured_training: dict[Run, Speeds] = {}  # an axis's runs train otherwise than a corpus's
        self.measured_sizes: dict[Run, Size] = {}
        self.measured_trained: dict[Run, float] = {}
        self.measured_shares: dict[Path, float] = {}  # of a benchmark's items, by the scores that need only those

    def parameters(self, model: str) -> float:
        record, entry = self.grid.store.get(self.grid.models[model].folder), self.grid.study.catalog.models[model]
        guess = 1e5 if entry.untrained else KNOWN_PARAMETERS.get(entry.hub or "", USUAL_PARAMETERS)
        return float(record.result["parameters"]) if record else guess

    def trained(self, run: Run) -> float:
        """How many weights a checkpoint holds."""
        training = run.spec.training
        share = training.lora.rank * LORA_SHARE_PER_RANK if training.lora and training.method == "lora" else 1
        return self.measured_trained.get(run, share * self.parameters(run.names[0]))

    def speeds(self, model: str) -> Speeds:
        """The guess is six operations for each parameter and token in training, and two in reading."""
        each = self.parameters(model) / self.flops
        return self.measured_speeds.get(model) or Speeds(6 * each, 2 * each)

    def size(self, run: Run) -> Size:
        study, record = self.grid.study, self.grid.store.get(run.spec.split)
        source = SOURCES.get(study.catalog.corpora[study.corpus].source or "")
        rows = (source.member.rows if source.member else 25_000) if source else 1000
        if dial := run.spec.dial:
            return self.measured_sizes.get(run) or Size.of_dial(dial.twins, dial.twins * TOKENS_IN_A_TWIN)
        count = record.result["sentences"] if record else min(rows // 2, study.training.max_sentences or rows)
        return self.measured_sizes.get(run) or Size(count, count * TOKENS_IN_A_TEXT)

    def schedule(self, run: Run) -> Schedule:
        return Schedule(run.spec.training, self.size(run).sentences)

    def items(self, task: specs.Task) -> int:
        record = self.grid.store.get(task.scores.items) if task.scores.items else None
        return int(record.result["items"]) if record else USUAL_ITEMS if task.scores.items else 0

    def steps_to_score(self, scoring: Scoring, task: specs.Task) -> int:
        if scoring.spec.subject.run and is_run(run := scoring.needs[0]) and run in self.plan.pending:
            return len(self.schedule(run).checkpoints(task.scores.at))
        run_scores = RunScores(self.grid.store, scoring.spec.subject.run)
        steps = run_scores.steps[task.scores.at] if scoring in self.plan.forced else run_scores.due(task.scores)
        return sum(not run_scores.is_pruned(step) for step in steps)

    def task_seconds(self, scoring: Scoring, task: specs.Task) -> float:
        speeds = self.speeds(scoring.names[0])
        once = speeds.tasks.get(task.scores.name, self.items(task) * TOKENS_IN_A_TEXT * speeds.reading_token)
        return self.steps_to_score(scoring, task) * once * self.measured_shares.get(task.scores.folder, 1)

    def starting(self, job: AnyJob) -> float:
        return STARTING_SECONDS + (IMPORTING_SECONDS if job.stage in TORCH_STAGES and not self.has_launcher else 0)

    def opening(self, scoring: Scoring) -> float:
        speeds = self.speeds(scoring.names[0])
        return self.starting(scoring) + speeds.opening + (speeds.damaging if scoring.spec.subject.damage else 0)

    def seconds(self, job: AnyJob) -> float:
        """The forecast, the progress display and a cluster's time limits all start from this."""
        if is_scoring(job):
            return self.opening(job) + sum(self.task_seconds(job, task) for task in job.spec.subject.tasks)
        if is_run(job):
            return self.starting(job) + self._training_seconds(job)
        return self.starting(job) + USUAL_SECONDS.get(job.stage, 0)

    def planned(self, job: AnyJob) -> Planned:
        needs = [str(need.folder) for need in (*job.needs, *job.waits_for)]
        is_rough = job.stage in ("fine_tune", "score", "ask_hosted") and job.names[0] not in self.measured_speeds
        return Planned(str(job.folder), job.stage, job.label, needs, self.seconds(job), is_rough)

    def _training_seconds(self, job: Run) -> float:
        speeds = self.measured_training.get(job) or self.speeds(job.names[0])
        size, schedule = self.size(job), self.schedule(job)
        checkpoints = len(schedule.checkpoints())
        evaluating = (checkpoints + 1) * size.evaluated_tokens * speeds.reading_token
        training = schedule.settings.epochs * size.tokens * speeds.training_token
        return speeds.opening + training + evaluating + checkpoints * speeds.saving

    def memory_mb(self, job: AnyJob) -> float:
        """Of the host. Loading holds the weights twice; training adds gradients, two moments and copies to save."""
        name = job.names[0]
        loading = 2.5 * weight_bytes(self.grid.study.catalog.models[name].dtype) * self.parameters(name)
        return 3000 + (loading + (18 * self.trained(job) if is_run(job) else 0)) / 1e6


def side_by_side(plan: Plan, cores: int) -> int:
    """How many jobs should share a CPU's cores, since small batches gain little from more threads.

    It does not depend on what is left to do or on the free memory, so a resumed run keeps its number of threads.
    """
    costs, jobs = Costs(plan, CPU_CORE_FLOPS), [*plan.grid.runs.values(), *plan.grid.scorings]
    fitting = int(host_memory() / 2 / (1e6 * max(map(costs.memory_mb, jobs), default=1)))
    counts = range(1, min(MOST_AT_ONCE, fitting) + 1)
    if len(jobs) > len(plan.grid.models):
        return max((count for count in counts if cores % count == 0), default=1)
    # With one job for each model, a last one on its own would leave most cores idle.
    return max((count for count in counts if len(jobs) % count == 0 and cores % count <= cores / 4), default=1)


def checkpoint_bytes(
    runs: Sequence[tuple[float, int]], keep: str, unscored_at_once: int = 1, saves: float = math.inf
) -> tuple[float, float]:
    """What stays on disk, and the peak, from each run's trained parameters and its checkpoints.

    A run that is long enough, or is interrupted, `saves` its state.
    """
    kept = [{"all": count, "final": 1, "none": 0}[keep] for _, count in runs]
    lasting = sum(4 * parameters * stay for (parameters, _), stay in zip(runs, kept, strict=True))
    # The state to resume from is three times the weights, and stands twice while it is replaced.
    state = 3 * int(min(saves, 2))
    passing = [4 * parameters * (count - stay + state) for (parameters, count), stay in zip(runs, kept, strict=True)]
    return lasting, lasting + sum(sorted(passing, reverse=True)[:unscored_at_once])
