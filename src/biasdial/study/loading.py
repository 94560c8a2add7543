"""From config.yaml, a user's files and command-line settings to one validated study."""

import copy
import os
import typing
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from biasdial.doses.settings import as_list
from biasdial.messages.errors import UserError, unknown
from biasdial.study.axes import with_axes
from biasdial.study.schema import PATH_KEYS, Study

PACKAGE = Path(__file__).resolve().parents[1]
# The Snakefile and what goes with it: inside the package once installed, else at the top of the checkout.
PIPELINE = PACKAGE / "pipeline" if (PACKAGE / "pipeline").is_dir() else PACKAGE.parents[1]
PRESETS = {path.stem: path for path in sorted((PIPELINE / "presets").glob("*.yaml"))}

# A catalog entry that changes one of these is a new thing, and keeps none of the old entry's settings.
_DEFINING_KEYS = {
    "models": ("hub", "path", "hosted"),
    "corpora": ("source", "path", "dataset"),
    "axes": ("source", "path", "twins"),
    "experiments": ("dose", "where", "checkpoints"),
    "benchmarks": ("kind",),
    "contrasts": (),
}
# In a study that names axes and no experiments, these stand in for the defaults, which are the paper's.
_AXES_ALONE = {"experiments": [], "benchmarks": ["crows"], "generation": {"prompts": []}}


class _StrictLoader(yaml.SafeLoader):
    """YAML lets a repeated key replace the first in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


def find_study(name: str | None) -> list[Path]:
    """The file that a preset's name or a path stands for. None is the full study."""
    if name is None:
        return []
    if Path(name).is_file():
        return [Path(name)]
    if name in PRESETS:
        return [PRESETS[name]]
    if Path(name).suffix or os.sep in name:
        raise UserError(f"There is no study file at {name}. Check the path, or write one with `biasdial init`.")
    raise unknown("preset", name, PRESETS)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(path.read_bytes(), _StrictLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}. Correct the YAML, and indent with spaces.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if not isinstance(settings, dict):
        raise UserError(f"{path} holds no settings. Write them as `key: value`, one to a line.")
    return settings


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE words, read by Snakemake so that they mean what they mean in a run."""
    if not words:
        return {}
    from snakemake.cli import parse_config

    try:
        return dict(parse_config(list(words)))
    except ValueError as error:
        raise UserError(f"Cannot read --config {' '.join(words)}. Write each setting as KEY=VALUE.") from error


def load_study(files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Study:
    """Paths in a user's file start from that file's folder; all others from the working folder."""
    here = Path.cwd()
    defaults = _anchored(read_settings(PIPELINE / "config.yaml"), here)
    layers, results = [], defaults["results"]
    for file in map(Path.resolve, files):
        own = {} if file == PIPELINE / "config.yaml" else read_settings(file)
        if results == defaults["results"] and file != PIPELINE / "config.yaml":
            own.setdefault("results", f"results/{file.stem}")  # never into the full study's folder
        layers.append(_anchored(own, here if file.parent == PIPELINE / "presets" else file.parent))
        results = own.get("results", results)
    layers.append(_anchored(_with_nulls(dict(overrides or {})), here))
    return _study_of(layers, defaults)


def with_defaults(study: Study, others: dict[str, Any]) -> Study:
    """What the same files and options would mean under other defaults."""
    layers, defaults = study._sources
    return _study_of(layers, _merged(defaults, others))


def _study_of(layers: list[dict[str, Any]], defaults: dict[str, Any]) -> Study:
    sources, (layers, defaults) = (layers, defaults), copy.deepcopy((layers, defaults))
    given = reduce(_merged, layers)
    if given.get("axes") and not given.get("experiments"):
        defaults = _merged(defaults, _AXES_ALONE)
    settings = reduce(_merged, layers, defaults)
    _complete_training(settings, defaults, given)
    if settings["mirror"] is None and os.environ.get("BIASDIAL_MIRROR"):
        settings["mirror"] = str(Path(os.environ["BIASDIAL_MIRROR"]).resolve())
    try:
        study = Study.model_validate(settings)
        study = with_axes(study) if study.axes else study
    except ValidationError as error:
        raise _explain(error) from error
    if study.axes:
        study._sources = sources
    return study


def with_overrides(settings: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """For a study file that is to hold both. The overrides' paths start from the working folder."""
    return dict(_merged(settings, _anchored(_with_nulls(dict(overrides)), Path.cwd())))


