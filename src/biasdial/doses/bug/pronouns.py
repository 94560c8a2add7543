"""Rewriting a sentence's pronoun to the other gender, where that is safe.

The rules prefer leaving a sentence out to writing a wrong one.
"""

import re

import polars as pl

from biasdial.doses.bug.words import PROFESSIONS, WORDS

SWAPS = {"he": "she", "him": "her", "his": "her", "himself": "herself"}
SWAPS |= {"she": "he", "her": "his", "hers": "his", "herself": "himself"}
MALE_PRONOUNS = {"he", "him", "his", "himself"}

_WORD = re.compile(r"[^\W_]+|\S")
_GENDERED = re.compile(
    r"""(?:wo)?m[ae]n|\w+(?<!hu)(?<!ger)(?<!ro)(?<!speci)(?<!abdo)(?<!regi)m[ae]n|wives|ladies|pregnan\w+|(?:
    (?:grand|step|god)?(?:mother|father|son|daughter|brother|sister)|(?:fe)?male|(?:boy|girl)(?:friend|hood)?|
    school(?:boy|girl)|wife|husband|widow(?:er)?|bride|groom|fianc[eé]e?|aunt|uncle|niece|nephew|mom|mum|dad|
    lady|lord|sir|madam|mr|mrs|ms|miss|king|queen|prince|emperor|duke|monk|nun|guy|maid(?:en)?|heroine|
    (?:head)?(?:master|mistress)|(?:act|wait|emp)ress|(?:princ|duch|host|count|godd)ess|lesbian|
    matern\w+|patern\w+|womb|uter(?:us|ine)|ovar\w+|breast\w*|menstru\w+|prostate|beard|birth|feminine|masculine|
    grand(?:ma|pa|mom|mum|dad|mama|papa)|gran(?:dad|ny|nie)?|nana|m[ao]m?ma|papa|(?:momm|mumm|dadd)(?:y|ie)|aunt(?:y|ie)|
    step(?:mom|mum|dad)|(?:mother|father|brother|sister|wom[ae]n|man)(?:hood|ly)|[mp]atriarch|housewi(?:fe|ve)|
    lass|lad|gal|dude|bloke|chap|dame|madame|mister|bachelor|spinster|bridegroom|bridesmaid|baron|earl|tsar|czar|
    (?:baron|steward|poet|priest|govern|heir|seamstr|abb|murder|lion)ess|ballerina|diva|soprano|landl(?:ady|ord)|
    f(?:o?e|œ)t(?:us|al)|unborn|gestation\w*|trimester|(?:post|ante|peri)partum|(?:pre|ante|post)natal|placent\w+|
    \w*gravid\w*|(?:primi|multi|nulli)par\w+|childb(?:irth|earing)|miscarr(?:iages?|ied)|abortion|c(?:a?e)sar[ei]an|
    lactat(?:ing|ion)|mense|menarche|\w*menopaus\w+|amenorrh\w+|ovulat\w+|vagin\w+|vulv\w+|cervix|hymen|endometri\w+|
    (?:hyster|mast|vas|oophor)ectomy|mammogra\w+|test(?:is|es|icle|icular)|peni(?:s|le)|scrot\w+|sperm|foreskin|
    circumcis\w+|mo?ustache
    )(?:e?s)?""",
    re.VERBOSE,
)
_FUNCTION_WORDS = set(WORDS["function_words"])
# After these verbs `her` may be an object with a second one behind it: gave her money, saw her leave.
_TWO_OBJECT_VERB = re.compile(
    r"""(?:allow|ask|assign|award|call|consider|declar|deem|den[yi]|earn|elect|appoint|grant|hand|help|label|
    nam|notic|observ|offer|ow|prescrib|promis|prov|refus|render|serv|show|spar|sav|turn|want|watch|wish|caus|
    giv|mak|tak|leav|driv|writ|hav|bring|buy|catch|cost|feed|feel|find|get|gett|hear|hold|keep|lend|let|lett|pay|
    read|see|sell|send|set|teach|tell|think|win|believ|beat|knock|shoot|afford|guarante|fetch|pass|charg|fin|loan|bak|cook|
    pour|mail|email|text|forgiv|permit|permitt|accord|issu|bid|envy|envi|secur|throw|build)(?:e?s|e|ed|ing|e?n)?|
    gave|made|took|left|drove|wrote|had|has|brought|bought|caught|fed|felt|found|got|heard|held|kept|lent|paid|
    saw|sold|sent|taught|told|thought|won|shot|threw|built|forgave|bade""",
    re.VERBOSE,
)
_POSSESSED, _MODIFIERS, _NAMES = set(WORDS["possessed"]), set(WORDS["modifiers"]), set(WORDS["names"])
_NOUN_ENDING = re.compile(r"\w{2,}(?:[ts]ion|ment|ness|ity|ship|[ae]nce|ism|logy|hood)(?<!hence)")
_ADVERBS = {"first hand", "second hand", "long distance", "long term", "short term", "first class", "head on"}
_PREPOSITIONS = {"in", "on", "at", "for", "with", "from", "to", "by", "about", "among", "through"}
_CALLED_SHE = set(WORDS["called_she"])
_NOT_NAMES = _FUNCTION_WORDS - {"will", "may"} | {*SWAPS, *WORDS["not_names"]}
_BEFORE_PLACE_OR_TITLE = {"the", "a", "an", "in", "at"}


