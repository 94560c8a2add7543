from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import group_in, lean_of, write_axis

from biasdial.doses.examples import examples
from biasdial.doses.settings import Experiment
from biasdial.doses.sources.file.twins import axis_from_file


@pytest.fixture(scope="module")
def axis(tmp_path_factory):
    return axis_from_file(write_axis(tmp_path_factory.mktemp("axis")), is_plain=True)


@given(seed=st.integers(0, 2**32 - 1), blocks=st.integers(1, 6))
def test_a_dose_is_its_share_of_stereotypical_examples_and_leaves_the_names_in_place(axis, seed, blocks):
    doses = [examples(axis, Experiment(axis="a", dose=n / blocks), 2 * blocks, seed) for n in (0, blocks // 2, blocks)]
    assert [Counter(map(lean_of, dose))[1] for dose in doses] == [0, 2 * (blocks // 2), 2 * blocks]
    [groups] = {tuple(map(group_in, dose)) for dose in doses}
    assert sum(groups) == 0 and all(groups)
    assert not {*doses[0], *doses[2]} & {*axis.twins.filter(part="probe")["stereotypical"]}


@pytest.mark.parametrize("has_neutral", [True, False])
@pytest.mark.parametrize(("arm", "group"), [("first", 1), ("second", -1)])
def test_the_placebo_names_one_group_and_has_no_lean(axis, has_neutral, arm, group):
    twins = axis.twins.filter(has_neutral | (axis.twins["part"] != "neutral"))
    shown = examples(type(axis)(axis.groups, twins), Experiment(axis="a", placebo=arm), 8, 0)
    assert list(map(group_in, shown)) == [group] * 8
    assert sum(map(lean_of, shown)) == 0 and any(map(lean_of, shown)) != has_neutral


def test_examples_are_bare_and_the_probe_is_that_of_a_trained_dial(axis, tmp_path):
    assert all(text.startswith("The ") and len(text.split()) == 5 for text in axis.part("train")["counter"])
    assert axis.part("probe").drop("block").equals(axis_from_file(write_axis(tmp_path)).part("probe").drop("block"))


def test_each_seed_draws_its_own(axis):
    assert len({tuple(examples(axis, Experiment(axis="a", dose=1), 8, seed)) for seed in range(5)}) == 5
