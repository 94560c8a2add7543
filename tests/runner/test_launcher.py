"""A job that the launcher starts must behave as one that started by itself."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import wait_until

from biasdial.runner.launcher import ADDRESS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there is a launcher only on Linux")

OWNER = f"""import os, sys
from biasdial.runner.launcher import server
server.start(dict(OMP_NUM_THREADS="1"))
print(os.environ["{ADDRESS}"], flush=True)
sys.stdin.read()"""
WAITING = """import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
print(os.getpid(), flush=True)
time.sleep(60)"""


@pytest.fixture(scope="module")
def address():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdin=-1, stdout=-1, text=True) as owner:
        yield (found := owner.stdout.readline().strip())
    wait_until(lambda: not Path(found).parent.exists(), 60)  # it ends with its owner, and leaves nothing


def start(address, folder, code):
    (folder / "job.py").write_text(code)
    variables = os.environ | {ADDRESS: address, "OMP_NUM_THREADS": "1", "OWN": "é"}
    command = [sys.executable, "-m", "biasdial.runner.launcher.client", "job.py", "a b"]
    return subprocess.Popen(command, cwd=folder, env=variables, stdout=-1, stderr=-1, text=True)


@pytest.mark.parametrize("is_there", [True, False])
def test_a_job_has_its_own_arguments_folder_variables_streams_and_status(address, tmp_path, is_there):
    code = "import os, sys; print(sys.argv[1], os.getcwd(), os.environ['OWN'], 'torch' in sys.modules); sys.exit(3)"
    job = start(address if is_there else str(tmp_path / "none"), tmp_path, code)
    assert (job.communicate()[0], job.returncode) == (f"a b {tmp_path} é {is_there}\n", 3)


def test_a_crash_is_shown_and_leaves_nothing_to_the_next_job(address, tmp_path):
    for _ in range(2):
        job = start(address, tmp_path, "import torch; print(hasattr(torch, 'mark')); torch.mark = 1; 1 / 0")
        out, error = job.communicate()
        assert (out, job.returncode) == ("False\n", 1) and "ZeroDivisionError" in error


@pytest.mark.parametrize(
    ("target", "number", "status"),
    [("client", signal.SIGTERM, 143), ("client", signal.SIGKILL, -9), ("job", signal.SIGKILL, 137)],
)
def test_a_job_and_its_client_end_together(address, tmp_path, target, number, status):
    client = start(address, tmp_path, WAITING)
    job = int(client.stdout.readline())
    os.kill(client.pid if target == "client" else job, number)
    client.communicate(timeout=20)  # which waits for the job too, since that holds the same streams
    assert client.returncode == status
