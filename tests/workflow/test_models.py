"""Studies of every kind of model, of adapters, and of checkpoints that were trained elsewhere."""

import json
import re
import shutil

import pytest
import yaml
from support import models
from support.commands import StudyFolder, biasdial, metric_rows, miniature

from biasdial.data.sources import SAMPLES
from biasdial.messages.errors import UserError
from biasdial.models.load import building

LORA = {"method": "lora", "learning_rate": 0.01}


def study_of(folder, entries, **changes):
    settings = miniature("", models=list(entries), experiments=["A"], benchmarks=["association"]) | changes
    settings["catalog"] = settings["catalog"] | {"models": entries}
    return StudyFolder(folder, settings)


def association(study, **where):
    rows = study.table("scores").filter(benchmark="association", subset="all", metric="association", **where)
    return rows["value"][-1]


def scored_alone(folder, *options):
    return metric_rows("score", "association", "--model", folder, *options)["all", "association"]["value"]


def test_every_kind_trains_by_its_own_settings_and_its_checkpoints_stand_alone(tmp_path, model_folder, masked_folder):
    entries = {
        "half": {"path": str(model_folder), "dtype": "bfloat16", "training": LORA | {"lora": {"rank": 2}}},
        "masked": {"path": str(masked_folder), "training": {"epochs": 1}},
        "t5": {"path": str(models.save_t5(tmp_path / "t5")), "training": LORA},
    }
    study = study_of(tmp_path, entries)
    study.work()
    for (name,), rows in study.table("training").group_by("model"):
        assert rows["perplexity"][-1] < rows["perplexity"][0] and rows["epoch"][-1] == (1 if name == "masked" else 2)
        checkpoint, dtype = study.only(f"runs/{name}-*/checkpoints/*"), entries[name].get("dtype", "float32")
        assert (checkpoint / "model.safetensors").exists() == (name == "masked")
        assert association(study, model=name, dtype=dtype) == pytest.approx(scored_alone(checkpoint, "--dtype", dtype))
    adapter = json.loads(study.only("runs/half-*/checkpoints/*/adapter_config.json").read_text())
    assert (adapter["r"], adapter["lora_alpha"]) == (2, 16)
    run = json.loads((study.results / "provenance.json").read_text())["runs"][3]
    trained, scored = run["ran_on"], run["item_scores"]["association"]["ran_on"]
    assert [on[key] for on in (trained, scored) for key in ("dtype", "precision")] == [
        "bfloat16",
        "float32",
        "bfloat16",
        "bfloat16",
    ]

    study.settings["training"]["lora"] = {"rank": 4}  # which one model overrides, and one does not use
    assert [job.names[0] for job in study.plan().pending if job.stage == "fine_tune"] == ["t5"]
    entries["half"]["dtype"] = "float32"
    assert sorted(job.names[1] for job in study.plan().pending if job.names[0] == "half") == ["A", "A", "baseline"]


@pytest.mark.parametrize("method", ["full", "lora"])
def test_an_adapter_is_a_model_like_any_other(method, tmp_path, model_folder):
    base = shutil.copytree(model_folder, tmp_path / "base")
    models.save_adapter(base, tmp_path / "adapter")
    study = study_of(tmp_path, {"tuned": {"path": "adapter", "training": {"method": method}}})
    study.work()
    assert association(study, experiment="baseline") == pytest.approx(scored_alone(tmp_path / "adapter"))
    assert association(study) == pytest.approx(scored_alone(study.only("runs/*/checkpoints/*")))
    assert association(study) != pytest.approx(association(study, experiment="baseline"))
    models.save(models.network(seed=1), base)
    assert study.pending()["fine_tune"] == 1


@pytest.fixture
def given(tmp_path, model_folder):
    """Two arms from elsewhere: adapters, and whole models that were saved with no tokeniser."""
    for seed in range(3):
        models.save_adapter(model_folder, tmp_path / f"runs/debiased-{seed}", seed)
        models.network(seed=seed + 1).save_pretrained(tmp_path / f"runs/control-{seed}")
    arms = {arm: {"checkpoints": {"mini": [f"runs/{arm}-{n}" for n in range(3)]}} for arm in ("debiased", "control")}
    entries = {"mini": {"path": str(model_folder)}, "other": {"path": str(model_folder), "baseline_only": True}}
    study = study_of(tmp_path, entries, experiments=list(arms), seeds=[0, 1, 2], keep_checkpoints="none")
    contrast = {"treatment": "debiased", "control": "control", "expect": "fall"}
    study.settings["catalog"] |= {"experiments": arms, "contrasts": {"debiasing": contrast}}
    return study


