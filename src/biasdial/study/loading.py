"""From config.yaml, a user's files and command-line settings to one validated study."""

import copy
import os
import re
import typing
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from biasdial.data.yaml_text import BACKSLASHES, parse_yaml, read_yaml
from biasdial.doses.settings import as_list
from biasdial.messages.errors import UserError, unknown
from biasdial.store.migrations.format2.study_file import earlier_places
from biasdial.study.axes import with_axes
from biasdial.study.schema import PATH_KEYS, Study

PACKAGE = Path(__file__).resolve().parents[1]
# The Snakefile and what goes with it: inside the package once installed, else at the top of the checkout.
PIPELINE = PACKAGE / "pipeline" if (PACKAGE / "pipeline").is_dir() else PACKAGE.parents[1]
PRESETS = {path.stem: path for path in sorted((PIPELINE / "presets").glob("*.yaml"))}
MOST_BYTES = 10_000_000  # of a study file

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
    settings, _ = read_yaml(path, "study file", MOST_BYTES)
    if not isinstance(settings, dict):  # an empty file is far more often an unsaved one than a wish for the full study
        raise UserError(f"{path} holds no settings. Write them as `key: value`, one to a line.")
    return settings


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE words. A list or a mapping is YAML, and any other value is the text as it stands."""
    overrides: dict[str, Any] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not (key and equals):
            raise UserError(f"Cannot read --config {word}. Write each setting as KEY=VALUE.")
        text = text.strip("'\"")  # as Snakemake does, which adds quotes when it passes a value on
        is_yaml = re.match(r"\s*([\[{]|- |\w+:\s)", text)
        value = parse_yaml(text, f"--config {key}", MOST_BYTES)[0] if is_yaml else text or None
        overrides = _merged(overrides, {key: value})
    return overrides


def load_study(files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> Study:
    """Paths in a user's file start from that file's folder; all others from the working folder."""
    here = Path.cwd()
    defaults = _anchored(read_settings(PIPELINE / "config.yaml"), here)
    layers: list[dict[str, Any]] = []
    for file in (file for file in map(Path.resolve, files) if file != PIPELINE / "config.yaml"):
        own_folder = {} if layers else {"results": f"results/{file.stem}"}  # never the full study's
        layers.append(settings_in(file, own_folder))
    layers.append(_anchored(_with_nulls(dict(overrides or {})), here))
    return _study_of(layers, defaults)


def settings_in(file: Path, defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """One file's, with each path leading to where the thing now lies."""
    settings = {**(defaults or {}), **read_settings(file)}
    written_in = [str(settings.pop("written_in"))] if "written_in" in settings else earlier_places(file)
    return _anchored(settings, Path.cwd() if file.parent == PIPELINE / "presets" else file.parent, written_in)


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
    """A `--config` value is text, and Snakemake's Python interface writes a null as None."""
    if isinstance(value, Mapping):
        return {key: _with_nulls(item) for key, item in value.items()}
    return None if value in ("null", "None") else value


def _anchored(settings: dict[str, Any], folder: Path, written_in: Sequence[str] = ()) -> dict[str, Any]:
    def absolute(value: Any) -> Any:
        if not isinstance(value, str | int) or value == "":
            return value
        if re.search(r"[\x00-\x1f\x85\u2028\u2029]", str(value)):  # "C:\new" holds a line break
            raise UserError(f"The path {value!r} holds a control character, since {BACKSLASHES}")
        path = Path(str(value)).expanduser()
        # What was moved or copied along with the study is read there. The rest is where it always was.
        moved = [(folder / os.path.relpath(path, place)).resolve() for place in written_in if path.is_absolute()]
        return str(next(filter(Path.exists, moved), (folder / path).resolve()))

    def anchor(section: Any, *keys: str) -> None:
        if isinstance(section, dict):
            section.update({key: absolute(section[key]) for key in keys if key in section})

    anchor(settings, "results", "mirror")
    anchor(settings.get("dosing"), *PATH_KEYS)
    catalog = settings.get("catalog")
    for entries in catalog.values() if isinstance(catalog, dict) else []:
        for entry in entries.values() if isinstance(entries, dict) else []:
            anchor(entry, *PATH_KEYS)
            if isinstance(entry, dict) and Path(absolute(str(entry.get("dataset")))).is_dir():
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
    given = re.sub(r"^'([-+.\d]+)'$", r"\1", repr(problem["input"]))  # a number arrives as text
    return UserError(f"The setting {'.'.join(keys)} cannot be {given}. {remedy}.")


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
