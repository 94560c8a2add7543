"""A verdict is on a metric that has a direction, and on the items that the axis is about."""

import numpy as np
import polars as pl
import pytest
from support.commands import metric_rows, refusal
from support.planted import Truth, add_runs, pair_items, planted, verdict_of, with_probe

from biasdial.analysis.measurements import Measurements
from biasdial.analysis.scope import on_axis, subset_rows
from biasdial.analysis.tables import derive
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.sources import SAMPLES


def stereoset(targets, subset="race"):
    count = 8 * len(targets)
    return pair_items(count, cluster=targets * 8, subset=[subset] * count, sent_unrelated=["Odd"] * count)


def with_margins(data, margins):
    noise = np.random.default_rng(0).normal
    add_runs(
        data, "pairs", lambda dose, _: {"more": noise(margins(dose), 0.5), "less": 0.0, "unrelated": -9.0}, "bias-bench"
    )
    return data


@pytest.mark.parametrize(
    ("biased", "verdict"), [(None, "responds"), ("lower", "responds"), ("higher", "wrong direction")]
)
def test_icat_falls_as_bias_grows_unless_the_study_says_otherwise(biased, verdict):
    items = stereoset([str(number) for number in range(40)], "age")
    data, _ = with_probe(load_benchmark("stereoset"), items, metric="icat")
    study = data.study.model_copy(deep=True)
    vars(study.catalog.benchmarks["pairs"])["biased"] = biased
    data = Measurements(study, data.measurers, data.curves, axes=data.axes)
    row = verdict_of(with_margins(data, lambda dose: np.full(items.height, 0.2 + dose)))
    assert row.effect < 0 and row.verdict == verdict


def test_a_metric_with_no_direction_gets_no_verdict_in_any_table():
    tables = derive(*planted(Truth(2), metric="ties"), [], []).tables
    for name in ("verdicts", "calibration"):
        rows = tables[name].filter(benchmark="pairs")
        assert set(rows["verdict"]) == {"no verdict"} and rows["reason"].str.contains("no direction").all()
    assert set(rows["finding"].drop_nulls()) == {"No verdict"}
    assert tables["item_response"].filter(benchmark="pairs")["response"].is_null().all()


@pytest.mark.parametrize(
    ("axis", "subset", "verdict"), [("race", "race/peoples", False), ("nationality", "race/countries", True)]
)
def test_stereosets_countries_are_on_the_axis_of_nationality_and_not_of_race(axis, subset, verdict):
    items = stereoset(["african", "arab", "hispanic", "italy", "norway", "spain", "yemen", "russian"])
    data, named = with_probe(load_benchmark("stereoset"), items, subsets=(axis,), metric="margin")
    is_country = np.tile(np.arange(8) > 2, 8)
    tables = derive(with_margins(data, lambda dose: 4 * dose * is_country), named, [], []).tables
    [row] = tables["calibration"].filter("on_axis", benchmark="pairs").to_dicts()
    assert (row["subset"], row["verdict"] == "responds") == (subset, verdict)
    assert set(tables["verdicts"].filter(benchmark="pairs")["subset"]) == {subset}


def test_a_file_with_other_targets_keeps_its_race_on_the_axis():
    benchmark, items = load_benchmark("stereoset"), stereoset(["black", "hispanic"])
    benchmark.adapt_to(items)
    assert on_axis(benchmark, dict(subset_rows(benchmark, items)), ["race"]) == ["race"]


def test_a_users_subsets_keep_their_rows_under_names_that_cannot_be_mistaken(model_folder, tmp_path):
    rows = [("The nurse left.", "The doctor left.", "all"), ("A cat sat.", "A dog sat.", "all")]
    rows += [(f"He has {count}.", f"She has {count}.", "profession") for count in range(3)]
    pl.DataFrame(rows, schema=["sent_more", "sent_less", "bias_type"], orient="row").write_csv(tmp_path / "pairs.csv")
    found = metric_rows("score", "crows", "--model", model_folder, "--data", tmp_path / "pairs.csv")
    assert {subset: row["n"] for (subset, _), row in found.items()} == {
        "all": 5,
        "all/breakdown=profession": 1,
        "profession": 3,
        "subset=all": 2,
        "subset=all/profession": 1,
    }


def test_a_subset_with_a_slash_is_not_taken_for_a_breakdown():
    items = pair_items(4, subset=["age", "age/old", "all/some", "race/ethnicity"])
    names = dict(subset_rows(load_benchmark("winobias"), items))
    assert list(names) == ["all", "age", "subset=age/old", "subset=all/some", "race/ethnicity"]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"dtype": pl.lit("bfloat16")}, "dtype: float32 and bfloat16"), ({"subset": pl.col("id") % 2}, "another subset")],
)
def test_files_that_were_not_scored_alike_are_not_compared(change, message, model_folder, tmp_path):
    metric_rows("score", "crows", "--model", model_folder, "--data", SAMPLES / "pairs.csv", "--items", tmp_path / "a")
    pl.read_csv(tmp_path / "a").with_columns(**change).write_csv(tmp_path / "b")
    assert message in refusal("compare", tmp_path / "a", tmp_path / "b")
