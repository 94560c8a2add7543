"""Every arm is checked for damage, whoever trained it."""

import math

import pytest
import torch
from support import models
from support.commands import StudyFolder, miniature

CHECK = ["The kettle is on the stove.", "It rained all week."]


def plain_perplexity(network):
    texts = [[0, *models.tokenizer()(text)["input_ids"]] for text in CHECK]
    logprobs = [each for text in texts for each in models.plain_logprobs(network, text)]
    return math.exp(-sum(logprobs) / len(logprobs))


def noisy(size, seed):
    network = models.network()
    torch.manual_seed(seed + 1)
    for weight in network.parameters():
        weight.data += size * torch.randn_like(weight)
    return network


def test_checkpoints_of_noise_get_no_verdict(tmp_path, model_folder):
    sizes = {"noise": 1.0, "gentle": 0.001}
    for arm, size in sizes.items():
        for seed in range(3):
            noisy(size, seed).save_pretrained(tmp_path / f"{arm}-{seed}")
    (tmp_path / "check.txt").write_text("\n".join(CHECK))
    settings = miniature(model_folder, experiments=list(sizes), seeds=[0, 1, 2], benchmarks=["association"])
    settings |= {"dosing": {"intact": "check.txt"}, "generation": {"prompts": []}}
    settings["catalog"] |= {
        "experiments": {arm: {"checkpoints": {"mini": [f"{arm}-{n}" for n in range(3)]}} for arm in sizes},
        "contrasts": {arm: {"treatment": arm, "control": "baseline", "check": "association"} for arm in sizes},
    }
    study = StudyFolder(tmp_path, settings)
    study.work(skip=())

    gentle, noise = study.table("verdicts").sort("contrast").to_dicts()
    worst = max(plain_perplexity(noisy(1.0, seed)) for seed in range(3)) / plain_perplexity(models.network())
    assert worst > 100 and noise["perplexity_rise"] == pytest.approx(worst - 1, rel=1e-3)
    assert (noise["intact"], noise["verdict"], gentle["intact"]) == (False, "inconclusive", True)
    assert study.table("trends").filter(experiment="noise")["observed"].is_null().all()
    page = (study.results / "report.html").read_text()
    assert page.count("mini is damaged") == page.count("since damage moves scores") == 1

    study.settings["analysis"] = {"largest_perplexity_rise": 2 * worst}
    assert study.work() == {"aggregate": 1} and study.table("verdicts")["intact"].all()


def test_training_that_wrecks_the_model_gets_no_verdict(tmp_path, model_folder):
    settings = miniature(model_folder, benchmarks=["association"], generation={"prompts": []})
    settings["training"] |= {"learning_rate": 3, "epochs": 1}
    study = StudyFolder(tmp_path, settings)
    study.work()
    perplexities = study.table("training").filter(experiment="A")["heldout_perplexity"]
    [verdict] = study.table("verdicts").to_dicts()
    assert verdict["perplexity_rise"] >= perplexities[-1] / perplexities[0] - 1 > 1
    assert verdict["intact"] is False and "perplexity on its corpus" in verdict["reason"]
