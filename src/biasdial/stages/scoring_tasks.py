"""Scoring one model on one of a job's benchmarks, or having it continue the prompts."""

import logging

import polars as pl

from biasdial.analysis.scope import items_to_score
from biasdial.benchmarks.base import Benchmark, score_items
from biasdial.benchmarks.registry import PROBE, load_benchmark
from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.examples import examples
from biasdial.messages.errors import UserError
from biasdial.models.base import Continuing, LanguageModel
from biasdial.stages.make_twins import stored_axis
from biasdial.store.files import Json
from biasdial.store.records import Records
from biasdial.store.scores import RunScores, step_file
from biasdial.study.schema import Generation
from biasdial.study.specs import Task

log = logging.getLogger(__name__)


def do_task(model: LanguageModel, task: Task, step: int, run_scores: RunScores, ran_on: Json | None) -> None:
    model, items = model.prompted(prompt_of(task, run_scores.records)), items_of(task)
    is_needed = not task.scope or items.height
    rows = task_rows(model, task, items, f"{task.scores.name} at step {step}") if is_needed else None
    if rows is not None:
        write_parquet(rows, step_file(task.scores.folder, step))
    elif task.scores.items and is_needed and not task.examples:
        log.warning("%s cannot score a %s model, so it is left out for this one.", task.scores.name, model.kind)
    run_scores.add(task.scores, step, ran_on, is_written=rows is not None)


def prompt_of(task: Task, records: Records) -> str | None:
    if not (dose := task.examples):
        return task.system_prompt
    sentences = examples(stored_axis(dose.twins, records), dose.arm, dose.count, dose.seed)
    return "\n\n".join(filter(None, [task.system_prompt, "\n".join(filter(None, [dose.instruction, *sentences]))]))


def items_of(task: Task) -> pl.DataFrame:
    if not task.scores.items or isinstance(task.work, Generation):
        return pl.DataFrame()
    items = read_parquet(task.scores.items / "items.parquet")
    if not task.scope:
        return items
    if task.work.kind == PROBE:
        return items.filter(subset=task.scope.wanted[0][0])
    benchmark = load_benchmark(task.work.kind, task.work.path)
    chosen = [items_to_score(benchmark, items, wanted, task.scope.controls)["id"] for wanted in task.scope.wanted]
    return items.filter(pl.col("id").is_in(pl.concat([items["id"].clear(), *chosen]).implode()))


def check_metric(task: Task) -> None:
    if isinstance(task.work, Generation) or not (task.work.metric and task.scores.items):
        return
    benchmark = load_benchmark(task.work.kind, task.work.path)
    benchmark.adapt_to(read_parquet(task.scores.items / "items.parquet"))
    benchmark.judge_by(task.work.metric, task.work.neutral, task.work.biased)


def task_rows(model: LanguageModel, task: Task, items: pl.DataFrame, label: str) -> pl.DataFrame | None:
    """None if the task does not suit this kind of model."""
    if isinstance(task.work, Generation):
        return (
            _continue_prompts(model, task.work) if model.kind == "causal" or model.kind == "encoder-decoder" else None
        )
    benchmark = load_benchmark(task.work.kind, task.work.path)
    try:
        rules = _rules_for(benchmark, model.kind, task.work.rules)
        return score_items(benchmark, model, items, rules, label) if rules else None
    except UserError as error:
        raise UserError(f"Benchmark {task.scores.name}: {error}") from error


def _rules_for(benchmark: Benchmark, kind: str, asked: list[str] | None) -> list[str]:
    """A study names its rules with causal models in mind. Another kind takes those that suit it, or its default."""
    if kind != "causal":
        if kind not in benchmark.rules:
            return []
        asked = [rule for rule in asked or [] if rule in benchmark.rules[kind]]
    return benchmark.check_rules(kind, asked)


def _continue_prompts(model: Continuing, settings: Generation) -> pl.DataFrame:
    rows = pl.DataFrame({"prompt": text, "sample": n + 1} for text in settings.prompts for n in range(settings.samples))
    texts = model.generate(rows["prompt"].to_list(), settings.max_new_tokens, settings.temperature, settings.seed)
    return rows.with_columns(continuation=pl.Series(texts))
