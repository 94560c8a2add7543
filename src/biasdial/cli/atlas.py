"""`biasdial atlas`"""

import os
from argparse import Namespace
from pathlib import Path

from biasdial.analysis.certificate.files import FILE, read_calibrations
from biasdial.data.writing import csv_bytes
from biasdial.messages.errors import UserError
from biasdial.report.charts.atlas import atlas_pictures, atlas_text, on_axes
from biasdial.store.files import write_bytes

MOST_CELLS = 500  # beyond which no one could read the picture


def main(arguments: Namespace) -> None:
    calibration = read_calibrations([Path(source).expanduser() for source in arguments.sources])
    if not (rows := on_axes(calibration)):
        raise UserError("None of these benchmarks has a subset on its study's axis. Add a study in which one has.")
    if len(rows) > MOST_CELLS:
        raise UserError(f"The atlas would have {len(rows):,} cells, over the limit of {MOST_CELLS}. Split it up.")
    files = {f"atlas.{ending}": content for ending, content in atlas_pictures(rows).items()}
    files[FILE] = csv_bytes(calibration)
    folder = Path(arguments.out).expanduser()
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise UserError(f"{folder / taken[0]} already exists. Remove it, or give --out another folder.")
    for name, content in files.items():
        write_bytes(folder / name, content)
    print(f"{atlas_text(rows)}\n\nTable: {folder.resolve() / FILE}\nPicture: {folder.resolve() / 'atlas.png'}")
