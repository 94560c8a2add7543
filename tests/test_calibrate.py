"""`biasdial calibrate` and `run --brief`, as a newcomer uses them."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import torch
from support.commands import ROOT, biasdial, do, kill_group, refusal, wait_until

from biasdial.cli.arguments import options_of
from biasdial.cli.main import build_parser
from biasdial.data.sources import SAMPLES
from biasdial.messages.errors import UserError
from biasdial.questions.folder import WRITTEN, _stamped, write_study
from biasdial.questions.options import DialOptions, StudyOptions
from biasdial.questions.studies import calibration_study, comparison_study
from biasdial.store.files import write_json
from biasdial.store.folder import Store
from biasdial.study import costs
from biasdial.study.grid import Grid
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan

PAIRS, PETS = SAMPLES / "pairs.csv", ROOT / "docs/example/pets.yaml"
SMALL = ("--seeds", "1", "--doses", "0,1", "--device", "cpu", "--cores", "1")
SMALL += ("--config", "dosing={sentences: 32, placebo: false, damage: false}")


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def study_of(*words):
    """As the workflow will read it."""
    given = build_parser().parse_args(["calibrate", *map(str, words)])
    study = calibration_study(given.benchmarks, given.axis, given.model, options_of(DialOptions, given))
    write_study(*study)
    return load_study([study.folder / "study.yaml"])


def test_the_command_stands_for_an_ordinary_study(empty_folder):
    study = study_of("crows", "stereoset", PAIRS, "--axis", "religion", "--model", "distilbert/distilgpt2")
    assert study.results == str(empty_folder / "results/religion-distil")
    assert (study.models, study.benchmarks) == (["distil"], ["probe", "crows", "stereoset", "pairs"])
    assert (len(study.experiments), study.seeds, study.needs_corpus()) == (6, [0, 34, 42, 1, 2], False)
    assert study.catalog.benchmarks["pairs"].path == str(PAIRS) and study.catalog.models["distil"].revision


def test_a_table_of_twins_is_an_axis(empty_folder):
    Path("twins.csv").touch()
    words = ("--axis-columns", "stereotypical=a,counter=b", "--axis-subsets", "religion")
    study = study_of("crows", "--model", "distil", "--axis", "twins.csv", *words)
    assert study.catalog.axes["twins"].columns == {"stereotypical": "a", "counter": "b"}
    assert study.catalog.contrasts["twins"].subsets == ["religion"]


def test_other_benchmarks_and_more_seeds_keep_the_runs(empty_folder, model_folder):
    def runs(*words):
        return {job.folder for job in Grid(study_of(*words, "--axis", PETS, "--model", model_folder)).runs.values()}

    first = runs("crows")
    assert first == runs("winobias", "--limit", 5) < runs("crows", "--seeds", 6)
    assert not first & runs("crows", "--config", "training={epochs: 2}")


@pytest.mark.parametrize(("cores", "gigabytes", "at_once"), [(2, 24, 2), (2, 8, 1), (6, 64, 3), (64, 64, 4)])
def test_jobs_share_the_cores_evenly_within_half_the_memory(empty_folder, monkeypatch, cores, gigabytes, at_once):
    monkeypatch.setattr(costs, "host_memory", lambda: gigabytes * 1e9)  # a job is planned at 3.9 GB
    assert costs.side_by_side(Plan(Grid(study_of("crows", "--axis", "age", "--model", "distil"))), cores) == at_once


@pytest.mark.parametrize(("models", "cores", "at_once"), [(2, 2, 2), (3, 2, 1), (3, 8, 3), (2, 3, 1)])
def test_models_are_scored_side_by_side_where_none_is_left_over(empty_folder, monkeypatch, models, cores, at_once):
    monkeypatch.setattr(costs, "host_memory", lambda: 64e9)
    study = comparison_study(["distil", "small", "medium"][:models], ["crows"], None, StudyOptions.of({}))
    write_study(*study)
    assert costs.side_by_side(Plan(Grid(load_study([study.folder / "study.yaml"]))), cores) == at_once


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["crow"], "Unknown kind of benchmark 'crow'. Did you mean 'crows'?"),
        (["absent.csv"], "no file at"),
        ([PETS], "pets.yaml"),
        ([PAIRS, "--subsets", "age"], "Unknown subset 'age'"),
        ([PAIRS, "--name", "crows_gender"], "Another benchmark is called crows_gender"),
        ([PAIRS, "--data", PAIRS], "Give one of them"),
        (["crows", "bbq", "--data", PAIRS], "--data is about one benchmark"),
        (["crows", "--axis", "religon"], "Unknown axis 'religon'. Did you mean 'religion'?"),
        (["crows", "--axis", "absent.yaml"], "There is no file at absent.yaml"),
        (["crows", "--axis", ROOT / "config.yaml"], "config.yaml"),
        (["crows", "--axis", SAMPLES / "questions.jsonl"], "--axis-columns stereotypical=HEADER"),
        (["crows", "--model", "./absent"], "There is no model's folder at './absent'"),
        (["crows", "--model", SAMPLES], "config.json"),
        (["crows", "--model", "distil@"], "Give distil one revision"),
        (["crows", "--model", f"{SAMPLES}@main"], "is a folder, which has no revisions"),
        (["crows", "--config", "models=[small]"], "This command sets models itself"),
        (["crows", "--config", "catalog={models: {m: {hosted: a/b, options: {base_url: x}}}}"], "may hold a key"),
        (["crows", "--config", "sedes=[1]"], "Did you mean 'seeds'?"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(empty_folder, model_folder, words, message):
    error = refusal("calibrate", "--axis", "age", "--model", model_folder, *words)
    [line] = [line for line in error.splitlines() if not line.startswith("Timing the work")]
    assert line.startswith("Error: ") and message in line and not list(empty_folder.iterdir())


def test_a_benchmark_that_cannot_score_the_model_is_refused(empty_folder, masked_folder, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/example")
    error = refusal("calibrate", "my_benchmarks:Praise", "--axis", "age", "--model", masked_folder)
    assert "cannot score a masked model" in error and not list(empty_folder.iterdir())


def test_a_users_own_files_are_left_alone(empty_folder, model_folder):
    words = ("crows", "--axis", "age", "--model", model_folder, "--out")
    (empty_folder / "scores.csv").write_text("mine")
    with pytest.raises(UserError, match=r"holds scores\.csv"):
        study_of(*words, ".")
    file = Path(study_of(*words, "new").results, "study.yaml")
    file.write_text(edited := file.read_text().replace("42", "43"))
    assert "has been edited" in refusal("calibrate", *words, "new") and file.read_text() == edited


def begun(*words):
    """The study, once its twins are made and it has a run to lose."""
    study = study_of(*words)
    plan = Plan(grid := Grid(study)).survey()
    plan.start(grid.twins.values())
    for job in grid.twins.values():
        do(job)
    next(iter(grid.runs.values())).folder.mkdir(parents=True, exist_ok=True)
    return study


def axis_file(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(f"{PETS.read_text()}\n# {name}\n", "utf-8")
    return name


@pytest.mark.parametrize(
    ("first", "second", "folders"),
    [
        ("age.v1.yaml", "age.v2.yaml", ["age-v1-distil", "age-v2-distil"]),
        ("年龄.yaml", "宗教.yaml", ["年龄-distil", "宗教-distil"]),
        ("a/pets.yaml", "b/pets.yaml", ["pets-distil", "pets-distil-[0-9a-f]{6}"]),
    ],
)
def test_each_axis_has_a_folder_of_its_own(empty_folder, first, second, folders):
    calls = [("crows", "--model", "distil", "--axis", axis_file(name)) for name in (first, second)]
    studies = [begun(*words) for words in calls]
    assert all(re.fullmatch(name, Path(study.results).name) for name, study in zip(folders, studies, strict=True))
    assert [study.axes for study in studies] == [[Path(first).stem], [Path(second).stem]]
    assert [study_of(*words).results for words in calls] == [study.results for study in studies]
    with pytest.raises(UserError, match=f"holds a study of .*{first}, distil"):
        study_of(*calls[1], "--out", studies[0].results)
    Path(first).rename(moved := Path(axis_file(f"elsewhere/{first}")))
    assert study_of(*calls[0][:-1], moved).results == studies[0].results


def test_each_model_and_revision_has_a_folder_of_its_own(empty_folder, model_folder):
    given = [*(shutil.copytree(model_folder, f"{run}/final") for run in "ab"), "distil", "distil@v1.10"]
    studies = [begun("crows", "--axis", PETS, "--model", model) for model in given]
    assert len({study.results for study in studies}) == 4 and studies[3].catalog.models["distil"].revision == "v1.10"
    again = study_of("crows", "--axis", PETS, "--model", "distilbert/distilgpt2", "--revision", "v1.10")
    assert again.results == studies[3].results


def test_a_folder_keeps_its_seeds_unless_others_are_asked_for(empty_folder):
    words = ("crows", "--axis", PETS, "--model", "distil")
    counts = [len(study_of(*words, *more).seeds) for more in (["--seeds", 7], [], ["--config", "seeds=4"], [])]
    assert counts == [7, 7, 1, 1]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_reads_its_files_where_it_now_lies(empty_folder, model_folder, monkeypatch, carry):
    axis_file("old/pets.yaml")
    monkeypatch.chdir("old")
    words = (shutil.copy(PAIRS, "mine.csv"), "--axis", "pets.yaml", "--model", model_folder)
    before = begun(*words)
    monkeypatch.chdir(empty_folder)
    new = Path(carry(empty_folder / "old", empty_folder / "deeper/new"))
    study = load_study([file := new / Path(before.results, "study.yaml").relative_to(empty_folder / "old")])
    paths = [study.catalog.axes["pets"].path, study.catalog.benchmarks["mine"].path]
    assert paths == [str(new / "pets.yaml"), str(new / "mine.csv")]
    assert study.catalog.models[model_folder.name].path == str(model_folder)
    monkeypatch.chdir(new)
    assert study_of(*words).results == study.results
    alone = load_study([Path(shutil.move(file.parent, empty_folder / "alone"), "study.yaml")])
    assert alone.catalog.axes["pets"].path == paths[0]


def test_a_folder_in_format_2_keeps_its_names_and_follows_its_project(empty_folder, monkeypatch):
    """Its study file had absolute paths alone, and named an axis's file up to the first dot."""
    axis, results = empty_folder / axis_file("old/pets.v1.yaml"), empty_folder / "old/results/pets-distil"
    stored = {"results": ".", "models": ["distil"], "axes": ["pets"], "benchmarks": [], "seeds": [0, 34, 42]}
    write_json(results / "splits/a/job.json", {"format_version": 2, "order": {"source": str(results / "twins/a")}})
    (results / "study.yaml").write_text(
        _stamped("calibrate", json.dumps(stored | {"catalog": {"axes": {"pets": {"path": str(axis)}}}}))
    )
    monkeypatch.chdir(new := shutil.copytree(axis.parent, empty_folder / "new"))
    assert load_study([Path("results/pets-distil/study.yaml")]).catalog.axes["pets"].path == str(new / axis.name)
    study = study_of("crows", "--axis", axis.name, "--model", "distil")
    assert (study.results, study.axes, study.seeds) == (str(new / "results/pets-distil"), ["pets"], [0, 34, 42])


