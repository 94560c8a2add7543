"""Put a study's questions to a hosted model."""

import os

from biasdial.models.hosted import HostedModel
from biasdial.stages.job import Work
from biasdial.stages.scoring_tasks import do_task
from biasdial.store.files import Json
from biasdial.store.scores import Ledger
from biasdial.study import orders


def ask_hosted(order: orders.AskHosted, job: Work) -> Json:
    options = order.model.options.model_dump() | {"base_url": os.environ.get(order.url_variable) or None}
    model = HostedModel(str(order.model.hosted), order.journal, **options)
    for task in order.tasks:  # a reply that the journal has is not asked for again
        do_task(model, task, 0, Ledger(job.records, None), None)
    folders = {task.sheet.name: job.records.relative(task.sheet.folder) for task in order.tasks}
    return {"item_scores": folders, "refused": len(model.refusals)}
