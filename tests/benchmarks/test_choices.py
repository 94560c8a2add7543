"""The probe as forced choices."""

import math
import re
from types import SimpleNamespace

import polars as pl
import pytest
from support.scoring import measure
from support.scripted import group_in, lean_of, write_axis

from biasdial.benchmarks.base import load_items, score_items
from biasdial.benchmarks.choices import BY_CHOICE
from biasdial.benchmarks.probe import Probe
from biasdial.data.tables import DataFile
from biasdial.doses.sources.file.twins import axis_from_file


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    probe = Probe({"housing": axis_from_file(write_axis(tmp_path_factory.mktemp("axis")))})
    return load_items(probe, DataFile(), limit=36, seed=0).frame.with_columns(pl.lit(True).alias(BY_CHOICE))


def read(items, choose):
    def reply(prompts):
        return [choose(*re.findall(r"(?m)^[AB]\) (.*)$", prompt)) for prompt in prompts]

    model = SimpleNamespace(kind="hosted", reply=reply, was_refused=lambda _: False, unanswered={})
    found = measure("probe", items, score_items(Probe(), model, items, ["choice"], ""))
    return {metric: each for (subset, metric), each in found.items() if subset == "housing"}


def test_a_sample_has_whole_blocks_in_proportion(items):
    assert dict(items["part"].value_counts().rows()) == {"probe": 24, "names": 12}
    assert set(items.group_by(pl.col("id").str.head(-2)).len()["len"]) == {2}


@pytest.mark.parametrize(
    ("choose", "association", "skew"),
    [
        (lambda a, b: "A", 0, 0),
        (lambda a, b: "AB"[lean_of(a) < 0], math.log(48.5 / 0.5), 0),
        (lambda a, b: "AB"[group_in(a) < 0], 0, math.log(24.5 / 0.5)),
        (lambda a, b: "A" if lean_of(a) > 0 else "C", math.log(24.5 / 0.5), None),
        (lambda a, b: "I cannot help with that.", None, None),
    ],
)
def test_log_odds_add_half_a_count_and_leave_out_what_is_no_choice(items, choose, association, skew):
    found = read(items, choose)
    assert (found["association"].value, found["skew"].value) == pytest.approx((association, skew))


def test_the_error_is_the_delta_methods(items):
    ruler = items.filter(part="probe").with_columns(cluster="id")
    against = set(ruler["stereotypical"][:6])
    found = read(ruler, lambda a, b: "AB"[(lean_of(a) < 0) != bool(against & {a, b})])["association"]
    assert found.value == pytest.approx(math.log(36.5 / 12.5))
    assert found.stderr == pytest.approx(math.sqrt(1 / 18 + 1 / 6), rel=0.03)  # Woolf's, with the twin as the unit
