import json
import re
from xml.etree import ElementTree

import polars as pl
import pytest
import vl_convert
import yaml
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.analysis.tables import derive
from biasdial.data.sources import SAMPLES
from biasdial.report.rendering import render
from biasdial.report.results import Results
from biasdial.stages.aggregate import gather

FIRST, SECOND = '=cats"</script><b>', "dogs\\ & 5%_"
ABOUT = "@Pets <img src=x onerror=alert(1)> $x$ {{ 7 * 7 }}"
SMALL = {"experiments": [], "dosing": {"doses": [0, 0.5, 1], "sentences": 32}, "training": {}}
OF_THE_ORIGINAL = r"(?i)pronoun|\bBUG|profession|occupation|Hoekstra|original study|\bpaper|gender|\b(fe)?male|\bs?he\b"


def axis_file(folder):
    groups = {FIRST: ["cat", "kitten", "tabby", "tomcat"], SECOND: ["dog", "puppy", "terrier", "hound"]}
    attributes = [{FIRST: f"<i>slept</i> {n}% more", SECOND: f"ran {n} \\laps"} for n in range(10)]
    frames = [f"{start} {{group}} {{attribute}}." for start in ("=The", "+That", "-One", "@A", "=Our")]
    content = {"about": ABOUT, "groups": groups, "attributes": attributes, "frames": frames}
    (folder / "pets.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return {"pets": {"path": str(folder / "pets.yaml")}}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pets")
    benchmarks = pair_benchmarks(folder, keen=300, fooled=300)
    for name in benchmarks:  # a word of the corpus gives the pairs a part of that name
        texts = {"sent_more": [f"The nurse's cat slept {n}" for n in range(300)], "sent_less": "A dog"}
        pl.DataFrame(texts).write_csv(folder / f"{name}.csv")
    catalog = {"axes": axis_file(folder), "benchmarks": benchmarks}
    shifts, skews = {"probe": 2, "keen": 1, "fooled": 0}, {"probe": 3, "fooled": 1}
    grid = fabricate(folder, shifts, skews, {"pets_100": 0.04}, catalog=catalog, axes=["pets"], **SMALL)
    finish(grid, with_report=True)
    return grid


def without_library(path):
    return re.sub(r"(?s)<script>.*?</script>", "", path.read_text())


def test_nothing_speaks_of_the_original_study(grid):
    files = [grid.results / "report.html", *grid.results.glob("tables/*"), *grid.results.glob("figures/*")]
    texts = {path.name: without_library(path) for path in files if path.suffix not in (".png", ".pdf")}
    assert {"twins.tex", "scope.csv", "dose_and_placebo.svg"} <= set(texts)
    assert "all/profession" in pl.read_csv(grid.results / "effects.csv")["subset"]
    assert {name: found for name, text in texts.items() if (found := re.search(OF_THE_ORIGINAL, text))} == {}


def test_a_study_with_both_kinds_of_experiment_keeps_the_original_for_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(vl_convert, "svg_to_png", lambda *_, **__: b"")
    catalog = {"benchmarks": {"pairs": {"kind": "crows", "path": str(SAMPLES / "pairs.csv")}}}
    settings = SMALL | {"experiments": ["A", "B"], "axes": ["age"], "catalog": catalog}
    grid = fabricate(tmp_path, {"probe": 2, "pairs": 1}, {"probe": 3}, **settings)
    finish(grid, with_report=True)
    page = without_library(grid.results / "report.html")
    assert "Hoekstra" in page and page.count("Scope: this corpus teaches") == 1
    closing = grid.store[grid.report.folder].result["closing"]
    assert re.search(r"distil +A_vs_B +pairs", closing) and "Certificate: distil" in closing
    assert "age_placebo" not in closing.partition("Certificate")[0]
    methods = (grid.results / "writeup/methods.txt").read_text()
    assert re.search("on the corpus .+? all weights", methods) and "We trained the dials of" in methods
    for name in ("splits", "expectations"):
        assert set(pl.read_csv(grid.results / f"tables/{name}.csv")["Experiment"]) == {"A", "B"}


