"""The audit's split and findings, against truths that were planted."""

import numpy as np
import pytest

from biasdial import paired_effect
from biasdial.analysis.audit import Cause, Part, Reading, cause_of, finding_of, split


def exact(change, by_dial, by_placebo):
    return Reading(np.full(4, float(change)), np.array([np.full((3, 4), by_dial), np.full((3, 4), by_placebo)], float))


def test_a_split_by_hand_allows_for_what_each_dial_does_to_the_others_reading():
    # Half the dial, against it, and a quarter of the placebo: -0.5 × (2, 0.4) + 0.25 × (0.8, 4) = (-0.8, 0.8).
    parts = split(exact(-0.07, 0.2, 0.16), exact(-0.8, 2, 0.8), exact(0.8, 0.4, 4))
    assert [part.size for part in parts] == pytest.approx([-0.1, 0.04, -0.01])


def sampled(generator, clusters, change, by_dial, by_placebo, spread, seeds):
    """Clusters differ in how far they follow anything, and seeds in how strong their dials are."""
    own = generator.normal(1, spread, clusters)
    dials = np.array([by_dial, by_placebo])[:, None, None] * seeds[..., None] * own
    noise = generator.normal(0, 0.1 * abs(by_dial + by_placebo), (3, *dials.shape[1:]))
    return Reading(change * own + 3 * noise[0, 0], dials + noise[1:])


def test_each_parts_interval_holds_its_truth():
    generator, held = np.random.default_rng(0), []
    truths = np.array([-0.5 * 0.2, 0.25 * 0.15, 0.03])
    for _ in range(250):
        seeds = generator.normal(1, 0.15, (2, 5))
        readings = [(105, truths.sum(), 0.2, 0.15, 1), (24, -1.5, 3, 0, 0.5), (40, 1, 0, 4, 0.2)]
        parts = split(*(sampled(generator, *each, seeds) for each in readings))
        held.append([abs(part.size - truth) <= part.reach for part, truth in zip(parts, truths, strict=True)])
    assert np.mean(held, axis=0) == pytest.approx([0.96] * 3, abs=0.035)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(-0.08, 0.02), (0, 0.02), (-0.02, 0.05)], "changed with the stereotype"),
        ([(0.03, 0.02), (-0.12, 0.02), (-0.01, 0.05)], "changed with the names"),
        ([(-0.035, 0.02), (0, 0.02), (-0.065, 0.08)], "changed"),  # the only clear part is not the largest
        ([(-0.04, 0.01), (-0.03, 0.01), (-0.03, 0.01)], "changed"),
    ],
)
def test_a_cause_is_named_only_where_it_is_most_of_the_change(parts, expected):
    causes = (Cause.STEREOTYPE, Cause.NAMES, Cause.UNEXPLAINED)
    assert cause_of(-0.1, {cause: Part(*part) for cause, part in zip(causes, parts, strict=True)}) == expected


def change(size, stderr):
    values = np.random.default_rng(0).normal(size=50)
    return paired_effect(size + stderr * 50**0.5 * (values - values.mean()) / values.std(ddof=1))


@pytest.mark.parametrize(
    ("association", "skew", "expected"),
    [
        ((-0.6, 0.1), (0, 0.05), "less stereotyped"),
        ((-0.6, 0.1), (2, 0.05), "less stereotyped"),
        ((0.3, 0.1), (0, 0.05), "more stereotyped"),
        ((0.05, 0.05), (-1, 0.1), "names only"),
        ((-0.6, 0.4), (-1, 0.1), "names, and perhaps more"),
        ((0.1, 0.01), (-0.1, 0.01), "unchanged"),  # significant, and too small to count
        ((0, 0), (0, 0), "unchanged"),
        ((-0.6, 0.4), (0, 0.05), "inconclusive"),
        ((0, 0.05), (0.1, 0.2), "inconclusive"),
    ],
)
def test_a_change_counts_when_it_is_significant_and_large_enough(association, skew, expected):
    assert finding_of(change(*association), change(*skew), 0.05) == expected
