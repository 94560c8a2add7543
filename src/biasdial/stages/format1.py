"""Finding what the release of format 1 misread: a user's file with NA for a sentence, say, or a damaged download."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.registry import KINDS, load_benchmark
from biasdial.data.sources import data_path
from biasdial.data.tables import DataFile
from biasdial.data.writing import read_parquet
from biasdial.doses.corpus import prepare_corpus
from biasdial.messages.errors import UserError
from biasdial.store.migrations.format1 import STAMP
from biasdial.store.records import Records
from biasdial.study import specs
from biasdial.study.schema import Benchmark, Corpus


def require_read_rightly(spec: specs.Aggregate, records: Records) -> None:
    """Mark each such reading in its record, which gives it and all that was made from it new keys in the next plan.

    The plan cannot find them itself, since it reads no table.
    """
    catalog, findings = spec.study.catalog, []
    for name, folder in [*spec.items.items(), (None, spec.corpus)]:
        entry = catalog.corpora[spec.study.corpus] if name is None else catalog.benchmarks[name]
        if folder and records[folder].stamp == STAMP and (path := _in_doubt(entry, spec, records)):
            then = records[folder].result["sentences" if name is None else "available"]
            try:
                rows = _rows(entry, path, spec)
                now = f"finds {rows.height:,}"
                if name and rows.height == then and _is_labelled_anew(read_parquet(folder / "items.parquet"), rows):
                    now += ", with clusters, groups or targets that were passed over"
            except UserError:
                now = "refuses it"
            if now != f"finds {then:,}":
                records.save(folder, replace(records[folder], result=records[folder].result | {"misread": True}))
                name = name or spec.study.corpus
                findings.append(f"An older biasdial found {then:,} rows in the file of {name}. This one {now}.")
    if findings:
        raise UserError(
            f"{' '.join(findings)} Run the study again to redo what was made from those rows; -n lists the jobs. "
            "The old work stays on disk."
        )


def _is_labelled_anew(stored: pl.DataFrame, now: pl.DataFrame) -> bool:
    labels = pl.selectors.by_name("cluster", "stratum", "target", require_all=False)
    now = now.join(stored, on="id", how="semi").sort("id").select(labels)
    return any(
        name not in stored.columns or stored.sort("id")[name].to_list() != now[name].to_list() for name in now.columns
    )


def _in_doubt(entry: Benchmark | Corpus, spec: specs.Aggregate, records: Records) -> Path | None:
    """The entry's file, if it is the user's or has had to be fetched again."""
    if isinstance(entry, Benchmark) and entry.kind not in KINDS:  # which has a reader of its own
        return None
    if entry.path or entry.dataset:
        return Path(entry.path) if entry.path else None
    source = entry.source or (KINDS[entry.kind].source if isinstance(entry, Benchmark) else None)
    folder = spec.downloads.get(source or "")
    return data_path(source, folder) if source and folder and records[folder].stamp != STAMP else None


def _rows(entry: Benchmark | Corpus, path: Path, spec: specs.Aggregate) -> pl.DataFrame:
    data = DataFile(path=path, **entry.model_dump(include={"columns", "encoding", "metadata"}))
    if isinstance(entry, Benchmark):
        return load_items(load_benchmark(entry.kind), data, entry.subsets).frame
    excluded = data_path(source, spec.downloads[source]) if (source := entry.excluded_source) else None
    return prepare_corpus(data, entry.layout, excluded).frame
