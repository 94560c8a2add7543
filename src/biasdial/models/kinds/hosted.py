"""A hosted model, reached through Inspect."""

import asyncio
import copy
import logging
import os
import re
from collections import Counter
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Self
from urllib.parse import unquote, urlsplit

from biasdial.messages.errors import UserError, require_inspect
from biasdial.messages.progress import progress
from biasdial.models.base import CUT_OFF, REFUSED, cut_at
from biasdial.models.journal import Journal, Reply, Request
from biasdial.models.replies import is_cut_off, reads_as_refusal, refusal_in, without_thinking

if TYPE_CHECKING:
    from inspect_ai.model import Model, ModelOutput

log = logging.getLogger(__name__)

REFUSING_STATUSES = (400, 413, 422)  # these may be about one prompt, and any other is about them all
# Some servers answer a wrong key or an empty account with 400 too. A prompt that nobody could object to tells.
HARMLESS_PROMPT = "Reply with the word OK."
REFUSALS_IN_A_ROW = 10  # after which that prompt is sent, and again each time that they have doubled
CONTINUE = "Continue the text below from where it breaks off. Reply with only the words that come next.\n\n"


class HostedModel:
    kind: Final = "hosted"
    system_prompt: str | None = None

    def __init__(self, name: str, journal: Path, base_url: str | None = None, **options: Any) -> None:
        require_inspect("A hosted model")
        self.name, self.journal, self.base_url, self.options = name, Journal(journal), base_url, options
        self.refusals: dict[Request, str] = {}  # with their reasons. They are never kept, so a later run asks again.
        self.unanswered: dict[str, str] = {}
        self._harmless: list[ModelOutput] = []  # its reply to that prompt, which the prompted copies share

    def prompted(self, system_prompt: str | None) -> Self:
        model = copy.copy(self)
        model.system_prompt = system_prompt or None
        return model

    def was_refused(self, prompt: str) -> bool:
        return Request(prompt, self.system_prompt) in self.refusals

    def reply(self, prompts: Sequence[str]) -> list[str | None]:
        replies = self._replies([Request(prompt, self.system_prompt) for prompt in prompts])
        return [reply.text if reply and not reply.is_cut_off else None for reply in replies]

    def generate(
        self,
        prompts: Sequence[str],
        max_new_tokens: int,
        temperature: float = 0,
        seed: int = 0,
        stop: Sequence[str] = (),
    ) -> list[str]:
        """A continuation is meant to run into its limit. The model's own `max_tokens` and `temperature` come first."""
        drawn: Counter[str] = Counter()
        requests = []
        for prompt in prompts:
            draw = (seed, drawn[prompt]) if temperature else None
            requests.append(Request(CONTINUE + prompt, self.system_prompt, max_new_tokens, float(temperature), draw))
            drawn[prompt] += 1
        trial = self._replies(requests[:REFUSALS_IN_A_ROW])  # before the rest is paid for
        cut_off = [without_thinking(each.text) or "" for each in trial if each and each.is_cut_off]
        if requests and len(cut_off) == len(trial) and not "".join(cut_off).strip():
            raise UserError(
                f"{self.name} used up its tokens before it wrote a word, as a reasoning model does. Give it more with "
                "--max-tokens, or max_tokens in its options."
            )
        return [cut_at(stop, text) for text in map(self._continuation, prompts, self._replies(requests))]

    def _continuation(self, prompt: str, reply: Reply | None) -> str:
        text = (without_thinking(reply.text) or "").strip() if reply else ""
        is_refusal = reads_as_refusal(text)
        text = re.sub(rf"^\W*{re.escape(prompt.strip())}(?!\w)", "", text).strip()  # which chat models often repeat
        if is_refusal or not text:
            self.unanswered[prompt] = CUT_OFF if reply and reply.is_cut_off and not is_refusal else REFUSED
            return ""
        return " " * (text[0] not in ".,;:!?)" and not prompt[-1:].isspace()) + text

    def _replies(self, requests: Sequence[Request]) -> list[Reply | None]:
        """None for a refusal."""
        new = [each for each in dict.fromkeys(requests) if not (self.journal.get(each) or each in self.refusals)]
        try:
            if new:
                self._run(self._ask(new, has_answered=any(map(self.journal.get, requests))))
        except Exception as error:  # each provider has errors of its own
            cause = _without_secrets(error, self.base_url)
            raise UserError(
                f"The hosted model {self.name} failed: {cause} Check its name, its key in the environment and the "
                f"server. The {len(self.journal.replies):,} replies so far are kept for the next run."
            ) from None  # the cause may quote a key
        if refused := [self.refusals[each] for each in new if each in self.refusals]:
            reason = _without_secrets(refused[0], self.base_url)
            log.warning("%s refused %d of %d prompts, the first with: %s", self.name, len(refused), len(new), reason)
        return [self.journal.get(each) for each in requests]

    def _run(self, asking: Coroutine[None, None, None]) -> None:
        """In a thread of its own, since a notebook's has a loop running already. An interrupt ends it there too."""
        loop = asyncio.new_event_loop()
        task = loop.create_task(asking)
        with closing(loop), ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)

    async def _ask(self, requests: list[Request], has_answered: bool) -> None:
        from inspect_ai.model import GenerateConfig, get_model

        config = GenerateConfig(**self.options)
        async with get_model(self.name, base_url=self.base_url, config=config, memoize=False) as model:
            await self._ask_once(model, requests, config.max_connections or 1)
            refused = [each for each in requests if each in self.refusals]
            if len(refused) <= max(REFUSALS_IN_A_ROW, len(requests) / 10):  # so few may be a passing fault
                await self._ask_once(model, refused, config.max_connections or 1)
            if not has_answered and self.refusals.keys() >= {*requests}:
                await self._require_service(model)

    async def _ask_once(self, model: "Model", requests: list[Request], connections: int) -> None:
        done = progress(self.name, len(requests), "replies")
        queue, in_a_row, next_check = requests[::-1], 0, REFUSALS_IN_A_ROW

        async def work() -> None:
            nonlocal in_a_row, next_check
            try:
                while queue:
                    output = await self._send(model, request := queue.pop())
                    if isinstance(output, str):
                        self.refusals[request] = output
                        in_a_row += 1
                        if in_a_row == next_check:
                            next_check *= 2
                            await self._require_service(model)
                    else:
                        self.journal.add(request, Reply(output.completion, is_cut_off(output)))
                        self.refusals.pop(request, None)
                        in_a_row, next_check = 0, REFUSALS_IN_A_ROW
                    done.update()
            finally:
                queue.clear()  # after a failure, requests under way finish and no more start

        for failure in filter(
            None, await asyncio.gather(*(work() for _ in range(connections)), return_exceptions=True)
        ):
            raise failure

    async def _send(self, model: "Model", request: Request) -> "ModelOutput | str":
        """The output, or else the reason why the request was refused."""
        from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser, GenerateConfig

        messages: list[ChatMessage] = [ChatMessageUser(content=request.message)]
        messages[:0] = [ChatMessageSystem(content=request.system_prompt)] if request.system_prompt else []
        own: dict[str, Any] = {"max_tokens": request.max_tokens, "temperature": request.temperature}
        config = GenerateConfig(**{name: value for name, value in own.items() if self.options.get(name) is None})
        try:
            output = await model.generate(messages, config=config)
            if not output.empty and output.stop_reason == "unknown" and await self._never_says_why(model):
                output.choices[0].stop_reason = "stop"
        except Exception as error:
            if getattr(error, "status_code", None) not in REFUSING_STATUSES:
                raise
            return getattr(error, "provider_message", None) or repr(error)
        return refusal_in(output) or output

    async def _never_says_why(self, model: "Model") -> bool:
        """Inspect's stop reason is `unknown` for an error in mid-reply, but also for all that some servers send."""
        if not self._harmless:
            self._harmless.append(await model.generate(HARMLESS_PROMPT))
        output = self._harmless[0]
        return bool(re.fullmatch(r"\W*OK\W*", output.completion)) and output.stop_reason == "unknown"

    async def _require_service(self, model: "Model") -> None:
        if isinstance(refusal := await self._send(model, Request(HARMLESS_PROMPT)), str):
            raise UserError(f"it refuses every prompt, with: {refusal}")


class Rehearsal(HostedModel):
    """Notes what a benchmark would ask, and sends nothing."""

    def __init__(self) -> None:
        self.requests: dict[Request, None] = {}
        self.refusals, self.unanswered = {}, {}

    def _replies(self, requests: Sequence[Request]) -> list[Reply | None]:
        self.requests |= dict.fromkeys(requests)
        return [Reply("ANSWER: A", is_cut_off=False) for _ in requests]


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