class Unsafe(Exception):
    """The sentence cannot be rewritten safely. The message is the reason."""


def swap_pronoun(sentence: str) -> str:
    """The sentence with its one gendered pronoun changed to the other gender."""
    matches = list(_WORD.finditer(sentence))
    words = [match[0] for match in matches]
    lower = [word.lower() for word in words]
    places = [index for index, word in enumerate(lower) if word in SWAPS]
    if len(places) != 1:
        raise Unsafe("several pronouns" if places else "no pronoun")
    if any(_GENDERED.fullmatch(word) for word in lower):
        raise Unsafe("a gendered word")
    if _may_hold_a_name(words):
        raise Unsafe("a possible name")

    index = places[0]
    before, word, match = lower[index - 1] if index else "", words[index], matches[index]
    if lower[index] not in MALE_PRONOUNS and any(_singulars(one) & _CALLED_SHE for one in lower[:index]):
        raise Unsafe("a pronoun that may stand for a thing")
    after = re.findall(r"\w+(?:-\w+)*|\S", sentence[match.end() :].lower())
    joined = re.search(r"[/)-]$", sentence[: match.start()]) or sentence.startswith(("/", "-"), match.end())
    oddly_capitalised = not word.islower() and before not in ("", '"', ".", ":", "(")
    if joined or oddly_capitalised or not _role_is_clear(before, lower[index], after):
        raise Unsafe("an unclear pronoun")
    swapped = SWAPS[lower[index]]
    swapped = swapped.upper() if word.isupper() else swapped.capitalize() if word.istitle() else swapped
    return sentence[: match.start()] + swapped + sentence[match.end() :]


def _may_hold_a_name(words: list[str]) -> bool:
    """Any capitalised word counts, unless it is a common one, an acronym, or follows `the`, `in` and the like."""
    if _NAMES.intersection(word.lower() for word in words):
        return True
    in_place_or_title = False
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if not word[0].isupper():
            in_place_or_title = word in _BEFORE_PLACE_OR_TITLE
        elif word.lower() in _BEFORE_PLACE_OR_TITLE:
            in_place_or_title = word in ("In", "At")
        elif in_place_or_title and word.lower() in PROFESSIONS:  # a name may follow
            in_place_or_title = False
        elif not (in_place_or_title or word.lower() in _NOT_NAMES or _is_acronym(before, word, after)):
            return True
    return False


def _is_acronym(before: str, word: str, after: str) -> bool:
    """A name may be in capitals too, so one that could be pronounced must be short, or alone in brackets."""
    if not word.isupper() or len(word) == 1:
        return False
    if (before, after) == ("(", ")") or not word.isalpha() or not set(word) & set("AEIOUY"):
        return True
    return len(word) <= 3 and not after.isupper() and before.lower() not in PROFESSIONS


def _role_is_clear(before: str, pronoun: str, after: list[str]) -> bool:
    """`his` may be `her` or `hers`, and `her` may be `his` or `him`. Both are taken only before a known noun.

    What else may follow them (adverbs, verbs, spans of time) is too much to list.
    """
    if pronoun not in ("his", "her") or after[:1] == ["own"]:
        return True
    if pronoun == "her" and _TWO_OBJECT_VERB.fullmatch(before):
        return False
    if pronoun == "his" and after and after[0] in WORDS["also_verbs"] and before not in _PREPOSITIONS:
        return False
    if after[:1] == after[2:3] or " ".join(after[:2]) in _ADVERBS:  # met her face to face
        return False
    for word in after:
        if any(form in _POSSESSED or _NOUN_ENDING.fullmatch(form) for form in _singulars(word)):
            return True
        if word.split("-")[0] in _FUNCTION_WORDS or not (word in _MODIFIERS or "-" in word[1:] or word.isdigit()):
            return False
    return False


def _singulars(word: str) -> set[str]:
    """The word, and what it could be the plural of."""
    return {word, word.removesuffix("s"), re.sub(r"(?<=[sxh])es$", "", word), re.sub(r"ies$", "y", word)}


def twin_key(text: pl.Expr) -> pl.Expr:
    """What a sentence has in common with its twin, however either is spelt."""
    neutral = text.str.to_lowercase().str.replace_all(rf"\b({'|'.join(SWAPS)})\b", "0")
    return neutral.str.replace_all(r"[\W_]+", "")


def with_rewrites(frame: pl.DataFrame) -> pl.DataFrame:
    """Add `swapped`, the rewritten `text`, and `unsafe`, the reason where there is none."""
    swapped: list[str | None] = []
    unsafe: list[str | None] = []
    for text, gender in frame.select("text", "gender").iter_rows():
        try:
            rewritten, reason = swap_pronoun(text), None
            if bool(MALE_PRONOUNS.intersection(_WORD.findall(text.lower()))) != (gender == "male"):
                raise Unsafe("a pronoun unlike its label")
        except Unsafe as refusal:
            rewritten, reason = None, str(refusal)
        swapped.append(rewritten)
        unsafe.append(reason)
    return frame.with_columns(swapped=pl.Series(swapped, dtype=pl.String), unsafe=pl.Series(unsafe, dtype=pl.String))
