"""The process that imports the libraries once, and forks for each job."""

import gc
import json
import os
import runpy
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from biasdial.models.gpus import visible_gpus
from biasdial.runner.launcher import ADDRESS

# None of these starts a thread when it is imported. polars does, and could then hang in a fork.
LIBRARIES = ("torch", "transformers.modeling_utils", "transformers.models.auto.tokenization_auto", "peft", "ftfy")


def is_safe() -> bool:
    """A fork is safe only on Linux, and only where no library has opened a GPU."""
    return sys.platform == "linux" and not visible_gpus()


def warm_up() -> None:
    gc.disable()  # it would search the libraries' objects again and again, and find no rubbish
    for library in LIBRARIES:
        import_module(library)
    # Before it loads its first model, transformers compiles a thousand patterns.
    import_module("transformers.conversion_mapping").get_checkpoint_conversion_mapping("")
    gc.freeze()
    gc.enable()


def start(variables: Mapping[str, str]) -> None:
    """For this process's children, until it ends. They can connect at once, and wait while the libraries load."""
    address = Path(tempfile.mkdtemp(prefix="biasdial-"), "socket")  # in a folder that only this user can enter
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(address))
        except OSError:  # the path may be too long for a socket
            address.parent.rmdir()
            return
        listener.listen(socket.SOMAXCONN)
        their_end, _ = os.pipe()  # the other stays open for as long as this process lives
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=their_end,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # if it fails, each job starts by itself and meets the same error
            pass_fds=[listener.fileno()],
            env=os.environ | dict(variables),
        )
        os.close(their_end)
    os.environ[ADDRESS] = str(address)


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = sys.maxsize  # Snakemake decides how many run at once


class _Job(socketserver.StreamRequestHandler):
    """Runs in the fork."""

    def handle(self) -> None:
        self.server.socket.close()  # type: ignore[attr-defined]
        _, streams, _, _ = socket.recv_fds(self.connection, 1, 2)
        request = json.loads(self.rfile.readline())
        for number, stream in enumerate(streams, 1):
            os.dup2(stream, number)
            os.close(stream)
        os.chdir(request["folder"])
        os.environ.clear()
        os.environ.update(request["environment"])
        sys.argv, tempfile.tempdir = request["arguments"], None
        sys.modules["torch"].set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _when_closed(self.connection.fileno(), lambda: os.kill(os.getpid(), signal.SIGKILL))
        self.wfile.write(b"%d\n" % os.getpid())
        status = _run(sys.argv[0])
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(b"%d\n" % status)


def _run(script: str) -> int:
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _when_closed(stream: int, then: Callable[[], object]) -> None:
    def wait() -> None:
        with suppress(OSError):
            os.read(stream, 1)  # nothing more is written, so this returns when the other end is gone
        then()

    threading.Thread(target=wait, daemon=True).start()


def _serve(listener: socket.socket) -> None:
    def end() -> None:
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
        os._exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):  # those are meant for the jobs
        signal.signal(number, signal.SIG_IGN)
    _when_closed(0, end)
    warm_up()
    server = _Server(listener.getsockname(), _Job, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    server.serve_forever()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
