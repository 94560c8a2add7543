"""The one step between a study and its folder. What it returns is in today's format, whichever release wrote it.

Opening writes nothing. What has to be written is deferred until a job is about to start, under the folder's lock.
Each deferred step stands by itself, so after a kill the next opening finishes the rest.
"""

from functools import partial
from pathlib import Path

from biasdial.store.files import FORMAT_VERSION, read_json
from biasdial.store.folder import Store
from biasdial.store.migrations.bbq_clusters import cluster_stored_questions
from biasdial.store.migrations.format1.resuming import rekey_saved_states
from biasdial.store.migrations.format1.store import Format1Store, has_format1_work
from biasdial.store.migrations.format2.grid import FineTunedGrid, fine_tuned_runs, has_fine_tuned
from biasdial.study.grid import Grid
from biasdial.study.schema import Study


def open_study(study: Study) -> Grid:
    """Old keys cannot be read back, so each study that opens a folder looks for its own work there."""
    store = Store(Path(study.results))
    if has_format1_work(store):
        store = Format1Store(store.results)
    is_reused = study.reuse_older_checkpoints and has_fine_tuned(study, store)
    grid = FineTunedGrid(study, store) if is_reused else Grid(study, store)
    if any(run.spec.dial and not store.get(run.folder) for run in grid.runs.values()) and has_fine_tuned(study, store):
        store.notices.append(
            "This folder has doses that were made by fine-tuning, which dials replace. They stay, and "
            "`--config reuse_older_checkpoints=true` gives their results without training."
        )

    store.deferred = [partial(cluster_stored_questions, grid)]
    if isinstance(store, Format1Store):
        store.deferred = [store.rename_folders, *store.deferred, partial(rekey_saved_states, grid), store.save_records]
    if store.format_version < FORMAT_VERSION:
        store.deferred.append(partial(_forget_addresses, store.results))
    return grid


def _forget_addresses(results: Path) -> None:
    """These files held `base_url`, which may hold a key."""
    for job_file in results.glob("asking/*/job.json"):
        job_file.unlink()


def still_needed(store: Store) -> list[Path]:
    """An earlier release's folders that look superseded, but must outlive `biasdial clean`."""
    needed = store.unsaved_evidence() if isinstance(store, Format1Store) else []
    if fine_tuned := fine_tuned_runs(store):  # which nothing could make again, so all that went with them stays
        with_them = [each for each in store.keyed_folders() if read_json(store.spare(each)).get("format_version") == 2]
        needed += [*fine_tuned, *with_them]
    return needed
