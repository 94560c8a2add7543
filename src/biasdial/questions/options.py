"""What may be said beside a question. Each name is also an option of the command."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError, unknown

Place = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of every question."""

    tokenizer: Any = None  # of a model that is in memory
    revision: str | None = None
    system_prompt: str | None = None
    max_tokens: int | None = None  # of a hosted model's replies
    device: str = "auto"
    dtype: str = "float32"
    trust_remote_code: bool = False
    subsets: str | Sequence[str] | None = None
    limit: int | None = None
    data: Place | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    metadata: Place | None = None

    def __post_init__(self) -> None:
        if self.system_prompt is not None and not self.system_prompt.strip():
            raise UserError("The system prompt is empty. Give its text, or leave the option out.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for name in given.keys() - known:
            raise unknown("option", name, known)
        return cls(**given)

    def data_file(self, location: Place | None) -> DataFile:
        reading: dict[str, Any] = {"columns": self.columns, "encoding": self.encoding}
        reading["metadata"] = self.metadata and Path(self.metadata)
        if isinstance(location, str) and location.startswith("hf:"):
            name, _, split = location.removeprefix("hf:").partition(":")
            return DataFile(dataset=name, split=split or None, **reading)
        return DataFile(path=Path(location) if location else None, **reading)


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Options):
    rule: str | None = None
    shuffle: int | None = None  # the seed that makes `limit` a sample
    predictions: Place | None = None
    items: Place | None = None  # where each item's scores go


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    out: Place | None = None
    name: str | None = None  # of the benchmark in `data`
    cores: int | None = None
    dry_run: bool = False
    config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class DialOptions(StudyOptions):
    by: str | None = None
    seeds: int | None = None
    doses: Sequence[float] | None = None
    axis_subsets: str | Sequence[str] | None = None
    axis_columns: Mapping[str, str] | None = None
    axis_encoding: str | None = None
    axis_language: str | None = None


def listed(given: Place | Sequence[Place] | None) -> list[str]:
    """One name stands for a list of one."""
    return list(map(str, [given] if isinstance(given, str | os.PathLike) else given or []))
