"""What each stage is told, in `job.json`, so that no setting passes through a shell. `fetch_model` gets a Model."""

from pathlib import Path

from pydantic import BaseModel

from biasdial.models.folders import base_of, is_adapter
from biasdial.store.files import Json
from biasdial.store.scores import ScoreFolder
from biasdial.study.schema import AxisEntry, Benchmark, Data, Experiment, Generation, Model, Splits, Study
from biasdial.training.schedule import TrainingSettings


class Download(BaseModel):
    source: str
    mirror: Path | None


class ReadCorpus(BaseModel):
    data: Data
    layout: str
    excluded: Path | None = None  # sentences to leave out


class MakeTwins(BaseModel):
    name: str
    axis: AxisEntry
    file: Path | None
    corpus: Path | None
    splits: Splits
    data: Path | None = None  # the download that a built-in axis takes its attributes from
    is_plain: bool = False  # whether the twins are for a prompt


class ReadItems(BaseModel):
    data: Data
    benchmark: Benchmark
    corpus: Path | None = None  # which must not hold the items
    twins: dict[str, Path] = {}  # by axis, for the probe
    by_choice: bool = False  # whether a hosted model is to answer the probe


class Split(BaseModel):
    source: Path  # of the corpus, or of an axis's twins
    experiment: str
    design: Experiment | None  # a dial has none
    axis: str | None = None
    splits: Splits
    max_sentences: int | None
    seed: int


class Untouched(BaseModel):
    """How to load a model as it was fetched."""

    folder: Path
    fetched: Path  # the folder of the job that fetched it
    trust_remote_code: bool
    device: str
    dtype: str

    @property
    def weights(self) -> Path:
        """Where its full weights are, which for an adapter are those of its base."""
        if not is_adapter(self.folder):
            return self.folder
        return self.fetched / "base" if (self.fetched / "base").exists() else Path(base_of(self.folder).source)


class Requirement(BaseModel):
    """What a study is about to ask of one model."""

    name: str
    model: Untouched
    kind: str | None
    training: TrainingSettings | None
    checkpoints: list[Path]  # trained elsewhere
    is_dial: bool = False


class Dial(BaseModel):
    placebo: Path | None  # the run whose dial balances this one; None if this is that dial
    twins: int  # the first of the split, from which it learns
    strength: float
    anchor: Path
    anchor_texts: int
    anchor_weight: float
    check: Path  # the texts on which intactness is measured

    @property
    def of_names(self) -> bool:
        return self.placebo is None


class FineTune(BaseModel):
    model: Untouched
    split: Path
    training: TrainingSettings
    seed: int
    sample_size: int
    corpus_source: str | None
    is_untrained: bool
    save_state_minutes: float
    dial: Dial | None = None


class PrepareTraining(BaseModel):
    runs: dict[Path, FineTune]
    keep: str
    untrained: list[Path] = []
    requirements: list[Requirement] = []
    is_local: bool = True  # whether the runs will have this job's machine
    unscored_at_once: int = 1  # how many runs may hold all their checkpoints at one time


class Scope(BaseModel, frozen=True):
    """The items that certificates need."""

    wanted: tuple[tuple[str, ...], ...]  # the subsets of each axis
    controls: int  # from each other subset


class Examples(BaseModel):
    """A dose by prompt."""

    twins: Path
    arm: Experiment
    seed: int
    count: int
    instruction: str | None


class Task(BaseModel):
    """A benchmark to score, or prompts to continue."""

    scores: ScoreFolder
    work: Benchmark | Generation
    scope: Scope | None = None  # None takes every item
    system_prompt: str | None = None
    examples: Examples | None = None  # which follow that


class Damage(BaseModel):
    check: Path  # the texts whose perplexity the noise doubles


class Subject(BaseModel):
    """What is scored: a model as it is, fine-tuned on a split, at a dial's setting, damaged, or trained elsewhere."""

    model: str
    experiment: str
    seed: int | None
    tasks: list[Task] = []
    run: Path | None = None
    is_older: bool = False
    given: Path | None = None  # the user's checkpoint, which is read in place and never pruned
    setting: float | None = None  # of the dial that the run trained
    damage: Damage | None = None

    @property
    def is_baseline(self) -> bool:
        return self.seed is None


class Score(BaseModel):
    subject: Subject
    model: Untouched
    keep: str | None  # None prunes nothing
    check: Path | None = None  # the texts on which a model that was changed elsewhere is checked for damage
    requirements: list[Requirement] = []  # checked before a baseline is scored, which is a study's first long work
    again: bool = False  # even what is already scored


class AskHosted(BaseModel):
    model: Model
    journal: Path
    tasks: list[Task]  # of all its arms, so that one job keeps to the provider's limits

    @property
    def url_variable(self) -> str:
        """The address may hold a key, so it travels in the environment and not in job.json."""
        return f"BIASDIAL_URL_{self.journal.stem}"


class Aggregate(BaseModel):
    study: Study
    downloads: dict[str, Path]
    models: dict[str, Path]
    corpus: Path | None
    axes: dict[str, Path] = {}
    items: dict[str, Path]
    subjects: list[tuple[Path, Subject]]  # each after the folder of the job that scored it
    is_fine_tuned: bool = False  # whether each arm of an axis is a run of its own, and no setting of a dial


class Report(BaseModel):
    study: Study
    tables: Path


class JobFile(BaseModel):
    """A job's file: the spec, and what lets the job check that the plan still holds."""

    label: str
    spec: Json
    versions: Json
    watched: dict[Path, str]  # the hashes of the user's files
    replaces: str | None  # the stamp of a record that will not do
    recipe: str
    reads: list[Path]  # for work that is not keyed
