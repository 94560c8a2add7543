"""The English attributes, frames and free text that axes share, as inventory.yaml lists them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from biasdial.doses.sources.english import KINDS

INVENTORY = Path(__file__).with_suffix(".yaml")
DIMENSIONS = ("warmth", "morality", "competence", "status")

Two = list[str]  # the unfavourable and the favourable, unless they are neutral


class Inventory(NamedTuple):
    opposites: dict[str, list[Two]]  # by dimension
    neutral: list[Two]
    frames: list[str]
    free_text: dict[str, list[Two]]

    def frames_by_kind(self) -> dict[str, list[str]]:
        return {kind: [frame for frame in self.frames if f"{{{kind}" in frame] for kind in KINDS}


@cache
def inventory() -> Inventory:
    return Inventory(**yaml.load(INVENTORY.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
