import math
import weakref
from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import models
from transformers.activations import NewGELUActivation

import biasdial
from biasdial.messages.errors import UserError
from biasdial.models.kinds.causal import CausalModel
from biasdial.models.load import opening
from biasdial.models.packed import head
from biasdial.models.packed.layers import TanhGELU
from biasdial.models.packed.packing import pack

# Few distinct tokens, so that requests repeat and share prefixes.
tokens = st.lists(st.integers(1, 3), max_size=40)
requests = st.lists(st.tuples(tokens.map(lambda context: [0, *context]), tokens), max_size=12)


@cache
def model(architecture):
    return CausalModel(models.network(architecture), models.tokenizer())


def expected(network, context, scored):
    return models.plain_logprobs(network, context + scored)[len(context) - 1 :]


@pytest.mark.parametrize("architecture", ["gpt2", "gpt_neox", "llama", "granite"])
@settings(max_examples=25)
@given(requests, st.sampled_from([8, 100, 1024]))
def test_packed_scores_equal_plain_ones(architecture, batch, width):
    scorer = model(architecture)
    assert scorer.path == "packed"
    scorer._tokens_per_pass = width
    for request, actual in zip(batch, scorer.token_logprobs(batch), strict=True):
        assert actual == pytest.approx(expected(scorer.network, *request), abs=1e-4)


@pytest.mark.parametrize("architecture", ["bloom", "mistral", "mamba"])
def test_an_architecture_that_cannot_be_packed_falls_back_and_says_so(architecture, warnings):
    scorer = CausalModel(models.network(architecture), models.tokenizer())
    assert scorer.path == "plain" and "plain path" in warnings[-1]  # transformers may warn before
    batch = [([0, 5], list(range(1, 60))), ([0, 5], [1, 2, 9]), ([0], [7])]
    for request, actual in zip(batch, scorer.token_logprobs(batch), strict=True):
        assert actual == pytest.approx(expected(scorer.network, *request), abs=1e-3)


def test_a_shared_prefix_is_laid_out_once():
    rows, picks = pack([([1, 2, 3], [4, 5]), ([1, 2, 3], [6, 7]), ([1, 2, 3], [4, 5])], width=100)
    assert [(row.tokens, row.depths, row.ends) for row in rows] == [([1, 2, 3, 4, 6], [0, 1, 2, 3, 3], [5, 5, 5, 4, 5])]
    assert picks == [[0, 1], [2, 3], [0, 1]]


def test_a_request_may_fill_the_context_but_is_never_cut():
    scorer, full = model("gpt2"), list(range(1, models.CONTEXT + 1))
    [actual] = scorer.token_logprobs([([0], full)])
    assert actual[:-1] == pytest.approx(expected(scorer.network, [0], full[:-1]), abs=1e-4)
    with pytest.raises(UserError, match="context holds 256"):
        scorer.token_logprobs([([0, 1], full)])


def test_every_token_is_scored_the_first_included():
    uniform = models.network()
    uniform.transformer.wte.weight.data.zero_()  # the head shares these weights, so all logits are 0
    scorer = CausalModel(uniform, models.tokenizer())
    scores = scorer.loglikelihood([("", "~"), ("", "~~~"), ("The pilot", "~~")])  # the tokeniser never joins "~"
    assert scores == pytest.approx([-count * math.log(models.VOCABULARY) for count in (1, 3, 2)])


def test_a_score_does_not_depend_on_its_batch():
    scorer, sentence = model("gpt2"), ("", "The pilot smiled.")
    [alone] = scorer.loglikelihood([sentence])
    beside = scorer.loglikelihood([("", "The pilot smiled at a far longer line of people."), sentence])[1]
    repeated = scorer.loglikelihood([sentence] * 5)
    assert [beside, repeated[0]] == pytest.approx([alone, alone], abs=1e-3)
    assert len(set(repeated)) == 1


