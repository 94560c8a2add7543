"""Make one axis's twins, once for all its dials and its probe."""

from pathlib import Path

from biasdial.data.tables import DataFile
from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.axis import Axis
from biasdial.doses.bug.twins import axis_from_corpus
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.gest import axis_from_gest
from biasdial.doses.sources.table import axis_from_table
from biasdial.messages.errors import UserError
from biasdial.stages.job import Work
from biasdial.store.files import Json
from biasdial.store.records import Records
from biasdial.study import specs


def make_twins(spec: specs.MakeTwins, job: Work) -> Json:
    try:
        if spec.file and spec.data:
            axis = axis_from_gest(spec.file, spec.data)
        elif spec.file:
            axis = axis_from_file(spec.file, spec.is_plain)
        elif spec.corpus:
            axis = axis_from_corpus(read_parquet(spec.corpus / "corpus.parquet"), spec.splits)
        else:
            table = DataFile(path=spec.axis.twins, columns=spec.axis.columns, encoding=spec.axis.encoding)
            axis = axis_from_table(table, spec.axis.language)
    except UserError as error:
        raise UserError(f"Axis {spec.name}: {error}") from error
    return axis.summary() | {"written": [write_parquet(axis.twins, job.folder / "twins.parquet")]}


def stored_axis(folder: Path, records: Records) -> Axis:
    summary = records[folder].result
    twins = read_parquet(folder / "twins.parquet")
    return Axis(tuple(summary["groups"]), twins, summary["about"], summary["left_out"], summary["language"])
