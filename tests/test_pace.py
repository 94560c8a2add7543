"""The time left in made-up studies, whose jobs take far from their guessed times."""

import pytest

from biasdial.runner.pace import Pace


def estimates(jobs, at_once=1):
    """After each round of jobs, given as label: (guess, seconds), the estimate and the true time left."""
    pace, labels, elapsed = Pace({label: guess for label, (guess, _) in jobs.items()}), list(jobs), 0
    total = sum(seconds for _, seconds in jobs.values()) / at_once
    for end in range(at_once, len(labels), at_once):
        elapsed += jobs[labels[end - 1]][1]
        pace.charge(labels[end - at_once : end], elapsed)
        yield pace.seconds_left(labels[:end]), total - elapsed


def test_quick_rescoring_does_not_pass_for_the_pace_of_the_rest():
    jobs = {f"score probe {seed}": (30, 18) for seed in range(4)}
    for seed in range(5):
        jobs |= {f"fine_tune {seed}": (20, 120), f"score all {seed}": (40, 260)}
    found = list(estimates(jobs))
    assert [estimate for estimate, _ in found[:4]] == [None] * 4
    assert [estimate for estimate, _ in found[5:]] == pytest.approx([truth for _, truth in found[5:]])


def test_jobs_side_by_side_share_the_clock_and_a_larger_one_is_scaled():
    jobs = {f"fine_tune small {seed}": (1, 10) for seed in range(4)}
    jobs |= {f"fine_tune medium {seed}": (3, 30) for seed in range(2)}
    assert list(estimates(jobs, at_once=2)) == [(40, 40), (30, 30)]


def test_the_estimate_falls_while_a_job_runs_and_waits_for_no_small_stage():
    pace = Pace({"score a": 50, "score b": 50, "report": 5, "split a": 0})
    pace.charge([], 10)
    pace.charge(["score a"], 100)
    pace.charge(["score b"], 130)
    assert pace.seconds_left({"score a"}) == 70
    pace.charge(["score b"], 300)
    assert pace.seconds_left({"score a"}) is None
