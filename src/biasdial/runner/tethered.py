"""Snakemake in a process group that dies with the command that watches it, even if that is killed outright."""

import os
import signal
import sys
import threading


def _die_with(pipe: int) -> None:
    os.read(pipe, 1)  # nothing is ever written, so this returns when the other end is gone
    os.killpg(os.getpid(), signal.SIGKILL)  # by its own id, so it reaches no group but one that it leads


if __name__ == "__main__":
    threading.Thread(target=_die_with, args=[int(sys.argv.pop(1))], daemon=True).start()
    from snakemake.cli import main

    main()
