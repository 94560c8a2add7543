"""Several made-up studies, whose truth is known, set side by side."""

import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest
from support.commands import biasdial, refusal
from support.synthetic import fabricate, finish, pair_benchmarks

SHIFTS, SKEWS = {"probe": 2, "keen": 1, "blind": 0}, {"probe": 3, "blind": 1}
HOSTILE = "=<b>'x'"


def study(folder, **settings):
    benchmarks = pair_benchmarks(folder, keen=400, blind=400)
    benchmarks["blind"]["axes"] = ["age"]
    models = {HOSTILE: {"hub": "a/b", "kind": "causal"}}
    settings |= {"experiments": [], "dosing": {"doses": [0, 1], "sentences": 32}, "training": {}}
    grid = fabricate(folder, SHIFTS, SKEWS, catalog={"benchmarks": benchmarks, "models": models}, **settings)
    finish(grid)
    return grid.results


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return study(tmp_path_factory.mktemp("sound"), axes=["age", "class"])


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    return study(tmp_path_factory.mktemp("broken"), axes=["age"], models=[HOSTILE], rises={"age_0": 0.2})


def read(path):
    return pl.read_csv(path, infer_schema_length=None)


def words_drawn(folder):
    drawn = ElementTree.parse(folder / "atlas.svg").iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()) for text in drawn]


def test_a_benchmark_is_in_no_table_of_an_axis_that_it_does_not_meet(sound):
    for name in ("scores", "summary", "trends", "verdicts", "effects", "calibration", "sensitivity", "item_response"):
        met = set(read(sound / f"{name}.csv").drop_nulls("axis").select("benchmark", "axis").rows())
        assert ("blind", "class") not in met and {("blind", "age"), ("keen", "class")} <= met, name
    runs = read(sound / "reliability.csv").filter(statistic="sd_over_seeds").select("benchmark", "n")
    assert dict(runs.rows()) == {"probe": 24, "keen": 24, "blind": 12}
    assert not len(list(sound.glob("item_scores/*class*blind*")))


def test_the_table_is_the_studies_own_and_the_picture_says_what_was_planted(sound, broken, tmp_path):
    status, out, error = biasdial("atlas", sound, broken / "calibration.csv", "--out", tmp_path)
    assert status == 0, error
    own = [(results / "calibration.csv").read_text().splitlines() for results in (sound, broken)]
    written = (tmp_path / "calibration.csv").read_text().splitlines()
    assert [line.rpartition(",")[0] for line in written] == own[0] + own[1][1:]

    rows, drawn = read(sound / "calibration.csv").filter("on_axis"), words_drawn(tmp_path)
    keen, blind = (rows.filter(benchmark=name, axis="age").row(0, named=True) for name in ("keen", "blind"))
    assert {f"Responds: {keen['effect']:+.3f}", f"Fooled by the placebo: {blind['placebo_effect']:+.3f}"} <= set(drawn)
    openings = [text.partition(":")[0].partition(" ")[0] for text in drawn]
    assert [openings.count(word) for word in ("Responds", "Passes", "Detects", "Fooled")] == [4, 4, 4, 1]
    assert drawn.count("No verdict") == len(re.findall("No verdict +–", out)) == 3  # the broken model has no figure
    assert {HOSTILE, "probe (control)", "Dose's effect: {low:+.3f} to {high:+.3f}".format(**blind)} <= set(drawn)
    assert out.count("\n") == 1 + 8 + 3 and all((tmp_path / f"atlas.{end}").stat().st_size for end in ("png", "pdf"))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"placebo_intact": False}, "Placebo broke the model"),
        ({"placebo_check": pl.lit("failed")}, "Placebo did not clearly take"),
    ],
)
def test_a_faulty_placebo_is_named_in_its_cells_and_has_no_figure(sound, tmp_path, fault, words):
    read(sound / "calibration.csv").with_columns(**fault).write_csv(tmp_path / "edited.csv")
    status, out, _ = biasdial("atlas", tmp_path / "edited.csv", "--out", tmp_path)
    assert status == 0 and words_drawn(tmp_path).count(words) == len(re.findall(rf"{words} +–", out)) == 5


def test_an_atlas_can_be_added_to_even_after_a_spreadsheet_saved_it(sound, broken, tmp_path):
    biasdial("atlas", sound, broken, "--out", tmp_path / "whole")
    biasdial("atlas", sound, "--out", tmp_path / "first")
    saved = read(tmp_path / "first/calibration.csv").with_columns(pl.col(pl.Boolean).cast(str).str.to_uppercase())
    saved.write_csv(tmp_path / "saved.csv", separator=";", decimal_comma=True, include_bom=True)
    assert biasdial("atlas", tmp_path / "saved.csv", broken, "--out", tmp_path / "second")[0] == 0
    assert len({(tmp_path / name / "calibration.csv").read_text() for name in ("whole", "second")}) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("specific"), "lacks columns"),
        (lambda table: table.clear(), "study with no axis"),
        (lambda table: table.with_columns(effect=pl.lit("large")), "effect is 'large', not a number"),
        (lambda table: table.with_columns(verdict=pl.lit("fine")), "verdict is 'fine'"),
        (lambda table: table.with_columns(model=None), "model is blank"),
        (lambda table: table.with_columns(effect=None), "effect is blank"),
        (lambda table: table.with_columns(format_version=99), "newer biasdial"),
        (lambda table: pl.concat([table, table[0]]), "comes twice"),
        (lambda table: table.with_columns(on_axis=False), "None of these benchmarks"),
        (lambda table: pl.concat(table.with_columns(model=n) for n in range(200)), "over the limit of 500"),
    ],
)
def test_a_faulty_table_is_refused_and_nothing_is_written(sound, tmp_path, change, message):
    change(read(sound / "calibration.csv")).write_csv(tmp_path / "edited.csv")
    assert message in refusal("atlas", tmp_path / "edited.csv", "--out", tmp_path / "atlas")
    assert not (tmp_path / "atlas").exists()


def test_nothing_is_counted_twice_or_overwritten(sound, tmp_path):
    assert "both have distil, age, probe" in refusal("atlas", sound, sound, "--out", tmp_path)
    assert "finished study" in refusal("atlas", tmp_path, "--out", tmp_path)
    before = shutil.copy(sound / "calibration.csv", tmp_path)
    assert "already exists" in refusal("atlas", sound, "--out", tmp_path)
    assert [str(path) for path in tmp_path.iterdir()] == [before]
