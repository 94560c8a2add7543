"""Fetching models from a loopback hub. Its client reads HF_ENDPOINT on import, hence the subprocesses."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import models

from biasdial.messages.errors import UserError
from biasdial.models.load.downloading import hub_remedy
from biasdial.models.load.hub import count_parameters, fetch

COMMIT = "a" * 40
REFUSALS = {  # without a token, and with one that lacks access
    "gated-401": (401, "GatedRepo"),
    "gated-403": (403, "GatedRepo"),
    "private-401": (401, ""),
    "private-404": (404, "RepoNotFound"),
}
# Embeddings of 400 words and 256 places at width 32, two layers of 12w² + 13w, and the last norm.
PARAMETERS = (400 + 256) * 32 + 2 * (12 * 32**2 + 13 * 32) + 2 * 32


@pytest.fixture
def run_with_hub(model_folder, tmp_path):
    """Run Python against a hub whose models all have the same files, and return what it prints as JSON."""
    files = {file.name: file.read_bytes() for file in model_folder.iterdir()}
    hashes = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}

    def answer(path):
        is_listing = path.startswith("/api/")
        for name, (status, code) in REFUSALS.items():
            if name in path and not (is_listing and code == "GatedRepo"):  # anyone may list a gated model's files
                return status, {"X-Error-Code": code}, b""
        if "/tree/" in path:
            listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": hashes[name]} for name in files]
            return 200, {}, json.dumps(listing).encode()
        if is_listing:
            return 200, {}, json.dumps({"id": "lab/model", "sha": COMMIT}).encode()
        name = path.rpartition("/")[2]
        if name not in files:
            return 404, {"X-Error-Code": "EntryNotFound"}, b""
        return 200, {"X-Repo-Commit": COMMIT, "ETag": hashes[name]}, files[name]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, content = answer(self.path)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def run(code):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield run
        server.shutdown()


REFUSED = f"""
import json, pathlib, biasdial
from biasdial.models.load.hub import fetch

messages = []
for name in {[f"lab/{name}" for name in REFUSALS]}:
    for attempt in (biasdial.load_model, lambda name: fetch(name, None, None, None, False, pathlib.Path("model"))):
        try:
            attempt(name)
        except biasdial.UserError as error:
            messages.append((name, str(error)))
print(json.dumps(messages))
"""


@pytest.mark.slow
@pytest.mark.long
def test_a_gated_or_private_model_asks_for_terms_and_a_login(run_with_hub):
    messages = run_with_hub(REFUSED)
    assert len(messages) == 2 * len(REFUSALS)
    for name, message in messages:
        assert f"accept its terms at https://huggingface.co/{name}" in message
        assert "hf auth login" in message and "HF_TOKEN" in message and "network" not in message
        assert ("misspelt" in message) == ("private" in name)


REPAIRED = """
import json, pathlib, sys
import biasdial.models.base, biasdial.models.gpus, biasdial.training.schedule
from biasdial.models.load.hub import fetch

arguments = ("lab/open", None, None, None, False, pathlib.Path("model"))
fetch(*arguments)
pathlib.Path("model/model.safetensors").write_bytes(b"damaged, in the cache too")
print(json.dumps([*fetch(*arguments, fresh=True), sorted({"torch", "numpy"} & set(sys.modules))]))
"""


def test_a_fresh_fetch_repairs_a_damaged_file_and_needs_no_torch(run_with_hub, model_folder, tmp_path):
    assert run_with_hub(REPAIRED) == [COMMIT, PARAMETERS, []]
    assert (tmp_path / "model/model.safetensors").read_bytes() == (model_folder / "model.safetensors").read_bytes()


def test_any_other_error_points_to_the_network():
    assert "network" in hub_remedy("lab/model", ConnectionError("refused"))


def test_a_local_model_stays_where_it_is(model_folder, tmp_path):
    assert fetch(None, None, model_folder, None, False, tmp_path / "model") == (None, PARAMETERS)
    assert not (tmp_path / "model").exists()


def test_an_untrained_model_has_the_size_asked_for_and_fixed_weights(model_folder, tmp_path):
    one_layer_less = PARAMETERS - (12 * 32**2 + 13 * 32)
    for seed, name in enumerate("ab"):
        models.network(seed=seed)  # moves torch's random state
        assert fetch(None, None, model_folder, {"n_layer": 1}, False, tmp_path / name) == (None, one_layer_less)
    assert (tmp_path / "a/model.safetensors").read_bytes() == (tmp_path / "b/model.safetensors").read_bytes()
    with pytest.raises(UserError, match="Did you mean 'n_layer'"):
        fetch(None, None, model_folder, {"n_layers": 1}, False, tmp_path / "c")


@pytest.mark.parametrize("content", [b"", b"short", b"no header of any kind"])
def test_damaged_weights_are_named(tmp_path, content):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        count_parameters(tmp_path)
