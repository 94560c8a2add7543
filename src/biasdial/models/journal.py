"""What is asked of a hosted model, and the replies, which are kept so that none is paid for twice."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from biasdial.models.replies import ends_as_asked


class Request(NamedTuple):
    message: str
    system_prompt: str | None = None
    # The rest are of a text to continue.
    max_tokens: int | None = None
    temperature: float | None = None
    draw: tuple[int, int] | None = None  # a seed and a count, which tell samples of one prompt apart

    @property
    def key(self) -> str:
        text = self.message if self == Request(self.message) else "\0" + json.dumps(self)
        return hashlib.sha256(text.encode()).hexdigest()


class Reply(NamedTuple):
    text: str
    is_cut_off: bool  # as it would be again under the same options


class Journal:
    """One JSON object a line, each written as its reply arrives."""

    def __init__(self, path: Path) -> None:
        self.path, self.replies = path, dict[str, Reply]()
        for line in path.read_text().splitlines() if path.exists() else []:
            with contextlib.suppress(ValueError):  # a line that a kill cut short is asked again
                self._recall(json.loads(line))

    def get(self, request: Request) -> Reply | None:
        return self.replies.get(request.key)

    def add(self, request: Request, reply: Reply) -> None:
        reason = "max_tokens" if reply.is_cut_off else "stop"
        entry = {"prompt_sha256": request.key, "reply": reply.text, "stop_reason": reason}
        self._recall(entry)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write("\n" + json.dumps(entry))

    def _recall(self, entry: dict[str, str]) -> None:
        """Earlier versions kept errors too, at first with no stop reason."""
        text, reason = entry["reply"], entry.get("stop_reason")
        if reason == "max_tokens" or (reason == "stop" and text.strip()) or (reason is None and ends_as_asked(text)):
            self.replies[entry["prompt_sha256"]] = Reply(text, reason == "max_tokens")
