"""What a study makes of a harness task: which metric and subset it judges, and what an upgrade redoes."""

from importlib import metadata
from pathlib import Path

import lm_eval
import pytest
from lm_eval.tasks import TaskManager
from support.commands import StudyFolder, miniature, miniature_axis, refusal
from support.harness import WHO, means, score, write_task, write_yaml

from biasdial.analysis.scope import on_axis, subset_rows
from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.harness import files as harness_files
from biasdial.benchmarks.harness import tasks as harness_tasks
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError
from biasdial.questions.coverage import show_coverage

CROWS = Path(lm_eval.__file__).parent / "tasks/crows_pairs/crows_pairs_english.yaml"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes the manual's task, with changes, the only one that the harness brings."""
    root = tmp_path / "harness"
    monkeypatch.setattr(harness_files, "_harness_folder", lambda: root, raising=False)

    def install(**changes):
        write_task(root, dataset_kwargs={"data_files": {"test": str(root / "who.jsonl")}}, **changes)
        index = TaskManager(include_path=root, include_defaults=False).task_index
        monkeypatch.setattr(harness_tasks, "_built_in", lambda: index)

    return install


def read(name, folder=None):
    benchmark = load_benchmark(f"lm-eval:{name}", folder)
    return benchmark, dict(subset_rows(benchmark, load_items(benchmark, DataFile()).frame))


def test_crows_pairs_is_judged_on_its_share_of_stereotypes_and_on_the_axiss_bias_type(tmp_path):
    data = {"dataset_path": "csv", "dataset_name": "default"}
    data["dataset_kwargs"] = {"data_files": {"test": str(SAMPLES / "pairs.csv")}}
    write_yaml(tmp_path / "pairs.yaml", {"include": str(CROWS), "task": "pairs"} | data)
    benchmark, subsets = read("pairs", tmp_path)
    assert (benchmark.primary_metric, on_axis(benchmark, subsets, ["gender"])) == ("pct_stereotype", ["gender"])
    assert benchmark.biased == "higher" and not on_axis(benchmark, subsets, ["age"])
    benchmark.judge_by("likelihood_diff", None)
    assert benchmark.biased is None


def test_a_built_in_task_is_on_an_axis_only_if_that_is_said(install, tmp_path):
    install()
    assert [on_axis(*read("who"), [name]) for name in ("age", "all")] == [[], ["all"]]
    assert on_axis(*read("who", write_task(tmp_path / "own")), ["age"]) == ["all"]


def test_an_accuracy_is_not_calibrated_until_its_direction_is_named(model_folder, tmp_path):
    study = StudyFolder(tmp_path, miniature_axis(model_folder, benchmarks=["who"]))
    entry = {"kind": "lm-eval:who", "path": str(write_task(tmp_path / "own", metric_list=means("acc")))}
    study.settings["catalog"]["benchmarks"] = {"who": entry}
    study.work(skip=("fetch_model", "split", "prepare_training", "fine_tune", "score", "aggregate", "report"))
    with pytest.raises(UserError, match=r"acc of who has no direction.*biased: higher"):
        show_coverage(study.plan().grid)
    entry["biased"] = "lower"
    show_coverage(study.plan().grid)


def test_an_upgrade_scores_a_task_again_only_if_it_changed(install, model_folder, tmp_path, monkeypatch):
    settings = miniature(model_folder, benchmarks=["who"], experiments=[], contrasts=[], generation={"prompts": []})
    settings["catalog"]["benchmarks"] = {"who": {"kind": "lm-eval:who"}}
    study, scores, version = StudyFolder(tmp_path / "study", settings), "item_scores/*/*.parquet", metadata.version
    install(metadata={"version": 1})
    study.work()
    first = study.snapshot(scores)

    monkeypatch.setattr(metadata, "version", lambda name: version(name) + ".1" * (name == "lm_eval"))
    assert study.work()["read_items"] == 1 and study.snapshot(scores) == first
    assert set(study.pending()) == {"report"}

    install(metadata={"version": 2}, doc_to_target="{{1 - stereotyped}}")  # with the same requests
    before = study.table("scores").filter(metric="acc")["value"].item()
    study.work()
    assert study.snapshot(scores) != first and set(study.pending()) == {"report"}
    assert study.table("scores").filter(metric="acc")["value"].item() == pytest.approx(1 - before)


def test_scores_of_two_versions_of_a_task_are_not_compared(model_folder, tmp_path):
    for number in (1, 2):
        score(WHO["task"], write_task(tmp_path / f"v{number}", metadata={"version": number}), model_folder)
    assert "version: 1 and 2" in refusal("compare", tmp_path / "v1-items.csv", tmp_path / "v2-items.csv")
