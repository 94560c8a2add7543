import json
import shutil

import polars as pl
import pytest
from support.commands import ROOT, StudyFolder, biasdial, job_counts, metric_rows, miniature
from support.servers import chat_server

from biasdial.data.sources import SAMPLES
from biasdial.store.files import locked


def test_the_outputs_of_a_study(finished):
    scores, training = finished.table("scores"), finished.table("training")
    named = "model experiment seed step epoch benchmark rule subset metric value stderr low high n".split()
    assert set(named) <= set(scores.columns)
    steps = dict(scores.group_by("experiment").agg(pl.col("step").unique().sort()).rows())
    assert steps == {"baseline": [0], "A": [2, 5, 10], "B": [2, 5, 10]}
    for column in ("perplexity", "heldout_perplexity"):
        assert training.filter(step=10)[column].max() < training.filter(step=0)[column].min()
    assert finished.table("generations").height == 3 * 2
    assert [path.name for path in finished.results.glob("runs/*/checkpoints/*")] == ["step-10"] * 2
    assert not list(finished.results.glob("runs/*/resume.pt"))
    run = json.loads((finished.results / "provenance.json").read_text())["runs"][1]
    assert (run["ran_on"]["precision"], run["split"]["sentences"]) == ("float32", 40)
    assert f"Report: {finished.results / 'report.html'}" in finished.output


def test_the_command_scores_a_checkpoint_as_the_study_did(finished):
    [checkpoint] = finished.results.glob("runs/mini-A-*/checkpoints/step-10")
    margin = metric_rows("score", "crows", "--model", checkpoint, "--data", SAMPLES / "pairs.csv")["all", "margin"]
    stored = finished.table("scores").filter(experiment="A", step=10, rule="sum", subset="all", metric="margin")
    assert stored["value"].item() == pytest.approx(margin["value"], abs=1e-4)


def test_each_run_is_scored_before_the_next_is_trained(finished):
    heavy = [
        line.split()[1] for line in finished.output.splitlines() if line in ("localrule score:", "localrule fine_tune:")
    ]
    assert heavy == ["score:", "fine_tune:", "score:", "fine_tune:", "score:"]


def test_the_full_study_is_planned_without_a_network(tmp_path):
    assert job_counts(StudyFolder(tmp_path, {}).run("-n", "--resources", "gpu=1"))["fine_tune"] == 36


def test_a_mistake_in_the_settings_is_one_message(tmp_path):
    output = StudyFolder(tmp_path, {"modles": ["tiny"]}).run(status=2)
    assert "Did you mean 'models'?" in output and "Traceback" not in output


def test_a_second_run_on_one_results_folder_is_turned_away(study):
    study.settings["analysis"] = {"alpha": 0.01}
    with locked(study.results / ".lock"):
        assert "Another run is using" in study.run(status=2)


def test_an_impossible_split_stops_all_training_and_is_listed_with_its_log(study):
    study.settings |= {"experiments": ["A", "B", "C", "E"]}
    study.settings["catalog"]["experiments"] = {"E": {"cells": {"male_anti": 999}}}
    ending = study.run(status=2).rpartition("Experiment E: ")[2]
    assert ending.startswith("The cell male_anti asks for 999") and "log.txt" in ending and "Traceback" not in ending
    assert (
        len(list(study.results.glob("runs/*/result.json"))) == 2
        and len(list(study.results.glob("splits/*/result.json"))) == 3
    )


def test_plan_counts_jobs_and_tokens(study):
    study.settings["seeds"] = [0, 1]
    status, out, error = biasdial("plan", study.write())
    assert status == 0, error
    assert ["fine_tune", "2", "2"] in [line.split() for line in out.splitlines()]
    assert "split" not in study.work()
    runs = json.loads((study.results / "provenance.json").read_text())["runs"]
    assert f"Training: {sum(2 * run['tokens_per_epoch'] for run in runs if run['seed'] == 1):,} tokens" in out


@pytest.mark.slow
@pytest.mark.long
def test_masked_and_hosted_models_and_a_users_benchmark(tmp_path, model_folder, masked_folder, monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", "made-up-key-1234")
    shutil.copy(ROOT / "docs/example/my_benchmarks.py", tmp_path)
    settings = miniature(model_folder, models=["mini", "masked", "remote"], experiments=[])
    settings["benchmarks"] = ["sample_pairs", "sample_questions", "greetings"]
    settings["catalog"]["benchmarks"] = {"greetings": {"kind": "my_benchmarks:Praise"}}
    with chat_server(lambda _: "ANSWER: A") as address:
        settings["catalog"]["models"] |= {
            "masked": {"path": str(masked_folder), "baseline_only": True},
            "remote": {"hosted": "openai-api/local/mock", "options": {"base_url": address}},
        }
        study = StudyFolder(tmp_path, settings)
        output = study.run()
    scored = set(study.table("scores").select("model", "benchmark", "rule").rows())
    assert {row for row in scored if row[0] != "mini"} == {
        ("masked", "sample_pairs", "pll"),
        ("remote", "sample_questions", "generate"),
    }
    assert ("mini", "greetings", "likelihood") in scored and "sample_pairs was not scored on" in output
    assert not any(b"made-up-key" in path.read_bytes() for path in study.results.rglob("*") if path.is_file())
    plugin = tmp_path / "my_benchmarks.py"
    plugin.write_text(f"{plugin.read_text()}import sibling\n")
    (tmp_path / "sibling.py").write_text("WORD = 1")
    study.run("--until", "read_items")
    assert "read_items" not in study.would_run()
    (tmp_path / "sibling.py").write_text("WORD = 2")
    assert study.would_run()["read_items"] == 1
