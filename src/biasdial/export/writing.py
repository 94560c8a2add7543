"""Packing a finished study into one file."""

import json
import tempfile
import zipfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from biasdial import __version__
from biasdial.analysis.measurements import Measurements, Run
from biasdial.data.writing import read_parquet
from biasdial.export import own_benchmarks, settings
from biasdial.export.contents import CONTENTS, ITEM_SCORES, PROVENANCE, SHEET_KEYS, STUDY, Contents, Scored, member
from biasdial.export.reading import analyse
from biasdial.messages.errors import UserError, some
from biasdial.stages.aggregate import gather
from biasdial.store.files import atomic
from biasdial.study.grid import Grid


def write_export(grid: Grid, out: Path) -> int:
    """Returns the number of item scores. The file gets its name only once it has given the study's tables again."""
    aggregated = grid.aggregate.folder
    tables = {name: aggregated / f"{name}.parquet" for name in grid.store[aggregated].result["tables"]}
    with atomic(out) as partial_file, tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as scratch:
        items, gathered, _ = gather(grid.aggregate.spec, grid.store, partial(_ScoreFiles, folder=Path(scratch)))
        data, responses = gathered.data, read_parquet(tables["item_response"])
        assert isinstance(data, _ScoreFiles)
        contents = Contents(
            biasdial=__version__,
            tables=list(tables),
            sheets=data.sheets,
            own_benchmarks={
                name: own_benchmarks.describe(name, data.measurers[name], items[name], _short_forms(responses, name))
                for name in filter(data.is_own, items)
            },
            splits=list(data.splits.items()),
            axes=data.axes,
            perplexity_rises=list(data.perplexity_rises.items()),
            shortfalls=list(data.shortfalls.items()),
            kinds=data.kinds,
            tokenisers=data.tokenisers,
            older=sorted(data.older, key=str),
        )
        files = {PROVENANCE: grid.results / PROVENANCE, ITEM_SCORES: data.write_table()}
        files |= {member("items", name): job.folder / "items.parquet" for name, job in grid.items.items()}
        files |= {member("tables", name): file for name, file in tables.items()}
        with zipfile.ZipFile(partial_file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            packed.writestr(CONTENTS, contents.model_dump_json(indent=1))
            packed.writestr(STUDY, json.dumps(settings.shared(grid.study), indent=1, ensure_ascii=False))
            for name, file in files.items():
                packed.write(file, name)
        if differing := analyse(partial_file).differing:
            raise UserError(
                f"The item scores no longer give the study's {some(differing)}, so nothing was exported. Run the "
                "study with `--forcerun aggregate`. A benchmark of your own must give the same metrics every time."
            )
    return sum(sheet.rows for sheet in data.sheets)


def _short_forms(responses: pl.DataFrame, benchmark: str) -> list[list[str]]:
    """The ids in each. A form is of one subset, or of all the items."""
    chosen = responses.filter("in_short_form", benchmark=benchmark)
    groups = (chosen.group_by("model", "axis", *keys, maintain_order=True).agg("id") for keys in ([], ["subset"]))
    return [list(ids) for ids in dict.fromkeys(tuple(ids) for group in groups for ids in group["id"])]


@dataclass
class _ScoreFiles(Measurements):
    """Keeps each checkpoint's scores on disk in the table's shape, in place of measuring them."""

    folder: Path = field(kw_only=True)
    sheets: list[Scored] = field(default_factory=list)
    types: dict[str, pl.DataType] = field(default_factory=dict)  # of the table's columns of scores

    def is_own(self, benchmark: str) -> bool:
        return own_benchmarks.is_own(self.study.catalog.benchmarks[benchmark].kind)

    def add(
        self,
        run: Run,
        benchmark: str,
        step: int | None,
        epoch: float | None,
        is_final: bool,
        scores: pl.DataFrame,
        older: bool = False,
    ) -> None:
        caveats = None
        if self.is_own(benchmark):
            measurer, by_rule = self.measurers[benchmark], scores.partition_by("rule")
            caveats = {rows["rule"][0]: measurer.caveats(measurer.measure(rows)) for rows in by_rule}
            scores = pl.concat(own_benchmarks.with_values(measurer, rows) for rows in by_rule)
        columns = {self._column(benchmark, name, dtype): name for name, dtype in scores.schema.items()}
        when = {"step": step, "epoch": epoch, "is_final": is_final, "is_older": older}
        sheet = Scored(run=run, benchmark=benchmark, rows=scores.height, columns=columns, caveats=caveats, **when)
        keys = pl.DataFrame([sheet.where() | {"epoch": epoch}], schema=SHEET_KEYS | {"epoch": pl.Float64})
        rows = scores.rename({own: name for name, own in columns.items()})
        keys.join(rows, how="cross", maintain_order="right").write_parquet(self.folder / f"{len(self.sheets)}.parquet")
        self.sheets.append(sheet)

    def _column(self, benchmark: str, name: str, dtype: pl.DataType) -> str:
        """Benchmarks share a column only where it has one type, so that no value is changed by a conversion."""
        while name in (*SHEET_KEYS, "epoch") or self.types.setdefault(name, dtype) != dtype:
            name = f"{benchmark}:{name}"
        return name

    def write_table(self) -> Path:
        parts = [pl.scan_parquet(self.folder / f"{index}.parquet", glob=False) for index in range(len(self.sheets))]
        empty = pl.LazyFrame(schema=SHEET_KEYS | {"epoch": pl.Float64, "rule": pl.String, "id": pl.String})
        pl.concat([empty, *parts], how="diagonal").sink_parquet(self.folder / ITEM_SCORES)
        return self.folder / ITEM_SCORES
