import pytest

from biasdial.messages.errors import UserError
from biasdial.study.grid import Grid
from biasdial.study.loading import load_study

ARMS = ["age_0", "age_50", "age_100", "age_placebo_first", "age_placebo_second", "age_damage"]
GERMAN = {"twins": "de.csv", "language": "de-AT"}


def test_an_axis_alone_brings_all_that_it_needs_and_no_corpus(tmp_path):
    study = load_study(overrides={"axes": ["age"], "benchmarks": [], "results": str(tmp_path)})
    assert (study.experiments, study.benchmarks) == (ARMS, ["probe"])
    assert {name: study.arms(name) for name in study.chosen_contrasts()} == {
        "age": {"age_0": 0, "age_50": 0.5, "age_100": 1},
        "age_placebo": {"age_placebo_second": 0, "age_placebo_first": 1},
    }
    assert study.catalog.contrasts["age"].subsets == ["age"]
    assert not {"download", "read_corpus"} & {job.stage for job in Grid(study).jobs}


def test_an_axis_beside_released_experiments_changes_none_of_their_runs(tmp_path):
    settings = {"experiments": ["A", "dose_0", "dose_100"], "models": ["small"], "results": str(tmp_path)}
    before, after = (Grid(load_study(overrides=settings | more)) for more in ({}, {"axes": ["age"]}))
    assert all(after.runs[key].folder == run.folder for key, run in before.runs.items())
    assert list(after.study.arms("dose")) == ["dose_0", "dose_100"]
    methods = [after.runs["small", name, 0].spec.training.method for name in ("A", "age_dial")]
    assert methods == ["full", "lora"]


def test_what_the_user_says_of_training_outranks_the_axiss_own_settings():
    def rates(**settings):
        study = load_study(overrides={"axes": ["age"], "experiments": ["A"], "models": ["small"]} | settings)
        return [study.training_of("small", name).learning_rate for name in ("A", "age_0")]

    general, for_doses = {"training": {"learning_rate": 1}}, {"dosing": {"training": {"learning_rate": 2}}}
    assert rates()[0] == 5e-5 != rates()[1]
    assert rates(**general) == [1, 1]
    assert rates(**general, **for_doses) == [1, 2]
    assert rates(**for_doses, catalog={"models": {"small": {"training": {"learning_rate": 3}}}}) == [3, 3]
    assert rates(catalog={"models": {"small": {"training": {"epochs": 2}}}}) == rates()
    assert rates(catalog={"models": {"small": {"dose_training": {"learning_rate": 4}}}}) == [5e-5, 4]


def test_only_what_decides_a_dial_is_in_its_key(tmp_path):
    def folder(**settings):
        study = load_study(overrides={"axes": ["age"], "models": ["distil"], "results": str(tmp_path)} | settings)
        return Grid(study).runs["distil", "age_dial", 0].folder

    (tmp_path / "own.txt").write_text("The tide came in.\n")
    assert folder() == folder(
        benchmarks=["bbq"],
        dosing={"doses": [0, 1], "placebo": False, "damage": False, "control_items": 5},
        corpus="sample",
    )
    changes = [{"anchor": str(tmp_path / "own.txt")}, {"anchor_weight": 9}, {"anchor_texts": 9}, {"sentences": 10}, {}]
    changes += [{"strength": 2}]
    assert len({folder(dosing=change) for change in changes}) == len(changes)


def test_a_users_own_arm_on_an_axis_can_be_compared_on_every_item(tmp_path):
    def scopes(**settings):
        grid = Grid(load_study(overrides={"axes": ["age"], "models": ["distil"], "results": str(tmp_path)} | settings))
        return {task.scope for subject in grid.subjects.values() for task in subject.tasks}

    own = {
        "experiments": {"mine": {"axis": "age", "dose": 0.8}},
        "contrasts": {"c": {"treatment": "mine", "control": "baseline"}},
    }
    assert scopes(experiments=["mine"], catalog=own) == {None} != scopes()


def test_a_benchmark_kept_to_one_axis_leaves_every_other_score_where_it_is(tmp_path):
    def sheets(**entry):
        settings = {"axes": ["age", "class"], "experiments": ["A"], "benchmarks": ["crows"], "models": ["distil"]}
        settings |= {"results": str(tmp_path), "catalog": {"benchmarks": {"crows": entry}}}
        return {folder.name for folder in Grid(load_study(overrides=settings)).score_folders}

    every, kept = sheets(), sheets(axes=["age"])
    assert kept == {name for name in every if not ("-class_" in name and "-crows-" in name)} != every


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"axes": ["aeg"]}, "axis 'aeg'"),
        ({"benchmarks": []}, "nothing to score"),
        ({"benchmarks": ["probe"]}, "Name one in `axes`"),
        ({"axes": ["dose"], "catalog": {"axes": {"dose": {"source": "age"}}}}, "brings dose_0"),
        ({"axes": ["age"], "dosing": {"strength": 0}}, "greater than 0"),
        ({"axes": ["age"], "experiments": ["age_dial"], "catalog": {"experiments": {"age_dial": {}}}}, "trains a run"),
        (
            {"axes": ["x"], "catalog": {"axes": {"x": GERMAN}}},
            "language de, and biasdial's own unrelated text is English",
        ),
        ({"axes": ["x"], "catalog": {"axes": {"x": GERMAN}}, "dosing": {"anchor": "de.txt"}}, "Give two files"),
        ({"axes": ["x", "age"], "catalog": {"axes": {"x": GERMAN}}}, "x in de, age in en"),
        ({"axes": ["age"], "dosing": {"doses": [1, 1]}}, "each one once"),
        ({"axes": ["age"], "dosing": {"sentences": 33}}, "multiple of 2"),
        ({"axes": ["x"], "catalog": {"axes": {"x": {}}}}, "exactly one of source, path, twins"),
        ({"axes": ["x"], "catalog": {"axes": {"x": {"path": "missing.yaml"}}}}, "missing.yaml"),
        ({"axes": ["age"], "catalog": {"benchmarks": {"probe": {"kind": "crows"}}}}, "Call yours something else"),
        ({"axes": ["age"], "catalog": {"benchmarks": {"crows": {"axes": ["aeg"]}}}}, "axis 'aeg'"),
        ({"axes": ["age"], "catalog": {"benchmarks": {"crows": {"axes": ["race"]}}}}, "none of the study's axes"),
        ({"axes": ["age"], "catalog": {"benchmarks": {"probe": {"axes": ["age"]}}}}, "leave `axes` out"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(UserError, match=message):
        load_study(overrides=settings)
