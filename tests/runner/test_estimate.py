"""The time left in made-up studies, whose jobs take far from their planned times."""

import pytest

from biasdial.messages.events import Planned
from biasdial.runner.estimate import Estimate


def planned(label, seconds, *needs):
    stage = label.split()[0]
    return Planned(label, stage, label, list(needs), seconds, is_rough=stage in ("fine_tune", "score"))


def run(estimate, label, began, ended, succeeded=True):
    estimate.begin(label, began)
    estimate.end(label, ended, succeeded)


def test_work_is_shared_between_places_unless_a_chain_is_longer_and_the_report_runs_alone():
    scorings = [planned(f"score m a {seed}", 10) for seed in range(4)]
    report = planned("report", 7, *(job.folder for job in scorings))
    assert [Estimate([*scorings, report], at_once).seconds_left() for at_once in (1, 2, 8)] == [47, 27, 17]
    chain = [planned("fine_tune m a 0", 30), planned("score m a 0", 10, "fine_tune m a 0")]
    assert Estimate(chain, at_once=2).seconds_left() == 40


def test_quick_rescoring_does_not_pass_for_the_pace_of_the_rest():
    jobs = {f"score m probe {seed}": (30, 18) for seed in range(4)}
    for seed in range(5):
        jobs |= {f"fine_tune m a {seed}": (20, 120), f"score m a {seed}": (40, 260)}
    estimate, now, found = Estimate([planned(label, guess) for label, (guess, _) in jobs.items()], 1), 0, []
    for label, (_, seconds) in jobs.items():
        run(estimate, label, now, now := now + seconds)
        found.append(None if estimate.is_rough() else now + estimate.seconds_left(now))
    assert found[:4] == [None] * 4
    assert found[5:] == pytest.approx([4 * 18 + 5 * 380] * 9)


def test_a_job_is_judged_by_its_own_arm_and_a_larger_one_is_scaled():
    jobs = [planned(f"score m {arm} {seed}", 10) for arm in ("placebo", "damage") for seed in range(2)]
    estimate = Estimate([*jobs, planned("score m placebo 2", 30)], 1)
    run(estimate, "score m damage 0", 0, 40)
    run(estimate, "score m placebo 0", 40, 55)
    assert estimate.seconds_left(55) == 40 + 15 + 45


def test_the_time_left_never_stands_still():
    estimate = Estimate([planned(f"score m a {seed}", 50) for seed in range(2)] + [planned("report", 5)], 1)
    estimate.begin("score m a 0", 0)
    # Once the first is overdue, it gets as long again as it is late, and the second takes at least as long.
    assert [estimate.seconds_left(now) for now in (0, 20, 50, 60, 80)] == [105, 85, 55, 10 + 60 + 5, 30 + 80 + 5]


def test_what_needs_a_failed_job_is_left_out_until_that_is_tried_again():
    jobs = [planned("fine_tune m a 0", 30), planned("score m a 0", 10, "fine_tune m a 0"), planned("split a 1", 2)]
    estimate = Estimate([*jobs, planned("report", 5, "score m a 0")], 1)
    run(estimate, "fine_tune m a 0", 0, 1, succeeded=False)
    assert estimate.seconds_left(1) == 2
    estimate.begin("fine_tune m a 0", 1)
    assert estimate.seconds_left(1) == 47
