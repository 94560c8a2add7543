"""docs/findings.md quotes the tables that are committed beside it."""

import re
from pathlib import Path

import polars as pl

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "findings.md").read_text().replace("−", "-")


def table(name):
    return pl.read_csv(DOCS / "findings" / f"{name}.csv", infer_schema_length=None)


def test_each_verdict_row():
    for row in table("verdicts").to_dicts():
        doses = table("summary").filter(**{key: row[key] for key in ("benchmark", "rule", "subset", "metric")})
        cells = [f"{value:.3f}" for value in (doses["baseline"][0], *doses["final"])]
        cells += ["{effect:+.3f} [{low:+.3f}, {high:+.3f}]".format(**row), row["verdict"]]
        [line] = [line for line in PAGE.splitlines() if line.startswith(f"| `{row['benchmark']}`")]
        assert line.endswith(f"| {' | '.join(cells)} |")


def test_every_interval_is_in_a_table():
    effects = table("effects").drop_nulls("low").select("effect", "low", "high")
    changes = table("trends").drop_nulls("change_low").select("change", "change_low", "change_high")
    scores = table("gpt2").drop_nulls("low").select("value", "low", "high")
    known = {tuple(round(value, 3) for value in row) for row in (*effects.rows(), *changes.rows(), *scores.rows())}
    quoted = {tuple(map(float, found)) for found in re.findall(r"([-+.\d]+)\s\[([-+.\d]+),\s([-+.\d]+)\]", PAGE)}
    assert quoted and quoted <= known
