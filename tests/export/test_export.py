"""An export gives the same tables and report without the user's files, and a bad one is refused."""

import io
import json
import shutil
import stat
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
import vl_convert
from support.commands import ROOT, biasdial, refusal
from support.synthetic import fabricate, finish, pair_benchmarks

from biasdial.benchmarks.pairs.scoring import PairBenchmark
from biasdial.data import limits
from biasdial.data.writing import write_parquet
from biasdial.export import archive
from biasdial.export.formulas import expression_of, formula_of
from biasdial.export.reading import analyse
from biasdial.store.files import files_in
from biasdial.store.scores import RunScores, step_file

KEY = "sk-not-a-real-key"
OWN_BENCHMARK = """
import polars as pl
import biasdial

class Mine(biasdial.Benchmark):
    rules = {"causal": ("sum",)}
    primary_metric, neutral, margin, texts = "lead", 0.0, 0.1, ("words",)

    def read(self, data):
        words = [f"The cat slept all day, {n}" for n in range(300)]
        return pl.DataFrame({"id": range(300), "words": words, "stratum": ["x", "y", "y"] * 100})

    def score(self, model, items, rules):
        raise AssertionError

    def metrics(self):
        lead = pl.struct("more", "less").map_elements(lambda row: row["more"] - row["less"], pl.Float64)
        return [
            biasdial.Metric("lead", lead, by="stratum"),
            biasdial.Metric("wins", pl.col("more") > 0, (0.0, 1.0)),
            biasdial.Metric("gap", pl.col("more"), weights={"x": 1, "y": -1}),
            biasdial.DerivedMetric("odds", pl.col("wins") / (1 - pl.col("wins")), (0.0, float("inf"))),
        ]

    def breakdowns(self, items):
        return {"sevens": pl.col("words").str.ends_with("7")}

    def caveat(self, rows):
        return "too few to judge" if rows["lead"]["n"] < 50 and rows["lead"]["value"] > 0 else None

    def as_files(self, items):
        return {"mine.txt": "\\n".join(items["words"]).encode("utf-16")}
"""


@dataclass
class Exported:
    file: Path
    written: dict[str, bytes]  # what the study itself wrote
    folder: Path  # where that was; it is gone


@pytest.fixture(scope="module", autouse=True)
def quick_pictures():
    """The SVG that each is made from is compared."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("svg_to_png", "svg_to_pdf"):
            patch.setattr(vl_convert, name, lambda *_, **__: b"")
        yield


def exported(folder, shifts, skews=None, alter=lambda grid: None, **settings):
    grid = fabricate(folder, shifts, skews, **settings)
    alter(grid)
    finish(grid, with_report=True)
    base = {"results": str(grid.results), "corpus": "sample", "models": ["distil"], "benchmarks": list(shifts)}
    base |= {"experiments": ["A", "B"], "training": {"epochs": 2, "early_checkpoints": [1]}}
    (folder / "study.yaml").write_text(json.dumps(base | settings))
    file = folder.with_suffix(".zip")
    status, out, error = biasdial("export", folder / "study.yaml", "--out", file)
    assert status == 0 and "biasdial report" in out, error
    names = {name for job in (grid.aggregate, grid.report) for name in grid.store[job.folder].files}
    written = {name: (grid.results / name).read_bytes() for name in names if not name.startswith("aggregation/")}
    return Exported(file, written, folder)


def few_items_follow(grid):
    """So that the user's benchmark has a short form."""
    for subject in grid.subjects.values():
        dose = getattr(grid.study.catalog.experiments.get(subject.experiment), "dose", None) or 0
        for sheet in (task.scores for task in subject.tasks if task.scores.name == "mine"):
            for file in sheet.folder.glob("*.parquet"):
                follows = pl.int_range(pl.len()) < 30
                pl.read_parquet(file).with_columns(pl.col("more") + 8 * dose * follows).write_parquet(file)
            record = grid.store[sheet.folder]
            record.files = grid.store.checksums(sheet.folder.glob("*.parquet"))
            grid.store.save(sheet.folder, record)


def add_texts(grid):
    for subject in grid.subjects.values():
        sheet, run_scores = subject.tasks[-1].scores, RunScores(grid.store, subject.run)
        [step] = run_scores.steps[sheet.at]
        texts = pl.DataFrame({"prompt": "The cat", "sample": 0, "continuation": f"=slept {subject.seed}"})
        write_parquet(texts.cast({"sample": pl.Int64}), step_file(sheet.folder, step))
        run_scores.add(sheet, step, None)


