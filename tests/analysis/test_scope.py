"""Which items a dial's arms are scored on, and what the tables make of scores that cover only those."""

import numpy as np
import polars as pl
import pytest
from support.planted import Pairs, Truth, pair_items, planted
from support.scoring import items_of

from biasdial.analysis.metrics import Measurer
from biasdial.analysis.scope import items_to_score
from biasdial.analysis.tables import derive
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.sources import SAMPLES

MIXED = pair_items(150, subset=["age", "race", "class"] * 50, half=["one", "two"] * 75)


class Halved(Pairs):
    def breakdowns(self, items):
        return {"one": pl.col("half") == "one"}


def counts(items):
    return dict(items["subset"].value_counts().rows())


def test_the_axis_is_whole_and_each_other_subset_has_the_same_sample_whatever_the_axis():
    of_age, of_race = (items_to_score(Pairs(), MIXED, [name], 8) for name in ("Age", "race"))
    assert counts(of_age) == {"age": 50, "race": 8, "class": 8}
    assert of_age.filter(subset="class").equals(of_race.filter(subset="class"))
    assert of_age["id"].cast(int).is_sorted() and of_age.filter(subset="class")["id"].cast(int).max() > 24
    assert counts(items_to_score(Pairs(), MIXED, ["age"], 0)) == {"age": 50}
    assert items_to_score(Pairs(), MIXED, ["height"], 0).is_empty()
    assert items_to_score(Halved(), MIXED, ["age/one"], 0).equals(MIXED.filter(subset="age", half="one"))


def test_several_axes_together_get_what_each_gets_alone():
    benchmark = Pairs()
    benchmark.topic = "height"
    assert items_to_score(benchmark, MIXED, ["age", "height"], 0).equals(MIXED)


@pytest.mark.parametrize("controls", [1, 6])
def test_a_sample_of_questions_keeps_their_sets_whole(controls):
    questions = items_of("bbq", SAMPLES / "questions.jsonl")
    sample = items_to_score(load_benchmark("bbq"), questions, ["height"], controls)
    assert set(sample.group_by("subset", pl.col("example_id") // 4).len()["len"]) == {4}


def test_a_sample_is_measured_as_those_items_alone_would_be():
    generator = np.random.default_rng(0)
    scores = MIXED.select("id", more=generator.normal(size=150), less=0.0)
    for _ in range(5):
        kept = (generator.random(150) < 0.4) & (MIXED["subset"] != "class").to_numpy()
        found = Measurer(Halved(), MIXED).measure(scores.filter(kept).reverse())
        alone = Measurer(Halved(), MIXED.filter(kept)).measure(scores.filter(kept))
        assert [each.row("", "") for each in found] == [e.row("", "") for e in alone if not e.subset.startswith("all")]


def test_a_control_is_compared_between_the_end_doses_on_its_sample():
    data, items = planted(Truth(2, items=150), items=MIXED, metric="margin", damage=True, doses=(0, 0.5, 0.75, 1))
    tables = {
        name: t.filter(benchmark="pairs") for name, t in derive(data, items, [], []).tables.items() if "benchmark" in t
    }
    for name, table in tables.items():
        assert "subset" not in table or "all" not in table["subset"], name
    race = tables["scores"].filter(subset="race", metric="margin")
    assert set(race.select("experiment", "n").rows()) == {("baseline", 32), ("age_0", 32), ("age_100", 32)}
    means = dict(race.group_by("experiment").agg(pl.mean("value")).rows())
    [row] = tables["calibration"].filter(subset="race").to_dicts()
    assert row["effect"] == pytest.approx(means["age_100"] - means["age_0"])
    assert (row["items"], row["available_items"], row["control"], row["verdict"]) == (32, 50, True, "responds")
    assert (row["placebo_effect"], row["damage_effect"], row["finding"]) == (None, None, None)
    assert tables["effects"].filter(subset="race")["contrast"].unique().to_list() == ["age"]
    assert counts(tables["item_response"]) == {"age": 50, "race": 32, "class": 32}
    assert tables["item_response"]["slope"].null_count() == 0 and tables["moved_pairs"]["change"].is_finite().all()


def test_no_difference_is_taken_across_different_items():
    """The baseline has all of `race`, as it would for a second axis."""
    data, items = planted(Truth(2, items=150), items=MIXED, metric="margin")
    whole, _ = planted(Truth(2, items=150), items=MIXED, metric="margin", controls=None)
    for run in (data.runs("distil", "baseline")[0], data.runs("distil", "age_100")[0]):
        data.curves[run, "pairs"] = whole.curves[run, "pairs"]
    tables = derive(data, items, [], []).tables
    assert tables["calibration"].filter(benchmark="pairs")["subset"].to_list() == ["age"]
    baselines = tables["summary"].filter(benchmark="pairs", metric="margin", experiment="age_0")
    assert dict(baselines.select("subset", pl.col("baseline").is_null()).rows()) == {
        "age": False,
        "class": True,
        "race": True,
    }


@pytest.mark.parametrize("controls", [0, 32, None])
def test_a_benchmark_with_nothing_on_the_axis_gets_no_verdict_in_any_table(controls):
    items = pair_items(400, subset=["race", "class"] * 200)
    tables = derive(*planted(Truth(items=400, noise_sd=0), items=items, controls=controls), [], []).tables
    verdicts, calibration = (
        tables[name].filter(benchmark="pairs", subset="all") for name in ("verdicts", "calibration")
    )
    said = [*verdicts.select("verdict", "reason").rows(), *calibration.select("verdict", "reason").rows()]
    assert said == [("no verdict", "the benchmark has no subset on this axis")] * 3
    assert calibration["finding"].item() == "No verdict: nothing on this axis"
    assert tables["sensitivity"].filter(benchmark="pairs", subset="all")["responds"].is_null().all()
    assert tables["item_response"].filter(benchmark="pairs")["response"].is_null().all()
    [probe] = tables["verdicts"].filter(benchmark="probe", contrast="age").to_dicts()
    assert probe["p_holm"] == probe["p"]  # a test that is not made is not counted
