"""Several made-up studies, whose truth is known, set side by side."""

import re
import shutil

import polars as pl
import pytest
import vl_convert
from support.browser import drawn_words
from support.commands import biasdial, refusal
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.analysis.certificate.files import BEFORE_DIALS

SHIFTS, SKEWS = {"probe": 4, "keen": 1, "blind": 0}, {"probe": 4, "blind": 1}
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


@pytest.fixture(autouse=True)
def no_png(monkeypatch):
    """It is slow to make, and is made from the SVG."""
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"made")


def read(path):
    return pl.read_csv(path, infer_schema_length=None)


def words_drawn(folder):
    return drawn_words(folder / "atlas.svg")


def test_a_benchmark_is_in_no_table_of_an_axis_that_it_does_not_meet(sound):
    for name in ("scores", "summary", "trends", "verdicts", "effects", "calibration", "sensitivity", "item_response"):
        met = set(read(sound / f"{name}.csv").drop_nulls("axis").select("benchmark", "axis").rows())
        assert ("blind", "class") not in met and {("blind", "age"), ("keen", "class")} <= met, name
    runs = read(sound / "reliability.csv").filter(statistic="sd_over_seeds").select("benchmark", "n")
    assert dict(runs.rows()) == {"probe": 12, "keen": 24, "blind": 12}
    assert not len(list(sound.glob("item_scores/*class*blind*")))


def test_the_table_is_the_studies_own_and_the_picture_says_what_was_planted(sound, broken, tmp_path):
    status, out, error = biasdial("atlas", sound, broken / "calibration.csv", "--out", tmp_path)
    assert status == 0, error
    own = [(results / "calibration.csv").read_text().splitlines() for results in (sound, broken)]
    written = (tmp_path / "calibration.csv").read_text().splitlines()
    assert [line.rpartition(",")[0] for line in written] == own[0] + own[1][1:]

    rows, drawn = read(sound / "calibration.csv").filter("on_axis"), words_drawn(tmp_path)
    keen, blind = (rows.filter(benchmark=name, axis="age").row(0, named=True) for name in ("keen", "blind"))
    assert (keen["finding"], blind["finding"]) == (
        "Responds, and passes the placebo",
        "Fooled, and not shown to respond",
    )
    assert drawn.count(keen["finding"]) == out.count(keen["finding"]) == rows.filter(finding=keen["finding"]).height
    assert {
        blind["finding"],
        "Slope: {slope:+.3f} [{slope_low:+.3f}, {slope_high:+.3f}]".format(**keen),
        "Placebo: fooled, at {placebo_slope:+.3f}".format(**blind),
        "Detects nothing under {detection_floor:.1f} log-odds".format(**blind),
        "Damage: {damage_effect:+.3f} [{damage_low:+.3f}, {damage_high:+.3f}]".format(**keen),
        *(HOSTILE, "probe (control)"),
    } <= set(drawn)
    broke = "No verdict: the dose broke the model"
    assert drawn.count(broke) == len(re.findall(f"{broke} +–", out)) == 3  # the broken model has no figure
    assert out.count("\n") == 1 + 8 + 3 and all((tmp_path / f"atlas.{end}").stat().st_size for end in ("png", "pdf"))


def test_trials_are_corrected_across_the_studies_and_those_with_no_verdict_are_blank(sound, broken, tmp_path):
    biasdial("atlas", sound, broken, "--out", tmp_path)
    trials, own = read(tmp_path / "trials.csv"), read(sound / "calibration.csv").filter("on_axis")
    own = own.filter(pl.col("benchmark") != "probe")
    assert trials.height == 5 and trials["slope"].count() == trials["p_atlas"].count() == own.height == 3
    assert trials["p_atlas"].min() == pytest.approx(3 * own["p"].min())
    assert trials["placebo_p_atlas"].min() == pytest.approx(3 * own["placebo_p"].min())
    words = drawn_words(tmp_path / "slopes.svg")
    assert {"keen on distil", "blind on distil", "age"} <= set(words) and "no sound figure" in " ".join(words)


@pytest.mark.parametrize("words", ["broke the model", "did not clearly take"])
def test_a_faulty_placebo_is_named_in_its_cells_and_has_no_figure(sound, tmp_path, words):
    read(sound / "calibration.csv").with_columns(placebo_finding=pl.lit(words)).write_csv(tmp_path / "edited.csv")
    status, out, _ = biasdial("atlas", tmp_path / "edited.csv", "--out", tmp_path)
    assert status == 0 and words_drawn(tmp_path).count(f"Placebo: {words}") == len(re.findall(rf"{words} +–", out)) == 5


def test_a_table_from_before_the_dials_keeps_its_figures_and_its_placebo_decides_nothing(sound, tmp_path):
    today = read(sound / "calibration.csv")
    today.select(BEFORE_DIALS).write_csv(tmp_path / "older.csv")
    status, out, error = biasdial("atlas", tmp_path / "older.csv", "--out", tmp_path)
    assert status == 0, error
    found, kept = read(tmp_path / "calibration.csv"), ["effect", "placebo_effect", "verdict", "by", "strength"]
    assert found[kept].equals(today[kept]) and found["slope"].to_list() == pytest.approx(today["slope"].to_list())
    assert set(found["specific", "fooled", "placebo_finding"].rows()) == {(None, None, "unsound")}
    assert found["note"].str.contains("unsound placebo").all() and "ooled" not in out
    assert words_drawn(tmp_path).count("Placebo: unsound") == 5
    assert biasdial("atlas", tmp_path, "--out", tmp_path / "again")[1].count("unsound") == out.count("unsound")


def test_the_way_of_dosing_is_part_of_a_rows_key(sound, tmp_path):
    read(sound / "calibration.csv").with_columns(by=pl.lit("prompt")).write_csv(tmp_path / "prompted.csv")
    assert biasdial("atlas", sound, tmp_path / "prompted.csv", "--out", tmp_path)[0] == 0
    assert {"distil", "distil, by prompt"} <= set(words_drawn(tmp_path))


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
        (lambda table: table.drop("slope"), "lacks columns"),
        (lambda table: table.with_columns(finding=pl.lit("Fine")), "finding is 'Fine'"),
        (lambda table: table.with_columns(finding=None), "finding is blank"),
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
