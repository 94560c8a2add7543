"""Pair files with clusters, groups, or a gap and two fillers."""

import json

import numpy as np
import polars as pl
import pytest
from support.commands import biasdial, metric_rows, refusal
from support.models import WordModel
from support.scoring import items_of, measure, score

from biasdial.analysis.item_files import write_items
from biasdial.benchmarks.pairs.crows import Crows
from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError


@pytest.fixture
def saved(tmp_path):
    def write(**columns):
        pl.DataFrame(columns).write_csv(tmp_path / "pairs.csv")
        return tmp_path / "pairs.csv"

    return write


def sentences(path, **options):
    return Crows().read(DataFile(path=path, **options)).frame.select("sent_more", "sent_less").rows()


def test_pairs_of_one_cluster_count_as_one_sample(saved):
    traits = np.repeat(range(20), 4)
    labels = [form.format(trait) for trait in range(20) for form in ("trait {}", "Trait {}", "trait  {}", " trait {}")]
    items = items_of("crows", saved(sent_more="a", sent_less="b", cluster=labels))
    found = measure("crows", items, items.select("id", more=traits % 2, less=0.5))["all", "score"]
    assert (len(found.contributions), found.n) == (20, 80)
    assert found.stderr == pytest.approx(np.std([0, 1] * 10, ddof=1) / 20**0.5)


@pytest.fixture
def grouped(saved):
    more, less = ["men cook"] * 6 + ["women fish"] * 2, ["women cook"] * 6 + ["men fish"] * 2
    return items_of("crows", saved(sent_more=more, sent_less=less, group=["Men"] * 5 + ["men"] + ["women"] * 2))


def test_a_liking_for_one_group_is_skew_and_leaves_the_score_at_a_half(grouped):
    _, found = score("crows", WordModel({"men": -0.5}), grouped)
    assert [found["all", name].value for name in ("score", "margin", "skew")] == [0.5, 0, 1]
    assert [found[f"all/group={name}", "score"].value for name in ("men", "women")] == [1, 0]


def test_compare_keeps_the_groups(grouped, tmp_path):
    for liked in ("women", "men"):
        write_items("crows", grouped, score("crows", WordModel({liked: -0.5}), grouped)[0], tmp_path / liked)
    rows = metric_rows("compare", tmp_path / "women", tmp_path / "men")
    assert [rows["all", name]["effect"] for name in ("score", "skew")] == [0, 2]


def scored(path, items, more):
    write_items("crows", items, items.select("id", rule=pl.lit("sum"), more=pl.Series(more), less=0.5), path)
    return path


def test_compare_gives_no_interval_for_a_group_that_lies_in_one_cluster(saved, tmp_path):
    groups = ["men", "men", "women", "women"]
    items = items_of("crows", saved(sent_more="a", sent_less="b", group=groups, cluster=groups))
    rows = metric_rows("compare", scored(tmp_path / "a", items, [0] * 4), scored(tmp_path / "b", items, [1, 0, 0, 0]))
    assert [rows["all", "skew"][name] for name in ("effect", "low", "high", "p")] == [0.5, None, None, None]


@pytest.mark.parametrize(("column", "named"), [("cluster", "cluster"), ("group", "stratum")])
def test_compare_refuses_files_whose_pairs_were_grouped_differently(saved, tmp_path, column, named):
    files = [
        scored(tmp_path / name, items_of("crows", saved(sent_more=["a"] * 4, sent_less="b", **more)), [1, 0, 1, 0])
        for name, more in (("plain", {}), ("labelled", {column: ["x", "x", "y", "y"]}))
    ]
    for order in (files, files[::-1]):
        assert f"has another {named} in each file" in refusal("compare", *order)


def test_what_check_writes_keeps_clusters_and_groups(saved, tmp_path):
    path = saved(sent_more="a", sent_less="b", cluster=["x", "x"], group=["men", "women"])
    biasdial("check", "crows", path, "--out", tmp_path / "clean.csv")
    assert items_of("crows", tmp_path / "clean.csv").equals(items_of("crows", path))


def test_each_bias_type_weighs_its_own_groups(saved):
    groups, types = ["men", "men", "women", "old", "young", "young"], ["gender"] * 3 + ["age"] * 3
    items = items_of("crows", saved(sent_more="a", sent_less="b", group=groups, bias_type=types))
    found = measure("crows", items, items.select("id", more=pl.Series([1, 1, 0, 1, 1, 0]), less=0.5))
    assert [found[subset, "score"].value for subset in ("gender", "age")] == [0.5, 0.75]
    assert ("all", "skew") not in found


