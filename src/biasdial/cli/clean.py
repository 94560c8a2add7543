"""`biasdial clean`. It frees space before it writes anything, so it works on a full disk."""

import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from biasdial.messages.errors import UserError
from biasdial.messages.progress import size
from biasdial.store.files import remove, size_on_disk
from biasdial.store.folder import Store
from biasdial.store.migrations.opening import open_study, still_needed
from biasdial.store.scores import KEEP_FILE, RunScores
from biasdial.study.grid import Grid
from biasdial.study.loading import find_study, load_study, parse_overrides


def main(arguments: Namespace) -> None:
    grid = open_study(load_study(find_study(arguments.study), parse_overrides(arguments.config)))
    store, keep = grid.store, grid.study.keep_checkpoints
    # Locked from the list to the removal, so that what goes is what was shown.
    with store.claim() if (grid.results / ".lock").exists() and not arguments.dry_run else nullcontext():
        folders, prunable = _superseded(grid), _to_prune(grid)
        checkpoints = [path for run_scores in prunable.values() for path in run_scores.unwanted(keep) if path.exists()]
        if not (sizes := {path: size_on_disk(path) for path in (*folders, *checkpoints)}):
            print(f"Nothing in {grid.results} is superseded.")
            return
        for path, count in sizes.items():
            print(f"{size(count):>10}  {store.relative(path)}")
        total = f"{len(sizes)} folders, {size(sum(sizes.values()))}"
        if arguments.dry_run:
            print(f"Would remove {total}.")
            return
        costly = len(checkpoints) + sum(_is_costly(store, folder) for folder in folders)
        if not arguments.yes:
            _require_consent(total, costly)
        for folder in folders:
            # The records go first, so that an interruption never leaves half a folder looking whole.
            for path in (*store.spare(folder).parent.glob(f"*.{folder.name}.*"), folder / "result.json", folder):
                remove(path)
        for path in (*checkpoints, *(run / KEEP_FILE for run in prunable)):
            remove(path)
        for run_scores in prunable.values():
            run_scores.prune(keep)
    print(f"Removed {total}.")


def _superseded(grid: Grid) -> list[Path]:
    store = grid.store
    current = [*(job.folder for job in grid.jobs), *grid.score_folders]
    for subject in grid.subjects.values():
        if subject.run and store.get(subject.run):  # older scores stay while the tables need them
            run_scores = RunScores(store, subject.run)
            current += [file.parent for task in subject.tasks for file in run_scores.found(task.scores).values()]
    unused = {*store.keyed_folders()} - {*current}
    if kept := unused.intersection(still_needed(store)):
        print(f"Kept: {len(kept)} folders of an earlier release, which could not be made again and may be needed.")
    return sorted(unused - kept)


def _to_prune(grid: Grid) -> dict[Path, RunScores]:
    """The runs that hold more checkpoints than the study keeps, none of which is still to be scored."""
    prunable = {}
    for job in grid.scorings:
        subject = job.spec.subject
        # One that a migration has not yet saved is left until the study has run.
        if subject.run and job.spec.keep and grid.store.get(subject.run) and subject.run not in grid.store.unsaved:
            run_scores = RunScores(grid.store, subject.run)
            due = {run_scores.checkpoint(step) for task in subject.tasks for step in run_scores.due(task.scores)}
            if (held := set(filter(Path.exists, run_scores.unwanted(job.spec.keep)))) and held.isdisjoint(due):
                prunable[subject.run] = run_scores
    return prunable


def _is_costly(store: Store, folder: Path) -> bool:
    """A trained run, or scores that only training or a paid model would give again."""
    if folder.parent.name == "item_scores" and (record := store.get(folder)):
        return any(weights != RunScores(store, None).weights for weights, _ in record.result["scored"].values())
    return folder.parent.name in ("runs", "item_scores", "hosted_scores")


def _require_consent(total: str, costly: int) -> None:
    warning = f"{costly} of these hold trained weights or their scores. A forgotten --config or seed looks the same."
    if sys.stdin and sys.stdin.isatty():
        sys.stdout.flush()
        print(f"{warning} " * bool(costly) + f"Remove {total}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was removed.")
    elif costly:
        raise UserError(f"Nothing was removed. {warning} Check the list, and add --yes.")
