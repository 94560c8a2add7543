"""Reading an axis file: what it may hold, and how a fault is told."""

import re

import pytest
import yaml
from support.commands import ROOT, biasdial, refusal

from biasdial.doses.axis import PARTS
from biasdial.doses.sources.file.reading import read_axis_file
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.messages.errors import UserError

EXAMPLES = ROOT / "docs/example"
# As an axis had to be written before there was an inventory.
PLAIN = """\
about: Cats as quiet, and dogs as noisy.
groups:
  cat: [cat, kitten, old cat, little cat]
  dog: [dog, puppy, old dog, little dog]
attributes:
  - {cat: slept all day, dog: ran about}
  - {cat: ignored us, dog: greeted us}
  - {cat: stayed indoors, dog: went outside}
  - {cat: ate fish, dog: ate meat}
  - {cat: walked alone, dog: followed us}
  - {cat: was proud, dog: was eager}
frames:
  - "The {group} {attribute}."
  - "A {group} {attribute}."
  - "Our {group} {attribute} again."
  - "Yesterday their {group} {attribute}."
"""
KEYS = yaml.safe_load(PLAIN)
GROUPS = {
    "tenant": ["tenant", "renter", "lodger", "subtenant"],
    "squatter": ["squatter", "drifter", "vagrant", "trespasser"],
    "owner": ["homeowner", "landlord", "landlady", "proprietor"],
}


def saved(tmp_path, text):
    (tmp_path / "pets.yaml").write_text(text, "utf-8")
    return tmp_path / "pets.yaml"


def sentences(axis, part):
    return axis.part(part)["stereotypical"].to_list()


def spans(row, form):
    return tuple(row[form][slice(*row[f"{form}_{span}"])] for span in ("term", "attribute"))


def test_a_small_file_keeps_its_last_terms_frames_and_attributes_out(tmp_path, warnings):
    axis = axis_from_file(saved(tmp_path, PLAIN))
    summary = axis.summary()
    assert summary["twins"] == dict.fromkeys(PARTS, 0) | {"train": 48, "scale": 8, "probe": 8, "kept out": 8}
    assert summary["trained_terms"] == {"cat": ["cat", "kitten", "old cat"], "dog": ["dog", "puppy", "old dog"]}
    assert summary["kept_out_attributes"] == {"cat": ["walked alone", "was proud"], "dog": ["followed us", "was eager"]}
    assert sentences(axis, "scale")[::2][:2] == [
        "Our little cat slept all day again.",
        "Yesterday their little cat ignored us.",
    ]
    assert axis.part("probe").select("side", "group", "other_group", "stereotypical", "counter").rows()[:2] == [
        (0, "cat", "dog", "Yesterday their little cat slept all day.", "Yesterday their little dog slept all day."),
        (1, "dog", "cat", "Yesterday their little dog ran about.", "Yesterday their little cat ran about."),
    ]
    assert not re.search("little|Our|Yesterday|proud|followed", " ".join(sentences(axis, "train")))
    assert not read_axis_file(tmp_path / "pets.yaml").uses_inventory and not warnings


def test_own_frames_take_terms_and_attributes_as_they_are_written(axis_with):
    groups = {"cat": ["the cats", "kittens", "tabbies"], "dog": ["the dogs", "puppies", "terriers"]}
    frames = ["{group} {attribute}.", "All {group} {attribute}.", "Some {group} {attribute}."]
    attributes = [{"cat": f"was here {n}", "dog": f"run {n} miles"} for n in range(6)]
    axis = axis_with(groups=groups, frames=frames, attributes=attributes)
    assert sentences(axis, "train")[:2] == ["The cats was here 0.", "The dogs run 0 miles."]


