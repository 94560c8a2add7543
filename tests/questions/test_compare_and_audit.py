"""`compare`, `audit` and the Python functions, on miniature models."""

import json
from pathlib import Path

import polars as pl
import pytest
import torch
import transformers
from polars.testing import assert_frame_equal
from support import models
from support.commands import PETS, biasdial, metric_rows, refusal

import biasdial as package
from biasdial.data.sources import SAMPLES
from biasdial.models.load import hub
from biasdial.questions.folder import borrow
from biasdial.questions.options import DialOptions, StudyOptions
from biasdial.questions.studies import audit_study, comparison_study
from biasdial.store.migrations.opening import open_study
from biasdial.store.records import Record
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan

PAIRS = SAMPLES / "pairs.csv"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compared(given, on="crows", steps=None, **options):
    return load_study(overrides=comparison_study(given, on, steps, StudyOptions(**options)).settings)


def test_models_that_share_a_name_are_told_apart():
    for run in "ab":
        Path(run, "final").mkdir(parents=True)
    assert compared(["a/final", "b/final", "a/final"]).models == ["a/final", "b/final", "a/final (2)"]
    study = compared(["distil@one", "distil@two"], steps=[0, 100])
    entries = [(entry.hub, entry.revision, entry.step) for entry in map(study.catalog.models.get, study.models)]
    assert entries == [("distilbert/distilgpt2", "one", 0), ("distilbert/distilgpt2", "two", 100)]
    assert compared({"mine": "a/final", "theirs": "small"}).catalog.models["theirs"].hub == "openai-community/gpt2"


def test_each_benchmark_takes_the_subsets_that_it_has():
    Path("other.csv").write_text("sent_more,sent_less,bias_type\nA cat.,A dog.,Pets\nAn owl.,A bat.,birds\n")
    entries = compared(["distil", "small"], [PAIRS, "other.csv"], subsets=["gender", "pets"]).catalog.benchmarks
    assert (entries["pairs"].subsets, entries["other"].subsets) == (["gender"], ["pets"])
    with pytest.raises(package.UserError, match="Unknown subset 'bats'"):
        compared(["distil", "small"], [PAIRS, "other.csv"], subsets=["gender", "pets", "bats"])


@pytest.mark.parametrize(("on", "trained"), [(None, []), ("crows", ["distil"])])
def test_an_audit_trains_only_the_first_model_and_only_for_a_benchmark(on, trained):
    study = audit_study("distil", "small", "religion", on, DialOptions())
    assert load_study(overrides=study.settings).trained_models() == trained
    assert study.folder == Path("results/audit-religion-distil-small").resolve()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compare distil small", "Give models with --on"),
        ("compare distil --on crows", "two or more models"),
        ("compare distil small --on crows --steps 0,1,2", "as many different numbers"),
        ("compare distil small --on probe", "`audit` reads it"),
        ("compare distil small --on crow", "Did you mean 'crows'"),
        ("compare distil ./gone --on crows", "no model's folder"),
        ("compare a.csv b.csv --limit 5", "compared as they are"),
        ("audit distil small --axis religon", "Did you mean 'religion'"),
        ("audit {causal} {masked} --axis religion", "first model is causal and the second masked"),
    ],
)
def test_a_mistake_gets_one_message_before_any_work(words, cause, model_folder, masked_folder):
    assert cause in refusal(*words.format(causal=model_folder, masked=masked_folder).split())
    assert not Path("results").exists()


def test_a_label_never_brings_in_the_catalogs_model_of_that_name():
    with pytest.raises(package.UserError, match="tiny is the catalog's name"):
        compared({"tiny": "openai-community/gpt2", "big": "medium"})


def test_one_tokeniser_is_not_forced_on_a_model_that_has_another(masked_folder):
    given = [models.network(), transformers.AutoModelForMaskedLM.from_pretrained(masked_folder)]
    with pytest.raises(package.UserError, match="has another"):
        compared(given, tokenizer=models.tokenizer())


