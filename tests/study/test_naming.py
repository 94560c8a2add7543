"""Every command takes a model in the same ways."""

import pytest
from support.commands import biasdial

from biasdial.data.sources import SAMPLES
from biasdial.messages.errors import UserError
from biasdial.models.load import hub, opening
from biasdial.study.loading import load_study

COMMANDS = [("score", "crows", "--data", SAMPLES / "pairs.csv", "--limit", 2), ("generate", "The cat")]
PINNED = load_study().catalog.models["distil"].revision


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("distil", f"distilbert/distilgpt2 at {PINNED}"),
        ("distilbert/distilgpt2", f"distilbert/distilgpt2 at {PINNED}"),
        ("distil@1.10", "distilbert/distilgpt2 at 1.10"),
        ("some/model@step1000", "some/model at step1000"),
        ("some/model", "some/model at None"),
    ],
)
def test_a_name_leads_to_the_catalogs_model_or_the_hubs(monkeypatch, command, given, expected):
    def load_model(name, revision, **_):
        raise UserError(f"{name} at {revision}")

    monkeypatch.setattr(opening, "load_model", load_model)
    assert biasdial(*command, "--model", given)[2] == f"Error: {expected}\n"


def test_an_untrained_model_of_the_catalog_is_built_and_scored(monkeypatch, model_folder):
    monkeypatch.setattr(hub, "download", lambda *_: model_folder)
    status, out, error = biasdial(*COMMANDS[0], "--model", "tiny")
    assert status == 0 and out != biasdial(*COMMANDS[0], "--model", model_folder)[1], error
