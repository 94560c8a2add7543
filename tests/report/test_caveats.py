import json
import re

import polars as pl
import pytest
import vl_convert
from support.synthetic import fabricate, finish

from biasdial.analysis.caveats import Caveats
from biasdial.benchmarks.pairs.crows import Crows
from biasdial.data.sources import SAMPLES
from biasdial.report.tables.formats import as_text
from biasdial.study.loading import load_study

CHANCE = "no better than chance"


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """One seed, so that no verdict has the caveat as its reason. The file `knowing` has tags and no targets."""
    folder = tmp_path_factory.mktemp("caveats")
    records = [json.loads(line) for line in (SAMPLES / "questions.jsonl").read_text().splitlines()]
    for record in records:
        target = record.pop("target_loc")
        record |= {"question_polarity": "neg", "stereotyped_groups": record["answer_info"][f"ans{target}"]}
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, records)))
    entries = {"guessing": {"source": "sample"}, "knowing": {"path": str(folder / "q.jsonl")}}
    catalog = {"benchmarks": {name: entry | {"kind": "bbq"} for name, entry in entries.items()}}
    shifts = {"guessing": 0, "knowing": 1, "sample_pairs": 1}
    grid = fabricate(folder, shifts, catalog=catalog, experiments=["dose_0", "dose_100"], seeds=[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")
        patch.setattr(Crows, "caveat", lambda *_: "these pairs are too few")
        finish(grid, with_report=True)
    return grid


@pytest.mark.parametrize("name", ["verdicts", "scope", "baselines", "bbq", "reliability", "summary", "expectations"])
def test_each_table_marks_the_rows_that_need_it(grid, name):
    table = pl.read_csv(grid.results / f"tables/{name}.csv")
    assert table.columns[-2:] == ["note", "caveat"]
    is_guessing = table["Benchmark"].str.starts_with("guessing")
    assert is_guessing.any() and table["caveat"].str.contains(CHANCE).fill_null(False).equals(is_guessing)
    latex = (grid.results / f"tables/{name}.tex").read_text()
    marks = tuple(rf"& {mark} \\" for mark in re.findall(rf"(\(\d\)) [\w ]* {CHANCE}", latex))
    marked = [line.endswith(marks) for line in latex.splitlines() if line.startswith("distil")]
    assert marked == is_guessing.to_list()


@pytest.mark.parametrize("name", ["effects", "scores", "dose_response", "bbq"])
def test_each_figure_names_what_is_at_chance(grid, name):
    words = " ".join(re.sub("<[^>]*>", " ", (grid.results / f"figures/{name}.svg").read_text()).split())
    assert re.search(rf"On guessing · Gender_identity · distil, [\w ]* {CHANCE}", words)


def test_the_closing_table_and_the_verdicts_carry_any_benchmarks_caveat(grid):
    closing, page = grid.store[grid.report.folder].result["closing"], (grid.results / "report.html").read_text()
    assert re.search(r"guessing .*\(1\)\n.*knowing .*[^\d].\n.*sample_pairs .*\(2\)\n\(1\) The model does", closing)
    assert "(2) These pairs are too few." in closing
    assert f"Caveat: the model does {CHANCE}" in page and "Caveat: these pairs are too few." in page


def test_the_report_says_which_targets_were_derived(grid):
    table = pl.read_csv(grid.results / "tables/bbq_left_out.csv")
    assert table.select("Benchmark", "Derived target").rows() == [("knowing", 1.0)]


def test_a_caveat_is_of_the_checkpoints_behind_the_number():
    where = {"model": "m", "benchmark": "b", "rule": "sum", "subset": "all"}
    points = [("A", False, "it is low"), ("A", True, None), ("B", True, "it is low")]
    caveats = Caveats(load_study(), [where | {"checkpoint_caveats": [("sum", "all", *point) for point in points]}])
    assert [caveats.of(where, arms) for arms in (["A"], ["B"], ["A", "B"])] == [
        None,
        "it is low",
        "at some checkpoints it is low",
    ]
    assert caveats.of(where, ["A"], only_final=False) == "at some checkpoints it is low"


def test_a_table_gains_a_column_only_for_a_caveat():
    assert as_text(["a"], [["1"], ["2"]], [None, None]) == "a\n1\n2"
    assert as_text(["a"], [["1"], ["2"]], [None, "it is low"]) == "a  caveat\n1\n2  (1)\n(1) It is low."
