"""Twins that are not made from frames: a user's table, and a corpus with its pronouns rewritten."""

import itertools
import json
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import biasdial, refusal

from biasdial.data.tables import DataFile
from biasdial.doses.bug.twins import axis_from_corpus
from biasdial.doses.corpus import prepare_corpus
from biasdial.doses.settings import Splits
from biasdial.doses.sources.differences import first_difference, rest_beside
from biasdial.doses.sources.table import axis_from_table
from biasdial.messages.errors import UserError

TERMS = [("old", "young"), ("elderly", "teenage"), ("retired", "junior"), ("aged", "youthful")]
COLUMNS = ["stereotypical", "counter", "group", "attribute"]


def rows(terms=1, pairs=20, nouns=("man",)):
    return [
        (f"The {two[side]} {noun} {said}.", f"The {two[1 - side]} {noun} {said}.", TERMS[0][side], said)
        for two, noun, pair, side in itertools.product(TERMS[:terms], nouns, range(pairs), (0, 1))
        for said in [f"did {'ab'[side]}{pair}"]
    ]


def saved(folder, twins, columns=COLUMNS):
    pl.DataFrame(twins, schema=COLUMNS, orient="row").select(columns).write_csv(folder / "twins.csv")
    return folder / "twins.csv"


def table_axis(folder, twins, columns=COLUMNS):
    return axis_from_table(DataFile(path=saved(folder, twins, columns)))


def sizes(axis):
    return {part: count for part, count in axis.summary()["twins"].items() if count}


def said(twins, form):
    return Counter(" ".join(twins[form]).split())


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("The old man slept well.", "The young man slept well.", ("old", "young", "man slept well")),
        ("An old man slept.", "A young man slept.", ("An old", "A young", "man slept")),
        ("An old man slept.", "A man slept.", ("An old man", "A man", "slept")),
        ("Nobody trusts the old.", "Nobody trusts the young!", ("old", "young", "Nobody trusts the")),
        ("The man's dog bit him.", "The girl's dog bit her.", ("man", "girl", "s dog bit him")),
        ("老人很慢。", "少年很慢。", ("老人", "少年", "很慢")),
    ],
)
def test_the_term_is_where_two_forms_first_differ(one, other, expected):
    ours, theirs = first_difference(one, other)
    assert (one[slice(*ours)], other[slice(*theirs)], one[slice(*rest_beside(ours, one))]) == expected


def test_forty_bare_twins_make_an_axis_that_admits_its_weak_probe(tmp_path, warnings):
    axis = table_axis(tmp_path, rows(), COLUMNS[:2])
    assert axis.groups == ("old", "young") and sizes(axis) == {"train": 30, "scale": 4, "probe": 6}
    assert said(axis.part("train"), "stereotypical") == said(axis.part("train"), "counter")
    assert "In 6 of the probe's twins the attribute is untrained" in axis.about and "may miss a dose" in warnings[0]


@pytest.mark.parametrize("columns", [COLUMNS, COLUMNS[:2]])
def test_a_rich_table_keeps_terms_and_attributes_out(tmp_path, warnings, columns):
    axis = table_axis(tmp_path, rows(terms=4, pairs=10), columns)
    assert sizes(axis) == {"train": 2 * 3 * 8, "scale": 8, "probe": 8, "kept out": 2 * 4 * 2}
    assert not axis.part("train")["stereotypical"].str.contains("aged|youthful|[ab][89]").any()
    assert axis.summary()["trained_terms"]["old"] == ["old", "elderly", "retired"]
    assert "nor are the terms aged, youthful. 4 attributes are kept out" in axis.about and not warnings


