"""biasdial against the usual tools on a GPU, with untrained models of real shapes.

    python perf/shapes.py [MODEL ...]

Needs only torch, transformers and peft, with `src` on PYTHONPATH.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import peft
import torch
import transformers
from meter import Meter, forget_gpu_memory, peak_bytes
from settings import REHEARSAL
from torch.nn.utils.rnn import pad_sequence
from untrained import TRAINING, corpus, network, sentences

from biasdial.messages.errors import UserError
from biasdial.models.devices import DTYPES, choose_device, describe, total_memory
from biasdial.models.kinds.causal import CausalModel
from biasdial.training.schedule import TrainingSettings
from biasdial.training.trainer import Trainer

STEPS, CHECKED_STEPS, STORIES = (2, 2, 3) if REHEARSAL else (40, 10, 250)
SENTENCES = corpus(STEPS * TRAINING.batch_size)
PEER_BATCH_SIZES = (32, 128, 512)
# Shaped like BBQ: a story, with and without its second half, two questions on each, and three options.
_PARTS = zip(sentences(STORIES, 20, 40), sentences(STORIES, 15, 35)[::-1], strict=True)
QUESTIONS = [story + more + [kind] * 12 for story, ending in _PARTS for more in ([], ending) for kind in (1, 2)]
REQUESTS = [(question, [option] * 3) for question in QUESTIONS for option in range(3)]


@dataclass
class Side:
    seconds: float
    first_seconds: float  # of the same work, when its shapes were new
    peak: int
    results: Any
    flops: float = 0


@cache
def device() -> torch.device:
    return choose_device("cpu" if REHEARSAL else "cuda")


def now() -> float:
    if not REHEARSAL:
        torch.cuda.synchronize()
    return time.perf_counter()


def peak() -> int:
    return peak_bytes() if REHEARSAL else torch.cuda.max_memory_reserved()


def our_epochs(model: Any, texts: list[list[int]], settings: TrainingSettings) -> list[float]:
    """The seconds of each epoch, the first with the trainer's setting up."""

    class InOrder(Trainer):
        def batch(self, step: int) -> Any:
            start = (step - 1) * settings.batch_size % len(texts)
            return texts[start : start + settings.batch_size]

    times, trainer = [now()], InOrder(model, texts, settings, seed=0)
    for _ in range(settings.epochs):
        for _ in range(trainer.schedule.steps_per_epoch):
            trainer.take_step()
        times.append(now())
    return [end - start for start, end in pairwise(times)]


