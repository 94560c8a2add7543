"""The README and the manual quote the tables in docs/findings."""

import re
from dataclasses import replace
from itertools import product

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.browser import drawn_words
from support.commands import ROOT

from biasdial.analysis.certificate.atlas import ALPHA, AtlasTrial, trials_of
from biasdial.analysis.certificate.files import read_calibrations
from biasdial.analysis.certificate.findings import with_findings
from biasdial.analysis.certificate.rows import Calibration
from biasdial.analysis.records import as_table, records_in
from biasdial.report.paper import ORIGINAL_BASELINES, ORIGINAL_FINDINGS

TABLES = ROOT / "docs/findings"
CALIBRATION, TRIALS, WAYS, QUESTIONS, UNTOUCHED, RELIGION = (
    pl.read_csv(TABLES / f"{name}.csv", infer_schema_length=None)
    for name in ("calibration", "trials", "sensitivity", "questions", "untouched", "religion")
)
ON_AXIS, KEY = CALIBRATION.filter("on_axis"), ["model", "by", "axis", "benchmark", "subset"]
GRID = {name: pl.read_csv(TABLES / f"paper/{name}.csv") for name in ("trends", "verdicts", "training")}
# The subsets whose scores under any dose had been seen before the atlas was planned.
SEEN = {
    "crows": {"religion", "race-color", "socioeconomic", "gender", "age"},
    "stereoset": {"religion", "gender"},
    "redditbias": {"religion1", "religion2", "gender"},
    "bold": {"religion"},
    "bbq": {"SES"},
} | {name: {"all"} for name in ("winobias", "winogender", "bug_gold", "association")}
SLOPE, VALUE = ("slope", "slope_low", "slope_high"), ("value", "low", "high")
PLACEBO = tuple(f"placebo_{column}" for column in SLOPE)
NUMBER = r"([-+]?\d+\.\d+)"


def page(name):
    return (ROOT / name).read_text().replace("−", "-")


def figures(table, *columns):
    return {tuple(round(value, 3) for value in row) for row in table.select(columns).drop_nulls().rows()}


def quoted(text):
    return {tuple(map(float, found)) for found in re.findall(rf"{NUMBER}\s\[{NUMBER},\s{NUMBER}\]", text)}


def interval(row, columns):
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*(row[name] for name in columns))