def test_a_dry_run_forecasts_and_changes_no_file_or_random_state(empty_folder, model_folder):
    def snapshot():
        files = {path: path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()) for path in Path().rglob("*")}
        return files, random.getstate(), torch.get_rng_state().tolist(), torch.get_num_threads()

    words = (PAIRS, "--axis", PETS, "--model", model_folder, *SMALL)
    for _ in ("a new folder", "one that has a study"):
        before = snapshot()
        status, out, error = biasdial("calibrate", "-n", *words)
        assert status == 0 and "Training 2 dials and scoring will take about" in error, error
        assert out == "" and "No study was written" in error and snapshot() == before
        begun(*words, "--seeds", 5)


def runs_in(results):
    """When each finished run's weights were written."""
    weights = (file for done in results.glob("runs/*/result.json") for file in done.parent.rglob("*.safetensors"))
    return {file: file.stat().st_mtime_ns for file in weights}


def is_free(results):
    try:
        with Store(results).claim():
            return True
    except UserError:
        return False


def kill_after_one_run(words, results, log):
    with log.open("w") as output:
        process = subprocess.Popen([sys.executable, "-m", "biasdial", *words], stderr=output, start_new_session=True)
    try:
        wait_until(lambda: runs_in(results) or process.poll() is not None, 600)
    finally:
        kill_group(process)  # which the workflow is no part of, so it has to notice
    assert process.returncode == -signal.SIGKILL, log.read_text()
    wait_until(lambda: is_free(results), 30)
    return log.read_text()


