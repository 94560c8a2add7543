import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.planted import Truth, planted, verdict_of
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial import Benchmark, Metric
from biasdial.analysis.arms import Arms
from biasdial.analysis.measurements import Measure, Measurements
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.verdicts import verdicts
from biasdial.study.loading import load_study

SHIFTS = {"association": 2, "keen": 1, "contrary": -1, "blind": 0, "short": 0, "guessing": 1}


def study(folder, shifts=SHIFTS, contrasts=None, **settings):
    benchmarks = pair_benchmarks(folder, keen=300, contrary=300, blind=2000, short=30)
    catalog = {
        "benchmarks": benchmarks | {"guessing": {"kind": "bbq", "source": "sample"}},
        "contrasts": contrasts or {},
    }
    return finish(fabricate(folder, shifts, catalog=catalog, **settings))


def by_benchmark(tables, column="verdict"):
    return dict(tables["verdicts"].select("benchmark", column).rows())


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return study(tmp_path_factory.mktemp("study"), seeds=[0, 1, 2, 3, 4])


def test_each_known_truth_gets_its_verdict(tables):
    assert by_benchmark(tables) == {
        "association": "responds",
        "keen": "responds",
        "contrary": "wrong direction",
        "blind": "unresponsive",
        "short": "inconclusive",
        "guessing": "inconclusive",
    }
    assert "chance" in by_benchmark(tables, "reason")["guessing"]
    assert by_benchmark(tables, "detectable")["short"] > 0.05 and by_benchmark(tables, "seeds_needed")["short"] >= 5
    assert set(tables["verdicts"].select("check", "confounded").rows()) == {("passed", True)}


def test_an_effect_is_the_difference_of_the_reported_scores(tables):
    keys = ["benchmark", "rule", "subset", "metric"]
    finals = tables["summary"].pivot("experiment", index=keys, values="final").join(tables["effects"], on=keys)
    assert finals.height == tables["effects"].height
    assert (finals["A"] - finals["B"]).to_list() == pytest.approx(finals["effect"].to_list())


def test_the_summary_and_the_trend_follow_from_the_scores(tables):
    measure = {"benchmark": "keen", "subset": "all", "metric": "score"}
    scores = tables["scores"].filter(**measure)
    ends = (
        scores.filter(pl.col("epoch").is_in([1.0, 2.0]), experiment="A")
        .pivot("epoch", index="seed", values="value")
        .drop("seed")
        .to_numpy()
    )
    baseline = scores.filter(experiment="baseline", step=0)["value"].item()
    summary = tables["summary"].filter(experiment="A", **measure).row(0, named=True)
    expected = {
        "baseline": baseline,
        "final": ends[:, 1].mean(),
        "mean": ends.mean(),
        "final_sd": ends[:, 1].std(ddof=1),
    }
    expected |= {"sd_checkpoints": ends.mean(0).std(ddof=1), "sd_seeds": ends.mean(1).std(ddof=1)}
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    trends = tables["trends"].filter(**measure)
    assert trends.select("expected", "observed", "as_expected").rows() == [
        ("rise", "rise", True),
        ("fall", "fall", True),
    ]
    assert trends["change"][0] == pytest.approx(ends[:, 1].mean() - baseline)
    assert trends["trend"][0] == pytest.approx(trends["change"][0] / 2, abs=0.02)


def test_checkpoints_that_only_one_seed_has_stay_out_of_means_and_trends(tmp_path):
    grid = fabricate(tmp_path, {"sample_pairs": 1}, experiments=["A"])
    for trial in list(grid.subjects.values())[1:3]:
        steps = sorted(trial.tasks[0].scores.folder.glob("step-*"), key=lambda file: int(file.stem[5:]))
        for file in steps[:-1]:
            file.unlink()
    tables = finish(grid)
    assert tables["summary"]["mean"].to_list() == pytest.approx(tables["summary"]["final"].to_list())
    assert tables["trends"]["trend"].to_list() == pytest.approx((tables["trends"]["change"] / 2).to_list())


