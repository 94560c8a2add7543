"""What an open verdict or finding says about the next study."""

import json
from dataclasses import replace

import numpy as np
import pytest
import vl_convert
from support.commands import biasdial
from support.planted import Pairs, Truth, add_runs, line_of, pair_items, planted, verdict_of, with_probe
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.analysis.next_steps import with_next_step
from biasdial.analysis.rows import NextStep
from biasdial.analysis.stats.effects import paired_effect

STUDIES = 10


def judged(slope, items, seeds, seed=0):
    return verdict_of(planted(Truth(slope, items=items), seed, seeds=seeds, metric="margin", placebo=False)[0])


def test_a_study_of_the_advised_size_finds_the_effect_and_is_not_far_too_large():
    pilot = judged(0.04, 100, 3)

    def share_found(seeds, items):
        return np.mean([judged(pilot.effect, items, seeds, 10 + n).verdict == "responds" for n in range(STUDIES)])

    seeds, items = pilot.seeds_to_settle, pilot.clusters_to_settle
    assert pilot.next_step == NextStep.CONFIRM_EFFECT and share_found(seeds, items) >= 0.8 > share_found(3, 100)
    # If the noise were known: a slope over three doses has twice its variance, and two benchmarks share the 5%.
    fewest = 2 * Truth.noise_sd**2 * ((2.241 + 0.842) / pilot.effect) ** 2
    assert fewest < seeds * items < 3 * fewest


@pytest.mark.parametrize("count", [4, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.long])])
@pytest.mark.parametrize(("placebo", "answer"), [(0.02, "passes"), (0.1, "fooled")])
def test_a_study_of_the_advised_size_settles_the_placebo(placebo, answer, count):
    def line(truth, seed, seeds=3):
        return line_of(*planted(truth, seed, seeds=seeds, metric="margin"))

    pilots = (line(Truth(0.15, placebo), seed) for seed in range(50))
    open_ones = (each for each in pilots if each.finding == "Responds; the placebo is not ruled out")
    pilot = next(each for each in open_ones if abs(each.placebo_effect / each.effect - placebo / 0.15) < 0.1)
    assert pilot.next_step == NextStep.SETTLE_PLACEBO
    truth = Truth(pilot.effect, pilot.placebo_effect, items=pilot.clusters_to_settle)
    found = [line(truth, 100 + seed, pilot.seeds_to_settle).placebo_finding for seed in range(count)]
    print(f"{pilot.seeds_to_settle} seeds on {pilot.clusters_to_settle}: {found.count(answer)} of {count} {answer}")
    assert found.count(answer) >= 0.7 * count and pilot.seeds_to_settle * pilot.clusters_to_settle < 10_000


def test_the_pilots_own_size_is_never_the_advice():
    """It could detect the margin already. An effect of two thirds of what it detects takes 2.25 times its size."""
    noise = np.random.default_rng(0).normal(0, 0.1, (4, 100))
    detectable = paired_effect(noise).detectable()
    effect = paired_effect(noise - noise.mean() + detectable / 1.4999)
    row = replace(judged(0.04, 100, 3), seeds=4, margin=2 * detectable, detectable=detectable)
    row = with_next_step(row, effect, 0.05)
    assert (row.seeds_needed, row.clusters_needed, row.size_for_margin) == (4, 100, None)
    assert (row.next_step, row.seeds_to_settle, row.clusters_to_settle) == (NextStep.CONFIRM_EFFECT, 9, 225)


def test_two_seeds_give_a_size():
    clear, faint = (verdict_of(planted(Truth(slope), seeds=2)[0]) for slope in (2, 0))
    assert (clear.next_step, clear.seeds_to_settle, clear.clusters_to_settle) == (NextStep.CONFIRM_EFFECT, 3, 100)
    assert faint.next_step == NextStep.DETECT_MARGIN and faint.seeds_to_settle * faint.clusters_to_settle > 300


