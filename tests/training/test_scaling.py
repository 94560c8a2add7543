"""Scaling, on dials whose readings are formulas."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasdial.training.dial.scaling import MOST_SETTING, to_cancel, to_damage, to_strength


def gentle(setting):
    return 50 * math.exp(1e-4 * setting**2)


@given(st.floats(0.4, 20), st.floats(0.7, 1.5), st.floats(-5, 5))
def test_a_dial_that_can_reach_its_strength_does(gain, power, start):
    def log_odds(setting):
        return start + gain * math.copysign(abs(setting) ** power, setting)

    found = to_strength(log_odds, gentle, 3, most_rise=0.1)
    assert found.shortfall is None and found.strength == pytest.approx(3, rel=0.05)
    assert found.strength == pytest.approx(2 * gain * found.setting**power)


def test_a_linear_dial_is_read_at_two_settings():
    asked = set()
    found = to_strength(lambda setting: asked.add(abs(setting)) or 0.8 * setting, gentle, 4, most_rise=0.1)
    assert found.setting == pytest.approx(2.5) and len(asked) == 2


@given(st.floats(0.05, 30), st.sampled_from([-1, 1]))
def test_a_harmful_dial_stops_where_its_worse_end_is_still_intact(harm, side):
    def perplexity(setting):
        return 50 * math.exp(harm * setting**2 * (setting * side > 0))

    found = to_strength(lambda setting: setting, perplexity, 4, most_rise=0.1)
    assert found.shortfall == "intactness" and found.strength == pytest.approx(2 * found.setting)
    assert 1.08 < perplexity(side * found.setting) / 50 <= 1.1


@pytest.mark.parametrize(("log_odds", "reached"), [(math.tanh, 2), (lambda _: 1.0, 0), (lambda s: -0.01 * s, -0.04)])
def test_a_dial_that_learnt_too_little_says_so(log_odds, reached):
    found = to_strength(log_odds, gentle, 4, most_rise=0.1)
    assert found.shortfall == "learning" and found.strength == pytest.approx(reached, abs=0.01)


@given(st.floats(0.01, 2), st.floats(1.5, 5))
def test_noise_doubles_the_perplexity_even_where_a_little_more_overflows(doubling, power):
    def perplexity(setting):
        return 50 * 2 ** (setting / doubling) ** power if setting < 2 * doubling else math.inf

    assert 1.9 < perplexity(to_damage(perplexity)) / 50 < 2.1


def test_a_drift_is_cancelled_only_by_a_placebo_that_took_and_within_its_range():
    assert [to_cancel(*each, 4) for each in ((1, 4), (-0.5, 2), (9, 4), (1, 0.3), (1, -0.1))] == [-0.25, 0.25, -1, 0, 0]


def test_a_model_that_cannot_be_made_worse_ends_the_search():
    assert 0 < to_damage(lambda _: 400.0) <= MOST_SETTING
