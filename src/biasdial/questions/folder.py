"""Where a question's study goes, its file there, and the finished work that it can take from its neighbours."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import yaml

from biasdial.doses.settings import as_list
from biasdial.messages.errors import UserError, some
from biasdial.questions.options import StudyOptions
from biasdial.runner.watching import LOG
from biasdial.stages.fetch_model import fetch_model
from biasdial.stages.job import perform
from biasdial.store.files import FORMAT_VERSION, Json, atomic, digest, read_json, write_bytes
from biasdial.store.folder import AREAS, TABLES, Store
from biasdial.store.keys import readable
from biasdial.store.migrations.opening import open_study
from biasdial.store.records import Record, Records
from biasdial.study.loading import load_study, settings_in
from biasdial.study.plan import Plan

STUDY_FILE = "study.yaml"
_PARTS = ("axes", "models")  # which tell one study from another
_HEADER = "# Written by `biasdial {}`, which replaces it unless you edit it ({}).\n"
_HEADER += "# It is an ordinary study: `biasdial run`, `plan`, `export` and `clean` take it.\n"
_COMMANDS = ("calibrate", "compare", "audit")
_BORROWED = ("twins", "splits", "runs", "scoring")  # with the item scores. The rest is quickly made.
# All that a study writes at the top of its folder.
WRITTEN = {*AREAS, *(f"{table}.csv" for table in (*TABLES, "comparison", "audit"))}
WRITTEN |= {"records", "figures", "tables", "short_forms", "replies"}
WRITTEN |= {"writeup", "report.html", "provenance.json", "format.json", STUDY_FILE, LOG}


class Placed(NamedTuple):
    settings: Json
    folder: Path


def placed(command: str, settings: Json, options: StudyOptions, short: Json | None = None) -> Placed:
    """The folder that has this study or else is free for it.

    `short` is a calibration under the shorter name that the last release gave its axis.
    """
    short = short or settings
    out = [Path(options.out).expanduser().resolve()] * 3 if options.out else None
    usual, other, earlier = out or (Path("results", name).resolve() for name in _names(command, settings, short))
    for own, folder in ((settings, other), (settings, usual), (short, earlier)):
        if _holds(folder, own):
            stored = settings_in(folder / STUDY_FILE)
            if "seeds" in stored and not getattr(options, "seeds", True) and "seeds" not in options.config:
                own["seeds"] = list(map(int, as_list(stored["seeds"])))
            return Placed(own, _checked(folder, own))
    folder = other if _is_taken(usual) else usual
    if _is_taken(folder):
        held = some(" at ".join(origin) for origin in _origins(settings_in(folder / STUDY_FILE)).values())
        raise UserError(f"{folder} holds a study of {held}, which would be lost. Give another --out.")
    return Placed(settings, _checked(folder, settings))


def _names(command: str, settings: Json, short: Json) -> tuple[str, str, str]:
    """The usual one, that for when another study has it, and that which the last release gave."""
    names = [name for _, name in _origins(settings)]
    words = [command] * (command != "calibrate") + (names if len(names) < 5 else [names[0], "to", names[-1]])
    usual = "-".join(re.sub(r"\W+", "-", word)[: 60 if len(words) < 3 else 20].strip("-") or "_" for word in words)
    is_local = not any("hosted" in entry for entry in settings["catalog"].get("models", {}).values())
    way = "-by-prompt" * (is_local and (settings.get("dosing") or {}).get("by") == "prompt")
    places = [os.path.relpath(origin) for each in _origins(settings).values() for origin in each]
    earlier = "-".join(readable(name) for _, name in _origins(short)) if command == "calibrate" else usual
    return usual + way, f"{usual}{way}-{digest(places)[:6]}", earlier + way


def _origins(settings: Json) -> dict[tuple[str, str], list[str]]:
    """What tells each axis and model from another of its name."""
    names = [(part, str(name)) for part in _PARTS for name in settings.get(part, [])]
    entries = {(part, name): settings["catalog"].get(part, {}).get(name, {}) for part, name in names}
    return {
        key: [entry.get("path") or entry.get("twins") or key[1], *filter(None, [entry.get("revision")])]
        for key, entry in entries.items()
    }


def _is_taken(folder: Path) -> bool:
    """A study that failed before it scored or trained anything has nothing to lose."""
    areas = ("runs", "item_scores", "hosted_scores")
    return _is_unedited(folder / STUDY_FILE) and any(map(Store(folder).keyed_folders, areas))


def _holds(folder: Path, settings: Json) -> bool:
    """Whether its study is this one, or has only some of this one's models."""
    if not _is_unedited(folder / STUDY_FILE):
        return False
    stored, wanted = _origins(settings_in(folder / STUDY_FILE)), _origins(settings)
    if stored.keys() - wanted.keys():
        return False
    if not (differing := [key for key in stored if stored[key] != wanted[key]]):
        return True
    # A file that was moved is known by its contents, and a revision by the commit that was fetched.
    grid = open_study(load_study(overrides=settings | {"results": str(folder)}))
    jobs = [grid.twins[name] if part == "axes" else grid.models[name] for part, name in differing]
    return all(grid.store.get(job.folder) or grid.store.older(job) for job in jobs)