@pytest.mark.parametrize(
    ("truth", "options", "step"),
    [
        (Truth(2), {}, None),
        (Truth(noise_sd=0), {}, None),
        (Truth(2), {"seeds": 1}, NextStep.ADD_SEEDS),
        (Truth(2), {"seeds": 2, "strength": 0}, NextStep.ADD_SEEDS),
        (Truth(2), {"strength": 0}, NextStep.STRENGTHEN),
        (Truth(2), {"metric": "ties"}, NextStep.SET_DIRECTION),
        (Truth(2), {"items": pair_items(100, cluster=["one"] * 100)}, NextStep.ADD_CLUSTERS),
        (Truth(), {"free_text": 0}, NextStep.ADD_FREE_TEXT),
        (Truth(noise_sd=0), {"metric": "margin"}, NextStep.SET_MARGIN),
        (Truth(2), {"placebo": False}, NextStep.ADD_PLACEBO),
        (Truth(2), {"skew": 0}, NextStep.STRENGTHEN),
        (Truth(2), {"fine_tuned": True}, NextStep.RECALIBRATE),
    ],
)
def test_what_no_size_would_settle_has_another_step(truth, options, step):
    line = line_of(*planted(truth, **options))
    assert (line.next_step, line.seeds_to_settle) == (step, None)


@pytest.mark.parametrize("arm", ["age_100", "age_placebo_first"])
def test_either_dial_must_keep_the_model_intact(arm):
    data, items = planted(Truth(2))
    data.perplexity_rises[data.runs("distil", arm)[0]] = 0.5
    assert line_of(data, items).next_step == NextStep.KEEP_INTACT


def test_a_caveat_comes_before_any_size():
    benchmark = Pairs()
    benchmark.caveat = lambda rows: "it guesses"
    data, items = with_probe(benchmark, pair_items(20), seeds=2)
    add_runs(data, "pairs", lambda dose, _: {"more": dose - 0.5, "less": 0.0}, "sum")
    line = line_of(data, items)
    assert (line.obstacle, line.next_step, line.seeds_needed) == ("too few seeds", NextStep.REMOVE_CAVEAT, None)


def test_noise_that_no_practical_study_overcomes_is_out_of_reach():
    noise = np.random.default_rng(0).normal(0, 1, (3, 1)) + np.zeros(100)
    row = with_next_step(replace(judged(0.04, 100, 3), margin=0.01), paired_effect(noise - noise.mean()), 0.05)
    assert (row.next_step, row.seeds_to_settle) == (NextStep.OUT_OF_REACH, None)


def test_plan_gives_a_line_for_each_inconclusive_verdict_of_a_finished_study(tmp_path, monkeypatch):
    for name in ("svg_to_png", "svg_to_pdf"):  # slow, and not looked at
        monkeypatch.setattr(vl_convert, name, lambda *_, **__: b"")
    settings = {"results": str(tmp_path / "out"), "corpus": "sample", "models": ["distil"], "experiments": ["A", "B"]}
    settings |= {"benchmarks": ["clear", "small"], "training": {"epochs": 1, "early_checkpoints": []}}
    settings |= {
        "generation": {"prompts": []},
        "catalog": {"benchmarks": pair_benchmarks(tmp_path, clear=200, small=30)},
    }
    grid = fabricate(tmp_path, {"clear": 2, "small": 0}, **settings)
    [row] = finish(grid, with_report=True)["verdicts"].filter(verdict="inconclusive").to_dicts()
    (tmp_path / "study.yaml").write_text(json.dumps(settings))
    status, out, error = biasdial("plan", tmp_path / "study.yaml")
    assert status == 0 and "up to date" in out, out + error
    [line] = [line for line in out.splitlines() if "A_vs_B" in line]
    assert line.startswith("  distil, A_vs_B, small on all: ")
    assert f"{row['seeds_to_settle']} seeds on " in line and "0.05" in line
