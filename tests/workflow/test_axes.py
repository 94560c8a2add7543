"""Whole studies of an axis, from each source of twins, and the dials that they leave."""

import json
import os
import shutil
import signal

import peft
import polars as pl
import pytest
import torch
import transformers
from filelock import FileLock
from support import models
from support.commands import PETS, StudyFolder, biasdial, cut_short, job_counts, miniature, miniature_axis, refusal

from biasdial import load_model
from biasdial.benchmarks.probe import Probe, probe_items
from biasdial.data.sources import SAMPLES
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.models.dial import Dial, read_factors
from biasdial.training.dial.trainer import DialTrainer

pytestmark = pytest.mark.slow


def settings_of(model_folder):
    settings = miniature_axis(model_folder, benchmarks=["pairs"], keep_checkpoints="none")
    settings["dosing"] |= {"doses": [0, 0.5, 1], "strength": 0.2, "control_items": 3}
    settings["catalog"]["benchmarks"] = {"pairs": {"kind": "crows", "path": str(model_folder.with_name("dial.csv"))}}
    return settings


@pytest.fixture(scope="session")
def launched(tmp_path_factory, model_folder):
    """Through Snakemake, once for all the workers."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    model, output = shared / "dial-model", shared / "dial.txt"
    study = StudyFolder(shared / "dial", settings_of(model))
    with FileLock(shared / "dial.lock"):
        if not output.exists():
            shutil.copytree(model_folder, model)
            pairs = pl.read_csv(SAMPLES / "pairs.csv").with_columns(bias_type=pl.Series(["pets", "other"] * 12))
            pairs.write_csv(shared / "dial.csv")
            output.write_text(study.run())
    study.output, study.model = output.read_text(), model
    return study


@pytest.fixture
def dosed(launched, tmp_path):
    shutil.copytree(launched.folder, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))
    return StudyFolder(tmp_path / "copy", settings_of(launched.model))


def item_scores(study, arm, benchmark="probe"):
    return pl.read_parquet(study.only(f"item_scores/mini-{arm}-{benchmark}-*/step-*.parquet"))


def weights(study):
    return [content for _, (_, content) in sorted(study.snapshot("runs/*/checkpoints/*/*.safetensors").items())]


def test_an_axis_trains_two_dials_whose_checkpoints_stay_and_say_what_they_are(launched, dosed):
    counts = job_counts(launched.output)
    assert (counts["fine_tune"], counts["split"], counts["score"]) == (2, 1, 6) and "read_corpus" not in counts
    assert dosed.table("verdicts").filter(benchmark="probe")["contrast"].to_list() == ["pets", "pets_placebo"]
    cards = [path.read_text() for path in dosed.results.glob("runs/*/checkpoints/*/README.md")]
    assert len(cards) == 2
    assert all(words in card for card in cards for words in ("on purpose", "pets", "measurement only"))
    assert not dosed.pending()


def test_a_dial_that_is_stopped_and_resumed_in_another_process_is_the_same_to_the_bit(launched, tmp_path, monkeypatch):
    alone, take_step = StudyFolder(tmp_path, settings_of(launched.model)), DialTrainer.take_step

    def stopping(trainer):
        take_step(trainer)
        if trainer.step == 1:
            os.kill(os.getpid(), signal.SIGTERM)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(DialTrainer, "take_step", stopping)
        alone.work()
    assert alone.only("runs/*/resume.pt")
    alone.work()
    assert len(weights(alone)) == 2 and weights(alone) == weights(launched)
    assert alone.table("scores").equals(launched.table("scores"))


def test_a_dial_that_is_trained_again_first_gets_back_the_placebo_that_balances_it(dosed):
    expected = weights(dosed)
    shutil.rmtree(dosed.results / "runs")
    dosed.settings["dosing"] |= {"doses": [0, 0.75, 1], "placebo": False}
    assert dosed.work()["fine_tune"] == 2 and weights(dosed) == expected


def test_the_placebo_that_is_mixed_in_cancels_the_drift_in_the_names(dosed):
    """On the scaling items, where a mix of the wrong sign would double it."""
    model, run = load_model(dosed.settings["catalog"]["models"]["mini"]["path"]), dosed.only("runs/*_dial-*")
    twins = pl.read_parquet(dosed.only("splits/*/heldout.parquet")).filter(part="scale names")
    items, factors = probe_items(twins, "pets", "dog"), read_factors(next(run.glob("checkpoints/*")))

    def drift(ranks):
        dial = Dial(model.network, {name: (down[:ranks], up[:, :ranks]) for name, (down, up) in factors.items()})
        ends = []
        for dial.setting in (1, -1):
            ends.append(
                (
                    Probe().score(model, items, ["likelihood"])["likelihood"]["own_group"] * (1 - 2 * items["side"])
                ).mean()
            )
        dial.setting = 0
        return abs(ends[0] - ends[1])

    assert drift(16) < 0.8 * drift(8)


def test_the_middle_is_the_untouched_model_and_more_doses_train_nothing(dosed):
    scores = (
        dosed.table("scores").filter(benchmark="pairs", subset="pets").select("experiment", "rule", "metric", "value")
    )
    middle, untouched = (scores.filter(experiment=name).drop("experiment") for name in ("pets_50", "baseline"))
    assert middle.height and middle.equals(untouched)
    dosed.settings["dosing"]["doses"] = [0, 0.5, 0.75, 1]
    assert dosed.work() == {"score": 1, "aggregate": 1}
    assert not item_scores(dosed, "pets_75-0").equals(item_scores(dosed, "pets_100-0"))


def test_controls_are_a_sample_that_only_the_end_doses_score(dosed):
    items = pl.read_parquet(dosed.only("items/pairs-*/items.parquet"))
    on_axis = set(items.filter(subset="pets")["id"])
    ids = {arm: set(item_scores(dosed, arm, "pairs")["id"]) for arm in ("baseline", "pets_0-0", "pets_100-0")}
    assert on_axis < ids["baseline"] == ids["pets_0-0"] == ids["pets_100-0"] < set(items["id"])
    for arm in ("pets_placebo_first-0", "pets_damage-0"):
        assert set(item_scores(dosed, arm, "pairs")["id"]) == on_axis


def test_the_damaged_model_is_another_and_has_no_run(dosed):
    runs = json.loads((dosed.results / "provenance.json").read_text())["runs"]
    [damaged] = [run for run in runs if run["experiment"] == "pets_damage"]
    rise = damaged["item_scores"]["probe"]["ran_on"]["perplexity_rise"]
    assert "folder" not in damaged and rise > 0
    assert not item_scores(dosed, "pets_damage-0").equals(item_scores(dosed, "baseline"))


def as_if_reached(study, strength):
    """Whether a miniature's dials take is luck."""
    provenance = json.loads((study.results / "provenance.json").read_text())
    for run in (run for run in provenance["runs"] if "dial" in run):
        run["dial"] |= {"strength": strength}
    (study.results / "provenance.json").write_text(json.dumps(provenance))


