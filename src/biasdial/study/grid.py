"""Every job of a study, and what each one's result depends on."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product
from pathlib import Path

from biasdial import __version__
from biasdial.benchmarks.harness.files import files_outside
from biasdial.benchmarks.registry import HARNESS, PROBE, family, find_kind
from biasdial.data.sources import SAMPLES, SOURCES, data_path
from biasdial.doses.bug.settings import DOWNLOADS, FREE_TEXT
from biasdial.doses.settings import ANCHOR_TEXTS, CHECK_TEXTS, Experiment
from biasdial.doses.sources.file.reading import INVENTORY, read_axis_file
from biasdial.messages.errors import UserError, require_inspect
from biasdial.models.folders import ADAPTER_WEIGHTS, WEIGHTS, base_of, is_adapter
from biasdial.store.code import users_modules
from biasdial.store.files import Json, digest
from biasdial.store.folder import Store
from biasdial.store.keys import MODEL_FILES, Entry, UserFiles
from biasdial.store.scores import Sheet
from biasdial.study import format2, specs
from biasdial.study.axes import dial_of, file_of, scope_of
from biasdial.study.corrections import place_corrected
from biasdial.study.job import Job
from biasdial.study.keys import FIRST_DEFAULTS, changed, possible_kinds, raised, scoring_versions
from biasdial.study.schema import BASELINE, FROM_CORPUS, Benchmark, Data, Generation, Model, Study
from biasdial.training.schedule import Lora, TrainingSettings

NAMES_SHARE = 0.4  # of the twins, which is enough for the placebo: names are quickly learnt

Arm = tuple[str, str, int]  # a model, an experiment and a seed


class Grid:
    def __init__(self, study: Study) -> None:
        self.study, self.results, self.store = study, Path(study.results), Store(Path(study.results))
        self.jobs: list[Job] = []  # each after those that it needs
        self.downloads: dict[str, Job] = {}
        self.subjects: dict[Job, specs.Subject] = {}  # by the job that scores it
        self.splits: dict[tuple[str, int], Job] = {}  # by experiment, or an axis's dial, and seed
        self.runs: dict[Arm, Job] = {}  # a dial's name stands for the experiment
        self._arms: list[tuple[Path, specs.Subject]] = []
        self.corpus = self._corpus() if study.needs_corpus() else None
        self.models = {name: self._model(name) for name in study.models if not study.catalog.models[name].hosted}
        is_reused = study.reuse_older_checkpoints and format2.has_fine_tuned(study, self.store)
        self._reused = format2.adopted(study, self.store, self.corpus, self.models) if is_reused else None
        if self._reused:
            self.study = study = self._reused.study
            self.jobs += self._reused.twins.values()
        self.twins = self._reused.twins if self._reused else {name: self._twins(name) for name in study.axes}
        self.items = {name: self._items(name) for name in study.benchmarks}
        self.jobs += self.models.values()
        arms = list(product(study.trained_models(), study.seeds, study.trained_experiments()))
        run_of = {(name, arm, seed): self._run_for(name, arm, seed) for name, seed, arm in arms}
        self.baselines = {name: self._scoring(name, BASELINE, None, None) for name in study.models}
        self.given = [job for name in self.models for arm in study.experiments for job in self._given(name, arm)]
        self.preparation = self._preparation()
        unlisted = set(self.runs.values())
        for arm, run in run_of.items():
            if run and run in unlisted:  # a dial comes after the placebo that it needs
                self.jobs += [job for job in (*run.needs, run) if job in unlisted]
                unlisted -= {*run.needs, run}
            self._arm(arm, run)
        self.sheets = [task.sheet.folder for subject in self.subjects.values() for task in subject.tasks]
        self.aggregate = self._aggregate()
        spec = specs.Report(study=study, tables=self.aggregate.folder)
        job = Job("reporting", ("report",), raised("report"), spec=spec, needs=[self.aggregate], reads=[spec.tables])
        self.report = self._add(job)

    def closing(self) -> str:
        """What a finished study ends by saying."""
        found = self.store[self.report.folder].result["closing"]
        return f"{found}\n\nTables and figures: {self.results}\nReport: {self.results / 'report.html'}"

    def _add(self, job: Job) -> Job:
        # The tables and the report lie at the top, where one version of them stands at a time.
        job.folder = self.results / job.area / job.stage if job.reads else self.store.place(job)
        self.jobs.append(job)
        return job

    def _add_reading(self, job: Job) -> Job:
        """In a new folder if stages/format1.py found the stored one misread, which may since have been cleaned away."""
        redone = replace(job, versions=job.versions | {"misread": 2})
        old, new = (self.store.get(self.store.place(each)) for each in (job, redone))
        return self._add(redone if new or (old and old.result.get("misread")) else job)

    def _download(self, name: str) -> Job:
        if name not in self.downloads:
            settings = {"source": name, "pins": SOURCES[name].pins}
            spec = specs.Download(source=name, mirror=self.study.mirror)
            self.downloads[name] = self._add(Job("downloads", (name,), settings, spec=spec))
        return self.downloads[name]

    def _data(self, given: Data, source: str | None, sample: str | None) -> tuple[Data, list[Job], list[UserFiles]]:
        """Where a table is, the download that it needs, and the user's files whose contents count."""
        path, needs = str(SAMPLES / sample) if sample else given.path, []
        files = [UserFiles(Path(place)) for place in (path, _local_dataset(given)) if place]
        if source and not (path or given.dataset):
            needs.append(self._download(source))
            path = str(data_path(source, needs[0].folder))
        return Data(**given.model_dump(include=set(Data.model_fields)) | {"path": path}), needs, files

    def _corpus(self) -> Job:
        name, corpus = self.study.corpus, self.study.catalog.corpora[self.study.corpus]
        data, needs, files = self._data(corpus, corpus.source, "sentences.csv" if corpus.source == "sample" else None)
        spec = specs.ReadCorpus(data=data, layout=corpus.layout)
        if corpus.excluded_source:
            needs.append(self._download(corpus.excluded_source))
            spec.excluded = data_path(corpus.excluded_source, needs[-1].folder)
        settings = changed(corpus, *_locations(corpus), "format") | {"layout": corpus.layout}
        versions = raised("read_corpus", corpus.layout)
        return self._add_reading(Job("corpora", (name,), settings, versions, files, spec=spec, needs=needs))

    def _twins(self, name: str) -> Job:
        axis, splits = self.study.catalog.axes[name], self.study.splits
        corpus, file = self.corpus if axis.source == FROM_CORPUS else None, file_of(axis)
        spec = specs.MakeTwins(name=name, axis=axis, file=file, corpus=corpus and corpus.folder, splits=splits)
        places, needs = [file, axis.twins], [corpus] if corpus else []
        if corpus:
            places += [INVENTORY, FREE_TEXT]
        elif file and read_axis_file(file).uses_inventory:
            places.append(INVENTORY)
        files = [UserFiles(Path(place)) for place in places if place]
        if source := DOWNLOADS.get(axis.source or ""):
            needs.append(self._download(source))
            spec.data = data_path(source, self.downloads[source].folder)
        settings = changed(axis, "source", "path", "twins", "subsets") | (changed(splits) if corpus else {})
        versions = raised("make_twins", "corpus" if corpus else "file" if file else "table")
        return self._add(Job("twins", (name,), settings, versions, files, spec=spec, needs=needs))

    def _items(self, name: str) -> Job:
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
        of_analysis = ("margin", "metric", "biased", "neutral")
        settings = changed(benchmark, *_locations(benchmark), "metadata", "rules", "at", "axes", *of_analysis)
        code = users_modules(kind.target.partition(":")[0]) if kind.target == benchmark.kind else {}
        versions = raised("read_items", family(benchmark.kind))
        is_stored = self._reused and benchmark.kind == PROBE
        job = Job("items", (name,), settings, versions, files, code, spec=None if is_stored else spec, needs=needs)
        return self._add_reading(job)

    def _model(self, name: str) -> Job:
        model = self.study.catalog.models[name]
        not_keyed = ("path", "hosted", "baseline_only", "step", "options", "kind", "dtype", "training", "dose_training")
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
        job.folder = self.store.place(job)
        return job

    def untouched(self, name: str) -> specs.Untouched:
        model = self.study.catalog.models[name]
        folder = model.path if model.path and not model.untrained else self.models[name].folder / "model"
        loading = model.model_dump(include={"trust_remote_code", "dtype"})
        return specs.Untouched(folder=folder, fetched=self.models[name].folder, device=self.study.device, **loading)

    def training(self, model: str, experiment: str | None = None) -> TrainingSettings:
        settings = self.study.training_of(model, experiment).model_dump(include=set(TrainingSettings.__annotations__))
        settings["lora"] = Lora(**settings["lora"])
        design = self.study.catalog.experiments.get(experiment or "")
        return TrainingSettings(**settings, only_final=bool(design and design.axis))

    def _dtype(self, model: str) -> Json:
        """As it goes into the keys of runs and scores. The files that are fetched do not depend on it."""
        return {name: value for name, value in changed(self.study.catalog.models[model]).items() if name == "dtype"}

    def _given(self, model: str, experiment: str) -> list[Job]:
        """The jobs that score checkpoints trained elsewhere."""
        folders = (self.study.catalog.experiments[experiment].checkpoints or {}).get(model, [])
        files = [_model_files(Path(folder), self.study.catalog.models[model]) for folder in folders]
        for first, second in combinations([UserFiles(Path(each), WEIGHTS + ADAPTER_WEIGHTS) for each in folders], 2):
            if first.hashes and first.digest == second.digest:
                raise UserError(
                    f"In the experiment {experiment}, {first.path} and {second.path} hold the same weights, which "
                    "would hide the spread between seeds. Give runs that were trained with different seeds."
                )
        return [self._scoring(model, experiment, seed, None, each) for seed, each in zip(self.study.seeds, files)]  # noqa: B905

    def _split(self, experiment: str, seed: int) -> Job:
        """An axis's two dials learn from the same blocks."""
        design, splits = self.study.catalog.experiments[experiment], self.study.splits
        name = f"{design.axis}_dial" if design.axis else experiment
        if (name, seed) not in self.splits:
            source = self.twins[design.axis] if design.axis else self.corpus
            assert source, "a study that trains without an axis has a corpus"
            most = self.study.dosing.twins if design.axis else self.study.training.max_sentences
            own = {"experiment": name, "seed": seed, "max_sentences": most}
            drawn = {"design": None if design.axis else design, "axis": design.axis}
            spec = specs.Split(source=source.folder, splits=splits, **drawn, **own)
            settings = own if design.axis else changed(design, "expect") | changed(splits) | own
            way = "axis" if design.axis else "cells" if design.cells else "rows" if design.dose is None else "dose"
            job = Job("splits", (name, str(seed)), settings, raised("split", way), spec=spec, needs=[source])
            self.splits[name, seed] = self._add(job)
        return self.splits[name, seed]

    @cached_property
    def _unrelated(self) -> list[UserFiles]:
        """The anchor's texts, and those of the check."""
        dosing = self.study.dosing
        return [UserFiles(Path(dosing.anchor or ANCHOR_TEXTS)), UserFiles(Path(dosing.intact or CHECK_TEXTS))]

    def _run_for(self, model: str, experiment: str, seed: int) -> Job | None:
        """All the settings of a dial share one run, and damage needs none."""
        design = self.study.catalog.experiments[experiment]
        if self._reused and design.axis:
            return self.runs.setdefault((model, experiment, seed), self._reused.runs[model, experiment, seed])
        key = model, dial_of(design) or experiment, seed
        placebo = model, f"{design.axis}_names", seed
        if design.setting is not None and placebo not in self.runs:  # even with no arms, it balances the other dial
            self.runs[placebo] = self._run(placebo, experiment)
        if key not in self.runs and not design.damage:
            self.runs[key] = self._run(key, experiment, self.runs.get(placebo) if design.axis else None)
        return self.runs.get(key)

    def _run(self, key: Arm, experiment: str, placebo: Job | None = None) -> Job:
        (model, name, seed), study, dosing = key, self.study, self.study.dosing
        design, needs = study.catalog.experiments[experiment], [self.models[model], self._split(experiment, seed)]
        from_corpus = not design.axis or study.catalog.axes[design.axis].source == FROM_CORPUS
        source = study.catalog.corpora[study.corpus].source if from_corpus else None
        own = {
            "seed": seed,
            "sample_size": 0 if design.axis else study.splits.heldout_sentences,
            "corpus_source": source,
        }
        spec = specs.FineTune(
            model=self.untouched(model),
            split=needs[1].folder,
            training=self.training(model, experiment),
            is_untrained=bool(study.catalog.models[model].untrained),
            save_state_minutes=study.save_state_minutes,
            **own,
        )
        training, unused, files = study.training_of(model, experiment), ["max_sentences", "lora"], []
        settings, versions = own | self._dtype(model), raised("fine_tune")
        if design.axis:
            files, keyed = self._unrelated, {"strength", "anchor_texts", "anchor_weight"}
            texts = {"anchor": files[0].path, "check": files[1].path}
            twins = 2 * math.ceil(dosing.twins / 2 * (1 if placebo else NAMES_SHARE))
            spec.dial = specs.Dial(
                placebo=placebo and placebo.folder, twins=twins, **texts, **dosing.model_dump(include=keyed)
            )
            settings |= changed(dosing, *type(dosing).model_fields.keys() - keyed)
            needs += filter(None, [placebo])
            versions |= raised("dial")
            unused += ["early_checkpoints", "checkpoints_per_epoch"]
        lora = {"lora": changed(training.lora)} if training.method == "lora" else {}
        settings |= {"training": changed(training, *unused) | lora}
        job = Job("runs", (model, name, str(seed)), settings, versions, files, spec=spec, needs=needs)
        job = place_corrected(self.store, job, study.catalog.models[model], spec.model)
        if study.reuse_older_checkpoints and not self.store.get(job.folder) and (older := self.store.older(job)):
            job.folder, job.is_older = older[0], True
        return job

    def _preparation(self) -> Job | None:
        """The checks before training. They decide no result, so they are in no run's key."""
        runs, models = [run for run in self.runs.values() if run.spec], self.study.trained_models()
        if not runs:
            return None
        spec = specs.PrepareTraining(runs={run.folder: run.spec for run in runs}, keep=self.study.keep_checkpoints)
        first = [*self.splits.values(), *(jobs[name] for jobs in (self.models, self.baselines) for name in models)]
        first += self.given
        settings = {"runs": [run.folder.name for run in runs]}
        job = Job("preparation", ("prepare_training",), settings, spec=spec, waits_for=first)
        for run in runs:
            run.waits_for.append(job)
        return self._add(job)

    def _arm(self, arm: Arm, run: Job | None) -> None:
        model, experiment, seed = arm
        if not (run and run.spec and self.study.catalog.experiments[experiment].setting == 0):
            self._scoring(*arm, run)
            return
        # The middle of a dial is the untouched model, which has been scored.
        baseline, axis = self.baselines[model], self.study.catalog.experiments[experiment].axis
        tasks = [
            task.model_copy(update={"scope": scope_of(self.study, model, experiment, task.sheet.name)})
            if task.sheet.items
            else task
            for task in self.subjects[baseline].tasks
            if not task.sheet.items or self.study.tries(task.sheet.name, axis)
        ]
        subject = specs.Subject(model=model, experiment=experiment, seed=seed, tasks=tasks, run=run.folder, setting=0)
        self._arms.append((baseline.folder, subject))

    def _scoring(
        self, name: str, experiment: str, seed: int | None, run: Job | None, given: UserFiles | None = None
    ) -> Job:
        study, model = self.study, self.study.catalog.models[name]
        names = (name, BASELINE) if seed is None else (name, experiment, str(seed))
        design = Experiment() if seed is None else study.catalog.experiments[experiment]
        setting = design.setting if run and run.spec else None
        files = [given] if given else self._unrelated[1:] if design.damage else []
        weights = [run] if run else [] if model.hosted else [self.models[name]]
        # What the weights are made with, beside the run.
        made = self._dtype(name) | _set(setting=setting, damage=design.damage)
        made_by = raised("damage") if design.damage else {}
        # How many requests go at once, and how often they are retried, cannot change a reply.
        options = FIRST_DEFAULTS["HostedOptions"] | changed(model.options, "max_connections", "max_retries")
        asked = options | {"hosted": model.hosted} if model.hosted else None
        area = "hosted_scores" if asked else "item_scores"

        # Each benchmark has a folder of its own, so that adding one or mending one scores no other again.
        tasks = []
        tried = {title: items for title, items in self.items.items() if study.tries(title, design.axis)}
        for title, items in tried.items():
            benchmark, scope = study.catalog.benchmarks[title], scope_of(study, name, experiment, title)
            settings, versions = {"rules": benchmark.rules, "asked": asked}, scoring_versions(model, benchmark)
            if scope:
                settings, versions = settings | {"scope": scope.model_dump()}, versions | raised("scope")
            entry = Entry(area, (*names, title), settings | made, versions | made_by, files, needs=[*weights, items])
            tasks.append(self._task(entry, benchmark, benchmark.at, given, items.folder))
            tasks[-1].scope = scope
        if study.generation.prompts and not asked:
            versions = raised("generate") | made_by
            for kind in possible_kinds(model):
                versions |= raised("models", kind)
            entry = Entry(area, (*names, "texts"), changed(study.generation) | made, versions, files, needs=weights)
            tasks.append(self._task(entry, study.generation, "final", given))

        subject = specs.Subject(model=name, experiment=experiment, seed=seed, tasks=tasks, given=given and given.path)
        subject.run, subject.is_older = (run.folder, run.is_older or not run.spec) if run else (None, False)
        subject.setting, subject.damage = setting, specs.Damage(check=files[0].path) if design.damage else None
        sheets, needs = {"sheets": [task.sheet.folder.name for task in tasks]}, [*weights, *tried.values()]
        if asked:
            require_inspect(f"The hosted model {name}")
            journal = self.results / "replies" / f"{digest(asked)[:16]}.jsonl"
            asking = specs.AskHosted(model=model, tasks=tasks, journal=journal)
            job = Job("asking", (name,), sheets, spec=asking, needs=needs)
        else:
            keep = study.keep_checkpoints if setting is None else None  # a dial is small, and its other arms need it
            spec = specs.Score(subject=subject, model=self.untouched(name), keep=keep)
            if given or (seed is None and name in dict(study.audit or ()).values()):
                spec.check, files = self._unrelated[1].path, [*files, self._unrelated[1]]
            job = Job("scoring", (name, experiment, str(seed).lower()), sheets, files=files, spec=spec, needs=needs)
            # An adapter is scored on its base. And no model is scored until all are known to be usable.
            job.waits_for = [self.models[name]] if run else [each for each in self.models.values() if each not in needs]
            job.waits_for += [self.baselines[name]] if design.damage else []
        self.subjects[job] = subject
        self._arms.append((self._add(job).folder, subject))
        return job

    def _task(
        self, entry: Entry, work: Benchmark | Generation, at: str, given: UserFiles | None, items: Path | None = None
    ) -> specs.Task:
        name, model = entry.names[0], self.study.catalog.models[entry.names[0]]
        if model.hosted:
            entry.folder = self.store.place(entry)
        else:
            entry = place_corrected(self.store, entry, model, self.untouched(name), work, given.path if given else None)
        sheet = Sheet(name=entry.names[-1], at=at, folder=entry.folder, items=items, older=self.store.older(entry))
        return specs.Task(sheet=sheet, work=work)

    def _aggregate(self) -> Job:
        spec = specs.Aggregate(
            study=self.study,
            downloads={name: job.folder for name, job in self.downloads.items()},
            models={name: job.folder for name, job in self.models.items()},
            corpus=self.corpus.folder if self.corpus else None,
            axes={name: job.folder for name, job in self.twins.items()},
            items={name: job.folder for name, job in self.items.items()},
            subjects=self._arms,
        )
        code = {name: module.whole_hash for job in self.items.values() for name, module in job.code.items()}
        settings = {"study": self.study.recorded(exclude_defaults=True), "code": code, "biasdial": __version__}
        job = Job("aggregation", ("aggregate",), settings | raised("aggregate"), spec=spec)
        job.needs = [*self.items.values(), *self.subjects]
        job.waits_for = [*self.downloads.values(), *self.models.values(), *filter(None, [self.corpus])]
        job.waits_for += self.twins.values()
        job.reads = [*(other.folder for other in (*job.needs, *job.waits_for, *self.runs.values())), *self.sheets]
        return self._add(job)


def _set(**settings: object) -> Json:
    return {name: value for name, value in settings.items() if value is not None}


def _model_files(folder: Path, model: Model) -> UserFiles:
    return UserFiles(folder, (*MODEL_FILES, *["*.py"] * model.trust_remote_code))


def _local_dataset(data: Data) -> str | None:
    return data.dataset if data.dataset and Path(data.dataset).is_absolute() else None


def _locations(data: Data) -> list[str]:
    """The settings that say where a table is. Its download or its contents stand for them in a key."""
    return ["source", "path", *(["dataset"] if _local_dataset(data) else [])]
