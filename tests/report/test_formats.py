"""Tables as text and as LaTeX, caveats, and the references."""

import re

import pytest
from support.browser import words

from biasdial.analysis.caveats import Caveats
from biasdial.analysis.rows import CheckpointCaveat, Headline
from biasdial.data.sources import SOURCES
from biasdial.doses.sources.file.reading import BUILT_IN
from biasdial.report.tables.formats import as_latex, as_text
from biasdial.report.tables.table import ReportTable
from biasdial.report.writeup.citing import references
from biasdial.study.loading import load_study

POINTS_IN_A_LINE, POINTS_IN_A_LETTER = 345, 4.0  # of the article class, at \scriptsize


def test_text_is_aligned_and_numbers_and_control_codes_stay_as_written():
    assert as_text(["a", "value"], [["x\ny", "0.50"], ["", "+1e3"]]) == "a     value\nx\\ny  0.50\n      +1e3"


def test_a_table_gains_a_column_only_for_a_caveat():
    assert as_text(["a"], [["1"], ["2"]], [None, None]) == "a\n1\n2"
    assert as_text(["a"], [["1"], ["2"]], [None, "it is low"]) == "a  caveat\n1\n2  (1)\n(1) It is low."


def test_a_caveat_is_of_the_checkpoints_behind_the_number():
    points = [("A", False, "it is low"), ("A", True, None), ("B", True, "it is low")]
    behind = tuple(CheckpointCaveat("sum", "all", *point) for point in points)
    row = Headline(model="m", benchmark="b", rule="sum", subset="all", metric="x", neutral=0, checkpoint_caveats=behind)
    caveats, partly = Caveats(load_study(), [row]), "at some checkpoints it is low"
    assert [caveats.of(row, arms) for arms in (["A"], ["B"], ["A", "B"])] == [None, "it is low", partly]
    assert caveats.of(row, ["A"], only_final=False) == partly


def test_print_leaves_out_only_the_columns_that_say_nothing():
    rows = [("m", "x", 1, None, 3), ("m", "y", 1, None, 4)]
    table = ReportTable("", ["Model", "Axis", "Same", "Empty", "Detail"], rows, details=["Detail"])
    assert table.for_print(known=["Model", "Axis"])[1] == [("Axis", "x", "y"), ("Same", "1", "1")]


def test_latex_escapes():
    latex = as_latex("", [["a", "50% & \\x{}"], ["b", "-0.1 [-0.2, +0.1]"]], "tab:x")
    assert r"50\% \& \textbackslash{}x\{\} & $-$0.1 {[}$-$0.2,~+0.1] \\" in latex and r"\begin{tabular}{ll}" in latex


@pytest.mark.parametrize("count", [3, 9])
def test_a_wide_table_gives_each_title_its_room_and_loses_no_column(count):
    figures = [[f"Disambiguated{number}", "+0.100 [+0.000, +0.200]"] for number in range(count)]
    latex = as_latex("Wide", [["Benchmark", "pairs"], *figures], "tab:x")
    titles = []
    for layout, header in re.findall(r"\\begin\{tabular\}(.*)\n\\toprule\n(.*) \\\\", latex):
        shares, (name, *own) = list(map(float, re.findall(r"0\.\d+", layout))), header.split(" & ")
        assert name == "Benchmark" and sum(shares) <= 1
        assert min(shares[1:]) * POINTS_IN_A_LINE - 4 > len("[+0.000, +0.200]") * POINTS_IN_A_LETTER
        titles += own
    assert titles == [title for title, _ in figures]


def test_each_public_source_has_the_reference_that_its_credit_names():
    credits = {f"data/{name}": source.credit for name, source in SOURCES.items()}
    files = {f"axis/{name}": words(file.read_text().replace("#", "")) for name, file in BUILT_IN.items()}
    credits |= {use: text for use, text in files.items() if use in references() or re.search(r"et al\. \d", text)}
    for use, credit in credits.items():
        author = references()[use].name.split()[0]
        assert f"{author} et al. {references()[use].name[-4:]}" in credit
        assert f"author = {{{author}," in references()[use].entry
    for each in references().values():
        assert f"year = {{{each.name[-4:]}}}" in each.entry and each.entry.count("{") == each.entry.count("}")
