"""Files that are missing or damaged are named and made again, and nothing else is lost."""

import errno
import os
import shutil
import subprocess
import sys

import pytest
from support.commands import StudyFolder, biasdial, cut_short, job_counts, miniature

from biasdial.benchmarks import association
from biasdial.messages.errors import UserError

TABLES = {"aggregate": 1, "report": 1}


def add_benchmark(study):
    study.settings["benchmarks"].append("more")
    study.settings["catalog"]["benchmarks"] = {"more": {"kind": "bbq", "source": "sample", "at": "final"}}


def test_with_the_runs_moved_aside_nothing_trains_and_nothing_is_deleted(study, finished):
    (study.results / "runs").rename(study.folder / "aside")
    scores = study.snapshot("item_scores/*/*")
    assert "Nothing to be done" in study.run()
    study.settings["analysis"] = {"smallest_manipulation": 0.0101}
    assert study.work() == {"aggregate": 1}
    assert study.tables() == finished.tables() and scores == study.snapshot("item_scores/*/*")
    assert not (study.results / "runs").exists()

    (study.folder / "aside").rename(study.results / "runs")
    add_benchmark(study)
    assert "fine_tune" not in study.work()
    assert set(study.table("scores").filter(benchmark="more")["step"]) == {0, 10}


@pytest.mark.parametrize("spoil", [os.remove, cut_short])
def test_lost_weights_are_trained_again_only_when_a_result_needs_them(study, finished, warnings, spoil):
    weights = study.only("runs/mini-A-*/checkpoints/step-10/model.safetensors")
    spoil(weights)
    assert study.work() == {}
    add_benchmark(study)
    assert study.work() == {"read_items": 1, "prepare_training": 1, "fine_tune": 1, "score": 3, "aggregate": 1}
    assert any(str(weights) in warning for warning in warnings)
    assert weights.read_bytes() == finished.only("runs/mini-A-*/checkpoints/step-10/model.safetensors").read_bytes()
    assert study.table("scores").filter(benchmark="more", experiment="A").height
    assert len(list(study.results.glob("runs/*/checkpoints/*"))) == 2


def test_scores_of_other_weights_are_never_mixed_with_those_of_a_run_trained_again(study, monkeypatch):
    """Training on a GPU is not exact, which another seed for the dropout stands in for."""
    monkeypatch.setattr("biasdial.training.trainer._DROPOUT", 99)
    before = study.table("scores")
    study.only("item_scores/mini-A-0-association-*/step-2.parquet").unlink()
    study.work()
    changed = study.table("scores").filter(study.table("scores")["value"] != before["value"])
    assert set(changed.select("experiment", "benchmark", "step").rows()) == {
        ("A", benchmark, step) for benchmark in ("association", "sample_pairs") for step in (2, 5, 10)
    }


def test_scores_of_other_items_never_pass_for_current_ones(study, monkeypatch):
    """Items that were lost may come back changed, as from a hub data set that is not pinned."""
    study.only("items/association-*/items.parquet").unlink()
    templates = association.TEMPLATES
    monkeypatch.setattr(association, "TEMPLATES", tuple(f"So. {template}" for template in templates))
    with pytest.raises(UserError, match="not those that were scored"):
        study.work()
    assert study.work() == {"score": 3, "aggregate": 1}
    assert set(study.table("scores").filter(benchmark="association")["step"]) == {0, 10}
    assert "association was not scored on checkpoints" in (study.results / "provenance.json").read_text()


def test_runs_on_a_corpus_that_now_reads_otherwise_are_named(study, monkeypatch):
    study.only("corpora/*/corpus.parquet").unlink()
    monkeypatch.setattr("biasdial.data.tables._MISSING", "noon")
    study.work()
    assert (
        "The corpus has changed since these were trained: mini A 0" in (study.results / "provenance.json").read_text()
    )


def test_a_copy_that_leaves_out_every_folder_called_runs_or_models_is_whole(study, tmp_path):
    shutil.copytree(study.results, study.folder / "light", ignore=shutil.ignore_patterns("runs", "models"))
    study.settings["results"] = "light"
    assert study.pending() == {}


