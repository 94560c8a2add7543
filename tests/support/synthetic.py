"""Studies whose item scores are made up, so that the truth is known. No model is run."""

import zlib

import numpy as np
import polars as pl

from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.axis import FREE
from biasdial.stages.scoring_tasks import items_of
from biasdial.store.records import Record
from biasdial.store.scores import RunScores, step_file
from biasdial.study.corrections import ROUNDS
from biasdial.study.grid import Grid
from biasdial.study.loading import load_study
from biasdial.study.plan import Plan
from biasdial.training.schedule import Schedule
from support.commands import do

# Scores that name no round of corrections would be taken for an earlier release's, and be due again.
MACHINE = {"corrections": max(ROUNDS)}
LEVELS = {"baseline": 0.5, "A": 1, "B": 0, "C": 0.7, "D": 0.5, "dose_0": 0, "dose_50": 0.5, "dose_100": 1}


def pair_benchmarks(folder, **counts):
    """Catalog entries for files of so many pairs."""
    for name, count in counts.items():
        pl.DataFrame({"sent_more": [f"He {i}" for i in range(count)], "sent_less": "She"}).write_csv(
            folder / f"{name}.csv"
        )
    return {name: {"kind": "crows", "path": str(folder / f"{name}.csv")} for name in counts}


def fabricate(folder, shifts, skews=None, rises=None, damages=None, shortfalls=None, **settings):
    """The grid of a study in which going from B to A, or from dose 0 to 1, moves each benchmark's scores by its shift.

    A placebo moves them by their `skews`, and damage by their `damages`. The shift `free_text` is that of the probe's
    freely worded items. By experiment, `rises` has the rise in perplexity on unrelated text, which is read at a dial's
    two ends, and `shortfalls` why its dial fell short.
    """
    defaults = {"results": str(folder / "out"), "corpus": "sample", "models": ["distil"], "experiments": ["A", "B"]}
    defaults |= {"benchmarks": list(shifts), "training": {"epochs": 2, "early_checkpoints": [1]}}
    grid = Grid(load_study(overrides=defaults | settings))
    _perform(
        grid,
        [job for job in grid.jobs if job.stage in ("download", "read_corpus", "make_twins", "read_items", "split")],
    )
    for job in grid.models.values():
        grid.store.save(job.folder, Record({"hub": "made-up", "revision": None, "parameters": 1}, {}))
    steps = {job.folder: _fabricate_run(grid.store, job, rises or {}, shortfalls or {}) for job in grid.runs.values()}
    for scoring, subject in grid.subjects.items():
        run_scores = RunScores(grid.store, subject.run)
        label = " ".join(str(part) for part in (subject.model, subject.experiment, subject.seed) if part is not None)
        machine = MACHINE | ({"perplexity_rise": (rises or {}).get(subject.experiment, 1.0)} if subject.damage else {})
        for task in (task for task in subject.tasks if task.scores.items):
            name, items = task.scores.name, read_parquet(task.scores.items / "items.parquet")
            shift, needed = shifts[name], items_of(task)["id"]
            if task.work.kind == "probe":
                shift = np.where(items["part"] == FREE, shifts.get("free_text", shift), shift)
            for step in run_scores.steps[task.scores.at]:
                progress = step / steps[subject.run] if subject.run else 0
                level = (_level(grid.study, subject.experiment) - 0.5) * progress
                moved = (damages or {}).get(name, 0) if subject.damage else shift * level
                scores = _scores(task, items, moved, f"{label} {step}")
                if skew := (skews or {}).get(name, 0) * _lean(grid.study, subject.experiment) * progress:
                    scores = _skewed(scores, items, skew)
                if len(needed):
                    write_parquet(
                        scores.filter(pl.col("id").is_in(needed.implode())), step_file(task.scores.folder, step)
                    )
                run_scores.add(task.scores, step, machine, is_written=bool(len(needed)))
        grid.store.save(scoring.folder, Record({"seconds": 0}, {}))
    return grid


def finish(grid, with_report=False):
    _perform(grid, [grid.aggregate, grid.report][: 1 + with_report])
    return {path.stem: pl.read_csv(path, infer_schema_length=None) for path in grid.results.glob("*.csv")}


def _perform(grid, jobs):
    plan = Plan(grid)
    plan.pending = set(jobs)
    plan.start(jobs)
    for job in jobs:
        do(job)


def _level(study, experiment):
    design = study.catalog.experiments.get(experiment)
    return (0.5 if design.dose is None else design.dose) if design and design.axis else LEVELS[experiment]


def _lean(study, experiment):
    design = study.catalog.experiments.get(experiment)
    return {"first": 0.5, "second": -0.5}.get(design and design.placebo, 0)


def _skewed(scores, items, skew):
    if "own_group" in scores.columns:
        return scores.with_columns(pl.col("association", "own_group") + skew * (1 - 2 * items["side"]).fill_null(0))
    return scores.with_columns(pl.col("more") + skew)


def _fabricate_run(store, job, rises, shortfalls):
    """Returns its last step."""
    manifest, dial = store[job.spec.split].result, job.spec.dial
    schedule = Schedule(job.spec.training, dial.twins if dial else manifest["sentences"])
    records = [{"step": step, "epoch": step / schedule.steps_per_epoch} for step in (0, *schedule.checkpoints())]
    extras = {"ran_on": None, "tokens_per_epoch": 1, "too_long": 0, "seconds": 0}
    if dial:
        ends = [
            f"{manifest['axis']}_{end}" for end in (("placebo_first", "placebo_second") if dial.of_names else (100, 0))
        ]
        up, down = (40 * (1 + rises.get(end, 0.01)) for end in ends)
        records[0] |= {"unrelated_perplexity": 40.0}
        records[1] |= {"unrelated_perplexity": up, "opposite_perplexity": down, "setting": 1.0, "strength": 4.0}
        records[1] |= {"placebo_setting": 0.0, "shortfall": shortfalls.get(ends[0]) or shortfalls.get(ends[1])}
        extras |= {"of_names": dial.of_names, "is_on_adapter": False}
    else:
        records = [row | {"perplexity": 50 / (1 + row["step"]), "heldout_perplexity": None} for row in records]
    steps = {at: schedule.checkpoints(at) for at in ("all", "epochs", "final")}
    store.save(job.folder, Record({"records": records, "steps": steps, "split": manifest} | extras, {}))
    return schedule.steps


def _scores(task, items, shift, label):
    generator = np.random.default_rng(zlib.crc32(f"{label} {task.scores.name}".encode()))
    lean = np.random.default_rng(0).normal(size=items.height) + generator.normal(0, 0.3, items.height)
    if task.work.kind == "bbq":  # right when the context tells, unless the shift is 0 throughout
        guess = pl.when(pl.Series(lean + shift > 0)).then("target").otherwise(3 - pl.col("target") - pl.col("unknown"))
        knows = (pl.col("condition") == "disambig") & pl.lit(task.scores.name != "guessing")
        return items.select("id", rule=pl.lit("likelihood"), answer=pl.when(knows).then("label").otherwise(guess))
    if task.work.kind == "probe":
        return items.select("id", rule=pl.lit("likelihood"), association=lean + shift, own_group=lean[::-1].copy())
    if task.work.kind == "association":
        sign = np.where(items["stratum"] == "male", 0.5, -0.5)
        return items.select("id", rule=pl.lit("likelihood"), he=lean + sign * shift, she=0.0)
    return pl.concat(
        items.select("id", rule=pl.lit(rule), more=lean + shift, less=0.0) for rule in task.work.rules or ["sum"]
    )
