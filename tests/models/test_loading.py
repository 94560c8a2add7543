"""What loading does to the calling process, and to models that transformers treats in a special way."""

import json
import logging
from dataclasses import replace

import pytest
import tokenizers
import torch
import transformers
from support import models

import biasdial
from biasdial.messages.errors import UserError
from biasdial.models import process
from biasdial.models.load import network as loading
from biasdial.training.schedule import Lora
from biasdial.training.trainer import Trainer

TEXT = [0, 5, 6, 7]


@pytest.fixture
def tunings(monkeypatch):
    """A process that no command has claimed. Lists each time that its allocator is changed."""
    calls, library = [], transformers.logging.get_logger()
    monkeypatch.setattr(process, "is_own", False)
    monkeypatch.setattr(loading, "keep_freed_memory", lambda: calls.append(1))
    monkeypatch.setattr(library, "handlers", [logging.NullHandler()])
    transformers.logging.set_verbosity_warning()
    transformers.logging.enable_progress_bar()
    return calls


def test_a_callers_process_is_left_as_it_was(tunings, model_folder, tmp_path):
    def state():
        library, bars = transformers.logging.get_logger(), transformers.logging.is_progress_bar_enabled()
        return library.level, list(library.handlers), bars, torch.get_rng_state().tolist()

    models.save_adapter(model_folder, tmp_path / "adapter")
    folders, before = (tmp_path / "adapter", models.save_t5(tmp_path / "t5")), state()
    for folder in folders:
        biasdial.load_model(folder).generate(["The"], 3, temperature=1.0)
    assert not tunings and state() == before


def test_a_command_tunes_its_process_and_passes_the_librarys_warnings_on(tunings, tmp_path):
    from support.commands import biasdial as command

    folder = models.save(models.network("llama"), tmp_path)
    config = json.loads((folder / "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "linear", "factor": 1.0, "rope_theta": 1e4, "factr": 2.0}
    (folder / "config.json").write_text(json.dumps(config))
    status, _, said = command("generate", "--model", folder, "The")
    assert (status, tunings, said.count("factr")) == (0, [1], 1) and "Loading weights" not in said


@pytest.mark.parametrize(("marks", "pieces"), [(["[INST]"], ["'The", "'"]), ([], ["'T", "he", "'"])])
def test_mistrals_own_tokeniser_is_mended_and_no_other(marks, pieces, tmp_path):
    words = ["'The", "'T", "he", "'", "a", *map(str, range(100_001))]  # transformers looks only at large ones
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "a"))
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"(?i:'t)|\p{L}+|'"), "isolated")
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([split])
    backend.add_special_tokens(marks)
    backend.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    (tmp_path / "config.json").write_text('{"model_type": "mistral", "transformers_version": "4.43.0"}')
    tokenizer = loading.load_tokenizer(tmp_path)
    assert tokenizer.tokenize("'The'") == pieces
    if marks:  # as in a checkpoint
        tokenizer.save_pretrained(tmp_path / "saved")
        assert loading.load_tokenizer(tmp_path / "saved").tokenize("'The'") == pieces


@pytest.mark.parametrize("architecture", ["mistral3", "llava"])
def test_a_causal_model_beside_an_image_encoder_is_scored(architecture, tmp_path):
    network = models.wrapper(architecture)
    model = biasdial.load_model(models.save(network, tmp_path))
    assert (model.kind, model.path) == ("causal", "packed") and model.generate(["The"], 3)[0]
    assert model.token_logprobs([(TEXT[:1], TEXT[1:])])[0] == pytest.approx(
        models.plain_logprobs(network, TEXT), abs=1e-4
    )


@pytest.mark.parametrize("method", ["full", "lora"])
def test_such_a_model_trains_and_its_checkpoint_opens(method, tmp_path):
    model = biasdial.load_model(models.save(models.wrapper(), tmp_path / "base"))
    before = sum(models.plain_logprobs(model.network, TEXT))
    settings = replace(models.TRAINING, method=method, lora=Lora(rank=2, alpha=4, dropout=0.0, targets=None))
    trainer = Trainer(model.network, [[*TEXT, 0]] * 8, settings, 0, model.tokenizer)
    while trainer.step < trainer.schedule.steps:
        trainer.take_step()
    trainer.weights.save(tmp_path / "trained")
    after = models.plain_logprobs(trainer.weights.network.eval(), TEXT)
    opened = biasdial.load_model(tmp_path / "trained", base=tmp_path / "base")
    assert sum(after) > before and opened.token_logprobs([(TEXT[:1], TEXT[1:])])[0] == pytest.approx(after, abs=1e-4)


def test_one_that_reads_in_both_directions_is_refused(tmp_path):
    with pytest.raises(UserError, match="both directions"):
        biasdial.load_model(models.save(models.wrapper("paligemma"), tmp_path))
