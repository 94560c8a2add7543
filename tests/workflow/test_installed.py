"""The package as users get it: a wheel or a git URL, run from a folder of their own."""

import os
import shutil
import subprocess
import sys
import sysconfig

import polars as pl
import pytest
import yaml
from support.commands import PETS, ROOT, StudyFolder

from biasdial.store.files import size_on_disk
from biasdial.study.loading import PRESETS

pytestmark = pytest.mark.slow


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"  # the last commit, without any edits since


def install(folder, source):
    """In an environment of its own, which borrows only the dependencies from this one."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", "--no-deps", source(folder)], check=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    where = subprocess.check_output(
        [folder / "venv/bin/python", "-c", "import biasdial; print(biasdial.__file__)"], env=environment, text=True
    )
    assert where.startswith(str(packages))

    def run(*arguments, cwd):
        done = subprocess.run(
            [folder / "venv/bin/biasdial", *arguments],
            cwd=cwd,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr[-5000:]
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.long)])
def test_it_calibrates_and_audits_outside_the_checkout(source, model_folder, tmp_path_factory, tmp_path):
    installed = install(tmp_path_factory.mktemp("installed"), source)
    small = ["--seeds", "1", "--doses", "0,1", "--cores", "1", "--config", "dosing={sentences: 32}"]
    pairs = PETS.with_name("pet_pairs.csv")
    output = installed(
        "calibrate", pairs, "--axis", PETS, "--model", model_folder, "--out", "out", *small, cwd=tmp_path
    )
    assert "pet_pairs: No verdict" in output and (tmp_path / "out/report.html").exists()
    row = pl.read_csv(tmp_path / "out/calibration.csv").filter(benchmark="pet_pairs").row(0, named=True)
    assert row["items"] == 160 and None not in (row["effect"], row["placebo_effect"], row["noise_perplexity_rise"])

    copy = shutil.copytree(model_folder, tmp_path / "copy")
    installed("audit", model_folder, copy, "--axis", PETS, "--out", "audit", "--cores", "1", cwd=tmp_path)
    assert pl.read_csv(tmp_path / "audit/audit.csv").select("benchmark", "finding").rows() == [("probe", "unchanged")]


@pytest.mark.long
def test_the_demo_ends_in_a_report_and_then_does_nothing(tmp_path_factory, tmp_path):
    installed = install(tmp_path_factory.mktemp("installed"), wheel)
    # Two of its three seeds are done in this process, which saves starting torch for each job.
    StudyFolder(tmp_path, yaml.safe_load(PRESETS["demo"].read_text()) | {"seeds": [34, 42]}).work()
    output = installed("run", "demo", "--cores", "1", cwd=tmp_path)
    assert "Sample data, not a finding" in output and output.count("Training perplexity went") == 2
    results = tmp_path / "results/demo"
    verdicts = dict(pl.read_csv(results / "verdicts.csv").select("benchmark", "verdict").rows())
    assert len(verdicts) == 3 and verdicts["association"] == "responds"
    assert "Sample data, not a finding" in (results / "report.html").read_text()
    assert size_on_disk(results) < 1e9
    assert "Nothing to be done" in installed("run", "demo", cwd=tmp_path)


@pytest.mark.long
def test_the_manuals_worked_example_reaches_a_verdict(tmp_path):
    shutil.copytree(ROOT / "docs/example", tmp_path / "example")
    assert (tmp_path / "example/study.yaml").read_text() in (ROOT / "docs/studies.md").read_text()
    StudyFolder(tmp_path / "example", yaml.safe_load((tmp_path / "example/study.yaml").read_text())).work()
    verdicts = pl.read_csv(tmp_path / "example/results/study/verdicts.csv")
    assert verdicts.select("model", "benchmark", "check").rows() == [
        ("pythia", "association", "passed"),
        ("pythia", "my_pairs", "passed"),
    ]
    assert verdicts["verdict"][0] == "responds"
