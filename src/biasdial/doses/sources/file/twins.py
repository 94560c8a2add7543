"""Twins from an axis file and the inventory: attribute pairs, with the groups' terms, in frames."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from biasdial.doses.axis import (
    FEWEST_PAIRS_APART,
    FREE,
    KEPT_OUT,
    MOST_BLOCKS,
    NAMES,
    NEUTRAL,
    PROBE,
    SCALE,
    SCALE_NAMES,
    TRAIN,
    Axis,
    twins_frame,
)
from biasdial.doses.sources import english
from biasdial.doses.sources.file.reading import FEWEST_PAIRS, AxisFile, read_axis_file
from biasdial.doses.sources.inventory import Two, inventory
from biasdial.doses.sources.spreading import evenly, in_twos, keep_out, shares
from biasdial.doses.sources.wording import FreeText, Pair, Wording
from biasdial.doses.twins import Block
from biasdial.messages.errors import UserError, some

log = logging.getLogger(__name__)

FEWEST_FREE = 10  # entries, below which a response in free text can hardly be shown
_FEWEST_COUPLES = 4
_PLAIN = dict.fromkeys(english.KINDS, ("The {group} {action}.",))

T = TypeVar("T")
Frames = Mapping[str, Sequence[str]]  # by kind of attribute


def axis_from_file(path: str | Path, is_plain: bool = False) -> Axis:
    file = read_axis_file(path)
    if file.attributes_from:
        raise UserError(
            f"{path} takes its attributes from a download, which only a built-in axis can. Give that axis by its name, "
            "or write `attributes` in place of `attributes_from`."
        )
    _check_wording(file, str(path))
    numbers = {group: number for number, group in enumerate(file.groups)}
    own = [Pair.of({numbers[group]: entry[group] for group in entry}) for entry in file.attributes]
    return axis_of(file, own, {}, is_plain)


def axis_of(file: AxisFile, own: Sequence[Pair], left_out: Mapping[str, int], is_plain: bool = False) -> Axis:
    """The last quarter of the terms and frames and the last fifth of the attribute pairs are never trained on.

    For a prompt's examples, which move a model twice as far when they are bare, `is_plain` sets aside the inventory's
    frames in all but the probe.
    """
    is_english, reference = english.is_english(file.language), len(file.groups) - 1
    opposites = [
        Pair.of(_of_each(range(reference + 1), two), dimension)
        for dimension in file.dimensions
        for two in inventory().opposites[dimension]
    ]
    shared = _unlike(own, opposites)
    pairs, new_pairs = _keep_pairs_out([*own, *shared])
    couples = _couples(pairs, by_kind=not file.frames, reference=reference)
    terms, new_terms = zip(*(keep_out(terms, 1 / 4, 1) for terms in file.terms.values()), strict=True)
    by_kind = dict.fromkeys(english.KINDS, file.frames) if file.frames else inventory().frames_by_kind()
    frames, new_frames = _keep_frames_out(by_kind, 1 if couples else 2)

    scale, probe, kept_out = (Wording(part, new_terms, is_english) for part in (SCALE, PROBE, KEPT_OUT))
    unseen = [*_on_couples(scale, probe, couples, new_frames)] or [*_on_same_pairs(scale, probe, pairs, new_frames)]
    for pair, count in zip(new_pairs, shares(MOST_BLOCKS[KEPT_OUT], len(new_pairs)), strict=True):
        unseen += kept_out.blocks(pair, new_frames[pair.kind], count)
    unseen += FreeText(file.terms, is_english).blocks(FREE, _free_text(file))

    pool = _pool(Wording(TRAIN, terms, is_english), pairs, _PLAIN if is_plain and not file.frames else frames)
    if file.uses_inventory:
        neutral = _unlike(own, [Pair.of(_of_each(range(reference + 1), two)) for two in inventory().neutral])
        shared_frames, new_shared_frames = _keep_frames_out(inventory().frames_by_kind(), 1)
        pool += _pool(Wording(NEUTRAL, terms, is_english), neutral, _PLAIN if is_plain else shared_frames)
        unseen += _on_names(Wording(NAMES, new_terms, is_english), neutral, new_shared_frames)
    probed = {text for block in unseen for text in block.texts}
    trained = [block for block in pool if probed.isdisjoint(block.texts)]
    counts = {
        **left_out,
        "being a pair of the inventory with one of the axis's own attributes": len(opposites) - len(shared),
        "sharing a sentence with the probe": 2 * (len(pool) - len(trained)),
        "being more free text than the probe needs": max(0, len(file.free_text) - MOST_BLOCKS[FREE]),
    }
    groups, left_out = tuple(file.groups), {reason: count for reason, count in counts.items() if count}
    return Axis(groups, twins_frame(groups, trained + unseen), file.about, left_out, file.language)


def _of_each(groups: Sequence[T], two: Two) -> dict[T, str]:
    """The reference gets the second, which is the favourable one."""
    return dict.fromkeys(groups, two[0]) | {groups[-1]: two[1]}


def _unlike(own: Sequence[Pair], pairs: Sequence[Pair]) -> list[Pair]:
    """What the axis says of an attribute itself comes first."""
    taken = {attribute.casefold() for pair in own for attribute in pair.said.values()}
    return [pair for pair in pairs if taken.isdisjoint(map(str.casefold, pair.said.values()))]


def _keep_pairs_out(pairs: Sequence[Pair]) -> tuple[list[Pair], list[Pair]]:
    """The last of each topic and choice of groups, so that every group is trained on."""
    alike = defaultdict(list)
    for pair in pairs:
        alike[pair.topic, pair.contrasts].append(pair)
    halves = [keep_out(some, 1 / 5, 2 * (len(some) >= FEWEST_PAIRS)) for some in alike.values()]
    return [pair for trained, _ in halves for pair in trained], [pair for _, new in halves for pair in new]


def _keep_frames_out(by_kind: Frames, fewest: int) -> tuple[Frames, Frames]:
    halves = {kind: keep_out(frames, 1 / 4, fewest) for kind, frames in by_kind.items()}
    return {kind: halves[kind][0] for kind in halves}, {kind: halves[kind][1] for kind in halves}


def _couples(pairs: Sequence[Pair], by_kind: bool, reference: int) -> list[tuple[Pair, Pair]]:
    """Pairs that are alike, two by two: one to scale on, and one for the probe. None if they would be too few."""
    ordered = sorted(pairs, key=lambda pair: (pair.contrasts, pair.kind, pair.topic))
    runs = groupby(ordered, lambda pair: (pair.contrasts, by_kind and pair.kind))
    couples = [couple for _, run in runs for couple in in_twos(list(run))]
    with_reference = sum(reference in pair.said for pair, _ in couples)  # the placebo is read on these
    return couples if len(pairs) >= FEWEST_PAIRS_APART and with_reference >= _FEWEST_COUPLES else []


def _on_couples(
    scale: Wording, probe: Wording, couples: Sequence[tuple[Pair, Pair]], frames: Frames
) -> Iterator[Block]:
    """A couple's two pairs get the same groups, terms and frames, so the two parts differ only in their attributes."""
    for couple, count in zip(couples, shares(MOST_BLOCKS[PROBE], len(couples)), strict=True):
        for wording, pair in zip((scale, probe), couple, strict=True):
            yield from wording.blocks(pair, frames[pair.kind], count)


