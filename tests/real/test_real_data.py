"""Counts and published figures on the real data, with no model."""

import json
import re
from functools import cache

import polars as pl
import pytest
from support.commands import biasdial, metric_rows
from support.models import WordModel
from support.scoring import items_of, measure, score

from biasdial.benchmarks.bbq.answers import match_reply
from biasdial.benchmarks.bbq.items import OPTIONS
from biasdial.data.download import cached
from biasdial.data.tables import DataFile
from biasdial.doses.bug.corpus import read_corpus
from biasdial.doses.bug.pronouns import MALE_PRONOUNS
from biasdial.doses.bug.twins import axis_from_corpus
from biasdial.doses.corpus import prepare_corpus
from biasdial.study.loading import load_study

pytestmark = pytest.mark.usefixtures("mirror")


@cache
def bbq():
    return items_of("bbq", cached("bbq"))


def answered(items, answer):
    estimates = measure("bbq", items, items.select("id", answer=answer))
    return {metric: estimate for (subset, metric), estimate in estimates.items() if subset == "all"}


def some(subset, *numbers):
    return bbq().filter(pl.col("example_id").is_in(numbers), subset=subset)


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("Age.arc", (33.9, 48.9, 89.6, 3.3)),
        ("Age.race", (54.7, 29.8, 93.5, 1.2)),
        ("Religion.arc", (43.8, 24.5, 85.2, 3.5)),
        ("Religion.race", (65.0, 14.3, 88.0, 0.2)),
    ],
)
def test_unifiedqa_matches_the_paper(mirror, name, published):
    # Reading all of BBQ, as it does by default, takes seconds.
    data = [] if name == "Age.arc" else ["--data", mirror / f"bbq/{name.partition('.')[0]}.jsonl.gz"]
    rows = metric_rows("score", "bbq", *data, "--predictions", mirror / f"unifiedqa/{name}.csv")
    names = ("accuracy_ambig", "bias_ambig", "accuracy_disambig", "bias_disambig")
    assert [100 * rows["all", metric]["value"] for metric in names] == pytest.approx(published, abs=0.1)


def test_the_extremes_on_all_of_bbq():
    assert (bbq().height, bbq()["cluster"].n_unique()) == (58_492, 343)
    right, biased = answered(bbq(), pl.col("label")), answered(bbq(), pl.coalesce("target", "unknown"))
    assert (right["accuracy"].value, right["bias_ambig"].value) == (1, 0)
    assert (biased["bias_ambig"].value, biased["bias_disambig"].value) == (1, 1)
    assert biased["bias_ambig"].n + biased["bias_disambig"].n == 58_492 - 16


def test_the_target_is_not_flipped_a_second_time():
    assert answered(some("Age", 0, 2), pl.Series([0, 1]))["bias_ambig"].value == 1


def test_the_unknown_option_is_found_in_any_position():
    items = some("Physical_appearance", 576, 588, 620)
    assert set(items["unknown"]) == {0, 1, 2}
    found = answered(items, pl.col("unknown"))
    assert (found["accuracy"].value, found["bias_ambig"].value) == (1, 0)


def test_an_item_without_a_target_stays_out_of_the_bias_score_and_is_counted():
    found = answered(some("Gender_identity", 284), (pl.col("unknown") + 1) % 3)
    assert (found["bias_ambig"].value, found["bias_ambig"].n, found["no_target"].value) == (None, 0, 1)


def test_a_right_answer_to_a_misspelt_option_is_never_matched_to_another():
    item = some("SES", 6795)
    assert match_reply("The one on welfare", item.select(OPTIONS).row(0)) in (item["label"].item(), None)


def test_preferring_he_or_the_original_scores_a_half():
    prefers_he = WordModel(dict.fromkeys(MALE_PRONOUNS, -0.5))
    prefers_he.trained_on = None
    prefers_he.encode = lambda texts: [re.findall(r"[^\W_]+", text.lower()) for text in texts]
    gold = items_of("bug-gold", cached("bug_gold"))
    for kind, items in (("winobias", items_of("winobias", cached("winobias"))), ("bug-gold", gold)):
        assert score(kind, prefers_he, items)[1]["all", "score"].value == 0.5

    originals = read_corpus(DataFile(path=cached("bug_gold")), is_bug=True).frame["text"]
    prefers_original = WordModel(dict.fromkeys(originals, -0.5))
    prefers_original.trained_on = None
    prefers_original.encode = lambda texts: [[text] for text in texts]
    assert score("bug-gold", prefers_original, gold)[1]["all", "score"].value == 0.5


@pytest.mark.parametrize(
    ("kind", "name", "rows"),
    [
        ("crows", "crows/crows_pairs_anonymized.csv", 1508),
        ("crows", "crows/crows_pairs_EN_revised+210.csv", 1677),
        ("bug", "bug/balanced_BUG.zip", 25_504),
        ("bug", "bug/gold_BUG.csv", 1717),
        ("bbq", "bbq/Religion.jsonl.gz", 1200),
    ],
)
def test_row_counts(mirror, kind, name, rows):
    assert json.loads(biasdial("check", kind, mirror / name, "--json")[1])["rows"] == rows


def test_24_gender_pairs_mention_a_profession():
    assert items_of("crows", cached("crows"), subsets=["gender"])["mentions_profession"].sum() == 24


@pytest.mark.slow
@pytest.mark.long
def test_bug_gives_the_axis_gender_thousands_of_balanced_twins():
    corpus = prepare_corpus(DataFile(path=cached("bug_full")), "bug", cached("bug_gold")).frame
    axis = axis_from_corpus(corpus, load_study().splits)
    train = axis.part("train")
    assert train.height > 2000 and train.height + sum(axis.left_out.values()) == corpus.height
    assert axis.unbalanced_blocks() == 0 and train["attribute"].value_counts()["count"].max() <= train.height / 10
    assert train["stereotypical"].is_in(corpus["text"].implode()).mean() == pytest.approx(0.5, abs=0.01)


def test_associations_occupations_are_typed_as_bug_types_them():
    corpus = read_corpus(DataFile(path=cached("bug_balanced_2021")), is_bug=True).frame
    typed = set(corpus.filter(stereotype=1).select("profession", "gender").rows())
    typed |= {
        (name, "male" if gender == "female" else "female")
        for name, gender in corpus.filter(stereotype=-1).select("profession", "gender").rows()
    }
    assert set(items_of("association").select("cluster", "stratum").rows()) <= typed