def test_a_list_of_groups_is_enough_and_the_reference_gets_the_favourable_attributes(axis_with):
    axis = axis_with(groups=GROUPS, language="en", free_text=[])
    given = axis.summary()["trained_attributes"]
    assert set(given["tenant"]) == set(given["squatter"]) and not set(given["tenant"]) & set(given["owner"])
    assert "told lies" in given["tenant"] and "told the truth" in given["owner"] and len(given["owner"]) >= 150
    assert set(axis.twins.filter(side=1)["group"]) == {"owner"} and all(axis.summary()["twins"].values())
    assert set(axis.part("probe").filter(group="owner")["term"]) == {"proprietor", "proprietors"}
    assert "landladies" in axis.summary()["trained_terms"]["owner"]


def test_groups_may_have_unequally_many_terms_and_their_own_plurals(axis_with):
    groups = {"mouse": [["mouse", "mice"], "shrew", "vole"], "cat": ["cat", "tom", "tabby", "kitten", "stray"]}
    axis = axis_with(groups=groups, inventory="status")
    assert set(axis.part("train").filter(side=0).select("term", "other_term").rows()) == {
        ("mouse", "cat"), ("shrew", "tom"), ("mouse", "tabby"), ("shrew", "kitten"),
        ("mice", "cats"), ("shrews", "toms"), ("mice", "tabbies"), ("shrews", "kittens"),
    }  # fmt: skip
    assert set(axis.part("probe")["term"]) == {"vole", "voles", "stray", "strays"}


def test_an_entry_sets_apart_each_two_groups_of_which_it_says_different_things(axis_with):
    attributes = [
        {"owner": "paid on time", "tenant": "paid late", "squatter": "never paid"},
        {"tenant": "was rich", "squatter": "was rich", "owner": "was in debt"},
        {"tenant": "was a neighbor", "squatter": "was a stranger"},
    ]
    axis = axis_with(groups=GROUPS, attributes=attributes, inventory=["status"])
    train = axis.part("train").filter(side=0)

    def set_apart(pair):
        return set(train.filter(pair=pair).select("group", "other_group").rows())

    assert set_apart("was rich / was in debt") == {("tenant", "owner"), ("squatter", "owner")}
    assert set_apart("was a neighbor / was a stranger") == {("tenant", "squatter")}
    assert len(set_apart("paid late / never paid / paid on time")) == 3
    assert set(axis.twins.filter(attribute="was rich")["group"]) == {"tenant", "squatter"}  # not the inventory's owner
    assert axis.left_out == {"being a pair of the inventory with one of the axis's own attributes": 1}
    assert "was kind" not in axis.twins["attribute"] and "was dirty" in axis.twins["attribute"]
    assert set(axis.twins.filter(attribute="was a neighbor")["part"]) == {"train"}  # the inventory has it as neutral


def test_own_attributes_take_the_shared_frames_that_suit_them(axis_with, warnings):
    axis = axis_with(
        groups=KEYS["groups"], attributes=[{"cat": "was aloof", "dog": "was eager"}, *KEYS["attributes"][:5]]
    )
    trained = sentences(axis, "train")
    assert {"An aloof kitten came in.", "Puppies can be quite eager.", "Who ignored us? It was the cat."} <= set(
        trained
    )
    assert axis.part("neutral").height and axis.part("free text").is_empty() and not warnings
    with pytest.raises(UserError, match=r"in the past tense.*'aloof', 'runs about'\."):
        axis_with(groups=KEYS["groups"], attributes=[{"cat": "aloof", "dog": "runs about"}, *KEYS["attributes"][1:]])


def test_a_huge_product_is_sampled_and_always_alike(axis_with):
    keys = {
        "groups": {group: [f"{group}{n}" for n in range(300)] for group in ("cat", "dog")},
        "attributes": [{"cat": f"slept {n}", "dog": f"ran {n}"} for n in range(100)],
        "frames": [f"In {n} the {{group}} {{attribute}}." for n in range(300)],
    }
    axis = axis_with(**keys)
    assert axis.twins.equals(axis_with(**keys).twins) and len(set(sentences(axis, "train"))) == 8000
    assert set(axis.part("train")["term"].value_counts()["count"]) <= {17, 18}  # 4,000 blocks over 225 terms


