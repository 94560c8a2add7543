"""Finding the axes of a folder in format 2, which fine-tuned a model for every dose and for each end of the placebo.

Their keys are worked out as that release did. What is found stands in the grid as finished work that has no order.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from biasdial.doses.settings import ANCHOR_TEXTS, CHECK_TEXTS, Section
from biasdial.store.files import Json, read_json
from biasdial.store.folder import Store
from biasdial.store.keys import Entry, UserFiles
from biasdial.study.axes import file_of
from biasdial.study.job import Job
from biasdial.study.keys import changed
from biasdial.study.schema import FROM_CORPUS, Study

_SHIPPED: Json = read_json(Path(__file__).with_suffix(".json"))["sha256"]  # of the files in that release, by name
_DEFAULTS = {"sentences": (960, 640), "anchor_texts": (3, 1), "batch_size": (16, 8)}  # of `dosing`, then and now
_IN_NO_RUNS_KEY = ("doses", "placebo", "damage", "control_items", "sentences", "anchor", "intact", "training")

Settings = TypeVar("Settings", bound=Section)


class FineTuned(NamedTuple):
    study: Study  # with that release's defaults, and without the damaged arms, which it lacked
    twins: dict[str, Job]  # by axis
    runs: dict[tuple[str, str, int], Job]  # by model, experiment and seed


class _Shipped(UserFiles):
    @property
    def digest(self) -> str:
        return str(_SHIPPED.get(self.path.name))


def fine_tuned(study: Study, store: Store, corpus: Job | None, models: dict[str, Job]) -> FineTuned | None:
    """None unless every run is there, since such runs cannot be set beside dials."""
    found = (_fine_tuned(then, store, corpus, models) for then in _as_then(study))
    return next(filter(None, found), None) if study.axes and (store.results / "runs").exists() else None


def _as_then(study: Study) -> Iterator[Study]:
    """A setting at today's default either had that release's default, or was written out by the user."""
    for chosen in itertools.product((True, False), repeat=len(_DEFAULTS)):
        changes = dict(itertools.compress(_DEFAULTS.items(), chosen))
        dosing = _put_back(study.dosing, changes)
        dosing = dosing.model_copy(update={"training": _put_back(dosing.training, changes)})
        models = {
            name: entry.model_copy(update={"dose_training": own and _put_back(own, changes)})
            for name, entry in study.catalog.models.items()
            for own in [entry.dose_training]
        }
        yield study.model_copy(
            update={"dosing": dosing, "catalog": study.catalog.model_copy(update={"models": models})}
        )


def _put_back(section: Settings, changes: dict[str, tuple[int, int]]) -> Settings:
    return section.model_copy(
        update={key: then for key, (then, now) in changes.items() if vars(section).get(key) == now}
    )


def _fine_tuned(study: Study, store: Store, corpus: Job | None, models: dict[str, Job]) -> FineTuned | None:
    designs = study.catalog.experiments
    kept = [name for name in study.experiments if not designs[name].damage]
    twins = {name: _placed(store, _twins(study, name, corpus)) for name in study.axes}
    runs = {
        (model, name, seed): _run(study, store, models[model], twins[axis], name, seed)
        for model in study.trained_models()
        for seed in study.seeds
        for name in kept
        if (axis := designs[name].axis)
    }
    if not runs or not all(store.get(job.folder) for job in (*twins.values(), *runs.values())):
        return None
    dosing = study.dosing.model_copy(update={"damage": False, "control_items": None})
    return FineTuned(study.model_copy(update={"experiments": kept, "dosing": dosing}), twins, runs)


def _placed(store: Store, job: Job) -> Job:
    job.folder = store.results / job.area / job.name
    return job


def _twins(study: Study, name: str, corpus: Job | None) -> Job:
    axis = study.catalog.axes[name]
    settings, file = changed(axis, "source", "path", "twins", "subsets"), file_of(axis)
    if corpus and axis.source == FROM_CORPUS:
        return Job("twins", (name,), settings | changed(study.splits), order=None, needs=[corpus])
    files = [_Shipped(file) if file and axis.source else UserFiles(Path(str(axis.path or axis.twins)))]
    return Job("twins", (name,), settings, {}, files, order=None)


def _run(study: Study, store: Store, model: Job, twins: Job, experiment: str, seed: int) -> Job:
    dosing, entry = study.dosing, study.catalog.models[model.names[0]]
    drawn = {"experiment": experiment, "seed": seed, "max_sentences": dosing.twins}
    split = Entry("splits", (experiment, str(seed)), changed(study.catalog.experiments[experiment], "expect") | drawn)
    split.needs = [twins]
    split.folder = store.results / split.area / split.name

    training = entry.dose_training or dosing.training
    lora = {"lora": changed(training.lora)} if training.method == "lora" else {}
    source = study.catalog.corpora[study.corpus].source if twins.needs else None
    settings = {"seed": seed, "sample_size": 32, "corpus_source": source} | changed(dosing, *_IN_NO_RUNS_KEY)
    settings |= {"training": changed(training, "max_sentences", "lora") | lora}
    settings |= {name: value for name, value in changed(entry).items() if name == "dtype"}
    texts = ((dosing.anchor, ANCHOR_TEXTS), (dosing.intact, CHECK_TEXTS))
    files = [UserFiles(Path(own)) if own else _Shipped(shipped) for own, shipped in texts]
    then = Entry("runs", (*model.names, experiment, str(seed)), settings, {}, files, needs=[model, split])
    run = Job(then.area, then.names, {}, order=None, needs=[model])
    run.folder, run.recipe = store.results / then.area / then.name, then.recipe
    return run
