"""Running the workflow behind one progress display, with all its output in a log.

Snakemake has a process of its own, since it takes over signals and logging. The display is drawn in this one, whose
standard error may be a notebook's cell.
"""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path

from biasdial.messages import events
from biasdial.messages.errors import DISK_FULL, Unfinished, says_disk_is_full
from biasdial.runner.display import SECONDS_BETWEEN_DRAWINGS, Display, say
from biasdial.runner.estimate import Estimate

LOG = "snakemake.log"
LINES_OF_A_CRASH, CHUNK_BYTES = 15, 1 << 16


def run_workflow(
    arguments: Sequence[str], timed: Iterable[events.Planned] = (), variables: Mapping[str, str] | None = None
) -> str:
    """Run Snakemake, and return the closing text, or its own output if it started no job. Any thread may call this.

    Progress and warnings go to standard error, and a failure raises `Unfinished`. KeyboardInterrupt is raised again
    once the jobs have stopped. Jobs that were `timed` on this machine replace the workflow's guesses in the display.
    """
    watcher = _Watcher(timed)
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="biasdial-")), "events")
        os.mkfifo(path)
        pipe = os.open(path, os.O_RDWR)  # for writing too, so that it does not end between senders
        stack.callback(os.close, pipe)
        process = stack.enter_context(_snakemake(arguments, {**(variables or {}), events.PIPE: str(path)}))
        stack.callback(watcher.close)
        group = stack.enter_context(_Group(process).taking_signals())
        while True:
            try:
                watcher.follow(process, pipe, group)
                break
            except KeyboardInterrupt:
                group.stop(signal.SIGINT)
    if group.stopped_by:
        say("Stopped. Finished work is kept, and the same command carries on from it.")
        raise KeyboardInterrupt if group.stopped_by == signal.SIGINT else SystemExit(128 + group.stopped_by)
    if status := process.returncode:
        raise Unfinished(watcher.account_of_failure(), status if status > 0 else 128 - status)
    return watcher.closing or watcher.unlogged.decode(errors="replace").rstrip()


@contextmanager
def _snakemake(arguments: Sequence[str], variables: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    their_end, our_end = os.pipe()
    with os.fdopen(their_end, "rb"), os.fdopen(our_end, "wb") as tether:
        process = subprocess.Popen(
            [sys.executable, "-m", "biasdial.runner.tethered", str(their_end), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **variables, "PYTHONUNBUFFERED": "1"},
            pass_fds=[their_end],
            start_new_session=True,
        )
        with process, tether:  # closing the tether ends whatever still runs
            yield process


class _Group:
    """Snakemake and its local jobs. They have a process group of their own, so every signal goes through here."""

    def __init__(self, leader: "subprocess.Popen[bytes]") -> None:
        self.leader, self.stopped_by = leader, 0

    def stop(self, number: int, _: object = None) -> None:
        """The first signal asks the jobs to save and stop. A second Ctrl-C ends them at once."""
        if not self.stopped_by:
            self.stopped_by = number
            self._send(signal.SIGTERM)
        elif number == signal.SIGINT:
            self._send(signal.SIGKILL)

    def _suspend(self, number: int, _: object = None) -> None:
        self._send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._send(signal.SIGCONT)

    def _send(self, number: int) -> None:
        if self.leader.returncode is None:  # once it has been waited for, its number may be another process's
            with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a dead group
                os.killpg(self.leader.pid, number)

    @contextmanager
    def taking_signals(self) -> Iterator["_Group"]:
        """Only those that would end or suspend this process, and none that the caller handles or ignores."""
        handlers = {signal.SIGTERM: self.stop, signal.SIGHUP: self.stop, signal.SIGTSTP: self._suspend}
        with ExitStack() as stack:
            for number, handler in handlers.items():
                if threading.current_thread() is threading.main_thread() and signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, handler))
            yield self


class _Watcher:
    """Copies the workflow's output to the log, and acts on its events."""

    def __init__(self, timed: Iterable[events.Planned]) -> None:
        self.timed = {job.folder: job for job in timed}
        self.planned: list[events.Planned] = []
        self.display: Display | None = None
        self.log: Path | None = None  # until the first job is about to begin
        self.unlogged = self.last_output = self.unread = b""
        self.said: set[str] = set()
        self.errors: list[str] = []
        self.closing = ""
        self.met_full_disk = False

    def follow(self, process: "subprocess.Popen[bytes]", pipe: int, group: _Group) -> None:
        """Until Snakemake and all its local jobs have ended."""
        assert process.stdout
        while True:
            if group.stopped_by:
                self._say_once("Stopping. A run that is training saves its state first; Ctrl-C skips that.")
            ready = wait([pipe, process.stdout.fileno()], SECONDS_BETWEEN_DRAWINGS)
            if pipe in ready:  # first, so that none is left when the output ends
                *lines, self.unread = (self.unread + os.read(pipe, CHUNK_BYTES)).split(b"\n")
                for event in filter(None, map(events.read_event, lines)):
                    self._take(event)
            elif ready:
                output = os.read(process.stdout.fileno(), CHUNK_BYTES)
                self._copy(output)
                if not output and not wait([pipe], 0):
                    process.wait()
                    return
            if self.display:
                self.display.refresh()

    def _copy(self, output: bytes) -> None:
        self.unlogged += output
        self.last_output = (self.last_output + output)[-CHUNK_BYTES:]
        if self.log:
            with suppress(OSError), self.log.open("ab") as log:  # the disk may be full
                log.write(self.unlogged)
            self.unlogged = b""

    def _take(self, event: events.Event) -> None:
        estimate = self.display.estimate if self.display else None
        match event:
            case events.Planned():
                self.planned.append(self.timed.get(event.folder, event))
            case events.Started():
                self.log, self.display = Path(event.results, LOG), Display(Estimate(self.planned, event.at_once))
            case events.Began() if estimate and event.folder in estimate.jobs:
                estimate.begin(event.folder, time.monotonic())
            case events.Ended() if estimate and event.folder in estimate.running:
                estimate.end(event.folder, time.monotonic(), event.succeeded)
            case events.Logged(level=logging.WARNING):
                self._say_once(event.message, f"[{event.job}] Warning: " if event.job else "Warning: ")
            case events.Logged(job=None):
                self.errors.append(event.message)
            case events.Logged():  # the workflow lists the jobs' errors at its end, if they could leave a note
                self.met_full_disk |= event.message == DISK_FULL
            case events.Concluded():
                self.closing = event.closing

    def _say_once(self, message: str, prefix: str = "") -> None:
        if message not in self.said:
            self.said.add(message)
            say(prefix + message)

    def close(self) -> None:
        if self.display:
            self.display.close()

    def account_of_failure(self) -> str:
        causes, output = list(self.errors), self.last_output.decode(errors="replace").rstrip()
        if (self.met_full_disk or says_disk_is_full(output)) and not any(DISK_FULL in cause for cause in causes):
            causes.append(DISK_FULL)
        if not self.log:
            return "\n".join(causes) or f"Snakemake did not start the study:\n{output}"
        causes = causes or ["Snakemake's output ends:", *output.splitlines()[-LINES_OF_A_CRASH:]]
        ending = f"The study did not finish. Finished work is kept, and all the output is in {self.log}"
        return "\n".join([*causes, ending])