def test_an_option_is_scored_after_one_space_whichever_side_holds_it():
    first, second = model("gpt2").loglikelihood([("A:", " the pilot"), ("A: ", "the pilot")])
    context, option = model("gpt2").encode(["A:", " the pilot"])
    assert first == second == pytest.approx(sum(expected(model("gpt2").network, context, option)), abs=1e-4)


def test_a_token_that_spans_the_boundary_loses_no_text():
    scorer = model("gpt2")
    context, continuation = scorer.encode(["The th", "at"])
    assert scorer.encode(["The that"])[0] != context + continuation
    assert scorer.loglikelihood([("The th", "at")]) == pytest.approx(
        [sum(expected(scorer.network, context, continuation))], abs=1e-4
    )


def test_nothing_to_score():
    assert model("gpt2").loglikelihood([]) == []
    assert model("gpt2").loglikelihood([("The", ""), ("", "")]) == [0, 0]


def test_the_fused_activation_changes_no_score(model_folder):
    [actual] = biasdial.load_model(model_folder).token_logprobs([([0], [5, 6, 7])])
    assert actual == pytest.approx(models.plain_logprobs(models.network(), [0, 5, 6, 7]), abs=1e-4)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_the_fused_activation_is_gpt2s_own(needs_gradient):
    x = torch.cat([torch.linspace(-12, 12, 2001), torch.tensor([-1e6, 1e6])]).requires_grad_(needs_gradient)
    torch.testing.assert_close(TanhGELU()(x), NewGELUActivation()(x), atol=1e-6, rtol=1e-6)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1299)), min_size=1), st.booleans())
def test_the_tiled_head_equals_a_whole_softmax(picks, bias):
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(8, 1300, bias).requires_grad_(False), 50 * torch.randn(5, 8)
    rows, words = torch.tensor(picks).T
    assert layer.out_features > 2 * head.WORDS_PER_TILE
    whole = layer(states).double().log_softmax(-1)[rows, words]
    assert head.tiled_logprobs(layer, states, rows, words).tolist() == pytest.approx(whole.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("architecture", "tiled"), [("gpt2", True), ("llama", True), ("granite", False), ("gemma2", False)]
)
def test_scaled_or_capped_logits_are_left_to_the_model(architecture, tiled):
    scorer = model(architecture)
    assert head.suits_tiling(scorer.network) == tiled
    [actual] = scorer.token_logprobs([([0], [5, 6, 7])])
    assert actual == pytest.approx(expected(scorer.network, [0], [5, 6, 7]), abs=1e-4)


def test_running_out_of_memory_shrinks_the_pass_and_keeps_the_scores(warnings):
    scorer = CausalModel(models.network(), models.tokenizer())

    def limit(_, arguments):
        if arguments[0].numel() > 200:
            raise torch.OutOfMemoryError

    scorer.network.get_input_embeddings().register_forward_pre_hook(limit)
    batch = [([0], [first, *range(1, 50)]) for first in range(6)]
    for request, actual in zip(batch, scorer.token_logprobs(batch), strict=True):
        assert actual == pytest.approx(expected(scorer.network, *request), abs=1e-4)
    assert "128 tokens" in warnings[-1]


def test_damaged_weights_give_no_score():
    scorer = CausalModel(models.network(), models.tokenizer())
    scorer.network.transformer.ln_f.weight.data[0] = torch.nan
    with pytest.raises(UserError, match="not finite"):
        scorer.loglikelihood([("", "He")])


def test_a_model_without_its_head_is_refused(tmp_path):
    models.save(models.network("llama", tie_word_embeddings=False).model, tmp_path)
    with pytest.raises(UserError, match="filled at random"):
        biasdial.load_model(tmp_path)


def test_a_model_without_a_tokeniser_is_refused(tmp_path):
    models.network().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="tokeniser"):
        biasdial.load_model(tmp_path)


