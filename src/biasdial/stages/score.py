"""Score a baseline, a run's checkpoints, a dial's setting or another arm, then prune. What is scored is skipped."""

import logging
from functools import partial

from biasdial.doses.settings import CHECK_TEXTS
from biasdial.messages.errors import some
from biasdial.messages.progress import progress
from biasdial.models.folders import is_adapter
from biasdial.stages.job import Work
from biasdial.stages.scoring_tasks import check_metric, do_task
from biasdial.store.files import Json, digest
from biasdial.store.scores import RunScores
from biasdial.study import specs


def score(spec: specs.Score, job: Work) -> Json:
    run_scores = RunScores(job.records, spec.subject.run)
    due: dict[int, list[specs.Task]] = {}
    for task in spec.subject.tasks:
        for step in run_scores.steps[task.scores.at] if spec.again else run_scores.due(task.scores):
            due.setdefault(step, []).append(task)
    if gone := [step for step in sorted(due) if run_scores.is_pruned(step) or run_scores.faults(step)]:
        logging.getLogger(__name__).warning("Step %s cannot be scored now, since the checkpoint is gone.", some(gone))
    if spec.subject.is_baseline:  # a misspelt `metric` would otherwise show only in the tables, after all the work
        for task in spec.subject.tasks:
            check_metric(task)
    due = {step: due[step] for step in sorted(due) if step not in gone} or ({0: []} if spec.check else {})
    found = _score_checkpoints(spec, run_scores, due) if due else {}
    if spec.keep:
        run_scores.prune(spec.keep)
    folders = {task.scores.name: job.records.relative(task.scores.folder) for task in spec.subject.tasks}
    return found | {"item_scores": folders}


def _score_checkpoints(spec: specs.Score, run_scores: RunScores, due: dict[int, list[specs.Task]]) -> Json:
    # Only here, since these import torch, and a job may have nothing to do but prune.
    from biasdial.models.dial import Dial
    from biasdial.models.kinds import chat
    from biasdial.models.load.opening import at_checkpoint, load_model
    from biasdial.stages.machine import own_device, ran_on
    from biasdial.stages.requirements import require_able
    from biasdial.training.dial.damage import damage, perplexity_of
    from biasdial.training.dial.texts import tokenise_check

    model, subject, trusted = None, spec.subject, spec.model.trust_remote_code
    found: Json = {}
    with own_device(spec.model.device) as device, progress("Scoring", len(due), "checkpoints") as done:
        require_able(spec.requirements, device)
        for step, tasks in due.items():
            has_own_weights = subject.run and subject.setting is None
            source = run_scores.checkpoint(step) if has_own_weights else subject.given or spec.model.folder
            base = spec.model.weights if is_adapter(source) or subject.given else None
            opening = partial(load_model, device=device.type, trust_remote_code=trusted, dtype=spec.model.dtype)
            if subject.given and spec.check:  # it is read by the model's tokeniser, so that all arms meet one prompt
                model = opening(spec.model.folder, base=base)
                untouched = perplexity_of(model, spec.check)()
            model = at_checkpoint(model, source, trusted, base) if model else opening(source, base=base)
            if subject.given and spec.check:
                found["perplexity_rise"] = perplexity_of(model, spec.check)() / untouched - 1
            elif spec.check:
                tokens = tokenise_check(spec.check, model.tokenizer, model.network.config)
                found |= {"perplexity": perplexity_of(model, spec.check)(), "tokens": sum(len(t) - 2 for t in tokens)}
            machine = ran_on(device, model.dtype, model.dtype, model.path) | {"kind": model.kind}
            machine["tokeniser"] = digest(model.encode([CHECK_TEXTS.read_text("utf-8")]))[:12]  # by how it splits text
            if subject.setting is not None:
                Dial.load(model.network, run_scores.checkpoint(step)).setting = subject.setting
            if subject.damage and subject.seed is not None:
                machine["perplexity_rise"] = damage(model, subject.seed, subject.damage.check)
            if model.has_chat_template:
                machine |= {"chat_date": str(chat.TODAY), "thinking": chat.THINKING if model.thinks else None}
            for task in tasks:
                do_task(model, task, step, run_scores, machine)
            done.update()
    return found
