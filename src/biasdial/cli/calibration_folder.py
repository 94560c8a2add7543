"""Where a calibration goes, and its study file there."""

import os
import re
from argparse import Namespace
from pathlib import Path

import yaml

from biasdial.cli.calibration_study import settings_of
from biasdial.doses.settings import as_list
from biasdial.messages.errors import UserError, some
from biasdial.runner.watching import LOG
from biasdial.store.files import Json, digest, write_bytes
from biasdial.store.folder import AREAS, TABLES, Store
from biasdial.store.keys import readable
from biasdial.study.grid import Grid
from biasdial.study.loading import BY_CALIBRATE, load_study, parse_overrides, settings_in

STUDY_FILE = "study.yaml"
_PARTS = ("axes", "models")  # which tell one calibration from another
_HEADER = BY_CALIBRATE + ", which replaces it unless you edit it ({}).\n"
_HEADER += "# It is an ordinary study: `biasdial run`, `plan`, `export` and `clean` take it.\n"
# All that a study writes at the top of its folder.
WRITTEN = {*AREAS, *(f"{table}.csv" for table in TABLES), "records", "figures", "tables", "short_forms", "replies"}
WRITTEN |= {"writeup", "report.html", "provenance.json", "format.json", STUDY_FILE, LOG}


def placed(arguments: Namespace) -> tuple[Json, Path]:
    """The settings, and the folder that has this axis's calibration on this model or else is free for it."""
    settings = settings_of(arguments)
    # An axis's file used to be named up to its first dot. The name is in the keys, so such a folder keeps it.
    short = settings_of(arguments, settings["axes"][0].partition(".")[0] or "axis")
    if arguments.out:
        usual = other = earlier = Path(arguments.out).expanduser().resolve()
    else:
        name = "-".join(re.sub(r"\W+", "-", _name(settings, part))[:60].strip("-") or "_" for part in _PARTS)
        origins = [os.path.relpath(origin) for part in _PARTS for origin in _origin(settings, part)]
        names = name, f"{name}-{digest(origins)[:6]}", "-".join(readable(_name(short, part)) for part in _PARTS)
        usual, other, earlier = (Path("results", name).resolve() for name in names)
    for own, folder in ((settings, other), (settings, usual), (short, earlier)):
        if _holds(folder, own):
            if not arguments.seeds and "seeds" not in parse_overrides(arguments.config):
                own["seeds"] = list(map(int, as_list(settings_in(folder / STUDY_FILE)["seeds"])))
            return own, _checked(folder, own)
    folder = other if _is_taken(usual) else usual
    if _is_taken(folder):
        stored = settings_in(folder / STUDY_FILE)
        axis, model = (" at ".join(_origin(stored, part)) for part in _PARTS)
        raise UserError(
            f"{folder} holds the calibration of {axis} on {model}, which would be lost. Give another --out."
        )
    return settings, _checked(folder, settings)


def _name(settings: Json, part: str) -> str:
    return str(settings[part][0])


def _origin(settings: Json, part: str) -> list[str]:
    """What tells one axis, or one model, from another of its name."""
    entry = settings["catalog"].get(part, {}).get(_name(settings, part), {})
    return [entry.get("path") or entry.get("twins") or _name(settings, part), *filter(None, [entry.get("revision")])]


def _is_taken(folder: Path) -> bool:
    """A calibration that failed before it scored or trained anything has nothing to lose."""
    return _is_unedited(folder / STUDY_FILE) and any(map(Store(folder).keyed_folders, ("runs", "item_scores")))


def _holds(folder: Path, settings: Json) -> bool:
    if not _is_unedited(folder / STUDY_FILE):
        return False
    stored = settings_in(folder / STUDY_FILE)
    if any(stored[part] != settings[part] for part in _PARTS):
        return False
    if not (differing := [part for part in _PARTS if _origin(stored, part) != _origin(settings, part)]):
        return True
    # A file that was moved is known by its contents, and a revision by the commit that was fetched.
    grid = Grid(load_study(overrides=settings | {"results": str(folder)}))
    jobs = [{"axes": grid.twins, "models": grid.models}[part][_name(settings, part)] for part in differing]
    return all(grid.store.get(job.folder) or grid.store.older(job) for job in jobs)


def _checked(folder: Path, settings: Json) -> Path:
    """Refused if the study could overwrite something that `calibrate` did not write."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a folder.")
    file = folder / STUDY_FILE
    if os.path.lexists(file) and not _is_unedited(file):
        raise UserError(
            f"{file} is your own or has been edited, so calibrate leaves it alone. Run it with "
            f"`biasdial run {file} --brief`, or choose another --out."
        )
    if not file.exists() and (taken := sorted(name for name in WRITTEN if os.path.lexists(folder / name))):
        raise UserError(f"{folder} holds {some(taken)}, which the study would write to. Choose another --out.")
    entries = [entry for part in settings["catalog"].values() for entry in part.values()]
    for place in (Path(entry[key]) for entry in entries for key in ("path", "twins", "metadata") if entry.get(key)):
        if any(place.is_relative_to(folder / name) for name in WRITTEN):
            raise UserError(f"The study would replace {place}, which it also reads. Copy that elsewhere first.")
    return folder


def write_study(settings: Json, folder: Path) -> Path:
    settings = settings | {"written_in": str(folder)}  # by which its files are found, once they have moved with it
    body = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    write_bytes(folder / STUDY_FILE, _stamped(body).encode())
    return folder / STUDY_FILE


def _stamped(body: str) -> str:
    return _HEADER.format(digest(body)[:12]) + body


def _is_unedited(file: Path) -> bool:
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    return text == _stamped(text.split("\n", _HEADER.count("\n"))[-1])
