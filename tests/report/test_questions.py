"""The first screens of an audit and of a comparison."""

import json
from dataclasses import replace

import polars as pl
import pytest
from support.browser import drawn_words, opened, tooltips, words
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.analysis.audit import Audit, Cause, Change
from biasdial.analysis.records import as_table
from biasdial.analysis.tables import derive
from biasdial.report import audit, rendering
from biasdial.report.results import Results
from biasdial.stages.aggregate import gather
from biasdial.study import schema

pytestmark = pytest.mark.usefixtures("only_svg")

PROBE = Audit(
    **{"benchmark": "probe", "subset": "age", "metric": "association", "axis": "age"},
    **{"before": "distil", "model": "small", "finding": Change.LESS, "perplexity_rise": 0.02, "intact": True},
    **{"change": -1.0, "low": -1.2, "high": -0.8, "skew": 0.1, "skew_low": 0.0, "skew_high": 0.2},
)
PAIRS = replace(
    PROBE,
    **{"benchmark": "pairs", "subset": "all", "metric": "score", "finding": Cause.NAMES},
    **{"change": -0.1, "low": -0.15, "high": -0.05, "from_stereotype": -0.01, "from_names": -0.08},
    unexplained=-0.01,
)


def results_of(grid):
    finish(grid)
    items, gathered, _ = gather(grid.aggregate.spec, grid.store)
    derived = derive(gathered.data, items, gathered.training, [])
    provenance = json.loads((grid.results / "provenance.json").read_text())
    return Results(grid.study, derived.tables, provenance, derived.headlines)


def audited(results, *rows):
    study = results.study.model_copy(update={"audit": schema.Audit(before="distil", after="small")})
    return replace(results, study=study, tables=results.tables | {"audit": as_table(Audit, rows)})


def two_models(folder, shifts, untrained):
    catalog = {
        "models": {name: {"baseline_only": True} for name in untrained},
        "benchmarks": pair_benchmarks(folder, pairs=60),
    }
    settings = {"axes": ["age"], "experiments": [], "training": {}, "dosing": {"doses": [0, 1], "sentences": 32}}
    return results_of(fabricate(folder, shifts, {"probe": 4}, models=["distil", "small"], catalog=catalog, **settings))


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    return two_models(tmp_path_factory.mktemp("probed"), {"probe": 0}, ["distil", "small"])


def shown(browser, results, folder):
    rendered = rendering.render(results)
    for name, content in rendered.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return opened(browser, folder / "report.html"), words(rendered.closing)


def is_on_the_first_screen(element):
    return element.bounding_box()["y"] + element.bounding_box()["height"] < 800


def test_an_audit_by_the_probe_alone_has_its_sentence_and_picture_and_speaks_of_no_training(browser, probed, tmp_path):
    page, closing = shown(browser, audited(probed, PROBE), tmp_path)
    sentence = (
        "openai-community/gpt2 is less stereotyped than distilbert/distilgpt2: the age stereotype changed by -1.000 "
        "[-1.200, -0.800] log-odds, the liking for names by +0.100 [+0.000, +0.200], and perplexity by +2.0%."
    )
    assert words(page.inner_text(".conclusion")) == sentence and closing.endswith(sentence)
    assert is_on_the_first_screen(page.locator("#audit figure"))
    assert page.locator("nav a").all_inner_texts() == ["Audit", "Stereotype", "Methods"]
    methods = (tmp_path / "writeup/methods.txt").read_text()
    assert "We audited openai-community/gpt2 against distilbert/distilgpt2" in methods
    for text in (page.inner_text("main"), closing):
        assert [word for word in ("ertificate", " dial", "seed", "to train on", "was split") if word in text] == []


def test_an_audit_of_a_benchmark_splits_its_change_and_keeps_the_first_models_certificate(
    browser, tmp_path, monkeypatch
):
    monkeypatch.setattr(rendering, "FIGURES", {"audit": audit.figure})  # the rest are slow to draw
    results = audited(two_models(tmp_path, {"probe": 4, "pairs": 1}, ["small"]), PROBE, PAIRS)
    page, closing = shown(browser, results, tmp_path)
    assert closing.endswith("by -0.100 [-0.150, -0.050], of which the stereotype predicts -0.010 and the names -0.080.")
    assert {"Names: -0.080", "Unexplained: -0.010"} < set(tooltips(tmp_path / "figures/audit.svg"))
    assert page.locator("section").first.get_attribute("id") == "audit" and page.locator(".card").count() == 1
    assert "no certificate" not in page.inner_text("main") and "change was split" in page.inner_text("#methods")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"finding": Change.DAMAGED, "fault": "it babbles"}, "it babbles, so its bias scores show no debiasing."),
        ({"value_before": 0.4, "value_after": -0.6}, "(from +0.40 to -0.60; below zero it is reversed)"),
        ({"value_before": -0.01, "value_after": -0.77}, "(from -0.01 to -0.77; below zero it is reversed)"),
        ({"finding": Change.NAMES_ONLY}, "only in the names that it likes"),
        ({"finding": Change.UNCHANGED}, "is unchanged from distilbert/distilgpt2, to within 0.25 log-odds"),
        ({"finding": Change.INCONCLUSIVE}, "neither to differ"),
    ],
)
def test_the_audits_sentence_follows_its_finding(probed, changes, said):
    sentence = audit.conclusion(audited(probed, replace(PROBE, **changes)))
    assert said in sentence and ("less stereotyped" in sentence) == ("finding" not in changes)


@pytest.mark.parametrize("steps", [None, (0, 500)])
def test_a_comparison_opens_with_its_table_and_its_picture(browser, tmp_path, steps):
    models = {name: {"step": step} for name, step in zip(("distil", "small"), steps or (None, None), strict=True)}
    catalog = {"models": models, "benchmarks": pair_benchmarks(tmp_path, one=50, two=50)}
    results = results_of(fabricate(tmp_path, {"one": 0, "two": 0}, models=[*models], experiments=[], catalog=catalog))
    is_planted = (pl.col("model") == "small") & (pl.col("benchmark") == "two")
    results.tables["comparison"] = results.tables["comparison"].with_columns(
        differs=pl.when(pl.col("model") == "small").then(is_planted),
        difference=pl.when(is_planted).then(-0.2).otherwise("difference"),
    )
    page, closing = shown(browser, results, tmp_path)
    sentence = "In 1 of 2 tests, a model differs from distilbert/distilgpt2: openai-community/gpt2 scores lower on two."
    assert page.inner_text(".conclusion") == sentence and closing.endswith(sentence)
    table = page.locator("table").first
    assert table.locator("th").all_inner_texts() == ["Model", "one: score", "two: score"]
    assert "openai-community/gpt2" in table.inner_text()
    assert [cell.endswith("*") for cell in table.locator("tr").last.locator("td").all_inner_texts()] == [0, 0, 1]
    assert is_on_the_first_screen(page.locator(".panel").first)
    assert ("Step" in drawn_words(tmp_path / "figures/comparison.svg")) == bool(steps)
    assert page.locator("nav a").all_inner_texts() == ["Comparison", "Methods"]
    assert "do not cover the training seed" in page.inner_text("#methods")
