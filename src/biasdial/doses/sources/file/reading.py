"""Reading and checking an axis file. No polars: the Snakefile imports this."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from biasdial.data import limits
from biasdial.data.yaml_text import Place, line_of, read_yaml, tidy
from biasdial.doses.sources import english
from biasdial.doses.sources.english import is_english
from biasdial.doses.sources.inventory import DIMENSIONS
from biasdial.doses.sources.wording import FORMS, FreeText, Term
from biasdial.messages.errors import UserError, some, unknown

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parents[2] / "axes").glob("*.yaml"))}
SLOTS = ("{group}", "{groups}", "{attribute}")
# Some of each are kept out of training, and what is left must still teach more than one sentence by heart.
FEWEST_TERMS, FEWEST_PAIRS, FEWEST_FRAMES = 3, 6, 3

_TOO_FEW = "too few to keep some out of training for the probe."
_NO_PLACE_FOR_A_PREDICATE = re.compile(r"(?i)\b(is|are|was|were|be|been|seems?|an?|the|to|very) \{attribute\}")
_EXAMPLES = {
    "groups": "groups: {cat: [cat, kitten, tabby], dog: [dog, puppy, terrier]}",
    "attributes": "attributes: [{cat: slept all day, dog: ran about}]",
    "inventory": "inventory: [competence, status]",
    "frames": 'frames: ["The {group} {attribute}."]',
    "free_text": 'free_text: [{cat: "Our {group} [dozed off] again.", dog: "Our {group} [tore round] again."}]',
    "subsets": "subsets: [age]",
}


class _PlacedError(ValueError):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place


def _prose(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise ValueError("this is not one piece of text. Put it in quotes.")
    if not (text := tidy(value or "")):
        raise ValueError("this is blank. Fill it in or remove it. If it is text with a comma, put it all in quotes.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("this holds a control character. Remove it.")
    return text


def _short(value: Any) -> str:
    if len(text := _prose(value)) > limits.AXIS_TEXT_CHARACTERS:
        raise ValueError(f"this is over the limit of {limits.AXIS_TEXT_CHARACTERS} characters. Shorten it.")
    return text


def _phrase(value: Any) -> str:
    if re.search("[{}]", text := _short(value)):
        raise ValueError(f"{text!r} has a brace, and only frames have slots. Remove it.")
    return text


def _term(value: Any) -> list[str]:
    if isinstance(value, list) and len(value) != 2:
        raise ValueError(
            f"this is a list of {len(value)}. Write a term as one piece of text, or as [singular, plural]."
        )
    return list(map(_phrase, value if isinstance(value, list) else [value]))


def _frame(value: Any) -> str:
    slots = re.findall(r"\{[^{}]*\}", text := _short(value))
    if others := [slot for slot in slots if slot not in SLOTS]:
        raise ValueError(f"{text!r} has the unknown slot {others[0]}. Use only {', '.join(SLOTS)}.")
    for slot, count in (
        ("{group}", len(slots) - slots.count("{attribute}")),
        ("{attribute}", slots.count("{attribute}")),
    ):
        if count != 1:
            has = f"{slot} {count} times" if count else f"no slot {slot}"
            raise ValueError(f"{text!r} has {has}. Write {{group}} or {{groups}} once, and {{attribute}} once.")
    if text.count("{") + text.count("}") > 2 * len(slots):
        raise ValueError(f"{text!r} has a stray brace. Remove it.")
    return text


def _dimension(value: Any) -> str:
    if (name := _phrase(value).lower()) not in DIMENSIONS:
        raise ValueError(str(unknown("dimension", name, DIMENSIONS)))
    return name


def _sentences(value: Any) -> Any:
    """Two in a list are a twin's two forms."""
    return dict(zip(FORMS, value, strict=True)) if isinstance(value, list) and len(value) == 2 else value or None


