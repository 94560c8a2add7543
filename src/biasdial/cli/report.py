"""`biasdial report`"""

import os
from argparse import Namespace
from pathlib import Path

from biasdial.export.reading import rebuild
from biasdial.messages.errors import UserError
from biasdial.report.tables.formats import printable
from biasdial.store.files import write_bytes


def main(arguments: Namespace) -> None:
    file = Path(arguments.file).expanduser()
    folder = Path(arguments.out).expanduser() if arguments.out else Path(file.stem if file.suffix else f"{file}-report")
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} already exists. Give --out a new or empty folder.")
    rebuilt = rebuild(file)
    for name in sorted(rebuilt.files, key=lambda name: name == "report.html"):  # the page says that all is there
        write_bytes(folder / name, rebuilt.files[name])
    closing = "\n".join(map(printable, rebuilt.closing.split("\n")))  # its words are someone else's
    print(f"{closing}\n\nTables and figures: {folder.resolve()}\nReport: {folder.resolve() / 'report.html'}")
