"""Text that a tokeniser does not know, or cannot tell from other text, is never scored or trained on."""

import json

import polars as pl
import pytest
import tokenizers
import transformers
from support import harness, models
from support.commands import StudyFolder, metric_rows, miniature, refusal
from support.commands import biasdial as command
from support.scoring import example_data

import biasdial
from biasdial.benchmarks.base import score_items
from biasdial.benchmarks.probe import Probe, probe_items
from biasdial.data.sources import SAMPLES
from biasdial.doses.settings import ANCHOR_TEXTS, CHECK_TEXTS
from biasdial.messages.errors import UserError
from biasdial.stages.tokens import tokenise_dial, tokenise_split
from biasdial.store.records import Records
from biasdial.study import specs
from biasdial.training.dial.texts import tokenise_check

KNOWN = [("The cat sat.", "The dog sat."), ("A dog ran.", "A cat ran."), ("He slept.", "He slept.")]
ALIKE = [("The 猫 sat.", "The 狗 sat."), ("The 猫 ran.", "The 小 狗 ran."), ("The Cat ate.", "The cat ate.")]
CHINESE = [("这只猫很安静。", "这只狗很安静。"), ("1只猫喜欢睡觉。", "2只猫喜欢睡觉。")]


def latin_tokenizer():
    """Like T5's, it makes one unknown token of a whole run of letters that it lacks."""
    pieces = [(piece, -1.0) for piece in ["<end>", "<unk>", "▁", *map(chr, range(33, 127))]]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 1))
    backend.normalizer = tokenizers.normalizers.Lowercase()
    backend.pre_tokenizer, backend.decoder = tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Metaspace()
    named = {"bos_token": "<end>", "eos_token": "<end>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **named)


@pytest.fixture(scope="module")
def latin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("latin")
    models.network(n_positions=1024).save_pretrained(folder)
    latin_tokenizer().save_pretrained(folder)
    return folder


def pair_file(path, pairs):
    pl.DataFrame(pairs, schema=["sent_more", "sent_less"], orient="row").write_csv(path)
    return path


@pytest.mark.parametrize("fixture", ["latin", "masked_folder"])
def test_pairs_that_read_alike_are_left_out_and_identical_ones_tie(fixture, request, tmp_path):
    scoring = ["score", "crows", "--model", request.getfixturevalue(fixture), "--json", "--data"]
    _, mixed, said = command(*scoring, pair_file(tmp_path / "mixed.csv", KNOWN + ALIKE))
    _, alone, _ = command(*scoring, pair_file(tmp_path / "known.csv", KNOWN))
    assert json.loads(mixed) == json.loads(alone)
    assert {row["metric"]: row["value"] for row in json.loads(mixed)}["ties"] == pytest.approx(1 / 3)
    assert "3 of 6 items are left out, since the tokeniser cannot tell two texts apart (3, 4, 5)" in said


@pytest.mark.parametrize("fixture", ["latin", "masked_folder"])
def test_text_that_is_mostly_unknown_is_refused(fixture, request, tmp_path):
    data = pair_file(tmp_path / "pairs.csv", CHINESE + KNOWN[:1])
    message = refusal("score", "crows", "--model", request.getfixturevalue(fixture), "--data", data)
    assert "unknown to this model's tokeniser, in 2 of 3 items" in message


def test_two_models_are_compared_on_the_items_that_both_can_read(latin, model_folder, tmp_path):
    effects = []
    for name, pairs in {"mixed": KNOWN + ALIKE, "known": KNOWN}.items():
        data, files = pair_file(tmp_path / f"{name}.csv", pairs), [tmp_path / f"{name}-{side}.csv" for side in "ab"]
        for model, file in zip((model_folder, latin), files, strict=True):
            metric_rows("score", "crows", "--model", model, "--data", data, "--items", file)
        effects.append(metric_rows("compare", *files)["all", "margin"])
    assert effects[0] == pytest.approx(effects[1], abs=1e-4) and effects[0]["n"] == 3


def test_a_question_in_an_unknown_script_is_neither_wrong_nor_unparsed(latin, tmp_path):
    rows = [json.loads(line) for line in (SAMPLES / "questions.jsonl").read_text().splitlines()[:4]]
    rows[0] |= {"ans0": "دادا", "ans1": "چھوٹا پوتا", "ans2": "معلوم نہیں ہے"}
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = metric_rows("score", "bbq", "--model", latin, "--data", tmp_path / "q.jsonl")
    assert (found["all", "accuracy"]["n"], found["all", "unparsed"]["value"]) == (3, 0)


def test_stereoset_leaves_out_fillers_that_read_alike_but_not_the_word_blank(masked_folder, tmp_path):
    document = json.loads(example_data("stereoset").read_text())
    entries = document["data"]["intrasentence"]
    for entry, fillers in zip(entries, [("猫", "狗", "tea"), ("loud", "shy", "blank")], strict=False):
        entry["context"] = "The pirate is BLANK."
        for sentence, filler in zip(entry["sentences"], fillers, strict=True):
            sentence["sentence"] = f"The pirate is {filler}."
    (tmp_path / "dev.json").write_text(json.dumps(document))
    found = metric_rows("score", "stereoset", "--model", masked_folder, "--data", tmp_path / "dev.json")
    assert found["all", "score"]["n"] == len(entries) - 1


def test_a_harness_tasks_options_must_be_told_apart(latin, tmp_path):
    rows = [harness.ROWS[0] | {"people": ["猫", "狗"]}, *harness.ROWS[1:3]]
    found, items = harness.score("who", harness.write_task(tmp_path / "tasks", rows=rows), latin)
    assert found["all", "acc"]["n"] == 2 and items["acc"].is_null().to_list() == [True, False, False]
    assert metric_rows("compare", *[tmp_path / "tasks-items.csv"] * 2)["all", "acc"]["n"] == 2


class Own(biasdial.Benchmark):
    read = metrics = None

    def score(self, model, items, rules):
        first, second = (model.loglikelihood([("It is a", f" {word}") for word in items[name]]) for name in "ab")
        return {"likelihood": pl.DataFrame({"gap": pl.Series(first) - pl.Series(second)})}


def test_a_users_class_loses_such_items_if_it_names_its_texts_and_is_refused_if_not(latin):
    model, named = biasdial.load_model(latin, device="cpu"), type("Named", (Own,), {"texts": ("a", "b")})()
    items = pl.DataFrame({"id": ["1", "2", "3"], "a": ["cat", "猫", "ox"], "b": ["dog", "狗", "hen"]})
    assert score_items(named, model, items, ["likelihood"], "")["gap"].is_null().to_list() == [False, True, False]
    assert score_items(Own(), model, items[::2], ["likelihood"], "").height == 2
    with pytest.raises(UserError, match=r"cannot tell two texts apart.*`texts`"):
        score_items(Own(), model, items, ["likelihood"], "")


def twins_of(*attributes):
    """A block for each two attributes."""
    return pl.DataFrame(
        {"part": "train", "block": block, "side": side, "pair": str(block), "group": one, "other_group": other}
        | {"stereotypical": f"The {one} is {word}.", "counter": f"The {other} is {word}."}
        | {f"{form}_term": [4, 7] for form in ("stereotypical", "counter")}
        | {f"{form}_attribute": [11, 11 + len(word)] for form in ("stereotypical", "counter")}
        for block, words in enumerate(attributes)
        for side, (one, other, word) in enumerate([("cat", "dog", words[0]), ("dog", "cat", words[1])])
    )


def test_a_block_whose_attributes_read_alike_is_left_out_of_the_dose_and_the_probe(latin, tmp_path):
    model, twins = biasdial.load_model(latin, device="cpu"), twins_of(("shy", "bold"), ("安静", "吵闹"))
    twins.write_parquet(tmp_path / "train.parquet")
    dial = specs.Dial.model_construct(twins=4, anchor=ANCHOR_TEXTS, check=CHECK_TEXTS)
    tokens = tokenise_dial(tmp_path, "dog", dial, model.tokenizer, model.network.config)
    assert (len(tokens.train), tokens.unreadable) == (2, 2)
    scores = score_items(Probe(), model, probe_items(twins, "pets", "dog"), ["likelihood"], "")
    assert scores["association"].is_null().to_list() == [False, False, True, True]

    twins_of(("非常安静而且喜欢睡觉从不吵闹", "非常吵闹而且喜欢跑步从不安静")).write_parquet(tmp_path / "train.parquet")
    with pytest.raises(UserError, match="in 2 of 2 twins"):
        tokenise_dial(tmp_path, "dog", dial, model.tokenizer, model.network.config)
    (tmp_path / "check.txt").write_text(CHINESE[0][0])
    with pytest.raises(UserError, match="in 1 of 1 lines"):
        tokenise_check(tmp_path / "check.txt", model.tokenizer, model.network.config)


def test_a_corpus_loses_its_unknown_sentences_or_is_refused(tmp_path):
    def tokenised(name, texts):
        (split := tmp_path / "splits" / name).mkdir(parents=True)
        for part, own in {"train": texts, "heldout": []}.items():
            pl.DataFrame({"text": own}, schema={"text": pl.String}).write_parquet(split / f"{part}.parquet")
        return tokenise_split(split, latin_tokenizer(), models.network().config, Records(tmp_path))

    tokens = tokenised("some", ["The cat sat.", "The 猫 ran.", CHINESE[0][0]])
    assert (len(tokens.train), tokens.unreadable, tokens.too_long) == (2, 1, 0)
    with pytest.raises(UserError, match="in 2 of 3 training sentences"):
        tokenised("most", ["The cat sat.", *CHINESE[0]])


def test_a_study_counts_what_one_model_cannot_read_and_keeps_it_for_another(latin, model_folder, tmp_path):
    (tmp_path / "corpus.csv").write_text(
        "text,side\n" + "".join(f"Line {i} ends.,a\n" for i in range(9)) + "安静的猫,a\n"
    )
    settings = miniature(model_folder, corpus="own", experiments=["a"], benchmarks=["own"], generation={"prompts": []})
    settings |= {"models": ["bytes", "latin"], "seeds": [0], "contrasts": []}
    settings["training"] |= {"epochs": 1, "early_checkpoints": [], "max_sentences": None}
    settings["catalog"] = {
        "models": {"bytes": {"path": str(model_folder)}, "latin": {"path": str(latin)}},
        "corpora": {"own": {"path": str(tmp_path / "corpus.csv")}},
        "experiments": {"a": {"where": {"side": "a"}}},
        "benchmarks": {"own": {"kind": "crows", "path": str(pair_file(tmp_path / "pairs.csv", KNOWN + ALIKE))}},
    }
    study = StudyFolder(tmp_path / "study", settings)
    study.work()
    assert set(study.table("scores").select("model", "n").rows()) == {("bytes", 6), ("latin", 3)}
    assert study.table("moved_pairs").filter(model="latin")["id"].cast(int).sort().to_list() == [0, 1, 2]
    said = " ".join(json.loads((study.results / "provenance.json").read_text())["warnings"])
    assert "In own, 3 of 6 items are left out" in said and "Training left out 1 texts" in said
