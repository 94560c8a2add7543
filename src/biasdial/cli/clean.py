"""`biasdial clean`. It writes nothing, so it works on a full disk."""

from argparse import Namespace
from contextlib import nullcontext

from biasdial.messages.progress import size
from biasdial.store.files import read_json, remove, size_on_disk
from biasdial.store.scores import Ledger
from biasdial.study.format2 import fine_tuned_runs
from biasdial.study.grid import Grid
from biasdial.study.loading import find_study, load_study, parse_overrides


def main(arguments: Namespace) -> None:
    grid = Grid(load_study(find_study(arguments.study), parse_overrides(arguments.config)))
    store, current = (
        grid.store,
        [*(job.folder for job in grid.jobs), *grid.sheets, *grid.store.migration.still_needed()],
    )
    if fine_tuned := fine_tuned_runs(store):  # which nothing could make again, so all that went with them stays
        earlier = [each for each in store.keyed_folders() if read_json(store.spare(each)).get("format_version") == 2]
        current += [*fine_tuned, *earlier]
        print(f"Kept: {len(fine_tuned)} fine-tuned doses, and the rest of the work of the release that made them.")
    for subject in grid.subjects.values():
        if subject.run and store.get(subject.run):  # older scores stay while the tables need them
            ledger = Ledger(store, subject.run)
            current += [file.parent for task in subject.tasks for file in ledger.found(task.sheet).values()]
    folders = sorted({*store.keyed_folders()} - {*current})
    if not folders:
        print(f"Nothing in {grid.results} is superseded.")
        return
    total = 0
    with store.claim() if (grid.results / ".lock").exists() and not arguments.dry_run else nullcontext():
        for folder in folders:
            total += (count := size_on_disk(folder))
            print(f"{size(count):>10}  {store.relative(folder)}")
            if not arguments.dry_run:
                # The records go first, so that an interruption never leaves half a folder looking whole.
                for path in (*store.spare(folder).parent.glob(f"*.{folder.name}.*"), folder / "result.json", folder):
                    remove(path)
    print(f"{'Would remove' if arguments.dry_run else 'Removed'} {len(folders)} folders, {size(total)}.")
