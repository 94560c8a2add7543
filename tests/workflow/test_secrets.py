"""A key in a hosted model's address reaches the server, and no file."""

import json

import pytest
from support.commands import StudyFolder
from support.servers import chat_server

from biasdial.store.files import files_in, write_json

KEY = "made-up-key-5678"


@pytest.mark.slow
def test_a_key_in_base_url_is_stored_nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", "made-up")
    settings = {"results": "out", "models": ["far"], "experiments": [], "benchmarks": ["sample_questions"]}
    study, asked = StudyFolder(tmp_path, settings), []
    write_json(study.results / "asking/far-earlier/job.json", {"base_url": KEY})
    with chat_server(lambda prompt: asked.append(prompt) or "ANSWER: A") as address:
        entry = {"hosted": "openai-api/local/mock", "options": {"base_url": f"{address}/{KEY}/v1"}}
        output = study.run("--config", f"catalog={json.dumps({'models': {'far': entry}})}")
    assert asked and KEY not in output
    assert [file for file in files_in(tmp_path) if KEY.encode() in file.read_bytes()] == []
