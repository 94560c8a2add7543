"""Finding a harness task, refusing what biasdial cannot run, and having the harness build its requests."""

import contextlib
import difflib
import io
import logging
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from lm_eval.api.task import ConfigurableTask
from lm_eval.config.group import GroupConfig
from lm_eval.defaults import DEFAULT_OTHER_SEED, DEFAULT_RANDOM_SEED
from lm_eval.models.utils import normalize_gen_kwargs
from lm_eval.tasks import TaskManager
from lm_eval.tasks._yaml_loader import load_yaml

from biasdial.benchmarks.harness.files import Config, search_places, with_absolute_paths, yaml_files
from biasdial.data.formats import quiet_datasets
from biasdial.messages.errors import UserError, first_line, some

log = logging.getLogger(__name__)

_GROUP_KEYS = {field.name for field in fields(GroupConfig)}
# Greedy decoding ignores the last four.
_GREEDY_SETTINGS = {"until", "max_gen_toks", "do_sample", "temperature", "top_p", "top_k", "min_p"}
_NO_CHANGE = {"num_beams": 1, "repetition_penalty": 1.0}


@dataclass(frozen=True)
class Definition:
    """One task, with what its groups override."""

    config: Config
    yaml_path: Path
    groups: tuple[Path, ...] = ()  # the files of those groups

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.yaml_path, *self.groups)


@contextlib.contextmanager
def harness_at_work(failure: str, remedy: str, pass_on_warnings: bool = True) -> Iterator[None]:
    """Keeps standard output for results, says each of the harness's warnings once, and words its errors."""
    warned: Counter[str] = Counter()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warned[record.getMessage().strip().partition("\n")[0][:300]] += 1

    theirs = logging.getLogger("lm_eval")
    before = theirs.handlers, theirs.propagate, sys.dont_write_bytecode
    # Bytecode written beside a task's module would change the folder's key.
    theirs.handlers, theirs.propagate, sys.dont_write_bytecode = [Collector(logging.WARNING)], False, True
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except UserError:
        raise
    except Exception as error:  # a task is the user's code and templates, so it can raise anything
        cause = f"{type(error).__name__}: {first_line(error.__cause__ or error).rstrip('.')}"
        raise UserError(f"{failure} ({cause}). {remedy}") from error
    finally:
        theirs.handlers, theirs.propagate, sys.dont_write_bytecode = before
    for message, count in warned.items() if pass_on_warnings else ():
        log.warning("The harness warns%s: %s", f" {count:,} times" if count > 1 else "", message)


def find_tasks(name: str, folder: Path | None) -> dict[str, Definition]:
    """A task, or those of a group or tag. None of their code is imported until all have been found safe."""
    with harness_at_work(f"The harness cannot load the task {name}", "Check its YAML and the modules that it names."):
        own = TaskManager(include_path=folder, include_defaults=False).task_index if folder else {}
        # A folder's broken file must not pass for the built-in task of the same name.
        if name not in (known := own if folder else _built_in()):
            raise _unknown(name, known, folder)
        for definition in _members(name, {}, own, with_code=False):
            _refuse_unsupported(definition.config)
        tasks = {found.config["task"]: found for found in _members(name, {}, own, with_code=True)}
    if not tasks:
        raise UserError(f"The group {name} holds no task. List them under its key `task`.")
    return tasks


@cache
def _built_in() -> Mapping[str, Any]:
    """Takes seconds, since the harness has thousands of files."""
    return dict(TaskManager().task_index)


def _members(name: str, overrides: Config, own: Mapping[str, Any], with_code: bool) -> Iterator[Definition]:
    """As the harness expands groups and tags, which it cannot do without fetching each task's data."""

    def of_group(group: str, config: Config, outer: Config, path: Path) -> Iterator[Definition]:
        shared = {key: value for key, value in config.items() if key not in _GROUP_KEYS} | outer
        for listed in config.get("task") or []:
            member = {"task": listed} if isinstance(listed, str) else listed
            title = member.get("group") or member["task"]
            settings = shared | {key: value for key, value in member.items() if key not in ("group", "task")}
            if title in own or title in _built_in():
                yield from _members(title, settings, own, with_code)
            elif "group" in member:
                yield from of_group(f"{group}::{title}", member, shared, path)
            elif isinstance(listed, str):
                raise UserError(f"The group {group} lists {title}, which is no task. Correct it in {path}.")
            else:
                yield Definition(settings | {"task": f"{group}::{title}"}, path)

    entry = own.get(name) or _built_in()[name]
    if entry.yaml_path is None:  # a tag
        for task in sorted(entry.tags):
            yield from _members(task, overrides, own, with_code)
        return
    config = load_yaml(entry.yaml_path, resolve_func=with_code)
    if "group" in config and "class" not in config:
        for member in of_group(name, config, overrides, entry.yaml_path):
            yield replace(member, groups=(*member.groups, entry.yaml_path))
    else:
        yield Definition(config | overrides, entry.yaml_path)


