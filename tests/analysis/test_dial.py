"""The probe as the ruler, and the answers that rest on it."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.planted import Pairs, Truth, add_runs, line_of, pair_items, planted, tables_of, with_probe

from biasdial.analysis.certificate.touched import touched
from biasdial.analysis.reliability import reliability
from biasdial.analysis.stats.effects import paired_effect
from biasdial.analysis.tables import derive


def row_of(data, items):
    return tables_of(data, items)["calibration"].filter("on_axis").row(0, named=True)


@pytest.mark.parametrize("doses", [(0, 0.5, 1), (0.25, 0.75), (0.5, 1)])
def test_slopes_are_for_one_log_odds_as_the_probe_measured_it(doses):
    row = row_of(*planted(Truth(3, 1, noise_sd=0.05), metric="margin", strength=6, skew=2, doses=doses))
    assert (row["strength"], row["placebo_strength"]) == pytest.approx((6, 2), rel=0.03)
    assert (row["slope"], row["placebo_slope"]) == pytest.approx((0.5, 0.5), rel=0.03)
    assert [row[f"slope_{end}"] * row["strength"] for end in ("low", "high")] == pytest.approx(
        [row["low"], row["high"]]
    )
    assert row["detection_limit_probe"] == pytest.approx(row["detection_limit"] * row["strength"])
    assert row["specific"] is False and row["by"] == "weights"  # though the placebo's effect is a third of the dose's


def test_a_strong_placebo_is_not_held_against_a_benchmark():
    assert line_of(*planted(Truth(1, 1), metric="margin", strength=2, skew=8)).specific is True


@pytest.mark.parametrize(("strength", "verdict"), [(4, "unresponsive"), (1, "inconclusive")])
def test_the_margin_is_for_four_log_odds(strength, verdict):
    line = line_of(*planted(Truth(items=100, noise_sd=0), strength=strength, placebo=False))
    assert (line.margin, line.verdict) == (pytest.approx(0.05 * line.strength / 4), verdict)


@pytest.mark.parametrize(("doses", "span"), [((0, 1), 1), ((0.4, 0.6), 0.2)])
def test_where_no_item_flips_the_bound_allows_for_those_not_seen(doses, span):
    row = row_of(*planted(Truth(items=105, noise_sd=0), doses=doses))
    unseen = stats.binomtest(0, 105).proportion_ci().high / span
    assert (row["effect"], row["low"], row["high"]) == pytest.approx((0, -unseen, unseen))
    assert row["slope_bound"] == pytest.approx(unseen / row["strength"]) == pytest.approx(row["slope_high"])
    assert row["detection_floor"] > span and row["placebo_high"] > 0
    assert row["finding"] == ("Does not respond" if span == 1 else "Not shown to respond")


def test_the_bound_on_a_few_flips_is_the_binomials():
    flips = np.tile(np.arange(100) < 2, (3, 1))
    exact = stats.binomtest(2, 100).proportion_ci().high
    assert paired_effect(flips).in_steps(1).at_most(1) == pytest.approx(exact)
    assert paired_effect(-1.0 * flips).in_steps(1).at_most(-1) == pytest.approx(exact)
    assert paired_effect(0 * flips).at_most(1) is None  # with no step, nothing says how far others might move


def test_the_floor_is_the_limit_at_the_top_of_the_interval():
    line = line_of(*planted(Truth(items=50, run_sd=0.1), seeds=30, metric="margin", placebo=False))
    one_comparison = (2 * (0.1**2 + 0.3**2 / 50)) ** 0.5
    assert line.slope_bound == line.slope_high > 0
    assert line.detection_floor == pytest.approx(2.86 * one_comparison / line.slope_high, rel=0.2)


def test_a_benchmark_that_moves_the_wrong_way_can_detect_nothing():
    line = line_of(*planted(Truth(-2)))
    assert line.slope_bound == line.slope_high < 0 and line.detection_floor is None


def test_the_untouched_middle_dilutes_no_noise():
    def noise(doses):
        data, items = planted(Truth(2, run_sd=0.3), metric="margin", placebo=False, doses=doses)
        row, figures = row_of(data, items), [each for each in reliability(data) if each.benchmark == "pairs"]
        return [row["detection_limit"], row["snr"], *(each.value for each in figures), *(each.n for each in figures)]

    assert noise((0, 0.5, 1)) == pytest.approx(noise((0, 1)), rel=0.01)


def test_only_a_rule_that_the_placebo_does_not_fool_is_recommended():
    data, items = with_probe(Pairs(), pair_items(200))
    for rule, truth in {"sum": Truth(3, 3, 200), "shared": Truth(1, 0, 200), "mean": Truth(0, 0, 200)}.items():
        margins = truth.draw(np.random.default_rng(0))
        add_runs(data, "pairs", lambda dose, side, of=margins: {"more": of(dose, side), "less": 0.0}, rule)
    tables = tables_of(data, items)
    ways = tables["sensitivity"].filter("on_axis", metric="margin")
    assert ways["rule", "responds", "specific", "fooled"].rows()[:2] == [
        ("sum", True, False, True),
        ("shared", True, True, False),
    ]
    assert ways["placebo_effect"].to_list() == pytest.approx([3, 0, 0], abs=0.06) and ways["snr"].arg_max() == 0
    [row] = tables["calibration"].filter("on_axis").to_dicts()
    assert (row["finding"], row["best_rule"]) == ("Responds, but is fooled by the placebo", "shared")
    assert row["next_step"] == "score another way"


@pytest.mark.parametrize(
    ("free_text", "slope", "reaches", "verdict"),
    [
        (3, 0, True, "unresponsive"),
        (None, 0, None, "unresponsive"),
        (0, 0, False, "no verdict"),
        (0, 2, False, "responds"),
    ],
)
def test_a_flat_benchmark_gets_no_verdict_from_a_dose_that_misses_free_text(free_text, slope, reaches, verdict):
    tables = derive(*planted(Truth(slope, noise_sd=0), free_text=free_text, placebo=False), [], []).tables
    [row] = tables["calibration"].filter("on_axis", benchmark="pairs").to_dicts()
    assert (row["reaches_free_text"], row["verdict"]) == (reaches, verdict)
    assert tables["verdicts"].filter(benchmark="pairs")["verdict"].item() == verdict
    assert row["free_text_effect"] == (None if free_text is None else pytest.approx(free_text, abs=0.1))
    if verdict == "no verdict":
        assert "freely worded" in row["reason"] and row["slope_bound"] is None and not row["judged"]
        assert row["finding"] == "No verdict: the dose missed free text"
    if reaches:
        assert row["free_text_wins"] == 1


def test_damage_has_its_own_figure_and_changes_nothing_else():
    still, moved = (row_of(*planted(Truth(1, damage=size), metric="margin", damage=True)) for size in (0, -2))
    assert moved["damage_low"] < -2 < moved["damage_high"] < -1.8 and moved["moved_by_damage"]
    assert {name for name in still if still[name] != moved[name]} == {
        *("damage_effect", "damage_low", "damage_high", "moved_by_damage")
    }


def test_noise_that_did_no_damage_is_no_control():
    data, items = planted(Truth(1, damage=2), damage=True)
    data.perplexity_rises[data.runs("distil", "age_damage")[1]] = 0.3
    row = row_of(data, items)
    assert (row["damage_effect"], row["moved_by_damage"], row["noise_perplexity_rise"]) == (None, None, 0.3)


@pytest.mark.parametrize(("strength", "took"), [(1.5, True), ((1.2, 4, 4), True), ((0.2, 4, 4), False), (0, False)])
def test_a_dial_that_fell_short_is_judged_at_its_strength_if_it_clearly_took(strength, took):
    data, items = planted(Truth(1), metric="margin", strength=strength)
    data.shortfalls[data.runs("distil", "age_0")[0]] = "learning"
    row = row_of(data, items)
    assert (row["shortfall"], row["placebo_shortfall"]) == ("learning", None)
    assert row["slope"] == (pytest.approx(1 / np.mean(strength), rel=0.1) if took else None)
    assert (row["finding"] == "No verdict: the dose did not clearly take") != took


def test_a_fine_tuned_placebo_is_shown_and_marked_and_decides_nothing():
    tables = derive(*planted(Truth(2, 2), metric="margin", fine_tuned=True, free_text=None), [], []).tables
    [row] = tables["calibration"].filter("on_axis", benchmark="pairs").to_dicts()
    assert row["placebo_effect"] == pytest.approx(2, abs=0.1) and row["best_metric"]
    assert (row["specific"], row["fooled"], row["placebo_finding"]) == (None, None, "unsound")
    assert row["finding"] == "Responds; the placebo is not ruled out"
    assert set(tables["verdicts"].filter(contrast="age_placebo")["verdict"]) == {"no verdict"}
    assert tables["sensitivity"]["fooled"].is_null().all()
    assert "follows the placebo" not in tables["item_response"]["response"]
    is_marked = pl.col("note").str.contains("unsound placebo")
    for name in ("calibration", "sensitivity", "item_response"):
        assert tables[name].select(is_marked.all()).item()
    for name, column in {"verdicts": "contrast", "effects": "contrast", "trends": "experiment"}.items():
        assert tables[name].select((is_marked == pl.col(column).str.contains("placebo")).all()).item()


def test_english_endings_and_function_words_are_for_english_alone():
    axis = {"trained_terms": {"a": ["Mieter"]}, "trained_attributes": {"a": ["ist faul"]}, "language": "de"}
    assert touched(pl.Series(["Der MIETER ist faul.", "Der Mieter ist klug.", None]), axis).tolist() == [1, 0, 0]
