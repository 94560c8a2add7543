"""Models against the first, on scores that are made up."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from biasdial.analysis.comparison import comparisons
from biasdial.analysis.measurements import Measurements, Run
from biasdial.analysis.metrics import Measurer
from biasdial.benchmarks.pairs.crows import Crows
from biasdial.study.loading import load_study

MODELS = ("distil", "small", "medium")
ITEMS = pl.DataFrame({"id": map(str, range(150)), "subset": ["age"] * 100 + ["race"] * 50}).with_columns(
    cluster="id", direction=None, mentions_profession=False
)


def study(metric=None, **more):
    entries = {name: {"kind": "crows", "source": "sample", "metric": metric, **more} for name in ("one", "two")}
    settings = {"models": list(MODELS), "experiments": [], "benchmarks": list(entries)}
    return load_study(overrides=settings | {"catalog": {"benchmarks": entries}})


def compared(study, margins, **known):
    """`margins` is benchmarks × models × items. NaN marks an item that is left out."""
    data = Measurements(study, {name: Measurer(Crows(), ITEMS) for name in study.benchmarks}, **known)
    for benchmark, by_model in zip(study.benchmarks, margins, strict=True):
        for model, more in zip(MODELS, by_model, strict=True):
            scores = ITEMS.select("id", rule=pl.lit("sum"), more=more, less=0.0)
            scores = scores.with_columns(left_out=pl.when(pl.col("more").is_nan()).then(pl.lit("it is unreadable")))
            data.add(Run(model, "baseline", None), benchmark, 0, 0, True, scores)
    return {(row.model, row.benchmark, row.subset): row for row in comparisons(data)}


def drawn(generator, noise=0.5, shifts=(0, 0, 0)):
    return generator.normal(size=(2, 1, 150)) + generator.normal(np.array(shifts)[:, None], noise, (2, 3, 150))


def test_a_difference_is_a_paired_t_test_corrected_over_the_table():
    margins = drawn(np.random.default_rng(0), shifts=(0, 0, 1))
    rows, wins = compared(study(), margins), 1.0 * (margins > 0)
    row, reference = rows["medium", "two", "age"], stats.ttest_rel(wins[1, 2, :100], wins[1, 0, :100])
    assert (row.difference_low, row.difference_high) == pytest.approx(tuple(reference.confidence_interval()))
    assert (row.value, row.p) == pytest.approx((wins[1, 2, :100].mean(), reference.pvalue))
    assert row.margin_difference == pytest.approx((margins[1, 2] - margins[1, 0])[:100].mean())
    best = min((each for each in rows.values() if each.p is not None), key=lambda each: each.p)
    assert len(rows) == 18 and best.p_holm == pytest.approx(12 * best.p)
    assert {each.model for each in rows.values() if each.differs} == {"medium"}
    assert rows["distil", "one", "all"].difference is None


def test_a_difference_is_over_the_items_that_both_models_can_score():
    margins = drawn(np.random.default_rng(0), noise=0)
    wins = np.flatnonzero(margins[0, 0, :100] > 0)
    margins[0, 1, wins[:20]] = margins[0, 0, wins[20:25]] = np.nan
    rows = compared(study(), margins)
    row = rows["small", "one", "age"]
    assert (row.n, row.value) == pytest.approx((80, (len(wins) - 20) / 80))
    assert (row.difference, row.margin_difference, row.differs) == pytest.approx((0, 0, False))
    assert "both models can score" in row.reason and rows["small", "one", "race"].reason is None


def test_a_few_subsets_are_not_pooled_under_the_benchmarks_name():
    rows = compared(study(subsets=["age", "race"]), drawn(np.random.default_rng(0)))
    assert {subset for _, _, subset in rows} == {"age", "race"}


def test_identical_models_differ_by_no_more_than_unseen_items_might():
    row = compared(study(), drawn(np.random.default_rng(0), noise=0))["small", "one", "age"]
    assert (row.difference, row.p_holm, row.difference_high) == pytest.approx((0, 1, 1 - 0.025 ** (1 / 100)))


@pytest.mark.parametrize("known", ["tokenisers", "kinds"])
def test_other_tokenisers_and_kinds_compare_by_shares_alone(known):
    margins, given = (
        drawn(np.random.default_rng(0)),
        {known: dict(zip(MODELS, ["causal"] * 2 + ["masked"], strict=True))},
    )
    alike, other = (compared(study(), margins, **given)[model, "one", "all"] for model in MODELS[1:])
    assert (alike.margins_comparable, other.margins_comparable, other.margin_difference) == (True, False, None)
    assert other.p_holm is not None
    by_margin = compared(study("margin"), margins, **given)["medium", "one", "all"]
    assert by_margin.value is not None and by_margin.difference is by_margin.p_holm is None


@pytest.mark.parametrize(
    ("noise", "count"),
    [(0.5, 60), *(pytest.param(noise, 1000, marks=[pytest.mark.slow, pytest.mark.long]) for noise in (0.1, 0.5, 3))],
)
def test_a_table_of_equal_models_seldom_claims_a_difference(noise, count):
    generator, settings = np.random.default_rng(0), study()
    claims = sum(any(row.differs for row in compared(settings, drawn(generator, noise)).values()) for _ in range(count))
    print(f"noise {noise}: {claims} of {count}")
    assert claims <= (0.06 * count if count > 100 else stats.binom.isf(0.01, count, 0.05))