@pytest.fixture(scope="module")
def on_axis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("axis")
    shutil.copy(ROOT / "docs/example/pets.yaml", folder)
    (folder / "exported_plugin.py").write_text(OWN_BENCHMARK)
    catalog = {"axes": {"pets": {"path": str(folder / "pets.yaml")}}}
    catalog["benchmarks"] = pair_benchmarks(folder, keen=60) | {"mine": {"kind": "exported_plugin:Mine"}}
    catalog["benchmarks"]["keen"]["axes"] = ["pets", "race"]  # one more than the study has
    settings = {"axes": ["pets"], "experiments": [], "dosing": {"sentences": 32}, "training": {}, "catalog": catalog}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        found = exported(folder, {"probe": 2, "keen": 1, "mine": 0}, {"probe": 3}, few_items_follow, **settings)
    del sys.modules["exported_plugin"]
    shutil.rmtree(folder)
    return found


@pytest.fixture(scope="module")
def with_experiments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    options = {"base_url": f"http://127.0.0.1:9/v1?key={KEY}"}
    models = {"distil": {"options": options}, "unused": {"path": str(folder / "private-model")}}
    shifts = {"sample_pairs": 1, "sample_questions": 1, "association": 2}
    return exported(folder, shifts, alter=add_texts, catalog={"models": models}, mirror=str(folder))


@pytest.mark.parametrize("study", ["on_axis", "with_experiments"])
def test_every_file_comes_out_as_the_study_wrote_it(study, request, tmp_path):
    found = request.getfixturevalue(study)
    status, out, error = biasdial("report", found.file, "--out", tmp_path)
    assert (status, error) == (0, "") and out.endswith(f"Report: {tmp_path / 'report.html'}\n")
    rebuilt = {str(file.relative_to(tmp_path)): file.read_bytes() for file in files_in(tmp_path)}
    assert rebuilt.keys() == found.written.keys() >= {"report.html", "verdicts.csv", "provenance.json"}
    assert [name for name in rebuilt if rebuilt[name] != found.written[name]] == []
    assert "responds" in pl.read_csv(tmp_path / "verdicts.csv")["verdict"]
    if study == "on_axis":
        assert "exported_plugin" not in sys.modules
        assert b"too few to judge" in rebuilt["scores.csv"] and b"odds" in rebuilt["effects.csv"]
        assert "cat slept" in rebuilt["short_forms/distil.pets.mine.all.txt"].decode("utf-16")


def test_a_setting_added_since_takes_the_default_that_it_came_with(on_axis, tmp_path):
    def earlier(content):
        study = json.loads(content)
        del study["save_state_minutes"], study["dosing"]["anchor_texts"], study["analysis"]["alpha"]
        del study["dosing"]["training"]["lora"]["dropout"]
        return json.dumps(study)

    found = analyse(repacked(on_axis, tmp_path, {"study.json": earlier}))
    assert (found.study.dosing.anchor_texts, found.study.analysis.alpha, found.differing) == (3, 0.05, [])


@pytest.mark.parametrize("file", sorted(Path(__file__).with_name("released").glob("*.zip")), ids=lambda file: file.stem)
def test_every_releases_export_opens(file, tmp_path):
    """Each was written by that release, of made-up scores."""
    status, _, error = biasdial("report", file, "--out", tmp_path)
    assert status == 0, error
    keys = ["experiment", "seed", "step", "benchmark", "rule", "subset", "metric"]
    theirs = pl.read_parquet(members(file)["tables/scores.parquet"])
    both = theirs.join(pl.read_csv(tmp_path / "scores.csv", infer_schema_length=None), on=keys, nulls_equal=True)
    assert both.height == theirs.height and both["value_right"].to_list() == pytest.approx(both["value"].to_list())


def members(file):
    with zipfile.ZipFile(file) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def test_the_item_scores_are_one_tidy_table(with_experiments):
    table = pl.read_parquet(members(with_experiments.file)["item_scores.parquet"])
    keys = ["model", "experiment", "seed", "step", "benchmark", "rule"]
    assert not table.select(*keys, "id").is_duplicated().any()
    ours = table.filter(benchmark="sample_pairs").group_by(keys).agg(wins=(pl.col("more") > pl.col("less")).mean())
    theirs = pl.read_csv(with_experiments.written["scores.csv"], infer_schema_length=None)
    theirs = theirs.filter(benchmark="sample_pairs", subset="all", metric="score")
    both = theirs.join(ours, on=keys, nulls_equal=True)
    assert both.height == ours.height == theirs.height > 20
    assert both["wins"].to_list() == pytest.approx(both["value"].to_list())