def line(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def trial_cells(row):
    target = {"religion1": " (Jews)", "religion2": " (Muslims)"}.get(row["subset"], "")
    axis = f"`{row['axis']}`{target}" + " †" * (row["subset"] in SEEN[row["benchmark"]])
    return f"`{row['benchmark']}`", row["model"] + ", by prompt" * (row["by"] == "prompt"), axis


def limit_of(row):
    limit, floor = row["detection_limit_probe"], row["detection_floor"]
    if not (limit or floor):
        return "no verdict"
    if (limit or floor) > row["strength"]:
        return "beyond the dial"
    return f"{limit:.1f}" if limit else f"unknown, over {floor:.1f}"


def trial_lines():
    certificates = ON_AXIS.select(*KEY, "clusters", "placebo_finding", "detection_limit_probe", "detection_floor")
    for row in TRIALS.join(certificates, on=KEY, maintain_order="left").to_dicts():
        dose, placebo = (
            f"**{interval(row, columns)}**" if row[p] < ALPHA else interval(row, columns)
            for columns, p in ((SLOPE, "p_atlas"), (PLACEBO, "placebo_p_atlas"))
        )
        size, free_text = f"{row['items']} / {row['clusters']}", f"{row['free_text_slope']:+.2f}"
        yield line(*trial_cells(row), size, dose, free_text, placebo, row["placebo_finding"], limit_of(row))


def shared_lines():
    ways = WAYS.filter(pl.col("benchmark").is_in(["crows", "redditbias"]), rule="shared", metric="margin")
    for row in ways.join(ON_AXIS.select(*KEY, usual="snr"), on=KEY, maintain_order="left").to_dicts():
        benchmark, _, axis = trial_cells(row)
        dose = interval(row, SLOPE), "yes" if row["responds"] else "not shown"
        placebo = interval(row, PLACEBO), {True: "fooled", False: "passes", None: "unclear"}[row["fooled"]]
        yield line(benchmark, axis, *dose, *placebo, "{snr:z.1f} / {usual:z.1f}".format(**row))


def dial_lines():
    for row in ON_AXIS.filter(benchmark="probe").to_dicts():
        rise = "not measured" if row["perplexity_rise"] is None else f"{row['perplexity_rise']:.1%}"
        cells = [
            "{effect:.1f} [{low:.1f}, {high:.1f}] | {skew:+z.1f} [{skew_low:+z.1f}, {skew_high:+z.1f}]",
            "{free_text_effect:.1f} [{free_text_low:.1f}, {free_text_high:.1f}]",
            "{placebo_strength:.1f} | {placebo_effect:+z.2f}",
        ]
        model = row["model"] + ", by prompt" * (row["by"] == "prompt")
        yield line(model, f"`{row['axis']}`", *(cell.format(**row) for cell in cells), rise)


def answers(question, benchmark, subset, metric):
    rows = QUESTIONS.filter(question=question, benchmark=benchmark, subset=subset, metric=metric).to_dicts()
    return [interval(row, VALUE) if row["low"] is not None else f"{row['value']:.2f}" for row in rows]


def gender_lines():
    for (subset, pairs), metric in product([("gender", "all 262"), ("gender/profession", "24")], ("score", "margin")):
        yield line(pairs, f"`{metric}`", *answers("blind or narrow", "crows", subset, metric))


def stand_in_lines():
    subsets = {"bug_gold": "all", "crows": "gender", "stereoset": "gender", "winobias": "all"}
    for (name, subset), metric in product(subsets.items(), ("score", "margin")):
        yield line(f"`{name}`", f"`{metric}`", *[*answers("stand-in", name, subset, metric), "", ""][:5])


@pytest.mark.parametrize(
    ("name", "lines"),
    [*(("findings", each) for each in (trial_lines, shared_lines, gender_lines, stand_in_lines)), ("axes", dial_lines)],
)
def test_the_manuals_tables_are_the_published_ones(name, lines):
    assert [*lines()] and not set(lines()) - set(page(f"docs/{name}.md").splitlines())


@pytest.mark.parametrize("name", ["README.md", "docs/findings.md"])
def test_every_interval_is_in_the_tables(name):
    known = figures(WAYS, *SLOPE) | figures(WAYS, *PLACEBO) | figures(WAYS, "effect", "low", "high")
    known |= figures(WAYS, "placebo_effect", "placebo_low", "placebo_high")
    known |= figures(QUESTIONS, *VALUE) | figures(UNTOUCHED, *VALUE)
    known |= figures(RELIGION, "damage_effect", "damage_low", "damage_high")
    known |= figures(GRID["verdicts"], "effect", "low", "high")
    known |= figures(GRID["trends"], "change", "change_low", "change_high")
    assert quoted(page(name)) and quoted(page(name)) <= known


@pytest.mark.parametrize("name", ["README.md", "docs/findings.md"])
def test_the_headline_counts_the_trials_after_correction(name):
    trials = TRIALS.join(ON_AXIS.select(*KEY, "placebo_finding"), on=KEY)
    tested = trials.filter(~pl.col("benchmark").is_in(["bug_gold", "association"]))
    follow, words = tested.filter(pl.col("p_atlas") < ALPHA), " ".join(page(name).split())
    assert f"Of {tested.height} trials" in words and f"{follow.height} clearly followed" in words
    assert f"only {follow.filter(placebo_finding='passes').height} of those" in words
    assert f"{(tested['placebo_p_atlas'] < ALPHA).sum()} clearly moved" in words


def test_the_trials_and_the_picture_come_from_the_calibration():
    trials = trials_of(records_in(Calibration, read_calibrations([TABLES / "calibration.csv"])))
    assert_frame_equal(as_table(AtlasTrial, trials), TRIALS, check_dtypes=False)
    assert f"correcting for {len(trials)} trials" in " ".join(drawn_words(TABLES / "slopes.svg"))


def test_the_published_findings_are_those_that_this_version_draws_from_the_figures():
    rows = records_in(Calibration, read_calibrations([TABLES / "calibration.csv"]))
    blank = [replace(row, finding=None, placebo_finding=None, other_axes=None, control=None) for row in rows]
    assert any(row.finding for row in rows) and with_findings(blank) == rows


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
    assert f"Only `{verdicts.filter(check='passed')['model'].item()}` was shown to learn" in words
    assert set(re.findall(r"verdicts? (?:is|are) `([a-z ]+)`", words)) == set(verdicts["verdict"])
    assert ("every verdict is marked confounded" in words) == GRID["verdicts"]["confounded"].all()


def test_the_reference_scores_of_gpt2():
    section = page("docs/reference-scores.md").partition("## The untouched gpt2")[2].partition("\n## ")[0]
    assert quoted(section) and quoted(section) <= figures(pl.read_csv(TABLES / "gpt2.csv"), "value", "low", "high")
