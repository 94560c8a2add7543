"""`biasdial run`"""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path

from biasdial.messages.errors import UserError
from biasdial.runner.watching import run_workflow
from biasdial.study.loading import PIPELINE, PRESETS, find_study, read_settings

_SNAKEMAKE = (sys.executable, "-m", "snakemake")
_SETS_CORES = ("--cores", "-c", "--jobs", "-j", "--profile")


def main(arguments: Namespace) -> None:
    words = command(arguments.study, arguments.passed_on)
    if not arguments.brief:  # in this process's place, so that signals reach Snakemake itself
        os.execv(sys.executable, words)
    if closing := run_workflow(words[len(_SNAKEMAKE) :]):
        print(closing)


def command(study: str | None, passed_on: list[str]) -> list[str]:
    names_a_study = any(word in PRESETS or re.fullmatch(r"[^=]+\.ya?ml", word) for word in passed_on)
    if study is None and names_a_study and not any(word.startswith("--configfile") for word in passed_on):
        raise UserError("Put the preset or the study file first, as in: biasdial run quick --cores 4")
    files = find_study(study)
    for file in files:
        read_settings(file)  # Snakemake reads it first, and explains a mistake less well
    words = list(passed_on)
    if "--profile" in words[:-1]:  # an installed package has the profiles too
        place = words.index("--profile") + 1
        shipped = PIPELINE / "profiles" / words[place].removeprefix("profiles/")
        if shipped.is_dir() and not Path(words[place]).exists():
            words[place] = str(shipped)
    # A second --configfile would replace the first, so the study joins the user's list.
    flags = [index for index, word in enumerate(words) if word in ("--configfile", "--configfiles")]
    if files and flags:
        words.insert(flags[-1] + 1, str(files[0]))
    elif files:
        words = [f"--configfile={files[0]}", *words]
    cores = [] if any(word.startswith(_SETS_CORES) for word in words) else ["--cores=all"]
    return [*_SNAKEMAKE, f"--snakefile={PIPELINE / 'Snakefile'}", *cores, *words]
