"""The logger plugin through which Snakemake says when each job begins and ends, wherever it runs."""

from logging import LogRecord
from pathlib import Path

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from biasdial.messages.events import Began, Ended, send


class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = has_formatter = needs_rulegraph = False  # Snakemake prints as usual
    has_filter = True  # or `--quiet rules` would hide the jobs from it

    def __post_init__(self) -> None:
        self.folders: dict[int, str] = {}  # by Snakemake's number for the job

    def emit(self, record: LogRecord) -> None:
        match vars(record):
            case {"event": LogEvent.JOB_INFO, "jobid": number, "log": [log]}:
                self.folders[number] = str(Path(log).parent)
                send(Began(self.folders[number]))
            case {"event": LogEvent.JOB_FINISHED, "job_id": number} if number in self.folders:
                send(Ended(self.folders.pop(number), succeeded=True))
            case {"event": LogEvent.JOB_ERROR, "jobid": number} if number in self.folders:
                send(Ended(self.folders.pop(number), succeeded=False))
