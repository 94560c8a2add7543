"""What Snakemake runs in a job's place: `client SCRIPT ARGUMENT...`. The job lives, stops and fails with it."""

import json
import os
import signal
import socket
import sys
from contextlib import suppress

from biasdial.runner.launcher import ADDRESS

KILLED = 128 + signal.SIGKILL


def hand_over(address: str) -> int:
    """Returns the job's exit status. Raises OSError if the job was not started."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"\n"], [1, 2])
        request = {"arguments": sys.argv[1:], "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
        server.sendall(json.dumps(request).encode() + b"\n")
        replies = server.makefile()
        if not (job := replies.readline()):
            raise ConnectionResetError

        def pass_on(number: int, _: object) -> None:
            with suppress(ProcessLookupError):
                os.kill(int(job), number)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, pass_on)
        with suppress(OSError, ValueError):
            return int(replies.readline())
        return KILLED


if __name__ == "__main__":
    with suppress(KeyError, OSError):
        sys.exit(hand_over(os.environ[ADDRESS]))
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])  # with no launcher, the same job only starts slower
