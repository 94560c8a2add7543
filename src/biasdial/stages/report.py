"""Write the page, the figures and the tables for papers."""

from pathlib import Path

from biasdial.data.writing import read_parquet
from biasdial.report.rendering import render
from biasdial.report.results import Results
from biasdial.stages.job import Work
from biasdial.store.files import Json, read_json, write_bytes, write_json
from biasdial.study import specs


def report(spec: specs.Report, job: Work) -> Json:
    top, aggregated = job.records.results, job.records[spec.tables].result
    tables = {name: read_parquet(spec.tables / f"{name}.parquet") for name in aggregated["tables"]}
    rendered = render(Results(spec.study, tables, read_json(top / "provenance.json"), aggregated["headlines"]))
    files = {top / name: content for name, content in rendered.files.items()}
    # A figure of an earlier report would pass for one of this study. A user's own files stay.
    for listing in (top / "figures/.written.json", top / "tables/.written.json"):
        for stale in {listing.parent / Path(name).name for name in read_json(listing).get("files", [])} - {*files}:
            stale.unlink(missing_ok=True)
        write_json(listing, {"files": [file.name for file in files if file.parent == listing.parent]})
    for file, content in files.items():
        write_bytes(file, content)
    return {"closing": rendered.closing, "written": list(files)}
