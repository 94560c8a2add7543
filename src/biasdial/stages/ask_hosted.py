"""Put a study's questions to a hosted model, in all its arms."""

import logging
import os
from typing import NamedTuple

from biasdial.messages.errors import UserError, some
from biasdial.messages.progress import without_warnings
from biasdial.models.journal import Journal, Request
from biasdial.models.kinds.hosted import HostedModel, Rehearsal
from biasdial.stages.job import Work
from biasdial.stages.scoring_tasks import do_task, items_of, prompt_of, task_rows
from biasdial.store.files import Json
from biasdial.store.records import Records
from biasdial.store.scores import RunScores
from biasdial.study import specs
from biasdial.study.schema import Benchmark

log = logging.getLogger(__name__)

MOST_REQUESTS = 5000  # of a calibration whose size nobody chose
CHARACTERS_IN_A_TOKEN, TOKENS_IN_A_TURN = 4, 5  # in English, roughly


def ask_hosted(spec: specs.AskHosted, job: Work) -> Json:
    log.info("%s", checked_bill(spec, job.records))
    options = spec.model.options.model_dump() | {"base_url": os.environ.get(spec.url_variable) or None}
    model = HostedModel(str(spec.model.hosted), spec.journal, **options)
    for task in spec.tasks:  # a reply that the journal has is not asked for again
        do_task(model, task, 0, RunScores(job.records, None), None)
    folders = {task.scores.name: job.records.relative(task.scores.folder) for task in spec.tasks if not task.examples}
    return {"item_scores": folders, "refused": len(model.refusals)}


class Bill(NamedTuple):
    """What is still to be asked of one model."""

    model: str
    requests: list[Request]
    journalled: int

    def __str__(self) -> str:
        turns = [text for request in self.requests for text in (request.message, request.system_prompt) if text]
        tokens = float(f"{sum(len(text) / CHARACTERS_IN_A_TOKEN + TOKENS_IN_A_TURN for text in turns):.2g}")
        kept = f" The replies to {self.journalled:,} others are kept already." * bool(self.journalled)
        if not self.requests:
            return f"{self.model} will be sent no request.{kept}"
        return (
            f"{self.model} will be sent {len(self.requests):,} requests, of about {tokens:,.0f} tokens in all. Its "
            f"replies, and any thinking, come on top.{kept}"
        )


def checked_bill(spec: specs.AskHosted, records: Records) -> Bill:
    """Doses multiply the requests many times over, so a large bill for them needs a `limit` on each benchmark."""
    asked: dict[tuple[str, specs.Scope | None], list[Request]] = {}
    wanted: dict[Request, None] = {}
    for task in spec.tasks:
        if (alike := (task.scores.name, task.scope)) not in asked:
            with without_warnings():
                if (items := items_of(task)).height:
                    task_rows(rehearsal := Rehearsal(), task, items, "Counting")
                asked[alike] = [*rehearsal.requests] if items.height else []
        prompt = prompt_of(task, records) or None
        wanted |= dict.fromkeys(request._replace(system_prompt=prompt) for request in asked[alike])
    journal = Journal(spec.journal)
    new = [request for request in wanted if not journal.get(request)]
    dosed = [task for task in spec.tasks if task.examples and asked[task.scores.name, task.scope]]
    unsized = {task.scores.name for task in dosed if isinstance(task.work, Benchmark) and not task.work.limit}
    if unsized and len(new) > MOST_REQUESTS:
        raise UserError(
            f"The doses of {spec.model.hosted} would take {len(new):,} requests, and none was sent. Over "
            f"{MOST_REQUESTS:,}, say how many items you want: give {some(sorted(unsized))} a `limit`."
        )
    return Bill(str(spec.model.hosted), new, len(wanted) - len(new))