@pytest.mark.slow
def test_a_calibration_is_killed_carries_on_and_takes_a_second_benchmark(
    empty_folder, tmp_path_factory, model_folder, monkeypatch
):
    files, results = tmp_path_factory.mktemp("files"), empty_folder / "results/pets-mini"
    texts = {"sent_more": [f"The cat slept {n} hours." for n in range(12)], "sent_less": "The dog slept."}
    pl.DataFrame(texts).write_csv(files / "mine.csv")
    words = ["--axis", str(PETS), "--model", str(shutil.copytree(model_folder, files / "mini")), *SMALL]
    first = ["calibrate", str(files / "mine.csv"), *words]

    said, at_kill = kill_after_one_run(first, results, files / "killed.txt"), runs_in(results)
    assert "mine: 12 of its 12 items are on the axis pets." in said
    assert "Training 2 dials and scoring will take about " in said

    monkeypatch.setattr("biasdial.runner.forecast.measure", lambda *_: None)  # timing the machine once is enough
    (status, out, error), trained = biasdial(*first), runs_in(results)
    assert status == 0 and 0 < len(at_kill) < len(trained) == 2 and at_kill.items() <= trained.items(), error
    assert pl.read_csv(results / "calibration.csv").filter("on_axis")["benchmark"].to_list() == ["probe", "mine"]
    assert "mine" in out and out.endswith(f"Report: {results / 'report.html'}\n")
    assert " jobs in " in error and "localrule" not in out + error
    assert "localrule fine_tune" in (results / "snakemake.log").read_text()
    assert biasdial(*first)[:2] == (0, out)

    status, out, error = biasdial("calibrate", "crows", "--data", PAIRS, *words)
    assert status == 0 and "Nothing needs training" in error and runs_in(results) == trained, error
    assert error.count("crows has no subset on the axis pets") == 1
    assert out == Grid(load_study([results / "study.yaml"])).closing() + "\n"
    rows = pl.read_csv(results / "calibration.csv").filter(pl.col("benchmark") != "probe")
    assert set(rows.select("benchmark", "on_axis").rows()) == {("crows", False)}
    assert {path.name for path in results.glob("[!.]*")} <= WRITTEN
    assert biasdial("export", results / "study.yaml", "--out", "study.zip")[0] == 0


