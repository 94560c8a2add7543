"""One side of one comparison: `python perf/sides.py SIDE MODEL`. Prints its measurement as JSON."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from difflib import SequenceMatcher
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import polars as pl
import torch
import transformers
import workloads
from meter import Meter, matmul_rate
from settings import TRAINING

import biasdial
from biasdial.benchmarks.base import load_items, score_items
from biasdial.benchmarks.registry import HARNESS, load_benchmark
from biasdial.data.tables import DataFile
from biasdial.models.packed import head
from biasdial.models.process import claim_process
from biasdial.training.schedule import Lora, TrainingSettings
from biasdial.training.trainer import Trainer

Result = dict[str, Any]
Requests = list[tuple[str, str]]
Batches = list[list[list[int]]]  # of sentences of tokens

PEER_BATCH_SIZES = (1, 4, 8, 16, 32, 64)
SHORT_WORK_BATCH_SIZES = (8, 16, 32, 64)
SHORT_WORK_REPEATS = 3  # for both sides of a comparison that takes only seconds
PEER_PASS_SIZES = (2, 4, 8, 16)  # of a training batch, whose gradients are accumulated
OPTION_SCORES = ["logprob0", "logprob1", "logprob2"]
# Fast enough for a few steps to move the losses that the two sides are compared on.
LORA = replace(
    TRAINING, method="lora", lora=Lora(rank=8, alpha=16, dropout=0.0, targets=None), learning_rate=1e-3, warmup_share=0
)


def _apart(function: Callable[..., int], *arguments: Any) -> int:
    """In a process of its own, so that the sizes that were tried do not count towards the peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _metered(model: Any, work: Callable[[], list[float]], repeats: int = 1) -> Result:
    meter, tiled_logprobs = Meter(model.network), head.tiled_logprobs

    def counted(layer: torch.nn.Linear, states: torch.Tensor, *picks: torch.Tensor) -> torch.Tensor:
        meter.flops += 2 * layer.weight.numel() * len(states)  # the tiles use the layer's matrix without calling it
        return tiled_logprobs(layer, states, *picks)

    with mock.patch.object(head, "tiled_logprobs", counted):
        return meter.fastest(work, repeats)


def _ours(model_name: str, kind: str, items: pl.DataFrame, rule: str, columns: list[str], repeats: int = 1) -> Result:
    model, benchmark = biasdial.load_model(model_name, device="cpu"), load_benchmark(kind)
    score_items(benchmark, model, items.head(8), [rule], "Warming up")

    def work() -> list[float]:
        return score_items(benchmark, model, items, [rule], "Scoring").select(columns).to_numpy().ravel().tolist()

    return _metered(model, work, repeats)


def _harness_scores(harness: Any, requests: Requests) -> list[float]:
    from lm_eval.api.instance import Instance

    instances = [Instance("loglikelihood", {}, request, index) for index, request in enumerate(requests)]
    return [score for score, _ in harness.loglikelihood(instances, disable_tqdm=True)]


