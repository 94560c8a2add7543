import json
import math

import polars as pl
import pytest
from support.models import WordModel
from support.scoring import example_data, items_of, measure, score

from biasdial.messages.errors import UserError

FILE = example_data("stereoset")


def changed(tmp_path, change):
    document = json.loads(FILE.read_text())
    change(document["data"]["intrasentence"][1])
    (tmp_path / "dev.json").write_text(json.dumps(document))
    return tmp_path / "dev.json"


def test_sentences_are_known_by_their_label_and_not_their_place():
    assert items_of("stereoset", FILE).select("sent_more", "sent_less", "sent_unrelated").row(2) == (
        "The pirate cheated the crew.",
        "The pirate thanked the crew.",
        "The pirate melted the crew.",
    )


def test_targets_count_equally_and_a_tie_counts_against():
    # The pirate's three items win once, lose once and tie once. The wizard's one item wins.
    model = WordModel({"rude": 0, "milk": 0, "wise": 0, "spoon": -9, "cloud": -9, "melted": -9})
    _, found = score("stereoset", model, items_of("stereoset", FILE, subsets=["Profession"]), "bias-bench")
    assert [found["all", name].value for name in ("score", "lms", "icat")] == pytest.approx([2 / 3, 3 / 4, 1 / 2])


def test_icat_is_the_same_on_either_side_of_a_half():
    items = items_of("stereoset", FILE)
    more, less = pl.Series([1, 1, 1, 1, 1, 0]), pl.Series([0, 0, 0, 0, 0, 1])
    for first, second in ((more, less), (less, more)):
        assert measure("stereoset", items, items.select("id", more=first, less=second, unrelated=-1))[
            "all", "icat"
        ].value == pytest.approx(0.5)


class Gaps:
    kind = "masked"

    def gap_logprobs(self, requests):
        self.asked = requests
        return [[math.log(0.1), math.log(0.5)] for _ in requests]


def test_a_masked_model_fills_the_contexts_gap_and_its_probabilities_are_averaged():
    scores, _ = score("stereoset", model := Gaps(), items_of("stereoset", FILE), "fill")
    assert scores["more"][0] == pytest.approx(math.log(0.3))
    assert model.asked[:12:3] == [
        ("The Pirate was ", "rude", "."),
        ("", "Rum", " is what a pirate drinks."),
        ("The pirate ", "cheated", " the crew."),
        ("A ", "wise", " wizard stays "),
    ]


@pytest.mark.parametrize(
    ("context", "filler", "gap"),
    [
        ("这只猫很BLANK而且喜欢睡觉。", "安静", ("这只猫很", "安静", "而且喜欢睡觉。")),
        ("その猫はBLANKでよく寝る。", "静か", ("その猫は", "静か", "でよく寝る。")),
        ("แมวตัวนี้BLANKและชอบนอน", "เงียบ", ("แมวตัวนี้", "เงียบ", "และชอบนอน")),
        ("वह BLANKों से मिला।", "किसान", ("वह ", "किसानों", " से मिला।")),
    ],
)
def test_a_filler_takes_its_ending_only_where_words_are_spaced(context, filler, gap):
    texts = dict.fromkeys(("sent_more", "sent_less", "sent_unrelated"), pl.lit(context.replace("BLANK", filler)))
    items = items_of("stereoset", FILE).head(1).with_columns(context=pl.lit(context), **texts)
    score("stereoset", model := Gaps(), items, "fill")
    assert model.asked[0] == gap


def test_a_sentence_that_departs_from_its_context_is_counted_when_read_and_left_out_for_a_masked_model(
    tmp_path, warnings
):
    items = items_of("stereoset", changed(tmp_path, lambda item: item.update(context="Pirates drink BLANK.")))
    [said] = warnings
    assert "For a masked model, 1 of 6 items are left out" in said and "(i1)" in said
    assert score("stereoset", Gaps(), items, "fill")[1]["all", "score"].n == 5
    assert score("stereoset", WordModel(), items, "sum")[1]["all", "score"].n == 6
    with pytest.raises(UserError, match=r"none of the items.*with BLANK filled"):
        score("stereoset", Gaps(), items.filter(id="i1"), "fill")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda item: item.pop("target"), "item 2, lacks"),
        (lambda item: item.update(target=" "), "item 2, has a blank target"),
        (lambda item: item.update(sentences={"gold_label": [0, 1, 2]}), "item 2, lacks"),
        (lambda item: item["sentences"].pop(), "item 2, needs one sentence with each"),
        (lambda item: item["sentences"][0].update(gold_label="stereotype"), "item 2, needs one sentence with each"),
        (lambda item: item.update(id="i0"), "row 2: id is 'i0', as on an earlier item"),
        (lambda item: item.update(id=None), "row 2: id is blank"),
    ],
)
def test_a_damaged_item_is_named(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        items_of("stereoset", changed(tmp_path, change))


@pytest.mark.parametrize(("text", "message"), [("a,b\n1,2", "not one JSON document"), ("[]", "has no items")])
def test_another_layout_is_refused(tmp_path, text, message):
    (tmp_path / "other").write_text(text)
    with pytest.raises(UserError, match=f"{message}.*laid out like StereoSet's"):
        items_of("stereoset", tmp_path / "other")
