"""Calling a function in a process of its own, since the one that reads the Snakefile must load no polars or torch."""

import logging
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def apart(function: Callable[Arguments, Answer], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
    call = pickle.dumps((function, args, kwargs))
    answer = pickle.loads(subprocess.check_output([sys.executable, "-P", "-m", __name__], input=call))
    if isinstance(answer, OSError):  # such as a full disk, which the caller knows how to report
        raise answer
    return cast(Answer, answer)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # a reader's warnings belong to the job that reads the file
    function, args, kwargs = pickle.load(sys.stdin.buffer)
    pipe, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        pickle.dump(function(*args, **kwargs), pipe)
    except OSError as error:
        pickle.dump(error, pipe)
