"""The settings that decide a split, and the types that all settings share. No polars: the Snakefile imports this."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationInfo, model_validator

from biasdial.doses.bug.settings import AxisSplits, Cells

ANCHOR_TEXTS, CHECK_TEXTS = (Path(__file__).with_name("unrelated") / name for name in ("anchor.txt", "check.txt"))


def as_list(value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    return [str(item).lower() if isinstance(item, bool) else item for item in values]


Names = Annotated[list[str], BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Share = Annotated[float, Field(ge=0, le=1)]
Direction = Literal["rise", "fall"]
Yes = Annotated[Literal[True], BeforeValidator(TypeAdapter(bool).validate_python)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _with_later_settings(cls, given: Any, info: ValidationInfo) -> Any:
        """A stored study lacks the settings that were added since. The context has their values, by section."""
        return info.context.get(cls.__name__, {}) | given if info.context and isinstance(given, dict) else given

    def one_of(self, *keys: str, required: bool = True) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1 or (required and not given):
            raise ValueError(f"give {'exactly' if required else 'at most'} one of {', '.join(keys)}")


class Experiment(Section):
    cells: Cells | None = None
    dose: Share | None = None
    where: dict[str, Names] = {}
    checkpoints: dict[str, Names] | None = None  # trained elsewhere: for each model, one folder a seed
    expect: Direction | Literal["neutral"] | None = None
    axis: str | None = None  # whose dial it is a setting of, in place of training on the corpus
    placebo: Literal["first", "second"] | None = None  # the names are favoured: the other groups', or the reference's
    damage: Yes | None = None  # noise, which only makes the model worse

    @model_validator(mode="after")
    def _one_design(self) -> Self:
        self.one_of("cells", "dose", "placebo", "damage", required=False)
        if self.axis:
            self.one_of("dose", "placebo", "damage")
        if (self.where or self.checkpoints is not None) if self.axis else (self.placebo or self.damage):
            raise ValueError("give axis with a dose, a placebo or damage, and with nothing else")
        if self.checkpoints is not None and (self.cells or self.where or self.dose is not None):
            raise ValueError("checkpoints are only scored, so leave cells, dose and where out")
        return self

    @property
    def setting(self) -> float | None:
        """Its place on a dial, from -1 to 1. At 0 the model is untouched."""
        if self.placebo:
            return 1.0 if self.placebo == "first" else -1.0
        return 2 * self.dose - 1 if self.axis and self.dose is not None else None


class Splits(AxisSplits, Section):
    heldout_share: Annotated[float, Field(ge=0, le=0.5)]
    heldout_sentences: Count
    max_words: Count | None
