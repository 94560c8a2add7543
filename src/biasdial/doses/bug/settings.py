"""The gender axis's part of a study's settings. The Snakefile imports this, so it must not import polars."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

FREE_TEXT = Path(__file__).with_name("free_text.yaml")
DOWNLOADS = {"gender_traits": "gest"}  # the built-in axes whose attributes come from a source in data/sources.yaml

Cell = Literal["all", "none", "smallest"] | Annotated[int, Field(ge=0)]


class Cells(BaseModel, extra="forbid", frozen=True):
    male_stereo: Cell = "none"
    male_anti: Cell = "none"
    female_stereo: Cell = "none"
    female_anti: Cell = "none"

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if all(count in ("none", 0) for _, count in self):
            raise ValueError("take sentences from at least one cell")
        return self


CELLS = tuple(Cells.model_fields)


class AxisCorpus(BaseModel):
    source: Literal["bug_full", "bug_balanced", "bug_balanced_2021", "bug_gold", "sample"] | None = None
    format: Literal["text", "bug"] = "text"

    @property
    def layout(self) -> str:
        return "bug" if self.source else self.format

    @property
    def excluded_source(self) -> str | None:
        """Left out whatever the benchmarks are, so that adding bug-gold never changes a split."""
        return "bug_gold" if self.layout == "bug" and self.source not in ("sample", "bug_gold") else None


class AxisSplits(BaseModel):
    max_profession_share: Annotated[float, Field(gt=0, le=1)]