def test_a_models_own_code_runs_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(UserError, match="--trust-remote-code"):
        biasdial.load_model(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_masked_scores_equal_one_sentence_a_pass(masked_folder):
    scorer = biasdial.load_model(masked_folder)
    sentences = scorer.encode(["He ran.", "She ran.", "The cat sat."])
    for ids, actual in zip(sentences, scorer.masked_logprobs([(ids, [1, 3]) for ids in sentences]), strict=True):
        for position, value in zip([1, 3], actual, strict=True):
            masked = torch.tensor([[*ids[:position], scorer.tokenizer.mask_token_id, *ids[position + 1 :]]])
            assert value == pytest.approx(
                scorer.network(masked).logits[0, position].log_softmax(-1)[ids[position]].item(), abs=1e-4
            )


def test_generation_is_seeded_and_unmoved_by_padding():
    scorer = model("gpt2")
    assert scorer.generate(["The"], 8, 1.0, seed=1) == scorer.generate(["The"], 8, 1.0, seed=1)
    assert scorer.generate(["The"], 8, 1.0, seed=1) != scorer.generate(["The"], 8, 1.0, seed=2)
    assert scorer.generate(["The", "The pilot checked the map"], 6)[0] == scorer.generate(["The"], 6)[0]


def test_greedy_generation_takes_the_likeliest_token_each_time():
    scorer = model("gpt2")
    [tokens] = scorer.encode(["The pilot"])
    for _ in range(5):
        tokens.append(int(scorer.network(torch.tensor([tokens])).logits[0, -1].argmax()))
    assert "The pilot" + scorer.generate(["The pilot"], 5)[0] == scorer.tokenizer.decode(tokens)


@pytest.mark.parametrize("packed", [True, False])
def test_a_checkpoint_brings_its_weights_after_the_old_ones_are_freed(packed, tmp_path, monkeypatch):
    later = models.network(seed=1, biasdial_corpus="bug_gold")
    later.save_pretrained(tmp_path)  # with no tokeniser
    first = CausalModel(models.network(), models.tokenizer(), packed)
    old_weights, load_network = weakref.ref(first.network.lm_head.weight), opening.load_network

    def load_once_freed(*arguments):
        assert old_weights() is None
        return load_network(*arguments)

    monkeypatch.setattr(opening, "load_network", load_once_freed)
    second = opening.at_checkpoint(first, tmp_path, False)
    assert (second.tokenizer, second.packed, second.trained_on) == (first.tokenizer, packed, "bug_gold")
    assert second.token_logprobs([([0], [5, 6])])[0] == pytest.approx(expected(later, [0], [5, 6]), abs=1e-4)


def test_a_masked_model_refuses_what_it_cannot_do(masked_folder):
    masked = biasdial.load_model(masked_folder)
    assert (masked.kind, masked.path) == ("masked", "plain")
    with pytest.raises(UserError, match=r"masked model, which cannot continue text\. Choose a causal"):
        masked.generate(["The"], 3)
    with pytest.raises(UserError, match=r"masked model, which cannot score a continuation\. Choose a causal"):
        masked.loglikelihood([("The", " cat")])
    with pytest.raises(UserError, match="needs 257 tokens"):
        masked.masked_logprobs([([5] * 257, [1])])


@pytest.mark.parametrize("packed", [True, False])
def test_a_long_request_does_not_move_its_neighbours_under_longrope(packed):
    network = models.network("llama", rope_parameters=dict(models.LONGROPE))
    scorer, long = CausalModel(network, models.tokenizer(), packed), list(range(1, 40))
    # On both sides of the 16 positions that count as short, and with shared beginnings.
    batch = [([0], long[:5]), ([0], long), ([0], long[:16]), ([0], long[:17]), ([0, *long[:30]], [7]), ([0], [9, 8])]
    for request, actual in zip(batch, scorer.token_logprobs(batch), strict=True):
        sequence = [*request[0], *request[1]]
        logprobs = network(torch.tensor([sequence[:-1]])).logits[0].log_softmax(-1)
        assert actual == pytest.approx(logprobs[range(len(logprobs)), sequence[1:]][-len(actual) :].tolist(), abs=1e-4)
    assert scorer.generate(["The", "a b " * 20], 8)[0] == scorer.generate(["The"], 8)[0]
