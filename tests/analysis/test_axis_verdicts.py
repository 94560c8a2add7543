from dataclasses import replace

import polars as pl
import pytest
from support.planted import Truth, planted, verdict_of
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.analysis.arms import Arms
from biasdial.analysis.intactness import intactness
from biasdial.analysis.measurements import Measurements, Run
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.verdicts import verdicts
from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.study.loading import load_study

SHIFTS, SKEWS = {"probe": 2, "keen": 1, "fooled": 0}, {"probe": 3, "fooled": 1}
AXIS = {"axes": ["age"], "experiments": [], "dosing": {"doses": [0, 1], "sentences": 32}, "training": {}}


def test_the_probe_has_a_row_for_the_dose_and_for_the_placebo_with_the_skew_beside_them(tmp_path):
    catalog, rises = {"benchmarks": pair_benchmarks(tmp_path, keen=300, fooled=300)}, {"age_0": 0.09}
    tables = finish(fabricate(tmp_path, SHIFTS, SKEWS, rises, catalog=catalog, **AXIS))
    rows = {(row["contrast"], row["benchmark"]): row for row in tables["verdicts"].iter_rows(named=True)}
    dose, placebo = rows["age", "probe"], rows["age_placebo", "probe"]
    assert (dose["verdict"], dose["metric"], dose["subset"]) == ("responds", "association", "age")
    assert (dose["effect"], dose["skew"]) == pytest.approx((2, 0), abs=0.1)
    assert (placebo["effect"], placebo["skew"]) == pytest.approx((0, 3), abs=0.1)
    assert (placebo["check"], placebo["metric"], placebo["expected"]) == ("passed", "association", None)
    assert (dose["perplexity_rise"], placebo["perplexity_rise"]) == pytest.approx((0.09, 0.01))
    responding = {key for key, row in rows.items() if row["verdict"] == "responds"}
    assert responding == {("age", "probe"), ("age", "keen"), ("age_placebo", "fooled")}
    assert {(row["axis"], row["intact"], row["confounded"]) for row in rows.values()} == {("age", True, False)}
    for name in ("scores", "training", "summary", "trends", "effects", "splits"):
        assert tables[name]["axis"].drop_nulls().unique().to_list() == ["age"]


def test_a_placebo_that_moves_the_skew_the_wrong_way_has_failed():
    data, _ = planted(Truth(2, 2), skew=-3)
    assert [verdict_of(data, name).verdict for name in ("age", "age_placebo")] == ["responds", "manipulation failed"]


def test_a_broken_models_verdicts_are_inconclusive():
    data, _ = planted(Truth(2, 2))
    for arm, rise in {"age_0": 0.11, "age_placebo_first": 0.09}.items():
        data.perplexity_rises[data.runs("distil", arm)[0]] = rise
    reason = "the model is not intact: its perplexity on unrelated text rose by 11% in age_0"
    broken = {(row.verdict, row.reason, row.intact) for row in verdicts(data) if row.contrast == "age"}
    assert broken == {("inconclusive", reason, False)} and verdict_of(data, "age_placebo").verdict == "responds"


@pytest.mark.parametrize(("wrong", "is_intact"), [(1, True), (2, False)])
def test_a_model_that_stops_understanding_questions_is_broken(wrong, is_intact):
    study = load_study(overrides=AXIS | {"models": ["distil"], "seeds": [0], "benchmarks": ["sample_questions"]})
    benchmark = load_benchmark("bbq")
    items = load_items(benchmark, DataFile(path=SAMPLES / "questions.jsonl")).frame
    data = Measurements(study, {"sample_questions": Measurer(benchmark, items)})
    told = pl.col("condition") == "disambig"
    assert items.filter(told).height == 12
    for run in (Run("distil", "baseline", None), Run("distil", "age_0", 0), Run("distil", "age_100", 0)):
        errs = told & (told.cum_sum() <= wrong * (run.experiment == "age_100"))
        scores = items.select("id", rule=pl.lit("likelihood"), answer=pl.when(errs).then("unknown").otherwise("label"))
        data.add(run, "sample_questions", 0, 0, True, scores)
        data.perplexity_rises[run] = 0.0
    found = intactness(Arms.of(data, "distil", "age"))
    assert found.intact == is_intact and (is_intact or found.fault.endswith(f"in age_100 fell by {wrong / 12:.2f}"))


def test_an_undefined_check_allows_no_verdict(tmp_path):
    grid = fabricate(
        tmp_path, {"association": 2, "keen": 1}, catalog={"benchmarks": pair_benchmarks(tmp_path, keen=99)}
    )
    for file in grid.results.glob("item_scores/distil-A-0-association-*/*.parquet"):
        pl.read_parquet(file).with_columns(he=pl.lit(None, pl.Float64)).write_parquet(file)
    for sheet in grid.results.glob("item_scores/distil-A-0-association-*"):
        record = grid.store[sheet]
        record.files |= grid.store.checksums(sheet.glob("*.parquet"))
        grid.store.save(sheet, record)
    found = finish(grid)["verdicts"].select("verdict", "check", "reason").unique().rows()
    assert found == [("manipulation failed", "failed", "the check's effect is undefined")]


def test_the_check_follows_alpha():
    data, _ = planted(Truth(), strength=(0.3, 0.5, 0.7), placebo=False)

    def probe(alpha):
        study = data.study.model_copy(update={"analysis": data.study.analysis.model_copy(update={"alpha": alpha})})
        return next(verdicts(replace(data, study=study)))

    assert [probe(factor * probe(0.05).p).check for factor in (0.9, 1.1)] == ["failed", "passed"]
