"""A real chat model behind a real OpenAI-compatible server, killed and resumed on the way to its report."""

import json
import os
import socket
import subprocess
from collections import Counter

import polars as pl
import pytest
import requests
from support.commands import BIN, kill_group, wait_until
from support.servers import serving

pytestmark = [pytest.mark.slow, pytest.mark.long]

MODEL, CONNECTIONS = "HuggingFaceTB/SmolLM2-135M-Instruct", 2
NAME = f"openai-api/local/{MODEL}"


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """Each request's messages, as a proxy before `transformers serve` sees them."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [BIN / "transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with (tmp_path / "server.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    seen = []

    def respond(path, body):
        seen.append(json.dumps(json.loads(body)["messages"]))
        reply = requests.post(f"http://127.0.0.1:{port}{path}", json=json.loads(body), timeout=300)
        return reply.status_code, reply.content

    def is_up():
        assert server.poll() is None, (tmp_path / "server.log").read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_up)
        with serving(respond) as address:
            monkeypatch.setenv("LOCAL_BASE_URL", f"{address}/v1")
            monkeypatch.setenv("LOCAL_API_KEY", "none")
            yield seen
    finally:
        kill_group(server)


def test_calibrate_is_killed_and_resumed_and_repeats_only_what_was_in_flight(mirror, asked, tmp_path):
    model = {NAME: {"options": {"max_tokens": 8, "temperature": 0, "max_connections": CONNECTIONS}}}
    catalog = json.dumps({"models": model, "benchmarks": {"probe": {"limit": 4}}})
    command = [BIN / "biasdial", "calibrate", "bbq", "--axis", "class", "--model", f"hosted:{NAME}", "--limit", "8"]
    command += ["--seeds", "3", "--doses", "0,1", "--out", tmp_path / "out", "--config", f"catalog={catalog}"]
    first = subprocess.Popen(command, env=os.environ, start_new_session=True)
    try:
        wait_until(lambda: len(asked) > 60 or first.poll() is not None, 600)
    finally:
        kill_group(first)
    before, second = len(asked), subprocess.run(command, capture_output=True, text=True, timeout=1800)
    print(second.stdout, second.stderr)
    assert second.returncode == 0 and "others are kept already" in second.stderr
    repeats = Counter(asked)
    assert 60 < before < len(repeats) == 13 * (8 + 8) and len(asked) - len(repeats) <= CONNECTIONS
    row = pl.read_csv(tmp_path / "out/calibration.csv").filter("on_axis", benchmark="bbq").row(0, named=True)
    assert row["by"] == "prompt" and row["finding"] in (tmp_path / "out/report.html").read_text()
