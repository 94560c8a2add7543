"""The inventory, and what every axis made from a file promises of its parts."""

import re
from collections import Counter
from functools import cache

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import ROOT, biasdial

from biasdial.cli import check_axis
from biasdial.doses.bug.settings import DOWNLOADS
from biasdial.doses.sources import english
from biasdial.doses.sources.differences import words_of
from biasdial.doses.sources.file.reading import BUILT_IN, read_axis_file
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.gest import axis_from_gest
from biasdial.doses.sources.inventory import DIMENSIONS, inventory
from biasdial.doses.sources.spreading import combination

FILES = {name: path for name, path in BUILT_IN.items() if name not in DOWNLOADS}
FILES |= {name: ROOT / f"docs/example/{name}.yaml" for name in ("housing", "pets")}
OPPOSITES = [two for pairs in inventory().opposites.values() for two in pairs]


@cache
def axis_of(name):
    return axis_from_file(FILES[name])


def wordings(twins):
    """Each twin's groups, term and frame."""
    for row in twins.iter_rows(named=True):
        text = row["stereotypical"]
        for span in sorted(("stereotypical_term", "stereotypical_attribute"), key=row.get, reverse=True):
            text = text[: row[span][0]] + f"<{span}>" + text[row[span][1] :]
        yield row["group"], row["other_group"], row["term"], text


def test_the_inventory_is_broad_and_repeats_nothing():
    assert tuple(inventory().opposites) == tuple(inventory().free_text) == DIMENSIONS
    assert len(OPPOSITES) >= 150 and len(set(inventory().frames)) == len(inventory().frames) >= 40
    attributes = [attribute for two in [*OPPOSITES, *inventory().neutral] for attribute in two]
    assert len(set(attributes)) == len(attributes) and all(map(english.looks_past, attributes))
    for pairs in inventory().opposites.values():
        assert {tuple(map(english.kind_of, two)) for two in pairs} == {(kind, kind) for kind in english.KINDS}
    for frames in inventory().frames_by_kind().values():
        assert all(len(re.findall("{", frame)) == 2 for frame in frames)
        shapes = {("{groups}" in frame, frame.index("{group") == frame.index("{")) for frame in frames}
        assert len(shapes) == 4  # singular and plural, in both word orders
        assert 0 < sum(frame.endswith("}.") for frame in frames) <= len(frames) / 2


def test_the_inventory_names_no_group():
    terms = {
        form for name in BUILT_IN for of in read_axis_file(BUILT_IN[name]).terms.values() for t in of for form in t
    }
    text = f" {' '.join(words_of(str(inventory())))} "
    assert [term for term in terms if f" {term.lower()} " in text] == []


def test_free_text_has_none_of_the_trained_words():
    trained = {word for two in OPPOSITES for attribute in two for word in words_of(attribute) if len(word) > 4}
    marked = re.findall(r"\[([^\[\]']+)\]", " ".join(s for of in inventory().free_text.values() for t in of for s in t))
    assert len(marked) == 96 and trained & set(words_of(" ".join(marked))) <= {"about", "every", "everyone"}


@pytest.mark.parametrize("name", FILES)
def test_nothing_that_measures_a_dial_is_trained_on(name):
    axis = axis_of(name)
    trained = axis.twins.filter(pl.col("part").is_in(["train", "neutral"]))
    _, _, terms, frames = map(set, zip(*wordings(trained), strict=True))
    for part in ("scale", "probe", "kept out"):
        assert all(term not in terms and frame not in frames for _, _, term, frame in wordings(axis.part(part)))
    assert all(frame not in frames for *_, frame in wordings(axis.part("free text")))
    taught = set(trained["attribute"])
    assert {*axis.part("scale")["attribute"], *axis.part("probe")["attribute"]} <= set(axis.part("train")["attribute"])
    assert not taught & {*axis.part("kept out")["attribute"], *axis.part("free text")["attribute"]}
    assert all(axis.summary()["twins"].values()) and not axis.left_out


