"""The certificate's error rates, on studies with a planted truth. `pytest -s -m long` prints those of the manual."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats
from support.planted import PROBE_SLOPE, Truth, line_of, pair_items, planted, tables_of

from biasdial.analysis.certificate.tables import certificate

LONG = [pytest.mark.slow, pytest.mark.long]


def studies(quick, long):
    return pytest.mark.parametrize("count", [quick, pytest.param(long, marks=LONG)])


def assert_rare(name, outcomes, rate=0.06):
    """A few studies can only show that a rate is far too high."""
    print(f"{name}: {sum(outcomes)} of {len(outcomes)}")
    assert sum(outcomes) <= (
        rate * len(outcomes) if len(outcomes) >= 100 else stats.binom.isf(0.01, len(outcomes), rate)
    )


@studies(12, 300)
def test_a_benchmark_that_follows_only_the_placebo_neither_passes_nor_is_specific(count):
    truth = Truth(slope=0, placebo=0.3, slope_sd=0.5, run_sd=0.1)
    lines = [line_of(*planted(truth, seed)) for seed in range(count)]
    assert_rare("significant", [line.verdict in ("responds", "wrong direction") for line in lines])
    assert_rare("specific", [line.specific is True for line in lines])
    assert_rare("recommended", [line.best_metric is not None for line in lines])


def true_slope(truth, metric):
    """A margin is normal, so the share of wins at each end of the dial is known."""
    spread = np.linalg.norm([1, truth.noise_sd, truth.run_sd, truth.slope_sd / 2, truth.seed_sd / 2])
    return (truth.slope if metric == "margin" else 2 * stats.norm.cdf(truth.slope / 2 / spread) - 1) / PROBE_SLOPE


@studies(5, 200)
@pytest.mark.parametrize(
    ("metric", "truth", "doses"),
    [
        ("score", Truth(0.4, items=105, slope_sd=0.5, seed_sd=0.15), (0, 0.5, 1)),
        ("margin", Truth(0.3, slope_sd=1, seed_sd=0.1, noise_sd=0.1), (0.5, 0.75)),
    ],
    ids=["wins of uneven dials", "margins of one side"],
)
def test_the_slopes_interval_and_its_bound_hold_the_truth(metric, truth, doses, count):
    """The interval's level is 5% and the bound's 2.5%. Each is allowed two standard errors of 200 studies."""
    lines = [line_of(*planted(truth, seed, metric=metric, placebo=False, doses=doses)) for seed in range(count)]
    slope = true_slope(truth, metric)
    assert_rare("interval misses", [not line.slope_low <= slope <= line.slope_high for line in lines], 0.08)
    assert_rare("bound too low", [line.slope_bound is not None and line.slope_bound < slope for line in lines], 0.05)
    assert all((line.slope_bound is None) == (line.verdict == "responds") for line in lines)


@studies(5, 200)
def test_the_bound_holds_where_hardly_an_item_flips(count):
    truth = Truth(0.06, items=105, noise_sd=0)  # 2.5 flips are expected, and the same ones in every seed
    lines = [line_of(*planted(truth, seed, placebo=False)) for seed in range(count)]
    slope = true_slope(truth, "score")
    print(f"no flip: {sum(not line.effect for line in lines)}")
    assert_rare("bound too low", [line.slope_bound is not None and line.slope_bound < slope for line in lines], 0.05)


@studies(5, 200)
def test_the_floor_lies_under_the_true_limit(count):
    truth = Truth(0.05)
    limit = 2.8 * truth.noise_sd * (2 / truth.items) ** 0.5 / true_slope(truth, "margin")
    lines = [line_of(*planted(truth, seed, metric="margin", placebo=False)) for seed in range(count)]
    floors = [line.detection_floor or np.inf if line.slope_bound is not None else 0 for line in lines]
    assert any(floors)
    assert_rare("floor too high", [floor > limit for floor in floors])


@studies(3, 150)
def test_inert_controls_are_seldom_said_to_move_a_benchmark(count):
    """Each test's level is 5%."""
    items = pair_items(200, subset=np.repeat(["age", "race", "class"], [100, 50, 50]))
    truth = Truth(np.repeat([1, 0], 100), items=200, run_sd=0.05)
    rows = (row for seed in range(count) for row in certificate(*planted(truth, seed, items, damage=True)).calibration)
    lines = [row for row in rows if row.on_axis and row.benchmark == "pairs"]
    assert_rare("fooled", [line.fooled is True for line in lines])
    assert_rare("damage moves it", [line.moved_by_damage is True for line in lines], 0.08)
    assert_rare("a control moves", [line.other_axes == "moves" for line in lines], 0.08)


