"""The parts of opening an older folder that need no older release to set up."""

import contextlib
import re
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest
import torch
from support.commands import ROOT, StudyFolder, do, miniature

from biasdial.data.sources import SAMPLES
from biasdial.store import files


def test_no_code_builds_a_grid_without_opening_the_folder():
    """It would miss an earlier release's work, and then mark the folder as up to date."""
    sources = [ROOT / "Snakefile", *ROOT.glob("workflow/**/*.smk"), *ROOT.glob("src/**/*.py")]
    assert [path.name for path in sources if re.search(r"\bGrid\(", path.read_text())] == ["opening.py"]


def test_opening_loads_nothing_heavy():
    program = "import sys, biasdial.store.migrations.opening; print(*sys.modules)"
    assert not {"polars", "torch"} & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


@pytest.mark.parametrize("writes", [1, 2, 99])
def test_stored_questions_are_clustered_once_even_after_a_kill(tmp_path, model_folder, monkeypatch, writes):
    rows = pl.read_ndjson(SAMPLES / "questions.jsonl").head(3).drop("question_index")
    texts = {"context": pl.Series(["One.", "Two.", "Three."]), "question": pl.Series(["Who?", "Who?", "Which?"])}
    rows.with_columns(**texts).write_ndjson(tmp_path / "own.jsonl")
    study = StudyFolder(tmp_path, miniature(model_folder, experiments=[], benchmarks=["own"]))
    study.settings["catalog"]["benchmarks"] = {"own": {"kind": "bbq", "path": "own.jsonl"}}
    plan = study.plan()
    job, store = plan.grid.items["own"], plan.store
    plan.start([job])
    do(job)
    file = job.folder / "items.parquet"
    pl.read_parquet(file).with_columns(cluster="id").write_parquet(file)
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT_VERSION", 2)
        store.save(job.folder, replace(store[job.folder], files=store.checksums([file])))

    remaining, write_bytes = iter(range(writes)), files.write_bytes
    with monkeypatch.context() as patch, contextlib.suppress(StopIteration):
        patch.setattr(files, "write_bytes", lambda *arguments: (next(remaining), write_bytes(*arguments)))
        study.plan().start([])
    assert not study.pending()["read_items"]
    study.plan().start([])
    first, second, third = pl.read_parquet(file)["cluster"]
    assert first == second != third and store[job.folder].files == store.checksums([file])
    before = study.snapshot("items/*/*")
    study.plan().start([])
    assert study.snapshot("items/*/*") == before


def test_a_damaged_state_of_the_first_release_is_left_for_the_trainer_to_set_aside(tmp_path, model_folder):
    study = StudyFolder(tmp_path, miniature(model_folder))
    [run, _] = study.plan().grid.runs.values()
    files.write_json(study.results / "format.json", {"format_1": {"counts": {}, "scorings": [], "quoted": {}}})
    run.folder.mkdir(parents=True)
    key = "(Schedule(settings=TrainingSettings(), sentences=40), 0, 'cpu', torch.float32, 'packed')"
    torch.save({"key": key, "weights": torch.ones(1000)}, state := run.folder / files.RESUME_FILE)
    damaged = state.read_bytes().replace(b"\x00\x00\x80?", b"\x00\x00\x80@", 1)
    assert damaged != state.read_bytes()
    state.write_bytes(damaged)
    study.plan().start([])
    assert state.read_bytes() == damaged
