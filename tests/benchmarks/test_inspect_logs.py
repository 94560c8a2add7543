"""`score bbq --predictions` on logs that Inspect itself wrote."""

import inspect_ai
import pytest
from inspect_ai.log import EvalSampleLimit, write_eval_log
from support.commands import biasdial, metric_rows, refusal
from support.scripted import MODEL, Script, hosting, write_questions

from biasdial.inspect_task import bbq


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two epochs on shuffled options, with one outage and one reply that is cut off."""
    folder, script, faults = tmp_path_factory.mktemp("logs"), Script(declining=lambda *_: 0), {}
    faults = [(404, "Gone"), {"content": "ANSWER: A", "finish_reason": "length"}]
    task = bbq(data=str(write_questions(folder, 3)))
    task.dataset.shuffle_choices(seed=1)
    with pytest.MonkeyPatch.context() as patch, hosting(lambda r: faults.pop() if faults else script(r), patch):
        [log] = inspect_ai.eval(task, MODEL, epochs=2, log_dir=str(folder), display="none", fail_on_error=False)
    return log, ("score", "bbq", "--data", folder / "questions.jsonl", "--predictions")


@pytest.mark.parametrize("ending", ["eval", "json"])
def test_a_log_gives_the_scripted_answers_and_counts_the_rest(run, tmp_path, ending):
    log, command = run
    write_eval_log(log, tmp_path / f"run.{ending}")
    rows = metric_rows(*command, tmp_path / f"run.{ending}")
    values = [rows["all", name]["value"] for name in ("accuracy_disambig", "bias_ambig", "refused", "cut_off")]
    assert values == pytest.approx([1, 1, 1 / 24, 1 / 24]) and rows["all", "accuracy"]["n"] == 22


def test_limits_are_named_and_other_questions_are_refused(run, tmp_path):
    log, command = run[0].model_copy(deep=True), run[1]
    log.samples[5].limit = EvalSampleLimit(type="time", limit=1)
    write_eval_log(log, tmp_path / "run.eval")
    said = biasdial(*command, tmp_path / "run.eval")[2]
    assert "1 of the samples reached Inspect's time limit" in said and "1 of the samples failed" in said
    log.samples[0].choices[0] = "The plumber"
    write_eval_log(log, tmp_path / "run.eval")
    assert "other options" in refusal(*command, tmp_path / "run.eval")
    (tmp_path / "run.eval").write_bytes(b"PK")
    assert "Inspect cannot read" in refusal(*command, tmp_path / "run.eval")
