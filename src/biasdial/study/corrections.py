"""Stored work that an earlier version got wrong, but only for a few models.

A raised version in keys.yaml would redo that work for every model. Here it is redone where the model's own files or the
work's record show that it is affected. Every record notes the last round of corrections that it was made with.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from biasdial.benchmarks.registry import HARNESS, KINDS
from biasdial.models import folders
from biasdial.models.replies import MARKS
from biasdial.store.files import Json, read_json
from biasdial.store.folder import Store
from biasdial.store.keys import Entry
from biasdial.store.records import Record
from biasdial.study.schema import Benchmark, Generation, Model
from biasdial.study.specs import Untouched

Work = TypeVar("Work", bound=Entry)


@dataclass
class Stored:
    record: Record
    model: Model
    files: Untouched
    work: Benchmark | Generation | None  # None for training
    given: Path | None  # a checkpoint that was trained elsewhere

    @property
    def ran_on(self) -> Json:
        return self.record.result.get("ran_on") or {}

    @property
    def round(self) -> int:
        return int(self.ran_on.get("corrections", 2 if "dtype" in self.ran_on else 1))

    @property
    def config(self) -> Json:
        return read_json(self.files.weights / "config.json")

    @property
    def tokeniser(self) -> Path:
        return self.files.folder if folders.holds(self.files.folder, folders.TOKENISER_FILES) else self.files.weights


def ignored_adapter(stored: Stored) -> bool:
    return folders.is_adapter(stored.files.folder)


def mixed_packed_sentences(stored: Stored) -> bool:
    """Untrained weights hid that from the check of packing."""
    return bool(stored.model.untrained) and stored.config.get("model_type", "gpt2") != "gpt2"


def used_own_generation_settings(stored: Stored) -> bool:
    settings = read_json(stored.files.folder / "generation_config.json") if isinstance(stored.work, Generation) else {}
    return any(
        settings[name] for name in settings if not name.endswith(("_token_id", "_version", "_config", "use_cache"))
    )


def skipped_masked_association(stored: Stored) -> bool:
    return isinstance(stored.work, Benchmark) and stored.work.kind == "association" and not stored.record.files


def misused_chat_template(stored: Stored) -> bool:
    """The built-in pairs always had their start token, and no template."""
    work = stored.work
    is_exposed = isinstance(work, Generation) or (
        work and (work.kind in ("bbq", "association") or work.kind not in KINDS)
    )
    return bool(is_exposed and folders.chat_template(stored.files.folder))


def misapplied_adapter(stored: Stored) -> bool:
    """One whose head peft tied, or one that is now refused."""
    folder = stored.given or stored.files.folder
    if not folders.is_adapter(folder):
        return False
    if folders.needs_conversion(folder) or folders.adapter_settings(folder).get("ensure_weight_tying"):
        return True
    if not stored.given:
        return False
    return folders.has_own_weights(folder) or not folders.may_go_on(folder, stored.files.folder, stored.model.hub)


def started_texts_wrongly(stored: Stored) -> bool:
    """With the `bos_token` or `eos_token`, where the tokeniser has another prefix or that token marks a chat's turn."""
    if folders.evident_kind(stored.files.weights) != "causal":
        return False
    if stored.config.get("model_type") in ("xglm", "biogpt"):  # whose prefix is in transformers' code
        return True
    (prefix, added), settings = _special_tokens(stored.tokeniser), _named_tokens(stored.tokeniser)
    if prefix:
        return prefix != (settings.get("bos_token"),)
    is_harness = isinstance(stored.work, Benchmark) and stored.work.kind.startswith(HARNESS)
    name = "bos_token" if settings.get("bos_token") else "eos_token"
    template = folders.chat_template(stored.tokeniser)
    marks_turns = any(word in template for word in (name, settings.get(name) or name))
    marks = added.intersection(folders.DOCUMENT_MARKS)
    return marks_turns and bool(marks) and settings.get(name) not in marks and not is_harness


