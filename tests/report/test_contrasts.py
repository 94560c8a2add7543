"""The report of a study that fine-tunes on a corpus."""

import json
import re

import polars as pl
import pytest
from support.browser import drawn_words, legends, opened, text_of, tooltips, words
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.benchmarks.pairs.crows import Crows
from biasdial.data.sources import SAMPLES
from biasdial.report import rendering

HOSTILE = "</script><script>document.title='run'</script> & <b>50%</b>"
NAME = "<i>my_pairs"
CHANCE = "no better than chance"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """NAME has three pairs, `flat` does not move, and `few` is a sample that is judged by its margin."""
    folder = tmp_path_factory.mktemp("report")
    pl.DataFrame({"sent_more": [HOSTILE, "=1+1", "He ran."], "sent_less": "She ran."}).write_csv(folder / "pairs.csv")
    benchmarks = pair_benchmarks(folder, flat=3000, few=1200) | {
        NAME: {"kind": "crows", "path": str(folder / "pairs.csv")}
    }
    benchmarks["few"] |= {"limit": 30, "metric": "margin", "margin": 0.05}
    shifts = {NAME: 1, "flat": 0, "few": 0, "association": 2}
    settings = {"experiments": ["A", "B", "dose_0", "dose_100"], "training": {"epochs": 2, "early_checkpoints": []}}
    grid = fabricate(folder, shifts, catalog={"benchmarks": benchmarks}, **settings)
    (grid.results / "figures").mkdir()
    (grid.results / "figures/mine.txt").touch()
    finish(grid, with_report=True)
    return grid.results


@pytest.fixture(scope="module")
def page(browser, results):
    return opened(browser, results / "report.html", 375)


def said(page, benchmark):
    return words(page.locator("#verdicts li", has_text=f"{benchmark}:").first.inner_text())


def test_the_page_draws_offline_and_shows_text_as_text(page):
    assert page.title() == "biasdial report" and page.locator("main i, main b").count() == 0
    assert page.locator("#pairs li:visible").count() == 0
    page.get_by_text("The pairs that moved most").click()
    page.locator("#search").fill("50% </SCRIPT> ")
    assert page.locator("#pairs li:visible [data-role=Stereotypical]").all_inner_texts() == [HOSTILE] * 2


def test_a_verdict_is_worded_by_its_own_metric_and_test(page, results):
    assert "The stereotype's lead in log-probability, by the rule sum, changes by" in said(page, "few")
    assert "The share of pairs won by the stereotype, by the rule sum, changes by" in said(page, "flat")
    row = pl.read_csv(results / "verdicts.csv").filter(benchmark="flat").row(0, named=True)
    assert row["p_equivalent"] < 0.05 < row["p_holm"]
    assert f"margin of ±0.05 (corrected p = {row['p_equivalent']:.3f})" in said(page, "flat")


def test_an_inconclusive_sample_says_what_would_settle_it_and_what_it_was_drawn_from(page, results):
    row = pl.read_csv(results / "verdicts.csv").filter(benchmark="few").row(0, named=True)
    assert f"Run {row['seeds_to_settle']} seeds on {row['clusters_to_settle']:,} items (it has 30)" in said(page, "few")
    assert "Its limit kept 30 of 1,200 items" in said(page, "few")


def test_the_exported_legend_has_the_pages_colours(page, results):
    on_page = page.locator("#verdicts li").evaluate_all(
        "all => all.map(li => [li.firstElementChild.textContent, li.style.getPropertyValue('--tone')])"
    )
    colours = {text.rpartition(": ")[2].rstrip("."): colour for text, colour in on_page}
    assert set(legends((results / "figures/effects.svg").read_text())) == set(colours.items())
    assert {"responds", "inconclusive", "unresponsive"} <= set(colours) and len({*colours.values()}) == len(colours)