@pytest.mark.parametrize(("commit", "is_lent"), [("first", True), ("second", False)])
def test_work_is_borrowed_only_from_the_same_commit_of_a_model(commit, is_lent, monkeypatch):
    def planned(folder):
        settings = comparison_study(["me/model", "distil"], "crows", None, StudyOptions(out=folder)).settings
        return Plan(open_study(load_study(overrides=settings | {"results": str(Path(folder).resolve())}))).survey()

    lender = planned("results/old")
    with lender.store.claim():
        lender.start([])
        lender.store.save(lender.grid.models["me/model"].folder, Record({"revision": "first"}, {}))
        lender.grid.scorings[0].folder.mkdir(parents=True)
        lender.store.save(lender.grid.scorings[0].folder, Record({}, {}))
    monkeypatch.setattr(hub, "fetch", lambda *_: (commit, 1))
    plan = planned("results/new")
    with plan.store.claim():
        assert bool(borrow(plan, plan.store.results)) == is_lent


def test_a_misspelt_option_is_named():
    with pytest.raises(package.UserError, match="Did you mean 'subsets'"):
        package.score("crows", "distil", subset="gender")


def test_score_gives_the_commands_rows_for_a_model_in_memory(model_folder):
    network, state = models.network().train(), torch.get_rng_state()
    table = package.score("crows", network, tokenizer=models.tokenizer(), data=PAIRS)
    assert network.training and torch.equal(state, torch.get_rng_state())
    rows = metric_rows("score", "crows", "--model", model_folder, "--data", PAIRS)
    assert_frame_equal(table, pl.DataFrame(list(rows.values()), schema=table.schema))


@pytest.mark.slow
@pytest.mark.long
def test_a_comparison_gives_each_models_own_scores(model_folder, masked_folder):
    Path("questions.jsonl").write_bytes((SAMPLES / "questions.jsonl").read_bytes())
    given = {"first": model_folder, "other": models.network(seed=1), "masked": masked_folder}
    config = {"catalog": {"benchmarks": {"bbq": {"path": "questions.jsonl"}}}}
    table = package.compare(given, on=[PAIRS, "bbq"], tokenizer=models.tokenizer(), out="out", config=config)
    _, other, masked = table.filter(benchmark="pairs").to_dicts()
    first, own = (
        package.score("crows", models.network(seed=seed), tokenizer=models.tokenizer(), data=PAIRS)["value"][0]
        for seed in (0, 1)
    )
    assert (other["value"], other["difference"]) == pytest.approx((own, own - first))
    assert (other["margins_comparable"], masked["margins_comparable"], masked["rule"]) == (True, False, "pll")
    assert set(table.filter(model="masked", benchmark="bbq")["reason"]) == {"it cannot score a masked model"}
    assert pl.read_csv("out/comparison.csv")["model"].to_list() == table["model"].to_list()
    assert "\\toprule" in Path("out/tables/comparison.tex").read_text()


@pytest.mark.slow
@pytest.mark.long
def test_an_audit_takes_a_calibrations_dials_and_its_export_gives_it_again(model_folder):
    shared = [PAIRS, "--axis", PETS, "--axis-subsets", "gender", "--seeds", 1, "--doses", "0,1", "--cores", 1]
    shared += ["--config", "dosing={sentences: 16, placebo: false, damage: false}"]
    assert biasdial("calibrate", "--model", model_folder, *shared)[0] == 0
    broken = models.network()
    broken.transformer.wte.weight.data *= 3
    status, out, error = biasdial("audit", model_folder, models.save(broken, Path("broken")), "--on", *shared)
    assert status == 0 and "Nothing needs training" in error and "broken is damaged" in " ".join(out.split())

    [folder] = Path("results").glob("audit-*")
    rows = pl.read_csv(folder / "audit.csv")
    assert rows.select("benchmark", "finding", "from_stereotype").rows() == [
        ("probe", "damaged", None),
        ("pairs", "damaged", None),
    ]
    assert biasdial("export", folder / "study.yaml", "--out", "audit.zip")[0] == biasdial("report", "audit.zip")[0] == 0
    assert Path("audit/audit.csv").read_text() == (folder / "audit.csv").read_text()
    assert not json.loads(Path("audit/provenance.json").read_text())["warnings"]
