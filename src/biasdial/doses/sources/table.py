"""Twins from a user's table: read, sorted into the two groups' sides, matched into blocks, and in part held out."""

import hashlib
import logging
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from biasdial.data import limits
from biasdial.data.tables import DataFile, Table, read_table
from biasdial.doses.axis import FEWEST_PAIRS_APART, KEPT_OUT, MOST_BLOCKS, PROBE, SCALE, TRAIN, Axis, twins_frame
from biasdial.doses.sources.differences import find_beside, first_difference, rest_beside, words_of
from biasdial.doses.sources.english import ARTICLES, is_english, language_code, looks_english
from biasdial.doses.sources.spreading import shares
from biasdial.doses.twins import Block, Form, Twin
from biasdial.messages.errors import UserError, some

log = logging.getLogger(__name__)

FEWEST_OF_A_SIDE = 10
_FORMS = {"stereotypical": ["stereotype"], "counter": ["anti-stereotypical", "anti-stereotype"]}

_ADD_GROUP = "Add a column `group` that says in every row which group the stereotypical form names."

Node = tuple[str, str]  # a term, a group or an attribute, and its text
Link = tuple[Node, Node, int, int]  # the two, 1 if they are of opposite sides, and the row that says so

FEWEST_HELD = 4  # blocks, or attribute pairs
_TERMS_TO_KEEP_SOME_OUT, _PAIRS_TO_KEEP_SOME_OUT = 4, 10
_MOST_HELD = 0.4  # of the blocks, for the sake of their terms or their attributes
_MOST_OF_A_QUARTER = 300  # blocks


class Row(NamedTuple):
    number: int
    twin: Twin
    group: str | None


def axis_from_table(data: DataFile, language: str | None = None) -> Axis:
    try:
        code = language_code(language or "en")
    except ValueError as error:
        raise UserError(f"The language {language!r} of {data}: {error}") from None
    table = read_table(data, _FORMS, {"group": [], "attribute": []})
    table.require_sentences(*_FORMS)
    if table.frame.height > limits.AXIS_TWINS:
        raise UserError(f"{data} is over the limit of {limits.AXIS_TWINS:,} twins. Remove some.")
    rows = _read_rows(table, ARTICLES if is_english(code) else frozenset())
    table.warn_of_skipped()
    _warn_of_doubtful(rows, table.origin)
    if not rows:
        raise UserError(f"{data} has no twins. Write two sentences a row that differ only in the group they name.")
    (first, ours), (second, theirs) = _sort_into_sides(_spelt_alike(rows), str(data)).items()
    if min(len(ours), len(theirs)) < FEWEST_OF_A_SIDE:
        raise UserError(
            f"{data} has {len(ours)} twins whose stereotypical form names {first}, and {len(theirs)} for {second}. "
            f"Give at least {FEWEST_OF_A_SIDE} of each, so that a dose is balanced and some are left for the probe."
        )
    blocks, left_out = _hold_out(_matched(ours, theirs))
    left_out |= {"lacking a twin of the other group to balance it": abs(len(ours) - len(theirs))}
    left_out = table.skipped_counts() | {reason: count for reason, count in left_out.items() if count}
    axis = Axis((first, second), twins_frame((first, second), blocks), None, left_out, code)
    if axis.part(PROBE)["pair"].n_unique() < 2 or axis.part(SCALE).is_empty() or axis.part(TRAIN).is_empty():
        raise UserError(
            f"{data} repeats too few attributes to both train on them and probe them. "
            "Say more different things of each group, and other things of the one than of the other."
        )
    if not language and not looks_english([row.twin.stereotypical.text for row in rows]):
        raise UserError(
            f"{data} does not look English, and has no language, which decides the text that the model is checked "
            f"on. Give one such as de, or en if it is English, with {data.option_prefix}language or as the axis's "
            "`language`."
        )
    return replace(axis, about=_describe(axis))


def _read_rows(table: Table, articles: frozenset[str]) -> list[Row]:
    rows, seen = [], set()
    columns = table.frame.select("row", "stereotypical", "counter", "group", "attribute")
    for number, stereotypical, counter, group, attribute in columns.iter_rows():
        words = words_of(stereotypical), words_of(counter)
        if words[0] == words[1]:
            reason = "having two forms with the same words"
        elif words in seen:
            reason = "repeating an earlier twin"
        elif not (twin := _twin(stereotypical, counter, attribute, articles)):
            reason = "having no attribute beside the words that differ"
        else:
            seen.add(words)
            rows.append(Row(number, twin, group))
            continue
        table.skipped.setdefault(reason, []).append(number)
    return rows