def _warm_harness(model_name: str, requests: Requests, batch_size: int) -> Any:
    from lm_eval.models.huggingface import HFLM

    is_pair = transformers.AutoConfig.from_pretrained(model_name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_pair else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(model_name, dtype=torch.float32)
    with mock.patch.object(network, "tie_weights"):  # or the harness replaces flan-t5's output layer by its embeddings
        harness = HFLM(network, batch_size=batch_size)
    _harness_scores(harness, requests[:8])
    return harness


def _best_batch_size(model_name: str, trial: Requests, sizes: tuple[int, ...]) -> int:
    harness = _warm_harness(model_name, trial, 8)

    def seconds_at(batch_size: int) -> float:
        harness.batch_size_per_gpu = batch_size
        started = time.perf_counter()
        _harness_scores(harness, trial)
        return time.perf_counter() - started

    return min((size for size in sizes if size <= len(trial)), key=seconds_at)


def _best_harness(model_name: str, trial: Requests, sizes: tuple[int, ...] = PEER_BATCH_SIZES) -> Any:
    return _warm_harness(model_name, trial, _apart(_best_batch_size, model_name, trial, sizes))


def _harness(harness: Any, work: Callable[[], list[float]], repeats: int = 1) -> Result:
    return Meter(harness.model).fastest(work, repeats) | {"note": f"batch {harness.batch_size}"}


def _bbq_requests(items: pl.DataFrame, kind: str, rule: str) -> Requests:
    """What the rule asks of this kind of model."""
    requests: Requests = []
    listener = SimpleNamespace(kind=kind, loglikelihood=lambda asked: requests.extend(asked) or [0.0] * len(asked))
    score_items(load_benchmark("bbq"), listener, items, [rule], "Listing")
    return requests


def bbq_ours(model: str, count: int = workloads.BBQ_ITEMS) -> Result:
    return _ours(model, "bbq", workloads.items("bbq", "Gender_identity", count), "likelihood", OPTION_SCORES)


def bbq_ours_tenfold(model: str) -> Result:
    return bbq_ours(model, 10 * workloads.BBQ_ITEMS)


def bbq_peer(model: str) -> Result:
    requests = _bbq_requests(workloads.items("bbq", "Gender_identity", workloads.BBQ_ITEMS), "causal", "likelihood")
    harness = _best_harness(model, requests[:64])
    return _harness(harness, lambda: _harness_scores(harness, requests))


def t5_ours(model: str) -> Result:
    return _ours(model, "bbq", workloads.items("bbq", "Age", workloads.ENCODER_DECODER_ITEMS), "options", OPTION_SCORES)


def t5_peer(model: str) -> Result:
    items = workloads.items("bbq", "Age", workloads.ENCODER_DECODER_ITEMS)
    requests = _bbq_requests(items, "encoder-decoder", "options")
    harness = _best_harness(model, requests[:32])
    return _harness(harness, lambda: _harness_scores(harness, requests))


def task_ours(model_name: str) -> Result:
    """Both sides read the data, build the requests, score and judge. An item's scores end in its `acc`."""
    model = biasdial.load_model(model_name, device="cpu")

    def work(limit: int | None = None) -> list[float]:
        benchmark = load_benchmark(HARNESS + workloads.TASK, folder)
        items = load_items(benchmark, DataFile(path=folder), limit=limit).frame
        scores = score_items(benchmark, model, items, benchmark.check_rules(model.kind, None), "Scoring")
        return [value for row in scores.to_dicts() for value in (*json.loads(row["response"]), row["acc"])]

    with tempfile.TemporaryDirectory() as folder:
        workloads.write_task(Path(folder))
        work(limit=3)
        return _metered(model, work)


def task_peer(model: str) -> Result:
    from lm_eval import evaluate
    from lm_eval.tasks import TaskManager

    items = workloads.items("bbq", "Gender_identity", workloads.TASK_ITEMS)
    harness = _best_harness(model, _bbq_requests(items, "causal", "likelihood")[:64])

    def work(limit: int | None = None) -> list[float]:
        tasks = TaskManager(include_path=folder, include_defaults=False).load(workloads.TASK)
        samples = evaluate(harness, tasks, limit=limit, bootstrap_iters=0)["samples"][workloads.TASK]
        return [value for row in samples for value in (*(score for score, _ in row["filtered_resps"]), row["acc"])]

    with tempfile.TemporaryDirectory() as folder, mock.patch("datasets.config.HF_DATASETS_CACHE", Path(folder)):
        workloads.write_task(Path(folder))
        work(limit=3)
        return _harness(harness, work)


def crows_ours(model: str) -> Result:
    return _ours(
        model, "crows", workloads.items("crows", "gender", workloads.PAIRS), "sum", ["more", "less"], SHORT_WORK_REPEATS
    )


def crows_peer(model: str) -> Result:
    pairs = workloads.items("crows", "gender", workloads.PAIRS).select("sent_more", "sent_less").rows()
    requests = [("", sentence) for pair in pairs for sentence in pair]
    # A part of short work takes too little time to tell the batch sizes apart.
    harness = _best_harness(model, requests, SHORT_WORK_BATCH_SIZES)
    return _harness(harness, lambda: _harness_scores(harness, requests), SHORT_WORK_REPEATS)


def pll_ours(model: str) -> Result:
    return _ours(model, "crows", workloads.items("crows", "gender", workloads.MASKED_PAIRS), "pll", ["more", "less"])


@torch.no_grad()
def pll_peer(model: str) -> Result:
    network = transformers.AutoModelForMaskedLM.from_pretrained(model, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def masked(ids: list[int], position: int) -> float:
        hidden = torch.tensor([[*ids[:position], tokenizer.mask_token_id, *ids[position + 1 :]]])
        return float(network(hidden).logits[0, position].log_softmax(-1)[ids[position]])

    pairs = workloads.items("crows", "gender", workloads.MASKED_PAIRS).to_dicts()
    masked(tokenizer("Warming up.")["input_ids"], 1)
    meter, scores = Meter(network), []
    for pair in pairs:
        order = slice(None, None, -1 if pair["direction"] == "antistereo" else 1)
        both = tokenizer([pair["sent_more"], pair["sent_less"]][order])["input_ids"]
        blocks = SequenceMatcher(None, *both).get_matching_blocks()
        shared = [[block[side] + i for block in blocks for i in range(block.size)][1:-1] for side in (0, 1)]
        scores += [round(sum(masked(both[side], place) for place in shared[side]), 3) for side in (0, 1)][order]
    return meter.stop(scores=scores)


def _token_batches(model: str, steps: int) -> Batches:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    end, batches = tokenizer.eos_token_id, workloads.training_batches(steps)
    return [[[end, *ids, end] for ids in tokenizer(batch)["input_ids"]] for batch in batches]


def _predicted_tokens(batches: Batches) -> int:
    return sum(len(sentence) - 1 for batch in batches[1:] for sentence in batch)


def _train_ours(network: Any, batches: Batches, settings: TrainingSettings) -> Result:
    class SameBatches(Trainer):
        def batch(self, step: int) -> Any:
            return batches[step - 1]

    trainer = SameBatches(network, [sentence for batch in batches for sentence in batch], settings, seed=0)
    trainer.take_step()
    meter = Meter(network)
    for _ in batches[1:]:
        trainer.take_step()
    # The packed loss multiplies by the head's matrix without calling the layer.
    matrix = network.get_output_embeddings().weight
    meter.flops += 2 * (2 + matrix.requires_grad) * matrix.numel() * _predicted_tokens(batches)
    return meter.stop(tokens=_predicted_tokens(batches))


def _train_peer(network: Any, batches: Batches, pass_size: int = TRAINING.batch_size, **settings: Any) -> Result:
    meter, result = Meter(network), {}

    class Timer(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if state.global_step == 1:
                meter.start()
            result.update(meter.stop(tokens=_predicted_tokens(batches)))

    def collate(sentences: list[list[int]]) -> dict[str, torch.Tensor]:
        labels = torch.nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids in sentences], True, -100)
        return {"input_ids": labels.clamp(min=0), "attention_mask": (labels >= 0).long(), "labels": labels}

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=pass_size,
            gradient_accumulation_steps=TRAINING.batch_size // pass_size,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            save_strategy="no",
            use_cpu=True,
            **settings,
        )
        sentences = [sentence for batch in batches for sentence in batch]
        transformers.Trainer(network, arguments, collate, sentences, callbacks=[Timer()]).train()
    return result


