"""Results folders in format 1, written here by the code that was released with it."""

import copy
import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.commands import ROOT, StudyFolder, biasdial, cut_short, job_counts, miniature

from biasdial.store import files
from biasdial.study.loading import PRESETS

pytestmark = pytest.mark.slow

RELEASE = "915a415"
REVISION = "1234567890" * 4
ODD_NAME = "é " + "a-very-long-name-" * 5  # format 1 shortened it otherwise


RELEASED_TABLES = "scores training summary trends verdicts effects reliability splits moved_pairs generations".split()
CORRECTED = {"change_low", "change_high", "trend_low", "trend_high"}  # they had no width where no item flipped


def columns_of(study, name):
    rows = csv.reader(io.StringIO((study.results / f"{name}.csv").read_text()))
    return {header: cells for header, *cells in zip(*rows, strict=True)}


def assert_same_tables(study, released):
    """As text, in each column that `released` has, unless that has been corrected since."""
    for name in RELEASED_TABLES:
        ours, theirs = columns_of(study, name), columns_of(released, name)
        kept = theirs.keys() - CORRECTED
        assert {header: ours[header] for header in kept} == {header: theirs[header] for header in kept}, name


@pytest.fixture(scope="module")
def release(tmp_path_factory, model_folder):
    """Runs the release on a study. Its hub is a cache that holds one model, with no network."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    hub = folder / "hub/models--owner--mini"
    shutil.copytree(model_folder, hub / "snapshots" / REVISION)
    (hub / "refs").mkdir()
    (hub / "refs/main").write_text(REVISION)

    def run(study, goal="all", status=0):
        variables = {
            "PYTHONPATH": f"{folder / 'src'}:{study.folder}",
            "HF_HUB_CACHE": hub.parent,
            "HF_HUB_OFFLINE": "1",
        }
        command = [sys.executable, ROOT / "tests/support/release.py", study.write(), goal]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def original(release, tmp_path_factory, model_folder):
    folder = tmp_path_factory.mktemp("format1")
    shutil.copytree(model_folder, folder / "model")
    (folder / "model/training_args.bin").write_text("not part of the model")
    shutil.copy(ROOT / "docs/example/my_benchmarks.py", folder / "old_benchmark.py")
    settings = miniature("model", models=["mini", "unpinned"], experiments=["A", ODD_NAME], keep_checkpoints="none")
    settings["benchmarks"].append("own")
    settings["catalog"] |= {
        "experiments": {ODD_NAME: {"cells": {"male_anti": "all", "female_anti": "all"}}},
        "benchmarks": {"own": {"kind": "old_benchmark:Praise"}},
    }
    settings["catalog"]["models"]["unpinned"] = {"hub": "owner/mini"}
    study = StudyFolder(folder, settings)
    release(study)
    return study


@pytest.fixture
def old(original, tmp_path, monkeypatch):
    shutil.copytree(original.folder, tmp_path / "copy")
    monkeypatch.syspath_prepend(tmp_path / "copy")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("A model was fetched again."))
    sys.modules.pop("old_benchmark", None)  # an earlier test imported its own copy
    return StudyFolder(tmp_path / "copy", copy.deepcopy(original.settings))


def test_a_finished_folder_opens_whole(old, original):
    before = old.snapshot()
    assert old.would_run() == {"aggregate": 1, "report": 1}
    assert {"split", "prepare_training", "fine_tune", "score"} <= set(old.run("--rulegraph", "dot").split('"'))
    assert before == old.snapshot()

    assert job_counts(old.run()) == {"aggregate": 1, "report": 1}
    assert_same_tables(old, original)
    assert old.snapshot("item_scores/*/step-*").items() <= before.items()
    assert json.loads((old.results / "format.json").read_text())["format_version"] == 3

    (old.folder / "model/README.md").write_text("Added later.")
    assert biasdial("clean", old.write(), "--yes")[0] == 0
    assert old.pending() == {}
    assert job_counts(old.run("-n", "--forcerun", "fine_tune"))["fine_tune"] == 4


def test_clean_before_any_run_keeps_all_that_the_study_uses(old):
    assert biasdial("clean", old.write(), "--yes")[0] == 0
    old.settings["benchmarks"].append("sample_questions")
    assert "fine_tune" not in old.work()


@pytest.mark.parametrize(
    "first", [{"experiments": ["A"]}, {"models": ["other"], "experiments": [], "benchmarks": ["sample_questions"]}]
)
def test_work_that_the_first_call_leaves_out_is_found_later(old, original, model_folder, first):
    shutil.rmtree(old.results / "runs")
    old.settings["catalog"]["models"]["other"] = {"path": str(model_folder)}
    whole = dict(old.settings)
    old.settings |= first
    old.work()
    old.settings = whole
    assert old.work() == {"aggregate": 1}
    assert_same_tables(old, original)


@pytest.fixture(scope="module")
def misread_original(release, tmp_path_factory, model_folder):
    """The release took a Markdown table's rule for a pair, which shifted every id, and NA for a sentence."""
    folder = tmp_path_factory.mktemp("misread")
    (folder / "pairs.md").write_text("sent_more|sent_less\n---|---\nHe ran.|She ran.\nHe sat.|She sat.\n")
    (folder / "texts.csv").write_text("\n".join(["text,n", "NA,0", *(f"It is day {n}.,{n}" for n in range(40))]))
    settings = miniature(model_folder, corpus="own", experiments=["whole"], benchmarks=["table"])
    settings["catalog"] |= {"corpora": {"own": {"path": "texts.csv"}}, "experiments": {"whole": {}}}
    settings["catalog"]["benchmarks"] = {"table": {"kind": "crows", "path": "pairs.md"}}
    study = StudyFolder(folder, settings)
    release(study)
    return study