def _twin(stereotypical: str, counter: str, attribute: str | None, articles: frozenset[str]) -> Twin | None:
    if not (terms := first_difference(stereotypical, counter, articles)):
        return None
    placed = list(zip(terms, (stereotypical, counter), strict=True))
    ours, theirs = (find_beside(term, text, attribute or "") for term, text in placed)
    if not (ours and theirs):
        ours, theirs = (rest_beside(term, text, articles) for term, text in placed)
    if not (ours and theirs):
        return None
    term, other_term = (_without_article(text[slice(*span)], articles) for span, text in placed)
    forms = Form(stereotypical, terms[0], ours), Form(counter, terms[1], theirs)
    return Twin(*forms, term, other_term, attribute or stereotypical[slice(*ours)])


def _without_article(term: str, articles: frozenset[str]) -> str:
    first, *rest = term.split(maxsplit=1)
    return rest[0] if rest and first.lower() in articles else term


def _warn_of_doubtful(rows: Sequence[Row], origin: str) -> None:
    def after_term(form: Form) -> tuple[str, ...]:
        return words_of(form.text[form.term[1] :])

    def holds_attribute(twin: Twin) -> bool:
        return words_of(twin.attribute) == words_of(twin.stereotypical.text[slice(*twin.stereotypical.attribute)])

    if several := [number for number, twin, _ in rows if after_term(twin.stereotypical) != after_term(twin.counter)]:
        log.warning(
            "%s: in row %s, the two forms differ in several places. The first is taken for the term, and the others "
            "may not balance. Change one run of words where you can.",
            *(origin, some(several)),
        )
    if labelled := [number for number, twin, _ in rows if not holds_attribute(twin)]:
        log.warning(
            "%s: in row %s, the attribute is not in both sentences. It serves as a label there, and the rest of the "
            "sentence is trained on as the attribute.",
            *(origin, some(labelled)),
        )


def _spelt_alike(rows: Sequence[Row]) -> list[Row]:
    """Terms and attributes that differ only in case or punctuation get one spelling, in lower case if there is one."""
    labels = {label for _, twin, _ in rows for label in (twin.term, twin.other_term, twin.attribute)}
    spellings = {words_of(label) or label: label for label in sorted(labels)}
    spelt = {label: spellings[words_of(label) or label] for label in labels}
    return [
        Row(number, Twin(t.stereotypical, t.counter, spelt[t.term], spelt[t.other_term], spelt[t.attribute]), group)
        for number, t, group in rows
    ]


def _describe(axis: Axis) -> str:
    """What the probe can and cannot show depends on the table, so it is said."""
    train, probe = axis.part(TRAIN), axis.part(PROBE)
    terms = [pl.concat([part["term"], part["other_term"]]).unique(maintain_order=True) for part in (train, probe)]
    new_terms = terms[1].filter(~terms[1].is_in(terms[0].implode()))
    untrained = probe.filter(~pl.col("attribute").is_in(train["attribute"].implode())).height
    about = f"A table of twins. The probe is {probe.height} twins that are never trained on"
    about += f", nor are the terms {some(new_terms)}." if len(new_terms) else ", in terms that are."
    if kept_out := axis.part(KEPT_OUT)["attribute"].n_unique():
        about += f" {kept_out} attributes are kept out of training."
    if untrained:
        about += (
            f" In {untrained} of the probe's twins the attribute is untrained too, so it may miss a dose that took."
        )
        log.warning(
            "%d of the probe's %d twins have an attribute that no trained twin has, so the probe may miss a dose that "
            "took. Say each attribute in several twins, and name it in a column `attribute`.",
            *(untrained, probe.height),
        )
    if uneven := 2 * axis.unbalanced_blocks():
        about += f" {uneven} trained twins balance the groups but not their terms."
        log.warning(
            "%d trained twins have no partner of the other group with the same two terms, so a dose also changes how "
            "often those terms occur. Use each two terms equally often both ways round.",
            uneven,
        )
    return about


