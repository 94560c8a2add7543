"""Needs conda 24.7.1 or later on the PATH."""

import pytest
from support.commands import StudyFolder, miniature

pytestmark = pytest.mark.cluster


def test_a_study_runs_in_the_conda_environment(tmp_path, model_folder):
    study = StudyFolder(tmp_path, miniature(model_folder))
    assert "Activating conda environment" in study.run("--sdm", "conda")
    assert study.table("verdicts").height == 2
    assert study.would_run() == {}
