"""One stage's work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from biasdial.store.folder import AREAS
from biasdial.store.keys import Entry

Spec = TypeVar("Spec", bound=BaseModel, covariant=True)


@dataclass(eq=False, kw_only=True)
class Job(Entry, Generic[Spec]):
    """Each stage has a rule, a script and a module of its name."""

    spec: Spec
    needs: Sequence["AnyJob"] = ()
    waits_for: list["AnyJob"] = field(default_factory=list)  # these come first too, but decide no result
    reads: list[Path] = field(default_factory=list)  # of the tables and the report, whose folders have no key
    irreplaceable: str | None = None  # for stored work that no code can do again: why, and the remedy

    @property
    def stage(self) -> str:
        return AREAS[self.area]

    @property
    def label(self) -> str:
        return " ".join([self.stage, *(name for name in self.names if name != self.stage)])


AnyJob = Job[BaseModel]