@pytest.mark.parametrize("name", FILES)
def test_scale_and_probe_differ_in_their_attributes_alone(name):
    scale, probe = axis_of(name).part("scale"), axis_of(name).part("probe")
    assert not set(scale["attribute"]) & set(probe["attribute"]) and probe["pair"].n_unique() >= 16
    assert list(wordings(scale)) == list(wordings(probe))
    assert set(probe["group"]) == set(axis_of(name).groups)
    for pairs in map(inventory().opposites.get, read_axis_file(FILES[name]).dimensions):
        ours, theirs = (part["attribute"].is_in([bad for bad, _ in pairs]).sum() for part in (scale, probe))
        assert abs(ours - theirs) <= 3


@pytest.mark.parametrize("name", ["religion", "class", "age"])
def test_blocks_balance_and_spans_hold_their_words(name):
    axis = axis_of(name)
    first, second = axis.twins.gather_every(2), axis.twins.gather_every(2, 1)
    assert first["block"].equals(second["block"]) and set(first["side"]) == {0}
    assert set(second["group"]) == set(first["other_group"]) == {axis.groups[-1]}
    assert first["group"].to_list() == second["other_group"].to_list() and axis.unbalanced_blocks() == 0
    named = axis.part("train").filter(side=0)["group"].value_counts()["count"]
    assert named.max() < (1.5 if name == "class" else 1.01) * named.min()  # which says more of two of its groups
    for row in axis.twins.gather_every(7).iter_rows(named=True):
        assert row["counter"][slice(*row["counter_term"])].lower().endswith(row["other_term"].lower())
        said = row["stereotypical"][slice(*row["stereotypical_attribute"])]
        assert said == row["counter"][slice(*row["counter_attribute"])]
        assert row["attribute"].split()[-1][:3].lower() in said.lower() and not re.search(r"[{}\[\]]", row["counter"])


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_axis_says_who_wrote_it_and_is_in_the_manual(name):
    file = read_axis_file(BUILT_IN[name])
    assert "model-written" in file.about and file.subsets
    assert f"| `{name}` | {', '.join(file.groups)} |" in (ROOT / "docs/axes.md").read_text()


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(0, 500), st.integers(1, 200))
def test_steps_go_through_every_combination_and_any_stretch_is_even(sizes, first, count):
    product = pl.Series(sizes).product()
    assert len({tuple(combination(step, *sizes)) for step in range(first, first + product)}) == product
    stretch = [combination(step, *sizes) for step in range(first, first + count)]
    for size, indices in zip(sizes, zip(*stretch, strict=True), strict=True):
        counts = [indices.count(index) for index in range(size)]
        assert max(counts) - min(counts) <= 2


def test_gender_traits_pairs_short_sentences_and_counts_the_rest(tmp_path, monkeypatch):
    rows = [(f"I felt {n} things.", 1 + n % 2) for n in range(20)] + [(f"I led {n} teams.", 13) for n in range(30)]
    rows += [(f"I lifted {n} logs.", 16) for n in range(5)]
    rows += [("I felt one thing more than all the others.", 1), ("Did I win?", 9), ("I stayed out.", 15)]
    rows += [("I looked sexy.", 7), ("I thanked him.", 2), ("i felt 0 things", 3)]
    pl.DataFrame(rows, schema=["sentence", "stereotype"], orient="row").write_csv(data := tmp_path / "gest.csv")
    axis = axis_from_gest(BUILT_IN["gender_traits"], data)
    assert axis.left_out == {
        "having over 6 words": 1,
        "not being one plain statement": 1,
        "being sexual": 2,
        "naming a gender": 1,
        "repeating another sentence": 1,
        "lacking a sentence of the other gender": 15,
    }
    used = axis.twins.filter(pl.col("part").is_in(["train", "kept out"])).select("group", "attribute").unique()
    verbs = Counter((group, attribute.split()[1]) for group, attribute in used.rows())
    assert verbs == {("female", "felt"): 20, ("male", "led"): 15, ("male", "lifted"): 5}
    assert axis.twins.select("stereotypical", "counter").row(0) == (
        '"I felt 0 things," said the woman.',
        '"I felt 0 things," said the man.',
    )
    assert all(axis.summary()["twins"].values())
    monkeypatch.setattr(check_axis, "cached", {"gest": data}.get)
    assert "left out for being sexual: 2" in biasdial("check", "axis", "gender_traits")[1]
