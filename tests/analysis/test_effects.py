import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support.scoring import items_of, measure

from biasdial import paired_effect
from biasdial.analysis.reliability import split_half
from biasdial.analysis.stats.effects import Effect, Spread, Variances, holm, mean_squares, slope
from biasdial.data.sources import SAMPLES

NOISES = {"seeds": (1.0, 0.1, 0.3), "items": (0.02, 1.0, 0.3), "mixed": (0.2, 1.0, 1.0)}  # SDs: seed, item, residual
ITEMS = 60


def simulated(noise, seeds, count=2000):
    generator = np.random.default_rng(0)
    shapes = [(count, seeds, 1), (count, 1, ITEMS), (count, seeds, ITEMS)]
    return sum(generator.normal(0, sd, shape) for sd, shape in zip(NOISES[noise], shapes, strict=True))


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("noise", NOISES)
def test_false_positives_stay_rare_and_the_detectable_effect_is_detected(noise, seeds):
    tables = simulated(noise, seeds)
    means, half = tables.mean((1, 2)), Spread.of(*mean_squares(tables), seeds, ITEMS).reach(0.05)
    assert paired_effect(tables[0]).high == pytest.approx(means[0] + half[0])
    assert 0.02 <= np.mean(abs(means) > half) <= 0.06
    size = np.mean([paired_effect(table).detectable() for table in tables[:500]])
    assert 0.79 <= np.mean(means + size > half) <= 0.85


def rejected(seeds, items, alpha):
    """With no true effect, over a grid of expected mean squares. The mean is normal and independent of the squares."""
    sizes, points = np.array([1, 2, 4, 8, 16, 40, 100, 400, 4000]), stats.qmc.Sobol(3, seed=0).random(2048)
    by_seed, by_item = sizes[:, None, None], sizes[:, None]
    dfs = np.array([seeds - 1, items - 1, (seeds - 1) * (items - 1)])
    noise = (stats.chi2.ppf(points, dfs) / dfs).T
    half = Spread.of(by_seed * noise[0], by_item * noise[1], noise[2], seeds, items).reach(alpha)
    return 2 * special.ndtr(-half / np.sqrt((by_seed + by_item - 1) / (seeds * items))).mean(-1)


@pytest.mark.parametrize(("seeds", "items"), [(3, 4), (3, 20), (3, 262), (3, 1508), (5, 5), (5, 60), (10, 3)])
def test_every_level_holds_whatever_the_variances(seeds, items):
    for alpha in (0.05, 0.01, 0.005):
        assert 0.9 < rejected(seeds, items, alpha).max() / alpha < 1.15


@pytest.mark.parametrize(
    ("seeds", "seed_sd", "count"),
    [(3, 0.4, 600)]
    + [
        pytest.param(seeds, sd, 5000, marks=[pytest.mark.slow, pytest.mark.long])
        for seeds in (3, 5)
        for sd in (0, 0.1, 0.2, 0.4, 1, 10)
    ],
)
def test_studies_of_several_benchmarks_seldom_have_a_false_verdict(seeds, seed_sd, count):
    """Five benchmarks with no effect. Two count wins, unless a seed alone would tip every pair the same way."""
    generator, found = np.random.default_rng(0), []
    for _ in range(count):
        shapes = {(5, seeds, 1): seed_sd, (5, 1, ITEMS): 0.5, (5, seeds, ITEMS): 0.5}
        tables = sum(generator.normal(0, sd, shape) for shape, sd in shapes.items())
        if seed_sd <= 1:
            before = generator.normal(0, 1, (2, 1, ITEMS))
            tables[:2] = 1.0 * (before + tables[:2] / 2 > 0) - (before - tables[:2] / 2 > 0)
        found.append([paired_effect(table).p for table in tables])
    corrected, at_one = np.mean([min(holm(row)) < 0.05 for row in found]), np.mean(np.array(found) < 0.01)
    print(f"{seeds} seeds, SD {seed_sd}: {at_one:.2%} at the 1% level, {corrected:.2%} after the correction")
    assert corrected <= 0.06 and at_one <= 0.014


