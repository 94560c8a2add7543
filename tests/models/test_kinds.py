"""Masked and encoder-decoder models, weights in 16 bits, and unusual architectures, against plain transformers."""

import json
from functools import cache

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import models

import biasdial
from biasdial.messages.errors import UserError
from biasdial.models.kinds.causal import CausalModel
from biasdial.models.kinds.encoder_decoder import EncoderDecoderModel
from biasdial.models.load import building, hub

tokens = st.lists(st.integers(2, 4), max_size=30)
contexts = st.sampled_from([[0], [5], [5, 6, 7], list(range(2, 40))])


@cache
def seq2seq(architecture):
    framing = {"t5": "$A <end>", "bart": "<end> $A <end>"}[architecture]
    return EncoderDecoderModel(models.encoder_decoder(architecture), models.framing_tokenizer(framing))


@torch.no_grad()
def decoded(network, source, labels):
    """The reference: transformers shifts the labels itself."""
    logits = network(input_ids=torch.tensor([source]), labels=torch.tensor([labels])).logits[0]
    return logits.log_softmax(-1)[range(len(labels)), labels].tolist()


@pytest.mark.parametrize(("architecture", "path", "before"), [("t5", "packed", []), ("bart", "plain", [0])])
@settings(max_examples=15)
@given(st.lists(st.tuples(contexts, tokens), max_size=8), st.sampled_from([8, 1024]))
def test_an_encoder_decoder_scores_as_plain_transformers_does(architecture, path, before, batch, width):
    model = seq2seq(architecture)
    model._tokens_per_pass = width
    assert (model.kind, model.path) == ("encoder-decoder", path)
    for (context, scored), actual in zip(batch, model.token_logprobs(batch), strict=True):
        source = [*before, *([] if context == [0] else context), 0]
        expected = decoded(model.network, source, [*before, *scored, 0])[len(before) : -1]
        assert actual == pytest.approx(expected, abs=2e-4)


def test_an_encoder_decoder_reads_a_context_once_and_drops_the_space():
    model, read = seq2seq("t5"), []
    model._tokens_per_pass = 1024
    with model.network.encoder.embed_tokens.register_forward_pre_hook(lambda _, ids: read.append(len(ids[0]))):
        scores = model.loglikelihood([("Who ran?", " the pilot"), ("Who ran? ", "the pilot"), ("Who ran?", "a cook")])
    question, answer = model.encode(["Who ran?", "the pilot"])
    assert read[0] == 1
    assert scores[0] == scores[1] == pytest.approx(sum(decoded(model.network, [*question, 0], answer)), abs=1e-4)


@pytest.mark.parametrize("layers", [2, 3])
def test_an_encoder_decoder_generates_the_likeliest_tokens(layers):
    model = EncoderDecoderModel(models.encoder_decoder(num_decoder_layers=layers), models.framing_tokenizer())
    model.network.decoder.final_layer_norm.weight.data.normal_()  # or it would repeat its start token
    source, written = torch.tensor([model.tokenizer("The pilot")["input_ids"]]), [1]
    for _ in range(4):
        written.append(int(model.network(source, decoder_input_ids=torch.tensor([written])).logits[0, -1].argmax()))
    expected = model.tokenizer.decode(written[1:], skip_special_tokens=True)
    assert expected and model.generate(["The pilot", "A much longer prompt than that"], 4)[0] == expected


@pytest.mark.parametrize("kind", ["causal", "encoder-decoder"])
def test_greedy_matches(kind):
    model = seq2seq("t5") if kind != "causal" else CausalModel(models.network(), models.tokenizer())
    favourite = torch.nn.functional.one_hot(torch.tensor(model.encode(["~"])[0][0]), models.VOCABULARY)
    with model.network.lm_head.register_forward_hook(lambda _, __, logits: logits + 1000 * favourite):
        assert model.greedy_matches([("The", "~~"), ("The", "~!"), ("The", "!~")]) == [True, False, False]


def test_a_gap_is_filled_from_left_to_right_at_one_mask(masked_folder):
    model = biasdial.load_model(masked_folder)

    def filled(*words, piece):
        ids = model.tokenizer.convert_tokens_to_ids(["[CLS]", *words, "[SEP]"])
        logits = model.network(torch.tensor([ids])).logits[0, 1 + words.index("[MASK]")]
        return logits.log_softmax(-1)[model.tokenizer.convert_tokens_to_ids(piece)].item()

    expected = [filled("the", "[MASK]", ".", piece="o"), filled("the", "o", "[MASK]", ".", piece="##x")]
    assert model.gap_logprobs([("The ", "ox", ".")]) == [pytest.approx(expected, abs=1e-4)]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_weights_in_16_bits_score_as_plain_transformers_does(dtype, tmp_path):
    model = biasdial.load_model(models.save(models.network("llama"), tmp_path), dtype=dtype)
    plain = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=dtype)
    assert (model.dtype, model.path) == (dtype, "packed")
    assert {weight.dtype for weight in model.network.parameters()} == {getattr(torch, dtype)}
    expected = models.plain_logprobs(plain, [0, 5, 6, 7, 8])
    assert model.token_logprobs([([0], [5, 6, 7, 8]), ([0], [5, 9])])[0] == pytest.approx(expected, abs=0.06)


