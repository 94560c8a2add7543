"""Put a study's questions to a hosted model."""

import os

from biasdial.models.kinds.hosted import HostedModel
from biasdial.stages.job import Work
from biasdial.stages.scoring_tasks import do_task
from biasdial.store.files import Json
from biasdial.store.scores import RunScores
from biasdial.study import specs


def ask_hosted(spec: specs.AskHosted, job: Work) -> Json:
    options = spec.model.options.model_dump() | {"base_url": os.environ.get(spec.url_variable) or None}
    model = HostedModel(str(spec.model.hosted), spec.journal, **options)
    for task in spec.tasks:  # a reply that the journal has is not asked for again
        do_task(model, task, 0, RunScores(job.records, None), None)
    folders = {task.scores.name: job.records.relative(task.scores.folder) for task in spec.tasks}
    return {"item_scores": folders, "refused": len(model.refusals)}