def _unknown(name: str, known: Mapping[str, Any], folder: Path | None) -> UserError:
    near = difflib.get_close_matches(name.lower(), known, n=5, cutoff=0.6)
    hint = f" Did you mean {', '.join(near)}?" if near else ""
    if folder is None:
        remedy = "`lm-eval ls tasks` lists them. For a task of your own, give its folder as --data, or as `path`."
        return UserError(f"The harness has no task {name!r}.{hint} {remedy}")
    for path in yaml_files(folder):  # the harness passes over these in silence
        try:
            load_yaml(path, resolve_func=False)
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            return UserError(f"{folder} defines no task {name!r}, and {path} cannot be read ({cause}). Correct it.")
    defined = f"It defines {some(sorted(known), 20)}" if known else "A task is a file that ends in .yaml"
    return UserError(f"{folder} defines no task {name!r}.{hint} {defined}. For a built-in task, give no folder.")


def _refuse_unsupported(config: Config) -> None:
    reason, remedy = None, "Run it with the harness itself."
    if config.get("unsafe_code"):
        reason = "executes code that the model writes"
    elif "class" in config:
        reason = "is a Python class, which cannot judge answers without fetching its data"
    elif config.get("doc_to_image") or config.get("doc_to_audio"):
        reason = "has images or sound"
    elif config.get("output_type", "generate_until") == "generate_until":
        settings = normalize_gen_kwargs(config.get("generation_kwargs") or {})
        others = [
            key for key, value in settings.items() if key not in _GREEDY_SETTINGS and value != _NO_CHANGE.get(key)
        ]
        if settings["do_sample"] or others:
            reason = f"generates with {', '.join(others) or 'sampling'}, and the bridge decodes greedily"
            remedy = "Include it in a task of your own whose generation_kwargs have only until and max_gen_toks."
    if reason:
        raise UserError(f"The task {config['task']} {reason}, so biasdial does not run it. {remedy}")


def configured(config: Config, kind: Any = ConfigurableTask) -> Any:
    return kind(config={key: value for key, value in config.items() if key not in ("tag", "group", "task_list")})


def build_requests(definition: Definition, folder: Path | None) -> Any:
    """The harness's task, with its data fetched and its `instances` built."""
    config, name = definition.config, definition.config["task"]
    local: list[Path] = []
    if folder and not config.get("custom_dataset"):
        config, local = with_absolute_paths(config, search_places(definition.yaml_path, folder))
    if callable(config.get("process_docs")):
        config = config | {"process_docs": cache(config["process_docs"])}  # once a split, as the library's cache has it

    class Fetching(ConfigurableTask):
        def download(self, options: Config | None = None) -> None:
            failure = f"Cannot load the data of the task {name}, {some(local) or self.DATASET_PATH}"
            remedy = (
                "Check the files." if local else "Check the network, or give a copy as data_files in your own task."
            )
            with harness_at_work(failure, remedy):
                super().download((options or {}) | {"cache_dir": scratch} if local else options)

    failure = f"The harness cannot build the requests of the task {name}"
    with _uncached() as scratch, harness_at_work(failure, "Check its YAML against the data's fields."):
        task = configured(config, Fetching)
        task.set_fewshot_seed(DEFAULT_OTHER_SEED)
        with contextlib.redirect_stderr(io.StringIO()):  # its progress bar has no switch
            task.build_all_requests()
    return task


def seed_as_the_harness() -> None:
    """For tasks that shuffle their options."""
    random.seed(DEFAULT_RANDOM_SEED)
    np.random.seed(DEFAULT_OTHER_SEED)


@contextlib.contextmanager
def _uncached() -> Iterator[str]:
    """The library's cache knows a file by its time and a function by its name, so it can miss an edit."""
    was_caching = datasets.is_caching_enabled()
    datasets.disable_caching()
    try:
        with quiet_datasets(), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield scratch
    finally:
        if was_caching:
            datasets.enable_caching()