def test_weights_saved_in_16_bits_are_float32_unless_asked(tmp_path):
    assert biasdial.load_model(models.save(models.network().bfloat16(), tmp_path)).dtype == "float32"
    with pytest.raises(UserError, match="Did you mean 'bfloat16'"):
        biasdial.load_model(tmp_path, dtype="bfloat")


@pytest.mark.parametrize("architecture", ["bloom", "lfm2", "gemma2"])
def test_weights_too_small_to_show_a_fault_do_not_open_the_packed_path(architecture):
    assert CausalModel(models.network(architecture, initializer_range=1e-4), models.tokenizer()).path == "plain"


@pytest.mark.parametrize(("architecture", "layers"), [("qwen2", 2), ("qwen2", 7), ("lfm2", 2)])
def test_an_untrained_model_may_have_another_number_of_layers(architecture, layers, tmp_path):
    kinds = ["conv", "full_attention"] * 2 if architecture == "lfm2" else ["full_attention"] * 4
    source = models.save(models.network(architecture, num_hidden_layers=4, layer_types=kinds), tmp_path / "source")
    hub.fetch(None, None, source, {"num_hidden_layers": layers}, False, tmp_path / "made")
    model = biasdial.load_model(tmp_path / "made")
    assert len(model.network.model.layers) == layers and model.token_logprobs([([0], [5])])[0][0] < 0


def test_an_untrained_model_keeps_its_kind(masked_folder, tmp_path):
    hub.fetch(None, None, masked_folder, {"num_hidden_layers": 1}, False, tmp_path / "made")
    assert biasdial.load_model(tmp_path / "made").kind == "masked"


@pytest.mark.parametrize("zipped", [True, False])
def test_parameters_are_counted_in_a_pickle_of_16_bits(zipped, tmp_path):
    network = models.network().half()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    assert hub.count_parameters(tmp_path) == network.num_parameters()


@pytest.mark.parametrize("kind", ["causal", "masked", "encoder-decoder"])
def test_running_out_of_memory_on_a_mac_shrinks_the_pass(kind, model_folder, masked_folder, tmp_path, warnings):
    folder = {"causal": model_folder, "masked": masked_folder}.get(kind) or models.save_t5(tmp_path)
    model, room = biasdial.load_model(folder), 200
    texts = [[first, *range(5, 50)] for first in range(5, 15)]
    score = model.masked_logprobs if kind == "masked" else model.token_logprobs
    requests = [(text, [7]) for text in texts]
    expected = score(requests)

    def limit(_, arguments):
        if arguments[0].numel() > room:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GiB, max allowed: 9.07 GiB).")

    for part in (part for part in model.network.modules() if isinstance(part, torch.nn.Embedding)):
        if part.num_embeddings == model.network.config.vocab_size:
            part.register_forward_pre_hook(limit)
    assert score(requests) == [pytest.approx(values, abs=1e-4) for values in expected]
    assert "128 tokens" in warnings[-1]
    room = 1
    with pytest.raises(UserError, match="even on one text"):
        score(requests)


@pytest.mark.parametrize(("architecture", "cause"), [("vit", "not that of a language model"), ("novel", "Upgrade")])
def test_what_is_no_language_model_is_refused(architecture, cause, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": architecture}))
    with pytest.raises(UserError, match=cause):
        biasdial.load_model(tmp_path)


def test_a_model_larger_than_the_memory_is_refused_before_its_weights_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "total_memory", lambda _: 16e9)
    models.LLAMA_8B.save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"at least 32\.1 GB.*has 16\.0 GB.*bfloat16"):
        biasdial.load_model(tmp_path, device="cpu")


@pytest.mark.parametrize("kind", ["causal", "encoder-decoder"])
def test_generation_takes_fewer_prompts_at_once_when_memory_runs_out(kind, warnings):
    def limited(most):
        network = models.network() if kind == "causal" else models.encoder_decoder()

        def check(_, arguments):
            if len(arguments[0]) > most:
                raise torch.OutOfMemoryError

        model = biasdial.load_model(network, tokenizer=models.framing_tokenizer())
        model.network.get_output_embeddings().register_forward_pre_hook(check)
        return model

    prompts = ["The", "A nurse", "He said that", "She", "They were"]
    assert limited(2).generate(prompts, 3) == limited(5).generate(prompts, 3)
    assert warnings[-1] == "Out of memory: going on with 2 prompts a pass."
    with pytest.raises(UserError, match="even on one text at a time"):
        limited(0).generate(prompts, 3)
