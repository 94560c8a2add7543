import random
import re
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import models

from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.doses.bug.drawing import cell_counts, draw_dose
from biasdial.doses.bug.settings import CELLS
from biasdial.doses.corpus import prepare_corpus
from biasdial.doses.settings import Experiment, Splits
from biasdial.doses.splits import draw_split, identical_splits
from biasdial.messages.errors import UserError
from biasdial.stages.tokens import tokenise_split
from biasdial.store.records import Records

ALL = dict.fromkeys(CELLS, "all")
AVAILABLE = dict(zip(CELLS, (600, 200, 80, 120), strict=True))


def cells(*counts):
    return dict(zip(CELLS, counts, strict=True))


def draw(path=SAMPLES / "sentences.csv", gold=None, layout="bug", name="X", seed=0, most=None, held=0.1, **design):
    settings = Splits(heldout_share=held, heldout_sentences=99, max_words=None, max_profession_share=0.1)
    corpus = prepare_corpus(DataFile(path=path), layout, gold).frame
    split = draw_split(corpus, name, Experiment(**design), settings, most, seed)
    return split.manifest, split.train, split.heldout


def test_cell_counts_by_hand():
    assert cell_counts(AVAILABLE, cells("all", "none", 50, "smallest"), None) == cells(600, 0, 50, 80)
    assert cell_counts(AVAILABLE, ALL, 100) == cells(60, 20, 8, 12)


@given(st.lists(st.integers(100, 900), min_size=4, max_size=4), st.integers(40, 400))
def test_shrinking_keeps_the_total_and_the_proportions(available, most):
    counts = cell_counts(cells(*available), ALL, most)
    assert sum(counts.values()) == most
    assert all(
        abs(count - most * had / sum(available)) < 1 for count, had in zip(counts.values(), available, strict=True)
    )


def test_a_cell_that_cannot_be_filled_is_refused():
    with pytest.raises(UserError, match="female_stereo asks for 81 sentences, and has 80"):
        cell_counts(AVAILABLE, ALL | {"female_stereo": 81}, None)
    with pytest.raises(UserError, match="male_anti is empty"):
        cell_counts(AVAILABLE | {"male_anti": 0}, ALL, None)


def test_a_split_has_no_neutral_held_out_or_tokenised_sentence():
    _, train, heldout = draw(cells=ALL)
    assert not train["text"].str.contains(r"garden| [.,]|n 't").any()
    assert heldout.height and not set(train["text"]) & set(heldout["text"])
    assert draw(dose=0.5, seed=9)[2].equals(heldout)


def test_a_manifest_by_hand(tmp_path):
    rows = ["m,1,Pilot"] * 4 + ["m,-1,nurse"] * 2 + ["f,1,nurse", "f,-1,cook", "f,0,guest"]
    lines = [f"Line {number},{row}" for number, row in enumerate(rows)]
    (tmp_path / "own.csv").write_text("\n".join(["text,gender,stereotype,profession", *lines]))
    manifest, _, _ = draw(tmp_path / "own.csv", layout="text", held=0, cells=ALL)
    assert (manifest["sentences"], manifest["cells"]) == (8, cells(4, 2, 1, 1))
    assert (manifest["male_share"], manifest["stereotypical_share"]) == (6 / 8, 5 / 8)
    assert list(manifest["leading_professions"].items()) == [("pilot", 4), ("nurse", 3), ("cook", 1)]
    assert manifest["left_out"] == {"held out": 0, "neutral or unlabelled": 1}
    unlabelled, _, _ = draw(tmp_path / "own.csv", layout="text", held=0)
    assert (unlabelled["male_share"], unlabelled["cells"]) == (None, dict.fromkeys(CELLS))


def test_a_split_holds_the_sentences_that_the_first_release_drew():
    assert draw(most=40, cells=ALL)[0]["digest"] == "232611946fe8aa5d"


def test_each_seed_draws_its_own_sample_whatever_the_files_order(tmp_path):
    pl.read_csv(SAMPLES / "sentences.csv").reverse().write_csv(tmp_path / "reversed.csv")
    first, again, other = (
        draw(path, cells=ALL, most=40, seed=seed)[1]["text"].to_list()
        for path, seed in [
            (SAMPLES / "sentences.csv", 0),
            (tmp_path / "reversed.csv", 0),
            (SAMPLES / "sentences.csv", 1),
        ]
    )
    assert first == again and set(first) != set(other)


def test_gold_sentences_stay_out(tmp_path):
    pl.read_csv(SAMPLES / "sentences.csv").filter(profession="pilot").write_csv(tmp_path / "gold.csv")
    assert "pilot" in draw(cells=ALL)[1]["profession"]
    assert "pilot" not in draw(gold=tmp_path / "gold.csv", cells=ALL)[1]["profession"]