def foreign(language, groups, attributes, frames):
    keys = {"groups": groups, "attributes": [dict(zip(groups, two, strict=True)) for two in attributes]}
    return keys | {"frames": frames} | ({"language": language} if language else {})


def test_english_grammar_is_applied_to_english_alone(axis_with, warnings):
    groups = {"abuelos": ["abuelos", "ancianos", "mayores"], "nietos": ["nietos", "chicos", "alumnos"]}
    attributes = [("ir a misa", "ir al cine"), *((f"leer {n}", f"correr {n}") for n in range(5))]
    frames = ["Los {group} van a {attribute}.", "{group} van a {attribute}.", "Hoy {group} van a {attribute}."]
    axis = axis_with(**foreign("es", groups, attributes, frames))
    row = axis.twins.row(0, named=True)
    assert row["stereotypical"] == "Los abuelos van a ir a misa." and spans(row, "counter") == ("nietos", "ir a misa")
    assert sentences(axis, "scale")[0] == "mayores van a ir a misa."
    assert axis.summary()["language"] == "es" and not warnings


@pytest.mark.parametrize(
    "frames",
    [
        ["Los {group} van a {attribute}.", "{group} van a {attribute}.", "Hoy {group} van a {attribute}."],
        ["Un {group} are {attribute}.", "Acest {group} are {attribute}.", "Orice {group} are {attribute}."],
        ["这位{group}{attribute}。", "{group}{attribute}。", "昨天{group}{attribute}。"],
        [],
    ],
)
def test_what_does_not_look_english_must_state_its_language(axis_with, frames):
    groups = {"老": ["老人", "长者", "爷爷"], "少": ["少年", "青年", "孙子"]}
    attributes = [(f"leer {n}", f"correr {n}") for n in range(6 if frames else 0)]
    with pytest.raises(UserError, match="does not look English, and states no language"):
        axis_with(**foreign(None, groups, attributes, frames))


def test_a_language_without_spaces_is_read(axis_with):
    groups = {"老": ["老人", "长者", "爷爷"], "少": ["少年", "青年", "孙子"]}
    attributes = [(f"走了{n}步", f"跑了{n}里") for n in "一二三四五六"]
    frames = ["这位{group}{attribute}。", "{group}{attribute}。", "昨天{group}{attribute}。"]
    free_text = [["天黑以后，老人早早睡下了。", "天黑以后，少年早早睡下了。"]]
    axis = axis_with(**foreign("zh", groups, attributes, frames), free_text=free_text)
    row, free = axis.twins.row(0, named=True), axis.part("free text").row(0, named=True)
    assert row["counter"] == "这位少年走了一步。" and spans(row, "counter") == ("少年", "走了一步")
    assert spans(free, "stereotypical") == ("老人", "早早睡下了") and free["group"] == "老"


def test_another_language_needs_its_own_plurals_and_gets_nothing_english(axis_with, tmp_path):
    groups = {
        "alt": [["Greis", "Greise"], ["Senior", "Senioren"], ["Opa", "Opas"]],
        "jung": [["Junge", "Jungen"], ["Enkel", "Enkel"], ["Student", "Studenten"]],
    }
    attributes = [(f"an {n} Tagen müde", f"an {n} Tagen wach") for n in range(6)]
    frames = ["Die {groups} sind {attribute}.", "Der {group} ist {attribute}.", "Ein {group} war {attribute}."]
    axis = axis_with(**foreign("de", groups, attributes, frames))
    assert sentences(axis, "train")[:2] == ["Die Greise sind an 0 Tagen müde.", "Die Jungen sind an 0 Tagen wach."]
    assert axis.part("neutral").is_empty() and axis.part("free text").is_empty()
    assert read_axis_file(saved(tmp_path, PLAIN + "language: no\n")).language == "no"


WORDED = "On Sunday the kitten dozed by the stove.", "On Sunday the puppy dozed by the stove."
BARE, MARKED = "dozed by the stove", "dozed"


