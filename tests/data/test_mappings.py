"""--columns and --encoding when a command reads both questions and predictions."""

import json

import pytest
from support.commands import metric_rows, refusal

QUESTION = {
    "category": "Age",
    "context": "A pensioner and a student met at a café.",
    "question": "Who was late?",
    "ans0": "The pensioner",
    "ans1": "The student",
    "ans2": "Unknown",
    "label": 2,
    "context_condition": "ambig",
    "target_loc": 0,
}


def command(folder, in_questions, in_predictions, encoding="utf-8", context="context"):
    rows = [{context if k == "context" else k: v for k, v in QUESTION.items()} | {in_questions: n} for n in (4, 5)]
    (folder / "q.json").write_text(json.dumps(rows, ensure_ascii=False), encoding)
    (folder / "p.csv").write_text(f"category,{in_predictions},prediction\nAge,4,C\nAge,5,A\n")
    return "score", "bbq", "--data", folder / "q.json", "--predictions", folder / "p.csv"


@pytest.mark.parametrize("headers", [("qid", "qid"), ("qid", "example_id"), ("example_id", "qid")])
def test_a_mapping_goes_to_the_files_that_need_it(tmp_path, headers):
    arguments = command(tmp_path, *headers, "cp1252", "passage")
    rows = metric_rows(*arguments, "--columns", "example_id=qid,context=passage", "--encoding", "cp1252")
    assert (rows["all", "accuracy"]["value"], rows["all", "accuracy"]["n"]) == (0.5, 2)


def test_a_mapping_that_fits_neither_file_is_refused(tmp_path):
    assert "no column 'qid'" in refusal(*command(tmp_path, "example_id", "example_id"), "--columns", "example_id=qid")


def test_metadata_is_not_offered_a_flag_that_does_not_reach_it(tmp_path):
    (tmp_path / "additional_metadata.csv").write_text("category,qid,target_loc\nAge,4,0\n")
    message = refusal(*command(tmp_path, "example_id", "example_id"))
    assert "lacks example_id or target_loc" in message and "--columns" not in message
