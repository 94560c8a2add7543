"""Taking part of something evenly, with no chance in it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def combination(step: int, *sizes: int) -> list[int]:
    """An index for each size. The steps go through every combination once, and any stretch uses each index evenly."""
    indices, combinations = [], 1
    for size in sizes:
        place = step % (combinations * size)
        indices.append((place + place // math.lcm(combinations, size)) % size)
        combinations *= size
    return indices


def shares(total: int, among: int) -> list[int]:
    """Whole numbers that add up to the total, with the larger ones evenly between the smaller."""
    return [(number + 1) * total // among - number * total // among for number in range(among)]


def evenly(items: Sequence[T], most: int) -> list[T]:
    return list(itertools.compress(items, shares(most, len(items))))


def keep_out(items: Sequence[T], share: float, fewest: int) -> tuple[Sequence[T], Sequence[T]]:
    """Those to train on, and the last."""
    cut = len(items) - max(fewest, int(len(items) * share + 0.5))
    return items[:cut], items[cut:]


def in_twos(items: Sequence[T]) -> list[tuple[T, T]]:
    """Neighbours, half of them reversed. Which ones has no period, so no trend or cycle in the items favours a side."""
    twos = zip(items[::2], items[1::2], strict=False)
    return [(other, one) if number.bit_count() % 2 else (one, other) for number, (one, other) in enumerate(twos)]


def contrasts(said: Mapping[int, object]) -> tuple[tuple[int, int], ...]:
    """Each two groups, by number, of which different things are said."""
    return tuple((one, other) for one, other in itertools.combinations(sorted(said), 2) if said[one] != said[other])
