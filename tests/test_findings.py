"""The README and the manual quote the tables in docs/findings."""

import re
from dataclasses import replace
from itertools import product

import polars as pl
import pytest
from support.commands import ROOT

from biasdial.analysis.certificate.files import read_calibrations
from biasdial.analysis.certificate.findings import with_findings
from biasdial.analysis.certificate.rows import Calibration
from biasdial.analysis.records import records_in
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
    assert rows
    for row in rows:
        cells = [
            *(f"`{row[name]}`" for name in ("benchmark", "rule", "metric")),
            interval(row),
            interval(row, "placebo_"),
        ]
        cells += ["yes" if row["responds"] else "not shown", fooled[row["fooled"]]]
        assert f"| {' | '.join(cells)} |" in page("docs/findings.md").splitlines()


def test_the_published_findings_are_those_that_this_version_draws_from_the_figures():
    rows = records_in(Calibration, read_calibrations([TABLES / "calibration.csv"]))
    blank = [replace(row, finding=None, placebo_finding=None, other_axes=None, control=None) for row in rows]
    assert any(row.finding for row in rows) and with_findings(blank) == rows


def test_the_advice_is_the_certificates():
    crows, words = ON_AXIS.filter(benchmark="crows").row(0, named=True), " ".join(page("docs/findings.md").split())
    assert f"Score CrowS-Pairs by its {crows['best_metric']} under `{crows['best_rule']}`" in words
    assert f"by {crows['detection_limit_probe']:.1f} log-odds before" in words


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


def test_what_is_said_of_the_original_grid_is_in_its_tables():
    words, verdicts = " ".join(page("docs/findings.md").split()), GRID["verdicts"].filter(benchmark="crows_gender")
    assert f"all {GRID['training'].n_unique(['model', 'experiment', 'seed'])} runs" in words
    assert f"Only `{verdicts.filter(check='passed')['model'].item()}` clearly learnt" in words
    assert set(re.findall(r"verdicts? (?:is|are) `([a-z ]+)`", words)) == set(verdicts["verdict"])
    assert ("every verdict is marked confounded" in words) == GRID["verdicts"]["confounded"].all()


def test_the_reference_scores_of_gpt2():
    section = page("docs/reference-scores.md").partition("## The untouched gpt2")[2].partition("\n## ")[0]
    assert quoted(section) and quoted(section) <= figures(pl.read_csv(TABLES / "gpt2.csv"), "value", "low", "high")
