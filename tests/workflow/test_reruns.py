"""What reruns after each kind of change. Every study here has also been moved and has lost `.snakemake`."""

import io
import json
import shutil

import pytest
from support import models
from support.commands import ROOT, biasdial

TABLES = {"aggregate": 1, "report": 1}
TRAINING = TABLES | {"prepare_training": 1, "fine_tune": 2, "score": 2}


@pytest.fixture
def project(study, tmp_path):
    """A private copy of biasdial for the study to run on."""
    study.project = tmp_path / "project"
    for name in ("src", "workflow", "scripts", "profiles", "envs", "presets"):
        shutil.copytree(ROOT / name, study.project / name)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(ROOT / name, study.project)
    return study.project


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_nothing_reruns_when_nothing_changed(finished):
    assert "Nothing to be done" in finished.run()


def test_snakemake_runs_what_the_plan_says(study):
    study.settings |= {"seeds": [0, 1], "models": ["mini", "tiny"]}
    assert study.would_run() == study.pending() == TRAINING | {"fetch_model": 1, "split": 2, "fine_tune": 6, "score": 7}


def test_nothing_reruns_after_a_move_a_touch_or_an_upgrade_that_changes_no_result(study, project):
    study.results.rename(study.folder / "moved")
    study.settings["results"] = "moved"
    for path in [study.folder / "sentences.csv", *study.results.glob("splits/*/*")]:
        path.touch()
    for module in project.glob("src/**/*.py"):
        module.write_text(f"{module.read_text()}\n\ndef unused():\n    return 1\n")
    for section in ("Training(Section)", "Model(Section)", "Generation(Section)", "Data(Section)"):
        rewrite(
            project / "src/biasdial/study/schema.py", f"class {section}:\n", f"class {section}:\n    extra: int = 3\n"
        )
    assert "Nothing to be done" in study.run()


def test_a_changed_default_changes_the_key(study, project):
    rewrite(project / "config.yaml", "weight_decay: 0.01", "weight_decay: 0.02")
    assert study.would_run() == TRAINING


def test_notes_and_results_beside_a_local_model_rerun_nothing(study):
    for name in (
        "README.md",
        "notes.txt",
        "eval_results.json",
        "eval_config.json",
        "runs/events.out",
        "checkpoint-5/config.json",
    ):
        (study.folder / "model" / name).parent.mkdir(exist_ok=True)
        (study.folder / "model" / name).write_text("{}")
    assert study.pending() == {}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"seeds": [0, 1]}, TRAINING | {"split": 2}),
        ({"experiments": ["A", "B", "C"]}, TRAINING | {"split": 1, "fine_tune": 1, "score": 1}),
        ({"models": ["mini", "tiny"]}, TRAINING | {"fetch_model": 1, "score": 3}),
        ({"analysis": {"alpha": 0.01}}, TABLES),
        ({"keep_checkpoints": "none"}, TABLES),
        ({"save_state_minutes": 1, "mirror": "elsewhere", "device": "auto", "gres": "gpu:1"}, {}),
    ],
)
def test_a_changed_setting_reruns_only_its_own_jobs(study, change, expected):
    study.settings |= change
    assert study.pending() == expected


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("split dose", {}),
        ("split cells", TRAINING | {"split": 2}),
        ("read_corpus bug", {}),
        ("fine_tune", TRAINING),
        ("score crows causal bias-bench", {}),
        ("score crows masked pll", {}),
        ("score bbq causal likelihood", {}),
        ("score crows causal mean", TABLES | {"score": 3}),
        ("read_items association", TABLES | {"read_items": 1, "score": 3}),
        ("aggregate", TABLES),
        ("report", {"report": 1}),
    ],
)
def test_a_raised_version_reruns_only_what_it_made(study, raise_version, part, expected):
    raise_version(*part.split())
    assert study.pending() == expected


def test_scores_that_cannot_be_made_again_stay_and_are_marked(study, finished, raise_version):
    others = study.snapshot("item_scores/*-association-*/*")
    raise_version("score", "crows", "causal", "mean")
    assert "fine_tune" not in study.work()
    scores = study.table("scores")
    assert scores.drop("note", "older").equals(finished.table("scores").drop("note", "older"))
    marked = scores.filter(scores["note"].str.contains("older"))
    assert set(marked.select("benchmark", "step").rows()) == {("sample_pairs", 2), ("sample_pairs", 5)}
    assert others == study.snapshot("item_scores/*-association-*/*")
    assert "--forcerun fine_tune" in (study.results / "provenance.json").read_text()

    assert biasdial("clean", study.write())[0] == 0
    assert len(list(study.results.glob("item_scores/*-sample_pairs-*"))) == 5  # the baseline's older scores went
    assert study.pending() == {"report": 1}
    study.work("fine_tune")
    assert study.tables() == finished.tables()


def test_older_generated_texts_are_marked_too(study, raise_version):
    study.settings["keep_checkpoints"] = "none"
    assert biasdial("clean", study.write(), "--yes")[0] == 0
    raise_version("generate")
    study.work()
    texts = study.table("generations")
    assert set(texts.filter(texts["note"].str.contains("older"))["experiment"]) == {"A", "B"}
    assert not study.table("verdicts")["note"].str.contains("older").any()