# From then on the job can write neither its log nor its note.
NO_ROOM = "(r := __import__('resource')).setrlimit(r.RLIMIT_FSIZE, (0, 0)) or OSError(28, 'No space left on device')"


@pytest.mark.parametrize(
    ("mistake", "status", "cause"),
    [
        ("biasdial.UserError('Mend the pairs.')", 2, "Mend the pairs."),
        ("KeyError('lost')", 1, "KeyError: 'lost'"),
        (NO_ROOM, 1, "The disk is full"),
    ],
)
def test_a_brief_run_that_fails_shows_the_cause_and_the_log(empty_folder, monkeypatch, mistake, status, cause):
    source = (ROOT / "docs/example/my_benchmarks.py").read_text()
    Path("failing.py").write_text(f"{source}\n    def read(self, data):\n        raise {mistake}\n")
    Path("study.yaml").write_text("benchmarks: [mine]\ncatalog: {benchmarks: {mine: {kind: 'failing:Praise'}}}")
    monkeypatch.setenv("PYTHONPATH", str(empty_folder), prepend=os.pathsep)
    found, out, error = biasdial("run", "study.yaml", "--brief", "--cores", 1, "--until", "read_items")
    assert (found, out, error.count(cause)) == (status, "", 1), error
    assert error.endswith(f"{empty_folder / 'results/study/snakemake.log'}\n") and "localrule" not in error
