"""A calibration in format 2 and its export, written here by the code that was released with them."""

import copy
import os
import shutil
import subprocess
import sys

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal
from support.commands import ROOT, StudyFolder, biasdial, job_counts, refusal

from biasdial.messages.errors import UserError
from biasdial.store.files import write_json

pytestmark = pytest.mark.slow

RELEASE = "266f2c6"
SETTINGS = {
    "results": "out",
    "device": "cpu",
    "models": ["mini"],
    "axes": ["religion", "pets"],  # the one's file has changed since, and the other's is the user's
    "seeds": [0],
    "benchmarks": ["sample_pairs"],
    "dosing": {"doses": [0, 1], "sentences": 16},
    "catalog": {"models": {"mini": {"path": "model"}}, "axes": {"pets": {"path": "pets.yaml", "subsets": ["gender"]}}},
}


@pytest.fixture
def old(tmp_path_factory, tmp_path, model_folder):
    """It is written once for all the workers, and each test gets a copy that lies elsewhere."""
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "format2"
    study = StudyFolder(shared / "study", SETTINGS)
    with FileLock(shared / "lock"):
        if not (study.folder / "old.zip").exists():
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
            subprocess.run(["tar", "-x", "-C", shared], input=archive, check=True)
            shutil.copytree(model_folder, study.folder / "model")
            shutil.copy(shared / "docs/example/pets.yaml", study.folder)
            command = [sys.executable, ROOT / "tests/support/release2.py", study.write(), study.folder / "old.zip"]
            subprocess.run(command, env=os.environ | {"PYTHONPATH": str(shared / "src")}, check=True)
    shutil.copytree(study.folder, tmp_path / "copy")
    return StudyFolder(tmp_path / "copy", copy.deepcopy(SETTINGS) | {"reuse_older_checkpoints": True})


def findings(folder):
    """The scores and the effects, without the metrics that have been added since."""
    keys = ["benchmark", "rule", "subset", "metric"]
    columns = {"scores": ["experiment", "step", *keys, "value", "n"], "effects": ["contrast", *keys, "effect"]}
    tables = (pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)[names] for name, names in columns.items())
    return [table.filter(~pl.col("metric").str.starts_with("free_text")) for table in tables]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert theirs.height
        assert_frame_equal(ours, theirs, check_row_order=False)


def test_with_reuse_it_gives_its_old_scores_and_effects_and_trains_nothing(old):
    before, stored = findings(old.results), old.snapshot("runs/*/checkpoints/**/*")
    assert job_counts(old.run()) == {"aggregate": 1, "report": 1}
    assert_same(findings(old.results), before)
    calibration = old.table("calibration")
    assert calibration["placebo_effect"].is_not_null().any() and calibration["specific"].is_null().all()
    assert "unsound" in (old.results / "report.html").read_text()
    assert biasdial("export", old.write(), "--out", old.folder / "new.zip")[0] == 0
    assert "has no dial" in refusal("turn", old.results, "--to", 1, "--out", old.folder / "turned")

    old.settings["benchmarks"].append("association")
    assert old.work() == {"read_items": 1, "score": 9, "aggregate": 1}
    assert biasdial("clean", old.write(), "--yes")[0] == 0 and not old.pending().keys() - {"report"}
    assert old.snapshot("runs/*/checkpoints/**/*") == stored
    with pytest.raises(UserError, match="dials have replaced"):
        old.plan("fine_tune")


def test_without_reuse_it_trains_dials_and_loses_nothing(old, warnings):
    before = findings(old.results)
    old.settings["reuse_older_checkpoints"] = False
    assert old.work()["fine_tune"] == 4 and "reuse_older_checkpoints=true" in " ".join(warnings)
    assert biasdial("clean", old.write(), "--yes")[0] == 0
    old.settings["reuse_older_checkpoints"] = True
    assert not {"fine_tune", "score"} & old.work().keys()
    assert_same(findings(old.results), before)


@pytest.mark.parametrize("change", [{"seeds": [0, 1]}, {"training": {"batch_size": 8}}])
def test_its_runs_never_stand_for_other_settings(old, change):
    old.settings |= change
    with pytest.raises(UserError, match="not with these settings"):
        old.plan()
    old.settings["reuse_older_checkpoints"] = False
    stored = old.snapshot("*/*/**/*.*")
    assert biasdial("clean", old.write(), "--yes")[0] == 0 and old.snapshot("*/*/**/*.*") == stored


def test_its_runs_are_found_beside_the_work_of_format_1(old):
    evidence = {"counts": {}, "scorings": [], "quoted": {}}
    write_json(old.results / "format.json", {"format_version": 2, "format_1": evidence})
    old.settings["benchmarks"].append("association")
    assert old.pending() == {"read_items": 1, "score": 9, "aggregate": 1, "report": 1}


def test_its_export_opens(old):
    status, out, error = biasdial("report", old.folder / "old.zip", "--out", old.folder / "rebuilt")
    assert status == 0, error
    assert_same(findings(old.folder / "rebuilt"), findings(old.results))
    assert "unsound" in out
