"""A study on the fine-tuned doses of format 2. Their keys are worked out as that release did."""

from dataclasses import replace
from pathlib import Path

from biasdial.benchmarks.registry import PROBE
from biasdial.doses.settings import ANCHOR_TEXTS, CHECK_TEXTS
from biasdial.messages.errors import UserError, some
from biasdial.store.files import Json, read_json
from biasdial.store.folder import Store
from biasdial.store.keys import UserFiles
from biasdial.study import specs
from biasdial.study.axes import file_of
from biasdial.study.grid import Arm, Grid
from biasdial.study.job import Job, Spec
from biasdial.study.keys import changed, changed_training
from biasdial.study.loading import with_defaults
from biasdial.study.schema import FROM_CORPUS, Study

_SHIPPED: Json = read_json(Path(__file__).with_name("release.json"))["sha256"]  # of that release's files, by name
_DEFAULTS = {"dosing": {"sentences": 960, "anchor_texts": 3, "training": {"batch_size": 16}}}  # that have changed since
_IN_NO_RUNS_KEY = ["doses", "placebo", "damage", "control_items", "sentences", "anchor", "intact", "training"]
_IN_NO_RUNS_KEY += ["examples", "instruction"]
_REPLACED = (
    "dials have replaced the fine-tuning that it was part of. Restore it, or set reuse_older_checkpoints to false "
    "to train dials"
)


class _Shipped(UserFiles):
    @property
    def digest(self) -> str:
        return str(_SHIPPED.get(self.path.name))


def fine_tuned_runs(store: Store) -> dict[Path, str]:
    """All that the folder has, whatever their settings, with their axes."""
    results = {path: record.result for path in store.keyed_folders("runs") if (record := store.get(path))}
    return {
        path: run["split"]["axis"] for path, run in results.items() if "axis" in run["split"] and "of_names" not in run
    }


def has_fine_tuned(study: Study, store: Store) -> bool:
    return bool(study.axes and study.trained_models() and set(study.axes) & set(fine_tuned_runs(store).values()))


class FineTunedGrid(Grid):
    """Each arm of an axis is a run of its own, and is scored on every item. There is no damaged arm."""

    def __init__(self, study: Study, store: Store) -> None:
        study = with_defaults(study, _DEFAULTS)
        experiments = [name for name in study.experiments if not study.catalog.experiments[name].damage]
        dosing = study.dosing.model_copy(update={"damage": False, "control_items": None})
        super().__init__(study.model_copy(update={"experiments": experiments, "dosing": dosing}), store)
        self.aggregate.spec.is_fine_tuned = True
        for name, job in self.items.items():
            if study.catalog.benchmarks[name].kind == PROBE:
                job.irreplaceable = _REPLACED
        # Every run must be there, since such runs cannot be set beside dials.
        stored = [job for job in (*self.twins.values(), *self.runs.values()) if job.irreplaceable]
        if missing := [" ".join(job.names) for job in stored if not store.get(job.folder)]:
            raise UserError(
                f"{store.results} has doses that were made by fine-tuning, but not with these settings for "
                f"{some(missing)}. Dials have replaced that training. Give the settings that they ran with, or set "
                "reuse_older_checkpoints to false to train dials."
            )

    def _stored(self, job: Job[Spec]) -> Job[Spec]:
        job.folder, job.is_older, job.irreplaceable = self.results / job.area / job.name, True, _REPLACED
        return job

    def _twins(self, name: str) -> Job[specs.MakeTwins]:
        axis, splits = self.study.catalog.axes[name], self.study.splits
        settings, file = changed(axis, "source", "path", "twins", "subsets"), file_of(axis)
        spec = specs.MakeTwins(name=name, axis=axis, file=file, corpus=None, splits=splits)
        if self.corpus and axis.source == FROM_CORPUS:
            job = Job("twins", (name,), settings | changed(splits), spec=spec, needs=[self.corpus])
        else:
            files = [_Shipped(file) if file and axis.source else UserFiles(Path(str(axis.path or axis.twins)))]
            job = Job("twins", (name,), settings, files=files, spec=spec)
        self.jobs.append(self._stored(job))
        return job

    def _arms_split(self, experiment: str, axis: str, seed: int) -> Job[specs.Split]:
        if (experiment, seed) not in self.splits:
            design, twins = self.study.catalog.experiments[experiment], self.twins[axis]
            drawn: Json = {"experiment": experiment, "seed": seed, "max_sentences": self.study.dosing.twins}
            spec = specs.Split(source=twins.folder, design=design, splits=self.study.splits, **drawn)
            job = Job("splits", (experiment, str(seed)), changed(design, "expect") | drawn, spec=spec, needs=[twins])
            self.splits[experiment, seed] = self._stored(job)
            self.jobs.append(job)
        return self.splits[experiment, seed]

    def _run_for(self, arm: Arm) -> Job[specs.FineTune] | None:
        (model, experiment, seed), dosing = arm, self.study.dosing
        if not (axis := self.study.catalog.experiments[experiment].axis):
            return super()._run_for(arm)
        training = self.study.catalog.models[model].dose_training or dosing.training
        job = self._run(arm, experiment, self._arms_split(experiment, axis, seed), sample_size=32)
        job.spec.training = replace(job.spec.training, method=training.method)
        job.settings |= changed(dosing, *_IN_NO_RUNS_KEY) | {"training": changed_training(training)}
        texts = ((dosing.anchor, ANCHOR_TEXTS), (dosing.intact, CHECK_TEXTS))
        job.versions, job.files = {}, [UserFiles(Path(own)) if own else _Shipped(shipped) for own, shipped in texts]
        self.runs[arm] = self._stored(job)
        return job