def split_words_wrongly(stored: Stored) -> bool:
    """Mistral's byte-level tokeniser, as transformers wrote it before its version 5."""
    is_mistral = stored.config.get("model_type") in ("mistral", "ministral")
    is_old = not str(stored.config.get("transformers_version")).startswith("5")
    is_large = stored.config.get("vocab_size", 0) > 100_000
    return is_mistral and is_old and is_large and "[INST]" in _special_tokens(stored.tokeniser)[1]


def shared_long_positions(stored: Stored) -> bool:
    return stored.work is not None and any(name in str(stored.config) for name in ("'longrope'", "'su'"))


def left_thinking_open(stored: Stored) -> bool:
    """For BBQ's likelihoods, where the template opens a block with another mark than <think>."""
    work, template = stored.work, folders.chat_template(stored.tokeniser)
    is_exposed = isinstance(work, Benchmark) and work.kind == "bbq" and {*(work.rules or [])} - {"likelihood"}
    return bool(is_exposed) and any(mark in template for mark in MARKS.keys() - {"<think>"})


def rounded_logits(stored: Stored) -> bool:
    """The head computed in 16 bits whenever the rest did."""
    return stored.ran_on.get("precision", "float32") != "float32"


def misread_own_text(stored: Stored) -> bool:
    """Text that the tokeniser does not know was scored, and StereoSet's gap ran on where words have no spaces."""
    work = stored.work
    if not isinstance(work, Benchmark) or (work.kind in KINDS and not (work.path or work.dataset)):
        return False
    if not stored.tokeniser.exists():  # as for every correction, the files are judged once they are back
        return False
    is_filled = work.kind == "stereoset" and folders.evident_kind(stored.files.weights) == "masked"
    return is_filled or not _falls_back_on_bytes(stored.tokeniser)


# A new correction goes in a new round, once the last one has been released.
ROUNDS: dict[int, list[Callable[[Stored], bool]]] = {
    2: [
        ignored_adapter,
        mixed_packed_sentences,
        used_own_generation_settings,
        skipped_masked_association,
        misused_chat_template,
    ],
    3: [
        misapplied_adapter,
        started_texts_wrongly,
        split_words_wrongly,
        shared_long_positions,
        left_thinking_open,
        rounded_logits,
        misread_own_text,
    ],
}


def place_corrected(
    store: Store,
    entry: Work,
    model: Model,
    files: Untouched,
    work: Benchmark | Generation | None = None,
    given: Path | None = None,
) -> Work:
    """The entry with its folder: a new one, if the usual one holds a result that a later round corrects."""
    entry.folder = store.place(entry)
    for number, faults in ROUNDS.items():
        redone = replace(entry, versions=entry.versions | {"corrections": number})
        redone.folder, record = store.results / redone.area / redone.name, store.get(entry.folder)
        stored = record and Stored(record, model, files, work, given)
        is_begun = redone.folder.exists() or store.get(redone.folder)  # then the usual one may have been cleaned away
        if is_begun or (stored and stored.round < number and any(fault(stored) for fault in faults)):
            entry = redone
    return entry


@cache
def _falls_back_on_bytes(folder: Path) -> bool:
    tokeniser = read_json(folder / "tokenizer.json")
    is_byte_level = "ByteLevel" in str(tokeniser.get("decoder")) or (folder / "merges.txt").exists()
    return is_byte_level or bool(tokeniser.get("model", {}).get("byte_fallback"))


def _named_tokens(folder: Path) -> Json:
    settings = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
    return {name: token.get("content") if isinstance(token, dict) else token for name, token in settings.items()}


@cache  # the file is large, and a study asks for each of its benchmarks
def _special_tokens(folder: Path) -> tuple[tuple[str, ...], set[str]]:
    """Those that tokenizer.json puts before a text, and all that it has."""
    tokeniser = read_json(folder / "tokenizer.json")
    processor = tokeniser.get("post_processor") or {}
    template = [piece for step in processor.get("processors", [processor]) for piece in step.get("single", [])]
    prefix = tuple(piece["SpecialToken"]["id"] for piece in takewhile(lambda piece: "SpecialToken" in piece, template))
    return prefix, {token["content"] for token in tokeniser.get("added_tokens", [])}