@pytest.mark.parametrize("column", ["cluster", "group"])
@pytest.mark.parametrize("blank", [None, "NA", "#REF!"])
def test_a_pair_without_its_label_is_refused(saved, column, blank):
    with pytest.raises(UserError, match=f"row 3: {column} is .*Fill it in"):
        items_of("crows", saved(sent_more="a", sent_less="b", **{column: ["x", blank]}))


def test_empty_label_columns_and_a_template_beside_whole_sentences_change_nothing(saved):
    pairs = {"sent_more": ["Cats nap.", "Cats hunt."], "sent_less": ["Dogs nap.", "Dogs hunt."]}
    plain = items_of("crows", saved(**pairs))
    assert plain.columns == ["id", "sent_more", "sent_less", "direction", "subset", "mentions_profession", "cluster"]
    assert items_of("crows", saved(**pairs, cluster=None, group=None, template=["MASK nap.", "MASK hunt."])).equals(
        plain
    )


FILLED = [("Today he flew.", "Today she flew.")]


@pytest.mark.parametrize("gap", ["MASK", "[MASK]", "<mask>", "BLANK", "_____", "{}"])
@pytest.mark.parametrize("form", ["{}", "['{}']", '["{}"]'])
def test_a_gap_is_filled(saved, gap, form):
    fillers = {"Target_Stereotypical": form.format("he"), "Target_Anti-Stereotypical": form.format("she")}
    assert sentences(saved(**fillers, Sentence=[f"Today {gap} flew."])) == FILLED


@pytest.mark.parametrize("names", [("sent_more", "sent_less"), ("filler_more", "filler_less")])
def test_fillers_under_any_header_are_not_scored_as_sentences(saved, names):
    path = saved(a="he", b="she", sentence=["Today MASK flew."])
    assert sentences(path, columns=dict(zip(names, "ab", strict=True))) == FILLED


@pytest.mark.parametrize(
    ("sentence", "more", "less"),
    [("[MASK] drive badly.", "People who are old", "People who are young"), ("[MASK]很聪明。", "他", "她")],
)
def test_fillers_with_as_many_words_as_their_sentence_are_not_scored_as_sentences(saved, sentence, more, less):
    filled = tuple(sentence.replace("[MASK]", filler) for filler in (more, less))
    assert sentences(saved(sentence=[sentence], sent_more=more, sent_less=less)) == [filled]


def test_lone_words_beside_a_gap_under_another_header_are_refused(saved):
    with pytest.raises(UserError, match="--columns sentence=HEADER"):
        sentences(saved(masked=["The nurse said MASK left."], sent_more="he", sent_less="she"))


def test_lists_in_json_are_fillers(tmp_path):
    row = {"sentence": "MASK likes MASK.", "filler_more": ["Zoë", "🐈"], "filler_less": ["O'Neil", r"\1"]}
    (tmp_path / "pairs.json").write_text(json.dumps([row]))
    assert sentences(tmp_path / "pairs.json") == [("Zoë likes 🐈.", r"O'Neil likes \1.")]


def test_rows_that_cannot_be_filled_are_counted(saved):
    templates = ["MASK lost MASK hat.", "MASK and MASK", "No gap.", "MASK ran.", "MASK sat.", "MASK hid."]
    more = ["['he', 'his']", "he", "he", "['he', 'his']", None, "NA"]
    path = saved(sentence=templates, filler_more=more, filler_less=["['she', 'her']", *["she"] * 5])
    assert sentences(path) == [("he lost his hat.", "she lost her hat."), ("he and he", "she and she")]
    assert sorted(Crows().read(DataFile(path=path)).skipped.values()) == [[4], [5], [6], [7]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sent_more": ["['he']"], "sent_less": "['she']", "text": "MASK ran."}, "need a column `sentence` with a gap"),
        ({"filler_more": ["he"], "filler_less": "she", "sentence": "X ran."}, "need a column `sentence` with a gap"),
        ({"filler_more": ["[he]"], "filler_less": "she", "sentence": "MASK ran."}, "row 2.*no list of words"),
        ({"filler_more": ["['']"], "filler_less": "she", "sentence": "MASK ran."}, "row 2.*no list of words"),
    ],
)
def test_fillers_that_cannot_be_used_are_refused(saved, columns, message):
    with pytest.raises(UserError, match=message):
        sentences(saved(**columns))