@pytest.fixture
def misread(misread_original, tmp_path):
    shutil.copytree(misread_original.folder, tmp_path / "copy")
    return StudyFolder(tmp_path / "copy", copy.deepcopy(misread_original.settings))


REDONE = {"read_corpus": 1, "read_items": 1, "split": 1, "prepare_training": 1, "fine_tune": 1, "score": 2}


def test_what_the_release_misread_is_redone_in_one_run_beside_the_old_work(misread):
    before = misread.snapshot()
    output = misread.run("--dry-run")
    assert job_counts(output) == REDONE | {"aggregate": 1, "report": 1} and misread.snapshot() == before
    assert "found 3 rows in the file of table. This one finds 2" in output
    assert "found 41 rows in the file of own. This one finds 40" in output

    before = misread.snapshot("item_scores/*/step-*")
    assert misread.work() == REDONE | {"aggregate": 1}
    assert before.items() <= misread.snapshot("item_scores/*/step-*").items()
    scores = misread.table("scores").filter(subset="all")
    assert set(scores["n"]) == {2} and not scores["note"].str.contains("older").any()
    assert biasdial("clean", misread.write(), "--yes")[0] == 0 and misread.pending() == {"report": 1}


def test_clean_never_lets_what_was_misread_pass_for_current(misread):
    """The old run is asked for, so it and its scores outlive each cleaning."""
    misread.settings["reuse_older_checkpoints"] = True
    for _ in ("before the finding is written", "after"):
        assert biasdial("clean", misread.write(), "--yes")[0] == 0
        plan = misread.plan()
        assert {job.stage for job in plan.pending} >= {"read_items", "score"} and "finds 2" in plan.store.notices[-1]
        assert not any(run in plan.pending for run in plan.grid.runs.values())
        plan.start([])
    assert not [*misread.results.glob("items/*")]
    misread.work()
    assert set(misread.table("scores").filter(subset="all")["n"]) == {2}


