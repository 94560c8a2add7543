"""What a job costs in time, memory and disk.

Before a model is loaded, its speed and a split's size are guessed. `biasdial plan` puts measurements in their place.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from biasdial.data.sources import SOURCES
from biasdial.store.scores import RunScores
from biasdial.study import specs
from biasdial.study.job import Job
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


@dataclass
class Speeds:
    """Of one model, in seconds."""

    training_token: float
    reading_token: float
    opening: float = 0  # starting a job and loading the model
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
    def __init__(self, plan: Plan, flops: float) -> None:
        self.plan, self.grid, self.flops = plan, plan.grid, flops
        self.measured_speeds: dict[str, Speeds] = {}
        self.measured_training: dict[Job, Speeds] = {}  # an axis's runs train otherwise than a corpus's
        self.measured_sizes: dict[Job, Size] = {}
        self.measured_trained: dict[Job, float] = {}
        self.measured_shares: dict[Path, float] = {}  # of a benchmark's items, by the sheet that needs only those

    def parameters(self, model: str) -> float:
        record, entry = self.grid.store.get(self.grid.models[model].folder), self.grid.study.catalog.models[model]
        guess = 1e5 if entry.untrained else KNOWN_PARAMETERS.get(entry.hub or "", USUAL_PARAMETERS)
        return float(record.result["parameters"]) if record else guess

    def trained(self, run: Job) -> float:
        """How many weights a checkpoint holds."""
        training = run.spec.training
        share = training.lora.rank * LORA_SHARE_PER_RANK if training.method == "lora" else 1
        return self.measured_trained.get(run, share * self.parameters(run.names[0]))

    def speeds(self, model: str) -> Speeds:
        """The guess is six operations for each parameter and token in training, and two in reading."""
        each = self.parameters(model) / self.flops
        return self.measured_speeds.get(model) or Speeds(6 * each, 2 * each)

    def size(self, run: Job) -> Size:
        study, record = self.grid.study, self.grid.store.get(run.spec.split)
        source = SOURCES.get(study.catalog.corpora[study.corpus].source or "")
        rows = (source.member.rows if source.member else 25_000) if source else 1000
        if dial := run.spec.dial:
            return self.measured_sizes.get(run) or Size.of_dial(dial.twins, dial.twins * TOKENS_IN_A_TWIN)
        count = record.result["sentences"] if record else min(rows // 2, study.training.max_sentences or rows)
        return self.measured_sizes.get(run) or Size(count, count * TOKENS_IN_A_TEXT)

    def schedule(self, run: Job) -> Schedule:
        return Schedule(run.spec.training, self.size(run).sentences)

    def items(self, task: specs.Task) -> int:
        record = self.grid.store.get(task.sheet.items) if task.sheet.items else None
        return int(record.result["items"]) if record else USUAL_ITEMS if task.sheet.items else 0

    def steps_to_score(self, scoring: Job, task: specs.Task) -> int:
        if scoring.spec.subject.run and scoring.needs[0] in self.plan.pending:
            return len(self.schedule(scoring.needs[0]).checkpoints(task.sheet.at))
        run_scores = RunScores(self.grid.store, scoring.spec.subject.run)
        steps = run_scores.steps[task.sheet.at] if scoring in self.plan.forced else run_scores.due(task.sheet)
        return sum(not run_scores.is_pruned(step) for step in steps)

    def task_seconds(self, scoring: Job, task: specs.Task) -> float:
        speeds = self.speeds(scoring.names[0])
        once = speeds.tasks.get(task.sheet.name, self.items(task) * TOKENS_IN_A_TEXT * speeds.reading_token)
        return self.steps_to_score(scoring, task) * once * self.measured_shares.get(task.sheet.folder, 1)

    def opening(self, scoring: Job) -> float:
        speeds = self.speeds(scoring.names[0])
        return speeds.opening + (speeds.damaging if scoring.spec.subject.damage else 0)

    def seconds(self, job: Job) -> float:
        """Of a job that trains or scores."""
        if job.stage == "score":
            return self.opening(job) + sum(self.task_seconds(job, task) for task in self.grid.subjects[job].tasks)
        if not job.spec:
            return 0
        speeds = self.measured_training.get(job) or self.speeds(job.names[0])
        size, schedule = self.size(job), self.schedule(job)
        checkpoints = len(schedule.checkpoints())
        evaluating = (checkpoints + 1) * size.evaluated_tokens * speeds.reading_token
        training = schedule.settings.epochs * size.tokens * speeds.training_token
        return speeds.opening + training + evaluating + checkpoints * speeds.saving

    def memory_mb(self, job: Job) -> float:
        """Of the host. Loading holds the weights twice; training adds gradients, two moments and copies to save."""
        name = job.names[0]
        loading = 2.5 * weight_bytes(self.grid.study.catalog.models[name].dtype) * self.parameters(name)
        return 3000 + (loading + (18 * self.trained(job) if job.stage == "fine_tune" and job.spec else 0)) / 1e6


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