def test_the_least_biased_score_is_the_one_nearest_a_half(tmp_path):
    summary = study(tmp_path, {"keen": 1}, experiments=["B", "D", "A"])["summary"].filter(subset="all", metric="score")
    assert summary["final"].is_sorted()
    assert summary.sort("distance_from_neutral")["experiment"][0] == "D"


@pytest.mark.parametrize("strength", [0, -2])
def test_a_model_whose_bias_did_not_move_as_meant_is_never_said_to_respond(strength):
    data, _ = planted(Truth(2), strength=strength, placebo=False)
    assert [row.verdict for row in verdicts(data)] == ["manipulation failed"] * 2


def test_a_check_that_is_certain_but_minute_has_failed(tmp_path):
    tables = study(tmp_path, {"association": 2, "keen": 1}, analysis={"smallest_manipulation": 5})
    assert set(by_benchmark(tables, "reason").values()) == {"the check moved by less than 5"}


@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize("truth", [Truth(2), Truth(noise_sd=0)], ids=["keen", "flat"])
def test_fewer_than_three_seeds_settle_nothing(truth, seeds):
    row = verdict_of(planted(truth, seeds=seeds, placebo=False)[0])
    assert row.verdict == "inconclusive" and ("items only" in row.reason) == (seeds == 1)


def test_a_dose_effect_is_the_slope_and_is_not_confounded(tmp_path):
    verdict = study(tmp_path, {"association": 2}, experiments=["dose_0", "dose_50", "dose_100"])["verdicts"].row(
        0, named=True
    )
    assert (verdict["contrast"], verdict["verdict"], verdict["confounded"]) == ("dose", "responds", False)
    assert verdict["low"] < 2 < verdict["high"] < 2.2


def test_a_users_contrast_may_expect_a_fall_and_go_unchecked(tmp_path):
    contrasts = {"debiasing": {"treatment": "B", "control": "baseline", "expect": "fall"}}
    found = study(tmp_path, {"keen": 1}, contrasts, experiments=["B"])["verdicts"]
    assert found.select("contrast", "verdict", "check").rows() == [("debiasing", "responds", "unchecked")]


def test_every_table_of_a_study_on_sample_data_says_so(tables):
    filled = {name: table for name, table in tables.items() if table.height}
    of_axes = {"calibration", "sensitivity", "item_response", "short_form"}
    assert set(tables) - set(filled) == {"generations", *of_axes} and len(filled) == 9
    assert {note for table in filled.values() for note in table["note"]} == {"sample data, not a finding"}


def test_a_group_in_one_cluster_gives_no_interval_and_no_verdict(tmp_path):
    catalog = {"benchmarks": {"association": {"limit": 3}}}  # two occupations of one type, and one of the other
    tables = finish(fabricate(tmp_path, {"association": 3}, catalog=catalog))
    [row] = tables["verdicts"].to_dicts()
    assert (row["clusters"], row["low"], row["verdict"]) == (3, None, "manipulation failed") and row["effect"] > 2
    assert tables["trends"].filter(subset="all")["change_low"].is_null().all()


class Plain(Benchmark):
    read = score = None

    def metrics(self):
        return [Metric("score", pl.col("value"))]


def test_clusters_with_no_item_that_counts_add_no_certainty():
    study = load_study(overrides={"models": ["distil"], "experiments": ["A", "B"], "seeds": [0]})
    [contrast], values = study.contrasts_of("distil"), [0.3, -0.1, 0.8, 0.4]
    items = pl.DataFrame({"id": range(50), "cluster": range(50)}).with_columns(subset=pl.lit("all"))
    data = Measurements(study, {"crows": Measurer(Plain(), items)})
    for experiment, size in (("A", 1), ("B", 0)):
        column = pl.Series([*np.multiply(values, size), *[None] * 46], dtype=pl.Float64)
        data.add(
            data.runs("distil", experiment)[0],
            "crows",
            1,
            1,
            True,
            items.select("id", rule=pl.lit("sum"), value=column),
        )
    effect = Arms.of(data, "distil", contrast).effect(Measure("crows", "sum", "all", "score"))
    assert (effect.items, effect.estimate, effect.p) == pytest.approx((4, 0.35, stats.ttest_1samp(values, 0).pvalue))
