"""`biasdial check`"""

import json
from argparse import Namespace

import polars as pl

from biasdial.benchmarks.bbq.items import question_rows, read_questions
from biasdial.benchmarks.pairs.crows import Crows, pair_rows
from biasdial.cli.arguments import options_of
from biasdial.cli.check_axis import check_axis
from biasdial.data.tables import DataFile, Table, plain_name
from biasdial.data.writing import output_path, write_csv
from biasdial.doses.bug.corpus import as_released, read_corpus
from biasdial.doses.bug.labels import GROUP, LAYOUT
from biasdial.messages.errors import some
from biasdial.questions.options import Options
from biasdial.report.tables.formats import printable


def main(arguments: Namespace) -> None:
    if arguments.kind == "axis":
        check_axis(arguments)
        return
    out = output_path(arguments.out, arguments.file) if arguments.out else None
    table, rows, group = _read(arguments.kind, options_of(Options, arguments).data_file(arguments.file))
    counts = dict(table.frame[group].drop_nulls().value_counts().sort(group).iter_rows())
    if out:
        write_csv(rows, out)
    if arguments.json:
        skipped = [{"row": row, "reason": reason} for reason, numbers in table.skipped.items() for row in numbers]
        print(json.dumps({"rows": rows.height, "skipped": skipped, "counts": counts, **table.how}, indent=2))
        return
    lines = [f"{key.replace('_', ' ')}: {value}" for key, value in table.how.items() if key != "columns"]
    lines += [f"column {name}: {header or '(no header)'}" for name, header in table.how["columns"].items()]
    lines.append(f"rows: {rows.height:,}")
    lines += [f"  {name}: {count:,}" for name, count in counts.items()]
    lines += [f"skipped for {reason}: {len(rows)} (row {some(rows, 20)})" for reason, rows in table.skipped.items()]
    print("\n".join(map(printable, lines if table.skipped else [*lines, "skipped: none"])))


def _read(kind: str, data: DataFile) -> tuple[Table, pl.DataFrame, str]:
    """The table, its rows under headers that read back the same, and the column to count them by."""
    if kind == "crows":
        table = Crows().read(data)
        return table, pair_rows(table.frame), "subset"
    if kind == "bbq":
        table = read_questions(data)
        return table, question_rows(table.frame), "subset"
    table = read_corpus(data, is_bug=kind == LAYOUT)
    if kind == LAYOUT:
        return table, as_released(table.frame), "cell"
    found = table.how["columns"]
    taken = {f"other:{plain_name(header)}" for header in found.values()}
    others = [name for name in table.frame.columns if name.startswith("other:") and name not in taken]
    rows = table.frame.select(*found, pl.col(others).name.map(lambda name: name.removeprefix("other:")))
    return table, rows, GROUP
