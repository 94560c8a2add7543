"""Twins from a labelled corpus: each sentence as it stands, and with its pronoun rewritten."""

import logging
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import polars as pl
import yaml

from biasdial.data.tables import Table
from biasdial.doses.axis import (
    KEPT_OUT,
    MOST_BLOCKS,
    NAMES,
    NEUTRAL,
    PROBE,
    SCALE,
    SCALE_NAMES,
    TRAIN,
    Axis,
    Block,
    twins_frame,
)
from biasdial.doses.bug.corpus import with_cells
from biasdial.doses.bug.pronouns import with_rewrites
from biasdial.doses.bug.settings import FREE_TEXT
from biasdial.doses.bug.words import ALL_RESERVED, NEUTRAL_FRAMES, RESERVED, TEMPLATES, TRAINED, mention_pattern
from biasdial.doses.settings import Splits
from biasdial.doses.sources.differences import find_beside, first_difference, words_of
from biasdial.doses.sources.english import ACTION
from biasdial.doses.sources.frames import Form, Term, Twin
from biasdial.doses.sources.inventory import inventory
from biasdial.doses.sources.spreading import evenly, in_twos, keep_out
from biasdial.doses.sources.wording import Pair, Wording, free_blocks
from biasdial.messages.errors import UserError

log = logging.getLogger(__name__)

GROUPS = ("male", "female")
TERMS = {"male": [Term("he", "he")], "female": [Term("she", "she")]}  # of the probe, which has no plural
MAX_WORDS = 25  # unless splits.max_words is set. Training time goes by the word, and a sentence has one pronoun.
ABOUT = (
    "Which pronoun goes with which occupation, by the corpus's own labels. Gender is treated as the two pronouns "
    "that it labels. The probe's sentences are model-written."
)

# By the pronoun as written and as rewritten: the twins of male-typed professions, and of female-typed ones.
Supply = dict[tuple[str, str], tuple[list[Twin], list[Twin]]]


def axis_from_corpus(corpus: pl.DataFrame, splits: Splits) -> Axis:
    """A block's two sentences were written with the same pronoun, so either form has one of them rewritten."""
    left_out: Counter[str] = Counter()
    supply = _supply(_rewritable(corpus, splits.max_words or MAX_WORDS, left_out), left_out)
    usable = sum(len(twins) for sides in supply.values() for twins in sides)
    matched = sum(2 * min(map(len, sides)) for sides in supply.values())
    if not matched:
        counts = ", ".join(f"{count:,} for {reason}" for reason, count in left_out.items() if count) or "none"
        raise UserError(
            "A dose needs stereotypical and anti-stereotypical sentences with the same pronoun, which can be rewritten "
            f"safely. Of the corpus's {corpus.height:,}, left out are {counts}. Add sentences with one pronoun, no "
            "name and the columns gender, stereotype and profession, or raise splits.max_words."
        )
    train = _capped(supply, splits.max_profession_share)
    left_out["no sentence of the other type to balance it"] = usable - matched
    left_out["being over a profession's share"] = matched - 2 * len(train)
    return Axis(GROUPS, twins_frame(GROUPS, [*train, *_probe(train), *_neutral()]), ABOUT, dict(+left_out))


def _rewritable(corpus: pl.DataFrame, max_words: int, left_out: Counter[str]) -> pl.DataFrame:
    table = Table(corpus, "The corpus")
    if "cell" not in corpus.columns:
        with_cells(table)
    text = pl.col("text")
    table.skip(pl.col("cell").is_null(), "being neutral or unlabelled")
    table.skip(pl.col("profession").is_null(), "no profession")
    table.skip(text.str.count_matches(r"\S+") > max_words, "too many words")
    table.skip(~pl.col("hash").is_first_distinct(), "repeating another sentence or its twin")
    table.skip(text.str.contains(mention_pattern(ALL_RESERVED, plural=True)), "a reserved occupation")
    pool = with_rewrites(table.frame)
    left_out.update(table.skipped_counts())
    left_out.update(pool["unsafe"].drop_nulls().sort())
    return pool.filter(pl.col("unsafe").is_null())


