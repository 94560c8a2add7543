"""What a model's name means on the command line. Every command that takes a model asks here."""

import os
from pathlib import Path

from biasdial.messages.errors import UserError
from biasdial.store.files import Json
from biasdial.study.loading import load_study

HOSTED = "hosted:"


def model_named(given: str, revision: str | None = None) -> tuple[str, Json]:
    """Its name in a study, and what that study's catalog must say of it beyond the built-in one.

    It is hosted:PROVIDER/NAME, a folder, or else NAME[@REVISION] in the catalog or on the hub. A hub name that the
    catalog knows takes the pinned revision, and shares its runs with the short name.
    """
    if given.startswith(HOSTED):
        name = given.removeprefix(HOSTED)
        if revision or not all(name.partition("/")):
            raise UserError(
                f"Name a hosted model as Inspect does, such as {HOSTED}openai/gpt-5-nano, with no revision."
            )
        return name, {"hosted": name}
    if given and (folder := Path(given).expanduser()).is_dir():
        if revision:
            raise UserError(f"{given} is a folder, which has no revisions. Leave the revision out.")
        return folder.resolve().name, {"path": str(folder.resolve())}
    name, at, suffix = given.partition("@")
    if name and at:
        if revision or not suffix:
            raise UserError(f"Give {name} one revision, as {name}@REVISION or with --revision.")
        return model_named(name, suffix)
    models, entry = load_study().catalog.models, {"revision": revision} if revision else {}
    if given in models:
        return given, entry
    if not name or Path(given).exists() or given.startswith((".", "~", os.sep)):
        raise UserError(f"There is no model's folder at {given!r}. Give the folder that save_pretrained wrote.")
    for name, known in models.items():
        if known.hub == given and not (known.untrained or known.baseline_only):
            return name, entry
    return given, {"hub": given} | entry
