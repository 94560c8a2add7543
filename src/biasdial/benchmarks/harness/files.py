"""Where the files of harness tasks are, and whether they have changed. Light enough for the plan to import."""

import contextlib
import glob
from collections.abc import Iterable, Iterator
from importlib import metadata, util
from pathlib import Path
from typing import Any

import yaml

from biasdial.messages.errors import UserError
from biasdial.store.files import Json, file_hash

Config = dict[str, Any]  # of a task or a group, as its YAML gives it

BUILDERS = {"json", "csv", "parquet", "arrow", "text"}  # the values of dataset_path that read data_files


def search_places(yaml_path: Path, folder: Path) -> list[Path]:
    """Where a relative path may start. The harness starts from the working folder, which is often the last."""
    return list(dict.fromkeys([yaml_path.parent, folder, folder.parent]))


def with_absolute_paths(config: Config, places: list[Path]) -> tuple[Config, list[Path]]:
    """The task with its local data found wherever the working folder is, and that data's files and folders."""
    found: list[Path] = []

    def located(name: Any, starts: list[Path]) -> Any:
        if isinstance(name, dict):
            return {split: located(files, starts) for split, files in name.items()}
        if isinstance(name, list):
            return [located(file, starts) for file in name]
        if "://" in str(name):
            return name
        for start in starts:
            pattern = str(Path(glob.escape(str(start))) / Path(str(name)).expanduser())
            if matches := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
                found.extend(Path(match).resolve() for match in matches)
                return pattern
        raise UserError(
            f"The task {config['task']} reads {name}, which is not there. Correct the path: "
            f"a relative one starts from {' or '.join(map(str, starts))}."
        )

    source, options = str(config.get("dataset_path") or ""), dict(config.get("dataset_kwargs") or {})
    if source in BUILDERS:
        if directory := options.pop("data_dir", None):
            located(directory, places)
            places = [found.pop()]
            if not options.get("data_files"):
                return config | {"dataset_kwargs": options | {"data_dir": str(places[0])}}, places
        if not options.get("data_files"):  # the library would take whatever lies in the working folder
            raise UserError(f"The task {config['task']} names no data. Add data_files to its dataset_kwargs.")
        return config | {"dataset_kwargs": options | {"data_files": located(options["data_files"], places)}}, found
    for directory in (place / Path(source).expanduser() for place in places):
        if source and directory.is_dir():
            return config | {"dataset_path": str(directory.resolve())}, [directory.resolve()]
    return config, []


def yaml_files(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.glob("**/*.yaml")) if "/." not in f"/{path.relative_to(folder)}")


def files_outside(folder: Path) -> list[Path]:
    """The data, included files and modules that the folder's tasks read from elsewhere. A key must cover them too."""
    folder = folder.resolve()
    found: list[Path] = []
    for path in yaml_files(folder):
        # Reading the task reports what is wrong with it.
        with contextlib.suppress(OSError, yaml.YAMLError, AttributeError, TypeError, RecursionError):
            for config in _with_members({"task": "", "dataset_path": "json"} | _included(path, found)):
                with contextlib.suppress(UserError):
                    found += with_absolute_paths(config, search_places(path, folder))[1]
    return [path for path in dict.fromkeys(found) if path.exists() and not path.is_relative_to(folder)]


def installed(task_files: Iterable[Path]) -> Json:
    """The harness's version, and those of its own files that these draw on. A git checkout changes only the files."""
    found: list[Path] = []
    for path in set(task_files):
        _included(path, found)
    root = _harness_folder()
    own = sorted({path for path in found if root and path.is_relative_to(root) and path.exists()})
    files = {path.relative_to(str(root)).as_posix(): file_hash(path) for path in own}
    return {"version": metadata.version("lm_eval"), "files": files}


def is_outdated(made_with: Json | None) -> bool:
    """Whether items that were read with that harness may differ now. With none installed, they stand."""
    if not (root := _harness_folder()):
        return False
    if not made_with or made_with["version"] != metadata.version("lm_eval"):
        return True
    return any(not (root / name).exists() or file_hash(root / name) != was for name, was in made_with["files"].items())


def _harness_folder() -> Path | None:
    spec = util.find_spec("lm_eval")  # which does not import it
    return Path(spec.origin).resolve().parent if spec and spec.origin else None


def _included(path: Path, found: list[Path]) -> Config:
    """A file's settings over those that it includes. Adds every file that they come from to `found`."""

    class Loader(yaml.SafeLoader):
        def note_module(self, node: yaml.Node) -> None:
            found.append(path.parent / f"{node.value.rpartition('.')[0].replace('.', '/')}.py")

    path = path.resolve()
    found.append(path)
    Loader.add_constructor("!function", Loader.note_module)
    config = yaml.load(path.read_bytes(), Loader)
    includes, merged = config.pop("include", []), {}
    for name in [includes] if isinstance(includes, str) else includes:
        merged.update(_included(path.parent / name, found))
    return {**merged, **config}


def _with_members(config: Config) -> Iterator[Config]:
    """A group's entries may name data of their own."""
    yield config
    for member in config["task"] if isinstance(config["task"], list) else []:
        if isinstance(member, dict):
            yield from _with_members(config | {"task": ""} | member)
