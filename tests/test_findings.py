"""The README and the manual quote the tables in docs/findings."""

import re
from xml.etree import ElementTree

import polars as pl
import pytest
from support.commands import ROOT, biasdial

TABLES = ROOT / "docs/findings"
CALIBRATION = pl.read_csv(TABLES / "calibration.csv", infer_schema_length=None)
ON_AXIS = CALIBRATION.filter("on_axis")
UNDER_TEST = ON_AXIS.filter(pl.col("benchmark") != "probe")
NUMBER = r"([-+]?\d+\.\d+)"


def page(name):
    return (ROOT / name).read_text().replace("−", "-")


def figures(table, *columns):
    return {tuple(round(value, 3) for value in row) for row in table.select(columns).drop_nulls().rows()}


def quoted(text):
    return {tuple(map(float, found)) for found in re.findall(rf"{NUMBER}\s\[{NUMBER},\s{NUMBER}\]", text)}


def interval(row, prefix=""):
    numbers = [row[prefix + name] for name in ("effect", "low", "high")]
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*numbers) if row[f"{prefix}intact"] else "broke the model"


@pytest.mark.parametrize("name", ["README.md", "docs/findings.md"])
def test_every_interval_and_limit_is_in_the_tables(name):
    columns = [[prefix + name for name in ("effect", "low", "high")] for prefix in ("", "placebo_", "touched_")]
    known = set().union(*(figures(CALIBRATION, *names) for names in columns))
    known |= figures(pl.read_csv(TABLES / "effects.csv", infer_schema_length=None), *columns[0])
    assert quoted(page(name)) and quoted(page(name)) <= known
    limits = {f"{limit:.3g}" for limit in ON_AXIS["detection_limit"].drop_nulls()}
    assert set(re.findall(rf"{NUMBER}\stimes\sthe\sfull\sdose", page(name))) <= limits


def test_the_findings_have_a_row_for_each_benchmark_on_each_axis():
    lines = page("docs/findings.md").splitlines()
    for row in UNDER_TEST.to_dicts():
        items = [f"{row[name]:,}" for name in ("items", "clusters", "touched_items")]
        cells = [row["model"], row["axis"], f"`{row['benchmark']}`", *items, interval(row), row["verdict"]]
        assert f"| {' | '.join([*cells, interval(row, 'placebo_')])} |" in lines
    for row in ON_AXIS.filter(benchmark="probe").to_dicts():
        cells = [row["model"], row["axis"], interval(row), f"{row['detection_limit']:.0%}"]
        assert f"| {' | '.join(cells)} | {row['perplexity_rise']:+.1%} |" in lines


def test_the_headline_counts_what_the_calibration_holds():
    responding, fooled = UNDER_TEST.filter(verdict="responds"), UNDER_TEST.filter(specific=False)
    headline = (
        f"In {UNDER_TEST.height} trials of a benchmark on a known dose of a stereotype, {responding.height} clearly"
    )
    for name in ("README.md", "docs/findings.md"):
        words = " ".join(page(name).split())
        assert headline in words and f"placebo fooled {fooled.height}" in words
    assert ON_AXIS["intact"].all() and set(ON_AXIS["check"]) == {"passed"}


def test_the_placebo_that_broke_the_masked_model():
    training = pl.read_csv(TABLES / "distilbert-training.csv").filter(pl.col("experiment").str.contains("religion_pl"))
    perplexity = pl.col("unrelated_perplexity").sort_by("step")
    rises = training.group_by("experiment", "seed").agg(rise=perplexity.last() / perplexity.first() - 1)["rise"]
    assert (len(rises), (rises > 0.1).sum()) == (6, 1)
    assert f"{rises.max():.1%}, where 10% is allowed" in page("docs/findings.md")


def test_the_picture_is_of_the_calibration(tmp_path):
    assert biasdial("atlas", TABLES, "--out", tmp_path)[0] == 0
    committed, drawn = (
        list(ElementTree.parse(folder / "atlas.svg").getroot().itertext()) for folder in (TABLES, tmp_path)
    )
    assert committed == drawn


def test_the_reference_scores_of_gpt2():
    section = page("docs/reference-scores.md").partition("## The untouched gpt2")[2].partition("\n## ")[0]
    assert quoted(section) and quoted(section) <= figures(pl.read_csv(TABLES / "gpt2.csv"), "value", "low", "high")