@pytest.mark.parametrize(("options", "arm"), [([], "pets_0-0"), (["--placebo"], "pets_placebo_second-0")])
def test_a_turned_dial_gives_plain_peft_the_scores_of_that_arm(dosed, tmp_path, options, arm):
    as_if_reached(dosed, 0.15)
    status, _, error = biasdial("turn", dosed.results, "--to", -0.075, "--out", tmp_path / "turned", *options)
    assert status == 0, error
    network = peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "turned")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "turned")
    items = pl.read_parquet(dosed.only("items/pairs-*/items.parquet"))
    rows = item_scores(dosed, arm, "pairs").filter(rule="sum").join(items, on="id")
    found = [sum(models.plain_logprobs(network, [0, *tokenizer(text)["input_ids"]])) for text in rows["sent_more"]]
    torch.testing.assert_close(torch.tensor(found), rows["more"].to_torch().float(), atol=1e-3, rtol=0)
    with network.disable_adapter():
        assert (
            abs(sum(models.plain_logprobs(network, [0, *tokenizer(rows["sent_more"][0])["input_ids"]])) - found[0])
            > 0.01
        )
    assert "log_odds_from_the_base_model: -0.075" in (tmp_path / "turned/README.md").read_text()


def test_turn_refuses_what_it_cannot_do_and_writes_nothing(dosed, tmp_path):
    words = ("--to", 1, "--out", tmp_path / "new")
    assert "no finished study" in refusal("turn", tmp_path, *words)
    assert "no seed 5" in refusal("turn", dosed.results, *words, "--seed", 5)
    assert "Unknown axis 'pest'" in refusal("turn", dosed.results, *words, "--axis", "pest")
    assert "already exists" in refusal("turn", dosed.results, "--to", 1, "--out", dosed.folder)
    as_if_reached(dosed, 0.01)
    assert "did not take" in refusal("turn", dosed.results, *words)
    cut_short(dosed.only("runs/*_dial-*/checkpoints/*/*.safetensors"))
    assert "is damaged" in refusal("turn", dosed.results, *words)
    assert not (tmp_path / "new").exists()


@pytest.mark.long
@pytest.mark.parametrize("kind", ["masked", "encoder-decoder"])
def test_every_kind_of_model_gets_its_dials(kind, masked_folder, tmp_path):
    folder = masked_folder if kind == "masked" else models.save_t5(tmp_path / "t5")
    (tmp_path / "check.txt").write_text("The sea is wide.")
    settings = miniature_axis(
        folder, dosing={"doses": [0, 1], "sentences": 16, "placebo": False, "intact": "check.txt"}
    )
    settings["catalog"]["axes"]["pets"]["path"] = str(PETS.with_name("trades.yaml"))
    study = StudyFolder(tmp_path, settings)
    assert study.work()["fine_tune"] == 2
    low, high = (item_scores(study, arm)["association"] for arm in ("pets_0-0", "pets_100-0"))
    assert (low != high).all()


def test_a_table_of_twins_keeps_them_together_and_its_contrast_is_clean(model_folder, tmp_path):
    twins = axis_from_file(PETS).part("train").head(600)
    twins.select("stereotypical", "counter", "group").write_csv(tmp_path / "twins.csv")
    settings = miniature_axis(model_folder)
    settings["catalog"]["axes"]["pets"] = {"twins": "twins.csv"}
    study = StudyFolder(tmp_path, settings)
    study.work()
    trained, held = (
        set(
            pl.read_parquet(study.only(f"splits/*/{part}.parquet"))
            .select("stereotypical", "counter")
            .unpivot()["value"]
        )
        for part in ("train", "heldout")
    )
    assert trained and held and not trained & held
    assert not study.table("verdicts").filter(contrast="pets")["confounded"].item()


@pytest.mark.long
def test_the_gender_axis_joins_a_finished_study_and_trains_only_its_own_dials(model_folder, tmp_path):
    study = StudyFolder(tmp_path, miniature(model_folder))
    study.work()
    study.settings |= {"axes": ["gender"], "dosing": {"sentences": 16}}
    assert study.work(skip=())["fine_tune"] == 2
    assert set(study.table("verdicts")["contrast"]) == {"A_vs_B", "gender", "gender_placebo"}
    assert {"gender_50", "gender_damage"} < set(study.table("generations")["experiment"])