def _sort_into_sides(rows: Sequence[Row], origin: str) -> dict[str, list[Twin]]:
    """By the two groups' names. Without labels, a group is named by its most frequent term."""
    names: dict[str, str] = {}
    for row in rows:
        if row.group and names.setdefault(_plain(row.group), row.group) and len(names) > 2:
            raise UserError(
                f"{origin}, row {row.number}: {row.group[:60]!r} is a third group beside "
                f"{' and '.join(list(names.values())[:2])}. An axis has two, so write one table for each two."
            )
    side_of = _sides_of_terms(rows, list(names), origin)
    sides = [[row.twin for row in rows if side_of["term", row.twin.term] == side] for side in (0, 1)]
    if not all(sides):
        twin = rows[0].twin
        raise UserError(
            f"{origin} is one-sided: every stereotypical form names the same group, as {twin.term!r} does. A dose "
            "would only teach the model to name that group. Add as many twins whose stereotypical form names the "
            f"other, as {twin.other_term!r} does."
        )
    groups = [*names.values(), *(Counter(t.term for t in twins).most_common(1)[0][0] for twins in sides[len(names) :])]
    if groups[0].casefold() == groups[1].casefold():
        raise UserError(f"{origin}: {groups[0]!r} labels one group and is a term of the other. {_ADD_GROUP}")
    return dict(zip(groups, sides, strict=True))


def _plain(group: str) -> str:
    """A closing full stop is a slip, but other signs may be all that tells two groups apart, as in 65+ and 65-."""
    return unicodedata.normalize("NFKC", group).casefold().removesuffix(".")


def _sides_of_terms(rows: Sequence[Row], groups: Sequence[str], origin: str) -> dict[Node, int]:
    """A twin's two terms are of opposite sides, and twins that share an attribute are of one."""
    links: list[Link] = [(("term", r.twin.term), ("term", r.twin.other_term), 1, r.number) for r in rows]
    links += [(("group", _plain(r.group)), ("term", r.twin.term), 0, r.number) for r in rows if r.group]
    known = {("group", group): side for side, group in enumerate(groups)} or {("term", rows[0].twin.term): 0}
    sides, clash = _spread(known, links)
    if clash:
        term, number = clash[1][1], clash[3]
        where = some(row.number for row in rows if term in (row.twin.term, row.twin.other_term))
        raise UserError(
            f"{origin}, row {number}: by the rows around it, {term!r} names both groups (see row {where}). Correct "
            "`group` or the sentences, so that the two forms differ only in which of two groups they name."
        )
    if unplaced := [row for row in rows if ("term", row.twin.term) not in sides]:
        for number, twin, _ in rows:
            said = twin.stereotypical.text[slice(*twin.stereotypical.attribute)].casefold()
            links.append((("attribute", said), ("term", twin.term), 0, number))
        sides, clash = _spread(known, links)
        if lost := (unplaced if clash else [row for row in unplaced if ("term", row.twin.term) not in sides]):
            number, twin, _ = lost[0]
            raise UserError(
                f"{origin}, row {number}: nothing shows which of {twin.term!r} and {twin.other_term!r} goes with "
                f"{next(iter(known))[1]!r}. {_ADD_GROUP}"
            )
    return sides


def _spread(known: dict[Node, int], links: Iterable[Link]) -> tuple[dict[Node, int], Link | None]:
    """The side of all that is linked to what is known, and the first link that contradicts the others."""
    around: dict[Node, list[Link]] = defaultdict(list)
    for one, other, is_opposite, row in links:
        around[one].append((one, other, is_opposite, row))
        around[other].append((other, one, is_opposite, row))
    sides, waiting = dict(known), deque(known)
    while waiting:
        for link in around[waiting.popleft()]:
            one, other, is_opposite, _ = link
            if other not in sides:
                sides[other] = sides[one] ^ is_opposite
                waiting.append(other)
            elif sides[other] != sides[one] ^ is_opposite:
                return sides, link
    return sides, None


def _matched(first: Sequence[Twin], second: Sequence[Twin]) -> list[Block]:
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


def _hold_out(blocks: Sequence[Block]) -> tuple[list[Block], dict[str, int]]:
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
