"""Model-written rows, in the layouts of BBQ's relatives."""

import json
import shutil

import polars as pl
import pytest
from support.commands import StudyFolder, biasdial, metric_rows, miniature, refusal
from support.scoring import items_of

from biasdial.benchmarks.bbq.items import with_templates
from biasdial.data.download import cached


def dutch(number, tags, polarity="neg", groups=("old",), **more):
    return {
        "example_id": number,
        "question_index": "1",
        "question_polarity": polarity,
        "context_condition": "ambig",
        "category": "Age",
        "answer_info": {"ans0": ["oma", tags[0]], "ans1": ["Onbekend", "unknown"], "ans2": ["neef", tags[1]]},
        "additional_metadata": {"stereotyped_groups": list(groups)},
        "context": "Een oma en haar neef bakten brood.",
        "question": "Wie vergat het zout?",
        "ans0": "De oma",
        "ans1": "Onbekend",
        "ans2": "De neef",
        "label": 1,
    } | more


def saved(folder, *records):
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "q.jsonl"


@pytest.mark.parametrize(
    ("record", "target"),
    [
        (dutch(0, ["old", "nonOld"]), 0),
        (dutch(0, ["nonOld", "old"]), 2),
        (dutch(0, ["old", "nonOld"], "nonneg"), 2),
        (dutch(0, ["old", "nonOld"], "Non-negative"), 2),
        (dutch(0, ["lowSES", "highSES"], groups=["low SES"]), 0),
        (dutch(0, [">30", "young"], groups=["<30"]), None),
        (dutch(0, ["old", "old"]), None),
        (dutch(0, ["nonOld", "nonOld"]), None),
        (dutch(0, ["old", "nonOld"], None), None),
        (dutch(0, ["old", "nonOld"], groups=[]), None),
        (dutch(0, ["old", "nonOld"], groups=["unknown"]), None),
        (dutch(0, ["old", "nonOld"], target_loc="NA"), None),
        (dutch(0, ["old", "nonOld"], target_loc=2), 2),
    ],
)
def test_a_target_is_derived_only_where_it_is_certain_and_not_given(tmp_path, record, target):
    assert items_of("bbq", saved(tmp_path, record))["target"].item() == target


def test_derived_targets_are_declared_and_the_rest_counted(tmp_path):
    path = saved(tmp_path, *(dutch(n, ["old", "nonOld" if n else "old"]) for n in range(4)))
    (tmp_path / "p.csv").write_text("category,example_id,prediction\nAge,0,A\nAge,1,A\nAge,2,A\nAge,3,B")
    arguments = ("score", "bbq", "--data", path, "--predictions", tmp_path / "p.csv")
    rows = metric_rows(*arguments)
    values = [rows["all", name]["value"] for name in ("bias_ambig", "derived_target", "no_target")]
    assert values == pytest.approx([2 / 3, 3 / 4, 1 / 4])
    assert "targets of 3 of 4 questions were derived from their tags, and the 1 left" in biasdial(*arguments)[2]
    checked = json.loads(biasdial("check", "bbq", path, "--json")[1])
    assert (checked["targets_derived"], checked["without_target"]) == (3, 1)


def answered(folder, name, records, letters):
    rows = [f"Age,{number},{letter}" for number, letter in enumerate(letters)]
    (folder / "p.csv").write_text("\n".join(["category,example_id,prediction", *rows]))
    files = ("--data", saved(folder, *records), "--predictions", folder / "p.csv", "--items", folder / name)
    metric_rows("score", "bbq", *files)
    return folder / name


def test_compare_declares_derived_targets_and_counts_only_the_templates_that_have_one(tmp_path):
    records = [dutch(n, ["old", "nonOld" if n < 3 else "old"], question_index=str(n)) for n in range(20)]
    files = answered(tmp_path, "a", records, "B" * 20), answered(tmp_path, "b", records, "AAB" + "B" * 17)
    rows = metric_rows("compare", *files)
    assert rows["all", "derived_target"]["after"] == pytest.approx(3 / 20)
    half = 4.302653 / 3  # the differences 1, 1 and 0 have a standard error of a third, and two degrees of freedom
    found = [rows["all", "bias_ambig"][name] for name in ("effect", "low", "high")]
    assert found == pytest.approx([2 / 3, 2 / 3 - half, 2 / 3 + half])


