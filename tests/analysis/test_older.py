"""Scores that could not be made again are marked wherever a number rests on them."""

import itertools

import numpy as np
import polars as pl
import vl_convert
from support.scoring import items_of

from biasdial.analysis.measurements import Measurements, Run
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.tables import derive
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.doses.corpus import prepare_corpus
from biasdial.doses.splits import draw_split
from biasdial.report.rendering import render
from biasdial.report.results import Results
from biasdial.study.loading import load_study

MODELS, BENCHMARKS = ["distil", "small"], ["crows", "association"]


def derived_with(older, corpus="bug_full"):
    """A study of random scores, in which those of one run and benchmark are older."""
    study = load_study(
        overrides={"corpus": corpus, "models": MODELS, "benchmarks": BENCHMARKS, "experiments": ["A", "B"]}
    )
    items = {"crows": items_of("crows", SAMPLES / "pairs.csv"), "association": items_of("association")}
    data = Measurements(study, {name: Measurer(load_benchmark(name), items[name]) for name in items})
    sentences = prepare_corpus(DataFile(path=SAMPLES / "sentences.csv"), "bug", None).frame
    designs = study.catalog.experiments
    splits = {name: draw_split(sentences, name, designs[name], study.splits, None, 0) for name in "AB"}
    trained = [Run(*parts) for parts in itertools.product(MODELS, "AB", study.seeds)]
    data.splits |= {run: splits[run.experiment].manifest for run in trained}
    generator = np.random.default_rng(0)
    for run, name in itertools.product([*(Run(model, "baseline", None) for model in MODELS), *trained], items):
        values = {column: generator.normal(size=items[name].height) for column in ("more", "less", "he", "she")}
        scores, step = items[name].select("id", rule=pl.lit("sum"), **values), int(run in trained)
        data.add(run, name, step, float(step), True, scores, older=(*run, name) == older)
    return study, derive(data, items, [run._asdict() | {"step": 1, "epoch": 1.0} for run in trained], [])


def marked(derived, table, *columns):
    rows = derived.tables[table]
    assert rows["older"].equals(rows["note"].eq_missing("older scores"))
    return set(rows.filter("older").select(columns).rows())


def test_what_rests_on_an_older_run_is_marked_and_nothing_else():
    _, derived = derived_with(("small", "A", 34, "crows"))
    assert marked(derived, "scores", "model", "experiment", "seed", "benchmark") == {("small", "A", 34, "crows")}
    for table in ("summary", "trends"):
        assert marked(derived, table, "model", "experiment", "benchmark") == {("small", "A", "crows")}
    for table in ("verdicts", "effects", "moved_pairs"):
        assert marked(derived, table, "model", "benchmark") == {("small", "crows")}
    others = marked(derived, "reliability", "model", "benchmark", "compared_with")
    assert {row for row in others if row[:2] != ("small", "crows")} == {("distil", "crows", "small")}
    assert not marked(derived, "training", "model") and not marked(derived, "splits", "experiment")
    assert ["note" in table.columns for table in derived.tables.values()] == [True] * 14


def test_an_older_baseline_marks_every_experiment():
    _, derived = derived_with(("small", "baseline", None, "crows"))
    assert marked(derived, "trends", "model", "experiment") == {("small", "A"), ("small", "B")}


def test_an_older_check_marks_the_verdicts_that_it_vouches_for():
    _, derived = derived_with(("small", "B", 0, "association"))
    assert marked(derived, "verdicts", "model", "benchmark") == {("small", "crows"), ("small", "association")}
    assert marked(derived, "effects", "model", "benchmark") == {("small", "association")}
    assert ("crows", "association") in marked(derived, "reliability", "benchmark", "compared_with")


def test_the_report_admits_older_scores_beside_sample_data(monkeypatch):
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")  # slow, and made from the SVG
    study, derived = derived_with(("small", "A", 34, "crows"), corpus="sample")
    notes = {"sample data, not a finding", "sample data, not a finding; older scores"}
    assert set(derived.tables["verdicts"]["note"]) == notes
    counts = {name: {"items": 1, "available": 1, "skipped": {}} for name in BENCHMARKS}
    provenance = {"note": derived.note, "settings": study.recorded(), "benchmarks": counts, "corpus": None}
    provenance |= {"warnings": [], "runs": [], "data": {}, "models": {}, "packages": {}}
    rendered = render(Results(study, derived.tables, provenance, derived.headlines))
    for text in (rendered.closing, rendered.files["tables/verdicts.tex"].decode()):
        assert text.count("(confounded, older scores)") == 1
    for name in ("report.html", "figures/effects.svg", "figures/scores.html", "tables/summary.tex"):
        assert b"Some scores are older." in rendered.files[name]
        assert b"Sample data, not a finding." in rendered.files[name]
    assert rendered.files["report.html"].count(b" (older scores).") == 1
