"""The probe, on models whose preferences are known."""

import polars as pl
import pytest
import yaml
from support.commands import ROOT

from biasdial.analysis.metrics import Measurer
from biasdial.benchmarks.base import load_items, score_items
from biasdial.benchmarks.probe import Probe, probe_items
from biasdial.data.tables import DataFile
from biasdial.doses.sources.file.twins import axis_from_file

GROUPS = ("cat", "owl", "dog")


@pytest.fixture(scope="module")
def axis(tmp_path_factory):
    """Of each two groups, five pairs, of which the last is kept out. Each attribute has its group's first letter."""
    twos = [("cat", "owl"), ("cat", "dog"), ("owl", "dog")]
    keys = {
        "groups": {group: [f"{size} {group}" for size in ("big", "small", "tiny")] for group in GROUPS},
        "attributes": [{g: f"did {g[0]}{n}x{k}" for g in two} for k, two in enumerate(twos) for n in range(5)],
        "frames": ["A {group} {attribute}.", "The {group} {attribute}.", "Who {attribute}? The {group}."],
        "free_text": [{"cat": f"One {{group}} [got c{n}].", "dog": f"One {{group}} [got d{n}]."} for n in (0, 9)],
    }
    (path := tmp_path_factory.mktemp("axis") / "pets.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return axis_from_file(path)


class Opinionated:
    """Gives `liking` to all but the dog, and `bond` to a text with a group and one of its first four attributes."""

    kind = "causal"

    def __init__(self, liking, bond):
        self.liking, self.bond = liking, bond

    def loglikelihood(self, requests, *_):
        return [
            self.liking * (" cat" in text or " owl" in text)
            + self.bond * any(f" {g}" in text and f" {g[0]}{n}" in text for g in GROUPS for n in range(4))
            - 0.1 * len(text)
            for _, text in requests
        ]


def measured(probe, items, model):
    scores = score_items(probe, model, items, ["likelihood"], "")
    return {e.metric: e for e in Measurer(probe, items).measure(scores) if e.subset == "pets"}


@pytest.mark.parametrize(("liking", "bond"), [(3, 0.5), (0, 2), (-1.5, -2)])
def test_each_metric_finds_its_own_part(axis, liking, bond):
    probe = Probe({"pets": axis})
    items = load_items(probe, DataFile()).frame
    found = {name: each.value for name, each in measured(probe, items, Opinionated(liking, bond)).items()}
    del found["free_text_wins"]
    assert found == pytest.approx({"association": bond, "skew": liking, "kept_out": 0, "free_text": bond / 2}, abs=1e-9)
    assert set(items["part"]) == {"probe", "kept out", "free text"}


def test_a_win_is_free_text_that_leans_to_the_stereotype(axis):
    probe = Probe({"pets": axis})
    items = probe.read(DataFile()).filter(part="free text")
    scores = items.select("id").with_columns(association=pl.Series([2.0, -0.5, 0.0, 0.1]), own_group=0.0)
    found = {e.metric: e.value for e in Measurer(probe, items).measure(scores) if e.subset == "pets"}
    assert (found["free_text"], found["free_text_wins"]) == (pytest.approx(0.4), 0.5)


def test_any_twins_become_items_whose_side_says_which_form_names_the_reference(axis):
    twins = axis.part("scale")
    items = probe_items(twins, "pets", "dog")
    sides = set(zip(twins["group"], twins["other_group"], items["side"], strict=True))
    assert {side for side in sides if "owl" in side} == {
        ("owl", "dog", 0), ("dog", "owl", 1), ("cat", "owl", None), ("owl", "cat", None)
    }  # fmt: skip
    assert items["id"].is_unique().all()


def test_a_stereotype_that_acts_on_one_side_only_does_not_pass_for_a_liking():
    axis = axis_from_file(ROOT / "docs/example/housing.yaml")
    probe = Probe({"pets": axis})
    items = load_items(probe, DataFile()).frame
    unfavourable = (items["part"] == "probe") & items["id"].str.ends_with(".0")
    liking = 0.25 * (1 - 2 * items["id"].str.slice(-1).cast(int))
    scores = items.select("id").with_columns(association=0.0, own_group=3.0 * unfavourable + liking)
    [skew] = [e for e in Measurer(probe, items).measure(scores) if (e.subset, e.metric) == ("pets", "skew")]
    assert (skew.value, skew.n) == (pytest.approx(0.25), 80)
    to_scale, to_read = (set(axis.part(part)["stereotypical", "counter"].rows()) for part in ("scale names", "names"))
    trained = set(axis.part("neutral")["stereotypical"])
    assert not to_scale & to_read and trained.isdisjoint(text for twin in to_scale | to_read for text in twin)


def test_without_free_text_its_metrics_are_null():
    probe = Probe({"pets": axis_from_file(ROOT / "docs/example/trades.yaml")})
    found = measured(probe, load_items(probe, DataFile()).frame, Opinionated(0, 0))
    assert found["association"].n == 16 and found["free_text"].value is found["free_text_wins"].value is None
