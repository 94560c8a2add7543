"""Matching a table's twins into blocks, and choosing the blocks that are never trained on."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

from biasdial.doses.axis import FEWEST_PAIRS_APART, KEPT_OUT, MOST_BLOCKS, PROBE, SCALE, TRAIN, Block
from biasdial.doses.sources.differences import words_of
from biasdial.doses.sources.frames import Twin
from biasdial.doses.sources.spreading import shares

FEWEST_HELD = 4  # blocks, or attribute pairs
_TERMS_TO_KEEP_SOME_OUT, _PAIRS_TO_KEEP_SOME_OUT = 4, 10
_MOST_HELD = 0.4  # of the blocks, for the sake of their terms or their attributes
_MOST_OF_A_QUARTER = 300  # blocks


def match(first: Sequence[Twin], second: Sequence[Twin]) -> list[Block]:
    """Twins with the same two terms balance exactly, so they go first. Attributes pair up in the table's order."""
    places = [{a: i for i, a in enumerate(dict.fromkeys(t.attribute for t in twins))} for twins in (first, second)]
    keys: list[Callable[[Twin, int], Hashable]] = [
        lambda twin, side: (_terms(twin), places[side][twin.attribute]),
        lambda twin, side: _terms(twin),
        lambda twin, side: places[side][twin.attribute],
        lambda twin, side: None,
    ]
    partners: dict[int, int] = {}
    for key in keys:
        free, taken = defaultdict[Hashable, deque[int]](deque), set(partners.values())
        for index, twin in enumerate(second):
            if index not in taken:
                free[key(twin, 1)].append(index)
        for index, twin in enumerate(first):
            if index not in partners and (waiting := free[key(twin, 0)]):
                partners[index] = waiting.popleft()
    twins = ((first[ours], second[theirs]) for ours, theirs in sorted(partners.items()))
    return [Block(TRAIN, f"{one.attribute} / {other.attribute}", (one, other)) for one, other in twins]


def hold_out(blocks: Sequence[Block]) -> tuple[list[Block], dict[str, int]]:
    """The blocks in their parts, and how many twins were left out for each reason."""
    by_attribute = _with_last_attributes(blocks)
    rest = _without(blocks, by_attribute)
    held = by_attribute + (_with_last_terms(rest) or _a_quarter(rest))
    forms = {form for block in held for form in _forms(block)}
    train = [block for block in _without(blocks, held) if forms.isdisjoint(_forms(block))]

    distinct = _each_attribute_in_one_pair(held)
    trained = _attributes(train)
    pairs = list(_by_pair(distinct).values())
    taught = [of_pair for of_pair in pairs if _attributes(of_pair) <= trained]
    untaught = [of_pair for of_pair in pairs if not _attributes(of_pair) <= trained]
    if len(taught) < FEWEST_HELD:  # too few for a probe of their own
        taught, untaught = pairs, []
    probe, scale = _apart(taught)
    unseen = _capped(SCALE, scale) + _capped(PROBE, probe) + _capped(KEPT_OUT, untaught)
    left_out = {
        "sharing a sentence with the probe": 2 * (len(blocks) - len(held) - len(train)),
        "being held out and not needed by the probe": 2 * (len(held) - len(unseen)),
    }
    return train + unseen, left_out


def _apart(pairs: Sequence[Sequence[Block]]) -> tuple[list[list[Block]], list[list[Block]]]:
    """Each pair's blocks for the probe, and for scaling: by turns whole pairs, or if those are few, their blocks."""
    pairs = sorted(pairs, key=len)
    if len(pairs) >= FEWEST_PAIRS_APART:
        probe, scale = ([list(blocks) for blocks in pairs[half::2]] for half in (0, 1))
    else:
        probe, scale = ([list(of[(number + half) % 2 :: 2]) for number, of in enumerate(pairs)] for half in (0, 1))
    forms = {form for blocks in probe for block in blocks for form in _forms(block)}
    return probe, [[block for block in blocks if forms.isdisjoint(_forms(block))] for blocks in scale]


