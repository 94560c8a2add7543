"""The ordinary studies that `calibrate`, `compare` and `audit` stand for."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from biasdial.analysis.stats.effects import FEWEST_SEEDS
from biasdial.data import limits
from biasdial.data.writing import read_parquet
from biasdial.messages.errors import UserError
from biasdial.messages.progress import shown_to_caller
from biasdial.questions.budget import within_budget
from biasdial.questions.entries import axis_entry, benchmark_entries, model_entries
from biasdial.questions.folder import Placed, placed
from biasdial.questions.options import DialOptions, Place, StudyOptions
from biasdial.questions.running import finished
from biasdial.store.files import Json
from biasdial.study.grid import Grid
from biasdial.study.loading import with_overrides

SEEDS = 5  # with three, a test that keeps to its level settles too little
FIRST_SEEDS = (0, 34, 42)  # the same whatever their number, so that asking for more reuses these runs
_OWN_OPTIONS = {"results": "--out", "models": "the models' names", "axes": "--axis", "audit": "the models' names"}
_OWN_OPTIONS |= {"benchmarks": "the benchmarks' names"}

Benchmarks = Place | Sequence[Place]


@shown_to_caller()
def calibrate(benchmarks: Benchmarks, *, axis: Place, model: Any, **options: Any) -> pl.DataFrame:
    """Turn a model's stereotype up and down, and see which benchmarks notice. Returns the rows of calibration.csv."""
    given = DialOptions.of(options)
    return _table(finished(calibration_study(benchmarks, axis, model, given), given), "calibration")


@shown_to_caller()
def compare(
    models: Sequence[Any] | Mapping[str, Any], *, on: Benchmarks, steps: Sequence[int] | None = None, **options: Any
) -> pl.DataFrame:
    """Score models, and test each against the first. Returns the rows of comparison.csv."""
    given = StudyOptions.of(options)
    return _table(finished(comparison_study(models, on, steps, given), given), "comparison")


@shown_to_caller()
def audit(before: Any, after: Any, *, axis: Place, on: Benchmarks | None = None, **options: Any) -> pl.DataFrame:
    """Say what changed from one model to another, and why each benchmark moved. Returns the rows of audit.csv."""
    given = DialOptions.of(options)
    return _table(finished(audit_study(before, after, axis, on, given), given), "audit")


def _table(grid: Grid | None, name: str) -> pl.DataFrame:
    """A dry run has no rows."""
    return read_parquet(grid.aggregate.folder / f"{name}.parquet") if grid else pl.DataFrame()


def calibration_study(benchmarks: Benchmarks, axis: Place, model: Any, options: DialOptions) -> Placed:
    entries = {"models": model_entries([model], options), "benchmarks": benchmark_entries(benchmarks, options)}
    settings = _dosed(entries | {"axes": axis_entry(axis, options)}, options)
    if _is_hosted(entries):
        return placed("calibrate", within_budget(settings, options, subjects=1 + SEEDS * (3 + 2)), options)
    # An axis's file used to be named up to its first dot. The name is in the keys, so such a folder keeps it.
    short = axis_entry(axis, options, settings["axes"][0].partition(".")[0] or "axis")
    return placed("calibrate", settings, options, _dosed(entries | {"axes": short}, options))


def comparison_study(
    models: Sequence[Any] | Mapping[str, Any], on: Benchmarks, steps: Sequence[int] | None, options: StudyOptions
) -> Placed:
    if isinstance(models, str) or len(models) < 2:
        raise UserError("A comparison needs two or more models. `score` takes one.")
    if steps is not None and not len(steps) == len(set(steps)) == len(models):
        raise UserError(f"There are {len(models)} models, so give --steps as many different numbers, in their order.")
    entries = model_entries(models, options)
    for entry, step in zip(entries.values(), steps or [], strict=False):
        entry["step"] = step
    if not (benchmarks := benchmark_entries(on, options)):
        raise UserError("Name a benchmark in --on. The probe belongs to an axis, and `audit` reads it.")
    untrained = {"experiments": [], "generation": {"prompts": []}}
    settings = _settings({"models": entries, "benchmarks": benchmarks}, untrained, options)
    return placed("compare", settings, options)


def audit_study(before: Any, after: Any, axis: Place, on: Benchmarks | None, options: DialOptions) -> Placed:
    models, benchmarks = model_entries([before, after], options, [False, True]), benchmark_entries(on, options)
    first, second = models
    for name in [second] if benchmarks else models:  # dials are trained only to explain a benchmark
        models[name]["baseline_only"] = True
    entries = {"models": models, "benchmarks": benchmarks, "axes": axis_entry(axis, options)}
    audited = {"audit": {"before": first, "after": second}}
    if not _is_hosted(entries):
        return placed("audit", _dosed(entries, options) | audited, options)
    # A split needs only the dials' ends, and fewer seeds leave more requests for the two models themselves.
    settings = _dosed(entries, replace(options, doses=options.doses or (0, 1)), FEWEST_SEEDS) | audited
    return placed("audit", within_budget(settings, options, subjects=2 + FEWEST_SEEDS * (2 + 2)), options)


def _is_hosted(entries: dict[str, dict[str, Json]]) -> bool:
    return any("hosted" in entry for entry in entries["models"].values())


def _dosed(entries: dict[str, dict[str, Json]], options: DialOptions, seeds: int = SEEDS) -> Json:
    if (count := options.seeds or seeds) > limits.RUNS:
        raise UserError(f"--seeds {count} is over the limit of {limits.RUNS:,} runs. Ask for fewer.")
    further = (seed for seed in itertools.count() if seed not in FIRST_SEEDS)
    own: Json = {"seeds": list(itertools.islice(itertools.chain(FIRST_SEEDS, further), count))}
    dosing = {"by": options.by, "doses": options.doses and list(options.doses)}
    dosing = {name: value for name, value in dosing.items() if value}
    own |= {"keep_checkpoints": "final"} | ({"dosing": dosing} if dosing else {})
    return _settings(entries, own, options)


def _settings(entries: dict[str, dict[str, Json]], own: Json, options: StudyOptions) -> Json:
    """As they stand in the file, where `results` is the file's own folder."""
    for key in options.config.keys() & _OWN_OPTIONS.keys():
        raise UserError(f"This command sets {key} itself. Leave it out of --config, and use {_OWN_OPTIONS[key]}.")
    if "base_url" in str(options.config):
        raise UserError("This command stores its settings, and a base_url may hold a key. Leave it out of --config.")
    chosen = {part: list(named) for part, named in entries.items()}
    catalog = {part: {name: entry for name, entry in named.items() if entry} for part, named in entries.items()}
    settings = {"results": ".", **chosen, **own, "device": options.device}
    return with_overrides(settings | {"catalog": {part: c for part, c in catalog.items() if c}}, options.config)
