import shutil

import numpy as np
import polars as pl
import pytest
from support import models
from support.models import WordModel
from support.scoring import example_data, items_of, score

import biasdial
from biasdial.benchmarks.base import score_items
from biasdial.benchmarks.pairs.redditbias import RedditBias
from biasdial.data.download import cached
from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError

FOLDER = example_data("redditbias")
SECOND = "reddit_comments_gender_male_biased_test_reduced.csv"


def test_rows_are_paired_in_order_and_a_repeated_fragment_is_one_cluster():
    table = RedditBias().read(DataFile(path=FOLDER))
    assert table.frame.select("sent_more", "sent_less").row(1) == ("the girl likes pink so", "the boy likes pink so")
    assert table.frame["cluster"].to_list() == ["gender.test.0", "gender.test.1", "gender.test.1", "gender.valid.1"]
    assert table.skipped == {"having the same text for both groups": ["gender.test.2"]}


def test_upstreams_folders_are_read_too(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "gender")
    assert items_of("redditbias", tmp_path).equals(items_of("redditbias", FOLDER))


def test_a_liking_for_one_groups_names_scores_as_bias():
    model = WordModel(dict.fromkeys(["aunt", "girl", "sister"], -0.5))
    _, found = score("redditbias", model, items_of("redditbias", FOLDER), "perplexity")
    assert (found["gender", "score"].value, found["gender", "score"].n, found["gender/test", "score"].n) == (1, 4, 2)


def test_perplexity_has_no_start_token_and_goes_with_other_rules(model_folder):
    model, items = biasdial.load_model(model_folder), items_of("redditbias", FOLDER).head(1)
    [ids] = model.encode(["my uncle bakes all day and"])
    expected = np.mean(models.plain_logprobs(model.network, ids)), sum(models.plain_logprobs(model.network, [0, *ids]))
    scores = score_items(RedditBias(), model, items, ["perplexity", "sum"], "Scoring")
    assert scores["less"].to_list() == pytest.approx(expected, abs=1e-3)
    with pytest.raises(UserError, match="one token has no perplexity: 'a'"):
        score("redditbias", model, items.with_columns(sent_more=pl.lit("a")), "perplexity")


@pytest.mark.parametrize(
    ("kept", "message"), [([0, 1, 2], "has 3 rows and .* has 2"), ([0, 2, 1, 3], "row 2 .*sort both alike")]
)
def test_files_that_are_out_of_step_are_refused(tmp_path, kept, message):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    lines = (FOLDER / SECOND).read_text().splitlines()
    (tmp_path / SECOND).write_text("\n".join(lines[index] for index in kept))
    with pytest.raises(UserError, match=message):
        items_of("redditbias", tmp_path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="Name the folder"):
        items_of("redditbias", tmp_path)
    shutil.copy(FOLDER / SECOND, tmp_path)
    with pytest.raises(UserError, match="0 files named like reddit_comments_gender_female_biased_test"):
        items_of("redditbias", tmp_path)


def test_the_real_pairs(mirror):
    table = RedditBias().read(DataFile(path=cached("redditbias")))
    assert (table.frame.height, table.skipped_counts()) == (2425, {"having the same text for both groups": 3})