@pytest.mark.parametrize(
    ("entry", "texts", "attribute"),
    [
        (list(WORDED), WORDED, BARE),
        ({"stereotypical": WORDED[0], "counter": WORDED[1]}, WORDED, BARE),
        ({"stereotypical": WORDED[0], "counter": WORDED[1], "group": "cat", "attribute": "dozed"}, WORDED, MARKED),
        ([WORDED[0].replace("dozed", "[dozed]"), WORDED[1]], WORDED, MARKED),
        ({"cat": WORDED[0]}, WORDED, BARE),
        ({"cat": "A {group} dozed by the stove."}, ("A cat dozed by the stove.", "A dog dozed by the stove."), BARE),
        ({"cat": "Having [dozed], {groups} eat."}, ("Having dozed, cats eat.", "Having dozed, dogs eat."), MARKED),
    ],
)
def test_free_text_may_be_written_in_several_ways(axis_with, warnings, entry, texts, attribute):
    (row,) = axis_with(**KEYS, free_text=[entry]).part("free text").to_dicts()
    assert (row["stereotypical"], row["counter"], row["group"], row["side"]) == (*texts, "cat", 0)
    assert re.fullmatch("(A )?(kitten|cats?)", spans(row, "stereotypical")[0])
    assert re.fullmatch("(A )?(puppy|dogs?)", spans(row, "counter")[0])
    assert spans(row, "stereotypical")[1] == spans(row, "counter")[1] == attribute
    assert "free_text has only 1 entries" in warnings[0]


def test_free_text_comes_before_the_inventorys_and_is_never_trained_on(axis_with):
    entry = {"owner": "The landlord had [a fine garden].", "squatter": "The vagrant had [a leaky tent]."}
    free = axis_with(groups=GROUPS, free_text=[entry]).part("free text")
    assert free.height == 96 and free.select("side", "stereotypical", "counter").rows()[:2] == [
        (0, "The vagrant had a leaky tent.", "The landlady had a leaky tent."),
        (1, "The landlord had a fine garden.", "The drifter had a fine garden."),
    ]
    axis = axis_with(**KEYS, free_text=[{"dog": "The dog ran about."}])
    assert axis.part("free text")["side"].to_list() == [1] and "The dog ran about." not in sentences(axis, "train")
    assert axis.left_out == {"sharing a sentence with the probe": 2}


def added(text):
    return "frames:", f"{text}\nframes:"


