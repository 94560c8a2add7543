"""Checks on arguments that several subcommands share."""

import tempfile
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError
from biasdial.study.loading import load_study
from biasdial.study.naming import model_named

if TYPE_CHECKING:
    from biasdial.models.kinds.local import LocalModel


def data_file(location: str | Path | None, arguments: Namespace) -> DataFile:
    reading = {"columns": arguments.columns, "encoding": arguments.encoding, "metadata": arguments.metadata}
    if isinstance(location, str) and location.startswith("hf:"):
        name, _, split = location.removeprefix("hf:").partition(":")
        return DataFile(dataset=name, split=split or None, **reading)
    return DataFile(path=location, **reading)


def open_model(arguments: Namespace) -> "LocalModel":
    """The same model that a study would take by that name."""
    name, entry = model_named(arguments.model, arguments.revision)
    model = load_study(overrides={"catalog": {"models": {name: entry}}}).catalog.models[name]

    from biasdial.models.load.hub import fetch
    from biasdial.models.load.opening import load_model  # only now, since it imports torch

    options = {name: getattr(arguments, name) for name in ("device", "dtype", "trust_remote_code")}
    if not model.untrained:
        return load_model(str(model.path or model.hub), revision=model.revision, **options)
    with tempfile.TemporaryDirectory() as scratch:
        fetch(model.hub, model.revision, model.path, model.untrained, arguments.trust_remote_code, Path(scratch, name))
        return load_model(Path(scratch, name), **options)


def output_path(name: str, *inputs: str | None) -> Path:
    """Checked before the work is done, so that a mistake here costs nothing."""
    path = Path(name)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write, such as {path / 'items.csv'}.")
    if path.exists() and any(other and Path(other).exists() and path.samefile(other) for other in inputs):
        raise UserError(f"Writing {path} would replace an input. Choose another name.")
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not an ordinary file. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