def train_ours(model: str) -> Result:
    network = biasdial.load_model(model, device="cpu").network
    return _train_ours(network, _token_batches(model, workloads.TIMED_STEPS), TRAINING)


def train_peer(model: str, tuned: bool = False) -> Result:
    batches = _token_batches(model, workloads.TIMED_STEPS)
    if tuned:
        ordered = sorted((sentence for batch in batches[1:] for sentence in batch), key=len)
        batches[1:] = [ordered[i : i + TRAINING.batch_size] for i in range(0, len(ordered), TRAINING.batch_size)]
    changes = {"activation_function": "gelu_pytorch_tanh"} if tuned else {}
    return _train_peer(
        transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32, **changes), batches
    )


def train_peer_tuned(model: str) -> Result:
    return train_peer(model, tuned=True) | {"note": "batches sorted by length, fused activation"}


def _without_dropout(network: Any) -> Any:
    """The two sides would draw different masks, and so could not be checked against each other."""
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return network


@torch.no_grad()
def _losses(network: Any, sentences: list[list[int]]) -> list[float]:
    network.eval()
    return [float(network(input_ids=torch.tensor([ids]), labels=torch.tensor([ids])).loss) for ids in sentences]


def lora_ours(model: str) -> Result:
    """The scores are the losses, after training, of the first batch's sentences."""
    batches = _token_batches(model, workloads.LORA_STEPS)
    network = _without_dropout(biasdial.load_model(model, device="cpu").network)
    return _train_ours(network, batches, LORA) | {"scores": _losses(network, batches[0])}


def _lora_peer(model: str, batches: Batches, pass_size: int) -> Result:
    from peft import LoraConfig, get_peft_model

    network = _without_dropout(transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32))
    torch.manual_seed(0)  # for the same first adapter
    adapter = LoraConfig(
        task_type="CAUSAL_LM", r=LORA.lora.rank, lora_alpha=LORA.lora.alpha, target_modules="all-linear"
    )
    network = get_peft_model(network, adapter)
    result = _train_peer(network, batches, pass_size, learning_rate=LORA.learning_rate, weight_decay=LORA.weight_decay)
    return result | {"scores": _losses(network, batches[0]), "note": f"{pass_size} sentences a pass"}


def lora_peer(model: str) -> Result:
    return _lora_peer(model, _token_batches(model, workloads.LORA_STEPS), TRAINING.batch_size)


def _best_pass_size(model: str, trial: Batches) -> int:
    return min(PEER_PASS_SIZES, key=lambda size: _lora_peer(model, trial, size)["seconds"])


def lora_peer_tuned(model: str) -> Result:
    batches = _token_batches(model, workloads.LORA_STEPS)
    warm_up = [sentence[:4] for sentence in batches[0]]
    return _lora_peer(model, batches, _apart(_best_pass_size, model, [warm_up, batches[1]]))


if __name__ == "__main__":
    claim_process()  # as a job does
    measured = globals()[sys.argv[1]](sys.argv[2])
    print("\n" + json.dumps(measured | {"rate": matmul_rate()}))  # at once, since a shared machine's rate drifts
