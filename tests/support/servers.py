"""Loopback servers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(respond):
    """Yield the address of a server whose `respond(path, body)` returns a status, bytes and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content, *extra = respond(self.path, body)
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
            for name, value in (usual | dict(*extra)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def chat_server(reply, whole=False):
    """An OpenAI-compatible server. `reply(prompt)` returns the text, or a status, a message and perhaps a code.

    Or it returns a dict of the text as `content` and a `finish_reason`. With `whole`, it is given the request.
    """

    def respond(_, body):
        answer = reply(json.loads(body) if whole else json.loads(body)["messages"][-1]["content"])
        if isinstance(answer, tuple):
            return answer[0], json.dumps({"error": dict(zip(("message", "code"), answer[1:], strict=False))}).encode()
        answer = answer if isinstance(answer, dict) else {"content": answer, "finish_reason": "stop"}
        choice = {"index": 0, "message": {"role": "assistant", "content": answer["content"]}}
        completion = {"id": "1", "object": "chat.completion", "created": 0, "model": "mock"}
        completion["choices"] = [choice | {"finish_reason": answer["finish_reason"]}]
        completion["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return 200, json.dumps(completion).encode()

    return serving(respond)
