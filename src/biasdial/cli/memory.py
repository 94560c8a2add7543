"""The part of `biasdial plan` that is about memory. It reads each model's configuration, and no weights."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from biasdial.messages.progress import size
from biasdial.models.devices import total_memory
from biasdial.models.load.building import outline
from biasdial.report.tables.formats import as_text
from biasdial.runner.forecast import model_config
from biasdial.study.grid import Grid
from biasdial.training.memory import TOKENS_IN_A_SENTENCE, Shape, scoring_bytes, training_bytes
from biasdial.training.schedule import TrainingSettings

USABLE_SHARE = 0.9  # of a card: the allocator wastes some, and the estimate is rough
TOKENS_IN_A_PASS = {False: 1024, True: 3072}  # as `tokens_per_pass` gives a CPU, and a GPU of 24 GB


def show_memory(grid: Grid, device: torch.device, card_bytes: float) -> list[str]:
    """Print what each model needs, and return those that cannot run on this device."""
    rows, advice, too_large = [], [], []
    for name in grid.models:
        shape, dtype = _shape(grid, name), grid.study.catalog.models[name].dtype
        for training in _trainings(grid, name):
            needs = {on_gpu: _needed(shape, dtype, training, on_gpu) for on_gpu in (True, False)}
            rows.append([name, f"{shape.parameters:,}", f"{_work(training)}, {dtype}", *map(size, needs.values())])
            if needs[True] > USABLE_SHARE * card_bytes:
                advice.append(f"{name}: {_advice(shape, dtype, training, card_bytes)}")
            if needs[device.type == "cuda"] > total_memory(device) and name not in too_large:
                too_large.append(name)
    print(f"\n{as_text(['model', 'parameters', 'work', 'memory on a GPU', 'on a CPU'], rows)}\n")
    print("\n".join(advice) or f"With these settings, each model fits a GPU of {card_bytes / 1e9:g} GB.", flush=True)
    return too_large


def _shape(grid: Grid, name: str) -> Shape:
    return Shape.of(outline(model_config(grid, name), grid.study.catalog.models[name].trust_remote_code))


def _trainings(grid: Grid, name: str) -> list[TrainingSettings | None]:
    """Each way in which the study trains the model, or None if it only scores it."""
    experiments = grid.study.trained_experiments() if name in grid.study.trained_models() else []
    ways = {repr(way): way for way in (grid.training(name, each) for each in experiments)}
    return [*ways.values()] if ways else [None]


def _work(training: TrainingSettings | None) -> str:
    if training is None:
        return "scoring"
    return "a dial" if training.only_final else {"full": "full training", "lora": "LoRA"}[training.method]


def _needed(shape: Shape, dtype: str, training: TrainingSettings | None, on_gpu: bool) -> float:
    """For training or for scoring, whichever needs more."""
    most = TOKENS_IN_A_PASS[on_gpu]
    scoring = scoring_bytes(shape, dtype, most)
    if training is None:
        return scoring
    texts = training.batch_size * (2 if training.only_final else 1)  # a dial's batch is of twins
    tokens = min(most, texts * TOKENS_IN_A_SENTENCE)
    return max(scoring, training_bytes(shape, dtype, training, on_gpu, tokens))


def _advice(shape: Shape, dtype: str, training: TrainingSettings | None, card_bytes: float) -> str:
    card = f"a GPU of {card_bytes / 1e9:g} GB"
    for changes, held, leaner in _savings(dtype, training):
        if (needed := _needed(shape, held, leaner, on_gpu=True)) <= USABLE_SHARE * card_bytes:
            return f"to fit {card} with room to spare, give it {changes}. It then needs {size(needed)}."
    return f"no setting makes it fit {card}. Choose a smaller model, or a larger GPU."


def _savings(dtype: str, training: TrainingSettings | None) -> Iterator[tuple[str, str, TrainingSettings | None]]:
    """Ever leaner settings, each after its changes as YAML. The method and the dtype change last."""
    if training is None:
        yield "dtype: bfloat16", "bfloat16", None
        return
    half = "bfloat16" if dtype == "float32" else dtype
    total = training.batch_size * training.gradient_accumulation
    batches = [count for count in range(training.batch_size, 0, -1) if total % count == 0]
    for method, held in dict.fromkeys([(training.method, dtype), ("lora", dtype), ("lora", half)]):
        for again, batch in [(training.activation_checkpointing, batches[0]), *((True, count) for count in batches)]:
            settings = {"method": method, "activation_checkpointing": again, "batch_size": batch}
            settings |= {"gradient_accumulation": total // batch}
            own = ", ".join(
                f"{key}: {value}".lower() for key, value in settings.items() if value != vars(training)[key]
            )
            changes = [f"dtype: {held}"] * (held != dtype) + [f"training: {{{own}}}"] * bool(own)
            yield " and ".join(changes), held, replace(training, **settings)  # type: ignore[arg-type]