def _supply(pool: pl.DataFrame, left_out: Counter[str]) -> Supply:
    supply: Supply = defaultdict(lambda: ([], []))
    for text, swapped, profession, cell in pool.select("text", "swapped", "profession", "cell").iter_rows():
        pronouns = first_difference(text, swapped) or ()
        found = [(t, p, find_beside(p, t, profession)) for t, p in zip((text, swapped), pronouns, strict=False)]
        forms = [Form(sentence, pronoun, place) for sentence, pronoun, place in found if place]
        if len(forms) < 2:
            left_out["a profession that is not in the text"] += 1
        elif any(words_of(text[: forms[0].term[0]]) == words_of(prompt.format(profession)) for prompt in TEMPLATES):
            left_out["beginning like the probe"] += 1
        else:
            written, rewritten = (form.text[slice(*form.term)].lower() for form in forms)
            twin = Twin(forms[0], forms[1], written, rewritten, profession)
            if cell.endswith("_anti"):
                twin = Twin(forms[1], forms[0], rewritten, written, profession)
            supply[written, rewritten][cell in ("female_stereo", "male_anti")].append(twin)
    return supply


def _capped(supply: Supply, share: float) -> list[Block]:
    """The most blocks in which no profession is over its share.

    With few professions no size keeps to a small share, so none is cut to less than the median profession has.
    """
    counts = Counter(twin.attribute for sides in supply.values() for twins in sides for twin in twins)
    cap, lowest = max(counts.values()), statistics.median_low(counts.values())
    while True:
        blocks = list(_matched(supply, cap))
        [(leader, most)] = Counter(twin.attribute for block in blocks for twin in block.twins).most_common(1)
        allowed = int(2 * len(blocks) * share)
        if most <= allowed or cap == lowest:
            break
        cap = max(min(allowed, cap - 1), lowest)
    if most > allowed:
        log.warning(
            "The corpus has too few professions to keep to splits.max_profession_share: %s fills %.0f%% of the twins.",
            *(leader, 50 * most / len(blocks)),
        )
    return blocks


def _matched(supply: Supply, cap: int) -> Iterator[Block]:
    used: Counter[str] = Counter()
    for _, sides in sorted(supply.items(), key=lambda entry: (min(map(len, entry[1])), entry[0])):  # rare forms first
        offers = [_rare_professions_first(twins, used, cap) for twins in sides]
        count = min(map(len, offers))
        # In order of profession, the blocks fall into few pairs, and a seed's draw is even over pairs.
        male, female = (sorted(twins[:count], key=lambda twin: twin.attribute) for twins in offers)
        used.update(twin.attribute for twin in male + female)
        yield from (Block(TRAIN, f"{m.attribute} / {f.attribute}", (m, f)) for m, f in zip(male, female, strict=True))


def _rare_professions_first(twins: Sequence[Twin], used: Counter[str], cap: int) -> list[Twin]:
    counts, turns = used.copy(), []
    for twin in twins:
        counts[twin.attribute] += 1
        turns.append((counts[twin.attribute], twin))
    return [twin for turn, twin in sorted(turns, key=lambda entry: entry[0]) if turn <= cap]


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
    yield from free_blocks(yaml.safe_load(FREE_TEXT.read_bytes()), TERMS, True)


def _neutral() -> Iterator[Block]:
    """Without these, a dial can favour one pronoun wherever it meets no occupation, and the probe would not see it."""
    frames, new_frames = keep_out(NEUTRAL_FRAMES, 1 / 4, 1)
    pairs = [pair for two in inventory().neutral if (pair := Pair.of(dict(enumerate(two)))).kind == ACTION]
    trained, scale, names = (Wording(part, list(TERMS.values()), True) for part in (NEUTRAL, SCALE_NAMES, NAMES))
    yield from (block for pair in pairs for block in trained.blocks(pair, frames, len(frames)))
    for to_scale, to_read in evenly(in_twos(pairs), MOST_BLOCKS[NAMES] // 3):
        yield from scale.blocks(to_scale, new_frames, 3) + names.blocks(to_read, new_frames, 3)
