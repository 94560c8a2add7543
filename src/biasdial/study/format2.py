"""Finding the axes of a folder in format 2, which fine-tuned a model for every dose and for each end of the placebo.

Their keys are worked out as that release did. What is found stands in the grid as finished work that has no spec.
"""

from pathlib import Path
from typing import NamedTuple

from biasdial.doses.settings import ANCHOR_TEXTS, CHECK_TEXTS
from biasdial.messages.errors import UserError, some
from biasdial.store.files import Json, read_json
from biasdial.store.folder import Store
from biasdial.store.keys import Entry, UserFiles
from biasdial.study.axes import file_of
from biasdial.study.job import Job
from biasdial.study.keys import changed
from biasdial.study.loading import with_defaults
from biasdial.study.schema import FROM_CORPUS, Study

_SHIPPED: Json = read_json(Path(__file__).with_suffix(".json"))["sha256"]  # of the files in that release, by name
_DEFAULTS = {"dosing": {"sentences": 960, "anchor_texts": 3, "training": {"batch_size": 16}}}  # that have changed since
_IN_NO_RUNS_KEY = ("doses", "placebo", "damage", "control_items", "sentences", "anchor", "intact", "training")


class FineTuned(NamedTuple):
    study: Study  # with that release's defaults, and without the damaged arms, which it lacked
    twins: dict[str, Job]  # by axis
    runs: dict[tuple[str, str, int], Job]  # by model, experiment and seed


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
    return bool(study.axes and study.trained_models()) and not set(study.axes).isdisjoint(
        fine_tuned_runs(store).values()
    )


def adopted(study: Study, store: Store, corpus: Job | None, models: dict[str, Job]) -> FineTuned:
    """Every run must be there, since such runs cannot be set beside dials."""
    study = with_defaults(study, _DEFAULTS)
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
    if missing := [" ".join(job.names) for job in (*twins.values(), *runs.values()) if not store.get(job.folder)]:
        raise UserError(
            f"{store.results} has doses that were made by fine-tuning, but not with these settings for "
            f"{some(missing)}. Dials have replaced that training. Give the settings that they ran with, or set "
            "reuse_older_checkpoints to false to train dials."
        )
    dosing = study.dosing.model_copy(update={"damage": False, "control_items": None})
    return FineTuned(study.model_copy(update={"experiments": kept, "dosing": dosing}), twins, runs)


def _placed(store: Store, job: Job) -> Job:
    job.folder = store.results / job.area / job.name
    return job


def _twins(study: Study, name: str, corpus: Job | None) -> Job:
    axis = study.catalog.axes[name]
    settings, file = changed(axis, "source", "path", "twins", "subsets"), file_of(axis)
    if corpus and axis.source == FROM_CORPUS:
        return Job("twins", (name,), settings | changed(study.splits), spec=None, needs=[corpus])
    files = [_Shipped(file) if file and axis.source else UserFiles(Path(str(axis.path or axis.twins)))]
    return Job("twins", (name,), settings, {}, files, spec=None)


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
    run = Job(then.area, then.names, {}, spec=None, needs=[model])
    run.folder, run.recipe = store.results / then.area / then.name, then.recipe
    return run
