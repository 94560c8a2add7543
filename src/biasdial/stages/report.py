"""Write the page, the figures and the tables for papers."""

from pydantic import TypeAdapter

from biasdial.analysis.rows import Headline
from biasdial.data.writing import read_parquet
from biasdial.report.rendering import render
from biasdial.report.results import Results
from biasdial.stages.job import Work
from biasdial.stages.listed import write_listed
from biasdial.store.files import Json, read_json
from biasdial.study import specs


def report(spec: specs.Report, job: Work) -> Json:
    top, aggregated = job.records.results, job.records[spec.tables].result
    tables = {name: read_parquet(spec.tables / f"{name}.parquet") for name in aggregated["tables"]}
    headlines = TypeAdapter(list[Headline]).validate_python(aggregated["headlines"])
    rendered = render(Results(spec.study, tables, read_json(top / "provenance.json"), headlines))
    return {"closing": rendered.closing, "written": write_listed(top, rendered.files, ["figures", "tables"])}