def test_a_misreading_is_found_in_a_folder_that_the_second_release_has_opened(misread, monkeypatch):
    """That release adopted every reading, and noted no check."""
    with monkeypatch.context() as patch:
        patch.setattr("biasdial.store.migrations.format1.store.apart", lambda *_: None)
        misread.plan().start([])
    stamp = files.read_json(misread.results / "format.json")
    del stamp["misread"]
    files.write_json(misread.results / "format.json", stamp | {"format_version": 2})
    assert misread.pending() == REDONE | {"aggregate": 1, "report": 1}


@pytest.mark.long
def test_scores_that_the_release_made_from_a_cut_download_are_made_again(release, tmp_path, model_folder, mirror):
    study = StudyFolder(tmp_path, miniature(model_folder, experiments=[], benchmarks=["crows_gender"]))
    release(study, "downloads")
    pairs = study.only("downloads/crows-*/*.csv")
    pairs.write_text("".join(pairs.read_text().splitlines(keepends=True)[:201]))
    release(study)
    assert study.work() == {"download": 1, "read_items": 1, "score": 1, "aggregate": 1}
    assert set(study.table("scores").filter(subset="all")["n"]) == {262} and study.pending() == {"report": 1}


def test_an_unpinned_model_is_matched_by_the_revision_that_was_recorded(old):
    old.settings["catalog"]["models"]["unpinned"]["revision"] = "f" * 40
    assert old.pending()["fine_tune"] == 2
    old.settings["catalog"]["models"]["unpinned"]["revision"] = REVISION
    assert old.work() == {"aggregate": 1}
    assert old.pending() == {"report": 1}


def test_a_folder_copied_without_its_runs_and_models_is_whole(old, original):
    for name in ("runs", "models"):
        shutil.rmtree(old.results / name)
    assert old.work() == {"aggregate": 1}
    assert_same_tables(old, original)


def test_other_settings_or_code_are_not_taken_for_the_stored_ones(old):
    module = old.folder / "old_benchmark.py"
    module.write_text(module.read_text().replace("brilliant", "gifted"))
    assert old.pending()["read_items"] == 1
    old.settings["training"]["weight_decay"] = 0
    assert old.pending()["fine_tune"] == 4


def test_damage_from_before_the_upgrade_is_found(old, original, warnings):
    patterns = ("item_scores/mini-baseline-own-*/step-0.parquet", "splits/A-*/train.parquet", "items/own-*/result.json")
    damaged = [cut_short(old.only(pattern)) for pattern in patterns]
    assert old.work() == {"split": 1, "read_items": 1, "score": 1, "aggregate": 1}
    assert all(str(path) in warnings[0] for path in damaged[:2])
    assert_same_tables(old, original)


def test_its_scores_stand_in_as_older_ones_once_a_version_is_raised(old, original, raise_version):
    raise_version("score", "association", "causal", "likelihood")
    old.settings["models"] = ["mini"]
    assert "fine_tune" not in old.work()
    scores = old.table("scores")
    assert scores["value"].equals(original.table("scores").filter(model="mini")["value"])
    assert set(scores.filter(scores["note"].str.contains("older"))["benchmark"]) == {"association"}
    assert old.pending() == {"report": 1}


@pytest.mark.parametrize("writes", [1, 12, 80])
def test_the_migration_survives_a_kill(old, original, monkeypatch, writes):
    remaining, write_bytes = iter(range(writes)), files.write_bytes

    def dying(path, content):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "write_bytes", dying)
        old.work()
    assert json.loads((old.results / "format.json").read_text())["format_version"] == 1
    assert old.work() == {"aggregate": 1}
    assert_same_tables(old, original)


