"""One stage's work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biasdial.store.folder import AREAS
from biasdial.store.keys import Entry


@dataclass(eq=False, kw_only=True)
class Job(Entry):
    """Each stage has a rule, a script and a module of its name."""

    spec: Any  # the stage's own kind; None for stored work that no code can do again
    needs: Sequence["Job"] = ()
    waits_for: list["Job"] = field(default_factory=list)  # these come first too, but decide no result
    reads: list[Path] = field(default_factory=list)  # of the tables and the report, whose folders have no key

    @property
    def stage(self) -> str:
        return AREAS[self.area]

    @property
    def label(self) -> str:
        return " ".join([self.stage, *(name for name in self.names if name != self.stage)])
