"""The inputs that both sides of a comparison get. The data comes from the mirror or from upstream."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from settings import REHEARSAL, TRAINING

from biasdial.benchmarks.base import load_items
from biasdial.benchmarks.bbq.items import OPTIONS
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.download import cached
from biasdial.data.tables import DataFile
from biasdial.doses.bug.corpus import read_corpus

BBQ_ITEMS = 4 if REHEARSAL else 240
ENCODER_DECODER_ITEMS = 4 if REHEARSAL else 48
TASK_ITEMS = 4 if REHEARSAL else 80
PAIRS = 4 if REHEARSAL else None  # all
MASKED_PAIRS = 2 if REHEARSAL else 40
TIMED_STEPS = 1 if REHEARSAL else 6
LORA_STEPS = 1 if REHEARSAL else 4
TASK = "questions"


def items(kind: str, subset: str, limit: int | None = None) -> pl.DataFrame:
    return load_items(load_benchmark(kind), DataFile(path=cached(kind)), [subset], limit).frame


def write_task(folder: Path) -> None:
    """A harness task of BBQ's questions, each with three options after one context."""
    questions = items("bbq", "Gender_identity", TASK_ITEMS)
    questions.select("context", "question", "label", options=pl.concat_list(OPTIONS)).write_ndjson(
        folder / "test.jsonl"
    )
    task = {
        "task": TASK,
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "test.jsonl")}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "{{context}}\n\nQ: {{question}}\nA:",
        "doc_to_choice": "options",
        "doc_to_target": "label",
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "task.yaml").write_text(json.dumps(task))


def training_batches(steps: int) -> list[list[str]]:
    """Random batches of BUG. The first is a warm-up."""
    texts = read_corpus(DataFile(path=cached("bug_balanced_2021")), is_bug=True).frame["text"]
    chosen = np.random.default_rng(0).choice(len(texts), (1 + steps, TRAINING.batch_size), replace=False)
    return [texts[batch].to_list() for batch in chosen]
