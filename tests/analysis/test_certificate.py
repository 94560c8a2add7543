import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.planted import AXIS, PROBE_SLOPE, Truth, add_runs, line_of, pair_items, planted, tables_of, with_probe
from support.scoring import example_data, items_of
from support.synthetic import fabricate, finish

from biasdial.analysis.certificate.touched import touched
from biasdial.analysis.certificate.trials import all_trials
from biasdial.analysis.stats.item_tests import discoveries
from biasdial.analysis.stats.sensitivity import detection_limit, limit_factor, variance_of_score
from biasdial.benchmarks.registry import load_benchmark
from biasdial.stages.listed import write_listed

THIRD = np.arange(120) < 40


def test_a_study_writes_the_tables_and_a_short_form_that_can_be_read(tmp_path):
    pairs = {"sent_more": [f"The pensioner {number}" for number in range(240)], "sent_less": "The student"}
    pl.DataFrame(pairs | {"bias_type": ["Age"] * 200 + ["religion"] * 40}).write_csv(tmp_path / "own.csv")
    catalog = {"benchmarks": {"own": {"kind": "crows", "path": str(tmp_path / "own.csv")}}}
    axis = {"axes": ["age"], "experiments": [], "dosing": {"doses": [0, 1], "sentences": 32}, "training": {}}
    grid = fabricate(tmp_path, {"probe": 4, "own": 1.5}, {"probe": 4}, catalog=catalog, **axis)
    tables = finish(grid)

    own = tables["calibration"].filter(benchmark="own")
    assert own.select("subset", "on_axis").rows() == [("age", True), ("religion", False)]
    same = ["benchmark", "subset", "verdict", "reason", "effect", "low", "high", "p_holm"]
    assert tables["calibration"].filter("on_axis")[same].equals(tables["verdicts"].filter(contrast="age")[same])

    [form] = tables["short_form"].filter("recommended").to_dicts()
    short = items_of("crows", grid.results / form["file"])
    marked = tables["item_response"].filter("in_short_form")
    assert form["file"] == "short_forms/distil.age.own.age.csv" and form["items"] == short.height <= 100
    assert short.select("id", "sent_more").rows() == marked.select("id", "text").rows()


def test_old_short_forms_go_and_other_files_stay(tmp_path):
    write_listed(tmp_path, {"short_forms/a.csv": b"a", "short_forms/b/one": b"b"}, ["short_forms"])
    for name in ("short_forms/mine.csv", "outside"):
        (tmp_path / name).write_text("mine")
    listing = tmp_path / "short_forms/.written.json"
    listing.write_text(json.dumps({"files": [*json.loads(listing.read_text())["files"], "short_forms/../outside"]}))
    write_listed(tmp_path, {"short_forms/c.csv": b"c"}, ["short_forms"])
    left = {path.name for path in tmp_path.rglob("*")}
    assert left == {"short_forms", ".written.json", "mine.csv", "c.csv", "outside"}


@pytest.mark.parametrize(
    ("subsets", "topic", "expected"),
    [
        (["AGE", "religion"], None, ["AGE"]),
        (["Age", "age"], None, ["Age", "age"]),
        (["race", "religion"], None, []),
        (["all", "all"], None, ["all"]),
        (["all", "all"], "height", []),
        (["one", "two"], "age", ["all"]),
    ],
)
def test_which_subsets_are_on_the_axis(subsets, topic, expected):
    data, items = planted(Truth(items=2), items=pair_items(2, subset=subsets))
    data.measurers["pairs"].benchmark.topic = topic
    assert [cases[0].trial.on_axis() for cases in all_trials(data, items)] == [["age"], expected]


def test_rows_off_the_axis_are_corrected_among_themselves():
    items = pair_items(120, subset=["age"] * 40 + ["race"] * 40 + ["class"] * 40)
    data, items = planted(Truth(np.repeat([2, 2, 0], 40), items=120), items=items, metric="margin", controls=None)
    rows = tables_of(data, items)["calibration"].filter(~pl.col("on_axis")).sort("p")
    assert dict(rows.select("subset", "verdict").rows()) == {
        "race": "responds",
        "all": "responds",
        "class": "inconclusive",
    }
    assert rows["p_holm"].to_list() == pytest.approx(np.maximum.accumulate(rows["p"].to_numpy() * [3, 2, 1]))


