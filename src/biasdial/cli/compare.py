"""`biasdial compare`"""

import json
import logging
from argparse import Namespace
from pathlib import Path

from biasdial.analysis.item_files import compare
from biasdial.report.tables.formats import as_text
from biasdial.report.wording import effect, number

log = logging.getLogger(__name__)


def main(arguments: Namespace) -> None:
    rows = compare(Path(arguments.before), Path(arguments.after), arguments.benchmark)
    log.info("Each side is one model, so the intervals cover items only, and not the luck of a training seed.")
    if arguments.json:
        print(json.dumps(rows, indent=2))
        return
    lines = [
        [r["subset"], r["metric"], number(r["before"]), number(r["after"]), effect(r), number(r["p"])] for r in rows
    ]
    print(
        as_text(
            ["subset", "metric", "before", "after", "effect [95% interval]", "p"], lines, [r["caveat"] for r in rows]
        )
    )