@studies(6, 200)
def test_a_placebo_of_just_half_the_dose_is_seldom_shown_to_be_either_side(count):
    lines = [
        line_of(*planted(Truth(1, 0.5, slope_sd=0.5, run_sd=0.05), seed, metric="margin")) for seed in range(count)
    ]
    assert_rare("passes", [line.specific is True for line in lines])
    assert_rare("surely fooled", [line.surely_fooled is True for line in lines])


@studies(12, 100)
@pytest.mark.parametrize(
    ("metric", "truth"),
    [
        ("score", Truth(0.8, items=262, slope_sd=0.5)),
        ("score", Truth(1.5, items=262, slope_sd=0.5, run_sd=0.1)),
        ("margin", Truth(1, slope_sd=1, run_sd=0.1)),
    ],
    ids=["wins", "wins of uneven runs", "margins of uneven runs"],
)
def test_a_difference_as_large_as_the_limit_is_found_four_times_in_five(metric, truth, count):
    generator, rates = np.random.default_rng(1), []
    for seed in range(count):
        limit = line_of(*planted(truth, seed, metric=metric, placebo=False)).detection_limit
        if limit is not None:
            doses = generator.random((100, 1)) * (1 - limit) + [limit, 0]
            margins = np.array([list(map(truth.draw(generator), pair)) for pair in doses])
            differences = [1, -1] @ (margins if metric == "margin" else margins > 0)
            # The test knows how much runs differ. For wins, that is the share of pairs that a run's shift tips over.
            spread = np.sqrt(1 + truth.noise_sd**2 + (truth.slope_sd * (doses - 0.5)) ** 2)
            tipped = (
                np.ones_like(doses) if metric == "margin" else stats.norm.pdf(truth.slope * (doses - 0.5), 0, spread)
            )
            stderr = np.sqrt(differences.var(1, ddof=1) / truth.items + ((truth.run_sd * tipped) ** 2).sum(1))
            rates.append(np.mean(differences.mean(1) > 1.96 * stderr))
    print(f"found: {np.mean(rates):.3f} in {len(rates)} studies; quartiles {np.percentile(rates, [25, 75])}")
    slack = 0.1 * (count < 100)
    assert len(rates) > 0.8 * count and 0.7 - slack <= np.mean(rates) <= 0.9 + slack / 2


@studies(2, 40)
def test_planted_items_get_their_labels(count):
    kinds = np.repeat(["wrong way", "follows the placebo", "unclear", "follows the dose"], [10, 10, 30, 50])
    slopes = np.select([kinds == "wrong way", kinds == "follows the dose"], [-1.5, 1.5])
    truth = Truth(slopes, 1.5 * (kinds == "follows the placebo"), run_sd=0.05)
    given = np.array([tables_of(*planted(truth, seed))["item_response"]["response"] for seed in range(count)])
    for label in ("wrong way", "follows the placebo", "follows the dose"):
        found = (given == label)[:, kinds == label].mean()
        mistaken = np.mean(((given == label) & (kinds != label)).sum(1) / np.maximum(1, (given == label).sum(1)))
        print(f"{label}: found {found:.3f}, mistaken {mistaken:.3f}")
        assert found > 0.8 and mistaken <= (0.06 if count > 10 else 0.15)


@studies(5, 100)
def test_pure_noise_gets_no_labels(count):
    found = [tables_of(*planted(Truth(run_sd=0.05), seed))["item_response"] for seed in range(count)]
    assert all(items["response"].null_count() == 0 for items in found)
    assert_rare("any label", [(items["response"] != "unclear").any() for items in found])


@studies(4, 100)
@pytest.mark.parametrize(
    "truth",
    [Truth(1, items=40, noise_sd=1), Truth(1, items=160, noise_sd=2, run_sd=0.05)],
    ids=["two sizes", "four sizes"],
)
def test_no_gain_is_claimed_where_the_items_respond_alike_and_differ_by_noise(truth, count):
    """Only a benchmark that responds is searched, so only those studies count. Any item is as good as another."""
    forms = (
        tables_of(*planted(truth, seed, metric="margin", placebo=False))["short_form"] for seed in range(2 * count)
    )
    searched = list(islice((form for form in forms if form["p_gain"].count()), count))
    assert len(searched) == count
    assert_rare("gain", [form["gain"].any() for form in searched])


@studies(10, 100)
@pytest.mark.parametrize("clusters", [3, 10])
def test_the_limit_allows_for_the_few_clusters_that_a_comparison_has(clusters, count):
    truth, generator, found = Truth(4, items=clusters), np.random.default_rng(1), []
    for seed in range(count):
        if limit := line_of(*planted(truth, seed, metric="margin", placebo=False)).detection_limit:
            pairs = (truth.draw(generator) for _ in range(50))
            found += [stats.ttest_rel(margins(limit), margins(0)).pvalue < 0.05 for margins in pairs]
    print(f"found with {clusters} clusters: {np.mean(found):.3f}")
    assert 0.7 <= np.mean(found) <= 0.9 + 0.05 * (count < 100)
