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
WAYS = pl.read_csv(TABLES / "sensitivity.csv", infer_schema_length=None).filter("on_axis", "measures_bias")
GRID = {name: pl.read_csv(TABLES / f"paper/{name}.csv") for name in ("trends", "verdicts", "training")}
SLOPE = ("slope", "slope_low", "slope_high")
NUMBER = r"([-+]?\d+\.\d+)"


def page(name):
    return (ROOT / name).read_text().replace("−", "-")


def figures(table, *columns):
    return {tuple(round(value, 3) for value in row) for row in table.select(columns).drop_nulls().rows()}


def quoted(text):
    return {tuple(map(float, found)) for found in re.findall(rf"{NUMBER}\s\[{NUMBER},\s{NUMBER}\]", text)}


def interval(row, prefix=""):
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*(row[prefix + name] for name in SLOPE))


@pytest.mark.parametrize("name", ["README.md", "docs/findings.md"])
def test_every_interval_is_in_the_tables(name):
    known = figures(WAYS, *SLOPE) | figures(WAYS, *(f"placebo_{column}" for column in SLOPE))
    known |= figures(GRID["verdicts"], "effect", "low", "high")
    known |= figures(GRID["trends"], "change", "change_low", "change_high")
    assert quoted(page(name)) and quoted(page(name)) <= known


def test_the_findings_have_a_row_for_each_way_of_scoring():
    fooled = {True: "yes", False: "no", None: "cannot tell"}
    rows = WAYS.filter(pl.col("benchmark") != "probe").to_dicts()
    assert len(rows) == 8
    for row in rows:
        cells = [
            *(f"`{row[name]}`" for name in ("benchmark", "rule", "metric")),
            interval(row),
            interval(row, "placebo_"),
        ]
        cells += ["yes" if row["responds"] else "not shown", fooled[row["fooled"]]]
        assert f"| {' | '.join(cells)} |" in page("docs/findings.md").splitlines()


def test_the_advice_is_the_certificates():
    crows = ON_AXIS.filter(benchmark="crows").row(0, named=True)
    assert (crows["fooled"], crows["best_rule"], crows["best_metric"]) == (True, "shared", "margin")
    assert f"by {crows['detection_limit_probe']:.1f} log-odds before" in " ".join(page("docs/findings.md").split())
    assert set(ON_AXIS.select("check", "intact", "reaches_free_text").rows()) == {("passed", True, True)}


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
