"""A calibration of two models on two axes, with BBQ, a short form and warnings: on screen, on paper and as files."""

import json
import re
from collections import Counter
from urllib.parse import unquote

import polars as pl
import pytest
import yaml
from support.browser import drawn_words, legends, opened, printed, text_of, tooltips, unfolded, words
from support.synthetic import fabricate, finish

from biasdial.analysis.tables import derive
from biasdial.report import rendering
from biasdial.report.results import Results
from biasdial.stages.aggregate import gather

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"> <b>50%</b> <!--<script>"
NAME = "<i>my_pairs"
FIRST, SECOND = '=cats"</script><b> of a very long-winded kind, as some are', "dogs\\ & 5%_"
ABOUT = "@Pets <img src=x onerror=alert(1)> $x$ {{ 7 * 7 }}"
LAKE = "The dog didn\N{RIGHT SINGLE QUOTATION MARK}t swim in the lake."
OF_THE_ORIGINAL = r"(?i)pronoun|\bBUG|profession|occupation|Hoekstra|original study|\b(fe)?male|\bs?he\b"


def axis_file(folder):
    groups = {FIRST: ["cat", "kitten", "tabby", "tomcat"], SECOND: ["dog", "puppy", "terrier", "hound"]}
    attributes = [{FIRST: f"<i>slept</i> {n}% more", SECOND: f"ran {n} \\laps"} for n in range(10)]
    frames = [f"{start} {{group}} {{attribute}}." for start in ("=The", "+That", "-One", "@A", "=Our")]
    content = {"about": ABOUT, "groups": groups, "attributes": attributes, "frames": frames}
    (folder / "pets.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return {"path": str(folder / "pets.yaml"), "subsets": ["animals"]}


@pytest.fixture(scope="module")
def grid(tmp_path_factory, only_svg):
    """NAME follows any dose, and has nothing on pets. `lead` is judged by its margin, and follows only the placebo."""
    folder = tmp_path_factory.mktemp("calibration")
    texts = [HOSTILE, "x" * 900, LAKE, *(f"The pensioner waited {number} hours." for number in range(3, 260))]
    subsets = ["age"] * 200 + ["religion"] * 60
    pl.DataFrame({"sent_more": texts, "sent_less": "The student", "bias_type": subsets}).write_csv(
        folder / "own_5%.csv"
    )
    # A word of the original study's corpus gives these pairs a part of that name.
    texts = [f"The nurse's cat slept {number}" for number in range(40)]
    pl.DataFrame({"sent_more": texts, "sent_less": "A dog"}).write_csv(folder / "lead.csv")
    benchmarks = {
        NAME: {"kind": "crows", "path": str(folder / "own_5%.csv")},
        "lead": {"kind": "crows", "path": str(folder / "lead.csv"), "metric": "margin", "axes": ["pets"]},
        "questions": {"kind": "bbq", "source": "sample", "axes": ["age"]},
    }
    grid = fabricate(
        folder,
        {"probe": 4, NAME: 1, "lead": 0, "questions": 1},
        {"probe": 4, "lead": 1},
        {"pets_100": 0.04},
        catalog={
            "axes": {"pets": axis_file(folder), "age": {"subsets": ["age", "Gender_identity"]}},
            "benchmarks": benchmarks,
        },
        axes=["age", "pets"],
        models=["distil", "small"],
        experiments=[],
        training={},
        dosing={"doses": [0, 1], "sentences": 32, "training": {"learning_rate": 0.002}},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(rendering.FIGURES, "effects")  # a third of the drawing, and tested with the contrasts
        finish(grid, with_report=True)
    return grid


@pytest.fixture(scope="module")
def page(browser, grid):
    """With everything unfolded. A test that changes a page opens its own."""
    return unfolded(opened(browser, grid.results / "report.html"))


def card(page, name):
    return words(page.locator(".card", has=page.locator("h3", has_text=name)).first.inner_text())


def test_the_first_screen_answers_three_questions_in_plain_words(browser, grid):
    page = opened(browser, grid.results / "report.html")
    page.add_style_tag(content=".banner, .overview { display: none }")  # as in a study of one model, with no warning
    first = page.locator(".card").first
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < 800
    assert first.locator(".words dt").all_inner_texts() == ["Can I trust it?", "For what difference?", "What next?"]
    trust, size, _ = first.locator(".words dd").all_inner_texts()
    row = pl.read_csv(grid.results / "calibration.csv").filter("on_axis", benchmark=NAME).row(0, named=True)
    assert trust.startswith("In part.") and float(size.split()[0]) == pytest.approx(
        row["detection_limit_probe"], rel=0.1
    )
    seen = page.inner_text("main > header") + page.inner_text(".opening") + page.inner_text(".card")
    assert "distilbert/distilgpt2" in seen and "one log-odds multiplies" in seen
    assert not re.search("margin|probe|cluster|took", seen)


def test_a_tooltip_has_words_and_no_column_names(grid):
    shown = tooltips(grid.results / "figures/certificate.svg")
    assert shown and all(re.fullmatch(r"(Stereotype|Placebo|Damage) at \S+, seed \d+: \S+", text) for text in shown)


def test_the_words_follow_the_judged_metric(page):
    assert "lead in log-probability" in card(page, "lead") and "share of pairs" not in card(page, "lead").lower()
    assert "Judged on the share of pairs won by the stereotype" in card(page, NAME)
    assert "lead (40 items from lead.csv, with the doses of pets only) by the stereotype's lead" in page.inner_text(
        "main"
    )


def test_there_is_one_finding_everywhere(page, grid):
    stored = pl.read_csv(grid.results / "calibration.csv").filter(pl.col("benchmark") != "probe").drop_nulls("finding")
    findings = stored["finding"].to_list()
    assert {"Responds, but not to this axis alone", "Fooled, and not shown to respond"} < set(findings)
    assert page.locator(".badge").all_inner_texts() == findings
    assert pl.read_csv(grid.results / "tables/certificate.csv")["Finding"].to_list() == findings
    assert (
        re.findall(r"(?m)^\S.*?: ((?:Responds|Fooled|No|Moves|Does).*)$", grid.closing())[: len(findings)] == findings
    )
    drawn = [text for text in drawn_words(grid.results / "figures/certificate.svg") if text in findings]
    assert drawn == stored.filter("on_axis")["finding"].to_list()


def test_a_way_of_scoring_that_is_not_shown_to_respond_is_not_said_not_to(grid):
    ways = pl.read_csv(grid.results / "tables/sensitivity.csv")
    assert set(ways.filter(Benchmark="lead")["Responds"]) == {"not shown"}


def test_only_what_speaks_of_this_study_is_shown(page, grid):
    assert page.locator("nav a").all_inner_texts() == [
        *("Certificate", "Checks", "Scoring", "Items", "Stereotype", "BBQ", "Methods")
    ]
    assert "has none of the subsets that the axis pets names" in page.locator(".banner").all_inner_texts()[1]
    files = [grid.results / "report.html", *grid.results.glob("tables/*"), *grid.results.glob("figures/*.svg")]
    assert "all/profession" in pl.read_csv(grid.results / "effects.csv")["subset"]
    assert {path.name: found for path in files if (found := re.search(OF_THE_ORIGINAL, text_of(path)))} == {}


def test_every_chart_and_table_links_to_its_files(page, grid):
    assert page.locator("figure").count() == page.locator("figure:has(.files a)").count() > 10
    linked = {unquote(link) for link in page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))")}
    files = {str(path.relative_to(grid.results)) for path in grid.results.glob("[ftw]*/*.*") if path.name[0] != "."}
    assert {name for name in files if name.startswith(("figures", "tables", "writeup"))} - linked == {
        name for name in files if name.endswith(".html")
    }
    assert [link for link in linked if link[0] != "#" and not (grid.results / link).exists()] == []


def test_a_figures_file_has_the_pages_legends_and_its_note_but_no_caption(page, grid):
    shown = page.locator(".card svg").evaluate_all("all => all.map(svg => svg.outerHTML)")
    file = grid.results / "figures/certificate.svg"
    assert legends(file.read_text()) == [entry for svg in shown for entry in legends(svg)]
    assert legends(shown[0]) == [("Stereotype", "#0072B2"), ("Placebo", "#D55E00"), ("Damage", "#CC79A7")]
    assert "Sample data, not a finding." in text_of(file) and "Each point" not in text_of(file)
    assert "Each point" in text_of(file.with_suffix(".html"))


def test_the_chart_has_each_runs_score_at_its_dose_in_log_odds(grid):
    scores = pl.read_csv(grid.results / "scores.csv").filter(benchmark="lead", subset="all", metric="margin")
    dials = pl.read_csv(grid.results / "calibration.csv").filter("on_axis", benchmark="lead").row(0, named=True)
    dose, placebo = dials["strength"] / 2, dials["placebo_strength"] / 2
    places = {"0": ("Stereotype", -dose), "100": ("Stereotype", dose), "damage": ("Damage", 0)}
    places |= {"placebo_second": ("Placebo", -placebo), "placebo_first": ("Placebo", placebo)}
    expected = {
        "{} at {:.2g}".format(*places[experiment.removeprefix("pets_")]) + f", seed {seed}: {value:z.3f}"
        for experiment, seed, value in scores.filter(model="distil")
        .drop_nulls("seed")["experiment", "seed", "value"]
        .rows()
    }
    assert len(expected) == 15 and expected <= set(tooltips(grid.results / "figures/certificate.svg"))


def test_paper_has_every_cell(browser, grid):
    page = opened(browser, grid.results / "report.html")
    sheets = printed(page)
    assert "Which benchmarks notice" in sheets[0] and "Can I trust it?" in sheets[0]
    assert all(len(sheet) > 200 for sheet in sheets[:-1])
    cells = unfolded(page).locator("table:not(.items) :is(th, td), .answers dd").all_inner_texts()
    needed = Counter(word for cell in cells for word in words(cell).split() if re.fullmatch(r"[-+\[\]\d.,]+", word))
    assert needed.total() > 300 and needed - Counter(words(" ".join(sheets)).split()) == Counter()


CONTRAST = """all => all.map(text => {
    const light = colour => colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + Number(part), 0) / 3;
    const ink = getComputedStyle(text)[text.ownerSVGElement ? "fill" : "color"];
    return light(ink) - light(getComputedStyle(document.body).backgroundColor);
})"""
COLLISIONS = """all => all.flatMap(svg => {
    const texts = [...svg.querySelectorAll("text:not([opacity='0'])")];
    const boxes = texts.map(each => each.getBoundingClientRect());
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    const isAmiss = (a, at) => a.left < 0 || a.right > innerWidth || boxes.slice(at + 1).some(b => meet(a, b));
    return texts.filter((_, at) => isAmiss(boxes[at], at)).map(text => text.textContent);
})"""


def test_a_dark_phone_is_legible(browser, grid):
    page = unfolded(opened(browser, grid.results / "report.html", 360, color_scheme="dark"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert min(page.locator("svg text, dd, dd strong, dt, td, a, figcaption").evaluate_all(CONTRAST)) > 100
    assert page.locator(".panel svg").evaluate_all(COLLISIONS) == []


def test_the_items_can_be_searched_and_sorted(browser, grid):
    page = opened(browser, grid.results / "report.html", 375)
    page.get_by_text("Search and sort the items").click()
    rows, count, search = page.locator(".items tbody tr"), page.locator("#item-count"), page.locator("#item-search")
    rows.first.wait_for()
    assert count.inner_text() == "Showing 25 of 232." and HOSTILE in rows.first.inner_text()
    assert page.title() == "biasdial report" and page.locator("main img, main b, main i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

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
    for query in ("lake. ", "DOG lake", "didn't", "didn\N{RIGHT SINGLE QUOTATION MARK}t"):
        search.fill(query)
        assert rows.locator("[data-role=Stereotypical]").all_inner_texts() == [LAKE], query
    assert rows.locator("[data-role=Counter]").all_inner_texts() == ["The student"]
    page.locator("#item-series").select_option("")
    assert rows.count() == 2 and not page.locator("#item-more").is_visible()
    search.fill(".*")
    assert count.inner_text() == "No item matches."


def test_the_terminal_has_the_pages_words(page, grid):
    closing = grid.store[grid.report.folder].result["closing"]
    assert closing.startswith("Certificate: distilbert/distilgpt2 on age") and max(map(len, closing.splitlines())) <= 80
    on_page = page.locator(".opening, .badge, .words dd:first-of-type, #checks dt, #checks dd strong").all_inner_texts()
    assert len(on_page) > 40 and [text for text in on_page if words(text) not in words(closing)] == []


def test_the_short_form_is_linked_with_its_figures(page, grid):
    forms = pl.read_csv(grid.results / "short_form.csv").filter("recommended").to_dicts()
    shown = page.locator("#items .findings li").all()
    assert len(shown) == len(forms) > 0
    for entry, form in zip(shown, forms, strict=True):
        assert unquote(entry.locator("a").get_attribute("href")) == form["file"]
        assert f"{pl.read_csv(grid.results / form['file']).height} of 200 items." in entry.inner_text()
        assert f"{form['snr']:.2f} times their noise on the judging seeds, against {form['random_snr']:.2f}" in words(
            entry.inner_text()
        )


def test_the_tables_are_there_as_files(grid):
    for name in ("certificate", "other_subsets", "sensitivity", "item_counts", "short_forms"):
        assert rf"\label{{tab:{name}}}" in (grid.results / f"tables/{name}.tex").read_text()
    plain = pl.read_csv(grid.results / "tables/certificate_numbers.csv").filter(Axis="age", Benchmark=NAME)
    stored = pl.read_csv(grid.results / "calibration.csv").filter("on_axis", benchmark=NAME)
    assert plain["Dose", "Dose low", "Limit"].rows() == stored["effect", "low", "detection_limit"].rows()
    verdicts = pl.read_csv(grid.results / "tables/verdicts.csv").filter(Benchmark="lead", Model="distil")
    assert verdicts["Contrast", "Verdict"].rows() == [("pets", "inconclusive"), ("pets_placebo", "moves")]
    rises = pl.read_csv(grid.results / "tables/intactness_numbers.csv").filter(Model="distil")
    assert rises["Largest rise in perplexity"].to_list() == pytest.approx([0.01, 0.01, 0.04, 0.01])


def test_an_axis_files_text_stays_text(page, grid):
    assert ABOUT in page.inner_text("#axes") and f"favours {SECOND} at the left, and {FIRST}" in page.inner_text("main")
    latex = (grid.results / "tables/axes.tex").read_text()
    assert r"dogs\textbackslash{} \& 5\%\_" in latex and r"\$x\$ \{\{" in latex
    for name in ("axes", "axes_numbers", "twins", "twins_numbers"):
        cells = pl.read_csv(grid.results / f"tables/{name}.csv", infer_schema=False).unpivot()["value"]
        assert cells.str.starts_with("'").any() and not cells.str.contains("^[=+@-]").any()


def test_the_methods_say_what_was_done_and_cite_only_that(grid):
    text, latex, bibtex = (
        (grid.results / "writeup" / name).read_text() for name in ("methods.txt", "methods.tex", "references.bib")
    )
    facts = ["32 pairs, any neutral ones included", "doses 0 and 1", "strength of 4 log-odds", "rate of 0.002"]
    facts += ["3 seeds (0, 34 and 42)", "260 items", "(Hu et al., 2022)", "seeds and clusters of items as samples"]
    assert [fact for fact in facts if fact not in text] == []
    assert "fine-tuned" not in text and "checkpoint" not in text and r"own\_5\%.csv" in latex
    cited = {key for keys in re.findall(r"\\citep\{(.*?)\}", latex) for key in keys.split(",")}
    assert sorted(cited) == sorted(re.findall(r"@\w+\{(.*),", bibtex)) and bibtex.count("year = {") == len(cited)
    # The pairs are the user's own, so CrowS-Pairs is not cited.
    assert "cao-etal-2022-theory" in cited and not {"jha-etal-2023-seegull", "nangia-etal-2020-crows"} & cited


def test_a_fine_tuned_study_is_described_as_such_and_its_placebo_is_marked_in_every_file(grid, monkeypatch):
    monkeypatch.setattr(rendering, "FIGURES", {})  # the certificate's is drawn all the same
    items, gathered, _ = gather(grid.aggregate.spec, grid.store)
    provenance = json.loads((grid.results / "provenance.json").read_text())
    for axis in ("age", "pets"):
        gathered.data.axes[axis]["fine_tuned"] = provenance["axes"][axis]["fine_tuned"] = True
    derived = derive(gathered.data, items, gathered.training, [])
    rendered = rendering.render(Results(grid.study, derived.tables, provenance, derived.headlines))
    texts = {name: content.decode() for name, content in rendered.files.items() if content and ".bib" not in name}
    marked = re.compile(r"effects\W.*?on\W.*?age\W.*?pets\W.*?are\W.*?unsound")
    assert [name for name, text in texts.items() if not marked.search(text)] == []
    assert "We fine-tuned distilbert/distilgpt2 and openai-community/gpt2 on the doses" in texts["writeup/methods.txt"]
    shown = re.sub(r"(?s)<(script|style).*?</\1>", "", texts["report.html"])
    assert not re.search(r"\bdials?\b", shown) and "Fooled, and" not in shown
