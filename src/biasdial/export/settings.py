"""A study's settings as they are shared: only the entries that it uses, and no folder or address of the user's."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from pydantic import BaseModel

from biasdial.export.archive import leads_outside
from biasdial.store.files import Json
from biasdial.study.keys import FIRST_DEFAULTS
from biasdial.study.loading import load_study
from biasdial.study.schema import PATH_KEYS, Study


def shared(study: Study) -> Json:
    contrasts = study.chosen_contrasts()
    # A contrast or a benchmark may name more than the study ran.
    arms = [name for each in contrasts.values() for name in (each.treatment, each.control)]
    arms += [name for each in contrasts.values() if isinstance(each.doses, list) for name in each.doses]
    axes = [axis for name in study.benchmarks for axis in study.catalog.benchmarks[name].axes or []]
    used: dict[str, Sequence[str | None]] = {
        "models": study.models,
        "corpora": [study.corpus],
        "axes": [*study.axes, *axes],
        "experiments": [*study.experiments, *arms],
        "benchmarks": [*study.benchmarks, *(contrast.check for contrast in contrasts.values())],
        "contrasts": list(contrasts),
    }
    settings: Json = study.model_dump(mode="json") | {"results": ".", "mirror": None, "gres": None}
    catalog = settings["catalog"] = {
        part: {name: entry for name, entry in entries.items() if name in used[part]}
        for part, entries in settings["catalog"].items()
    }
    for entry in (entry for entry in catalog["experiments"].values() if entry["checkpoints"]):
        given = entry["checkpoints"].items()
        entry["checkpoints"] = {model: list(map(_name, folders)) for model, folders in given if model in study.models}
    for entry, key in _places(settings):
        entry[key] = _name(entry[key])
    return settings


def first_values() -> dict[str, Json]:
    """By section, what a study from before a setting ran with: the default that the setting was introduced with."""
    today = load_study()
    sections = [today, today.training.lora, *(value for _, value in today if isinstance(value, BaseModel))]
    values = {type(each).__name__: each.model_dump() for each in sections}
    return {name: values.get(name, {}) | FIRST_DEFAULTS.get(name, {}) for name in values | FIRST_DEFAULTS}


def paths_in(study: Study) -> list[str]:
    settings, experiments = study.model_dump(), study.catalog.experiments.values()
    checkpoints = [path for entry in experiments for paths in (entry.checkpoints or {}).values() for path in paths]
    return [study.results, study.mirror or "", *checkpoints, *(entry[key] for entry, key in _places(settings))]


def _places(settings: Json) -> Iterator[tuple[Json, str]]:
    entries = [settings["dosing"], *(entry for part in settings["catalog"].values() for entry in part.values())]
    return ((entry, key) for entry in entries for key in (*PATH_KEYS, "dataset") if entry.get(key))


def _name(path: str) -> str:
    """A data set's name on the hub stays whole."""
    return PurePath(path).name if leads_outside(path) else path