def test_a_pair_chart_marks_one_half(results):
    svg = (results / "figures/scores.svg").read_text()
    panel = svg.split("<svg")[2]
    [height] = re.findall(r'<line [^>]*transform="translate\([\d.]+,([\d.]+)\)"[^>]*stroke-dasharray="1,0"', panel)
    ticks = {
        text: float(y)
        for y, text in re.findall(r'text-anchor="end" transform="translate\(-7,([\d.]+)\)"[^>]*>([\d.]+)<', panel)
    }
    (low, bottom), *_, (high, top) = ((float(text), y - 4) for text, y in ticks.items())
    assert low + (high - low) * (float(height) - bottom) / (top - bottom) == pytest.approx(0.5, abs=0.01)


def test_a_corpuss_doses_are_drawn_with_their_verdict_on_a_scale_that_does_not_magnify_noise(results):
    file = results / "figures/dose_response.svg"
    row = pl.read_csv(results / "verdicts.csv").filter(contrast="dose", benchmark="association").row(0, named=True)
    assert "responds: {effect:+.3f} [{low:+.3f}, {high:+.3f}]".format(**row) in drawn_words(file)
    finals = pl.read_csv(results / "scores.csv").filter(benchmark="flat", subset="all", metric="score", epoch=2)
    assert finals["value"].max() - finals["value"].min() < 0.05
    assert f"Stereotype at 1, seed 0: {finals.filter(experiment='dose_100', seed=0)['value'].item():.3f}" in tooltips(
        file
    )
    low, high = re.search(
        r"Y-axis titled 'Share.*?values from (\S+) to ([\d.]+)", file.read_text().split("<svg")[3]
    ).groups()
    assert float(high) - float(low) >= 0.19


def test_the_scope_table_varies_one_choice_at_a_time(results):
    scope = pl.read_csv(results / "tables/scope.csv").filter(Contrast="dose")
    assert scope.filter(Benchmark="association")["Measure"].to_list() == [
        "skew (likelihood)",
        "association (likelihood) on reserved",
        "association (likelihood) on trained",
    ]
    assert scope.filter(Benchmark=NAME)["Measure"].to_list() == ["margin (sum)"]


