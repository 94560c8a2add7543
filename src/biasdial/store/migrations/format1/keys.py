"""Format 1's keys, which hashed the source code and every setting.

release.json has what they are worked out from: that release's defaults, and the hash and imports of each module.
"""

import re
from collections.abc import Container
from functools import cache
from pathlib import Path

from biasdial.store.files import Json, digest, read_json
from biasdial.store.keys import Entry, UserFiles

STAGES = {
    "downloads": None,
    "models": "fetch_model",
    "corpora": "read_corpus",
    "items": "read_items",
    "splits": "split",
    "runs": "fine_tune",
    "item_scores": "score",
    "hosted_scores": "ask_hosted",
}


@cache
def _release() -> Json:
    return read_json(Path(__file__).with_name("release.json"))


def readable(area: str, label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", label).strip("-")[:80] or str(STAGES[area])


class Keys(dict[Entry, str]):
    """Each entry's folder, under `results`."""

    def __init__(self, stems: Container[str]) -> None:
        self.stems = stems  # the folders that there are, less the half of their keys that hashed the code
        self.recipes: dict[str, str] = {}  # by folder

    def __missing__(self, entry: Entry) -> str:
        folders = [self._folder(entry, entry.files)]
        if entry.area == "models" and entry.files:
            # Every file in a model's folder counted. The first key is right if notes were added to it since.
            folders.append(self._folder(entry, [UserFiles(entry.files[0].path)]))
        return self.setdefault(entry, next((each for each in folders if each[:-8] in self.stems), folders[-1]))

    def _folder(self, entry: Entry, files: list[UserFiles]) -> str:
        label, needed = " ".join(entry.names), [self.recipes[self[need]] for need in entry.needs]
        recipe = digest([label, _settings(entry), [file.digest for file in files], needed])
        names = [(need.folder if need.is_older else Path(self[need])).name for need in entry.needs]
        key = recipe[:8] + digest([recipe, _code_hash(entry), names])[:8]
        folder = f"{entry.area}/{readable(entry.area, label)}-{key}"
        self.recipes[folder] = recipe
        return folder


def _settings(entry: Entry) -> Json:
    """Every setting, as format 1 listed them. One that it did not know stays in, so that nothing matches."""
    defaults, own = _release()["defaults"], dict(entry.settings)
    if entry.area in ("corpora", "items"):
        own["reading"] = {name: own.pop(name, default) for name, default in defaults["reading"].items()}
    if entry.area == "corpora":
        own["is_bug"] = own.pop("layout") != "text"
    if "cells" in own:
        own["cells"] = defaults["cells"] | own["cells"]
    if entry.area == "runs":
        own["training"] = defaults["training"] | own["training"]
    if entry.area == "item_scores" and "rules" not in own:
        return dict(defaults["generation"] | own)
    return dict(defaults.get(entry.area, {}) | own)


def _code_hash(entry: Entry) -> str:
    modules = _release()["modules"]
    hashes = {name: module.scoring_hash for name, module in entry.code.items()}
    waiting = [f"biasdial.stages.{STAGES[entry.area]}", *(name for m in entry.code.values() for name in m.imports)]
    if entry.area == "items":
        waiting.append(f"biasdial.benchmarks.{entry.settings['kind'].replace('-', '_')}")
    while waiting:
        if (name := waiting.pop()) in modules and name not in hashes:
            hashes[name], imports = modules[name]
            waiting += imports
    return digest(hashes)
