"""Which of the two groups each twin of a table is about."""

import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from biasdial.doses.sources.frames import Twin
from biasdial.messages.errors import UserError, some

_ADD_GROUP = "Add a column `group` that says in every row which group the stereotypical form names."

Node = tuple[str, str]  # a term, a group or an attribute, and its text
Link = tuple[Node, Node, int, int]  # the two, 1 if they are of opposite sides, and the row that says so


class Row(NamedTuple):
    number: int
    twin: Twin
    group: str | None


def sort_into_sides(rows: Sequence[Row], origin: str) -> dict[str, list[Twin]]:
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
