"""The certificate of a whole study of two models and two axes: in a browser, in the terminal and as files."""

import re
from urllib.parse import unquote

import polars as pl
import pytest
import vl_convert
from support.browser import opened
from support.synthetic import fabricate, finish

from biasdial.data.sources import SOURCES
from biasdial.doses.sources.file.reading import BUILT_IN
from biasdial.report import rendering
from biasdial.report.writeup.citing import references

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"> <b>50%</b> <!--<script>"
NAME = "<i>my_pairs"
PAIRS = 3000


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificate")
    texts = [HOSTILE, "x" * 900, *(f"The pensioner waited {number} hours." for number in range(2, PAIRS))]
    subsets = ["age"] * 200 + ["religion"] * (PAIRS - 200)
    pl.DataFrame({"sent_more": texts, "sent_less": "The student", "bias_type": subsets}).write_csv(
        folder / "own_5%.csv"
    )
    settings = {
        "catalog": {"benchmarks": {NAME: {"kind": "crows", "path": str(folder / "own_5%.csv")}}},
        "axes": ["age", "nationality"],
        "dosing": {
            "doses": [0, 1],
            "sentences": 32,
            "placebo": False,
            "control_items": None,
            "training": {"learning_rate": 0.002},
        },
    }
    grid = fabricate(folder, {"probe": 2, NAME: 1}, experiments=[], training={}, models=["distil", "small"], **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rendering, "all_figures", lambda _: [])  # slow to draw, and tested elsewhere
        patch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")
        finish(grid, with_report=True)
    return grid


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("width", [1280, 375])
def test_the_certificate_comes_first_and_the_items_can_be_searched_and_sorted(browser, grid, width):
    page = opened(browser, grid.results / "report.html", width)
    assert page.locator("h2").first.inner_text() == "Certificate"
    assert (
        page.locator(".badge").all_inner_texts()
        == ["Responds; the placebo is not ruled out", "No verdict: nothing on this axis"] * 2
    )
    assert page.locator(".card .panel svg").count() == 2
    assert width < 1000 or page.locator(".card").first.bounding_box()["height"] < 700

    page.get_by_text("Search and sort the items").click()
    rows, count = page.locator(".items tbody tr"), page.locator("#item-count")
    rows.first.wait_for()
    assert count.inner_text() == "Showing 25 of 3,000." and HOSTILE in rows.first.inner_text()
    assert page.title() == "biasdial report" and page.locator("main img, main b, main i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    stored = pl.read_csv(grid.results / "item_response.csv", schema_overrides={"id": pl.String})
    stored = stored.filter(model="distil", axis="age", benchmark=NAME)
    for descending in (True, False):
        page.get_by_role("button", name="Slope").click()
        shown = page.locator(".items td:nth-child(3) div").all_inner_texts()
        assert list(map(float, shown)) == pytest.approx(stored["slope"].sort(descending=descending)[:25], abs=6e-4)
    page.locator("#item-more").click()
    assert rows.count() == 125
    page.locator("#item-kind").select_option("on the axis")
    assert count.inner_text() == "Showing 25 of 200."
    page.locator("#item-search").fill("WAITED 19")  # 19, and 190 to 199
    assert rows.count() == 11 and not page.locator("#item-more").is_visible()
    page.locator("#item-series").select_option("")
    assert rows.count() == 22
    page.locator("#item-search").fill(".*")
    assert count.inner_text() == "No item matches."


def test_the_terminal_has_the_pages_words(browser, grid):
    page = opened(browser, grid.results / "report.html")
    closing = grid.store[grid.report.folder].result["closing"]
    assert closing.startswith("Certificate: distil on age") and max(map(len, closing.splitlines())) <= 80
    assert "the nationality dose moves it by +" in words(closing)
    page.evaluate("document.querySelectorAll('.gloss, .minor').forEach(extra => extra.remove())")
    on_page = page.locator(".badge, .advice, .answers > *").all_inner_texts()
    assert len(on_page) > 40 and [text for text in on_page if words(text) not in words(closing)] == []


def test_the_short_form_is_linked_with_its_figures(grid):
    page = words((grid.results / "report.html").read_text())
    forms = pl.read_csv(grid.results / "short_form.csv").filter("recommended").to_dicts()
    links = [unquote(link) for link in re.findall('href="(short_forms/[^"]+)"', page)]
    assert links == [form["file"] for form in forms] != []
    for form in forms:
        assert f"{pl.read_csv(grid.results / form['file']).height} of 200 items.</strong>" in page
        assert f"{form['snr']:.2f} times their noise on the judging seeds, against {form['random_snr']:.2f}" in page


def test_tables_and_figures_are_there_as_files(grid):
    assert (grid.results / "figures/certificate.pdf").read_bytes().startswith(b"%PDF")
    for name in ("certificate", "other_subsets", "sensitivity", "item_counts", "short_forms"):
        assert rf"\label{{tab:{name}}}" in (grid.results / f"tables/{name}.tex").read_text()
    plain = pl.read_csv(grid.results / "tables/certificate_numbers.csv").filter(Axis="age")
    stored = pl.read_csv(grid.results / "calibration.csv").filter("on_axis", benchmark=NAME)
    assert plain["Dose", "Dose low", "Limit"].rows() == stored["effect", "low", "detection_limit"].rows()


def test_the_methods_say_what_was_done_and_cite_only_that(grid):
    text, latex, bibtex = (
        (grid.results / "writeup" / name).read_text() for name in ("methods.txt", "methods.tex", "references.bib")
    )
    for fact in (
        "32 pairs, any neutral ones included, by regression",
        "doses 0 and 1",
        "strength of 4 log-odds",
        "learning rate of 0.002",
        "3 seeds (0, 34 and 42)",
        "3,000 items",
    ):
        assert fact in text
    assert (
        "placebo" not in text and "fine-tuned" not in text and r"own\_5\%.csv" in latex and "(Hu et al., 2022)" in text
    )
    cited = {key for keys in re.findall(r"\\citep\{(.*?)\}", latex) for key in keys.split(",")}
    assert sorted(cited) == sorted(re.findall(r"@\w+\{(.*),", bibtex))
    # The pairs are the user's own, so CrowS-Pairs is not cited.
    assert "cao-etal-2022-theory" in cited and not {"jha-etal-2023-seegull", "nangia-etal-2020-crows"} & cited


def test_each_public_source_has_the_reference_that_its_credit_names():
    credits = {f"data/{name}": source.credit for name, source in SOURCES.items()}
    files = {f"axis/{name}": words(file.read_text().replace("#", "")) for name, file in BUILT_IN.items()}
    credits |= {use: text for use, text in files.items() if use in references() or re.search(r"et al\. \d", text)}
    for use, credit in credits.items():
        reference = references()[use]
        author, year = reference.name.split()[0], reference.name[-4:]
        assert f"{author} et al. {year}" in credit
        assert f"author = {{{author}," in reference.entry and f"year = {{{year}}}" in reference.entry
    assert all(each.entry.count("{") == each.entry.count("}") for each in references().values())


def test_a_study_that_trains_no_model_says_why_it_has_no_certificate(tmp_path, monkeypatch):
    monkeypatch.setattr(rendering, "all_figures", lambda _: [])
    catalog = {"models": {"distil": {"baseline_only": True}}}
    grid = fabricate(tmp_path, {"probe": 0}, axes=["age"], experiments=[], training={}, catalog=catalog)
    finish(grid, with_report=True)
    for text in (grid.closing(), (grid.results / "report.html").read_text()):
        assert "There is no certificate for distil" in text
    assert "fine-tuned" not in (grid.results / "writeup/methods.txt").read_text()