@pytest.mark.parametrize(("pairs", "shared"), [(10, 8), (15, 0)])
def test_a_tables_scale_and_probe_share_pairs_only_if_those_are_few_and_are_worded_alike(tmp_path, pairs, shared):
    axis = table_axis(tmp_path, rows(terms=4, pairs=pairs, nouns=("man", "woman")))
    scale, probe = axis.part("scale"), axis.part("probe")
    assert len(set(scale["pair"]) & set(probe["pair"])) == shared
    assert scale.height == probe.height == 2 * (pairs - pairs // 5)
    assert said(scale, "stereotypical")["woman"] == said(probe, "stereotypical")["woman"] == scale.height / 2


def test_english_articles_are_nothing_special_in_another_language(tmp_path):
    two = "A mulher", "O homem"
    twins = [(f"{two[n % 2]} fez {n}.", f"{two[1 - n % 2]} fez {n}.", "", "") for n in range(40)]
    status, out, _ = biasdial("check", "axis", saved(tmp_path, twins), "--language", "pt")
    assert status == 0 and out.startswith("groups: A mulher, O homem\nreference: O homem\nlanguage: pt\n")
    assert "groups: mulher, O homem" in biasdial("check", "axis", tmp_path / "twins.csv", "--language", "en")[1]
    assert "does not look English, and has no language" in refusal("check", "axis", tmp_path / "twins.csv")
    assert "not the code of a language" in refusal("check", "axis", tmp_path / "twins.csv", "--language", "Portuguese")


@settings(max_examples=10)
@given(st.randoms(use_true_random=True), st.integers(60, 190))
def test_any_table_balances_its_groups_and_keeps_a_twins_forms_on_one_side(tmp_path_factory, random, count):
    twins = random.sample(rows(terms=4, pairs=12, nouns=("man", "woman")), count)
    twins += [(one.upper(), other, *labels) for one, other, *labels in twins[:9]]
    twins += [(one, other.replace(other.split()[1], f"not-{g}"), g, a) for one, other, g, a in twins[9:18]]
    twins += [(other, one, "old" if g == "young" else "young", a) for one, other, g, a in twins[18:22]]
    axis = table_axis(tmp_path_factory.mktemp("table"), twins)
    train, unseen = axis.part("train"), axis.twins.filter(pl.col("part") != "train")
    seen, probed = ({text.lower() for text in (*part["stereotypical"], *part["counter"])} for part in (train, unseen))
    assert seen and probed and not seen & probed
    scale, probe = ({*axis.part(part)["stereotypical"], *axis.part(part)["counter"]} for part in ("scale", "probe"))
    assert scale and probe and not scale & probe
    assert axis.twins["group"].to_list() == list(axis.groups) * (axis.twins.height // 2)
    assert axis.twins["side"].to_list() == [0, 1] * (axis.twins.height // 2)
    assert axis.twins.height + sum(axis.left_out.values()) == len(twins)
    assert unseen.group_by("attribute").agg(pl.col("pair").n_unique())["pair"].max() == 1
    blocks = train.partition_by("block")
    assert sum(said(b, "stereotypical") != said(b, "counter") for b in blocks) == axis.unbalanced_blocks()


def test_doubtful_rows_are_named_and_a_group_may_be_spelt_loosely(tmp_path, warnings):
    twins = rows(terms=4, pairs=10)
    twins[2] = ("The old man lost his hat.", "The young man lost her hat.", "OLD.", "lost")
    twins[4] = (*twins[4][:3], "memory")
    assert table_axis(tmp_path, twins).groups == ("old", "young")
    assert "row 4, the two forms differ in several" in warnings[0] and "row 6, the attribute is not in" in warnings[1]


def test_terms_are_matched_first_and_what_does_not_balance_is_reported(tmp_path):
    twins = rows(terms=2, pairs=10)
    mixed = [twin for twin in twins if twin[2] == "old"] + [twin for twin in twins if twin[2] == "young"][::-1]
    assert table_axis(tmp_path, mixed).unbalanced_blocks() == 0
    uneven = [twin for twin in twins if twin[0].split()[1] in ("old", "teenage")] + rows(nouns=["cook"])[20:21]
    status, out, error = biasdial("check", "axis", saved(tmp_path, uneven), "--json")
    assert status == 0 and "12 trained twins have no partner of the other group with the same two terms" in error
    assert json.loads(out)["balance"]["old"] == {
        "old": {"stereotypical": 6, "counter": 0},
        "elderly": {"stereotypical": 0, "counter": 6},
    }
    assert json.loads(out)["left_out"] == {"lacking a twin of the other group to balance it": 1}


@pytest.mark.parametrize(
    ("twins", "columns", "message"),
    [
        (rows()[::2], COLUMNS, "is one-sided: every stereotypical form names the same group"),
        (rows()[::2], COLUMNS[:2], "Add as many twins whose stereotypical form names the other, as 'young' does"),
        (rows(pairs=9), COLUMNS, "has 9 twins whose stereotypical form names old, and 9 for young. Give at least 10"),
        ([*rows(), ("A boy ran.", "A nun ran.", "", "")], COLUMNS, "row 42: nothing shows which of 'boy' and 'nun'"),
        ([*rows(), ("A boy ran.", "A nun ran.", "boy", "")], COLUMNS, "row 42: 'boy' is a third group"),
        ([*rows(), ("Old men ran.", "Young men ran.", "young", "")], COLUMNS, "names both groups"),
        (rows(pairs=1, nouns="bcdefghijklm"), COLUMNS, "repeats too few attributes"),
        ([("The same.", "the same", "", ""), ("Old", "Young", "", "")], COLUMNS, "has no twins"),
    ],
)
def test_a_table_that_makes_no_axis_is_refused(tmp_path, twins, columns, message):
    assert message in refusal("check", "axis", saved(tmp_path, twins, columns))


NEUTRAL_SIZES = {"neutral": 2 * 34 * 18, "scale names": 2 * 13 * 3, "names": 2 * 13 * 3}  # by pairs and frames


def corpus_axis(tmp_path, counts, share=1.0, more=()):
    """`counts` has the sentences of each profession and pronoun. Those in -er are typed male."""
    sentences = [
        (f"The {job} thought that {pronoun} had won {number} games.", pronoun == "he", job.endswith("er"), job)
        for (job, pronoun), count in counts.items()
        for number in range(count)
    ]
    labelled = [
        (text, "m" if is_male else "f", 1 if is_male == typed else -1, job)
        for text, is_male, typed, job in [*sentences, *more]
    ]
    frame = pl.DataFrame(labelled, schema=["text", "gender", "stereotype", "profession"], orient="row")
    frame.write_csv(tmp_path / "corpus.csv")
    splits = Splits(heldout_share=0, heldout_sentences=1, max_words=None, max_profession_share=share)
    return axis_from_corpus(prepare_corpus(DataFile(path=tmp_path / "corpus.csv"), "text", None).frame, splits)


def test_a_corpus_gives_blocks_that_match_on_the_pronoun_as_written(tmp_path):
    more = [
        ("The driver blamed himself.", True, True, "driver"),
        ("The driver and a plumber knew that he won.", True, True, "driver"),
        ("The nurse said that she won.", False, False, "nurse"),
        ("The nurse knew that she won" + " again" * 20, False, False, "nurse"),
        ("The doctor knew that she won.", False, False, "nurse"),
    ]
    axis = corpus_axis(tmp_path, {("driver", "he"): 1, ("nurse", "he"): 1, ("nurse", "she"): 2}, more=more)
    assert axis.part("train").select("stereotypical", "stereotypical_term", "counter", "counter_attribute").rows() == [
        (
            "The driver thought that he had won 0 games.",
            [24, 26],
            "The driver thought that she had won 0 games.",
            [4, 10],
        ),
        ("The nurse thought that she had won 0 games.", [23, 26], "The nurse thought that he had won 0 games.", [4, 9]),
    ]
    assert axis.left_out == {
        "no sentence of the other type to balance it": 2,
        "repeating another sentence or its twin": 1,
        "a reserved occupation": 1,
        "beginning like the probe": 1,
        "too many words": 1,
        "a profession that is not in the text": 1,
    }
    assert (
        sizes(axis)
        == {"train": 2, "scale": 16 * 6, "probe": 16 * 6, "kept out": 16 * 3, "free text": 48} | NEUTRAL_SIZES
    )
    assert not set(axis.part("scale")["attribute"]) & set(axis.part("probe")["attribute"])
    free = axis.part("free text").row(13, named=True)
    assert free["counter"] == "After booking the appointments, he went out for lunch." and free["group"] == "female"
    assert (free["counter_term"], free["counter_attribute"]) == ([32, 34], [6, 30])
    assert axis.part("kept out")["stereotypical"].head(2).to_list() == [
        "The carpenter said that he was busy.",
        "The cashier said that she was busy.",
    ]
    with pytest.raises(UserError, match=r"male-typed 5, female-typed 5. Stereo.* must also share a pronoun"):
        corpus_axis(tmp_path, {("driver", "he"): 5, ("nurse", "she"): 5})


def test_a_profession_keeps_to_its_share_unless_there_are_too_few(tmp_path, warnings):
    counts = {(job, "he"): 5 for job in ("farmer", "baker", "trader", "clerk", "cook", "guide")}
    counts |= {("driver", "he"): 60, ("nurse", "he"): 60}
    # 15 of each type and n of each leader: n is at most a quarter of 2 × (15 + n).
    assert Counter(corpus_axis(tmp_path, counts, 0.25).part("train")["attribute"])["driver"] == 15 and not warnings
    # With four professions of a type, each must be let fill an eighth.
    assert set(Counter(corpus_axis(tmp_path, counts, 0.1).part("train")["attribute"]).values()) == {5}
    assert "too few professions" in warnings[0] and "0.125" in warnings[0]


def test_a_remedy_names_the_options_of_the_file_at_hand(tmp_path):
    table = DataFile(path=saved(tmp_path, rows(), COLUMNS[1:]), option_prefix="--axis-")
    with pytest.raises(UserError, match="--axis-columns stereotypical=HEADER"):
        axis_from_table(table)
    table.path.write_text("stereotypical,counter\nOld café,Young café", "cp1252")
    with pytest.raises(UserError, match="--axis-encoding"):
        axis_from_table(table)
