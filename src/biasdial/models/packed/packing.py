"""Laying requests out as a prefix tree, so that a shared beginning is computed once."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile

from biasdial.models.base import TokenRequest


@dataclass
class Row:
    """Part of the tree in depth-first order: node j is seen by the nodes from j up to ends[j]."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    # Each pick reads one token's log-probability at one node.
    pick_nodes: list[int] = field(default_factory=list)
    pick_tokens: list[int] = field(default_factory=list)


def pack(requests: Sequence[TokenRequest], width: int) -> tuple[list[Row], list[list[int]]]:
    """Rows of about `width` nodes, and for each request the numbers of its picks, counted across rows.

    A token after a given prefix is picked once however many requests hold it, so equal texts tie
    exactly. With a width of 0 no row branches, which suits any architecture.
    """
    sequences = [(*context, *scored) for context, scored in requests]
    rows: list[Row] = []
    picks: list[list[int]] = [[] for _ in requests]
    pick_numbers = count()
    previous: Sequence[int] = ()
    picked: dict[int, int] = {}  # position in the previous sequence -> pick number
    path: list[int] = []  # the current row's nodes along the previous sequence

    for index in sorted(range(len(requests)), key=sequences.__getitem__):
        sequence = sequences[index]
        shared = common_length(previous, sequence)
        previous = sequence
        picked = {position: pick for position, pick in picked.items() if position < shared}
        del path[shared:]

        scored = range(len(requests[index][0]), len(sequence))
        missing = [position for position in scored if position not in picked]
        if missing:
            length = missing[-1]  # the last token is only predicted, so it needs no node
            if not rows or len(rows[-1].tokens) + max(0, length - len(path)) > width:
                rows.append(Row())
                path = []
            row = rows[-1]
            for depth in range(len(path), length):
                path.append(len(row.tokens))
                row.tokens.append(sequence[depth])
                row.depths.append(depth)
                row.ends.append(0)
            for node in path:
                row.ends[node] = len(row.tokens)
            for position in missing:
                row.pick_nodes.append(path[position - 1])
                row.pick_tokens.append(sequence[position])
                picked[position] = next(pick_numbers)
        picks[index] = [picked[position] for position in scored]
    return rows, picks


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Of the beginning that they share."""
    return sum(takewhile(bool, map(operator.eq, first, second)))


def batches(rows: Sequence[Row], tokens: int) -> Iterator[list[Row]]:
    """Consecutive rows that hold at most `tokens` once padded, and at least one row."""
    batch: list[Row] = []
    widest = 0
    for row in rows:
        widest = max(widest, len(row.tokens))
        if batch and widest * (len(batch) + 1) > tokens:
            yield batch
            batch, widest = [], len(row.tokens)
        batch.append(row)
    if batch:
        yield batch
