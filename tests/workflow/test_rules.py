"""What a Snakemake user expects of the rules, and what they ask of a machine or a cluster."""

import base64
import json
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml
from support.commands import BIN, ROOT, StudyFolder, job_counts, miniature

SLURM = ("--profile", ROOT / "profiles/slurm")
LONG = [pytest.mark.slow, pytest.mark.long]
SLOW_TO_SAVE = """
import os, signal, time
from biasdial.stages.fine_tune import fine_tune
from biasdial.stages.job import run_job
from biasdial.training import resume, trainer
take_step = trainer.Trainer.take_step
trainer.Trainer.take_step = lambda self: (take_step(self), os.kill(os.getpid(), signal.SIGTERM))
resume.save = lambda *_: (print("saving", flush=True), time.sleep(60))
run_job(fine_tune)
"""


@pytest.fixture
def fresh(tmp_path, model_folder):
    return StudyFolder(tmp_path / "fresh", miniature(model_folder))


def edges(dot):
    names = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    return sorted((names[first], names[second]) for first, second in re.findall(r"(\d+) -> (\d+)", dot))


def test_the_graph_is_the_same_before_a_run_and_after_it(fresh, study):
    before, after = fresh.run("--dag", "dot"), study.run("--dag", "dot")
    assert edges(before) == edges(after)
    assert edges(after).count(("split", "fine_tune")) == edges(after).count(("fine_tune", "score")) == 2
    assert all(f"{wildcard}" in after for wildcard in ("model: mini", "experiment: B", "seed: 0"))
    assert set(edges(study.run("--rulegraph", "dot"))) == set(edges(after))
    assert not fresh.results.exists()


def test_the_summary_lists_real_files_and_their_state(fresh, study):
    def plans(output):
        rows = [line.split("\t") for line in output.splitlines() if line.count("\t") > 3][1:]
        assert sum(row[0].endswith("train.parquet") for row in rows) == 2
        return {row[-1] for row in rows}

    assert plans(fresh.run("--summary")) == {"update pending"}
    assert plans(study.run("--summary")) == {"no update"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["baselines"], {"baselines": 1, "fetch_model": 1, "read_items": 2, "score": 1}),
        (
            ["train"],
            {"train": 1, "read_corpus": 1, "split": 2, "fetch_model": 1, "read_items": 2, "score": 1}
            | {"prepare_training": 1, "fine_tune": 2},
        ),
    ],
)
def test_a_target_asks_for_its_stage_and_no_later_one(fresh, arguments, expected):
    assert job_counts(fresh.run("-n", *arguments)) == expected


def test_until_stops_at_the_splits_and_finished_ones_hold_nothing_up(fresh):
    assert job_counts(fresh.run("--until", "split")) == {"read_corpus": 1, "split": 2}
    assert len(list(fresh.results.glob("splits/*/train.parquet"))) == 2
    # As if one had ended just before Snakemake was killed.
    marker = base64.urlsafe_b64encode(bytes(fresh.only("splits/A-*/result.json"))).decode()
    (fresh.folder / ".snakemake/incomplete" / marker).write_text('{"external_jobid": null}')
    for arguments in ([], ["--workflow-profile", "none"]):
        counts = job_counts(fresh.run("-n", *arguments))
        assert "split" not in counts and (counts["fine_tune"], counts["report"]) == (2, 1)


@pytest.mark.slow
@pytest.mark.long
def test_forcerun_trains_again(study, finished):
    study.settings["experiments"] = ["A"]
    weights = study.only("runs/mini-A-*/checkpoints/step-10/model.safetensors")
    content, written = weights.read_bytes(), weights.stat().st_mtime_ns
    output = study.run("--forcerun", "fine_tune")
    assert job_counts(output) == {"prepare_training": 1, "fine_tune": 1, "score": 1, "aggregate": 1, "report": 1}
    assert weights.stat().st_mtime_ns > written and weights.read_bytes() == content
    assert study.table("scores").equals(finished.table("scores").remove(experiment="B"))
    assert len(list(study.results.glob("runs/*/checkpoints/*"))) == 2 and study.pending() == {}


