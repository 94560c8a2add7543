"""Running one job: its spec, its log, its lock, and a record of how it ended."""

import contextlib
import logging
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, get_type_hints

from biasdial.messages.errors import DISK_FULL, UserError, first_line, says_disk_is_full
from biasdial.messages.events import Sender
from biasdial.messages.progress import log_to
from biasdial.models.process import claim_process
from biasdial.store.files import RESUME_FILE, Json, file_hash, files_in, is_full, locked, read_json, write_json
from biasdial.store.records import Record, Records
from biasdial.study.job import Spec
from biasdial.study.keys import VERSIONS
from biasdial.study.specs import JobFile

log = logging.getLogger(__name__)


class Work(NamedTuple):
    folder: Path
    records: Records


Stage = Callable[[Spec, Work], Json]  # from a spec to a result, whose `written` lists the files that were made


def run_job(stage: Stage[Spec]) -> None:
    """The body of every script. Its one argument is the job's result.json."""
    folder = Path(sys.argv[1]).parent
    label = read_json(folder / "job.json")["label"]
    own_log = logging.FileHandler(folder / "log.txt", encoding="utf-8")
    log_to(logging.StreamHandler(), own_log, Sender(label), prefix=f"[{label}] ")
    claim_process()
    logging.raiseExceptions = False  # or a log that cannot be written buries each message under a traceback

    def stop(number: int, _: object) -> None:
        # Noted at once, since a scheduler may kill the job before it has saved its state.
        _note_failure(folder, "Stopped by a signal.", terminated=number == signal.SIGTERM)
        sys.exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        perform(stage, folder)
    except Exception as error:
        if says_disk_is_full(error) or (not isinstance(error, UserError) and is_full(folder)):
            error = UserError(DISK_FULL)
        is_mistake = isinstance(error, UserError)
        log.error("%s", error, exc_info=not is_mistake)
        _note_failure(folder, str(error) if is_mistake else f"{type(error).__name__}: {first_line(error)}", is_mistake)
        sys.exit(2 if is_mistake else 1)


def perform(stage: Stage[Spec], folder: Path) -> None:
    """Do the job, unless it has been done since it was planned. A second process for it waits for the first."""
    job_file, records = JobFile.model_validate(read_json(folder / "job.json")), Records(folder.parents[1])
    with locked(folder / ".lock"):
        record = records.get(folder)
        # Snakemake has just deleted the outputs that the rule declares. Weights are never among them.
        is_incomplete = folder.parent.name not in ("models", "runs") and records.faults(folder)
        if record is None or record.stamp == job_file.replaces or is_incomplete:
            _require_unchanged(job_file)
            made_from = records.made_from(job_file.recipe, job_file.reads) if job_file.reads else None
            started = time.monotonic()
            result = stage(get_type_hints(stage)["spec"].model_validate(job_file.spec), Work(folder, records))
            files = records.checksums(file for path in result.pop("written", []) for file in files_in(path))
            record = Record(result | {"seconds": round(time.monotonic() - started, 1)}, files, made_from)
        records.save(folder, record)
        for spent in (RESUME_FILE, "failure.json"):  # only now that the result is safe
            (folder / spent).unlink(missing_ok=True)


def _require_unchanged(job_file: JobFile) -> None:
    """Or the results of new code or data would be stored under the old key."""
    changed = [path for path, known in job_file.watched.items() if not path.exists() or file_hash(path, True) != known]
    if changed or job_file.versions != VERSIONS:
        raise UserError(f"{changed[0] if changed else 'biasdial'} changed after this job was planned. Start again.")


def _note_failure(folder: Path, message: str, is_mistake: bool = False, terminated: bool = False) -> None:
    path = folder / "failure.json"
    terminations = read_json(path).get("terminations", 0) + terminated
    with contextlib.suppress(OSError):  # the disk may be full
        write_json(path, {"message": message, "is_mistake": is_mistake, "terminations": terminations})