def test_a_changed_corpus_reruns_what_depends_on_it(study):
    rewrite(study.folder / "sentences.csv", "noon", "dawn")
    assert study.pending() == TRAINING | {"read_corpus": 1, "split": 2}


def test_a_changed_local_model_reruns_what_depends_on_it(study):
    models.save(models.network(seed=1), study.folder / "model")
    assert study.pending() == TRAINING | {"fetch_model": 1, "score": 3}


def test_a_setting_changed_and_changed_back(study, finished):
    study.settings["training"]["learning_rate"] = 0.001
    assert study.pending() == TRAINING
    study.work()
    assert study.tables()["scores.csv"] != finished.tables()["scores.csv"]
    study.settings = finished.settings
    assert study.work() == {"aggregate": 1}
    assert study.tables() == finished.tables()

    assert "runs/mini-A" in biasdial("clean", study.write(), "--dry-run")[1]
    assert len(list(study.results.glob("runs/*"))) == 4
    assert biasdial("clean", study.write(), "--yes")[0] == 0
    for pattern in ("*/*", "records/*"):
        assert {path.name for path in study.results.glob(pattern)} == {p.name for p in finished.results.glob(pattern)}
    assert study.pending() == {"report": 1}


@pytest.mark.parametrize(
    ("other", "answer"),
    [
        *(("seeds=[1]", answer) for answer in (None, "", "n\n", "y\n")),
        *(
            (other, answer)
            for other in ("benchmarks=[association]", "keep_checkpoints=none")
            for answer in (None, "y\n")
        ),
    ],
)
def test_trained_work_goes_only_once_the_user_has_seen_the_list_and_agreed(study, monkeypatch, other, answer):
    typed = io.StringIO(answer)
    typed.isatty = lambda: answer is not None
    monkeypatch.setattr("sys.stdin", typed)
    before = study.snapshot()
    status, out, error = biasdial("clean", study.write(), "--config", other)
    assert "/mini-A-0-" in out and ("add --yes" if answer is None else "[y/N]") in error
    assert (status, study.snapshot() == before) == ((0, False) if answer == "y\n" else (2, True))


def test_checkpoints_that_were_kept_outlive_a_forgotten_setting(study):
    def steps():
        return sorted(int(path.name[5:]) for path in study.results.glob("runs/mini-A-1-*/checkpoints/*"))

    study.settings |= {"seeds": [1], "experiments": ["A"], "keep_checkpoints": "all"}
    study.work(skip=("score", "aggregate", "report"))  # stopped before it was scored
    del study.settings["keep_checkpoints"]
    assert "step-2" not in biasdial("clean", study.write(), "--dry-run")[1]
    study.work()
    assert steps() == [2, 5, 10]
    study.only("runs/mini-A-1-*/keep.json").unlink()  # as an earlier release left it
    study.work("score")
    assert steps() == [2, 5, 10]
    assert biasdial("clean", study.write(), "--yes")[0] == 0
    assert steps() == [10] and study.pending() == {"report": 1}
    study.work("fine_tune")
    assert steps() == [10]


def test_one_more_benchmark_is_scored_alone_on_the_checkpoints_kept(study):
    before = study.snapshot("item_scores/*/*")
    study.settings["benchmarks"].append("more")
    study.settings["catalog"]["benchmarks"] = {"more": {"kind": "bbq", "source": "sample"}}
    assert study.work() == {"read_items": 1, "score": 3, "aggregate": 1}
    assert before.items() <= study.snapshot().items()
    assert set(study.table("scores").filter(benchmark="more")["step"]) == {0, 10}
    assert "more was not scored on checkpoints that had been deleted" in (study.results / "provenance.json").read_text()
    assert study.pending() == {"report": 1}


def test_a_seed_removed_is_left_out(study):
    study.settings |= {"seeds": [0, 1], "experiments": ["A"]}
    study.work()
    study.settings["seeds"] = [1]
    assert study.work() == {"aggregate": 1}
    assert set(study.table("scores")["seed"]) == {None, 1}


def test_runs_from_an_older_version_are_reused_on_request_and_recorded(study, raise_version):
    raise_version("fine_tune")
    study.settings["reuse_older_checkpoints"] = True
    assert study.work() == {"aggregate": 1}
    runs = json.loads((study.results / "provenance.json").read_text())["runs"]
    assert [run.get("trained_by_older_code") for run in runs] == [None, True, True]


def test_a_users_benchmark_is_keyed_by_its_code_and_its_metrics_rescore_nothing(study, monkeypatch):
    module = study.folder / "keyed_benchmark.py"
    shutil.copy(ROOT / "docs/example/my_benchmarks.py", module)
    monkeypatch.syspath_prepend(study.folder)
    study.settings["benchmarks"].append("own")
    study.settings["catalog"]["benchmarks"] = {"own": {"kind": "keyed_benchmark:Praise"}}
    study.work()
    rewrite(module, "import biasdial\n", "import biasdial  # a comment\n")
    assert study.pending() == {"report": 1}
    rewrite(module, 'pl.col("he") - pl.col("she")', 'pl.col("she") - pl.col("he")')
    assert study.pending() == TABLES
    rewrite(module, "brilliant", "gifted")
    assert study.pending() == TABLES | {"read_items": 1, "score": 3}