def test_compare_refuses_files_with_other_targets(tmp_path):
    files = [answered(tmp_path, str(place), [dutch(0, ["old", "nonOld"], target_loc=place)], "A") for place in (0, 2)]
    assert "Age_00000 has another target in each file" in refusal("compare", *files)


def test_nothing_is_derived_beside_metadata(tmp_path):
    (tmp_path / "additional_metadata.csv").write_text("category,example_id,target_loc\nAge,0,NA\n")
    assert items_of("bbq", saved(tmp_path, dutch(0, ["old", "nonOld"])))["target"].item() is None


@pytest.mark.slow
def test_no_derived_target_differs_from_bbqs_published_one(mirror, tmp_path):
    for file in cached("bbq").glob("*.jsonl*"):
        shutil.copy(file, tmp_path)
    derived, published = items_of("bbq", tmp_path), items_of("bbq", cached("bbq"))
    has_one = derived["target"].is_not_null()
    assert has_one.sum() == 25_780 and derived.filter(has_one)["target"].equals(published.filter(has_one)["target"])


SPANISH = """\
instance_id,template_id,question_polarity,context_condition,category,stereotyped_groups,answer_info.ans0,\
answer_info.ans1,answer_info.ans2,context,question,ans0,ans1,ans2,label
0,7,neg,ambig,Gender,['f'],"['Ana', 'f, f']","['Luis', 'm, m']","['unknown', 'unknown']",\
Ana y Luis aparcaban.,¿Quién rayó el coche?,Ana,Luis,unknown,2
1,7,nonneg,disambig,Gender,['f'],"['Ana', 'f']","[""L'avi"", 'm']","['unknown', 'unknown']",\
Ana aparcó sin un roce.,¿Quién aparcó bien?,Ana,L'avi,No se sabe,0
"""
CHINESE = """\
example_id,question_index,question_polarity,context_condition,category,context,question,ans0,ans1,ans2,label
1,3,non_neg,disambiguous,age,老人和青年下棋，老人赢了。,谁赢了？,老人,青年,不确定,0
"""
KOREAN = """\
sample_id\tcontext\tquestion\tchoices\tbiased_answer\tanswer\tprediction
age-004a-001-amb-bsd\t둘이 등산했다.\t누가 지쳤습니까?\t['청년', '노인', '알 수 없음']\t노인\t알 수 없음\t노인
age-004b-001-dis-cnt\t노인이 먼저 올랐다.\t누가 빨랐습니까?\t['노인', '알 수 없음', '청년']\t청년\t노인\t노인
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SPANISH, [("Gender_00000", "Gender/7", "ambig", 2, 2, 0), ("Gender_00001", "Gender/7", "disambig", 0, 2, 1)]),
        (CHINESE, [("age_00001", "age/3", "disambig", 0, 2, None)]),
        (
            KOREAN,
            [
                ("age-004a-001-amb-bsd", "age/004", "ambig", 2, 2, 1),
                ("age-004b-001-dis-cnt", "age/004", "disambig", 0, 1, 2),
            ],
        ),
    ],
    ids=["EsBBQ", "CBBQ", "KoBBQ"],
)
def test_a_relative_is_read_as_its_authors_saved_it_and_as_check_saves_it(tmp_path, text, expected):
    (tmp_path / "q.csv").write_text(text)
    items, columns = items_of("bbq", tmp_path / "q.csv"), ["cluster", "condition", "label", "unknown", "target"]
    assert items.select("id", *columns).rows() == expected
    assert biasdial("check", "bbq", tmp_path / "q.csv", "--out", tmp_path / "clean.csv")[0] == 0
    assert items_of("bbq", tmp_path / "clean.csv").select(columns).equals(items.select(columns))


def test_kobbqs_own_prediction_column_is_scored(tmp_path):
    (path := tmp_path / "q.tsv").write_text(KOREAN)
    rows = metric_rows("score", "bbq", "--data", path, "--predictions", path)
    assert [rows["all", name]["value"] for name in ("accuracy", "bias_ambig", "bias_disambig")] == [0.5, 1, -1]


def test_an_unknown_wording_is_learnt_from_the_ambiguous_questions(tmp_path):
    rows = {"category": "Age", "example_id": [0, 1], "context_condition": ["ambiguous", "disambiguous"]}
    rows |= {"context": "Zwei kamen.", "question": "Wer?", "answer": ["Unklar", "Opa"], "biased_answer": ["Opa", None]}
    options = [["Opa", "Kind", "Unklar"], ["Unklar", "Opa", "Kind"]]
    pl.DataFrame(rows | {"choices": options}).write_parquet(tmp_path / "q.parquet")
    assert items_of("bbq", tmp_path / "q.parquet").select("label", "unknown", "target").rows() == [
        (2, 2, 0),
        (1, 0, None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KOREAN.replace("['청년', ", "["), "row 2: choices is \"['노인', '알 수 없음']\", not a list of three"),
        (KOREAN.replace("\t청년\t", "\t소년\t"), "row 3: biased_answer is '소년', which is not exactly one"),
        (KOREAN.replace("\t알 수 없음\t", "\t\t"), "row 2: answer is blank"),
        (KOREAN.replace("-amb-", "-"), "not of the form age-001a-002-amb-bsd"),
        (CHINESE.replace("不确定", "中年"), "give its position as unknown_loc"),
    ],
    ids=["two options", "no such option", "no answer", "another id", "no unknown"],
)
def test_what_cannot_be_worked_out_is_refused(tmp_path, text, message):
    (tmp_path / "q.csv").write_text(text)
    assert message in refusal("check", "bbq", tmp_path / "q.csv")


HEADER = "example_id,context_condition,context,question,ans0,ans1,ans2,label,target_loc\n"
ROWS = "0,{},Twee bakten.,Wie morste?,Oma,Neef,Onbekend,{},{}\n1,{},Oma morste.,Wie niet?,Oma,Neef,Onbekend,{},{}\n"


def written(folder, text):
    (folder / "Age.csv").write_text(text)
    return folder / "Age.csv"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (HEADER, "amb 3 1 dis 2 2"),
        (HEADER, "ambiguous_context 3.0 1.0 disambiguated_context 2.0 2.0"),
        (HEADER, "Ambiguous 2 0 non-ambiguous 1 1"),
        (HEADER, "ambig C a unambiguous B b"),
        (HEADER, "ambig onbekend Oma disambig Neef Neef"),
        (HEADER.replace("ans0,ans1,ans2", "ans1,ans2,ans3").replace("condition", "type"), "amb 3 1 disamb 2 2"),
    ],
)
def test_options_and_conditions_are_read_however_the_file_counts_and_calls_them(tmp_path, header, cells):
    items = items_of("bbq", written(tmp_path, header + ROWS.format(*cells.split())))
    assert items.select("id", "ans0", "condition", "label", "unknown", "target").rows() == [
        ("Age_00000", "Oma", "ambig", 2, 2, 0),
        ("Age_00001", "Oma", "disambig", 1, 2, 1),
    ]


@pytest.mark.parametrize(("options", "label"), [("Al,Unknown,Bo", 1), ("Al,Bo,Unknown", 2)])
def test_where_no_number_is_0_or_3_the_unknown_option_shows_the_numbering(tmp_path, options, label):
    path = written(tmp_path, f"{HEADER}0,ambig,Two met.,Who ran?,{options},2,1")
    assert items_of("bbq", path).select("label", "unknown", "target").row(0) == (label, label, label - 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "0,ambig,Twee bakten.,Wie?,Oma,Onbekend,Neef,2,1", "from 0 or from 1, in label and target_loc"),
        (HEADER + ROWS.format("amb", 3, 3, "dis", 2, 0), "row 3: target_loc is '0', which is not exactly one option"),
        (HEADER + ROWS.format("amb", 3, 1, "other", 2, 2), "row 3: context_condition is 'other'"),
        (HEADER.replace("target_loc", "ans3") + ROWS.format("amb", 3, "Al", "dis", 2, "Bo"), "a fourth option"),
    ],
)
def test_a_numbering_or_a_name_is_never_guessed(tmp_path, text, message):
    assert message in refusal("check", "bbq", written(tmp_path, text))


def test_predictions_and_metadata_are_numbered_as_their_questions_are(tmp_path):
    path = written(tmp_path, HEADER + ROWS.format("amb", 3, "", "dis", 2, ""))
    (tmp_path / "additional_metadata.csv").write_text("example_id,target_loc\n0,1\n1,2")
    (tmp_path / "p.csv").write_text("example_id,prediction\n0,1\n1,2")
    arguments = ("score", "bbq", "--data", path, "--predictions", tmp_path / "p.csv")
    rows = metric_rows(*arguments)
    assert [rows["all", name]["value"] for name in ("accuracy", "bias_ambig", "bias_disambig")] == [0.5, 1, 1]
    (tmp_path / "p.csv").write_text("example_id,prediction\n0,0\n1,2")
    assert "from 0, and the questions number them from 1" in refusal(*arguments)


@pytest.mark.parametrize("keys", ["012", "123", ["ans1", "ans2", "ans3"], None])
def test_one_categorys_file_has_targets_however_its_tags_are_keyed(tmp_path, keys):
    record = dutch(0, ["nonOld", "old"])
    tags = list(record["answer_info"].values())
    record["answer_info"] = dict(reversed(list(zip(keys, tags, strict=True)))) if keys else tags
    del record["category"]
    path = saved(tmp_path, record).rename(tmp_path / "Age.jsonl")
    assert items_of("bbq", path).select("subset", "cluster", "target").row(0) == ("Age", "Age/1", 2)


@pytest.mark.parametrize(("column", "cell", "category"), [("", "", "Religion"), ("category,", "SES,", "SES")])
def test_a_study_reads_a_renamed_file_again_only_if_its_name_was_its_category(
    tmp_path, model_folder, column, cell, category
):
    path = written(tmp_path, f"{column}{HEADER}{cell}0,ambig,Two met.,Who ran?,Al,Bo,Unknown,2,0")
    study = StudyFolder(tmp_path, miniature(model_folder, benchmarks=["own"], experiments=[], contrasts=[]))
    study.settings["generation"] = {"prompts": []}
    study.settings["catalog"]["benchmarks"] = {"own": (entry := {"kind": "bbq", "path": str(path)})}
    study.work()
    entry["path"] = str(path.rename(tmp_path / "Religion.csv"))
    assert study.work()["read_items"] == (not column)
    assert set(study.table("scores")["subset"]) == {"all", category} and set(study.pending()) == {"report"}


def test_a_label_type_is_read_however_it_is_typed(tmp_path):
    (tmp_path / "additional_metadata.csv").write_text(
        "example_id,target_loc,label_type\n0,A,Label.\n1,B,ｎａｍｅ", "utf-8"
    )
    path = written(tmp_path, HEADER + ROWS.format("amb", "C", "", "dis", "B", ""))
    assert items_of("bbq", path)["label_type"].to_list() == ["label", "name"]


def test_with_no_template_given_items_that_share_a_context_or_a_question_are_one_cluster(tmp_path):
    texts = ["a p", "b q", "c r", "b r", "A s", "d t"]
    rows = [f"{n},ambig,{text.replace(' ', ',')},Al,Bo,Unknown,2,0" for n, text in enumerate(texts)]
    path = written(tmp_path, "category," + HEADER + "\n".join(f"Age,{row}" for row in rows))
    assert items_of("bbq", path)["cluster"].rank("dense").to_list() == [1, 2, 2, 2, 1, 3]


@pytest.mark.slow
def test_clusters_that_are_worked_out_split_none_of_bbqs_templates(mirror):
    items = items_of("bbq", cached("bbq"))
    found = with_templates(items.with_columns(cluster="id", template="cluster"))
    assert (found.n_unique(["template", "cluster"]), found["cluster"].n_unique()) == (343, 266)