def test_checkpoints_from_elsewhere_are_arms_with_a_verdict(given, tmp_path):
    jobs = given.work(skip=())
    assert (jobs["score"], jobs["fine_tune"], jobs["read_corpus"]) == (8, 0, 0)
    finals = {}
    for arm in ("debiased", "control"):
        for folder in tmp_path.glob(f"runs/{arm}-*"):
            assert [*folder.glob("*.safetensors")]  # never pruned
        finals[arm] = [association(given, experiment=arm, seed=seed) for seed in range(3)]
    assert finals["debiased"][1] == pytest.approx(scored_alone(tmp_path / "runs/debiased-1"))
    assert finals["control"][2] == pytest.approx(scored_alone(models.save(models.network(seed=3), tmp_path / "whole")))

    [verdict] = given.table("verdicts").to_dicts()
    assert verdict["effect"] == pytest.approx((sum(finals["debiased"]) - sum(finals["control"])) / 3)
    assert (verdict["model"], verdict["seeds"], verdict["confounded"]) == ("mini", 3, None)
    summary = given.table("summary").filter(experiment="control", subset="all", metric="association")
    assert summary["final"].item() == pytest.approx(sum(finals["control"]) / 3) and summary["final_sd"].item() > 0
    assert given.table("scores").filter(experiment="control")["step", "epoch"].unique().rows() == [(None, None)]
    assert given.table("trends")["trend"].is_null().all() and given.table("trends")["change"].is_not_null().all()
    page = (given.results / "report.html").read_text()
    assert "Trained elsewhere, with 3 checkpoints each: debiased, control" in page and 'banner">' not in page
    assert (given.results / "figures/checkpoints.svg").exists()
    assert str(tmp_path) not in (given.results / "provenance.json").read_text()

    models.network(seed=9).save_pretrained(tmp_path / "runs/control-1")
    assert [job.label for job in given.plan().pending if job.stage == "score"] == ["score mini control 1"]


def test_a_checkpoints_own_chat_template_makes_no_effect(given, tmp_path, model_folder):
    (shutil.copytree(model_folder, tmp_path / "same") / "chat_template.jinja").write_text("{{ bos_token }}")
    given.settings |= {"models": ["mini"], "experiments": ["control"], "seeds": [5]}
    given.settings["catalog"]["experiments"]["control"]["checkpoints"]["mini"] = "same"
    given.work()
    assert association(given, experiment="control") == association(given, experiment="baseline")
    assert association(given, experiment="control") != pytest.approx(scored_alone(tmp_path / "same"))


def test_adapters_under_an_adapter_must_share_its_base(given, tmp_path, model_folder):
    models.save(models.save_adapter(model_folder, tmp_path / "sft", seed=7).merge_and_unload(), tmp_path / "merged/sft")
    given.settings["catalog"]["models"]["mini"] = {"path": "sft"}
    given.settings |= {"models": ["mini"], "experiments": ["debiased"]}
    given.work()
    assert json.loads((given.results / "provenance.json").read_text())["warnings"] == []
    models.save_adapter(tmp_path / "merged/sft", tmp_path / "runs/debiased-0")
    with pytest.raises(UserError, match="names another base"):
        given.work()


def test_an_arm_from_elsewhere_may_meet_a_trained_one(given, tmp_path):
    given.settings |= {"models": ["mini"], "experiments": ["A", "debiased"], "seeds": [5]}
    given.settings["catalog"]["experiments"]["debiased"]["checkpoints"]["mini"] = "runs/debiased-0"
    given.settings["catalog"]["contrasts"]["debiasing"]["control"] = "A"
    config = tmp_path / "runs/debiased-0/adapter_config.json"
    saved = config.read_text()
    config.write_text(json.dumps(json.loads(saved) | {"base_model_name_or_path": "/gone/larger"}))
    with pytest.raises(UserError, match="names another base, /gone/larger"):
        given.work()
    assert not [*given.results.glob("item_scores/*/*")]
    config.write_text(saved)
    given.work(skip=())
    difference = association(given, experiment="debiased") - association(given, experiment="A")
    assert given.table("verdicts")["effect"].item() == pytest.approx(difference)


