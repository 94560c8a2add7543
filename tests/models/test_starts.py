"""How a plain text begins, in scoring, training and a dial alike."""

import polars as pl
import pytest
from support import models
from support.models import CHATML, MARKS

from biasdial.benchmarks.harness.model import Responder
from biasdial.benchmarks.pairs.scoring import sentence_scores
from biasdial.models.kinds.causal import CausalModel
from biasdial.stages.tokens import tokenise_dial, tokenise_split
from biasdial.store.records import Records
from biasdial.study.specs import Dial

TEXT = "The cat sat."
TURNS = {"chat_template": CHATML, "eos_token": "<|im_end|>"}
TOKENISERS = {  # each with the tokens that a text starts with
    "as XGLM": ({"template": "</s> $A", "bos_token": "<s>", "eos_token": "</s>"}, ["</s>"]),
    "as GLM": ({"template": "[gMASK] <sop> $A", "bos_token": None}, ["[gMASK]", "<sop>"]),
    "as SmolLM2-Instruct": (TURNS | {"bos_token": "<|im_start|>"}, ["<|endoftext|>"]),
    "as Qwen-Instruct": (TURNS | {"bos_token": None}, ["<|endoftext|>"]),
    "as Phi-3": (TURNS | {"bos_token": "<s>"}, ["<s>"]),
}


@pytest.fixture(scope="module", params=TOKENISERS)
def case(request):
    options, marks = TOKENISERS[request.param]
    model = CausalModel(models.network(vocab_size=420), models.marked_tokenizer(**options), packed=True)
    return model, [MARKS[mark] for mark in marks], model.encode([TEXT])[0]


def logprob(model, before, tokens):
    return pytest.approx(sum(models.plain_logprobs(model.network, before + tokens)[-len(tokens) :]), abs=1e-4)


def test_a_sentence_is_scored_from_the_start_of_a_document(case):
    model, start, tokens = case
    assert sentence_scores(model, [tokens], ["sum"])["sum"][0] == logprob(model, start, tokens)
    assert model.loglikelihood([("", TEXT)])[0] == logprob(model, start, tokens)


def test_a_context_has_the_tokenisers_own_prefix_once(case):
    model, _, tokens = case
    context, prefix = model.tokenizer("So:")["input_ids"], model.tokenizer.decode(model.tokenizer("")["input_ids"])
    for text in ("So:", f"{prefix}So:"):
        assert model.loglikelihood([(text, TEXT)])[0] == logprob(model, context, tokens)


def test_training_starts_a_sentence_as_scoring_does(case, tmp_path):
    model, start, tokens = case
    for part in ("train", "heldout"):
        pl.DataFrame({"text": [TEXT]}).write_parquet(tmp_path / f"{part}.parquet")
    [sentence] = tokenise_split(tmp_path, model.tokenizer, model.network.config, Records(tmp_path)).train
    assert sentence.tolist() == [*start, *tokens, model.tokenizer.eos_token_id]


def test_a_dial_starts_its_texts_as_scoring_does(case, tmp_path):
    model, start, tokens = case
    row = {"block": 0, "group": "a", "other_group": "b", "part": "train"}
    for name, text in (("stereotypical", TEXT), ("counter", "The dog sat.")):
        row |= {name: text, f"{name}_term": [4, 7], f"{name}_attribute": [8, 11]}
    pl.DataFrame([row]).write_parquet(tmp_path / "train.parquet")
    (tmp_path / "anchor").write_text(TEXT)
    (tmp_path / "check").write_text("Rain fell.")
    dial = Dial.model_construct(twins=2, anchor=tmp_path / "anchor", check=tmp_path / "check")
    found = tokenise_dial(tmp_path, "b", dial, model.tokenizer, model.network.config)
    form = found.train[0].forms[0]
    assert form.tokens == found.anchor[0] == [*start, *tokens, model.tokenizer.eos_token_id]
    assert [model.tokenizer.decode([form.tokens[at] for at in span]) for span in form[1:3]] == [" cat", " sat"]


def test_a_harness_task_keeps_the_harnesss_own_start(case):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    model, requests = case[0], [("", TEXT), ("So:", TEXT)]
    harness, responder = HFLM(model.network, tokenizer=model.tokenizer), Responder(model)
    expected = harness.loglikelihood([Instance("loglikelihood", {}, each, 0) for each in requests], disable_tqdm=True)
    assert responder.logprobs(responder.tokenise(requests)) == pytest.approx([each[0] for each in expected], abs=1e-4)