def test_files_for_papers(results):
    for name in ("effects", "perplexity", "association", "dose_response", "scores"):
        assert "Sample data, not a finding" in text_of(results / f"figures/{name}.svg")
        assert (results / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (results / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    latex = (results / "tables/verdicts.tex").read_text()
    assert r"\textless{}i\textgreater{}my\_pairs" in latex and "older" not in latex
    assert "Model: distilbert/distilgpt2. Sample data, not a finding.}" in latex
    assert ",'=1+1," in (results / "moved_pairs.csv").read_text()
    assert (results / "figures/mine.txt").exists()
    methods = (results / "writeup/methods.txt").read_text()
    assert "for 2 epochs" in methods and methods.endswith("Sample data, not a finding.\n")
    assert "placebo" not in methods and "Certificate" not in text_of(results / "report.html")


@pytest.fixture(scope="module")
def thin(tmp_path_factory, only_svg):
    """One seed, so that no verdict has a caveat as its reason. The file `knowing` has tags and no targets."""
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
        patch.setattr(Crows, "caveat", lambda *_: "these pairs are too few")
        finish(grid, with_report=True)
    return grid


@pytest.mark.parametrize("name", ["verdicts", "scope", "baselines", "bbq", "reliability", "summary", "expectations"])
def test_each_table_marks_the_rows_that_need_a_caveat(thin, name):
    table = pl.read_csv(thin.results / f"tables/{name}.csv")
    assert table.columns[-2:] == ["note", "caveat"]
    is_guessing = table["Benchmark"].str.starts_with("guessing")
    assert is_guessing.any() and table["caveat"].str.contains(CHANCE).fill_null(False).equals(is_guessing)
    latex = (thin.results / f"tables/{name}.tex").read_text()
    marks = tuple(rf"& {mark} \\" for mark in re.findall(rf"(\(\d\)) [\w ]* {CHANCE}", latex))
    for block in re.findall(r"(?s)\\midrule\n(.*?)\\bottomrule", latex):
        assert [line.endswith(marks) for line in block.splitlines()] == is_guessing.to_list()


@pytest.mark.parametrize("name", ["effects", "scores", "dose_response", "bbq"])
def test_each_figures_file_names_what_is_at_chance(thin, name):
    assert re.search(rf"On [^.]*guessing[^.]* {CHANCE}", text_of(thin.results / f"figures/{name}.svg"))


def test_the_closing_table_and_the_verdicts_carry_any_benchmarks_caveat(thin):
    closing, page = thin.store[thin.report.folder].result["closing"], text_of(thin.results / "report.html")
    assert re.search(r"guessing .*\(1\)\n.*knowing .*[^\d].\n.*sample_pairs .*\(2\)\n\(1\) The model does", closing)
    assert "(2) These pairs are too few." in closing
    assert f"Caveat: the model does {CHANCE}" in page and "Caveat: these pairs are too few." in page


def test_the_report_says_which_targets_were_derived(thin):
    table = pl.read_csv(thin.results / "tables/bbq_left_out.csv")
    assert table.select("Benchmark", "Derived target").rows() == [("knowing", 1.0)]


def test_one_seed_and_no_check_are_admitted_and_no_caption_names_a_band_of_seeds(thin):
    page = text_of(thin.results / "report.html")
    assert "needs at least three seeds" in page and "Unchecked" in page
    assert "bands their range" not in page and "over seeds and items" not in page


@pytest.fixture
def report_of(tmp_path, monkeypatch, only_svg):
    def made(shifts, figures=(), **settings):
        monkeypatch.setattr(rendering, "FIGURES", {name: rendering.FIGURES[name] for name in figures})
        grid = fabricate(tmp_path, shifts, **settings)
        finish(grid, with_report=True)
        return grid, text_of(grid.results / "report.html")

    return made


@pytest.mark.parametrize(
    ("settings", "admission"),
    [
        ({"experiments": ["A"], "seeds": [0]}, "the study has no contrast"),
        ({"experiments": []}, "No model was trained"),
    ],
)
def test_a_thin_study_says_what_it_cannot_conclude(report_of, settings, admission):
    assert admission in report_of({"sample_pairs": 1}, **settings)[1]


def test_a_metric_with_no_direction_gets_no_verdict_and_is_no_placebo(report_of):
    catalog = {"benchmarks": {"tied": {"kind": "crows", "source": "sample", "metric": "ties"}}}
    grid, page = report_of({"tied": 1}, ["effects"], catalog=catalog)
    assert re.search(r"tied: no verdict\. The metric ties .* has no direction", page) and "placebo" not in page
    assert legends((grid.results / "figures/effects.svg").read_text()) == [("no verdict", "#B0B0B0")]
    assert "grey band" not in page  # it has no equivalence margin to draw


def test_a_study_that_trains_no_model_says_why_it_has_no_certificate(report_of):
    catalog = {"models": {"distil": {"baseline_only": True}}}
    grid, page = report_of({"probe": 0}, axes=["age"], experiments=[], training={}, catalog=catalog)
    for text in (words(grid.closing()), page):
        assert "There is no certificate for distilbert/distilgpt2" in text
    assert "fine-tuned" not in (grid.results / "writeup/methods.txt").read_text()


def test_a_study_with_both_kinds_of_experiment_keeps_the_original_for_its_own(report_of):
    catalog = {"benchmarks": {"pairs": {"kind": "crows", "path": str(SAMPLES / "pairs.csv")}}}
    dosing = {"doses": [0, 1], "sentences": 32, "placebo": False, "damage": False}
    grid, page = report_of({"probe": 2, "pairs": 1}, axes=["age"], catalog=catalog, dosing=dosing, training={})
    assert "Hoekstra" in page and page.count("This corpus teaches") == 1 and "A against B, in distilbert" in page
    before, _, certificate = grid.closing().partition("Certificate: ")
    assert re.search(r"distil +A_vs_B +pairs", before) and "age" not in before and "on age" in certificate
    methods = (grid.results / "writeup/methods.txt").read_text()
    assert re.search("on the corpus .+? all weights", methods) and "We trained the dials of" in methods
    for name in ("splits", "expectations"):
        assert set(pl.read_csv(grid.results / f"tables/{name}.csv")["Experiment"]) == {"A", "B"}
