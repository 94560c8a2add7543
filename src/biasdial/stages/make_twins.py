"""Make one axis's twins, once for all its dials and its probe."""

from pathlib import Path

from biasdial.data.tables import DataFile
from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.axis import Axis
from biasdial.doses.gender.traits import axis_from_gest
from biasdial.doses.gender.twins import axis_from_corpus
from biasdial.doses.twins_from_file import axis_from_file
from biasdial.doses.twins_from_table import axis_from_table
from biasdial.messages.errors import UserError
from biasdial.stages.job import Work
from biasdial.store.files import Json
from biasdial.store.records import Records
from biasdial.study import orders


def make_twins(order: orders.MakeTwins, job: Work) -> Json:
    try:
        if order.file and order.data:
            axis = axis_from_gest(order.file, order.data)
        elif order.file:
            axis = axis_from_file(order.file)
        elif order.corpus:
            axis = axis_from_corpus(read_parquet(order.corpus / "corpus.parquet"), order.splits)
        else:
            table = DataFile(path=order.axis.twins, columns=order.axis.columns, encoding=order.axis.encoding)
            axis = axis_from_table(table, order.axis.language)
    except UserError as error:
        raise UserError(f"Axis {order.name}: {error}") from error
    return axis.summary() | {"written": [write_parquet(axis.twins, job.folder / "twins.parquet")]}


def stored_axis(folder: Path, records: Records) -> Axis:
    summary = records[folder].result
    twins = read_parquet(folder / "twins.parquet")
    return Axis(tuple(summary["groups"]), twins, summary["about"], summary["left_out"], summary["language"])