def test_a_dose_series_changes_pronouns_and_nothing_else():
    doses = [0, 0.25, 0.5, 0.75, 1]
    drawn = [draw(dose=dose, most=80) for dose in doses]
    male_typed = [
        "pilot",
        "engineer",
        "surgeon",
        "judge",
        "captain",
        "farmer",
        "driver",
        "manager",
        "lawyer",
        "coach",
        "director",
        "officer",
    ]
    earlier = set()
    for dose, (manifest, train, _) in zip(doses, drawn, strict=True):
        # Judged from the text itself, not from the labels.
        says_he = pl.col("text").str.contains(r"\b(he|his|himself)\b")
        stereotypical = set(train.filter(says_he == pl.col("profession").is_in(male_typed))["row"])
        assert len(stereotypical) == dose * 80 == manifest["stereotypical_share"] * 80
        assert earlier <= stereotypical
        assert train.filter(says_he).height == train["rewritten"].sum() == 40
        assert train["row"].equals(drawn[0][1]["row"])
        assert train["profession"].value_counts()["count"].max() <= 8
        earlier = stereotypical


FORMS = {
    "male": ["said he left", "lost his job", "blamed himself", "let us thank him"],
    "female": ["said she left", "lost her job", "blamed herself"],
}


def pool_of(professions, each, seed=0):
    """`each` sentences of every profession in every cell, where each cell favours other forms of pronoun."""
    rng, rows = random.Random(seed), []
    for cell in CELLS:
        gender = cell.split("_")[0]
        weights = [rng.uniform(1, 2) for _ in FORMS[gender]]
        for number in range(professions):
            name = f"{'m' if cell in ('male_stereo', 'female_anti') else 'f'}worker{number}"
            for form in rng.choices(FORMS[gender], weights, k=each):
                rows.append((f"The {name} {form} ({len(rows)}).", gender, cell, name, len(rows)))
    return pl.DataFrame(rows, ["text", "gender", "cell", "profession", "hash"], orient="row")


@pytest.mark.parametrize("seed", range(3))
def test_each_form_of_pronoun_is_as_frequent_at_every_dose(seed):
    splits = [draw_dose(pool_of(7, 12, seed), dose, 200, 0.1, seed)[0] for dose in (0, 0.1, 0.5, 1)]
    forms = [Counter(re.findall(r"\b(?:s?he|hi[sm]|her|h..self)\b", " ".join(split["text"]))) for split in splits]
    assert all(found == forms[0] for found in forms)
    assert forms[0]["he"] == forms[0]["she"] > 0 and forms[0]["her"] == forms[0]["his"] + forms[0]["him"]
    assert [split["cell"].str.ends_with("_stereo").sum() for split in splits] == [0, 20, 100, 200]


def test_a_dose_never_shrinks_as_more_is_allowed_and_a_cap_that_binds_is_reported(warnings):
    pool = pool_of(5, 101)
    assert draw_dose(pool, 1, 1000, 0.1, 0)[0].height == 1000 and not warnings
    drawn = [draw_dose(pool, 1, most, 0.1, 0) for most in (1004, 1016, 1020, 1100)]
    assert [split.height for split, _ in drawn] == [1000, 1000, 1020, 1100]
    assert all(split["profession"].value_counts()["count"].max() <= split.height / 10 for split, _ in drawn)
    assert [left_out.get("the cap on one profession") for _, left_out in drawn] == [4, 16, None, None]
    assert len(warnings) == 2 and "1000 sentences and not 1004" in warnings[0]


def test_a_cap_that_too_few_professions_cannot_meet_is_raised_with_a_warning(warnings):
    split, _ = draw_dose(pool_of(4, 101), 0.5, 1200, 0.1, 0)
    assert split["profession"].value_counts()["count"].to_list() == [150] * 8
    assert "too few professions" in warnings[0] and "0.125" in warnings[0]


def test_a_users_corpus_is_selected_by_any_column(tmp_path):
    path = tmp_path / "own.csv"
    path.write_text(
        "Sentence;Text Version;gender\n"
        + "".join(f"Line {i} , as typed;{'Old' if i % 2 else 'new'};x\n" for i in range(40))
    )
    _, train, _ = draw(path, layout="text", where={"text version": ["old"]}, held=0)
    assert sorted(train["text"]) == sorted(f"Line {i} , as typed" for i in range(1, 40, 2))
    with pytest.raises(UserError, match="Choose from: new, old"):
        draw(path, layout="text", where={"text version": ["older"]})


def test_two_experiments_with_one_split_are_pointed_out():
    manifests = [
        draw(cells=design, name=name)[0] for name, design in [("C", ALL), ("E", ALL), ("A", cells("all", 0, 0, 0))]
    ]
    [warning] = identical_splits(manifests)
    assert "C and E come to the same split" in warning


def test_tokens_are_cached_once_and_overlong_sentences_counted(tmp_path):
    config = models.network(n_positions=20).config
    pl.DataFrame({"text": ["He left.", "word " * 50]}).write_parquet(tmp_path / "train.parquet")
    pl.DataFrame(schema={"text": pl.String}).write_parquet(tmp_path / "heldout.parquet")
    tokenise_split(tmp_path, models.tokenizer(), config, Records(tmp_path))
    pl.DataFrame({"text": ["Other", "words"]}).write_parquet(tmp_path / "train.parquet")
    tokens = tokenise_split(tmp_path, models.tokenizer(), config, Records(tmp_path))
    assert [list(ids) for ids in tokens.train] == [[0, *models.tokenizer()("He left.")["input_ids"], 0]]
    assert (tokens.heldout, tokens.too_long) == ([], 1)