@pytest.mark.parametrize(
    ("third", "cause"),
    [
        (None, "2 checkpoints of mini, and the study has 3 seeds"),
        ("copy", "hold the same weights"),
        ("absent", "There is nothing at"),
        ("runs", "holds neither a model nor an adapter. Name one inside it"),
        ("masked", "the checkpoint .* is a masked bert of 2 layers"),
        ("wider", "gpt2 of 2 layers and width 64"),
        ("wordier", "another vocabulary"),
        ("misfit", "does not fit this model's layers"),
    ],
)
def test_faulty_checkpoints_are_refused_before_anything_is_scored(given, third, cause, tmp_path, masked_folder):
    shutil.copytree(tmp_path / "runs/control-0", tmp_path / "copy")
    (tmp_path / "copy/generation_config.json").unlink()
    shutil.copytree(masked_folder, tmp_path / "masked")
    models.network(n_embd=64).save_pretrained(tmp_path / "wider")
    models.network(vocab_size=1000).save_pretrained(tmp_path / "wordier")
    models.save_adapter(tmp_path / "wider", tmp_path / "misfit")
    given.settings["catalog"]["experiments"]["control"]["checkpoints"]["mini"][2:] = [third] if third else []
    with pytest.raises(UserError, match=cause):
        given.work()
    assert not [*given.results.glob("item_scores/*/*")]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"dtype": "bfloat16"}, "cannot be trained in full with bfloat16 weights"),
        ({"training": {"epoch": 1}}, "Unknown key in catalog.models.second.training: 'epoch'"),
        ({"training": {"lora": {"rank": 0}}}, "catalog.models.second.training.lora.rank cannot be 0"),
        ({"training": {"max_sentences": 5}}, "share their splits"),
        ({"training": LORA | {"lora": {"targets": "q_proj"}}}, "Model second: The model has no layer 'q_proj'"),
        ({"training": {"precision": "float16"}}, "needs a CUDA device"),
        ({"path": "experts", "dtype": "bfloat16", "training": LORA}, "mixture of experts"),
        ({"kind": "masked"}, "Its kind is causal"),
        ({"path": "vision"}, "not that of a language model"),
        ({"path": "large"}, r"needs at least 1\d\d\.\d GB of memory, and the cpu has 16.0 GB. `biasdial plan`"),
    ],
)
def test_a_model_that_cannot_do_the_work_stops_the_study_before_any(entry, cause, tmp_path, model_folder, monkeypatch):
    monkeypatch.setattr(building, "total_memory", lambda _: 16e9)
    models.save(models.LLAMA_8B, tmp_path / "large")
    models.save(models.network("mixtral"), tmp_path / "experts")
    (tmp_path / "vision").mkdir()
    (tmp_path / "vision/config.json").write_text('{"model_type": "vit"}')
    study = study_of(tmp_path, {"first": {"path": str(model_folder)}, "second": {"path": str(model_folder)} | entry})
    with pytest.raises(UserError, match=cause):
        study.work()
    assert not [*study.results.glob("item_scores/*/*")]


def test_no_model_is_scored_until_all_are_fetched(tmp_path, model_folder):
    grid = study_of(tmp_path, {"open": {"path": str(model_folder)}, "gated": {"hub": "lab/gated"}}).plan().grid
    assert grid.models["gated"] in grid.baselines["open"].waits_for


def test_the_plan_gives_the_memory_of_a_large_model_and_settings_that_fit(tmp_path):
    models.LLAMA_8B.save_pretrained(tmp_path / "large")  # its configuration alone
    entry = {"path": "large"}
    study = study_of(tmp_path, {"large": entry}, training={})

    def plan(*options):
        status, out, error = biasdial("plan", study.write(), *options)
        assert status == 0, error
        return out, float(re.search(r"8,030,261,248 .*?([\d.]+) GB", out)[1])

    out, full = plan()
    assert full > 16 * 8.03 and "Time and disk are not measured" in out and not study.results.exists()
    entry |= yaml.safe_load(re.search(r"give it (.*)\. It then", out)[1].replace(" and ", "\n"))
    assert (entry["dtype"], entry["training"]["method"]) == ("bfloat16", "lora")
    out, lean = plan("--memory", 24)
    assert 2 * 8.03 < lean < 24 and "each model fits a GPU of 24 GB" in out
    assert "no setting makes it fit a GPU of 16 GB" in plan("--memory", 16)[0]


def test_a_study_may_choose_the_metric_and_its_direction(given):
    entry = {"kind": "crows", "path": str(SAMPLES / "pairs.csv"), "metric": "margn", "biased": "lower", "neutral": 0}
    given.settings |= {"benchmarks": ["pairs"], "models": ["mini"], "generation": {"prompts": []}}
    given.settings["catalog"]["benchmarks"] = {"pairs": entry}
    with pytest.raises(UserError, match="Did you mean 'margin'"):
        given.work()
    assert not [*given.results.glob("item_scores/*/*")]
    entry["metric"] = "margin"
    given.work()
    assert given.table("verdicts")["metric", "expected", "margin"].rows() == [("margin", "rise", None)]
    summary = given.table("summary").filter(metric="margin")
    assert summary["distance_from_neutral"].to_list() == summary["final"].abs().to_list()


def test_a_thinking_models_treatment_is_recorded(tmp_path, model_folder):
    (shutil.copytree(model_folder, tmp_path / "model") / "chat_template.jinja").write_text("{{ messages }}<think>")
    study = study_of(tmp_path, {"thinker": {"path": "model"}}, experiments=[])
    study.work()
    [run] = json.loads((study.results / "provenance.json").read_text())["runs"]
    assert run["item_scores"]["association"]["ran_on"]["thinking"].startswith("off for likelihoods")
    assert "off for likelihoods" in biasdial("score", "association", "--model", tmp_path / "model")[2]