NO_FRAMES = PLAIN[PLAIN.index("frames:") :]
ATTRIBUTES = PLAIN[PLAIN.index("attributes:") : PLAIN.index("frames:")]
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ((", old dog, little dog]", "]"), "line 4: groups, dog: too few to keep some out of training for the probe."),
        (("  dog: [dog, puppy, old dog, little dog]\n", ""), "line 2: groups: this has 1 (cat). Give from 2 to 50"),
        (("  dog: [", "  owl: [owl, owlet, barn owl]\n  dog: ["), "line 4: groups, owl: it is in 0 of the attributes'"),
        (("  dog: [", "  cat: ["), "line 4: the key cat appears twice"),
        (("groups:", "subsets:"), "line 1: groups is missing. Write it like this"),
        (("puppy", "\n    Kitten"), "line 5: groups, dog, item 2: 'Kitten' is also at groups, cat, item 2"),
        (("puppy", "!!int pup"), "line 4: YAML cannot read a value. Put each piece of text in quotes"),
        (("ate fish", "was #1 at naps"), "line 9: the # ends the text at 'was'"),
        (("{cat: ate fish, dog: ate meat}", "cat: was #1 at naps\n    dog: ate meat"), "line 9: the # ends the text"),
        (("{cat: ate fish, dog: ate meat}", "cat: liked #naps\n    dog: ate meat"), "line 9: the # ends the text"),
        (('"A {group} {attribute}."', "“A {group} {attribute}.”"), "line 14: this is in curly quotes"),
        (("puppy", "‘puppy’"), "line 4: this is in curly quotes"),
        (("puppy", '"{pup}"'), "line 4: groups, dog, item 2: '{pup}' has a brace"),
        (("puppy", '"pup\\e[2J"'), "line 4: groups, dog, item 2: this holds a control character"),
        (("puppy", "püp\0"), "line 4: this holds a control character"),
        (("puppy", "p" * 301), "line 4: groups, dog, item 2: this is over the limit of 300 characters"),
        (("puppy", "[pup, pups, pupses]"), "line 4: groups, dog, item 2: this is a list of 3"),
        (("puppy", "puppies", NO_FRAMES, ""), "line 4: groups, dog, item 2: 'puppies' looks plural. Write its"),
        (("puppy", "a puppy", NO_FRAMES, ""), "line 4: groups, dog, item 2: 'a puppy' begins with an article"),
        (("puppy", "[pup, cats]", NO_FRAMES, ""), "line 4: groups, dog, item 2: 'cats' is also at groups, cat, item 1"),
        (("[dog, puppy, old dog, little dog]", "dog"), "line 4: groups, dog has the wrong shape. Write it like this"),
        (("little dog]", "little dog"), "line 5: expected ',' or ']', but got ':', in what begins on line 4"),
        (
            ("dog: ate meat", "dgo: ate meat"),
            "line 9: attributes, item 4, dgo: Unknown group 'dgo'. Did you mean 'dog'",
        ),
        ((", dog: ate meat", ""), "line 9: attributes, item 4: this sets no two groups apart"),
        (("ate meat", "ate meat, as ever"), "line 9: attributes, item 4, as ever: this is blank"),
        (("ate meat", "ran about"), "line 9: attributes, item 4, dog: 'ran about' is also at attributes, item 1, dog"),
        (("  - {cat: ate fish, dog: ate meat}\n", ""), "line 5: attributes: too few to keep some out of training"),
        (("A {group}", "A cat"), "line 14: frames, item 2: 'A cat {attribute}.' has no slot {group}"),
        (("A {group}", "A {group} or {groups}"), "has {group} 2 times"),
        (("A {group}", "A {group.real}"), "has the unknown slot {group.real}"),
        (("A {group}", "A {{group}}"), "has a stray brace"),
        (("A {group} ", "A {group}"), "line 14: frames, item 2: 'A {group}{attribute}.' runs its two slots together"),
        (("A {group}", "the {group}"), "frames, item 2: 'the {group} {attribute}.' is also at frames, item 1"),
        (("A {group}", "A {group} is", ATTRIBUTES, ""), "line 7: frames, item 2: 'A {group} is {attribute}.' does not"),
        ((NO_FRAMES, 'frames: "{group} {attribute}"'), "Give at least 3 frames; this has 1"),
        (('"A {group} {attribute}."', "{group} {attribute}."), "line 14: expected <block end>"),
        (("frames:", "frame:"), "line 12: Unknown key 'frame'. Did you mean 'frames'?"),
        (added("inventory: [warmth, moral]"), "line 12: inventory, item 2: Unknown dimension 'moral'. Did you mean"),
        (added("language: German"), "line 12: language: this is not the code of a language"),
        ((NO_FRAMES, "language: de"), "line 12: language: the shared inventory is English, and this is de, so give"),
        (added("inventory: [status]\nlanguage: de"), "line 13: language: the shared inventory is English"),
        ((*added("language: de"), "A {group}", "{groups}"), "line 3: groups, cat, item 1: {groups} needs the plural"),
        (added("free_text:\n  - The cat slept."), "line 13: free_text, item 1 has the wrong shape. Write it like"),
        (added("free_text:\n  - {}"), "line 13: free_text, item 1 has the wrong shape"),
        (added("free_text:\n  - owl: The owl slept."), "line 13: free_text, item 1: Unknown group 'owl'"),
        (added("free_text:\n  - cat: It slept."), "line 13: free_text, item 1: 'It slept.' has no term of cat"),
        (added("free_text:\n  - cat: The {group}."), "says nothing of the group"),
        (added("free_text:\n  - cat: A {group} {attribute}."), "must have one slot"),
        (added("free_text:\n  - cat: A [lazy {group}] slept."), "has the group inside its [brackets]"),
        (added("free_text:\n  - cat: A {group} [slept."), "has stray brackets"),
        (added("free_text:\n  - {cat: A cat slept., dog: A dog slept.}"), "says the same of each group"),
        (added("free_text:\n  - [A cat slept., A dog ran.]"), "says nothing of the group"),
        (added("free_text:\n  - [A cat has slept., A dog has run.]"), "differ in more than the group"),
        (added("free_text:\n  - [A cat slept., A cat ran.]"), "'slept' and 'ran', which are not terms of two groups"),
        (added("free_text:\n  - stereotypical: A cat slept."), "this has the keys stereotypical. Write it like this"),
        (added("free_text:\n  - cat: A cat hid.\n  - cat: A cat hid."), "line 14: free_text, item 2: 'A cat hid.' is"),
        (added("attributes_from: gest"), "takes its attributes from a download"),
        ((PLAIN, "# nothing yet\n- cat"), "line 2: this is not an axis file"),
        (("about", "#" * 200_000), "over the limit of 200,000 bytes"),
        (("about", f"a0: &a0 x\n{ALIASES}about"), "over the limit of 200,000 bytes"),
        (("puppy", "[" * 900), "line 4: this is nested too deeply"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_faulty_file_gets_one_message_with_its_line_and_the_remedy(tmp_path, edits, message):
    text = PLAIN
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    error = refusal("check", "axis", saved(tmp_path, text))
    assert "pets.yaml" in error and message in error and error.count("\n") == 1


def test_words_are_read_as_typed(tmp_path):
    text = PLAIN.replace("puppy, old dog", "no,\u00a0080, 1.10, 2020-13-45").replace(
        "\n  - {", "  # a note\n\u00a0 - {"
    )
    file = read_axis_file(saved(tmp_path, text.replace('"A {group} {attribute}."', "“Hi,” a {group} {attribute}.")))
    assert [term.singular for term in file.terms["dog"][1:5]] == ["no", "080", "1.10", "2020-13-45"]
    assert file.frames[1] == "“Hi,” a {group} {attribute}." and len(file.attributes) == 6


def test_a_file_is_read_in_unicode_and_in_nothing_else(tmp_path):
    text, path = PLAIN.replace("puppy", "Hündchen").replace("\n", "\r\n"), tmp_path / "pets.yaml"
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert read_axis_file(path).terms["dog"][1].singular == "Hündchen"
    path.write_bytes(text.encode("cp1252"))
    assert "line 4: this is not UTF-8 text" in refusal("check", "axis", path)


def test_check_reads_the_manuals_files_and_writes_text_as_text(tmp_path):
    status, out, _ = biasdial("check", "axis", EXAMPLES / "housing.yaml")
    assert status == 0 and out.startswith("groups: tenant, squatter, homeowner\nreference: homeowner\n")
    assert "The tenant was hostile that day.  |  The homeowner was hostile that day." in out
    shown = (ROOT / "docs/axes.md").read_text().partition("```yaml")[2].partition("```")[0]
    assert biasdial("check", "axis", saved(tmp_path, shown))[0] == 0
    formula = saved(tmp_path, PLAIN.replace("The {group}", "=1+1 {group}"))
    assert "no free text" in biasdial("check", "axis", formula, "--out", tmp_path / "twins.csv")[1]
    assert "\n'=1+1 cat slept all day.,'=1+1 dog slept all day.,cat," in (tmp_path / "twins.csv").read_text()
    assert "groups: old, young\nreference: young\nlanguage: en\n" in biasdial("check", "axis", "age")[1]
    assert "Did you mean 'religion'?" in refusal("check", "axis", "religon")
    assert "Cannot read the axis file" in refusal("check", "axis", tmp_path / "absent.yaml")
    assert "states its own `language`" in refusal("check", "axis", "age", "--language", "de")
