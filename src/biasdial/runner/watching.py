"""Running the workflow behind one progress display, with all its output in a log."""

import contextlib
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from biasdial.messages.errors import DISK_FULL, says_disk_is_full
from biasdial.messages.events import WATCHED, Event, job_times, read_event
from biasdial.runner.display import Display, say

LOG = "snakemake.log"
SECONDS_BETWEEN_LOOKS, LINES_OF_A_CRASH = 0.5, 15


def run_watched(snakemake_arguments: Sequence[str]) -> int:
    """Returns the exit status. The workflow has its own process group, so every signal reaches it through here."""
    their_end, our_end = os.pipe()
    process = subprocess.Popen(
        [sys.executable, "-m", "biasdial.runner.tethered", str(their_end), *snakemake_arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {WATCHED: "1", "PYTHONUNBUFFERED": "1"},
        pass_fds=[their_end],
        start_new_session=True,
        encoding="utf-8",
        errors="replace",
    )
    os.close(their_end)
    watcher = _Watcher()
    try:
        with _passing_signals_to(process) as stops:
            assert process.stdout
            for line in _lines(process.stdout):
                watcher.take(read_event(line) if line else None, is_stopping=bool(stops))
            status = process.wait()
    finally:
        os.close(our_end)
        watcher.close()
    if stops:
        say("Stopped. Finished work is kept, and the same command carries on from it.")
        return 128 + stops[0]
    watcher.conclude(status)
    return status if status >= 0 else 128 - status


def _lines(stream: IO[str]) -> Iterator[str]:
    """Each line as it comes, and an empty one whenever there is a pause."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read() -> None:
        with stream:
            for line in stream:
                lines.put(line)
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=SECONDS_BETWEEN_LOOKS)
        except queue.Empty:
            line = ""
        if line is None:
            return
        yield line


@contextlib.contextmanager
def _passing_signals_to(leader: "subprocess.Popen[str]") -> Iterator[list[int]]:
    """The first signal asks the jobs to save and stop. A second Ctrl-C ends them at once."""
    stops: list[int] = []

    def send(number: int) -> None:
        if leader.returncode is None:  # once it has been waited for, its number may be another process's
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a dead group
                os.killpg(leader.pid, number)

    def stop(number: int, _: object) -> None:
        if not stops or number == signal.SIGINT:
            send(signal.SIGKILL if stops else signal.SIGTERM)
        stops.append(number)

    def suspend(number: int, _: object) -> None:
        send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        send(signal.SIGCONT)

    handlers = {signal.SIGINT: stop, signal.SIGTERM: stop, signal.SIGHUP: stop, signal.SIGTSTP: suspend}
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # as under nohup
        del handlers[signal.SIGHUP]
    usual = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield stops
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


class _Watcher:
    """Sorts the workflow's output into the log, the display and what the user must read."""

    def __init__(self) -> None:
        self.held: list[str] = []  # until the workflow says where its results go
        self.last: deque[str] = deque(maxlen=LINES_OF_A_CRASH)
        self.log: Path | None = None
        self.display: Display | None = None
        self.waiting: dict[str, tuple[Path, tuple[int, int]]] = {}  # each job's folder, and its files' times before
        self.done: set[str] = set()
        self.said: set[str] = set()
        self.closing: str | None = None
        self.has_error, self.met_full_disk, self.looked = False, False, 0.0

    def take(self, event: Event | None, is_stopping: bool) -> None:
        if is_stopping:
            self._say_once("", "Stopping. A run that is training saves its state first; Ctrl-C skips that.")
        if event:
            self._read(event, is_stopping)
        if self.display and time.monotonic() - self.looked >= SECONDS_BETWEEN_LOOKS:
            self._look(self.display)

    def _read(self, event: Event, is_stopping: bool) -> None:
        self.held.append(event["text"])
        self.last += event["text"].splitlines()
        if "jobs" in event:
            self.log = Path(event["results"], LOG)
            self.waiting = {label: (Path(folder), tuple(times)) for label, folder, times, _ in event["jobs"]}
            self.display = Display({label: seconds for label, *_, seconds in event["jobs"]})
        self.met_full_disk |= says_disk_is_full(event["text"])
        self.closing = event.get("closing", self.closing)
        level, is_of_a_job = event.get("level", 0), event["text"].startswith("[")
        # The workflow lists the jobs' errors at its end, with their logs.
        if level == logging.WARNING or (level > logging.WARNING and not is_of_a_job and not is_stopping):
            self._say_once(event["message"], event["text"].rstrip())
            self.has_error |= level > logging.WARNING
        if self.log:
            with contextlib.suppress(OSError), self.log.open("a", encoding="utf-8") as log:  # the disk may be full
                log.writelines(self.held)
            self.held.clear()

    def _say_once(self, message: str, text: str) -> None:
        if message not in self.said:
            self.said.add(message)
            say(text)

    def _look(self, display: Display) -> None:
        """The files tell, since a job on a cluster has no way to."""
        running, self.looked = [], time.monotonic()
        for label, (folder, before) in list(self.waiting.items()):
            result, log = job_times(folder)
            if result not in (0, before[0]):
                self.done.add(label)
                del self.waiting[label]
            elif log not in (0, before[1]) and not (folder / "failure.json").exists():
                running.append(label)
        display.show(self.done, running)

    def close(self) -> None:
        if self.display:
            self.display.close()

    def conclude(self, status: int) -> None:
        if status and self.met_full_disk and not any(DISK_FULL in message for message in self.said):
            say(f"Error: {DISK_FULL}")  # which neither the log nor the job's own note could take
            self.has_error = True
        if status == 0 and self.closing:
            print(self.closing)
        elif not self.log and not self.has_error:  # no job was started, as in a dry run, so the output is the result
            print("".join(self.held), end="", file=sys.stderr if status else sys.stdout)
        elif status and self.log:
            if not self.has_error:
                say("\n".join(self.last))
            say(f"The study did not finish. Finished work is kept, and all the output is in {self.log}")
