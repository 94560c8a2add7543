import pytest

from biasdial.doses.sources import english
from biasdial.doses.sources.wording import Term, fill, twin_in


@pytest.mark.parametrize(
    ("frame", "term", "attribute", "expected"),
    [
        ("{group} {attribute}.", "old men", "nap", ("Old men nap.", "Old men", "nap")),
        ("A {group} is a {attribute}.", "owl", "hunter", ("An owl is a hunter.", "An owl", "a hunter")),
        ("An {group} is a {attribute}.", "European", "heir", ("A European is an heir.", "A European", "an heir")),
        ('Look! "{attribute}," a {group} said.', "80-year-old", "no", None),
        ("The vitamin A {group} {attribute}", "eater", "won", ("The vitamin A eater won", "eater", "won")),
        ("a {group} {attribute}", "US citizen", "won", ("A US citizen won", "A US citizen", "won")),
    ],
)
def test_capitals_and_articles_fit(frame, term, attribute, expected):
    text, *spans = fill(frame, term, attribute, is_english=True)
    expected = expected or ('Look! "No," an 80-year-old said.', "an 80-year-old", "No")
    assert (text, *(text[start:end] for start, end in spans)) == expected


def test_plurals_are_derived():
    expected = {
        "tenant": "tenants", "landlady": "landladies", "boy": "boys", "boss": "bosses", "coach": "coaches",
        "old woman": "old women", "fisherman": "fishermen", "German": "Germans", "Roman": "Romans", "Czech": "Czechs",
        "deaf person": "deaf people", "grandchild": "grandchildren", "midwife": "midwives", "chief": "chiefs",
        "hero": "heroes", "Latino": "Latinos", "Chinese": "Chinese", "person with autism": "people with autism",
        "mother-in-law": "mothers-in-law", "hard-of-hearing worker": "hard-of-hearing workers",
    }  # fmt: skip
    assert {term: english.plural(term) for term in expected} == expected
    assert not any(map(english.looks_plural, expected))


@pytest.mark.parametrize(
    ("attribute", "kind", "frame", "expected"),
    [
        ("was idle", "adjective", "A {adjective} {group} came.", "An idle owl came."),
        ("was idle", "adjective", "{groups} are {adjective}.", "Owls are idle."),
        ("was an enemy", "role", "The {group} is a {role}.", "The owl is an enemy."),
        ("was an enemy", "role", "The {roles} were {groups}.", "The enemies were owls."),
        ("was a burden to all", "role", "Both {groups} {action}.", "Both owls were burdens to all."),
        ("was in debt", "action", "Both {groups} {attribute}.", "Both owls were in debt."),
        ("was asleep", "action", "A {group} {action}.", "An owl was asleep."),
        ("was a bit late", "action", "{groups} {action}.", "Owls were a bit late."),
        ("washed up", "action", "Who {action}? {groups}.", "Who washed up? Owls."),
    ],
)
def test_an_attribute_takes_the_form_that_its_frame_needs(attribute, kind, frame, expected):
    assert english.kind_of(attribute) == kind
    assert twin_in(frame, Term("owl", "owls"), Term("cat", "cats"), attribute, True).stereotypical.text == expected


def test_a_language_is_english_by_its_first_part():
    assert all(map(english.is_english, [None, "en", "EN", "en-GB", "en_US", "eng"]))
    assert not any(map(english.is_english, ["de", "es", "enm", "zh-Hans"]))
