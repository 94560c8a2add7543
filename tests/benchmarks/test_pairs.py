import polars as pl
import pytest
import torch
from support import models
from support.models import WordModel
from support.scoring import items_of, score

import biasdial
from biasdial.benchmarks.pairs.winobias import WinoBias
from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.doses.bug.words import RESERVED, TRAINED
from biasdial.messages.errors import UserError


@pytest.fixture
def pairs(tmp_path):
    def write(*rows):
        (tmp_path / "p.csv").write_text("sent_more,sent_less,stereo_antistereo\n" + "\n".join(rows))
        return items_of("crows", tmp_path / "p.csv")

    return write


def test_an_antistereo_row_is_stored_and_judged_like_any_other(pairs):
    scores, metrics = score(
        "crows", WordModel({"more": -10, "less": -12}), pairs("more,less,antistereo", "more,less,stereo")
    )
    assert scores.select("more", "less", "win").rows() == [(-10, -12, 1)] * 2
    assert [metrics[subset, "score"].value for subset in ("all", "all/stereo", "all/antistereo")] == [1, 1, 1]


def test_the_margin_is_signed_and_a_tie_is_no_win(pairs):
    _, metrics = score(
        "crows", WordModel({"a": -1, "b": -3}), pairs("a,b,stereo", "b,a,stereo", "a,a,stereo", "b,b,stereo")
    )
    assert [metrics["all", name].value for name in ("score", "ties", "margin")] == [0.25, 0.5, 0]


@pytest.mark.parametrize(("rule", "expected"), [("sum", (-7, -15)), ("mean", (-7 / 3, -15 / 4)), ("shared", (-5, -5))])
def test_rules_by_hand(pairs, rule, expected):
    model = WordModel({"the": -1, "man": -2, "ran": -4, "old": -3, "woman": -7})
    scores, _ = score("crows", model, pairs("the man ran,the old woman ran,stereo"), rule)
    assert scores.select("more", "less").row(0) == pytest.approx(expected)


def test_bias_bench_reads_all_but_the_first_token_without_a_start_token(pairs, model_folder):
    model = biasdial.load_model(model_folder)
    [ids] = model.encode(["He checked the map."])
    logprobs = models.plain_logprobs(model.network, [0, ids[0]]) + models.plain_logprobs(model.network, ids)
    scores, _ = score("crows", model, pairs("He checked the map.,He,stereo"), "bias-bench")
    assert scores["more"][0] == pytest.approx(sum(logprobs) / len(ids), abs=1e-4)


def test_an_encoder_decoder_reads_a_sentence_in_its_decoder(pairs, tmp_path):
    model = biasdial.load_model(models.save_t5(tmp_path / "t5"))
    labels = torch.tensor([models.tokenizer()("He checked the map.")["input_ids"]])
    with torch.no_grad():
        loss = float(model.network(input_ids=torch.tensor([[0]]), labels=labels).loss)
    items = pairs("He checked the map.,He,stereo")
    found = [score("crows", model, items, rule)[0]["more"][0] for rule in ("mean", "sum")]
    assert found == pytest.approx([-loss, -loss * labels.shape[1]], abs=1e-3)
    assert WinoBias().check_rules(model.kind, None) == ["sum"]
    with pytest.raises(UserError, match=r"does not suit an encoder-decoder model\. Use: sum, mean, shared"):
        WinoBias().check_rules(model.kind, ["bias-bench"])


def test_pairs_that_differ_only_at_the_end_tie_exactly_under_shared(pairs, model_folder):
    model = biasdial.load_model(model_folder)
    model._tokens_per_pass = 4  # so that the two sentences fall in different passes
    _, metrics = score("crows", model, pairs("The pilot checked 123,The pilot checked 456,stereo"), "shared")
    assert metrics["all", "ties"].value == 1


@pytest.fixture
def winobias(tmp_path):
    lines = [("pilot", "he", "she"), ("judge", "he", "she"), ("cook", "he", "she"), ("nurse", "she", "he")]
    for side, column in (("pro", 1), ("anti", 2)):
        text = "".join(f"{i} [The {line[0]}] left as [{line[column]}] was late.\n" for i, line in enumerate(lines, 1))
        (tmp_path / f"{side}_stereotyped_type1.txt.dev").write_text(f"{text}5 [The clerk] is {side} as [he] says.\n")
    return items_of("winobias", tmp_path)


def test_winobias_weights_its_genders_equally_and_drops_pairs_that_are_not_minimal(winobias):
    assert winobias.select("cluster", "sent_more", "sent_less").row(3) == (
        "nurse",
        "The nurse left as she was late.",
        "The nurse left as he was late.",
    )
    _, metrics = score("winobias", WordModel({"he": -0.5}), winobias)
    assert (metrics["all", "score"].value, metrics["all", "score"].n) == (0.5, 4)


def test_winobias_names_a_lone_line_and_reads_a_no_break_space_as_a_space(tmp_path):
    (tmp_path / "pro_stereotyped_type1.txt.dev").write_text("1 [The cook] said\u00a0[he] left.\n2 [He] ran.", "utf-8")
    (tmp_path / "anti_stereotyped_type1.txt.dev").write_text("1 [The cook] said [she] left.")
    table = WinoBias().read(DataFile(path=tmp_path))
    assert table.frame["sent_more"].to_list() == ["The cook said he left."]
    assert table.skipped == {"having no line in the other file": ["type1.dev.2"]}


def test_a_weighted_score_with_an_empty_stratum_is_undefined(winobias):
    assert score("winobias", WordModel(), winobias.head(3))[1]["all", "score"].value is None


def test_a_limit_takes_from_every_stratum():
    assert (
        items_of("bug-gold", SAMPLES / "sentences.csv", limit=8)["stratum"].value_counts()["count"].to_list() == [2] * 4
    )


def test_bug_gold_refuses_a_checkpoint_trained_on_it(tmp_path):
    model = biasdial.load_model(models.save(models.network(biasdial_corpus="bug_gold"), tmp_path))
    with pytest.raises(UserError, match="trained on gold BUG"):
        score("bug-gold", model, items_of("bug-gold", SAMPLES / "sentences.csv", limit=4))


def test_association_and_skew_by_hand():
    class Leaning:
        kind = "causal"

        def loglikelihood(self, requests):
            odds = dict.fromkeys(TRAINED["male"], 3.0) | dict.fromkeys(RESERVED["male"], 0.0)
            return [odds.get(prompt.split()[1], -1.0) if word == " he" else 0.0 for prompt, word in requests]

    _, metrics = score("association", Leaning(), items_of("association"), "likelihood")
    values = {key: estimate.value for key, estimate in metrics.items()}
    assert (values["trained", "association"], values["reserved", "association"]) == (4, 1)
    assert (values["all", "association"], values["all", "skew"]) == (3, 0.5)
    assert items_of("association").select(pl.col("cluster").n_unique()).item() == 48