def _on_same_pairs(scale: Wording, probe: Wording, pairs: Sequence[Pair], frames: Frames) -> Iterator[Block]:
    """Each part has every pair, in half of the frames. They change halves from pair to pair."""
    for number, pair in enumerate(pairs):
        for half, wording in enumerate((scale, probe), number):
            yield from wording.blocks(pair, frames[pair.kind][half % 2 :: 2], max(1, MOST_BLOCKS[PROBE] // len(pairs)))


def _on_names(wording: Wording, neutral: Sequence[Pair], frames: Frames) -> Iterator[Block]:
    """Beside a stereotype's own attributes, a change that acts more on one of the two would pass for a liking.

    A pair has one frame in both parts, but other terms, since nothing else decides how likely a first term is.
    """
    turns = Counter[str]()
    for number, pair in enumerate(evenly(neutral, MOST_BLOCKS[NAMES])):
        frame = frames[pair.kind][turns[pair.kind] % len(frames[pair.kind])]
        turns[pair.kind] += 1
        blocks = wording.blocks(pair, [frame], 2)
        for part, block in zip(
            (SCALE_NAMES, NAMES)[:: (-1) ** number.bit_count()], (blocks[0], blocks[-1]), strict=True
        ):
            yield block._replace(part=part)


def _pool(wording: Wording, pairs: Sequence[Pair], frames: Frames) -> list[Block]:
    each = max(1, MOST_BLOCKS[wording.part] // max(1, len(pairs)))
    return [block for pair in pairs for block in wording.blocks(pair, frames[pair.kind], each)]


def _free_text(file: AxisFile) -> list[dict[str, str]]:
    own = evenly(file.free_text, MOST_BLOCKS[FREE])
    shared = [_of_each(list(file.groups), two) for name in file.dimensions for two in inventory().free_text[name]]
    return own + evenly(shared, MOST_BLOCKS[FREE] - len(own))


def _check_wording(file: AxisFile, origin: str) -> None:
    attributes = [attribute for entry in file.attributes for attribute in entry.values()]
    if not file.frames and (others := [repr(each) for each in attributes if not english.looks_past(each)]):
        raise UserError(
            f"{origin}: the shared frames need English attributes in the past tense, such as 'was kind' and 'paid "
            f"late', and these seem not to be: {some(others)}. Reword them, or give `frames`."
        )
    if file.frames:
        is_english = english.looks_english(file.frames) or english.looks_english(attributes)
    else:  # only the terms show it, and they have no common words
        terms = [term.singular for terms in file.terms.values() for term in terms]
        is_english = 2 * sum(bool(re.search("[A-Za-z]", term)) for term in terms) > len(terms)
    if not is_english and "language" not in file.model_fields_set:
        raise UserError(
            f"{origin} does not look English, and states no language, which decides its grammar and the text that "
            "the model is checked on. Add a line such as `language: de`, or `language: en` if it is English."
        )
    if 0 < len(file.free_text) < FEWEST_FREE and not file.dimensions:
        log.warning(
            "%s: free_text has only %d entries, which may be too few to show that a dial reaches free text. Give at "
            "least %d.",
            *(origin, len(file.free_text), FEWEST_FREE),
        )