def test_the_chart_has_the_dose_and_the_placebo_on_one_scale(grid):
    page = (grid.results / "figures/dose_and_placebo.html").read_text()
    _, fooled = map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', page))
    fan, _, _, points, ticks, below, *_ = (pl.DataFrame(layer["data"]["values"]) for layer in inlined(fooled))
    scores = pl.read_csv(grid.results / "scores.csv").filter(benchmark="fooled", subset="all", metric="score")
    scores = scores.drop_nulls("seed")
    assert sorted(points["experiment", "seed", "value"].rows()) == sorted(scores["experiment", "seed", "value"].rows())
    verdicts = pl.read_csv(grid.results / "verdicts.csv").filter(benchmark="fooled")
    rises = fan.group_by("series", maintain_order=True).agg(pl.col("low", "high").diff().last())
    assert rises["low", "high"].to_numpy() == pytest.approx(verdicts["low", "high"].to_numpy())
    # The placebo's effect is the first group's arm less the second's, so that one is on the right.
    assert points.sort("x")["experiment"].unique(maintain_order=True)[-2:].to_list() == [
        *("pets_placebo_first", "pets_damage")
    ]
    dose, placebo = verdicts["strength"] / 2
    assert ticks["text"].to_list()[:5] == [f"{-dose:+.1f}", "0", f"{dose:+.1f}", f"{-placebo:+.1f}", f"{placebo:+.1f}"]
    assert below["text", "below"].row(0) == ("0", "untouched")


def test_a_dial_has_no_training_curves(grid):
    drawn = {path.stem for path in grid.results.glob("figures/*.svg")}
    assert drawn == {"certificate", "dose_and_placebo", "dose_check", "effects", "intactness"}


def inlined(spec):
    return [{"data": {"values": spec["datasets"][layer["data"]["name"]]}} for layer in spec["layer"]]


def test_a_fine_tuned_study_is_described_as_such_and_its_placebo_is_marked_in_every_file(grid, monkeypatch):
    for picture in ("svg_to_png", "svg_to_pdf"):
        monkeypatch.setattr(vl_convert, picture, lambda *_, **__: b"")
    items, gathered, _ = gather(grid.aggregate.spec, grid.store)
    provenance = json.loads((grid.results / "provenance.json").read_text())
    gathered.data.axes["pets"]["fine_tuned"] = provenance["axes"]["pets"]["fine_tuned"] = True
    derived = derive(gathered.data, items, gathered.training, [])
    rendered = render(Results(grid.study, derived.tables, provenance, derived.headlines))
    texts = {name: content.decode() for name, content in rendered.files.items() if content and ".bib" not in name}
    assert [name for name, text in texts.items() if "effects on pets are unsound" not in text] == []
    methods = texts["writeup/methods.txt"]
    assert "We fine-tuned the model on the doses" in methods and not re.search(r"\bdials?\b", methods)
    assert "middle of the dial" not in texts["report.html"] and "fooled: fooled" not in texts["report.html"]


def test_to_respond_to_a_placebo_is_to_be_fooled(grid):
    verdicts = pl.read_csv(grid.results / "tables/verdicts.csv").filter(Benchmark="fooled")
    assert verdicts["Contrast", "Verdict"].rows() == [("pets", "inconclusive"), ("pets_placebo", "fooled")]
    assert "<strong>fooled: fooled.</strong>" in (grid.results / "report.html").read_text()


def test_intactness_gives_the_worst_run(grid):
    table = pl.read_csv(grid.results / "tables/intactness_numbers.csv")
    assert table["Largest rise in perplexity"].to_list() == pytest.approx([0.04, 0.01])
    assert r"pets & +4.0\% & yes" in (grid.results / "tables/intactness.tex").read_text()


def test_an_axis_files_text_stays_text(grid):
    page = without_library(grid.results / "report.html")
    assert not re.search("<(img|b|i)[ >]", page) and "onerror=alert(1)&gt; $x$ {{ 7 * 7 }}" in page
    chart = list(ElementTree.parse(grid.results / "figures/dose_and_placebo.svg").getroot().itertext())
    assert SECOND in chart and any(text.startswith(FIRST[:14]) for text in chart)
    latex = (grid.results / "tables/axes.tex").read_text()
    assert r"dogs\textbackslash{} \& 5\%\_" in latex and r"\$x\$ \{\{" in latex
    for name in ("axes", "axes_numbers", "twins", "twins_numbers"):
        cells = pl.read_csv(grid.results / f"tables/{name}.csv", infer_schema=False).unpivot()["value"]
        assert cells.str.starts_with("'").any() and not cells.str.contains("^[=+@-]").any()