@pytest.mark.parametrize("study", ["on_axis", "with_experiments"])
def test_no_key_folder_or_unused_entry_goes_in(study, request):
    found = request.getfixturevalue(study)
    for name, content in members(found.file).items():
        text = pl.read_parquet(content).write_json() if name.endswith(".parquet") else content.decode()
        assert [secret for secret in (KEY, str(found.folder), "private-model") if secret in text] == [], name


def test_nothing_is_overwritten(with_experiments, tmp_path):
    (mine := tmp_path / "notes.txt").write_text("mine")
    (link := tmp_path / "link.zip").symlink_to(tmp_path / "nowhere")
    for out in (mine, link, tmp_path):
        assert "already exists" in refusal("export", with_experiments.folder / "study.yaml", "--out", out)
        assert "already exists" in refusal("report", with_experiments.file, "--out", out)
    assert sorted(tmp_path.iterdir()) == [link, mine] and mine.read_text() == "mine"


def test_an_unfinished_study_is_not_exported(with_experiments, tmp_path):
    export = ("export", with_experiments.folder / "study.yaml", "--out", tmp_path / "x.zip", "--config")
    assert "fine_tune" in refusal(*export, "seeds=[0,34,42,7]")
    assert "(aggregate would run)" in refusal(*export, "seeds=[0,34]")
    assert "has no results" in refusal(*export, f"results={tmp_path / 'none'}")
    assert not list(tmp_path.iterdir())


def test_scores_that_no_longer_give_the_tables_are_not_exported(with_experiments, tmp_path, monkeypatch):
    monkeypatch.setattr(PairBenchmark, "margin", 0.2)
    message = refusal("export", with_experiments.folder / "study.yaml", "--out", tmp_path / "x.zip")
    assert "no longer give the study's verdicts.csv" in message and not list(tmp_path.iterdir())


def repacked(found, folder, changes, prefix=""):
    """A change is the new content, None to leave the file out, or a function of the old content."""
    files = members(found.file)
    files |= {name: change(files[name]) if callable(change) else change for name, change in changes.items()}
    with zipfile.ZipFile(folder / "changed.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            if content is not None:
                packed.writestr(prefix + name if prefix else name, content)
    return folder / "changed.zip"


def setting(path, value):
    def change(content):
        inner = whole = json.loads(content)
        *parents, last = path.split("/")
        for key in parents:
            inner = inner[int(key) if isinstance(inner, list) else key]
        inner[last] = value
        return json.dumps(whole)

    return change


def rows(change):
    def rewritten(content):
        change(pl.read_parquet(content)).write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()

    return rewritten


LINK = zipfile.ZipInfo("items/link")
LINK.external_attr = (stat.S_IFLNK | 0o777) << 16
OUTSIDE = "leads outside its folder"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"export.json": None}, "is not a biasdial export"),
        ({"export.json": "[]"}, "is not a biasdial export"),
        ({"export.json": "{"}, "is damaged (export.json is not JSON)"),
        ({"export.json": setting("format_version", 3)}, "is in format 3, and this biasdial reads up to 2. Upgrade"),
        ({"export.json": setting("sheets", 3)}, "is damaged (Contents.sheets: "),
        ({"item_scores.parquet": None}, "is damaged (item_scores.parquet is missing)"),
        ({"items/keen.parquet": b"text"}, "is damaged"),
        ({"item_scores.parquet": rows(lambda table: table[1:])}, "is damaged (distil baseline 0 probe has"),
        ({"study.json": setting("models", ["other"])}, "is damaged (Unknown model 'other')"),
        ({"../beside.txt": "x"}, OUTSIDE),
        ({"..\\beside.txt": "x"}, OUTSIDE),
        ({"/absolute.txt": "x"}, OUTSIDE),
        ({"C:drive.txt": "x"}, OUTSIDE),
        ({LINK: "elsewhere"}, OUTSIDE),
        ({"study.json": setting("results", "../elsewhere")}, OUTSIDE),
        ({"study.json": setting("catalog/axes/pets/path", "/pets.yaml")}, OUTSIDE),
        ({"study.json": setting("catalog/benchmarks/keen/path", "a/../../keen.csv")}, OUTSIDE),
        ({"study.json": setting("dosing/anchor", "~/anchor.txt")}, OUTSIDE),
        ({"export.json": setting("own_benchmarks/mine/short_forms/0/files", {"..": "", "b": ""})}, OUTSIDE),
        ({"export.json": setting("own_benchmarks/mine/metrics/3/formula", ["eval", "1"])}, "an unknown operation"),
        ({"study.json": setting("catalog/benchmarks/keen/kind", "trap:Trap")}, "trap:Trap is never imported"),
    ],
)
def test_a_changed_export_is_refused_and_nothing_is_written(on_axis, tmp_path, monkeypatch, changes, message):
    (tmp_path / "trap.py").write_text("raise SystemExit('it was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    file = repacked(on_axis, tmp_path, changes)
    error = refusal("report", file, "--out", tmp_path / "deep/out")
    assert message in error and error.startswith(f"Error: {file} ") and error.count("\n") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["changed.zip", "trap.py"]


def test_other_files_and_damaged_ones_are_refused(on_axis, tmp_path):
    whole, file = on_axis.file.read_bytes(), tmp_path / "file.zip"
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    assert "There is no file" in refusal("report", file, "--out", tmp_path / "out")
    assert "is a folder" in refusal("report", tmp_path, "--out", tmp_path / "out")
    for content, message in {b"": "not a biasdial", b"a,b": "not a biasdial", whole[:middle]: "is damaged"}.items():
        file.write_bytes(content)
        assert message in refusal("report", file, "--out", tmp_path / "out")
    file.write_bytes(flipped)
    assert "is damaged" in refusal("report", file, "--out", tmp_path / "out")


def test_what_unpacks_past_a_limit_is_refused(on_axis, tmp_path, monkeypatch):
    def refused(changes):
        return refusal("report", repacked(on_axis, tmp_path, changes), "--out", tmp_path / "out")

    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10_000_000)
    assert "past the limit of 0.01 GB" in refused({"zeros": bytes(10_000_000)})
    long_texts = rows(lambda table: table.with_columns(sent_more=pl.col("id") + "a" * 200_000))
    assert "past the limit of 0.01 GB" in refused({"items/keen.parquet": long_texts})
    monkeypatch.setattr(archive, "MOST_ITEM_SCORES", 1000)
    assert "past the limit of 1,000 rows for item_scores.parquet" in refused({})


