"""A study that is stopped and restarted ends in the same tables. BIASDIAL_KILLS sets how often it is killed."""

import os
import random
import re
import signal
import subprocess
import time

import pytest
from support.commands import StudyFolder, kill_group, miniature, wait_until

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("BIASDIAL_KILLS", "4"))


def longer_study(folder, model_folder):
    """Long enough for a kill to land inside training and inside scoring."""
    settings = miniature(model_folder, save_state_minutes=0.002)
    settings["training"] |= {"epochs": 12, "batch_size": 2}
    return StudyFolder(folder, settings)


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, model_folder):
    study = longer_study(tmp_path_factory.mktemp("whole"), model_folder)
    study.work()
    return study.tables()


def outputs(study):
    patterns = ("*/*/result.json", "runs/*/checkpoints/step-*", "item_scores/*/step-*", "*.csv")
    return {path for pattern in patterns for path in study.results.glob(pattern)}


@pytest.mark.long
def test_kills_at_random_moments(tmp_path, model_folder, uninterrupted):
    study, generator = longer_study(tmp_path, model_folder), random.Random(0)
    for _ in range(KILLS):
        # Moments are counted in new outputs, or on a slow machine every kill would land in start-up.
        known, wanted = outputs(study), generator.randint(1, min(20, 130 // KILLS))
        process = study.start(output=subprocess.DEVNULL)
        try:
            wait_until(lambda: len(outputs(study) - known) >= wanted or process.poll() is not None)  # noqa: B023
            time.sleep(generator.uniform(0, 0.1))
            assert process.poll() is None, "the study ended before it could be killed"
        finally:
            kill_group(process)
    study.run()
    assert study.tables() == uninterrupted


@pytest.mark.long
def test_ctrl_c_and_sigterm_save_the_step_in_hand(tmp_path, model_folder, uninterrupted):
    study = longer_study(tmp_path, model_folder)
    study.settings["save_state_minutes"] = 60
    study.settings["experiments"] = ["A"]  # so that only B is left for Snakemake
    study.work()
    study.settings["experiments"] = ["A", "B"]
    for number, step in ((signal.SIGINT, 20), (signal.SIGTERM, 100)):
        process = study.start(output=subprocess.DEVNULL)
        try:
            wait_until(lambda step=step: any(study.results.glob(f"runs/mini-B-*/checkpoints/step-{step}")))
            kill_group(process, number)
            wait_until(
                lambda: any("Saved at step" in log.read_text() for log in study.results.glob("runs/*/log.txt")), 30
            )
        finally:
            kill_group(process)
    assert int(re.search(r"Resuming after step (\d+)", study.run())[1]) >= 100
    assert study.tables() == uninterrupted
