"""Every job of a study, and what each one's result depends on."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from pathlib import Path

from biasdial import __version__
from biasdial.benchmarks.harness.files import files_outside
from biasdial.benchmarks.registry import HARNESS, PROBE, family, find_kind
from biasdial.data.sources import SAMPLES, SOURCES, data_path
from biasdial.doses.bug.settings import DOWNLOADS, FREE_TEXT
from biasdial.doses.settings import ANCHOR_TEXTS, CHECK_TEXTS
from biasdial.doses.sources.inventory import INVENTORY
from biasdial.messages.errors import UserError, require_inspect
from biasdial.models.folders import ADAPTER_WEIGHTS, WEIGHTS, base_of, is_adapter
from biasdial.store.code import users_modules
from biasdial.store.files import Json, digest
from biasdial.store.folder import Store
from biasdial.store.keys import MODEL_FILES, Entry, UserFiles
from biasdial.store.scores import ScoreFolder
from biasdial.study import specs
from biasdial.study.axes import contents_of, file_of, scope_of
from biasdial.study.corrections import place_corrected
from biasdial.study.job import AnyJob, Job, Spec
from biasdial.study.keys import asking_of, changed, changed_training, possible_kinds, raised, scoring_versions
from biasdial.study.schema import BASELINE, FROM_CORPUS, Benchmark, Data, Generation, Model, Study
from biasdial.training.schedule import Lora, TrainingSettings

NAMES_SHARE = 0.4  # of the twins, which is enough for the placebo: names are quickly learnt
_WEIGHTS_OF_A_MODEL = {"hub", "revision", "path", "untrained", "dtype"}

Arm = tuple[str, str, int]  # a model, an experiment and a seed


@dataclass
class _Weights:
    """What a subject's weights add to the keys of its scores."""

    needs: list[AnyJob]
    settings: Json = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)
    files: list[UserFiles] = field(default_factory=list)