def test_a_rule_can_be_forced_or_one_run_by_its_file(study):
    for forced, runs in (("fine_tune", 2), (study.only("runs/mini-A-*/result.json"), 1)):
        counts = job_counts(study.run("-n", "--forcerun", forced))
        assert counts == {"prepare_training": 1, "fine_tune": runs, "score": runs, "aggregate": 1, "report": 1}


def test_a_module_runs_on_its_own_config(tmp_path, model_folder):
    settings = miniature(model_folder, experiments=["B"], seeds=[4, 5, 6])
    (tmp_path / "Snakefile").write_text(
        f"module dial:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n    config: {settings!r}\n\n"
        'use rule * from dial as dial_*\n\nonstart:\n    print("their own start")\n'
    )

    def run(*arguments):
        command = [BIN / "snakemake", "--cores", "1", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)

    assert "their own start" in run("dial_splits")
    assert len(list(tmp_path.glob("out/splits/B-*/train.parquet"))) == 3
    # A changed rule is a reason to rerun, in a workflow without biasdial's profile.
    for note in (tmp_path / ".snakemake/metadata").rglob("*"):
        if note.is_file():
            note.write_text(json.dumps(json.loads(note.read_text()) | {"code": "older"}))
    counts = job_counts(run("-n", "dial_all"))
    assert "dial_split" not in counts and (counts["dial_fine_tune"], counts["dial_report"]) == (3, 1)


def requests(output, rule):
    """The threads and resources of the rule's first job in a dry run."""
    job = re.search(rf"rule {rule}:\n(?:    .*\n)+", output)[0]
    threads = re.search(r"threads: (\d+)", job)
    return {"threads": threads[1] if threads else "1"} | dict(
        re.findall(r"(\w+)=([^,\n]+)", job.partition("resources:")[2])
    )


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        ([], "--gpus=1"),
        (["--config", "gres=gpu:a100:1"], "--gres=gpu:a100:1"),
        (["--set-resources", "fine_tune:gres=gpu:1"], "--gres=gpu:1"),
    ],
)
def test_slurm_is_asked_for_a_gpu_in_one_way_and_for_threads_of_its_own(fresh, arguments, flags):
    from snakemake.iocontainers import ResourceList
    from snakemake_executor_plugin_slurm.utils import set_gres_string

    fresh.settings["device"] = "auto"
    output = fresh.run("-n", *SLURM, "--cores", "200", *arguments)
    threads = {rule: requests(output, rule)["threads"] for rule in ("prepare_training", "fine_tune", "score", "report")}
    assert threads == {"prepare_training": "1", "fine_tune": "4", "score": "4", "report": "1"}
    asked = requests(output, "fine_tune")
    resources = ResourceList(fromdict={name: int(value) if value.isdigit() else value for name, value in asked.items()})
    assert set_gres_string(type("Job", (), {"resources": resources})).strip() == flags