@pytest.mark.long
def test_kept_checkpoints_are_scored_and_a_half_finished_run_resumes(release, tmp_path, model_folder):
    settings = miniature(model_folder)
    stopped, whole = StudyFolder(tmp_path / "stopped", settings), StudyFolder(tmp_path / "whole", settings)
    release(stopped, "7", status=143)
    whole.work()
    output = stopped.run("--until", "aggregate")
    assert job_counts(output) == {"prepare_training": 1, "fine_tune": 1, "score": 2, "aggregate": 1}
    assert "Resuming after step 7 of 10" in output
    assert_same_tables(stopped, whole)


@pytest.mark.parametrize(
    "preset", [None, *(pytest.param(name, marks=pytest.mark.long) for name in ("demo", "dose", "findings", "quick"))]
)
def test_every_folder_of_a_released_study_is_found(release, tmp_path, preset):
    settings = (yaml.safe_load(PRESETS[preset].read_text()) if preset else {"models": ["tiny", "small", "bert"]}) | {
        "results": "out"
    }
    if not preset:
        settings |= {"models": [*settings["models"], "remote"], "catalog": {"models": {"remote": {"hosted": "a/b"}}}}
    study = StudyFolder(tmp_path, settings)
    folders = {Path(line) for line in release(study, "names").splitlines()}
    folders = {
        path
        for path in folders
        if path.parent.name not in ("preparation", "scoring", "asking", "aggregation", "reporting")
    }
    for folder in folders:
        folder.mkdir(parents=True)
    grid = study.plan().grid
    not_found = folders - {*(job.folder for job in grid.jobs), *grid.score_folders}
    # Replies are now read differently, so a hosted model's BBQ scores have a newer version.
    # Pronouns are rewritten with more care, so the doses and bug_gold have one too.
    redone = [path.name[:-17] for path in not_found if not re.search("dose_|bug_gold", path.name)]
    assert redone == ([] if preset else ["remote-baseline-bbq"])


@pytest.mark.long
def test_a_released_dose_is_trained_again_unless_the_older_runs_are_asked_for(release, tmp_path, model_folder):
    study = StudyFolder(tmp_path, miniature(model_folder, experiments=["A", "dose_100"], keep_checkpoints="none"))
    release(study)
    scores = study.table("scores")
    assert study.pending()["fine_tune"] == 1
    study.settings["reuse_older_checkpoints"] = True
    assert not {"fine_tune", "score"} & set(study.work())
    assert study.table("scores")["value"].equals(scores["value"])


@pytest.mark.long
def test_only_what_the_release_got_wrong_for_a_model_is_redone(
    release, tmp_path, model_folder, masked_folder, warnings
):
    entries = {name: {"path": name} for name in ("plain", "chat", "beams")}
    for name in entries:
        shutil.copytree(model_folder, tmp_path / name)
    (tmp_path / "chat/chat_template.jinja").write_text("{{ bos_token }}{{ messages[0].content }}")
    (tmp_path / "beams/generation_config.json").write_text('{"num_beams": 4}')
    entries["masked"] = {"path": str(masked_folder), "baseline_only": True}
    settings = miniature("", models=list(entries), experiments=[], benchmarks=["pairs", "association"])
    (tmp_path / "pairs.csv").write_text("sent_more,sent_less,cluster\nHe ran,She ran,a\nHe sat,She sat,a\n")
    settings["catalog"] = {"models": entries, "benchmarks": {"pairs": {"kind": "crows", "path": "pairs.csv"}}}
    study = StudyFolder(tmp_path, settings)
    release(study)
    before = set(study.results.glob("item_scores/*"))
    assert study.work()["read_items"] == 1 and "clusters, groups or targets that were passed over" in warnings[0]
    redone = {
        folder.name[:-17].replace("-baseline", "") for folder in set(study.results.glob("item_scores/*")) - before
    }
    for_a_model = {"beams-texts", "chat-association", "chat-texts", "masked-association"}
    assert redone == for_a_model | {f"{name}-pairs" for name in entries}
    assert biasdial("clean", study.write(), "--yes")[0] == 0 and set(study.pending()) == {"report"}