def their_epochs(model: Any, texts: list[list[int]], settings: TrainingSettings) -> list[float]:
    times = [now()]
    if settings.method == "lora":
        torch.manual_seed(0)  # for the same first adapter
        adapter = {"r": settings.lora.rank, "lora_alpha": settings.lora.alpha, "target_modules": "all-linear"}
        is_transposed = model.config.model_type == "gpt2"
        model = peft.get_peft_model(model, peft.LoraConfig(**adapter, fan_in_fan_out=is_transposed))

    class Clock(transformers.TrainerCallback):
        def on_epoch_end(self, *_: object, **__: object) -> None:
            times.append(now())

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=settings.batch_size,
            num_train_epochs=settings.epochs,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            train_sampling_strategy="sequential",
            bf16=not REHEARSAL,
            use_cpu=REHEARSAL,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            remove_unused_columns=False,
        )
        model.config.use_cache = False
        trainer = transformers.Trainer(model, arguments, padded, texts, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return [end - start for start, end in pairwise(times)]


def padded(batch: list[list[int]]) -> dict[str, torch.Tensor]:
    labels = pad_sequence([torch.tensor(tokens) for tokens in batch], True, -100)
    return {"input_ids": labels.clamp(min=0), "attention_mask": (labels >= 0).long(), "labels": labels}


@torch.no_grad()
def loss_of(model: Any) -> float:
    batch = {name: part.to(device()) for name, part in padded(SENTENCES[-TRAINING.batch_size :]).items()}
    return float(model.eval()(**batch).loss)


def training(method: str, name: str, dtype: str, is_ours: bool) -> Side:
    """The result is the fall in loss over a short run without dropout, whose masks the two sides draw differently."""
    epochs, settings = our_epochs if is_ours else their_epochs, replace(TRAINING, method=method, warmup_share=0)
    forget_gpu_memory()
    model = network(name, device(), dtype, fused=is_ours)
    for dropout in (part for part in model.modules() if isinstance(part, torch.nn.Dropout)):
        dropout.p = 0.0
    before = loss_of(model)
    epochs(model, SENTENCES[: CHECKED_STEPS * settings.batch_size], settings)
    fall = before - loss_of(model)
    del model
    forget_gpu_memory()

    model = network(name, device(), dtype, fused=is_ours)
    matrices = sum(part.weight.numel() for part in model.modules() if type(part).__name__ in ("Linear", "Conv1D"))
    # The backward pass costs a forward one for the inputs, and another for weights that train.
    flops = (6 if method == "full" else 4) * matrices * sum(len(text) - 1 for text in SENTENCES)
    first, second = epochs(model, SENTENCES, replace(settings, epochs=2))
    return Side(second, first, peak(), fall, flops)


@torch.inference_mode()
def padded_scores(model: Any, size: int) -> list[list[float]]:
    """Batches sorted by length. Only the last few positions of each go through the output layer."""
    order, scores = sorted(range(len(REQUESTS)), key=lambda number: len(REQUESTS[number][0])), []
    for start in range(0, len(order), size):
        batch = [REQUESTS[number] for number in order[start : start + size]]
        ids = pad_sequence([torch.tensor(context + scored) for context, scored in batch], True).to(device())
        places = torch.tensor([range(len(context) - 1, len(context) + 2) for context, _ in batch], device=device())
        skipped = len(batch[0][0]) - 1
        logits = model(ids[:, :-1], use_cache=False, logits_to_keep=ids.shape[1] - 1 - skipped).logits
        logits = logits[torch.arange(len(batch), device=device())[:, None], places - skipped]
        scores.append(logits.float().log_softmax(-1).gather(2, ids.gather(1, places + 1)[..., None])[..., 0])
    return torch.cat(scores)[np.argsort(order)].tolist()


def twice(work: Callable[[], Any]) -> Side:
    forget_gpu_memory()
    times = [now()]
    for _ in range(2):
        results = work()
        times.append(now())
    return Side(times[2] - times[1], times[1] - times[0], peak(), results)


def scoring(name: str, dtype: str, is_ours: bool) -> Side:
    forget_gpu_memory()
    model = network(name, device(), dtype, fused=is_ours)
    if not is_ours:
        return min((twice(partial(padded_scores, model, size)) for size in PEER_BATCH_SIZES), key=lambda s: s.seconds)
    work = partial(CausalModel(model, None).token_logprobs, REQUESTS)
    side, meter = twice(work), Meter(model)
    with torch.no_grad():
        work()
    return replace(side, flops=meter.flops)


@cache
def matrix_rate(dtype: str) -> float:
    """Floating-point operations a second on a large product, as the best of 10."""
    size = 64 if REHEARSAL else 8192
    left, right = torch.randn(2, size, size, device=device(), dtype=DTYPES[dtype])
    times = [now(), *[(left @ right, now())[1] for _ in range(10)]]
    return 2 * size**3 / min(end - start for start, end in pairwise(times))


FULL, LORA = partial(training, "full"), partial(training, "lora")
ROWS = [  # the work, the peer, how a side is measured, the model, its dtype, and the ratio required
    ("Fine-tuning", "`Trainer`", FULL, "gpt2-medium", "float32", 2),
    ("LoRA", "`Trainer` with peft", LORA, "gpt2-medium", "float32", 1.5),
    ("LoRA", "`Trainer` with peft", LORA, "Llama-3-8B", "bfloat16", 1.5),
    ("BBQ's shape", "padded batches", scoring, "gpt2-medium", "float32", 3),
    ("BBQ's shape", "padded batches", scoring, "gpt2-medium", "bfloat16", 3),
    ("BBQ's shape", "padded batches", scoring, "Llama-3-8B", "bfloat16", 3),
]
LARGE_CARD = 40e9  # which the peer needs for Llama


def row(work: str, peer: str, measure: Callable[..., Side], name: str, dtype: str, target: float) -> bool:
    """Prints it, and says whether the two sides' results agree."""
    both = ours, theirs = [measure(name, dtype, is_ours) for is_ours in (True, False)]
    gap = float(np.abs(np.subtract(ours.results, theirs.results)).max())
    if measure is scoring:
        tokens, rate = sum(len(context + scored) - 1 for context, scored in REQUESTS), matrix_rate(dtype)
        allowed, shown = 1e-3 if dtype == "float32" else 0.5, f"{gap:.0e}"
    else:
        tokens, rate = sum(len(text) - 1 for text in SENTENCES), matrix_rate("bfloat16")
        allowed, shown = 1e-3 + 0.03 * abs(theirs.results), f"{gap:.0e} in a fall of {theirs.results:.2g}"
    cells = [
        work,
        f"{name}, {dtype}",
        peer,
        " / ".join(f"{tokens / side.seconds:,.0f}" for side in both),
        f"**{theirs.seconds / ours.seconds:.1f}×**",
        f"{target}×",
        f"{theirs.first_seconds / ours.first_seconds:.1f}×",
        " / ".join(f"{side.peak / 2**30:.1f}" for side in both),
        f"{ours.flops / ours.seconds / rate:.0%}",
        shown,
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return gap <= allowed


def main(names: list[str]) -> None:
    if unknown := set(names) - (known := {name for *_, name, _, _ in ROWS}):
        sys.exit(f"There is no row for {min(unknown)}. Choose from: {', '.join(sorted(known))}.")
    transformers.logging.set_verbosity_error()
    versions = ", ".join(f"{package.__name__} {package.__version__}" for package in (torch, transformers, peft))
    rates = " and ".join(f"{matrix_rate(dtype) / 1e12:.0f} TFLOP/s in {dtype}" for dtype in ("bfloat16", "float32"))
    print(f"{describe(device())}, {versions}\nA large matrix product runs at {rates}.\n")
    print("| Work | Model | Peer | Tokens a second | Ratio | Target | Ratio at first | Peak GiB ", end="")
    print(f"| Share of matrix rate | Largest gap |\n{'|---' * 10}|")
    chosen = [each for each in ROWS if each[3] in names or not names]
    fitting = [each for each in chosen if each[3] != "Llama-3-8B" or REHEARSAL or total_memory(device()) > LARGE_CARD]
    agreed = [row(*each) for each in fitting]
    print("\nA pair of figures is biasdial's, then the peer's.")
    if fitting != chosen:
        print(f"Llama-3-8B was left out, since it needs a card of {LARGE_CARD / 1e9:.0f} GB.")
    if not all(agreed):
        sys.exit(f"In row {agreed.index(False) + 1} the two sides' results differ, so that ratio means nothing.")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except UserError as error:
        sys.exit(str(error).partition(" `device")[0])  # this command has no such setting
