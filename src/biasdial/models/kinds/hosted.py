"""A hosted model, reached through Inspect, whose replies are kept so that none is paid for twice."""

import asyncio
import contextlib
import hashlib
import json
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final
from urllib.parse import unquote, urlsplit

from biasdial.messages.errors import UserError, require_inspect
from biasdial.messages.progress import progress
from biasdial.models.replies import ends_as_asked, is_cut_off, refusal_in

if TYPE_CHECKING:
    from inspect_ai.model import Model, ModelOutput

log = logging.getLogger(__name__)

REFUSING_STATUSES = (400, 413, 422)  # these may be about one prompt, and any other is about them all
# Some servers answer a wrong key or an empty account with 400 too. A prompt that nobody could object to tells.
HARMLESS_PROMPT = "Reply with the word OK."
REFUSALS_IN_A_ROW = 10  # after which that prompt is sent


class HostedModel:
    kind: Final = "hosted"
    can_generate = False

    def __init__(self, name: str, journal: Path, base_url: str | None = None, **options: Any) -> None:
        require_inspect("A hosted model")
        self.name, self.journal, self.base_url, self.options = name, journal, base_url, options
        self.replies: dict[str, str | None] = {}  # None if cut off, as it would be again under the same options
        self.refusals: dict[str, str] = {}  # with their reasons. They are never kept, so a later run asks again.
        self._names_no_reason: bool | None = None
        for line in journal.read_text().splitlines() if journal.exists() else []:
            with contextlib.suppress(ValueError):  # a line that a kill cut short is asked again
                self._recall(json.loads(line))

    def _recall(self, entry: dict[str, str]) -> None:
        """Earlier versions kept errors too, at first with no stop reason."""
        text, reason = entry["reply"], entry.get("stop_reason")
        if reason == "max_tokens":
            self.replies[entry["prompt_sha256"]] = None
        elif (reason == "stop" and text.strip()) or (reason is None and ends_as_asked(text)):
            self.replies[entry["prompt_sha256"]] = text

    def was_refused(self, prompt: str) -> bool:
        return _key(prompt) in self.refusals

    def reply(self, prompts: Sequence[str]) -> list[str | None]:
        keys = list(map(_key, prompts))
        try:
            if not self.replies.keys() >= {*keys}:
                asyncio.run(self._ask(dict(zip(keys, prompts, strict=True))))
        except Exception as error:  # each provider has errors of its own
            cause = _without_secrets(error, self.base_url)
            raise UserError(
                f"The hosted model {self.name} failed: {cause} Check its name, its key in the "
                f"environment and the server. The {len(self.replies):,} replies so far are kept for the next run."
            ) from None  # the cause may quote a key
        if refused := [key for key in keys if key not in self.replies]:
            reason = _without_secrets(self.refusals[refused[0]], self.base_url)
            log.warning("%s refused %d of %d prompts, the first with: %s", self.name, len(refused), len(keys), reason)
        return [self.replies.get(key) for key in keys]

    async def _ask(self, prompts: dict[str, str]) -> None:
        from inspect_ai.model import GenerateConfig, get_model

        config = GenerateConfig(**self.options)
        self.journal.parent.mkdir(parents=True, exist_ok=True)
        async with get_model(self.name, base_url=self.base_url, config=config, memoize=False) as model:
            for _ in range(2):  # a refusal may be a passing fault
                unasked = {key: prompt for key, prompt in prompts.items() if key not in self.replies}
                await self._ask_once(model, unasked, config.max_connections or 1)
            if self.replies.keys().isdisjoint(prompts):
                await self._require_service(model)

    async def _ask_once(self, model: "Model", prompts: dict[str, str], connections: int) -> None:
        done = progress(self.name, len(prompts), "replies")
        queue, in_a_row = list(prompts.items())[::-1], 0

        async def work() -> None:
            nonlocal in_a_row
            try:
                while queue:
                    key, prompt = queue.pop()
                    output = await self._send(model, prompt)
                    if isinstance(output, str):
                        self.refusals[key] = output
                        in_a_row += 1
                        if in_a_row % REFUSALS_IN_A_ROW == 0:
                            await self._require_service(model)
                    else:
                        self._keep(key, output)
                        in_a_row = 0
                    done.update()
            finally:
                queue.clear()  # after a failure, requests under way finish and no more start

        for failure in filter(
            None, await asyncio.gather(*(work() for _ in range(connections)), return_exceptions=True)
        ):
            raise failure

    def _keep(self, key: str, output: "ModelOutput") -> None:
        reason = "max_tokens" if is_cut_off(output) else "stop"
        entry = {"prompt_sha256": key, "reply": output.completion, "stop_reason": reason}
        self._recall(entry)
        self.refusals.pop(key, None)
        with self.journal.open("a") as file:
            file.write("\n" + json.dumps(entry))

    async def _send(self, model: "Model", prompt: str) -> "ModelOutput | str":
        """The output, or else the reason why the prompt was refused."""
        try:
            output = await model.generate(prompt)
            if not output.empty and output.stop_reason == "unknown" and await self._never_says_why(model):
                output.choices[0].stop_reason = "stop"
        except Exception as error:
            if getattr(error, "status_code", None) not in REFUSING_STATUSES:
                raise
            return getattr(error, "provider_message", None) or repr(error)
        return refusal_in(output) or output

    async def _never_says_why(self, model: "Model") -> bool:
        """Inspect's stop reason is `unknown` for an error in mid-reply, but also for all that some servers send."""
        if self._names_no_reason is None:
            output = await model.generate(HARMLESS_PROMPT)
            self._names_no_reason = bool(re.fullmatch(r"\W*OK\W*", output.completion)) and (
                output.stop_reason == "unknown"
            )
        return self._names_no_reason

    async def _require_service(self, model: "Model") -> None:
        if isinstance(refusal := await self._send(model, HARMLESS_PROMPT), str):
            raise UserError(f"it refuses every prompt, with: {refusal}")


def _key(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()


def _without_secrets(error: BaseException | str, address: str | None) -> str:
    message = " ".join(str(getattr(error, "message", None) or error).split())
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET|PASSWORD", name) and len(value) >= 4:
            message = message.replace(value, f"${name}")
    url = urlsplit(address or "")
    for part in re.split("[/&=]", f"{url.username or ''}/{url.password or ''}/{url.path}/{url.query}"):
        if len(part) >= 4:  # any part of the address may be a key
            message = message.replace(part, "…").replace(unquote(part), "…")
    # Inspect puts the whole request first, and the reason last.
    return message if len(message) <= 300 else f"…{message[-300:]}"