class Grid:
    """Get one from `open_study`, which finds the work of earlier releases too."""

    def __init__(self, study: Study, store: Store | None = None) -> None:
        self.study, self.results = study, Path(study.results)
        self.store = store or Store(self.results)
        self.jobs: list[AnyJob] = []  # each after those that it needs
        self.downloads: dict[str, Job[specs.Download]] = {}
        self.splits: dict[tuple[str, int], Job[specs.Split]] = {}  # by experiment, or an axis's dial, and seed
        self.runs: dict[Arm, Job[specs.FineTune]] = {}  # a dial's name stands for the experiment
        self.scorings: list[Job[specs.Score]] = []
        self.subjects: dict[AnyJob, specs.Subject] = {}  # by the job that scores or asks it
        self._tabulated: list[tuple[Path, specs.Subject]] = []  # those, and the middle of each dial

        self.corpus = self._corpus() if study.needs_corpus() else None
        self.twins = {name: self._twins(name) for name in study.axes}
        self.items = {name: self._items(name) for name in study.benchmarks}
        self.models = {name: self._model(name) for name in study.models if not study.catalog.models[name].hosted}
        arms = product(study.trained_models(), study.seeds, study.trained_experiments())
        run_of = {(model, name, seed): self._run_for((model, name, seed)) for model, seed, name in arms}
        self.baselines = {
            name: self._baseline(name) if name in self.models else self._hosted(name) for name in study.models
        }
        prompted = [name for name in self.models if name in study.prompted_models()]
        for model, seed, name in product(prompted, study.seeds, study.prompted_experiments()):
            self._scoring(specs.Subject(model=model, experiment=name, seed=seed), _Weights([self.models[model]]))
        self.given = [job for name in self.models for arm in study.experiments for job in self._given(name, arm)]
        self.preparation = self._preparation()
        unlisted: set[AnyJob] = set(self.runs.values())
        for arm, run in run_of.items():
            if run and run in unlisted:  # a dial comes after the placebo that it needs
                self.jobs += [job for job in (*run.needs, run) if job in unlisted]
                unlisted -= {*run.needs, run}
            self._score_arm(arm, run)
        self.score_folders = [task.scores.folder for subject in self.subjects.values() for task in subject.tasks]
        self.aggregate = self._aggregate()
        spec = specs.Report(study=study, tables=self.aggregate.folder)
        job = Job("reporting", ("report",), raised("report"), spec=spec, needs=[self.aggregate], reads=[spec.tables])
        self.report = self._add(job)

    def closing(self) -> str:
        """What a finished study ends by saying."""
        found = self.store[self.report.folder].result["closing"]
        return f"{found}\n\nTables and figures: {self.results}\nReport: {self.results / 'report.html'}"

    def _add(self, job: Job[Spec]) -> Job[Spec]:
        # The tables and the report lie at the top, where one version of them stands at a time.
        job.folder = self.results / job.area / job.stage if job.reads else self.store.place(job)
        self.jobs.append(job)
        return job

    # The data and the models

    def _download(self, name: str) -> Job[specs.Download]:
        if name not in self.downloads:
            settings = {"source": name, "pins": SOURCES[name].pins}
            spec = specs.Download(source=name, mirror=self.study.mirror)
            self.downloads[name] = self._add(Job("downloads", (name,), settings, spec=spec))
        return self.downloads[name]

    def _data(self, given: Data, source: str | None, sample: str | None) -> tuple[Data, list[AnyJob], list[UserFiles]]:
        """Where a table is, the download that it needs, and the user's files whose contents count."""
        path, needs = str(SAMPLES / sample) if sample else given.path, list[AnyJob]()
        files = [UserFiles(Path(place)) for place in (path, _local_dataset(given)) if place]
        if source and not (path or given.dataset):
            needs.append(self._download(source))
            path = str(data_path(source, needs[0].folder))
        return Data(**given.model_dump(include=set(Data.model_fields)) | {"path": path}), needs, files

    def _corpus(self) -> Job[specs.ReadCorpus]:
        name, corpus = self.study.corpus, self.study.catalog.corpora[self.study.corpus]
        data, needs, files = self._data(corpus, corpus.source, "sentences.csv" if corpus.source == "sample" else None)
        spec = specs.ReadCorpus(data=data, layout=corpus.layout)
        if corpus.excluded_source:
            needs.append(self._download(corpus.excluded_source))
            spec.excluded = data_path(corpus.excluded_source, needs[-1].folder)
        settings = changed(corpus, *_locations(corpus), "format") | {"layout": corpus.layout}
        versions = raised("read_corpus", corpus.layout)
        return self._add(Job("corpora", (name,), settings, versions, files, spec=spec, needs=needs))

    def _twins(self, name: str) -> Job[specs.MakeTwins]:
        axis, splits = self.study.catalog.axes[name], self.study.splits
        corpus, file = self.corpus if axis.source == FROM_CORPUS else None, file_of(axis)
        spec = specs.MakeTwins(name=name, axis=axis, file=file, corpus=corpus and corpus.folder, splits=splits)
        places, needs = [file, axis.twins], list[AnyJob]([corpus] if corpus else [])
        if corpus:
            places += [INVENTORY, FREE_TEXT]
        elif (contents := contents_of(axis)) and contents.uses_inventory:
            places.append(INVENTORY)
        files = [UserFiles(Path(place)) for place in places if place]
        if source := DOWNLOADS.get(axis.source or ""):
            needs.append(self._download(source))
            spec.data = data_path(source, self.downloads[source].folder)
        settings = changed(axis, "source", "path", "twins", "subsets") | (changed(splits) if corpus else {})
        if self.study.is_by_prompt:
            spec.is_plain = settings["is_plain"] = True
        versions = raised("make_twins", "corpus" if corpus else "file" if file else "table")
        return self._add(Job("twins", (name,), settings, versions, files, spec=spec, needs=needs))

    def _items(self, name: str) -> Job[specs.ReadItems]:
        benchmark = self.study.catalog.benchmarks[name]
        kind = find_kind(benchmark.kind)
        data, needs, files = self._data(benchmark, kind.source, kind.sample if benchmark.source else None)
        spec = specs.ReadItems(data=data, benchmark=benchmark)
        if benchmark.metadata:
            files.append(UserFiles(Path(benchmark.metadata)))
        elif kind.beside and benchmark.path:
            files += map(UserFiles, sorted(Path(benchmark.path).parent.glob(kind.beside)))
        if benchmark.kind.startswith(HARNESS) and benchmark.path:
            if self.results.resolve().is_relative_to(Path(benchmark.path).resolve()):
                raise UserError(f"The path of {name} holds the results. Move its task files to a folder of their own.")
            files += map(UserFiles, files_outside(Path(benchmark.path)))
        if kind.from_corpus and self.corpus and self.corpus.spec.layout == "text":
            needs.append(self.corpus)  # a user's corpus may hold the benchmark's sentences
            spec.corpus = self.corpus.folder
        if benchmark.kind == PROBE:
            needs += self.twins.values()
            spec.twins = {axis: job.folder for axis, job in self.twins.items()}
            spec.by_choice = self.study.is_by_prompt and any(
                self.study.catalog.models[n].hosted for n in self.study.models
            )
        of_analysis = ("margin", "metric", "biased", "neutral")
        settings = changed(benchmark, *_locations(benchmark), "metadata", "rules", "at", "axes", *of_analysis)
        settings |= {"by_choice": True} if spec.by_choice else {}
        code = users_modules(kind.target.partition(":")[0]) if kind.target == benchmark.kind else {}
        versions = raised("read_items", family(benchmark.kind))
        return self._add(Job("items", (name,), settings, versions, files, code, spec=spec, needs=needs))

    def _model(self, name: str) -> Job[Model]:
        model = self.study.catalog.models[name]
        not_keyed = ["path", "hosted", "baseline_only", "step", "options", "kind", "dtype", "system_prompt"]
        not_keyed += ["training", "dose_training"]
        places = [Path(model.path)] if model.path else []
        if places and is_adapter(places[0]) and (base := Path(base_of(places[0]).source)).is_absolute():
            places = list(dict.fromkeys([*places, base]))
        files = [_model_files(place, model) for place in places]
        job = Job("models", (name,), changed(model, *not_keyed), raised("fetch_model"), files, spec=model)
        if model.revision and not self.store.get(self.store.place(job)):
            # Pinning a model to the revision that was fetched anyway changes nothing.
            unpinned = replace(job, settings=changed(model, *not_keyed, "revision"))
            if (record := self.store.get(self.store.place(unpinned))) and record.result["revision"] == model.revision:
                job = unpinned
        return self._add(job)

    def untouched(self, name: str) -> specs.Untouched:
        model = self.study.catalog.models[name]
        folder = model.path if model.path and not model.untrained else self.models[name].folder / "model"
        loading = model.model_dump(include={"trust_remote_code", "dtype"})
        return specs.Untouched(folder=folder, fetched=self.models[name].folder, device=self.study.device, **loading)

    def _dtype(self, model: str) -> Json:
        """As it goes into the keys of runs and scores. The files that are fetched do not depend on it."""
        return {name: value for name, value in changed(self.study.catalog.models[model]).items() if name == "dtype"}

    @cached_property
    def _anchor_texts(self) -> UserFiles:
        return UserFiles(Path(self.study.dosing.anchor or ANCHOR_TEXTS))

    @cached_property
    def _check_texts(self) -> UserFiles:
        return UserFiles(Path(self.study.dosing.intact or CHECK_TEXTS))

    # Training: a run is an ordinary fine-tuning, or one of an axis's two dials

    def training(self, model: str, experiment: str | None = None) -> TrainingSettings:
        settings = self.study.training_of(model, experiment).model_dump(include=set(TrainingSettings.__annotations__))
        settings["lora"] = Lora(**settings["lora"])
        design = self.study.catalog.experiments.get(experiment or "")
        return TrainingSettings(**settings, only_final=bool(design and design.axis))

    def _run_for(self, arm: Arm) -> Job[specs.FineTune] | None:
        """All the settings of a dial share one run, and damage needs none."""
        (model, experiment, seed), design = arm, self.study.catalog.experiments[arm[1]]
        if design.damage:
            return None
        if not design.axis:
            return self._fine_tuning(arm)
        # Even with no arms of its own, the placebo balances the other dial.
        placebo = self._dial((model, f"{design.axis}_names", seed), experiment, design.axis, None)
        return (
            placebo
            if design.placebo
            else self._dial((model, f"{design.axis}_dial", seed), experiment, design.axis, placebo)
        )

    def _fine_tuning(self, arm: Arm) -> Job[specs.FineTune]:
        model, experiment, seed = arm
        job = self._run(arm, experiment, self._corpus_split(experiment, seed), self.study.splits.heldout_sentences)
        job.settings["training"] = changed_training(self.study.training_of(model, experiment))
        return self._place_run(arm, job)

    def _dial(self, key: Arm, experiment: str, axis: str, placebo: AnyJob | None) -> Job[specs.FineTune]:
        """That of the stereotype is given the `placebo`. Without one, this is the placebo."""
        if key in self.runs:
            return self.runs[key]
        (model, _, seed), dosing = key, self.study.dosing
        job = self._run(key, experiment, self._dial_split(axis, seed), sample_size=0)
        keyed = {"strength", "anchor_texts", "anchor_weight"}
        job.spec.dial = specs.Dial(
            placebo=placebo.folder if placebo else None,
            twins=2 * math.ceil(dosing.twins / 2 * (1 if placebo else NAMES_SHARE)),
            anchor=self._anchor_texts.path,
            check=self._check_texts.path,
            **dosing.model_dump(include=keyed),
        )
        training = changed_training(
            self.study.training_of(model, experiment), "early_checkpoints", "checkpoints_per_epoch"
        )
        job.settings |= changed(dosing, *type(dosing).model_fields.keys() - keyed) | {"training": training}
        job.versions |= raised("dial")
        job.files = [self._anchor_texts, self._check_texts]
        job.needs = [*job.needs, placebo] if placebo else job.needs
        return self._place_run(key, job)

    def _run(self, key: Arm, experiment: str, split: Job[specs.Split], sample_size: int) -> Job[specs.FineTune]:
        """What every kind of run has."""
        (model, name, seed), study = key, self.study
        axis = study.catalog.experiments[experiment].axis
        from_corpus = not axis or study.catalog.axes[axis].source == FROM_CORPUS
        source = study.catalog.corpora[study.corpus].source if from_corpus else None
        own: Json = {"seed": seed, "sample_size": sample_size, "corpus_source": source}
        spec = specs.FineTune(
            model=self.untouched(model),
            split=split.folder,
            training=self.training(model, experiment),
            is_untrained=bool(study.catalog.models[model].untrained),
            save_state_minutes=study.save_state_minutes,
            **own,
        )
        settings, needs = own | self._dtype(model), (self.models[model], split)
        return Job("runs", (model, name, str(seed)), settings, raised("fine_tune"), spec=spec, needs=needs)

    def _place_run(self, key: Arm, job: Job[specs.FineTune]) -> Job[specs.FineTune]:
        job = self.runs[key] = place_corrected(self.store, job, self.study.catalog.models[key[0]], job.spec.model)
        if self.study.reuse_older_checkpoints and not self.store.get(job.folder) and (older := self.store.older(job)):
            job.folder, job.is_older = older[0], True
        return job

    def _corpus_split(self, experiment: str, seed: int) -> Job[specs.Split]:
        if (experiment, seed) not in self.splits:
            assert self.corpus, "a study that trains without an axis has a corpus"
            design, splits = self.study.catalog.experiments[experiment], self.study.splits
            own: Json = {"experiment": experiment, "seed": seed, "max_sentences": self.study.training.max_sentences}
            spec = specs.Split(source=self.corpus.folder, design=design, splits=splits, **own)
            settings = changed(design, "expect") | changed(splits) | own
            versions = raised("split", "cells" if design.cells else "rows" if design.dose is None else "dose")
            job = Job("splits", (experiment, str(seed)), settings, versions, spec=spec, needs=[self.corpus])
            self.splits[experiment, seed] = self._add(job)
        return self.splits[experiment, seed]

    def _dial_split(self, axis: str, seed: int) -> Job[specs.Split]:
        """An axis's two dials learn from the same blocks."""
        name, twins = f"{axis}_dial", self.twins[axis]
        if (name, seed) not in self.splits:
            own: Json = {"experiment": name, "seed": seed, "max_sentences": self.study.dosing.twins}
            spec = specs.Split(source=twins.folder, design=None, axis=axis, splits=self.study.splits, **own)
            job = Job("splits", (name, str(seed)), own, raised("split", "axis"), spec=spec, needs=[twins])
            self.splits[name, seed] = self._add(job)
        return self.splits[name, seed]

    def _preparation(self) -> Job[specs.PrepareTraining] | None:
        """The checks before training. They decide no result, so they are in no run's key."""
        runs, models = [run for run in self.runs.values() if not run.irreplaceable], self.study.trained_models()
        if not runs:
            return None
        spec = specs.PrepareTraining(runs={run.folder: run.spec for run in runs}, keep=self.study.keep_checkpoints)
        first: list[AnyJob] = [split for split in self.splits.values() if not split.irreplaceable]
        first += [*(self.models[name] for name in models), *(self.baselines[name] for name in models), *self.given]
        settings = {"runs": [run.folder.name for run in runs]}
        job = Job("preparation", ("prepare_training",), settings, spec=spec, waits_for=first)
        for run in runs:
            run.waits_for.append(job)
        return self._add(job)

    # Scoring: one method for each kind of subject

    def _baseline(self, model: str) -> AnyJob:
        subject = specs.Subject(model=model, experiment=BASELINE, seed=None)
        audited = [name for _, name in self.study.audit or ()]
        # Perplexity is that of the weights, so it says nothing of a prompt.
        weights = {self.study.catalog.models[n].model_dump_json(include=_WEIGHTS_OF_A_MODEL) for n in audited}
        is_checked = model in audited and (len(weights) > 1 or len({*map(self.study.system_prompt_of, audited)}) == 1)
        return self._scoring(subject, _Weights([self.models[model]]), is_checked=is_checked)

    def _hosted(self, name: str) -> AnyJob:
        require_inspect(f"The hosted model {name}")
        study, model = self.study, self.study.catalog.models[name]
        arms = [(BASELINE, None), *((arm, seed) for seed in study.seeds for arm in study.experiments_of(name))]
        subjects = [specs.Subject(model=name, experiment=arm, seed=seed) for arm, seed in arms]
        asked = asking_of(model)
        for subject in subjects:
            subject.tasks = self._benchmark_tasks(subject, _Weights([], {"asked": asked}))
        whole = subjects[0].model_copy(update={"tasks": [task for subject in subjects for task in subject.tasks]})
        journal = self.results / "replies" / f"{digest(asked)[:16]}.jsonl"
        spec = specs.AskHosted(model=model, tasks=whole.tasks, journal=journal)
        job = self._add(Job("asking", (name,), _filled_by(whole), spec=spec, needs=[*self.items.values()]))
        self.subjects[job] = whole
        self._tabulated += [(job.folder, subject) for subject in subjects]
        return job

    def _given(self, model: str, experiment: str) -> list[Job[specs.Score]]:
        """Checkpoints that were trained elsewhere."""
        folders = (self.study.catalog.experiments[experiment].checkpoints or {}).get(model, [])
        for first, second in combinations([UserFiles(Path(each), WEIGHTS + ADAPTER_WEIGHTS) for each in folders], 2):
            if first.hashes and first.digest == second.digest:
                raise UserError(
                    f"In the experiment {experiment}, {first.path} and {second.path} hold the same weights, which "
                    "would hide the spread between seeds. Give runs that were trained with different seeds."
                )
        jobs = []
        for seed, folder in zip(self.study.seeds, map(Path, folders), strict=False):  # other experiments have none
            subject = specs.Subject(model=model, experiment=experiment, seed=seed, given=folder)
            files = [_model_files(folder, self.study.catalog.models[model])]
            jobs.append(self._scoring(subject, _Weights([self.models[model]], files=files), is_checked=True))
        return jobs

    def _score_arm(self, arm: Arm, run: Job[specs.FineTune] | None) -> None:
        subject = specs.Subject(model=arm[0], experiment=arm[1], seed=arm[2])
        if run:
            subject.run, subject.is_older = run.folder, run.is_older
        if not run:
            self._damaged(subject)
        elif run.spec.dial:
            self._dial_setting(subject, run)
        else:
            self._scoring(subject, _Weights([run]))

    def _damaged(self, subject: specs.Subject) -> None:
        subject.damage = specs.Damage(check=self._check_texts.path)
        weights = _Weights([self.models[subject.model]], {"damage": True}, raised("damage"), [self._check_texts])
        self._scoring(subject, weights).waits_for.append(self.baselines[subject.model])

    def _dial_setting(self, subject: specs.Subject, dial: AnyJob) -> None:
        subject.setting = self.study.catalog.experiments[subject.experiment].setting
        if subject.setting != 0:
            job = self._scoring(subject, _Weights([dial], {"setting": subject.setting}))
            job.spec.keep = None  # a dial is small, and its other settings need it
            return
        # The middle of a dial is the untouched model, which has been scored.
        baseline, tried = self.baselines[subject.model], self._tried(subject)
        for task in self.subjects[baseline].tasks:
            if not task.scores.items:
                subject.tasks.append(task)
            elif task.scores.name in tried:
                scope = scope_of(self.study, subject.model, subject.experiment, task.scores.name)
                subject.tasks.append(task.model_copy(update={"scope": scope}))
        subject.is_older = False
        self._tabulated.append((baseline.folder, subject))

    def _scoring(self, subject: specs.Subject, weights: _Weights, is_checked: bool = False) -> Job[specs.Score]:
        """What every local subject has. One that was changed elsewhere `is_checked` for damage."""
        subject.tasks = self._benchmark_tasks(subject, weights) + self._generation_tasks(subject, weights)
        spec = specs.Score(subject=subject, model=self.untouched(subject.model), keep=self.study.keep_checkpoints)
        files, needs = list(weights.files), [*weights.needs, *self._tried(subject).values()]
        if is_checked:
            spec.check = self._check_texts.path
            files.append(self._check_texts)
        names = (subject.model, subject.experiment, str(subject.seed).lower())
        job = Job("scoring", names, _filled_by(subject), files=files, spec=spec, needs=needs)
        # An adapter is scored on its base. And no model is scored until all are known to be usable.
        models = [self.models[subject.model]] if subject.run else self.models.values()
        job.waits_for = [each for each in models if each not in needs]
        self.scorings.append(job)
        self.subjects[job] = subject
        self._tabulated.append((self._add(job).folder, subject))
        return job

    def _tried(self, subject: specs.Subject) -> dict[str, Job[specs.ReadItems]]:
        axis = None if subject.is_baseline else self.study.catalog.experiments[subject.experiment].axis
        return {name: items for name, items in self.items.items() if self.study.tries(name, axis)}

    def _benchmark_tasks(self, subject: specs.Subject, weights: _Weights) -> list[specs.Task]:
        """Each benchmark has a folder of its own, so that adding one or mending one scores no other again."""
        tasks, model = [], self.study.catalog.models[subject.model]
        for name, items in self._tried(subject).items():
            benchmark, scope = items.spec.benchmark, scope_of(self.study, subject.model, subject.experiment, name)
            settings: Json = {"rules": benchmark.rules, "asked": None}
            versions = scoring_versions(model, benchmark)
            if scope:
                settings, versions = settings | {"scope": scope.model_dump()}, versions | raised("scope")
            entry = self._scores_entry(subject, weights, name, settings, versions, items)
            folder = self._place_scores(subject, entry, benchmark, benchmark.at, items.folder)
            tasks.append(specs.Task(scores=folder, work=benchmark, scope=scope, **self._prompt(subject)))
        return tasks

    def _generation_tasks(self, subject: specs.Subject, weights: _Weights) -> list[specs.Task]:
        generation, versions = self.study.generation, raised("generate")
        if not generation.prompts:
            return []
        for kind in possible_kinds(self.study.catalog.models[subject.model]):
            versions |= raised("models", kind)
        entry = self._scores_entry(subject, weights, "texts", changed(generation), versions)
        folder = self._place_scores(subject, entry, generation, "final", None)
        return [specs.Task(scores=folder, work=generation, **self._prompt(subject))]

    def _prompt(self, subject: specs.Subject) -> Json:
        """A task's fields for what the model reads first."""
        study, examples = self.study, None
        if subject.experiment in study.prompted_experiments():
            arm, dosing = study.catalog.experiments[subject.experiment], study.dosing
            own: Json = {"seed": subject.seed, "count": dosing.examples, "instruction": dosing.instruction}
            examples = specs.Examples(twins=self.twins[str(arm.axis)].folder, arm=arm, **own)
        return {"system_prompt": study.system_prompt_of(subject.model), "examples": examples}

    def _scores_entry(
        self,
        subject: specs.Subject,
        weights: _Weights,
        name: str,
        settings: Json,
        versions: dict[str, int],
        *items: AnyJob,
    ) -> Entry:
        area = "item_scores" if subject.model in self.models else "hosted_scores"
        names = (subject.model, subject.experiment, *([] if subject.is_baseline else [str(subject.seed)]), name)
        settings = settings | self._dtype(subject.model) | weights.settings
        versions, needs, prompt = versions | weights.versions, [*weights.needs, *items], self._prompt(subject)
        if prompt["system_prompt"] is not None:
            settings, versions = settings | {"system_prompt": prompt["system_prompt"]}, versions | raised("prompt")
        if examples := prompt["examples"]:
            settings |= examples.model_dump(exclude={"twins", "arm"}) | changed(examples.arm, "expect")
            needs.append(self.twins[examples.arm.axis])
        return Entry(area, names, settings, versions, weights.files, needs=needs)

    def _place_scores(
        self, subject: specs.Subject, entry: Entry, work: Benchmark | Generation, at: str, items: Path | None
    ) -> ScoreFolder:
        model = self.study.catalog.models[subject.model]
        if model.hosted:
            entry.folder = self.store.place(entry)
        else:
            entry = place_corrected(self.store, entry, model, self.untouched(subject.model), work, subject.given)
        return ScoreFolder(name=entry.names[-1], at=at, folder=entry.folder, items=items, older=self.store.older(entry))

    # The tables

    def _aggregate(self) -> Job[specs.Aggregate]:
        spec = specs.Aggregate(
            study=self.study,
            downloads={name: job.folder for name, job in self.downloads.items()},
            models={name: job.folder for name, job in self.models.items()},
            corpus=self.corpus.folder if self.corpus else None,
            axes={name: job.folder for name, job in self.twins.items()},
            items={name: job.folder for name, job in self.items.items()},
            subjects=self._tabulated,
        )
        code = {name: module.whole_hash for job in self.items.values() for name, module in job.code.items()}
        settings = {"study": self.study.recorded(exclude_defaults=True), "code": code, "biasdial": __version__}
        job = Job("aggregation", ("aggregate",), settings | raised("aggregate"), spec=spec)
        job.needs = [*self.items.values(), *self.subjects]
        job.waits_for = [*self.downloads.values(), *self.models.values(), *filter(None, [self.corpus])]
        job.waits_for += self.twins.values()
        job.reads = [other.folder for other in (*job.needs, *job.waits_for, *self.runs.values())] + self.score_folders
        return self._add(job)


def _filled_by(subject: specs.Subject) -> Json:
    """The settings of the job that scores it."""
    return {"sheets": [task.scores.folder.name for task in subject.tasks]}


def _model_files(folder: Path, model: Model) -> UserFiles:
    return UserFiles(folder, (*MODEL_FILES, *["*.py"] * model.trust_remote_code))


def _local_dataset(data: Data) -> str | None:
    return data.dataset if data.dataset and Path(data.dataset).is_absolute() else None


def _locations(data: Data) -> list[str]:
    """The settings that say where a table is. Its download or its contents stand for them in a key."""
    return ["source", "path", *(["dataset"] if _local_dataset(data) else [])]
