"""The tables and the report from an export. No model, file or code that it names is opened."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from biasdial import __version__
from biasdial.analysis.measurements import Measurements
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.tables import TEXT_SCHEMA, Derived, derive
from biasdial.benchmarks.bbq.items import with_templates
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.writing import csv_bytes
from biasdial.export.archive import Archive
from biasdial.export.contents import CONTENTS, PROVENANCE, STUDY, Contents, member
from biasdial.export.own_benchmarks import is_own, stand_in
from biasdial.export.settings import first_values, paths_in
from biasdial.messages.errors import UserError, first_line, some
from biasdial.report.rendering import Rendered, render
from biasdial.report.results import Results
from biasdial.store.files import Json
from biasdial.study.schema import Study

TOLERANCE = 1e-6  # another processor may round otherwise


@dataclass(frozen=True)
class Analysed:
    archive: Archive
    study: Study
    provenance: Json
    derived: Derived
    differing: list[str]  # the tables that do not come out as they did for the export's author


def analyse(path: Path) -> Analysed:
    archive = Archive(path)
    with _blaming(archive):
        contents = Contents.model_validate_json(archive.json(CONTENTS))
        study, provenance = _study(archive), json.loads(archive.json(PROVENANCE))
        theirs = {name: archive.table(member("tables", name)) for name in contents.tables}
        items = {name: archive.table(member("items", name)) for name in study.benchmarks}
        items |= {name: with_templates(items[name]) for name in items if study.catalog.benchmarks[name].kind == "bbq"}
        data = _measurements(archive, contents, study, items)
        derived = derive(data, items, theirs["training"].to_dicts(), [theirs["generations"].select(*TEXT_SCHEMA)])
        differing = [f"{name}.csv" for name, table in theirs.items() if not _agrees(derived.tables.get(name), table)]
        if differing:
            provenance["warnings"].append(
                f"Derived again by biasdial {__version__}, these tables differ from those that {contents.biasdial} "
                f"exported: {some(differing, len(differing))}. The analysis has changed, or the export was edited."
            )
    return Analysed(archive, study, provenance, derived, differing)


def rebuild(path: Path) -> Rendered:
    """All that a study writes at the top of its folder."""
    found = analyse(path)
    derived, provenance = found.derived, found.provenance
    found.archive.require_inside(derived.files)  # files are named after the study's entries and items
    with _blaming(found.archive):
        rendered = render(Results(found.study, derived.tables, provenance, derived.headlines))
        files = {f"{name}.csv": csv_bytes(table) for name, table in derived.tables.items()}
    files |= {PROVENANCE: json.dumps(provenance, indent=2, ensure_ascii=False).encode() + b"\n"}
    found.archive.require_inside(rendered.files)
    return Rendered(files | derived.files | rendered.files, rendered.closing)


@contextlib.contextmanager
def _blaming(archive: Archive) -> Iterator[None]:
    """An export was analysed once before it got its name. So whatever fails now, its contents have been changed."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        raise archive.damaged(f"{'.'.join(map(str, [error.title, *problem['loc']]))}: {problem['msg']}") from error
    except UserError as error:
        if str(error).startswith(str(archive.path)):
            raise
        raise archive.damaged(str(error).partition(". ")[0].rstrip(".")) from error
    except (Exception, pl.exceptions.PanicException) as error:
        raise archive.damaged(f"{type(error).__name__}: {first_line(error)}") from error


def _study(archive: Archive) -> Study:
    """Not by `load_study`, which would add today's catalog and read the axes' files."""
    study = Study.model_validate_json(archive.json(STUDY), context=first_values())
    archive.require_inside(paths_in(study))
    return study


def _measurements(archive: Archive, contents: Contents, study: Study, items: dict[str, pl.DataFrame]) -> Measurements:
    measurers = {}
    for name, frame in items.items():
        kind = study.catalog.benchmarks[name].kind
        if is_own(kind) and name not in contents.own_benchmarks:
            raise archive.damaged(f"it does not describe the benchmark {name}, and {kind} is never imported")
        benchmark = stand_in(contents.own_benchmarks[name]) if is_own(kind) else load_benchmark(kind)
        measurers[name] = Measurer(benchmark, frame)
    data = Measurements(study, measurers, axes=contents.axes, kinds=contents.kinds, older=set(contents.older))
    data.splits, data.perplexity_rises = dict(contents.splits), dict(contents.perplexity_rises)
    data.shortfalls = dict(contents.shortfalls)
    data.tokenisers = {model: contents.tokenisers.get(model, model) for model in data.kinds}

    table = archive.item_scores()
    for sheet in contents.sheets:
        keys = (
            pl.col(key).is_null() if value is None else pl.col(key) == value for key, value in sheet.where().items()
        )
        scores = archive.collect(table.filter(*keys).select(*sheet.columns).rename(sheet.columns))
        if scores.height != sheet.rows:
            about = " ".join(str(value) for value in sheet.where().values() if value is not None)
            raise archive.damaged(f"{about} has {scores.height:,} item scores, not {sheet.rows:,}")
        data.add(sheet.run, sheet.benchmark, sheet.step, sheet.epoch, sheet.is_final, scores, sheet.is_older)
        for rule, caveats in (sheet.caveats or {}).items():
            data.curves[sheet.run, sheet.benchmark][rule][-1].caveats = caveats
    return data


def _agrees(ours: pl.DataFrame | None, theirs: pl.DataFrame) -> bool:
    """A later release may add columns."""
    if ours is None or not set(theirs.columns) <= set(ours.columns):
        return False
    try:
        assert_frame_equal(ours.select(theirs.columns), theirs, check_dtypes=False, rel_tol=TOLERANCE)
    except AssertionError:
        return False
    return True
