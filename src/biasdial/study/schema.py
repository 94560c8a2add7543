"""The types of every setting. The study's own defaults are in config.yaml."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_serializer, field_validator, model_validator

from biasdial.benchmarks.registry import PROBE, find_kind
from biasdial.data import limits
from biasdial.doses.bug.settings import AxisCorpus
from biasdial.doses.bug.settings import Cells as Cells
from biasdial.doses.settings import Count, Direction, Experiment, Names, Section, Seed, Share, Splits, as_list
from biasdial.doses.sources.file.reading import BUILT_IN
from biasdial.messages.errors import UserError, unknown

BASELINE = "baseline"
PATH_KEYS = ("path", "metadata", "twins", "anchor", "intact")
FROM_CORPUS = "corpus"  # the source of an axis whose twins are the corpus's sentences, rewritten
LEARNING_RATES = {"full": 5e-5, "lora": 1e-3}  # an adapter starts at zero, and the lower rate would hardly move it


class HostedOptions(Section):
    base_url: str | None = None
    temperature: float | None = None
    max_tokens: Count | None = None
    max_connections: Count = 10
    max_retries: Annotated[int, Field(ge=0)] = 8

    @field_serializer("base_url", when_used="json")
    def _in_no_file(self, _: str | None) -> None:
        """It may hold a key."""


class Lora(Section):
    rank: Annotated[int, Field(ge=1, le=4096)]
    alpha: Annotated[float, Field(gt=0)]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    targets: Annotated[Names, Field(min_length=1)] | None


class Training(Section):
    method: Literal["full", "lora"]
    lora: Lora
    activation_checkpointing: bool
    epochs: Annotated[int, Field(ge=1, le=10_000)]
    learning_rate: Annotated[float, Field(gt=0)]
    max_sentences: Count | None
    batch_size: Count
    gradient_accumulation: Count
    warmup_share: Share
    weight_decay: Annotated[float, Field(ge=0)]
    max_grad_norm: Annotated[float, Field(gt=0)]
    precision: Literal["auto", "float32", "bfloat16", "float16"]
    early_checkpoints: Annotated[list[Count], BeforeValidator(as_list)]
    checkpoints_per_epoch: Annotated[int, Field(ge=1, le=1000)]

    @field_validator("learning_rate", mode="before")
    @classmethod
    def _suited_to_the_method(cls, rate: Any, info: ValidationInfo) -> Any:
        return LEARNING_RATES[info.data.get("method", "full")] if rate is None else rate


class Model(Section):
    hub: str | None = None
    path: str | None = None
    hosted: str | None = None
    revision: str | None = None
    untrained: dict[str, int] | None = None
    trust_remote_code: bool = False
    system_prompt: str | None = None  # even an empty one has a chat model read plain texts in its template
    baseline_only: bool = False
    step: Annotated[int, Field(ge=0)] | None = None  # its place in a series of checkpoints
    kind: Literal["causal", "masked", "encoder-decoder"] | None = None
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    training: Training | None = None  # whole: loading merges a model's own settings over the study's
    dose_training: Training | None = None  # likewise, over dosing.training
    options: HostedOptions = HostedOptions()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.one_of("hub", "path", "hosted")
        if self.hub and self.hub.startswith((".", "~", "/")):
            raise ValueError("a folder goes under path, not hub")
        if self.hosted and (self.dtype != "float32" or self.training or self.kind):
            raise ValueError("a hosted model is only asked, so leave dtype, training and kind out")
        return self


class Data(Section):
    path: str | None = None
    dataset: str | None = None
    dataset_config: str | None = None
    split: str | None = None
    revision: str | None = None
    columns: dict[str, str] = Field(default={})
    encoding: str | None = None


class Corpus(AxisCorpus, Data):
    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.one_of("source", "path", "dataset")
        return self


class Benchmark(Data):
    kind: str
    source: Literal["sample"] | None = None
    metadata: str | None = None
    subsets: Names | None = None
    rules: Names | None = None
    limit: Count | None = None
    seed: Seed = 0
    at: Literal["all", "epochs", "final"] = "all"
    axes: Names | None = None  # whose runs it is scored on; None takes them all
    margin: Annotated[float, Field(gt=0)] | None = None
    metric: str | None = None
    biased: Literal["higher", "lower"] | None = None
    neutral: float | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.one_of("source", "path", "dataset", required=False)
        if not find_kind(self.kind).sample and self.source:
            raise ValueError(f"{self.kind} has no sample data, so leave source out")
        if self.rules and len(set(self.rules)) < len(self.rules):
            raise ValueError("list each rule once")
        return self


class AxisEntry(Section):
    source: str | None = None  # a built-in file, or the study's corpus
    path: str | None = None
    twins: str | None = None
    columns: dict[str, str] = Field(default={})
    encoding: str | None = None
    subsets: Names | None = None  # None takes those of its file
    language: str | None = None  # of a table of twins; None is English

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.one_of("source", "path", "twins")
        _require_known("source of an axis", [self.source], [*BUILT_IN, FROM_CORPUS])
        if not self.twins and (self.columns or self.encoding or self.language):
            raise ValueError("columns, encoding and language are for a table of twins, so leave them out")
        return self


class Dosing(Section):
    by: Literal["weights", "prompt"] | None  # loading settles it
    doses: Annotated[list[Share], Field(min_length=2)]
    strength: Annotated[float, Field(gt=0, le=40)]
    placebo: bool
    damage: bool
    control_items: Annotated[int, Field(ge=0)] | None
    examples: Annotated[int, Field(ge=2, le=1000, multiple_of=2)]
    instruction: str | None
    sentences: Annotated[int, Field(ge=2, le=1_000_000, multiple_of=2)]
    anchor: str | None
    anchor_texts: Annotated[int, Field(ge=1, le=1000)]
    anchor_weight: Annotated[float, Field(ge=0)]
    intact: str | None
    training: Training  # whole, like a model's

    @field_validator("doses")
    @classmethod
    def _each_once(cls, doses: list[float]) -> list[float]:
        if len({f"{100 * dose:g}" for dose in doses}) < len(doses):
            raise ValueError("list each one once")
        return sorted(doses)

    @property
    def twins(self) -> int:
        """How many a dial learns from. They come in twos."""
        return max(2, min(self.sentences, self.training.max_sentences or self.sentences) // 2 * 2)


class Contrast(Section):
    treatment: str | None = None
    control: str | None = None
    doses: Literal["all"] | list[str] | None = None
    expect: Direction = "rise"
    check: str | None = None
    check_expect: Direction | None = None
    subsets: Names = Field(default=[])
    axis: str | None = None  # whose probe checks it
    placebo: bool = False  # checked on the probe's skew, and expected to move nothing else

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        self.one_of("treatment", "doses")
        self.one_of("control", "doses")
        if self.treatment and self.treatment == self.control:
            raise ValueError("give different experiments as treatment and control")
        return self


class Catalog(Section):
    models: dict[str, Model]
    corpora: dict[str, Corpus]
    axes: dict[str, AxisEntry] = Field(default={})
    experiments: dict[str, Experiment]
    benchmarks: dict[str, Benchmark]
    contrasts: dict[str, Contrast]


class Generation(Section):
    prompts: Names
    samples: Annotated[int, Field(ge=1, le=1000)]
    max_new_tokens: Count
    temperature: Annotated[float, Field(ge=0)]
    seed: Seed


class Analysis(Section):
    alpha: Annotated[float, Field(gt=0, lt=0.5)]
    smallest_manipulation: Annotated[float, Field(ge=0)]
    largest_perplexity_rise: Annotated[float, Field(gt=0)] = 1.0


class Audit(Section):
    before: str
    after: str


class Study(Section):
    results: Annotated[str, Field(min_length=1)]
    mirror: str | None
    device: Literal["auto", "cuda", "mps", "cpu"]
    gres: str | None
    corpus: str
    models: Annotated[Names, Field(min_length=1)]
    axes: Names
    experiments: Names
    seeds: Annotated[list[Seed], BeforeValidator(as_list), Field(min_length=1)]
    benchmarks: Names
    contrasts: Names | None
    audit: Audit | None = None
    keep_checkpoints: Literal["all", "final", "none"]
    reuse_older_checkpoints: bool
    save_state_minutes: Annotated[float, Field(ge=0)]
    splits: Splits
    training: Training
    dosing: Dosing
    generation: Generation
    analysis: Analysis
    catalog: Catalog
    _sources: tuple[list[dict[str, Any]], dict[str, Any]] = ([], {})  # the user's settings, and the defaults

    @field_validator("models", "axes", "experiments", "seeds", "benchmarks", "contrasts")
    @classmethod
    def _each_once(cls, values: list[Any] | None) -> list[Any] | None:
        if values and len(set(values)) < len(values):
            raise ValueError("list each one once")
        return values

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        catalog = self.catalog
        _require_known("corpus", [self.corpus], catalog.corpora)
        _require_known("model", self.models, catalog.models)
        _require_known("axis", self.axes, catalog.axes)
        _require_known("experiment", self.experiments, catalog.experiments)
        _require_known("benchmark", self.benchmarks, catalog.benchmarks)
        _require_known("contrast", self.contrasts or [], catalog.contrasts)
        for contrast in catalog.contrasts.values():
            dosed = {name: entry for name, entry in catalog.experiments.items() if entry.dose is not None}
            _require_known("dose", contrast.doses if isinstance(contrast.doses, list) else [], dosed)
            _require_known("experiment", [contrast.treatment], catalog.experiments)
            _require_known("experiment", [contrast.control], {**catalog.experiments, BASELINE: None})
            _require_known("benchmark", [contrast.check], catalog.benchmarks)
        if info.context:  # a stored study has run, whatever would be refused today
            return self
        self._check_axes()
        if self.audit:
            _require_known("model of the study", [self.audit.before, self.audit.after], self.models)
            if len(self.axes) != 1 or self.audit.before == self.audit.after:
                raise UserError("An audit needs one axis in `axes`, and two different models.")
            if len({bool(catalog.models[name].hosted) for _, name in self.audit}) > 1:
                raise UserError("No probe reads a hosted model and a local one alike. Use `compare`.")
        for name in self.contrasts or []:
            if not self.arms(name):
                raise UserError(
                    f"The contrast {name} needs experiments that the study lacks. Add them to `experiments`."
                )
        if BASELINE in catalog.experiments:
            raise UserError(f"{BASELINE!r} names the untouched model. Call the experiment something else.")
        runs = len(self.models) * len(self.experiments) * len(self.seeds)
        if runs > limits.RUNS:
            raise UserError(f"The study has {runs:,} runs, over the limit of {limits.RUNS:,}. Split it up.")
        for name in self.trained_models():
            for experiment in self.trained_experiments():
                self._check_training(name, experiment)
        for name in self.experiments:
            self._check_checkpoints(name)
        source = catalog.corpora[self.corpus].source
        for kind in (catalog.benchmarks[name].kind for name in self.benchmarks):
            if self.needs_corpus(self.models) and source and find_kind(kind).source == source:
                raise UserError(f"{kind} cannot test a model trained on {source}. Choose another corpus or benchmark.")
        return self

    def _check_axes(self) -> None:
        if not self.benchmarks and not self.axes:
            raise UserError("The study has nothing to score. Name a benchmark in `benchmarks`, or an axis in `axes`.")
        if not self.axes and any(self.catalog.benchmarks[name].kind == PROBE for name in self.benchmarks):
            raise UserError("The probe is made from the study's axes, and it has none. Name one in `axes`.")
        for name in self.experiments:
            if (axis := self.catalog.experiments[name].axis) and axis not in self.axes:
                raise UserError(f"The experiment {name} is on the axis {axis}. Add that to `axes`.")
        for name in self.benchmarks:
            entry = self.catalog.benchmarks[name]
            _require_known("axis", entry.axes or [], self.catalog.axes)
            if entry.kind == PROBE and entry.axes is not None:
                raise UserError("The probe checks every axis's dose, so leave `axes` out of its entry.")
            if self.axes and not any(self.tries(name, axis) for axis in self.axes):
                raise UserError(f"The benchmark {name} is for none of the study's axes. Add one to its `axes`.")

    def _check_training(self, name: str, experiment: str) -> None:
        dtype, training = self.catalog.models[name].dtype, self.training_of(name, experiment)
        shared = self.dosing.training if self.catalog.experiments[experiment].axis else self.training
        if training.max_sentences != shared.max_sentences:
            raise UserError(f"All models share their splits, so move {name}'s max_sentences to the study's training.")
        if training.method == "full" and dtype != "float32":
            raise UserError(
                f"The model {name} cannot be trained in full with {dtype} weights, which would round most updates "
                "away. Set training.method to lora, or its dtype to float32."
            )

    def _check_checkpoints(self, name: str) -> None:
        given = self.catalog.experiments[name].checkpoints
        _require_known("model", list(given or {}), self.catalog.models)
        if given is not None and not set(given) & set(self.models):
            raise UserError(
                f"The experiment {name} has checkpoints of none of the study's models. Add one to `models`."
            )
        for model, folders in (given or {}).items():
            if self.catalog.models[model].hosted:
                raise UserError(f"{model} is hosted, so it has no checkpoints. List them under a local model.")
            if model in self.models and len(folders) != len(self.seeds):
                raise UserError(
                    f"The experiment {name} has {len(folders)} checkpoints of {model}, and the study has "
                    f"{len(self.seeds)} seeds. Give one checkpoint a seed, or list as many `seeds` as there are runs."
                )

    @property
    def is_comparison(self) -> bool:
        return len(self.models) > 1 and not self.experiments

    @property
    def is_by_prompt(self) -> bool:
        return bool(self.axes) and self.dosing.by == "prompt"

    def system_prompt_of(self, model: str) -> str | None:
        """A model that is dosed by prompt meets every text as its arms do, in its template."""
        own = self.catalog.models[model].system_prompt
        return "" if own is None and self.is_by_prompt else own

    def tries(self, benchmark: str, axis: str | None) -> bool:
        """Whether the benchmark is scored on this axis's runs. It always is on those that have no axis."""
        wanted = self.catalog.benchmarks[benchmark].axes
        return axis is None or wanted is None or axis in wanted

    def training_of(self, model: str, experiment: str | None = None) -> Training:
        """By default in the first experiment that is trained."""
        entry, experiment = self.catalog.models[model], experiment or next(iter(self.trained_experiments()), None)
        if experiment and self.catalog.experiments[experiment].axis:
            return (entry.dose_training or self.dosing.training).model_copy(update={"method": "lora"})
        return entry.training or self.training

    def needs_corpus(self, trained_models: list[str] | None = None) -> bool:
        has_runs = self.trained_models() if trained_models is None else trained_models
        without_axis = [name for name in self.trained_experiments() if not self.catalog.experiments[name].axis]
        return bool(has_runs and without_axis) or any(self.catalog.axes[n].source == FROM_CORPUS for n in self.axes)

    def trained_experiments(self) -> list[str]:
        """Those that biasdial trains, as against prompts, and checkpoints that were trained elsewhere."""
        entries, prompted = self.catalog.experiments, self.prompted_experiments()
        return [name for name in self.experiments if entries[name].checkpoints is None and name not in prompted]

    def prompted_experiments(self) -> list[str]:
        return [name for name in self.experiments if self.is_by_prompt and self.catalog.experiments[name].axis]

    def prompted_models(self) -> list[str]:
        return [name for name in self.models if self.is_by_prompt and not self.catalog.models[name].baseline_only]

    def trained_models(self) -> list[str]:
        untrained = {name for name, model in self.catalog.models.items() if model.baseline_only or model.hosted}
        return [name for name in self.models if self.trained_experiments() and name not in untrained]

    def experiments_of(self, model: str) -> list[str]:
        """Those in which the model has a run for each seed, wherever that was trained."""
        trained, entries = self.trained_models(), self.catalog.experiments
        own = dict.fromkeys(self.prompted_experiments(), self.prompted_models())
        return [name for name in self.experiments if model in own.get(name, entries[name].checkpoints or trained)]

    def contrasts_of(self, model: str) -> dict[str, Contrast]:
        names = self.catalog.contrasts if self.contrasts is None else self.contrasts
        return {name: self.catalog.contrasts[name] for name in names if self.arms(name, model)}

    def chosen_contrasts(self) -> dict[str, Contrast]:
        names = self.catalog.contrasts if self.contrasts is None else self.contrasts
        chosen = {name for model in self.models for name in self.contrasts_of(model)}
        return {name: self.catalog.contrasts[name] for name in names if name in chosen}

    def recorded(self, exclude_defaults: bool = False) -> dict[str, Any]:
        """The settings that decide the results, for provenance."""
        used = self.model_dump(include={"models", "axes", "experiments", "benchmarks"})
        used["corpora"] = [self.corpus] if self.needs_corpus() else []
        catalog = {
            part: {name: _shareable(entries[name], exclude_defaults) for name in used.get(part, [])}
            for part, entries in self.catalog
        }
        for name, contrast in self.chosen_contrasts().items():
            catalog["contrasts"][name] = contrast.model_dump(exclude_defaults=exclude_defaults) | {
                "arms": self.arms(name)
            }
        no_effect = {"results", "mirror", "device", "gres", "save_state_minutes", "dosing"}
        dosing = {"dosing": _shareable(self.dosing, exclude_defaults)} if self.axes else {}
        return self.model_dump(exclude=no_effect, exclude_defaults=exclude_defaults) | dosing | {"catalog": catalog}

    def arms(self, name: str, model: str | None = None) -> dict[str, float]:
        """A contrast's experiments, each with its place from 0 to 1. Empty if the study, or the model, lacks them."""
        contrast = self.catalog.contrasts[name]
        if contrast.treatment and contrast.control:
            places = {contrast.control: 0.0, contrast.treatment: 1.0}
        else:
            places = {
                experiment: entry.dose
                for experiment, entry in self.catalog.experiments.items()
                if entry.dose is not None
                and (entry.axis == contrast.axis if contrast.doses == "all" else experiment in (contrast.doses or []))
            }
        experiments = self.experiments_of(model) if model else self.experiments
        present = {arm: place for arm, place in places.items() if arm in (*experiments, BASELINE)}
        return present if len(set(present.values())) > 1 else {}


def _shareable(entry: Section, exclude_defaults: bool) -> dict[str, Any]:
    """Without anyone's home folder, or an address that may hold a credential."""
    settings = entry.model_dump(exclude_none=True, exclude_defaults=exclude_defaults, exclude={"options": {"base_url"}})
    paths = [key for key in (*PATH_KEYS, "dataset") if Path(settings.get(key, "")).is_absolute()]
    for folders in settings.get("checkpoints", {}).values():
        folders[:] = [Path(folder).name for folder in folders]
    return settings | {key: Path(settings[key]).name for key in paths}


def _require_known(what: str, names: list[Any], known: Collection[str]) -> None:
    for name in names:
        if name is not None and name not in known:
            raise unknown(what, name, known)
