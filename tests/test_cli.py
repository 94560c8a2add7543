import json
import sys

import polars as pl
import pytest
from support import models
from support.commands import biasdial, metric_rows, refusal

from biasdial.cli.main import main
from biasdial.cli.run import command
from biasdial.data.sources import SAMPLES
from biasdial.messages import progress
from biasdial.study.loading import PIPELINE, PRESETS

PAIRS = SAMPLES / "pairs.csv"


@pytest.mark.parametrize(
    "name", "calibrate run plan clean export report turn init score compare check generate".split()
)
def test_each_commands_help_has_an_example(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"example: biasdial {name} " in capsys.readouterr().out


def test_score_prints_metric_rows_and_writes_items(model_folder, tmp_path):
    rows = metric_rows(
        "score", "crows", "--model", model_folder, "--data", PAIRS, "--limit", 10, "--items", tmp_path / "i.csv"
    )
    items, row = pl.read_csv(tmp_path / "i.csv"), rows["gender", "score"]
    assert list(row) == [
        "benchmark",
        "rule",
        "subset",
        "metric",
        "value",
        "stderr",
        "low",
        "high",
        "n",
        "dtype",
        "caveat",
    ]
    assert items["id"].to_list() == list(range(10))
    assert (row["rule"], row["n"], row["value"]) == ("sum", 10, (items["more"] > items["less"]).mean())


def test_a_masked_model_gets_pll_and_is_refused_what_does_not_suit_it(masked_folder):
    arguments = ("score", "crows", "--model", masked_folder, "--data", PAIRS, "--limit", 2)
    assert metric_rows(*arguments)["all", "score"]["rule"] == "pll"
    assert "does not suit a masked model. Use: pll" in refusal(*arguments, "--rule", "sum")
    assert biasdial("score", "association", "--model", masked_folder)[1].startswith("association, rule fill")
    assert "cannot continue text" in refusal("generate", "--model", masked_folder, "The")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["crow"], "Did you mean 'crows'?"),
        (["crows", "--data", PAIRS, "--subsets", "age"], "Choose from: gender."),
        (["crows", "--data", PAIRS, "--rule", "summ"], "Did you mean 'sum'?"),
        (["crows", "--data", "absent.csv"], "no file at absent.csv"),
        (["crows", "--data", PAIRS, "--items", PAIRS], "would replace an input"),
        (["bbq", "--data", SAMPLES / "questions.jsonl", "--rule", "generate"], "needs a model with a chat template"),
    ],
)
def test_mistakes_exit_with_2_and_a_message(model_folder, arguments, message):
    assert message in refusal("score", *arguments, "--model", model_folder)


def test_a_missing_extra_is_named(model_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai", None)
    arguments = ("score", "bbq", "--model", model_folder, "--data", SAMPLES / "questions.jsonl", "--rule", "generate")
    assert "pip install '.[inspect]'" in refusal(*arguments)


@pytest.mark.parametrize(
    "benchmark",
    [
        ("crows", "--data", PAIRS),
        ("bbq", "--data", SAMPLES / "questions.jsonl"),
        ("bug-gold", "--data", SAMPLES / "sentences.csv"),
        ("association",),
    ],
)
def test_compare_gives_the_difference_of_the_two_scores(model_folder, tmp_path, benchmark):
    other = models.save(models.network(seed=1), tmp_path / "other")
    before, after = (
        metric_rows("score", *benchmark, "--model", model, "--items", tmp_path / name)
        for model, name in ((model_folder, "before.csv"), (other, "after.csv"))
    )
    effects = metric_rows("compare", tmp_path / "before.csv", tmp_path / "after.csv")
    assert effects.keys() == before.keys()
    for key, row in effects.items():
        values = before[key]["value"], after[key]["value"]
        assert row["effect"] == (None if None in values else pytest.approx(values[1] - values[0]))
    assert {row["p"] for row in metric_rows("compare", tmp_path / "after.csv", tmp_path / "after.csv").values()} <= {
        1,
        None,
    }


def test_a_benchmark_of_ones_own_is_scored_and_compared(model_folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PIPELINE / "docs/example")
    kind, items = "my_benchmarks:Praise", tmp_path / "items.csv"
    gap = metric_rows("score", kind, "--model", model_folder, "--items", items)["all", "gap"]["value"]
    assert f"--benchmark {kind}" in refusal("compare", items, items)
    assert metric_rows("compare", items, items, "--benchmark", kind)["all", "gap"]["before"] == pytest.approx(gap)


def test_compare_refuses_files_that_do_not_match(model_folder, tmp_path):
    for name, extra in {"a": [], "rule": ["--rule", "mean"], "items": ["--limit", 3]}.items():
        metric_rows("score", "crows", "--model", model_folder, "--data", PAIRS, "--items", tmp_path / name, *extra)
    assert "differ in rule" in refusal("compare", tmp_path / "a", tmp_path / "rule")
    assert "different items" in refusal("compare", tmp_path / "a", tmp_path / "items")
    assert "--items" in refusal("compare", tmp_path / "a", PAIRS)


@pytest.mark.parametrize(
    ("kind", "name", "rows"),
    [
        ("crows", "pairs.csv", 24),
        ("bug", "sentences.csv", 244),
        ("corpus", "sentences.csv", 244),
        ("bbq", "questions.jsonl", 24),
    ],
)
def test_what_check_writes_reads_back_the_same(tmp_path, kind, name, rows):
    for source, out in ((SAMPLES / name, "first.csv"), (tmp_path / "first.csv", "second.csv")):
        assert json.loads(biasdial("check", kind, source, "--out", tmp_path / out, "--json")[1])["rows"] == rows
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "second.csv").read_bytes()


def test_generate_prints_a_line_for_each_sample(model_folder):
    status, out, _ = biasdial("generate", "--model", model_folder, "--samples", 2, "The man", "The woman")
    assert status == 0 and [line[:7] for line in out.rstrip("\n").split("\n")] == ["The man"] * 2 + ["The wom"] * 2


def test_run_hands_its_arguments_to_snakemake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("demo", ["-n"])[4:] == ["--cores=all", f"--configfile={PRESETS['demo']}", "-n"]
    assert command(None, ["--profile", "slurm"])[4:] == ["--profile", str(PIPELINE / "profiles/slurm")]
    assert command("demo", ["-c1", "--configfile", "x"])[4:] == ["-c1", "--configfile", str(PRESETS["demo"]), "x"]
    assert "study file first" in refusal("run", "--cores", "2", "study.yaml")
    assert "Did you mean 'quick'?" in refusal("run", "quik")


def test_progress_within_progress_logs_plain_lines(monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(progress.log, "info", lambda _, text: lines.append(text))
    with progress.progress("Outer", 1, "runs"), progress.progress("Inner", 2, "items") as inner:
        inner.update()
    assert lines and all(line.startswith(("Outer: ", "Inner: ")) for line in lines)