def _complete_training(settings: dict[str, Any], defaults: dict[str, Any], given: dict[str, Any]) -> None:
    """Fill in each partial set of training settings. For a dose, all that the user gave outranks every default."""
    for_doses = _merged(defaults["training"], defaults["dosing"]["training"])
    own_dosing = given.get("dosing") if isinstance(given.get("dosing"), dict) else {}
    for_doses = reduce(_merged, [given.get("training"), (own_dosing or {}).get("training")], for_doses)
    if isinstance(settings["dosing"], dict):
        settings["dosing"] = settings["dosing"] | {"training": for_doses}
    models = settings["catalog"].get("models") if isinstance(settings["catalog"], dict) else None
    for model in (each for each in models.values() if isinstance(each, dict)) if isinstance(models, dict) else []:
        own, own_for_doses = model.pop("training", None), model.pop("dose_training", None)
        if own:
            model["training"] = _merged(settings["training"], own)
        if own_for_doses or (own and settings["axes"]):
            model["dose_training"] = reduce(_merged, [own, own_for_doses], for_doses)


def _with_nulls(value: Any) -> Any:
    """Snakemake passes `--config` values as text."""
    if isinstance(value, Mapping):
        return {key: _with_nulls(item) for key, item in value.items()}
    return None if value in ("null", "None") else value


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    def absolute(value: Any) -> Any:
        is_path = isinstance(value, str | int) and value != ""
        return str((folder / Path(str(value)).expanduser()).resolve()) if is_path else value

    def anchor(section: Any, *keys: str) -> None:
        if isinstance(section, dict):
            section.update({key: absolute(section[key]) for key in keys if key in section})

    anchor(settings, "results", "mirror")
    anchor(settings.get("dosing"), *PATH_KEYS)
    catalog = settings.get("catalog")
    for entries in catalog.values() if isinstance(catalog, dict) else []:
        for entry in entries.values() if isinstance(entries, dict) else []:
            anchor(entry, *PATH_KEYS)
            if isinstance(entry, dict) and (folder / str(entry.get("dataset"))).is_dir():
                anchor(entry, "dataset")
            if isinstance(entry, dict) and isinstance(given := entry.get("checkpoints"), dict):
                entry["checkpoints"] = {model: list(map(absolute, as_list(given[model]))) for model in given}
    return settings


def _merged(base: Any, over: Any, keys: tuple[str, ...] = ()) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return base if over is None and isinstance(base, dict) and len(keys) < 3 else over  # an empty section
    if len(keys) == 3 and keys[0] == "catalog":
        defining = _DEFINING_KEYS.get(keys[1], ())
        if any(key in over and over[key] != base.get(key) for key in defining):
            return over
    if keys[-1:] == ("cells",):  # a cell left out gives nothing, whatever an older entry of that name took
        return over
    return base | {key: _merged(base.get(key), value, (*keys, key)) for key, value in over.items()}


def _explain(error: ValidationError) -> UserError:
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    keys, section = _walk(problem["loc"])
    if problem["type"] == "extra_forbidden":
        where = f"key in {'.'.join(keys[:-1])}:" if len(keys) > 1 else "setting"
        return unknown(where, keys[-1], section.model_fields)
    if problem["type"] == "missing":
        return UserError(f"The setting {'.'.join(keys)} is missing. Add it.")
    # A setting that has several forms fails once for each.
    messages = [p["msg"] for p in problems if _walk(p["loc"])[0] == keys]
    remedy = ", or ".join(dict.fromkeys(message.replace("Input should ", "") for message in messages))
    if problem["type"] == "value_error":
        return UserError(f"In the setting {'.'.join(keys)}, {remedy.removeprefix('Value error, ')}.")
    remedy = remedy if remedy[0].isupper() else f"It should {remedy.split(' or instance of')[0]}"
    return UserError(f"The setting {'.'.join(keys)} cannot be {problem['input']!r}. {remedy}.")


def _walk(location: Sequence[str | int]) -> tuple[list[str], type[BaseModel]]:
    """The keys in an error's location, less pydantic's own labels, and the section that holds the last."""
    keys: list[str] = []
    section: type[BaseModel] = Study
    current: Any = Study
    for part in map(str, location):
        if typing.get_origin(current) is dict:
            current = typing.get_args(current)[1]
        elif inner := [kind for kind in (current, *typing.get_args(current)) if hasattr(kind, "model_fields")]:
            section = inner[0]
            current = section.model_fields[part].annotation if part in section.model_fields else None
        else:
            break
        keys.append(part)
    return keys, section
