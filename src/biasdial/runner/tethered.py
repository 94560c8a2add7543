"""Snakemake with biasdial's logger, in a process group that dies with the command, even if that is killed outright."""

import os
import signal
import sys
import threading


def _die_with(pipe: int) -> None:
    os.read(pipe, 1)  # nothing is ever written, so this returns when the other end is gone
    os.killpg(os.getpid(), signal.SIGKILL)  # by its own id, so it reaches no group but one that it leads


def _run_snakemake() -> None:
    from snakemake.cli import main
    from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

    from biasdial.runner import logger_plugin

    # By itself Snakemake finds only top-level packages, which all the user's other workflows would then import.
    LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_biasdial", logger_plugin)
    users = "--logger" in sys.argv  # a second such option would replace the first
    place = sys.argv.index("--logger") + 1 if users else 1
    sys.argv.insert(place, "biasdial" if users else "--logger=biasdial")
    try:
        main()
    finally:
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):  # the scheduler leaves one, which would delay the exit a second
                thread.cancel()


if __name__ == "__main__":
    threading.Thread(target=_die_with, args=[int(sys.argv.pop(1))], daemon=True).start()
    _run_snakemake()