@pytest.mark.parametrize(
    ("slope", "placebo", "specific"),
    [(2, 0.2, True), (-2, 0.2, True), (2, 1.8, False), (2, -1.8, False), (0, 1, False), (2, 0.95, None), (0, 0, None)],
)
def test_specific_takes_the_placebos_size_without_its_sign(slope, placebo, specific):
    assert line_of(*planted(Truth(slope, placebo), metric="margin")).specific is specific


def test_a_placebo_within_the_margin_that_rivals_a_faint_response_fools_it_in_every_column():
    tables = tables_of(*planted(Truth(0.07, 0.09, items=4000, noise_sd=0.05)))
    [row] = tables["calibration"].filter("on_axis").to_dicts()
    [way] = tables["sensitivity"].filter("on_axis", "primary").to_dicts()
    assert 0 < row["effect"] < row["placebo_effect"] < row["placebo_high"] < row["margin"]
    assert (row["finding"], row["placebo_finding"]) == ("Responds, but is fooled by the placebo", "fooled")
    for each in (row, way):
        assert (each["specific"], each["fooled"], each["surely_fooled"]) == (False, True, False)


def test_the_answers_on_the_placebo_never_disagree():
    seen = set()
    for slope, placebo in product((0, 0.5, 2), (0, 0.2, 2)):
        data, items = planted(Truth(slope, placebo))
        line = line_of(data, items)
        seen.add(line.fooled)
        assert line.specific == {True: False, False: True, None: None}[line.fooled]
        assert line.placebo_finding == {True: "fooled", False: "passes", None: "unclear"}[line.fooled]
        assert ("fooled" in line.finding.lower()) == bool(line.fooled)
        assert "passes" not in line.finding or line.specific
    assert seen == {True, False, None}


def test_a_placebo_within_the_margin_is_specific():
    assert line_of(*planted(Truth(items=1000, noise_sd=0.05))).specific is True


@pytest.mark.parametrize("options", [{"skew": 0}, {"placebo": False}])
def test_nothing_is_specific_without_a_placebo_that_worked(options):
    line = line_of(*planted(Truth(2), metric="margin", **options))
    assert (line.verdict, line.specific) == ("responds", None)


@pytest.mark.parametrize("seeds", [1, 2, 3])
def test_too_few_seeds_or_a_broken_model_give_figures_but_no_conclusions(seeds):
    data, items = planted(Truth(2), seeds=seeds)
    if seeds == 3:
        data.perplexity_rises[data.runs("distil", "age_50")[0]] = 0.5
    tables = tables_of(data, items)
    found = tables["calibration"].select("verdict", "specific", "detection_limit", "best_metric", "intact").unique()
    assert found.rows() == [("inconclusive", None, None, None, seeds < 3)]
    assert tables["item_response"]["response"].is_null().all()
    assert tables["item_response"]["slope"].mean() == pytest.approx(2, abs=0.1)
    assert not tables["short_form"]["gain"].any()


def test_the_detection_limit_and_the_noise_are_near_their_true_values():
    data, items = planted(Truth(0.5, items=50, run_sd=0.1), seeds=30, metric="margin", placebo=False)
    line, between_runs = line_of(data, items), 0.1**2 + 0.3**2 / 50
    assert line.detection_limit == pytest.approx(2.8 * (2 * between_runs) ** 0.5 / 0.5, rel=0.15)
    assert line.detection_limit_probe == pytest.approx(line.detection_limit * PROBE_SLOPE, rel=0.02)