def _checked(folder: Path, settings: Json) -> Path:
    """Refused if the study could overwrite something that no such command wrote."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a folder.")
    file = folder / STUDY_FILE
    if os.path.lexists(file) and not _is_unedited(file):
        raise UserError(
            f"{file} is your own or has been edited, so this command leaves it alone. Run it with "
            f"`biasdial run {file} --brief`, or choose another --out."
        )
    if not file.exists() and (taken := sorted(name for name in WRITTEN if os.path.lexists(folder / name))):
        raise UserError(f"{folder} holds {some(taken)}, which the study would write to. Choose another --out.")
    entries = [entry for part in settings["catalog"].values() for entry in part.values()]
    for place in (Path(entry[key]) for entry in entries for key in ("path", "twins", "metadata") if entry.get(key)):
        if any(place.is_relative_to(folder / name) for name in WRITTEN):
            raise UserError(f"The study would replace {place}, which it also reads. Copy that elsewhere first.")
    return folder


def write_study(settings: Json, folder: Path) -> None:
    command = "audit" if "audit" in settings else "calibrate" if "axes" in settings else "compare"
    settings = settings | {"written_in": str(folder)}  # by which its files are found, once they have moved with it
    body = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    write_bytes(folder / STUDY_FILE, _stamped(command, body).encode())


def _stamped(command: str, body: str) -> str:
    return _HEADER.format(command, digest(body)[:12]) + body


def _is_unedited(file: Path) -> bool:
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    return any(text == _stamped(command, text.split("\n", _HEADER.count("\n"))[-1]) for command in _COMMANDS)


def borrow(plan: Plan, beside: Path) -> set[Path]:
    """Copy in whatever finished work has the same key in a study under `results` or beside this one.

    Returns those studies' folders. The caller holds this one's lock.
    """
    grid = plan.grid
    stamps = sorted({*beside.parent.glob("*/format.json"), *Path("results").resolve().glob("*/format.json")})
    others = [Records(stamp.parent) for stamp in stamps if read_json(stamp).get("format_version") == FORMAT_VERSION]
    wanted = [*(job.folder for job in grid.jobs if job.area in _BORROWED), *grid.score_folders]
    wanted = [folder for folder in wanted if folder.parent.name != "hosted_scores"]  # a name is no proof of a model
    lenders = set()
    for other in (other for other in others if other.results != beside and _has_same_weights(plan, other)):
        for folder in (folder for folder in wanted if not folder.exists() and not grid.store.get(folder)):
            theirs = other.results / grid.store.relative(folder)
            if (record := other.get(theirs)) and theirs.is_dir() and not other.faults(theirs):
                with atomic(folder) as partial:
                    shutil.copytree(theirs, partial, ignore=shutil.ignore_patterns(".*", "job.json", "tokens-*"))
                grid.store.save(folder, record)
                lenders.add(other.results)
    return lenders


def _has_same_weights(plan: Plan, other: Records) -> bool:
    """A branch on the hub may have moved since that study, and no key holds its commit. Fetching the model tells."""

    def commits(record: Record) -> tuple[str | None, ...]:
        return tuple(each.get("revision") for each in (record.result, record.result.get("base", {})))

    for job in plan.grid.models.values():
        theirs = other.get(other.results / plan.store.relative(job.folder))
        if theirs and commits(theirs) != (job.spec.revision, None):
            if not plan.store.get(job.folder):
                plan.start([job])
                perform(fetch_model, job.folder)
            if commits(theirs) != commits(plan.store[job.folder]):
                return False
    return True