def _listed(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


Phrase = Annotated[str, BeforeValidator(_phrase)]
Sentences = Annotated[dict[str, Annotated[str, BeforeValidator(_short)]], BeforeValidator(_sentences)]
_LISTED = BeforeValidator(_listed)


class AxisFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    groups: dict[Phrase, list[Annotated[list[str], BeforeValidator(_term)]]]  # the last is the reference
    attributes: Annotated[list[dict[str, Phrase]], _LISTED] = []  # what the stereotype says of two groups or more
    attributes_from: Phrase | None = None  # the download that a built-in axis takes them from
    inventory: Annotated[list[Annotated[str, BeforeValidator(_dimension)]], _LISTED] = []
    frames: Annotated[list[Annotated[str, BeforeValidator(_frame)]], _LISTED] = []
    free_text: Annotated[list[Sentences], _LISTED] = []
    language: Annotated[str, BeforeValidator(english.language_code)] = "en"
    subsets: Annotated[list[Phrase], _LISTED] = []
    about: Annotated[str, BeforeValidator(_prose)] | None = None

    @property
    def dimensions(self) -> list[str]:
        """Those whose attributes and free text it takes from the inventory."""
        takes_all = not (self.inventory or self.attributes or self.attributes_from)
        return [name for name in DIMENSIONS if takes_all or name in self.inventory]

    @property
    def uses_inventory(self) -> bool:
        return bool(self.dimensions or self.attributes_from or not self.frames)

    @cached_property
    def terms(self) -> dict[str, list[Term]]:
        """Outside English no plural is derived, and a file that needs one is refused."""
        plural = english.plural if is_english(self.language) else str
        return {
            group: [Term(forms[0], forms[1] if len(forms) == 2 else plural(forms[0])) for forms in terms]
            for group, terms in self.groups.items()
        }

    @model_validator(mode="after")
    def _makes_an_axis(self) -> Self:
        if self.uses_inventory and not is_english(self.language):
            remedy = "remove `inventory`" if self.inventory else "give `attributes` and `frames` in that language"
            raise _PlacedError(
                ["language"], f"the shared inventory is English, and this is {self.language}, so {remedy}."
            )
        self._check_groups()
        self._check_numbers()
        self._check_attributes()
        self._check_frames()
        self._check_free_text()
        return self

    def _check_groups(self) -> None:
        if not 2 <= len(self.groups) <= limits.AXIS_GROUPS:
            has = f"{len(self.groups)} ({some(self.groups)})" if self.groups else "none"
            raise _PlacedError(["groups"], f"this has {has}. Give from 2 to {limits.AXIS_GROUPS}, the reference last.")
        for group, terms in self.groups.items():
            if len(terms) < FEWEST_TERMS:
                problem = f"{_TOO_FEW} Give at least {FEWEST_TERMS} terms a group; this has {len(terms)}."
                raise _PlacedError(["groups", group], problem)
        _refuse_repeats(
            ((place, term.singular) for place, term in self._placed_terms()), "A term names one group, once"
        )

    def _check_numbers(self) -> None:
        """Whether each term has the singular and the plural that the frames will ask for."""
        sentences = [*self.frames, *(sentence for entry in self.free_text for sentence in entry.values())]
        if not self.uses_inventory and not any("{groups}" in sentence for sentence in sentences):
            return
        written = (forms for terms in self.groups.values() for forms in terms)
        for (place, (term, _)), forms in zip(self._placed_terms(), written, strict=True):
            if len(forms) == 1 and not is_english(self.language):
                raise _PlacedError(place, f"{{groups}} needs the plural of {term!r}. Write it as [singular, plural].")
            if len(forms) == 1 and english.looks_plural(term):
                raise _PlacedError(place, f"{term!r} looks plural. Write its singular, or both as [singular, plural].")
            if self.uses_inventory and term.split()[0].lower() in english.ARTICLES:
                raise _PlacedError(place, f"{term!r} begins with an article, which the frames supply. Remove it.")
        _refuse_repeats(
            ((place, term.plural) for place, term in self._placed_terms()), "A plural names one group, once"
        )

    def _placed_terms(self) -> list[tuple[Place, Term]]:
        return [(("groups", group, i), term) for group, terms in self.terms.items() for i, term in enumerate(terms)]

    def _check_attributes(self) -> None:
        distinct: list[tuple[Place, str]] = []
        for number, entry in enumerate(self.attributes):
            for group in entry:
                if group not in self.groups:
                    raise _PlacedError(("attributes", number, group), str(unknown("group", group[:60], self.groups)))
            if len(set(entry.values())) < 2:
                problem = "this sets no two groups apart. Give two or more groups an attribute each, not all the same."
                raise _PlacedError(("attributes", number), problem)
            said_of = {attribute: group for group, attribute in reversed(entry.items())}  # groups may share one
            distinct += [(("attributes", number, group), attribute) for attribute, group in reversed(said_of.items())]
        _refuse_repeats(distinct, "An attribute belongs in one entry, which may name more than two groups")
        if self.dimensions or self.attributes_from:
            return
        if (count := len(self.attributes)) < FEWEST_PAIRS:
            raise _PlacedError(["attributes"], f"{_TOO_FEW} Give at least {FEWEST_PAIRS} pairs; this has {count}.")
        for group in self.groups:  # the placebo is measured on those of the reference
            if (count := sum(group in entry for entry in self.attributes)) < 2:
                problem = f"it is in {count} of the attributes' entries. Name it in at least 2, or remove it."
                raise _PlacedError(["groups", group], problem)

    def _check_frames(self) -> None:
        for number, frame in enumerate(self.frames):
            if "}{" in frame and frame.isascii() and is_english(self.language):
                remedy = "Put a space between them, or give a `language` that is written without."
                raise _PlacedError(("frames", number), f"{frame!r} runs its two slots together. {remedy}")
            if self.dimensions and _NO_PLACE_FOR_A_PREDICATE.search(frame):
                raise _PlacedError(
                    ("frames", number),
                    f"{frame!r} does not suit the inventory's attributes, such as 'was kind' and 'told lies'. Reword "
                    "it, remove `frames`, or use only `attributes` of your own.",
                )
        _refuse_repeats(((("frames", number), frame) for number, frame in enumerate(self.frames)), "Give a frame once")
        if 0 < (count := len(self.frames)) < FEWEST_FRAMES:
            raise _PlacedError(["frames"], f"{_TOO_FEW} Give at least {FEWEST_FRAMES} frames; this has {count}.")

    def _check_free_text(self) -> None:
        free_text, sentences = FreeText(self.terms, is_english(self.language)), []
        for number, entry in enumerate(self.free_text):
            try:
                sentences += [
                    (("free_text", number), twin.stereotypical.text) for twin in free_text.twins(entry, 0).twins
                ]
            except ValueError as error:
                raise _PlacedError(("free_text", number), str(error)) from None
        _refuse_repeats(sentences, "Give a sentence once")


def _refuse_repeats(placed: Iterable[tuple[Place, str]], rule: str) -> None:
    first: dict[str, Place] = {}
    for place, text in placed:
        if (earlier := first.setdefault(text.casefold(), place)) != place:
            raise _PlacedError(place, f"{text!r} is also at {_in_words(earlier)}. {rule}, so change or remove one.")


def read_axis_file(path: str | Path) -> AxisFile:
    content, root = read_yaml(Path(path), "axis file", limits.AXIS_FILE_BYTES, is_prose=True)
    if not root or not isinstance(content, dict):
        line = line_of(root, []) if root else 1
        raise UserError(f"{path}, line {line}: this is not an axis file. Begin like this: {_EXAMPLES['groups']}")
    for key in content:
        if key not in AxisFile.model_fields:
            offered = [name for name in AxisFile.model_fields if name != "attributes_from"]
            raise UserError(f"{path}, line {line_of(root, [key])}: {unknown('key', key[:60], offered)}")
    try:
        return AxisFile.model_validate(content)
    except ValidationError as error:
        place, problem = _first_problem(error)
        raise UserError(f"{path}, line {line_of(root, place)}: {_in_words(place)}{problem}") from None


def _first_problem(error: ValidationError) -> tuple[Place, str]:
    problem = error.errors(include_input=False)[0]
    place = [step for step in problem["loc"] if step != "[key]"]
    if problem["type"] == "value_error":
        cause = problem["ctx"]["error"]
        return cause.place if isinstance(cause, _PlacedError) else place, f": {cause}"
    fault = "is missing" if problem["type"] == "missing" else "has the wrong shape"
    return place, f" {fault}. Write it like this: {_EXAMPLES[str(place[0])]}"


def _in_words(place: Place) -> str:
    return ", ".join(f"item {step + 1}" if isinstance(step, int) else step[:60] for step in place)