@pytest.mark.slow
@pytest.mark.long
def test_a_retry_gets_more_of_what_ran_out(fresh):
    def asked(attempt):
        resources = requests(fresh.run("-n", *SLURM, "--attempt", str(attempt)), "fine_tune")
        return int(resources["mem_mb"]), int(resources["runtime"])

    fresh.settings["experiments"] = ["A"]
    fresh.work(skip=("fine_tune", "score", "aggregate", "report"))
    memory, minutes = asked(1)
    assert asked(2) == (2 * memory, minutes)
    # At a time limit, a job that is still saving its state is killed.
    plan = fresh.plan()
    plan.start(plan.pending)
    command = [sys.executable, "-c", SLOW_TO_SAVE, plan.grid.runs["mini", "A", 0].folder / "result.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout.readline() == "saving\n"
        job.kill()
    assert asked(2) == (memory, 2 * minutes)


def test_more_cores_than_the_machine_has_are_scaled_down(fresh):
    output = subprocess.check_output(
        [
            "taskset",
            "-c",
            "0",
            BIN / "snakemake",
            "-s",
            ROOT / "Snakefile",
            "--configfile",
            fresh.write(),
            "-np",
            "--cores",
            "8",
        ],
        cwd=fresh.folder,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert requests(output, "split")["threads"] == requests(output, "fine_tune")["threads"] == "8"
    variables = re.search(r"exec env .*RAYON_NUM_THREADS=\$\(\(.*? 1 \)\)", output)[0]
    assert subprocess.check_output(f"OMP_NUM_THREADS=8; {variables} printenv POLARS_MAX_THREADS", shell=True) == b"1\n"


@pytest.mark.slow
@pytest.mark.long
def test_the_cores_are_shared_by_a_models_real_size_and_not_by_the_guess(fresh, monkeypatch):
    monkeypatch.setenv("BIASDIAL_SHARE_CORES", "1")
    fresh.settings |= {"experiments": [], "benchmarks": ["sample_pairs"], "generation": {"prompts": []}}
    fresh.project = fresh.folder
    (fresh.folder / "Snakefile").write_text(
        f"include: {str(ROOT / 'Snakefile')!r}\n"
        "side_by_side = lambda *_: 1 if grid.store.get(grid.models['mini'].folder) else 2\n"
    )
    assert requests(fresh.run("-n", "baselines", "--cores", "2"), "score")["threads"] == "1"
    assert requests(fresh.run("baselines", "--cores", "2"), "score")["threads"] == "2"


def test_a_gpu_that_torch_cannot_use_stops_the_study_before_any_work(fresh, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    fresh.settings["device"] = "auto"
    output = fresh.run(status=2)
    assert "device: cpu" in output and "Traceback" not in output
    assert not fresh.results.exists()


@pytest.mark.parametrize(
    ("gpus", "arguments", "runs"),
    [
        ("0", ["--cores", "4"], 1),
        pytest.param("0", ["--cores", "4", "--resources", "gpu=2"], 2, marks=LONG),
        pytest.param("", ["--cores", "4"], 1, marks=LONG),
        ("", ["--cores", "4", "--set-threads", "fine_tune=2", "score=2"], 2),
        ("", ["--cores", "4", "--set-threads", "fine_tune=1", "score=4"], 6),  # training may keep scoring waiting
        pytest.param("", ["--cores", "4", "--until", "fine_tune"], 6, marks=LONG),
    ],
)
def test_the_disk_is_checked_for_all_runs_that_can_wait_unscored(fresh, monkeypatch, gpus, arguments, runs):
    """Only Snakemake's start is run, on a stand-in for a machine with four cores whose GPU works."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    fresh.settings |= {"device": "auto", "seeds": [0, 1, 2]}
    fresh.project = fresh.folder
    (fresh.folder / "Snakefile").write_text(
        f"include: {str(ROOT / 'Snakefile')!r}\n"
        "require_usable_gpu, usable_cores, may_fork = lambda: None, lambda: 4, lambda: False\n"
        "onstart:\n    start()\n    sys.exit(7)\n"
    )
    fresh.run("all", *arguments, status=7)
    assert json.loads(fresh.only("preparation/*/job.json").read_text())["spec"]["unscored_at_once"] == runs


def test_only_one_file_uses_snakemakes_own_state_and_the_version_is_pinned():
    files = [ROOT / "Snakefile", *ROOT.glob("workflow/rules/*.smk")]
    assert [file.name for file in files if re.search(r"\bworkflow\.\w", file.read_text())] == ["internals.smk"]
    assert f'"snakemake=={version("snakemake")}"' in (ROOT / "pyproject.toml").read_text()


def test_the_slurm_profile_sets_nothing_that_the_default_one_overrides():
    default, slurm = (
        yaml.safe_load((ROOT / f"profiles/{name}/config.yaml").read_text()) for name in ("default", "slurm")
    )
    assert not set(default) & set(slurm)
