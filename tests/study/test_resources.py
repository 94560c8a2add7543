import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from support.commands import ROOT, StudyFolder, do, miniature

from biasdial.messages.errors import UserError
from biasdial.stages.job import perform, run_job
from biasdial.store.files import atomic, read_json
from biasdial.store.folder import Store
from biasdial.study import specs
from biasdial.study.costs import Costs, checkpoint_bytes

CLAIM = """
import os, time
from biasdial.study.hardware import claimed_gpu
with claimed_gpu():
    start = time.time()
    time.sleep(0.7)
    print(os.environ["CUDA_VISIBLE_DEVICES"], start, time.time())
"""


def test_concurrent_jobs_never_share_a_gpu(tmp_path):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "3,5", "TMPDIR": str(tmp_path)}
    jobs = [
        subprocess.Popen([sys.executable, "-c", CLAIM], env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(5)
    ]
    claims = [job.communicate(timeout=60)[0].split() for job in jobs]
    assert {gpu for gpu, _, _ in claims} == {"3", "5"}
    for gpu in "35":
        spans = sorted((float(start), float(end)) for name, start, end in claims if name == gpu)
        moments = [moment for span in spans for moment in span]
        assert moments == sorted(moments)


LATER = ("fine_tune", "score", "aggregate", "report")


def started(study):
    plan = study.plan()
    plan.start(plan.pending)
    return plan


def test_a_larger_model_costs_more(tmp_path):
    plan = StudyFolder(tmp_path, {}).plan()
    costs = Costs(plan, flops=1e12)
    small, medium = (plan.grid.runs[model, "C", 0] for model in ("small", "medium"))
    assert costs.memory_mb(medium) > 16 * 355  # weights, gradients and two moments, of 355M parameters
    medium, small = (costs.seconds(run) - costs.starting(run) for run in (medium, small))
    assert medium / small == pytest.approx(355 / 124)


@pytest.mark.parametrize("experiments", [["A", "dosed"], ["dosed", "A"]])
def test_each_run_is_sized_by_its_own_method(tmp_path, experiments):
    catalog = {"experiments": {"dosed": {"axis": "age", "dose": 1}}}
    plan = StudyFolder(tmp_path, {"axes": ["age"], "experiments": experiments, "catalog": catalog}).plan()
    costs, (full, dial) = Costs(plan, flops=1e12), (plan.grid.runs["small", name, 0] for name in ("A", "age_dial"))
    assert costs.memory_mb(full) - costs.memory_mb(dial) == pytest.approx(18 * 124 * (1 - 8 * 0.003))
    assert (costs.trained(full), costs.trained(dial)) == pytest.approx((124e6, 124e6 * 8 * 0.003))


def test_days_on_a_cpu_are_announced(tmp_path):
    study = StudyFolder(tmp_path, {"device": "cpu"})
    study.project = tmp_path
    (tmp_path / "Snakefile").write_text(
        f"include: {str(ROOT / 'Snakefile')!r}\nmay_fork = lambda: False\nonstart:\n    start()\n    sys.exit(7)\n"
    )
    output = study.run("all", status=7)
    assert " days" in output and "`quick`" in output


def test_disk_by_hand():
    # Two runs of 100 parameters with 5 checkpoints; the state to resume from peaks at six checkpoints' worth.
    assert [checkpoint_bytes([(100, 5)] * 2, keep) for keep in ("all", "final", "none")] == [
        (4000, 6400),
        (800, 4800),
        (0, 4400),
    ]
    assert checkpoint_bytes([(100, 5), (10, 5), (100, 5)], "none", unscored_at_once=2) == (0, 8800)


def test_a_short_run_needs_no_room_for_saved_state():
    peaks = [checkpoint_bytes([(100, 5)], "none", saves=saves)[1] for saves in (0.9, 1.5, 2, 30)]
    assert peaks == [2000, 3200, 4400, 4400]


@pytest.mark.parametrize("stage", ["prepare_training", "fine_tune"])
def test_training_that_cannot_fit_does_not_start(tmp_path, model_folder, monkeypatch, stage):
    study = StudyFolder(tmp_path, miniature(model_folder))
    study.work(skip=("prepare_training", *LATER))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="keep_checkpoints"):
        do(next(job for job in started(study).pending if job.stage == stage))
    assert not list(study.results.glob("runs/*/checkpoints"))


@pytest.fixture
def reading(tmp_path, model_folder):
    """The planned job that reads a user's corpus."""
    (tmp_path / "mine.csv").write_text("text\nHe left.\n")
    settings = miniature(model_folder, corpus="mine")
    settings["catalog"]["corpora"] = {"mine": {"path": "mine.csv"}}
    return started(StudyFolder(tmp_path, settings)).grid.corpus


def test_a_full_disk_is_a_plain_message_and_keeps_the_old_file(reading, monkeypatch):
    (reading.folder / "state").write_text("old")

    def stage(spec: specs.ReadCorpus, job):
        with atomic(job.folder / "state") as partial:
            partial.write_text("half")
            raise RuntimeError("Error while serializing: No space left on device (os error 28)")

    monkeypatch.setattr(sys, "argv", ["script", str(reading.folder / "result.json")])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit, match="2"):
        run_job(stage)
    assert "The disk is full" in read_json(reading.folder / "failure.json")["message"]
    assert (reading.folder / "state").read_text() == "old" and not (reading.folder / "result.json").exists()


def test_a_job_is_done_once_and_never_on_data_that_changed_since_it_was_planned(reading, tmp_path):
    data, calls = tmp_path / "mine.csv", []

    def stage(spec: specs.ReadCorpus, *_):
        calls.append(spec.data.path)
        return {}

    content = data.read_text()
    data.write_text("text\nShe left.\n")
    with pytest.raises(UserError, match="changed after this job was planned"):
        perform(stage, reading.folder)
    data.write_text(content)
    for _ in range(2):  # as when a restarted controller submits it again, and Snakemake deletes its output
        (reading.folder / "result.json").unlink(missing_ok=True)
        perform(stage, reading.folder)
    assert calls == [str(data)] and (reading.folder / "result.json").exists()


def test_results_from_a_newer_version_are_refused(tmp_path):
    (tmp_path / "format.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="newer biasdial"):
        Store(tmp_path)


def test_the_conda_environment_has_the_pinned_versions():
    packages = yaml.safe_load((ROOT / "envs/environment.yaml").read_text())["dependencies"][-1]["pip"]
    assert set(packages) <= set((ROOT / "envs/requirements.txt").read_text().split())
