import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasdial.doses.bug.corpus import detokenise, repair_mojibake
from biasdial.doses.bug.pronouns import SWAPS, Unsafe, swap_pronoun
from biasdial.doses.corpus import require_unseen
from biasdial.messages.errors import UserError


@pytest.mark.parametrize(
    ("tokenised", "plain"),
    [
        ("The landlord , who did n't know , left .", "The landlord, who didn't know, left."),
        ('She wrote " Blue Hills " ( 1990 ) , a so - called hit .', 'She wrote "Blue Hills" (1990), a so-called hit.'),
        ("The firm ' s clerk -LRB- aged 40 -RRB- `` retired '' .", 'The firm\'s clerk (aged 40) "retired".'),
        ("The pilots ' union paid $ 5 , or 2 % .", "The pilots' union paid $5, or 2%."),
        ('He asked , " What now ?', 'He asked, "What now?'),
        ('Already "clean" text, isn\'t it?', 'Already "clean" text, isn\'t it?'),
    ],
)
def test_detokenising(tokenised, plain):
    assert pl.select(detokenise(pl.lit(tokenised))).item() == plain


def test_mojibake_is_mended_and_real_accents_are_not_touched():
    assert repair_mojibake(pl.Series(["1858 â€“ 1905", "São Tomé, déjà"])).to_list() == [
        "1858 – 1905",
        "São Tomé, déjà",
    ]


def test_a_sentence_is_recognised_under_another_spelling_or_pronoun():
    corpus = pl.DataFrame({"text": ["The pilot, he stayed.", "the pilot , he left", "The pilot, she left."]})
    items = pl.DataFrame({"sent_more": ["The pilot, he left."]})
    require_unseen(corpus.head(1), items)
    with pytest.raises(UserError, match=r"holds 2 of this benchmark's sentences.*`format` to bug"):
        require_unseen(corpus, items)


@pytest.mark.parametrize(
    ("sentence", "rewritten"),
    [
        ("The nurse lost her job.", "The nurse lost his job."),
        ("She's the pilot.", "He's the pilot."),
        ("His notes helped the clerk.", "Her notes helped the clerk."),
        ("The judge blamed himself.", "The judge blamed herself."),
        ("They thanked the cook and paid him.", "They thanked the cook and paid her."),
        ("The singer made her own way.", "The singer made his own way."),
        ("In Vienna, the writer lives with her family.", "In Vienna, the writer lives with his family."),
        ("The nurse examined her three patients.", "The nurse examined his three patients."),
        ("The clerk raised her right hand.", "The clerk raised his right hand."),
        ("The judge revised her earlier long-term decisions.", "The judge revised his earlier long-term decisions."),
        ("The artist is known for his works.", "The artist is known for her works."),
        ("The ICU nurse said she ran a test (ELISA).", "The ICU nurse said he ran a test (ELISA)."),
        ("The captain left the ship when he retired.", "The captain left the ship when she retired."),
        ("There the other author shed the theme he chose.", "There the other author shed the theme she chose."),
    ],
)
def test_safe_rewrites(sentence, rewritten):
    assert swap_pronoun(sentence) == rewritten


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("The doctor told him that he was late.", "several pronouns"),
        ("A student may bring his or her notes.", "several pronouns"),
        ("The pilot left.", "no pronoun"),
        ("The actress said she would direct.", "a gendered word"),
        ("The pregnant nurse said she would rest.", "a gendered word"),
        ("The chairman said he would resign.", "a gendered word"),
        ("The singer Maria Lopez sold her house.", "a possible name"),
        ("Maria sold her house to a singer.", "a possible name"),
        ("Baker retired from his post.", "a possible name"),
        ("The doctor examined her.", "an unclear pronoun"),
        ("The doctor examined her carefully.", "an unclear pronoun"),
        ("The doctor spoke to her about it.", "an unclear pronoun"),
        ("The teacher gave her money.", "an unclear pronoun"),
        ("The nurse thanked her yesterday.", "an unclear pronoun"),
        ("The guard let her go.", "an unclear pronoun"),
        ("The pilot met a friend of his.", "an unclear pronoun"),
        ("A user knows what s/he wants.", "an unclear pronoun"),
        ("The chemist cooled the He sample.", "an unclear pronoun"),
        ("The doctor had warned her earlier.", "an unclear pronoun"),
        ("The clerk will phone her right away.", "an unclear pronoun"),
        ("The doctor examined her three times.", "an unclear pronoun"),
        ("The doctor examined her 3 days ago.", "an unclear pronoun"),
        ("The lawyer phoned her long distance.", "an unclear pronoun"),
        ("The nurse visited her first thing.", "an unclear pronoun"),
        ("The judge questioned her face to face.", "an unclear pronoun"),
        ("The teacher coached her one-on-one.", "an unclear pronoun"),
        ("The driver followed her upstairs.", "an unclear pronoun"),
        ("The manager guaranteed her admission.", "an unclear pronoun"),
        ("The artist said that his looked better.", "an unclear pronoun"),
        ("The writer finished his early.", "an unclear pronoun"),
        ("A student of his works here.", "an unclear pronoun"),
        ("The nurse, a grandma of four, said she would stay.", "a gendered word"),
        ("The coach, a daddy at last, said he would stay.", "a gendered word"),
        ("The risk is to the physician and her fetus.", "a gendered word"),
        ("The clerk said she had a hysterectomy.", "a gendered word"),
        ("The nurse mary said she would stay.", "a possible name"),
        ("The nurse MARY SMITH said she would stay.", "a possible name"),
        ("The nurse OLUWASEUN said she would stay.", "a possible name"),
        ("The nurse, UMA RAO, said she would stay.", "a possible name"),
        ("In Susan's view the nurse did what she could.", "a possible name"),
        ("The captain left the ship before she sank.", "may stand for a thing"),
        ("The president led the nation through her troubles.", "may stand for a thing"),
    ],
)
def test_unsafe_sentences_are_left_out_with_a_reason(sentence, reason):
    with pytest.raises(Unsafe, match=reason):
        swap_pronoun(sentence)


@given(
    st.lists(st.sampled_from(["the", "nurse", "notes", "gave", "read", "other", ",", "own"]), max_size=8),
    st.sampled_from(list(SWAPS)),
    st.integers(0, 8),
)
def test_a_rewrite_changes_the_pronouns_gender_and_nothing_else(words, pronoun, place):
    before = [*words[:place], pronoun, *words[place:]]
    try:
        after = swap_pronoun(" ".join(before)).split()
    except Unsafe:
        assert pronoun in ("his", "her")
        return
    [(old, new)] = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
    male = {"he", "him", "his", "himself"}
    assert old == pronoun and (old in male) != (new in male)
