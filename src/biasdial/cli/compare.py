"""`biasdial compare`"""

import json
import logging
from argparse import Namespace
from pathlib import Path

from biasdial.analysis.item_files import file_changes
from biasdial.cli.arguments import options_of
from biasdial.data.writing import read_parquet
from biasdial.messages.errors import UserError
from biasdial.questions.options import StudyOptions
from biasdial.questions.running import finished
from biasdial.questions.studies import comparison_study
from biasdial.report.tables.formats import as_text
from biasdial.report.wording import number, with_interval

log = logging.getLogger(__name__)


def main(arguments: Namespace) -> None:
    if arguments.on:
        _compare_models(arguments)
    elif len(arguments.sides) == 2 and not arguments.steps and not any(map(_is_model, arguments.sides)):
        _compare_files(arguments)
    else:
        raise UserError("Give models with --on and their benchmarks, such as --on crows,bbq, or two --items files.")


def _is_model(side: str) -> bool:
    return Path(side).is_dir() or not (Path(side).exists() or Path(side).suffix)


def _compare_models(arguments: Namespace) -> None:
    options = options_of(StudyOptions, arguments)
    if grid := finished(comparison_study(arguments.sides, arguments.on, arguments.steps, options), options):
        rows = read_parquet(grid.aggregate.folder / "comparison.parquet").to_dicts()
        print(json.dumps(rows, indent=2) if arguments.json else grid.closing())


def _compare_files(arguments: Namespace) -> None:
    if options_of(StudyOptions, arguments) != StudyOptions():
        raise UserError("Two --items files are compared as they are. Leave out all options but --benchmark and --json.")
    before, after = map(Path, arguments.sides)
    rows = file_changes(before, after, arguments.benchmark)
    log.info("Each side is one model, so the intervals cover items only, and not the luck of a training seed.")
    if arguments.json:
        print(json.dumps(list(map(vars, rows)), indent=2))
        return
    effects = (with_interval(row.effect, row.low, row.high, signed=True) for row in rows)
    lines = [[r.subset, r.metric, number(r.before), number(r.after), next(effects), number(r.p)] for r in rows]
    header = ["subset", "metric", "before", "after", "effect [95% interval]", "p"]
    print(as_text(header, lines, [row.caveat for row in rows]))