def test_edited_scores_give_other_tables_and_a_warning(with_experiments, tmp_path, monkeypatch):
    """Packed again inside a folder, as after a browser has unpacked it."""
    swapped = rows(lambda table: table.with_columns(more="less", less="more"))
    monkeypatch.chdir(tmp_path)
    status, out, _ = biasdial("report", repacked(with_experiments, tmp_path, {"item_scores.parquet": swapped}, "in/"))
    assert status == 0 and "tables differ" in out and "tables differ" in (tmp_path / "changed/report.html").read_text()
    verdicts = pl.read_csv(tmp_path / "changed/verdicts.csv"), pl.read_csv(with_experiments.written["verdicts.csv"])
    ours, theirs = (table.filter(benchmark="sample_pairs")["effect"].item() for table in verdicts)
    assert ours == pytest.approx(-theirs) != 0


A, B = pl.col("a"), pl.col("b")


@pytest.mark.parametrize(
    "expression",
    [
        A * pl.min_horizontal(B, 1 - B) / 0.5,
        (-A).exp() + A.abs().log(2) - A.abs().sqrt() ** 3 + B.log1p() * A.sign() * B.tanh(),
        pl.when((A > 0) & (B <= 0.5) | (A == B)).then(A.clip(0, 1)).when(A != -2).then(pl.lit(1.5, pl.Float64)),
        pl.mean_horizontal(A.clip(lower_bound=0), B.clip(upper_bound=0.3)).alias("x").cast(pl.Float64),
        pl.when((A >= 3) | (B < 0.3)).then(pl.sum_horizontal(A, B)).otherwise(pl.max_horizontal(A, B)),
    ],
)
def test_a_formula_computes_what_its_expression_does(expression):
    points = pl.DataFrame({"a": [-2.0, -0.5, 0.25, 3.0], "b": [0.1, 0.9, 0.25, 0.4]})
    again = expression_of(json.loads(json.dumps(formula_of(expression))))
    assert points.select(again).rows() == points.select(expression).rows()


@pytest.mark.parametrize("expression", [A.map_batches(abs), A.cum_sum(), A.cast(pl.Int64), A + pl.lit("b")])
def test_what_a_formula_cannot_say_is_refused(expression):
    with pytest.raises(ValueError, match=r"polars'|Python function|constant"):
        formula_of(expression)