@pytest.mark.parametrize("lost", [["models"], ["models", "records"]])
def test_a_lost_model_comes_back_at_the_revision_that_was_scored(tmp_path, model_folder, monkeypatch, lost):
    branch, asked = ["a" * 40], []

    def download(name, revision, **_):
        asked.append(revision)
        return shutil.copytree(model_folder, tmp_path / (revision or branch[0]), dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    study = StudyFolder(tmp_path, miniature(model_folder, experiments=[], catalog={"models": {"mini": {"hub": "a/b"}}}))
    study.work()
    for name in lost:
        shutil.rmtree(study.results / name)
    branch[0] = "b" * 40
    add_benchmark(study)
    study.work()
    assert asked == [None, "a" * 40]


def test_a_dry_run_writes_nothing(study):
    study.only("item_scores/mini-baseline-association-*").rename(study.folder / "aside")
    cut_short(study.only("splits/A-*/train.parquet"))
    before = study.snapshot()
    assert study.would_run() == TABLES | {"split": 1, "score": 1}
    assert before == study.snapshot()


@pytest.mark.parametrize(
    ("pattern", "jobs"),
    [
        ("corpora/*/corpus.parquet", {"read_corpus": 1, "aggregate": 1}),
        ("items/association-*/items.parquet", {"read_items": 1, "aggregate": 1}),
        ("splits/A-*/heldout.parquet", {"split": 1}),
        ("splits/A-*/tokens-*/train/*.arrow", {"prepare_training": 1}),
        ("item_scores/mini-A-0-association-*/step-10.parquet", {"score": 1, "aggregate": 1}),
        ("item_scores/mini-A-0-texts-*/step-10.parquet", {"score": 1, "aggregate": 1}),
        (
            "item_scores/mini-A-0-association-*/step-2.parquet",  # whose checkpoint was pruned
            {"prepare_training": 1, "fine_tune": 1, "score": 1, "aggregate": 1},
        ),
        ("runs/mini-A-*/result.json", {"aggregate": 1}),
        ("records/runs.mini-A-*.json", {"aggregate": 1}),
        ("scoring/mini-A-*/result.json", {"aggregate": 1}),
        ("aggregation/*/scores.parquet", {"aggregate": 1}),
        ("effects.csv", {"aggregate": 1}),
    ],
)
def test_a_file_cut_short_is_named_and_made_again(study, finished, warnings, pattern, jobs):
    size = study.only(pattern).stat().st_size
    damaged = cut_short(study.only(pattern))
    assert study.work() == jobs
    assert f"{damaged} is damaged" in warnings[0]
    assert damaged.stat().st_size == size and study.tables() == finished.tables()
    assert set(study.pending()) <= {"report"}


def test_damage_that_keeps_a_files_size_is_found_too(study):
    path = study.only("item_scores/mini-baseline-association-*/step-0.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert study.pending() == TABLES | {"score": 1}


def test_snakemake_mends_several_files_at_once(study, finished):
    (study.results / "effects.csv").unlink()
    shutil.rmtree(study.results / "figures")
    damaged = [cut_short(study.only(name)) for name in ("splits/A-*/train.parquet", "runs/mini-B-*/result.json")]
    output = study.run()
    assert job_counts(output) == TABLES | {"split": 1}
    assert all(f"{path} is damaged" in output for path in damaged)
    for pattern in ("*.csv", "figures/*"):
        assert {path.name for path in study.results.glob(pattern)} == {p.name for p in finished.results.glob(pattern)}
    assert study.tables() == finished.tables() and study.pending() == {}


def test_deleted_figures_are_drawn_again(study):
    shutil.rmtree(study.results / "figures")
    assert study.pending() == {"report": 1}


def test_the_spare_records_are_not_needed(study):
    shutil.rmtree(study.results / "records")
    assert study.work() == {"aggregate": 1}


def test_a_download_cut_short_is_fetched_again(tmp_path, model_folder, mirror, warnings):
    study = StudyFolder(tmp_path, miniature(model_folder, experiments=[], benchmarks=["crows_gender"]))
    later = ("score", "aggregate", "report")
    study.work(skip=("read_items", *later))
    pairs = study.only("downloads/crows-*/*.csv")
    pairs.write_text("".join(pairs.read_text().splitlines(keepends=True)[:201]))
    assert study.work(skip=later) == {"download": 1, "read_items": 1}
    assert f"{pairs} is damaged" in warnings[0]
    assert '"items": 262' in study.only("items/*/result.json").read_text()


def test_clean_frees_space_where_nothing_can_be_written(study):
    study.settings["training"]["learning_rate"] = 0.001
    no_room = (
        "import resource, sys; from biasdial.cli.main import main; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    )
    subprocess.run(
        [sys.executable, "-B", "-c", f"{no_room}; sys.exit(main())", "clean", study.write(), "--yes"],
        check=True,
        capture_output=True,
    )
    assert not list(study.results.glob("runs/*")) and len(list(study.results.glob("splits/*"))) == 2


def test_clean_needs_no_new_name_on_the_disk(study, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    study.settings["training"]["learning_rate"] = 0.001
    (study.results / ".lock").unlink()
    file = study.write()
    for name in ("mkdir", "rename", "replace"):
        monkeypatch.setattr(os, name, full)
    assert biasdial("clean", file, "--yes")[0] == 0
    assert not list(study.results.glob("runs/*")) and not (study.results / ".lock").exists()