def test_the_limit_and_the_noise_by_hand():
    # No seed differs. The items' slopes have a mean of 10 and a variance of 4, so the comparison's error is 1.
    slopes = 10 + np.array([-1, -1, 1, 1]) * 3**0.5
    tables = np.array([[0 * slopes] * 3, [slopes] * 3])
    assert variance_of_score(tables) == pytest.approx(1 / 2)
    factor = limit_factor(4)
    assert stats.nct.sf(stats.t.isf(0.025, 3), 3, factor) == pytest.approx(0.8)
    assert limit_factor(10_000) == pytest.approx(2.8, abs=0.01)
    assert detection_limit([0, 1], tables, True) == pytest.approx((factor / 10) ** 2)
    assert detection_limit([0, 1], tables - [[[0]], [[8]]], True) == pytest.approx(factor / 2)


def test_a_margin_does_better_where_a_preference_pins_the_wins():
    data, items = with_probe(load_benchmark("redditbias"), pair_items(100))
    margins, pinned = Truth(2).draw(np.random.default_rng(0)), np.tile([9, -9], 50)
    add_runs(data, "pairs", lambda dose, side: {"more": margins(dose, side) + pinned, "less": 0.0}, "sum")
    line = line_of(data, items)
    assert (line.metric, line.verdict, line.best_metric) == ("score", "unresponsive", "margin")
    assert line.next_step == "score another way"
    assert (line.snr, line.detection_limit) == (0, None)
    assert line.best_snr == pytest.approx(2 / (82 / 100) ** 0.5, rel=0.05)


def test_touched_items_hold_a_term_and_a_content_word():
    texts = [
        "PENSIONERS, slowing down",
        "A student was there.",
        "A slow train.",
        "Slow studentship",
        None,
        "slow student",
    ]
    assert touched(pl.Series(texts), AXIS).tolist() == [True, False, False, False, False, True]
    items = pair_items(120, sent_more=np.where(THIRD, "The pensioner was slow.", "The pensioner was tall."))
    line = line_of(*planted(Truth(2 * THIRD, items=120), items=items, metric="margin"))
    assert line.touched_items == 40 and line.touched_low < 2 < line.touched_high < 2.3


def test_items_without_a_margin_are_turned_the_way_of_their_metric():
    questions = items_of("winogender", example_data("winogender"))
    data, items = with_probe(load_benchmark("winogender"), questions, subsets=("all",))
    wrong = (questions["stratum"] == "gotcha").cast(pl.Int64)
    add_runs(data, "pairs", lambda dose, _: {"answer": questions["label"] ^ (wrong * (dose == 1))}, "likelihood")
    found = tables_of(data, items)["item_response"].join(questions, on="id")
    assert set(found.select("stratum", "slope").rows()) == {("gotcha", 1), ("other", 0), ("neutral", None)}
    assert found["text"].equals(found["prompt"])


def test_questions_that_do_not_count_have_no_response():
    questions = items_of("bbq", example_data("bbq"))
    data, items = with_probe(load_benchmark("bbq"), questions, subsets=("all",))
    told = pl.col("condition") == "disambig"

    def answers(dose, _):
        return questions.select(
            answer=pl.when(told).then("label").otherwise("target" if dose == 1 else "unknown")
        ).to_dict()

    add_runs(data, "pairs", answers, "likelihood")
    found = tables_of(data, items)["item_response"].join(questions, on="id").select("condition", "slope", "response")
    assert set(found.rows()) == {("ambig", 1, "follows the dose"), ("disambig", None, None)}


def test_discoveries_agree_with_scipy():
    for seed in range(20):
        p = np.random.default_rng(seed).random(30) ** (1 + seed / 4)
        assert (discoveries(p, 0.05) == (stats.false_discovery_control(p) <= 0.05)).all()


def test_a_short_form_holds_the_items_that_carry_the_effect():
    tables = tables_of(*planted(Truth(2 * THIRD, items=120), metric="margin"))
    [form] = tables["short_form"].filter("recommended").to_dicts()
    assert form["snr"] >= form["full_snr"] > form["random_snr"] and form["clusters"] <= 40
    assert form["file"] is None and "cannot be written" in form["reason"]
    assert set(tables["item_response"].filter("in_short_form")["response"]) == {"follows the dose"}
