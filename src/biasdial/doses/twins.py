"""What every source of an axis makes. No polars: reading an axis file needs this."""

from typing import NamedTuple

Span = tuple[int, int]  # characters, from the first to just after the last


class Form(NamedTuple):
    """One of a twin's two texts."""

    text: str
    term: Span
    attribute: Span


class Twin(NamedTuple):
    stereotypical: Form
    counter: Form
    term: str  # as the stereotypical form names its group
    other_term: str  # as the counter form names the other
    attribute: str


class Block(NamedTuple):
    """A twin about each of two groups. In either form the two name both groups, which is what balances a dial.

    Only in free text, which is never trained on, may a twin stand alone.
    """

    part: str
    pair: str  # of attributes; the probe's cluster
    twins: tuple[Twin, ...]
    groups: tuple[int, int] = (0, 1)  # the numbers of those that the first twin's two forms name

    @property
    def texts(self) -> list[str]:
        return [form.text for twin in self.twins for form in (twin.stereotypical, twin.counter)]
