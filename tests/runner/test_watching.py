"""Running a workflow from Python, on a stand-in with one job."""

import logging
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import kill_group, wait_until

from biasdial.messages.errors import Unfinished
from biasdial.messages.progress import log, shown_to_caller
from biasdial.runner import display
from biasdial.runner.watching import run_workflow
from biasdial.store.files import locked

SNAKEFILE = """
import sys
from biasdial.messages.events import *
rule work:
    output: "job/result.json"
    log: "job/log.txt"
    shell: "exec {sys.executable} job.py"
onstart:
    send(Planned("job", "split", "split mine", [], 90, False))
    send(Started(".", 1))
onsuccess:
    send(Concluded("The verdict."))
"""
WARNS = """
import time
from biasdial.messages.events import *
for _ in range(2):
    send(Logged(30, "Two\\nlines.", "split mine"))
print("chatter")
time.sleep(0.2)
open("job/result.json", "w")
"""
SAVES_SLOWLY = """
import signal, time
from pathlib import Path
from biasdial.store.files import locked
signal.signal(signal.SIGTERM, lambda *_: Path("saving").touch())
with locked(Path("alive")):
    Path("began").touch()
    while not Path("saved").exists():
        time.sleep(0.02)
"""
CALLER = """
import signal
from biasdial.runner.watching import run_workflow
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_workflow(["--cores=1"])
except KeyboardInterrupt:
    raise SystemExit(7)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    return tmp_path


def test_another_thread_gets_progress_and_warnings_and_the_rest_goes_to_the_log(folder, capsys, monkeypatch):
    (folder / "job.py").write_text(WARNS)
    monkeypatch.setattr(display, "SECONDS_BETWEEN_LINES", 0)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(run_workflow, ["--cores=1", "--quiet", "rules"]).result() == "The verdict."
    out, error = capsys.readouterr()
    assert out == "" and error.count("[split mine] Warning: Two\nlines.\n") == 1
    assert " s left: split mine\n" in error and "1 of 1 jobs" in error
    assert "chatter" not in error and "chatter" in (folder / "snakemake.log").read_text()


def test_a_crash_is_raised_with_its_output_and_leaves_the_caller_as_it_was(folder, monkeypatch):
    def state():
        handlers = [signal.getsignal(number) for number in signal.valid_signals()]
        return handlers, threading.enumerate(), random.getstate(), log.level, [*log.handlers], os.listdir("/dev/fd")  # noqa: PTH208

    (folder / "job.py").write_text("raise SystemExit(3)")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", False)
    before = state()
    with pytest.raises(Unfinished, match=r"(?s)non-zero exit code.*snakemake\.log$") as failure, shown_to_caller():
        assert log.handlers and log.isEnabledFor(logging.INFO)
        run_workflow(["--cores=1"])
    assert failure.value.status == 1 and state() == before


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [(signal.SIGINT, signal.SIGINT, 7), (signal.SIGTERM, None, 143), (signal.SIGKILL, None, -9)],
)
def test_a_job_may_save_after_one_signal_and_ends_with_its_caller(folder, first, second, status):
    (folder / "job.py").write_text(SAVES_SLOWLY)
    caller = subprocess.Popen([sys.executable, "-c", CALLER], start_new_session=True)
    try:
        wait_until((folder / "began").exists, 120)
        caller.send_signal(first)
        if first != signal.SIGKILL:
            wait_until((folder / "saving").exists, 30)
            assert caller.poll() is None
            caller.send_signal(second) if second else (folder / "saved").touch()
        assert caller.wait(30) == status
        with locked(folder / "alive").acquire(timeout=30):  # which the job holds for as long as it lives
            pass
    finally:
        (folder / "saved").touch()
        kill_group(caller)
