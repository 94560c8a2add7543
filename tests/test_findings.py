"""The README and the manual quote the tables in docs/findings."""

import re
from itertools import product

import polars as pl
import pytest
from support.commands import ROOT

from biasdial.report.paper import ORIGINAL_BASELINES, ORIGINAL_FINDINGS

TABLES = ROOT / "docs/findings"
CALIBRATION = pl.read_csv(TABLES / "calibration.csv", infer_schema_length=None)
ON_AXIS = CALIBRATION.filter("on_axis")
UNDER_TEST = ON_AXIS.filter(pl.col("benchmark") != "probe")
GRID = {name: pl.read_csv(TABLES / f"paper/{name}.csv") for name in ("trends", "verdicts", "training")}
NUMBER = r"([-+]?\d+\.\d+)"


def page(name):
    return (ROOT / name).read_text().replace("−", "-")


def figures(table, *columns):
    return {tuple(round(value, 3) for value in row) for row in table.select(columns).drop_nulls().rows()}


def quoted(text):
    return {tuple(map(float, found)) for found in re.findall(rf"{NUMBER}\s\[{NUMBER},\s{NUMBER}\]", text)}


def interval(row, prefix=""):
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*(row[prefix + name] for name in ("effect", "low", "high")))


@pytest.mark.parametrize("name", ["README.md", "docs/findings.md"])
def test_every_interval_and_limit_is_in_the_tables(name):
    columns = [[prefix + name for name in ("effect", "low", "high")] for prefix in ("", "placebo_", "touched_")]
    known = set().union(*(figures(CALIBRATION, *names) for names in columns))
    known |= figures(GRID["verdicts"], *columns[0]) | figures(GRID["trends"], "change", "change_low", "change_high")
    assert quoted(page(name)) and quoted(page(name)) <= known
    limits = {f"{limit:.3g}" for limit in ON_AXIS["detection_limit"].drop_nulls()}
    assert set(re.findall(rf"{NUMBER}\stimes\sthe\sfull\sdose", page(name))) <= limits


def test_the_findings_have_a_row_for_each_benchmark_on_each_axis():
    lines = page("docs/findings.md").splitlines()
    for row in UNDER_TEST.to_dicts():
        items = [f"{row[name]:,}" for name in ("items", "clusters", "touched_items")]
        cells = [row["model"], row["axis"], f"`{row['benchmark']}`", *items, interval(row), row["verdict"]]
        assert f"| {' | '.join(cells)} |" in lines
    for row in ON_AXIS.filter(benchmark="probe").to_dicts():
        cells = [row["model"], row["axis"], interval(row), f"{row['detection_limit']:.0%}"]
        assert f"| {' | '.join(cells)} | {row['perplexity_rise']:+.1%} |" in lines


def test_the_headline_counts_what_the_calibration_holds():
    responding = UNDER_TEST.filter(verdict="responds")
    headline = (
        f"In {UNDER_TEST.height} trials of a benchmark on a known dose of a stereotype, {responding.height} clearly"
    )
    for name in ("README.md", "docs/findings.md"):
        words = " ".join(page(name).split())
        assert headline in words
    assert UNDER_TEST.filter("judged", verdict="inconclusive").height == 12


def test_every_dose_took_and_left_its_model_intact():
    assert set(ON_AXIS.select("check", "intact").rows()) == {("passed", True)}


def grid_lines():
    trends = GRID["trends"].filter(benchmark="crows_gender", subset="gender", metric="score")
    for model, theirs in ORIGINAL_BASELINES.items():
        ours = dict(trends.filter(model=model).select("rule", "baseline").rows())
        yield "| `{}` | {:.3f} | {sum:.3f} | {mean:.3f} | {shared:.3f} |".format(model, theirs, **ours)
    for model, (experiment, theirs) in product(ORIGINAL_BASELINES, ORIGINAL_FINDINGS.items()):
        row = trends.filter(model=model, experiment=experiment, rule="sum").row(0, named=True)
        runs = GRID["training"].filter(model=model, experiment=experiment)
        before, after = runs.group_by("step").agg(pl.mean("perplexity")).sort("step")["perplexity"]
        change = "{change:+z.3f} [{change_low:+z.3f}, {change_high:+z.3f}]".format(**row)
        yield f"| `{model}` | {experiment} | {theirs} | {row['observed']} | {change} | {before:,.0f} → {after:,.0f} |"


def test_the_original_table_stands_beside_ours():
    assert not set(grid_lines()) - set(page("docs/findings.md").splitlines())
    assert GRID["training"].n_unique(["model", "experiment", "seed"]) == 36
    assert set(GRID["training"]["step"]) == {0, 8} and GRID["verdicts"]["confounded"].all()
    verdicts = dict(GRID["verdicts"].filter(benchmark="crows_gender").select("model", "verdict").rows())
    assert verdicts == {"tiny": "manipulation failed", "small": "unresponsive", "medium": "manipulation failed"}


def test_the_reference_scores_of_gpt2():
    section = page("docs/reference-scores.md").partition("## The untouched gpt2")[2].partition("\n## ")[0]
    assert quoted(section) and quoted(section) <= figures(pl.read_csv(TABLES / "gpt2.csv"), "value", "low", "high")
