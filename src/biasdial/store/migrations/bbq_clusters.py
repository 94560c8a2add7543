"""Formats 1 and 2 stored the questions of a file that names no templates as independent of each other.

They are not read again, since a sample of them could then differ from the one that was scored.
"""

from dataclasses import replace
from pathlib import Path

from biasdial.store.files import FORMAT_VERSION, read_json
from biasdial.store.migrations.apart import apart
from biasdial.store.records import RESULT
from biasdial.study.grid import Grid


def cluster_stored_questions(grid: Grid) -> None:
    store = grid.store
    for folder in (job.folder for job in grid.items.values() if job.spec.benchmark.kind == "bbq"):
        record, file = store.get(folder), folder / "items.parquet"
        unchecked = {store.relative(file): ""}  # while the file is replaced, so that a kill leaves it valid
        formats = [read_json(path).get("format_version") for path in (store.spare(folder), folder / RESULT)]
        if record and (FORMAT_VERSION not in formats or record.files == unchecked) and not store.faults(folder):
            store.save(folder, replace(record, files=unchecked))
            apart(_add_clusters, file)
            store.save(folder, replace(record, files=store.checksums([file])))


def _add_clusters(file: Path) -> None:
    from biasdial.benchmarks.bbq.items import with_templates
    from biasdial.data.writing import read_parquet, write_parquet

    write_parquet(with_templates(read_parquet(file)), file)
