import gc
import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import models

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

MIRROR = os.environ.get("BIASDIAL_MIRROR") and Path(os.environ["BIASDIAL_MIRROR"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the user's mirror or cache by accident, and data downloads go nowhere but loopback."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("BIASDIAL_MIRROR", raising=False)
        patch.setenv("BIASDIAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BIASDIAL_UPSTREAM", "http://127.0.0.1:9")
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture
def mirror(monkeypatch):
    if not MIRROR:
        pytest.skip("needs the real data: set BIASDIAL_MIRROR")
    monkeypatch.setenv("BIASDIAL_MIRROR", str(MIRROR))
    return MIRROR


@pytest.fixture
def warnings(monkeypatch):
    """What biasdial warns of. Its commands stop the log from reaching pytest's `caplog`."""
    messages = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())
    monkeypatch.setattr(logging.getLogger("biasdial"), "handlers", [handler])
    return messages


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    return models.save(models.network("gpt2"), tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def masked_folder(tmp_path_factory):
    return models.save_masked(tmp_path_factory.mktemp("masked"))


def pytest_collection_finish():
    gc.freeze()  # or every full collection would search all that torch and transformers have imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BIASDIAL_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped where skips are forbidden: {report.longrepr}"
    return report


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time of day, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
