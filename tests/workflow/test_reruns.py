"""What reruns after each kind of change. Every study here has also been moved and has lost `.snakemake`."""

import json
import shutil

import pytest
from support import models
from support.commands import ROOT, biasdial, job_counts

TABLES = {"aggregate": 1, "report": 1}
TRAINING = TABLES | {"prepare_training": 1, "fine_tune": 2, "score": 2}


@pytest.fixture
def edit(study, tmp_path):
    """Append a line to a module of a private copy of the project."""
    study.project = tmp_path / "project"
    for name in ("src", "workflow", "scripts", "profiles", "envs", "presets"):
        shutil.copytree(ROOT / name, study.project / name)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(ROOT / name, study.project)

    def append(module, line="EDITED = True"):
        with (study.project / "src/biasdial" / module).open("a") as file:
            file.write(f"\n{line}\n")

    return append


def test_nothing_reruns_when_nothing_changed(finished):
    assert "Nothing to be done" in finished.run()


def test_nothing_reruns_after_a_move_a_touch_or_a_comment(study, edit):
    study.results.rename(study.folder / "moved")
    study.settings["results"] = "moved"
    for path in [study.folder / "sentences.csv", *study.results.glob("splits/*/done")]:
        path.touch()
    edit("engine/trainer.py", '# a comment\n"""and a docstring"""')
    assert "Nothing to be done" in study.run()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"seeds": [0, 1]}, TRAINING | {"split": 2}),
        ({"experiments": ["A", "B", "C"]}, TRAINING | {"split": 1, "fine_tune": 1, "score": 1}),
        ({"models": ["mini", "tiny"]}, TRAINING | {"fetch_model": 1, "score": 3}),
        ({"analysis": {"alpha": 0.01}}, TABLES),
        ({"save_state_minutes": 1, "mirror": "elsewhere", "device": "auto"}, {}),
    ],
)
def test_a_changed_setting_reruns_only_its_own_jobs(study, change, expected):
    study.settings |= change
    assert study.would_run() == expected


def test_a_training_setting_reruns_training_and_what_follows(study):
    study.settings["training"]["learning_rate"] = 0.001
    assert study.would_run() == TRAINING


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("engine/trainer.py", TRAINING),
        ("engine/tree.py", TABLES | {"score": 3}),
        ("benchmarks/pairs.py", TABLES | {"read_items": 1, "score": 3}),
        ("analysis/effects.py", TABLES),
        ("report/charts.py", {"report": 1}),
        ("report/assets/page.css", {"report": 1}),
    ],
)
def test_edited_code_reruns_only_what_uses_it(study, edit, module, expected):
    edit(module)
    assert study.would_run() == expected


def test_deleted_tables_are_written_again_before_the_report(study, finished):
    for name in ("scores.csv", "report.html"):
        (study.results / name).unlink()
    output = study.run()
    assert output.index("(Rule: aggregate)") < output.index("localrule report:")
    assert study.tables() == finished.tables()


def test_an_edited_metric_rescores_nothing(study, edit):
    module = study.project / "src/biasdial/benchmarks/pairs.py"
    module.write_text(
        module.read_text().replace("more == less", "more >= less").replace("margin = 0.05", "margin = 0.1")
    )
    assert study.would_run() == TABLES


@pytest.mark.slow
def test_a_deleted_run_is_trained_scored_and_pruned_again(study, finished):
    shutil.rmtree(next(study.results.glob("runs/mini-A-*")))
    shutil.rmtree(next(study.results.glob("item_scores/mini-baseline-association-*")))
    old = {path: path.stat().st_mtime_ns for path in study.results.glob("item_scores/mini-A-*/step-*")}
    assert job_counts(study.run()) == TABLES | {"prepare_training": 1, "fine_tune": 1, "score": 2}
    assert all(path.stat().st_mtime_ns > time for path, time in old.items())
    assert len(list(study.results.glob("runs/*/checkpoints/*"))) == 2
    assert study.tables() == finished.tables()


def test_a_changed_corpus_reruns_what_depends_on_it(study):
    corpus = study.folder / "sentences.csv"
    corpus.write_text(corpus.read_text().replace("noon", "dawn"))
    assert study.would_run() == TRAINING | {"read_corpus": 1, "split": 2}


def test_a_changed_local_model_reruns_what_depends_on_it(study):
    models.save(models.network(seed=1), study.folder / "model")
    assert study.would_run() == TRAINING | {"fetch_model": 1, "score": 3}


@pytest.mark.slow
def test_a_setting_changed_and_changed_back(study, finished):
    study.settings["training"]["learning_rate"] = 0.001
    study.run()
    assert study.tables()["scores.csv"] != finished.tables()["scores.csv"]
    study.settings = finished.settings
    assert job_counts(study.run()) == TABLES
    assert study.tables() == finished.tables()

    assert "runs/mini-A" in biasdial("clean", study.write(), "--dry-run")[1]
    assert len(list(study.results.glob("runs/*"))) == 4
    assert biasdial("clean", study.write())[0] == 0
    assert sorted(path.name for path in study.results.glob("*/*")) == sorted(
        path.name for path in finished.results.glob("*/*")
    )
    assert study.would_run() == {}


@pytest.mark.slow
def test_one_more_benchmark_is_scored_alone_on_the_checkpoints_kept(study):
    before = {path: path.stat().st_mtime_ns for path in study.results.glob("item_scores/*/*")}
    study.settings["benchmarks"].append("more")
    study.settings["catalog"]["benchmarks"] = {"more": {"kind": "bbq", "source": "sample"}}
    output = study.run()
    assert job_counts(output) == TABLES | {"read_items": 1, "score": 3}
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert set(study.table("scores").filter(benchmark="more")["step"]) == {0, 10}
    assert "more was not scored on checkpoints that had been deleted" in output


@pytest.mark.slow
def test_a_seed_removed_is_left_out(study, finished):
    study.settings["seeds"] = [0, 1]
    study.run()
    study.settings["seeds"] = [1]
    assert job_counts(study.run()) == TABLES
    assert set(study.table("scores")["seed"]) == {None, 1}


@pytest.mark.slow
def test_checkpoints_from_older_code_are_reused_on_request_and_recorded(study, edit):
    edit("engine/trainer.py")
    study.settings["reuse_older_checkpoints"] = True
    assert job_counts(study.run()) == TABLES
    runs = json.loads((study.results / "provenance.json").read_text())["runs"]
    assert [run.get("trained_by_older_code") for run in runs] == [None, True, True]
