"""`biasdial export`"""

import os
from argparse import Namespace
from pathlib import Path
from shlex import quote

from biasdial.export.writing import write_export
from biasdial.messages.errors import UserError
from biasdial.messages.progress import size
from biasdial.store.migrations.opening import open_study
from biasdial.study.loading import find_study, load_study, parse_overrides
from biasdial.study.plan import Plan


def main(arguments: Namespace) -> None:
    out = Path(arguments.out).expanduser()
    if os.path.lexists(out):
        raise UserError(f"{out} already exists. Give --out the name of a new file.")
    grid = open_study(load_study(find_study(arguments.study), parse_overrides(arguments.config)))
    if not grid.results.exists():
        raise UserError(f"The study has no results in {grid.results}. Run it first, with the same --config.")
    with grid.store.claim():
        if pending := Plan(grid).survey().pending - {grid.report}:
            stages = ", ".join(dict.fromkeys(job.stage for job in grid.jobs if job in pending))
            raise UserError(
                f"The study is not finished, or has changed since it ran ({stages} would run). Run it first, with "
                "the same --config."
            )
        count = write_export(grid, out)
    print(f"Wrote {out}: {count:,} item scores in {size(out.stat().st_size)}.")
    print(f"Anyone can build the tables and the report from it with: biasdial report {quote(str(out))}")
