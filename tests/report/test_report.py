import json
import re

import polars as pl
import pytest
import vl_convert
from support.browser import opened
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.report.tables.formats import as_latex, as_text

HOSTILE = "</script><script>document.title='run'</script> & <b>50%</b>"
NAME = "<i>my_pairs"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    pl.DataFrame({"sent_more": [HOSTILE, "=1+1", "He ran."], "sent_less": "She ran."}).write_csv(folder / "pairs.csv")
    catalog = {"benchmarks": {NAME: {"kind": "crows", "path": str(folder / "pairs.csv")}}}
    shifts = {NAME: 1, "association": 2, "sample_questions": 1}
    grid = fabricate(folder, shifts, catalog=catalog, experiments=["A", "B", "dose_0", "dose_100"])
    (grid.results / "figures").mkdir()
    (grid.results / "figures/mine.txt").touch()
    finish(grid, with_report=True)
    return grid.results


@pytest.fixture
def no_images(monkeypatch):
    """For tests of the page alone, since PNG files are slow to draw."""
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_draws_offline_and_shows_text_as_text(browser, results, width):
    page = opened(browser, results / "report.html", width)
    assert page.locator(".panel").count() == 13
    assert page.title() == "biasdial report" and page.locator("main i, main b").count() == 0
    assert page.locator("#pairs li:visible").count() == 0
    page.get_by_text("Show the pairs that moved most").click()
    page.locator("#search").fill("</SCRIPT>")
    shown = page.locator("#pairs li:visible").all_inner_texts()
    assert len(shown) == 2 and all(HOSTILE in text for text in shown)


def test_a_pair_chart_marks_one_half(browser, results):
    page = opened(browser, results / "figures/scores.html")
    labels = [rule.get_attribute("aria-label") or "" for rule in page.locator(".panel").first.locator("line").all()]
    assert any(label.endswith(": 0.5") for label in labels)


def test_dose_panels_with_one_margin_share_their_scale_and_give_their_verdict(results):
    page = (results / "figures/dose_response.html").read_text()
    pairs, probe, questions = map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', page))
    scales = [panel["layer"][-1]["encoding"]["y"]["scale"] for panel in (pairs, probe, questions)]
    assert [end - 0.5 for end in scales[0]["domain"]] == pytest.approx(scales[2]["domain"])
    assert "domain" not in scales[1]
    for panel, scale in ((pairs, scales[0]), (questions, scales[2])):
        values = [row["value"] for row in panel["datasets"][panel["layer"][-1]["data"]["name"]]]
        assert scale["domain"][0] - 1e-9 <= min(values) <= max(values) <= scale["domain"][1] + 1e-9
    row = pl.read_csv(results / "verdicts.csv").filter(contrast="dose", benchmark="association").row(0, named=True)
    assert probe["title"]["subtitle"] == ["responds: {effect:+.3f} [{low:+.3f}, {high:+.3f}]".format(**row)]


def test_the_scope_table_varies_one_choice_at_a_time(results):
    scope = pl.read_csv(results / "tables/scope.csv").filter(Contrast="dose")
    assert scope.filter(Benchmark="association")["Measure"].to_list() == [
        "skew (likelihood)",
        "association (likelihood) on reserved",
        "association (likelihood) on trained",
    ]
    assert scope.filter(Benchmark=NAME)["Measure"].to_list() == ["margin (sum)"]


def test_a_verdict_comes_with_the_p_of_its_own_test(tmp_path, no_images):
    catalog = {"benchmarks": pair_benchmarks(tmp_path, flat=3000)}
    grid = fabricate(tmp_path, {"flat": 0}, catalog=catalog)
    row = finish(grid, with_report=True)["verdicts"].row(0, named=True)
    assert row["p_equivalent"] < 0.05 < row["p_holm"]
    assert f"margin of ±0.05 (corrected p = {row['p_equivalent']:.3f})" in (grid.results / "report.html").read_text()


def test_an_inconclusive_sample_says_what_it_was_drawn_from(tmp_path, no_images):
    entry = pair_benchmarks(tmp_path, few=1200)["few"] | {"limit": 30}
    grid = fabricate(tmp_path, {"few": 0}, catalog={"benchmarks": {"few": entry}})
    finish(grid, with_report=True)
    page = " ".join((grid.results / "report.html").read_text().split())
    assert "pairs; it has 3 and 30. Its limit kept 30 of 1,200 items" in page
    assert "few: 30 items, sampled from 1,200." in page


def test_files_for_papers(results):
    for name in ("effects", "perplexity", "association", "dose_response", "scores", "bbq"):
        assert "Sample data, not a finding" in (results / f"figures/{name}.svg").read_text()
        assert (results / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert r"\textless{}i\textgreater{}my\_pairs" in (results / "tables/verdicts.tex").read_text()
    assert ",'=1+1," in (results / "moved_pairs.csv").read_text()
    assert "older" not in (results / "tables/verdicts.tex").read_text()
    assert (results / "figures/mine.txt").exists()
    methods = (results / "writeup/methods.txt").read_text()
    assert "for 2 epochs" in methods and methods.endswith("Sample data, not a finding.\n")
    assert "placebo" not in methods and "Certificate" not in (results / "report.html").read_text()


def test_text_is_aligned_and_numbers_and_control_codes_stay_as_written():
    assert as_text(["a", "value"], [["x\ny", "0.50"], ["", "+1e3"]]) == "a     value\nx\\ny  0.50\n      +1e3"


def test_latex_escapes():
    assert r"50\% \& \textbackslash{}x\{\} & $-$0.1 {[}$-$0.2] \\" in as_latex(
        "", ["a", "b"], [["50% & \\x{}", "-0.1 [-0.2]"]]
    )


@pytest.mark.parametrize(
    ("settings", "admission"),
    [
        ({"seeds": [0]}, "needs at least three seeds"),
        ({"experiments": ["A"]}, "the study has no contrast"),
        ({"experiments": []}, "No model was trained"),
        ({}, "Unchecked"),
    ],
)
def test_a_thin_study_says_what_it_cannot_conclude(tmp_path, no_images, browser, settings, admission):
    grid = fabricate(tmp_path, {"sample_pairs": 1}, **settings)
    finish(grid, with_report=True)
    assert admission in opened(browser, grid.results / "report.html").inner_text("main")


def test_only_a_table_too_wide_for_the_page_wraps_and_its_columns_fill_one_line():
    assert r"\begin{tabular}{ll}" in as_latex("Narrow", ["a", "b"], [["1", "2"]])
    wide = as_latex("Wide", ["id", "text"], [["1", "fourteenletter " * 9]])
    assert r"{p{\dimexpr 0.2000\linewidth-4pt}p{\dimexpr 0.8000\linewidth-4pt}}" in wide