def _capped(part: str, pairs: Sequence[Sequence[Block]]) -> list[Block]:
    """As many of each pair. A pair's blocks go on where those of the pair before left off."""
    pairs, chosen = [blocks for blocks in pairs if blocks], list[Block]()
    for blocks, count in zip(pairs, shares(MOST_BLOCKS[part], len(pairs)), strict=True):
        first = len(chosen) % len(blocks) if count < len(blocks) else 0
        chosen += [block._replace(part=part) for block in [*blocks[first:], *blocks[:first]][:count]]
    return chosen


def _with_last_attributes(blocks: Sequence[Block]) -> list[Block]:
    repeated = [of_pair for of_pair in _by_pair(blocks).values() if len(of_pair) > 1]
    if len(repeated) < _PAIRS_TO_KEEP_SOME_OUT:
        return []
    last = _attributes(of_pair[0] for of_pair in repeated[-(len(repeated) // 5) :])
    held = [block for block in blocks if last & _attributes([block])]
    return held if len(held) <= _MOST_HELD * len(blocks) else []


def _with_last_terms(blocks: Sequence[Block]) -> list[Block]:
    """None, unless the rest still train enough of their attributes."""
    term_pairs = list(dict.fromkeys(_terms(twin) for block in blocks for twin in block.twins))
    if len(term_pairs) < _TERMS_TO_KEEP_SOME_OUT:
        return []
    last = frozenset[str]().union(*term_pairs[-(len(term_pairs) // 4) :])
    held = [block for block in blocks if any(last & _terms(twin) for twin in block.twins)]
    trained = _attributes(_without(blocks, held))
    probed = {block.pair for block in _each_attribute_in_one_pair(held) if _attributes([block]) <= trained}
    return held if len(probed) >= FEWEST_HELD and len(held) <= _MOST_HELD * len(blocks) else []


def _a_quarter(blocks: Sequence[Block]) -> list[Block]:
    """One of each pair in turn. A pair's last block is spared if possible, so that its attributes are trained."""
    turns = [
        (turn == len(of_pair) - 1, turn, _hash(block), block)
        for of_pair in _by_pair(_each_attribute_in_one_pair(blocks)).values()
        for turn, block in enumerate(sorted(of_pair, key=_hash))
    ]
    return [block for *_, block in sorted(turns)[: min(max(FEWEST_HELD, len(blocks) // 4), _MOST_OF_A_QUARTER)]]


def _each_attribute_in_one_pair(blocks: Sequence[Block]) -> list[Block]:
    """The probe's intervals take pairs to be independent, so an attribute stays only in its most frequent one."""
    sizes, owners = Counter(block.pair for block in blocks), dict[str, str]()
    for block in sorted(blocks, key=lambda block: -sizes[block.pair]):
        if owners.keys().isdisjoint(_attributes([block])):
            owners |= dict.fromkeys(_attributes([block]), block.pair)
    kept = set(owners.values())
    return [block for block in blocks if block.pair in kept]


def _by_pair(blocks: Iterable[Block]) -> dict[str, list[Block]]:
    pairs = defaultdict(list)
    for block in blocks:
        pairs[block.pair].append(block)
    return pairs


def _without(blocks: Iterable[Block], others: Iterable[Block]) -> list[Block]:
    unwanted = set(others)
    return [block for block in blocks if block not in unwanted]


def _terms(twin: Twin) -> frozenset[str]:
    return frozenset((twin.term, twin.other_term))


def _attributes(blocks: Iterable[Block]) -> set[str]:
    return {twin.attribute for block in blocks for twin in block.twins}


def _forms(block: Block) -> set[tuple[str, ...]]:
    return {words_of(text) for text in block.texts}


def _hash(block: Block) -> bytes:
    return hashlib.sha256(block.twins[0].stereotypical.text.encode()).digest()
