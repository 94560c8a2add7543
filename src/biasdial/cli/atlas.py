"""`biasdial atlas`"""

import os
from argparse import Namespace
from pathlib import Path

from biasdial.analysis.certificate.atlas import AtlasTrial, trials_of
from biasdial.analysis.certificate.files import FILE, read_calibrations
from biasdial.analysis.certificate.rows import Calibration
from biasdial.analysis.records import as_table, records_in
from biasdial.data.writing import csv_bytes
from biasdial.messages.errors import UserError
from biasdial.report.charts.atlas import CAPTION, atlas_svg, atlas_text, cells_of
from biasdial.report.charts.drawing import pictures
from biasdial.report.charts.slopes import slopes_svg
from biasdial.store.files import write_bytes

MOST_CELLS = 500  # beyond which no one could read the picture


def main(arguments: Namespace) -> None:
    calibration = read_calibrations([Path(source).expanduser() for source in arguments.sources])
    rows = records_in(Calibration, calibration)
    if not (cells := cells_of(rows)):
        raise UserError("None of these benchmarks has a subset on its study's axis. Add a study in which one has.")
    if len(cells) > MOST_CELLS:
        raise UserError(f"The atlas would have {len(cells):,} cells, over the limit of {MOST_CELLS}. Split it up.")
    files = {f"atlas.{ending}": content for ending, content in pictures(atlas_svg(cells)).items()}
    files |= {FILE: csv_bytes(calibration), "caption.txt": f"{CAPTION}\n".encode()}
    if trials := trials_of(rows):
        files |= {f"slopes.{ending}": content for ending, content in pictures(slopes_svg(trials)).items()}
        files["trials.csv"] = csv_bytes(as_table(AtlasTrial, trials))
    folder = Path(arguments.out).expanduser()
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise UserError(f"{folder / taken[0]} already exists. Remove it, or give --out another folder.")
    for name, content in files.items():
        write_bytes(folder / name, content)
    print(f"{atlas_text(cells)}\n\nTable: {folder.resolve() / FILE}\nPicture: {folder.resolve() / 'atlas.png'}")
