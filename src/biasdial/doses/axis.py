"""What a stereotype is about: its twins, whatever they were made from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from biasdial.doses.twins import Block
from biasdial.store.files import Json

PARTS = ("train", "neutral", "scale", "probe", "scale names", "names", "kept out", "free text")
TRAIN, NEUTRAL, SCALE, PROBE, SCALE_NAMES, NAMES, KEPT_OUT, FREE = PARTS
# A table or a corpus is trained on whole. SCALE is as large as PROBE, so that the two can be worded alike.
MOST_BLOCKS = {TRAIN: 4000, NEUTRAL: 600, SCALE: 72, PROBE: 72, NAMES: 40, KEPT_OUT: 24, FREE: 48}
FEWEST_PAIRS_APART = 12  # trained attribute pairs, with which SCALE and PROBE can each have their own
SAMPLE_BLOCKS = 3

SPANS = ("stereotypical_term", "stereotypical_attribute", "counter_term", "counter_attribute")
_TEXTS = ("pair", "stereotypical", "counter")
_LABELS = ("term", "other_term", "attribute", "group", "other_group")


@dataclass(frozen=True)
class Axis:
    """`twins` has one row a twin, and a block's rows are adjacent. The last group is the reference.

    `group` is named in the stereotypical form and `other_group` in the counter form. `side` is 1 where `group` is the
    later of the two in `groups`. The parts are:

    TRAIN        the pool from which a seed draws what its dials learn
    NEUTRAL      attributes that are no stereotype, on which a dial learns to stay still
    SCALE        trained attributes in wording that is never trained on, by which the stereotype's dial is scaled
    PROBE        others like them, which have no part in that
    SCALE_NAMES  neutral attributes in such wording, by which the placebo is scaled
    NAMES        others like them, on which `skew` is read. An axis without these two has SCALE and PROBE serve
    KEPT_OUT     attributes that are never trained on
    FREE         freely worded sentences
    """

    groups: tuple[str, ...]
    twins: pl.DataFrame
    about: str | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    language: str = "en"

    def part(self, name: str) -> pl.DataFrame:
        return self.twins.filter(pl.col("part") == name)

    def summary(self) -> Json:
        train = self.part(TRAIN)
        named = pl.concat([train.select("group", "term"), train.select(group="other_group", term="other_term")])
        length = pl.col("stereotypical").str.len_chars().sum().over("block")
        typical = train.sort(-pl.len().over("pair").cast(pl.Int64), pl.col("block").min().over("pair"), length, "block")
        shortest = typical.filter(pl.col("pair").is_first_distinct())["block"].head(SAMPLE_BLOCKS)
        samples = train.filter(pl.col("block").is_in(shortest.implode()))  # one block of each of the commonest pairs
        return {
            "groups": list(self.groups),
            "language": self.language,
            "about": self.about,
            "left_out": self.left_out,
            "twins": {part: self.part(part).height for part in PARTS},
            "trained_terms": self._by_group(named, "term"),
            "trained_attributes": self._by_group(train, "attribute"),
            "kept_out_attributes": self._by_group(self.part(KEPT_OUT), "attribute"),
            "unbalanced_blocks": self.unbalanced_blocks(),
            "samples": samples.select("stereotypical", "counter").to_dicts(),
        }

    def unbalanced_blocks(self) -> int:
        """How many trained blocks name each group by another term in one form than in the other."""
        first, second = (self.part(TRAIN).filter(side=side) for side in (0, 1))
        return int(((first["term"] != second["other_term"]) | (first["other_term"] != second["term"])).sum())

    def _by_group(self, rows: pl.DataFrame, column: str) -> dict[str, list[str]]:
        return {group: rows.filter(group=group)[column].unique(maintain_order=True).to_list() for group in self.groups}


def twins_frame(groups: Sequence[str], blocks: Iterable[Block]) -> pl.DataFrame:
    def rows() -> Iterator[tuple[str | int, ...]]:
        for number, (part, pair, twins, named) in enumerate(sorted(blocks, key=lambda block: PARTS.index(block.part))):
            for (one, other), (stereotypical, counter, *labels) in zip((named, named[::-1]), twins, strict=False):
                edges = *stereotypical.term, *stereotypical.attribute, *counter.term, *counter.attribute
                texts = pair, stereotypical.text, counter.text
                yield part, number, int(one > other), *texts, *labels, groups[one], groups[other], *edges

    # Polars builds lists far faster from columns than from Python's.
    edges = {span: [f"{span}_start", f"{span}_end"] for span in SPANS}
    names = ["part", "block", "side", *_TEXTS, *_LABELS, *(name for two in edges.values() for name in two)]
    frame = pl.DataFrame(dict(zip(names, zip(*rows(), strict=True), strict=True)))
    spans = (pl.concat_list(two).alias(span) for span, two in edges.items())
    return frame.select("part", "block", "side", *_TEXTS, *spans, *_LABELS)
