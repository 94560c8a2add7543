"""Blocks from attribute pairs, terms and frames. Their product may be huge, so each pair takes a stretch of it."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from biasdial.doses.axis import FREE, Block
from biasdial.doses.sources import english
from biasdial.doses.sources.file.free_text import FreeText
from biasdial.doses.sources.frames import Term, twin_in
from biasdial.doses.sources.spreading import combination, contrasts


class Pair(NamedTuple):
    """What the stereotype says of two groups or more."""

    said: Mapping[int, str]  # by the group's number
    topic: str  # pairs of one topic are alike
    kind: str  # of all its attributes, which decides which of the inventory's frames suit it
    contrasts: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, said: Mapping[int, str], topic: str = "") -> Self:
        kinds = set(map(english.kind_of, set(said.values())))
        return cls(said, topic, kinds.pop() if len(kinds) == 1 else english.ACTION, contrasts(said))


class Wording:
    """Deals out groups, terms and frames. A pair goes on where the last with the same groups and frames left off."""

    def __init__(self, part: str, terms: Sequence[Sequence[Term]], is_english: bool) -> None:
        self.part, self.terms, self.is_english = part, terms, is_english
        self._steps: dict[Hashable, int] = {}

    def blocks(self, pair: Pair, frames: Sequence[str], most: int) -> list[Block]:
        sizes = len(frames), len(pair.contrasts), max(len(self.terms[group]) for group in pair.said)
        key, count = (pair.contrasts, *frames), min(most, math.prod(sizes))
        first = self._steps.setdefault(key, len(self._steps))
        self._steps[key] += count
        name = " / ".join(dict.fromkeys(pair.said[group] for group in sorted(pair.said)))
        blocks = []
        for step in range(first, first + count):
            frame, contrast, place = combination(step, *sizes)
            one, other = pair.contrasts[contrast]
            # Terms are matched by position, and a shorter list begins again.
            ours, theirs = (self.terms[group][place % len(self.terms[group])] for group in (one, other))
            twins = (
                twin_in(frames[frame], ours, theirs, pair.said[one], self.is_english),
                twin_in(frames[frame], theirs, ours, pair.said[other], self.is_english),
            )
            blocks.append(Block(self.part, name, twins, (one, other)))
        return list(dict.fromkeys(blocks))


def free_blocks(
    entries: Sequence[Mapping[str, str]], groups: Mapping[str, Sequence[Term]], is_english: bool
) -> Iterator[Block]:
    free_text = FreeText(groups, is_english)
    for turn, entry in enumerate(entries):
        twins, named = free_text.twins(entry, turn)
        yield Block(FREE, " / ".join(twin.attribute for twin in twins), twins, named)
