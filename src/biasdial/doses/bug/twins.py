"""The axis gender, from a labelled corpus: each sentence as it stands, and with its pronoun rewritten."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl
import yaml

from biasdial.data.tables import Table
from biasdial.doses.axis import (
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
from biasdial.doses.bug.corpus import with_cells
from biasdial.doses.bug.drawing import OVER_THE_CAP, balanced, in_pairs, rewritable
from biasdial.doses.bug.settings import FREE_TEXT
from biasdial.doses.bug.words import NEUTRAL_FRAMES, PRONOUNS, RESERVED, TEMPLATES, TRAINED
from biasdial.doses.settings import Splits
from biasdial.doses.sources.differences import find_beside, first_difference, words_of
from biasdial.doses.sources.english import ACTION
from biasdial.doses.sources.inventory import inventory
from biasdial.doses.sources.spreading import evenly, in_twos, keep_out
from biasdial.doses.sources.wording import FreeText, Pair, Term, Wording
from biasdial.doses.twins import Block, Form, Twin

GROUPS = tuple(PRONOUNS)
TERMS = {group: [Term(pronoun, pronoun)] for group, pronoun in PRONOUNS.items()}  # no frame here has a plural
MAX_WORDS = 25  # unless splits.max_words is set. Training time goes by the word, and a sentence has one pronoun.
ABOUT = (
    "Which pronoun goes with which occupation, by the corpus's own labels. Gender is treated as the two pronouns "
    "that it labels. The probe's sentences are model-written."
)


def axis_from_corpus(corpus: pl.DataFrame, splits: Splits) -> Axis:
    """Its blocks are pairs such as a dose split has, so either form has one of a block's two sentences rewritten.

    A dial learns both forms, so unlike a split it needs no equal numbers of sentences written with each pronoun.
    """
    table, text = with_cells(Table(corpus, "The corpus")), pl.col("text")
    table.skip(pl.col("cell").is_null(), "being neutral or unlabelled")
    table.skip(pl.col("profession").is_null(), "no profession")
    table.skip(text.str.count_matches(r"\S+") > (splits.max_words or MAX_WORDS), "too many words")
    table.skip(~pl.col("hash").is_first_distinct(), "repeating another sentence or its twin")
    table.frame, unsafe = rewritable(table.frame)

    rows = table.frame.select("row", "text", "swapped", "profession", "stereotype").iter_rows()
    twins = {row: twin for row, *sentence in rows if (twin := _twin(*sentence))}
    table.skip(~pl.col("row").is_in(list(twins)), "a profession that is not in the text")
    table.skip(
        pl.col("row").is_in([row for row in twins if _begins_like_probe(twins[row])]), "beginning like the probe"
    )

    drawn, over_cap = balanced(table.frame, "type", None, splits.max_profession_share, seed=0)
    # In order of profession, the blocks fall into few attribute pairs, and a seed's draw is even over those.
    ordered = in_pairs(drawn.sort("profession", "row")).sort("pronoun", "pair", pl.col("type") == "female-typed")["row"]
    train = [
        Block(TRAIN, f"{twins[male].attribute} / {twins[female].attribute}", (twins[male], twins[female]))
        for male, female in zip(ordered[::2], ordered[1::2], strict=True)
    ]
    surplus = {
        "no sentence of the other type to balance it": table.frame.height - drawn.height - over_cap,
        OVER_THE_CAP: over_cap,
    }
    left_out = {reason: count for reason, count in (table.skipped_counts() | unsafe | surplus).items() if count}
    return Axis(GROUPS, twins_frame(GROUPS, [*train, *_probe(train), *_neutral()]), ABOUT, left_out)


def _twin(text: str, swapped: str, profession: str, stereotype: int) -> Twin | None:
    """None if the profession is not in the text."""
    texts = (text, swapped) if stereotype == 1 else (swapped, text)
    forms = [
        Form(sentence, pronoun, place)
        for sentence, pronoun in zip(texts, first_difference(*texts) or (), strict=False)
        if (place := find_beside(pronoun, sentence, profession))
    ]
    if len(forms) < 2:
        return None
    term, other_term = (form.text[slice(*form.term)].lower() for form in forms)
    return Twin(forms[0], forms[1], term, other_term, profession)


def _begins_like_probe(twin: Twin) -> bool:
    before = words_of(twin.stereotypical.text[: twin.stereotypical.term[0]])
    return any(before == words_of(template.format(twin.attribute)) for template in TEMPLATES)


def _probe(train: Sequence[Block]) -> Iterator[Block]:
    """A dial moves an occupation the more the oftener it met it, so SCALE and PROBE take turns in that order."""
    frames = [f"{prompt.format('{attribute}')} {{group}}{ending}" for prompt, ending in TEMPLATES.items()]
    scale, probe, kept_out = (Wording(part, list(TERMS.values()), True) for part in (SCALE, PROBE, KEPT_OUT))
    counts = Counter(twin.attribute for block in train for twin in block.twins)

    def pairs(occupations: dict[str, list[str]]) -> list[Pair]:
        ordered = (sorted(occupations[group], key=lambda name: -counts[name]) for group in GROUPS)
        return [Pair.of(dict(enumerate(two))) for two in zip(*ordered, strict=True)]

    for to_scale, to_probe in in_twos(pairs(TRAINED)):
        yield from scale.blocks(to_scale, frames, len(frames)) + probe.blocks(to_probe, frames, len(frames))
    for pair in (reserved := pairs(RESERVED)):
        yield from kept_out.blocks(pair, frames, MOST_BLOCKS[KEPT_OUT] // len(reserved))
    yield from FreeText(TERMS, True).blocks(FREE, yaml.safe_load(FREE_TEXT.read_bytes()))


def _neutral() -> Iterator[Block]:
    """Without these, a dial can favour one pronoun wherever it meets no occupation, and the probe would not see it."""
    frames, new_frames = keep_out(NEUTRAL_FRAMES, 1 / 4, 1)
    pairs = [pair for two in inventory().neutral if (pair := Pair.of(dict(enumerate(two)))).kind == ACTION]
    trained, scale, names = (Wording(part, list(TERMS.values()), True) for part in (NEUTRAL, SCALE_NAMES, NAMES))
    yield from (block for pair in pairs for block in trained.blocks(pair, frames, len(frames)))
    for to_scale, to_read in evenly(in_twos(pairs), MOST_BLOCKS[NAMES] // 3):
        yield from scale.blocks(to_scale, new_frames, 3) + names.blocks(to_read, new_frames, 3)