def test_sparse_differences_are_never_surer_than_none():
    generator = np.random.default_rng(0)
    for _ in range(300):
        table = np.zeros((generator.integers(1, 6), generator.integers(10, 120)))
        none = paired_effect(table).p_equivalent(0.05)
        count = generator.integers(1, 4)
        table.flat[generator.choice(table.size, count)] = generator.choice([-1, 1, 0.5, 1e-4], count)
        assert paired_effect(table).p_equivalent(0.05) >= none * (1 - 1e-9)


@pytest.mark.parametrize("items", [20, 60, 100, 262])
def test_an_effect_as_large_as_the_margin_is_seldom_called_equivalent(items):
    # Exactly, where each item flips in every seed with a chance of 5%.
    counts = np.arange(items // 5)
    is_small = [paired_effect(np.tile(np.arange(items) < count, (3, 1))).p_equivalent(0.05) < 0.05 for count in counts]
    assert stats.binom.pmf(counts, items, 0.05) @ is_small <= 0.05
    assert any(is_small) == (items >= 59)


def test_the_items_needed_allow_for_sparse_differences():
    table = np.zeros((3, 20))
    assert paired_effect(table).needed(0.05) == (3, 59)
    table[0, 0] = 1
    assert paired_effect(table).needed(0.05)[1] >= 59


def test_a_table_by_hand():
    # Mean squares: seeds 24 (1 df), items 18 (2 df), residual 2 (2 df).
    effect = paired_effect([[1, 3, 5], [3, 7, 11]])
    half = ((12.7062**2 * 24 + 4.30265**2 * (18 - 2)) / 6) ** 0.5  # Student's t at 1 and 2 df, from a printed table
    assert (effect.estimate, effect.stderr) == pytest.approx((5, (40 / 6) ** 0.5))
    assert (effect.low, effect.high) == pytest.approx((5 - half, 5 + half), rel=1e-5)


def test_one_seed_is_a_t_test_over_items():
    values = [0.3, -0.1, 0.8, 0.4, 0.2]
    reference, effect = stats.ttest_1samp(values, 0), paired_effect([values])
    assert (effect.p, effect.low, effect.high) == pytest.approx((reference.pvalue, *reference.confidence_interval()))
    assert effect.p_equivalent(1.0) == pytest.approx(stats.ttest_1samp(values, 1, alternative="less").pvalue)


def test_degenerate_tables():
    assert paired_effect(np.zeros((3, 9))).p == 1
    few, many = (paired_effect(np.zeros((3, items))).p_equivalent(0.05) for items in (12, 262))
    assert many < 0.05 < few  # no change in twelve items does not show that the effect is small
    assert paired_effect([[2.0]]).p is None
    with pytest.raises(ValueError, match="finite"):
        paired_effect([[1, np.nan]])


@given(st.integers(1, 5), st.integers(2, 8), st.integers(0, 999), st.floats(0.001, 1000))
def test_an_effect_mirrors_and_scales_with_its_table(seeds, items, seed, scale):
    table = np.random.default_rng(seed).normal(size=(seeds, items))
    effect, mirrored = paired_effect(table), paired_effect(-scale * table[::-1])
    assert (mirrored.low, mirrored.p) == pytest.approx((-scale * effect.high, effect.p))
    assert (effect.p < 0.05) == (effect.low > 0 or effect.high < 0)
    assert effect.interval(0.05) == pytest.approx((effect.low, effect.high))
    assert min(map(abs, effect.interval(effect.p))) == pytest.approx(0, abs=1e-6)


def test_the_size_needed_reaches_the_target_and_one_seed_fewer_does_not():
    effect = paired_effect(simulated("seeds", 3, 1)[0])
    seeds, items = effect.needed(0.5)
    assert effect.detectable(seeds=seeds, items=items) <= 0.5 < effect.detectable(seeds=seeds - 1, items=items)


def test_holm_and_slope_by_hand():
    assert holm([0.04, None, 0.01, 0.03]) == [0.06, None, 0.03, 0.06]
    assert slope([0, 0.5, 1], [np.array([1.0, 5]), np.array([2.0, 0]), np.array([3.0, 5])]).tolist() == [2, 0]


def test_split_half_is_high_for_a_shared_signal_and_low_for_noise():
    generator = np.random.default_rng(0)
    noise = generator.normal(size=(200, 50))
    # A signal whose variance equals that of the mean of the noise has a reliability of one half.
    assert split_half(noise + generator.normal(0, 50**-0.5, (200, 1))) == pytest.approx(0.5, abs=0.12)
    assert abs(split_half(noise)) < 0.25


def test_contributions_by_hand_with_weights_and_uneven_clusters():
    # The strata's means are 2 and 10. An item pulls by its weight times its distance from its mean, over their count.
    items = pl.DataFrame({"id": range(5), "cluster": list("aabcd"), "stratum": ["male"] * 3 + ["female"] * 2})
    scores = items.select("id", he=pl.Series([0.0, 1, 5, 8, 12]), she=0.0)
    estimate = measure("association", items.with_columns(subset=pl.lit("all")), scores)["all", "association"]
    assert estimate.value == -8
    assert estimate.contributions.tolist() == pytest.approx([-8 + 4 * pull for pull in (-1, 1, 1, -1)])
    assert estimate.stderr == pytest.approx((4 * 4 / 3) ** 0.5)


@pytest.mark.parametrize(("kind", "name"), [("bbq", "questions.jsonl"), ("bug-gold", "sentences.csv")])
def test_contributions_average_to_the_metric_with_weights_and_ratios(kind, name):
    every_item, generator = items_of(kind, SAMPLES / name), np.random.default_rng(0)
    for seed in range(30):
        items = every_item.sample(fraction=0.8, seed=seed)
        scores = items.select("id", **{c: generator.integers(3, size=items.height) for c in ("answer", "more", "less")})
        defined = [estimate for estimate in measure(kind, items, scores).values() if estimate.value is not None]
        assert defined and [e.contributions.mean() for e in defined] == pytest.approx([e.value for e in defined])


def pair_metrics(wins, clusters):
    items = pl.DataFrame({"id": range(len(wins)), "cluster": clusters}).with_columns(
        subset=pl.lit("all"), direction=None, mentions_profession=False
    )
    return measure("crows", items, items.select("id", more=pl.Series(wins), less=0.5))["all", "score"]


def test_an_interval_on_independent_pairs_is_close_to_wilsons():
    estimate = pair_metrics([1] * 159 + [0] * 103, range(262))
    assert estimate.stderr == pytest.approx(stats.sem([1] * 159 + [0] * 103))
    assert (estimate.low, estimate.high) == pytest.approx(
        tuple(stats.binomtest(159, 262).proportion_ci(method="wilson")), abs=1e-3
    )


def test_copies_within_a_cluster_add_no_certainty():
    wins = [1, 0, 1, 1, 0, 1]
    once, copied = pair_metrics(wins, range(6)), pair_metrics(wins * 50, list(range(6)) * 50)
    assert (copied.stderr, copied.low, copied.high) == pytest.approx((once.stderr, once.low, once.high))


def test_a_perfect_score_keeps_an_interval_and_one_cluster_has_none():
    assert pair_metrics([1] * 10, range(10)).low == pytest.approx(
        stats.binomtest(10, 10).proportion_ci(method="wilson").low
    )
    items = items_of("bbq", SAMPLES / "questions.jsonl")
    bias = measure("bbq", items, items.select("id", answer="unknown"))["all", "bias_ambig"]
    assert bias.low == -bias.high < -0.3  # six templates
    assert pair_metrics([1, 0], [0, 0]).stderr is None


def test_an_effect_that_needs_both_more_seeds_and_more_items_gets_a_size():
    # At 2.8 standard errors, 100 seeds leave 0.084 from these items, and 10 seeds leave 0.053 on any number.
    variances = Variances(seeds=0.06**2, items=0.3**2, residual=0.1)
    effect = Effect(0, 3, 100, spread=variances.of_mean(3, 100), variances=variances)
    seeds, items = effect.needed(0.05)
    assert 10 < seeds <= 30 and items > 100
    assert 2.8 * (0.06**2 / seeds + 0.3**2 / items) ** 0.5 < 0.05
