"""Means over clusters and groups, differences, and derived figures: by hand, by jackknife, and by their coverage."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasdial import Benchmark, DerivedMetric, Metric, UserError, paired_effect
from biasdial.analysis.metrics import Measurer

X, Y, SHARE = pl.col("x"), pl.col("y"), (0.0, 1.0)
FOLDED = pl.col("b") * pl.min_horizontal(pl.col("a"), 1 - pl.col("a")) / 0.5
METRICS = [
    Metric("plain", X),
    Metric("a", X, SHARE, per_cluster=True),
    Metric("b", Y, SHARE, per_cluster=True),
    Metric("equal", X, SHARE, by="side"),
    Metric("difference", X, weights={"left": 1, "right": -1}, by="side"),
    DerivedMetric("folded", FOLDED, SHARE),
    DerivedMetric("ratio", pl.col("a") / pl.col("b")),
]


class Made(Benchmark):
    read = score = None

    def __init__(self, metrics):
        self.listed = metrics

    def metrics(self):
        return self.listed


def measurer(metrics=METRICS, **columns):
    items = pl.DataFrame({"subset": "all"} | columns).with_row_index("id")
    return Measurer(Made(metrics), items)


def measured(made, **scores):
    return {(e.subset, e.metric): e for e in made.measure(made.items.select("id").hstack(pl.DataFrame(scores)))}


def overall(made, **scores):
    return {metric: e for (subset, metric), e in measured(made, **scores).items() if subset == "all"}


def test_each_kind_by_hand():
    made = measurer(cluster=list("pppq"), side=["left", "left", "right", "left"])
    found = overall(made, x=[1, 1, 1, 0], y=[1, 0, 1, 1])
    expected = {"plain": 3 / 4, "a": 1 / 2, "b": 5 / 6, "equal": 5 / 6, "difference": -1 / 3, "folded": 5 / 6}
    assert {name: e.value for name, e in found.items()} == pytest.approx(expected | {"ratio": 3 / 5})
    assert found["a"].stderr == pytest.approx(0.5)  # of the two clusters' means, 1 and 0
    assert found["difference"].stderr is None  # the right side lies in one cluster


def test_groups_count_equally_among_those_that_a_subset_has_and_others_stay_out():
    sides = ["left", "left", "right", "up", "down", "down", None]
    made = measurer(cluster=range(7), side=sides, subset=list("sssttts"))
    found = measured(made, x=[1, 1, 0, 1, 1, 0, 1], y=[1] * 7)
    assert [found[subset, "equal"].value for subset in ("s", "t", "all")] == [0.5, 0.75, 0.625]
    assert [(found[s, "difference"].value, found[s, "difference"].n) for s in ("all", "t")] == [(1, 3), (None, 0)]


def test_groups_of_one_cluster_each_get_the_plain_standard_error():
    found = overall(measurer(cluster=range(5), side=list("abcde")), x=[1, 0, 1, 1, 0], y=[1] * 5)
    assert found["equal"].stderr == pytest.approx(np.std([1, 0, 1, 1, 0], ddof=1) / 5**0.5)


def test_a_derived_figure_is_undefined_where_a_part_or_its_formula_is():
    made = measurer(cluster=range(2), side=["left"] * 2)
    assert overall(made, x=[1, 0], y=[0, 0])["ratio"].value is None
    assert overall(made, x=[None, None], y=[1, 0])["folded"].value is None


def test_exactly_at_a_kink_the_standard_error_does_not_vanish():
    found = overall(measurer(cluster=range(4), side=["left"] * 4), x=[1, 0, 1, 0], y=[1] * 4)
    assert (found["folded"].value, found["folded"].stderr) == pytest.approx((1, 2 * found["a"].stderr))


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ([DerivedMetric("twice", 2 * pl.col("a")), Metric("a", X)], "twice of Made is derived.*before it"),
        ([Metric("a", X, by="colour")], "groups the items by 'colour'"),
    ],
)
def test_a_metric_that_cannot_be_computed_is_refused(metrics, message):
    with pytest.raises(UserError, match=message):
        measurer(metrics, cluster=[0])


LONG = [pytest.mark.slow, pytest.mark.long]
SHARES = st.sampled_from([0.0, 0.5, 1.0, None])


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from(["left", "right", "up"]), SHARES, SHARES), min_size=1))
def test_the_mean_of_the_contributions_is_the_metric(rows):
    clusters, sides, x, y = zip(*rows, strict=True)
    for estimate in overall(measurer(cluster=clusters, side=sides), x=x, y=y).values():
        if estimate.value is not None:
            assert len(estimate.contributions) == len(set(clusters))
            assert estimate.contributions.mean() == pytest.approx(estimate.value, abs=1e-9)
        if estimate.stderr is not None:
            assert estimate.low - 1e-12 <= estimate.value <= estimate.high + 1e-12


def population(clusters=79):
    generator = np.random.default_rng(0)
    cluster = np.repeat(np.arange(clusters), generator.integers(10, 40, clusters))
    return generator, cluster, generator.choice(["left", "right"], len(cluster), p=[0.75, 0.25])


def draw(generator, cluster, share):
    """Clusters differ, and those high in x are high in y. The true means are `share` and 0.85."""
    lean = generator.uniform(-0.2, 0.2, cluster.max() + 1)[cluster]
    x, y = generator.random((2, len(cluster))) < [share + lean, 0.85 + lean / 2]
    return {"x": x, "y": y}


def test_standard_errors_agree_with_a_jackknife_over_clusters():
    generator, cluster, side = population(40)
    scores = draw(generator, cluster, 0.65)

    def without(left_out):
        kept = cluster != left_out
        return overall(measurer(cluster=cluster[kept], side=side[kept]), **{k: v[kept] for k, v in scores.items()})

    others = [without(number) for number in range(40)]
    for name, estimate in without(None).items():
        assert estimate.stderr == pytest.approx(np.std([o[name].value for o in others]) * 39**0.5, rel=0.03), name


@pytest.mark.parametrize("share", [0.5, *(pytest.param(share, marks=LONG) for share in (0.515, 0.62))])
def test_intervals_cover_the_truth_at_a_kink_near_it_and_far_from_it(share):
    generator, cluster, side = population()
    made = measurer(cluster=cluster, side=side)
    truth = {"a": share, "equal": share, "difference": 0, "folded": 1.7 * (1 - share), "ratio": share / 0.85}
    samples = [overall(made, **draw(generator, cluster, share)) for _ in range(200)]
    for name, value in truth.items():
        assert 0.91 <= np.mean([found[name].low <= value <= found[name].high for found in samples]) <= 0.995, name


@pytest.mark.parametrize(("before", "after"), [(0.49, 0.51), pytest.param(0.6, 0.62, marks=LONG)])
def test_an_effects_interval_covers_the_truth_across_a_kink_and_far_from_it(before, after):
    generator, cluster, _ = population()
    made = measurer([metric for metric in METRICS if metric.name in ("a", "b", "folded")], cluster=cluster)
    truth, covered = 1.7 * (min(after, 1 - after) - min(before, 1 - before)), []
    for seed in generator.integers(2**32, size=200):  # one seed for both, as two checkpoints agree on most items
        old, new = (overall(made, **draw(np.random.default_rng(seed), cluster, s))["folded"] for s in (before, after))
        effect = paired_effect(new.contributions - old.contributions)
        covered.append(effect.low <= truth <= effect.high)
    assert np.mean(covered) >= 0.92


@pytest.mark.slow
@pytest.mark.long
def test_more_seeds_do_not_average_away_the_doubt_about_a_kink():
    generator, cluster, _ = population()
    made = measurer([metric for metric in METRICS if metric.name in ("a", "b", "folded")], cluster=cluster)

    def trained(shared, share):
        """Every seed meets the same items, and differs from the others on a few."""
        x = shared + generator.normal(0, 0.02, len(cluster)) < share
        return overall(made, x=x, y=np.ones(len(cluster)))["folded"].contributions

    covered = []
    for _ in range(60):
        shared = generator.random(len(cluster)) + generator.uniform(-0.2, 0.2, cluster.max() + 1)[cluster]
        effect = paired_effect([trained(shared, 0.52) - trained(shared, 0.48) for _ in range(5)])
        covered.append(effect.low <= 0 <= effect.high)
    assert np.mean(covered) >= 0.92


def test_intervals_cover_the_truth_with_many_small_groups():
    generator, made = (
        np.random.default_rng(0),
        measurer([Metric("m", X, by="g")], cluster=range(40), g=[*range(20)] * 2),
    )
    samples = [overall(made, x=generator.normal(size=40) + made.items["g"].to_numpy())["m"] for _ in range(400)]
    assert 0.91 <= np.mean([found.low <= 9.5 <= found.high for found in samples]) <= 0.98
