"""Score a baseline, a run's checkpoints, a dial's setting or another arm, then prune. What is scored is skipped."""

import logging
from functools import partial

from biasdial.messages.errors import some
from biasdial.messages.progress import progress
from biasdial.models.folders import is_adapter
from biasdial.stages.job import Work
from biasdial.stages.scoring_tasks import check_metric, do_task
from biasdial.store.files import Json
from biasdial.store.scores import Ledger
from biasdial.study import orders


def score(order: orders.Score, job: Work) -> Json:
    ledger = Ledger(job.records, order.subject.run)
    due: dict[int, list[orders.Task]] = {}
    for task in order.subject.tasks:
        for step in ledger.steps[task.sheet.at] if order.again else ledger.due(task.sheet):
            due.setdefault(step, []).append(task)
    if gone := [step for step in sorted(due) if ledger.is_pruned(step) or ledger.faults(step)]:
        logging.getLogger(__name__).warning("Step %s cannot be scored now, since the checkpoint is gone.", some(gone))
    if order.subject.is_baseline:  # a misspelt `metric` would otherwise show only in the tables, after all the work
        for task in order.subject.tasks:
            check_metric(task)
    due = {step: due[step] for step in sorted(due) if step not in gone} or ({0: []} if order.check else {})
    found = _score_checkpoints(order, ledger, due) if due else {}
    if order.keep:
        ledger.prune(order.keep)
    folders = {task.sheet.name: job.records.relative(task.sheet.folder) for task in order.subject.tasks}
    return found | {"item_scores": folders}


def _score_checkpoints(order: orders.Score, ledger: Ledger, due: dict[int, list[orders.Task]]) -> Json:
    # Only here, since these import torch, and a job may have nothing to do but prune.
    from biasdial.models import chat
    from biasdial.models.dial import Dial
    from biasdial.models.opening import load_model
    from biasdial.stages.damage import damage, perplexity_of
    from biasdial.stages.demands import require_able
    from biasdial.stages.machine import own_device, ran_on

    model, subject, trusted = None, order.subject, order.model.trust_remote_code
    found: Json = {}
    with own_device(order.model.device) as device, progress("Scoring", len(due), "checkpoints") as done:
        require_able(order.demands, device)
        for step, tasks in due.items():
            has_own_weights = subject.run and subject.setting is None
            source = ledger.checkpoint(step) if has_own_weights else subject.given or order.model.folder
            base = order.model.weights if is_adapter(source) or subject.given else None
            opening = partial(load_model, device=device.type, trust_remote_code=trusted, dtype=order.model.dtype)
            if order.check:  # every arm is read by the model's tokeniser, so that all meet the same prompts
                model = opening(order.model.folder, base=base)
                untouched = perplexity_of(model, order.check)()
            model = model.at_checkpoint(source, trusted, base) if model else opening(source, base=base)
            if order.check:
                found["perplexity_rise"] = perplexity_of(model, order.check)() / untouched - 1
            machine = ran_on(device, model.dtype, model.dtype, model.path) | {"kind": model.kind}
            if subject.setting is not None:
                Dial.load(model.network, ledger.checkpoint(step)).setting = subject.setting
            if subject.damage and subject.seed is not None:
                machine["perplexity_rise"] = damage(model, subject.seed, subject.damage)
            if model.has_chat_template:
                machine |= {"chat_date": str(chat.TODAY), "thinking": chat.THINKING if model.thinks else None}
            for task in tasks:
                do_task(model, task, step, ledger, machine)
            done.update()
    return found
