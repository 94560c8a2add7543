"""The little English grammar that frames need. None of it is applied to another language."""

import re
from collections.abc import Sequence

ARTICLES = frozenset(("a", "an", "the"))
ADJECTIVE, ACTION, ROLE = KINDS = ("adjective", "action", "role")

_VOWEL_SOUND = re.compile(
    r"(?i:(?!eu|ewe|onc?e\b|uni(?![dmn])|u[bfgkrstv][aeiou]|ukr)[aeiouàáâäéèêíóöü]|hour|hono|honest|heir)"
    r"|8|1[18](?!\d)|[FHLMNRSX](?![a-zà-ÿ])"
)
_SPELT_WITH_U = re.compile(r"U(?![a-z])")  # as in "a US citizen"

# A noun ends where what is said of it begins: "worker with autism", "mother-in-law".
_AFTER_NOUN = re.compile(r"(?= (?:with|without|in|of|on|from|to|at|for|who|that) |-in-law)|$")
_PLURAL_ENDINGS = [  # the first that fits
    (r"(?i)(\w{2}ese|\bswiss|\bsheep|\bdeer|fish)$", r"\1"),
    (r"(?i)\b(hu|ger|ro|sha|nor|otto|oklaho|alaba)man$", r"\g<0>s"),
    (r"(?i)(m)an$", r"\1en"),
    (r"(?i)(p)erson$", r"\1eople"),
    (r"(?i)child$", r"\g<0>ren"),
    (r"(?i)(wi|thie|wol|\bel|cal)fe?$", r"\1ves"),
    (r"(?i)(czech|arch)$", r"\1s"),
    (r"(?i)([sxz]|[cs]h|hero)$", r"\1es"),
    (r"(?i)([^aeiou])y$", r"\1ies"),
    ("$", "s"),
]
_PLURAL = re.compile(r"(?i)([^siu]s|people|children|\b(wo)?men)$")

_ROLE = re.compile(r"was an? (?!bit |little$|lot )(.+)")
# Some adjectives cannot stand before a noun.
_ADJECTIVE = re.compile(r"was (?!(?:a(?:fraid|live|lone|shamed|sleep|wake|ware|way)|\w+(?:side|stairs))$)(\S+)")
_PAST_TENSES = """
arose ate awoke beat became began bent bet bit blew bore bought broke brought built burnt burst came caught chose clung
cost could crept cut dealt did drank dreamt drew drove dug fell felt fled flew forbade forgave forgot fought found froze
gave got grew had heard held hid hit hung hurt kept knelt knew laid lay leapt learnt left lent let lit lost made meant
met mistook misunderstood overate overslept overspent paid put quit ran rang read repaid rode rose said sang sank sat
saw sent set shook shone shot shrank shut slept slid smelt sold sought spat spent split spoke sprang spread stank stole
stood strove struck stuck swam swept swore swung taught thought threw told took tore understood upheld was went wept
withdrew woke won wore would wrote
"""
_PAST = re.compile(rf"(?i)(\S+ ){{0,2}}(\w+ed|{'|'.join(_PAST_TENSES.split())})(n['’]t)?\b")
# Without those that are as common in another language, such as "was", "a" and "in".
_COMMON_WORDS = """
the this that these those they their them our your you its every some are were been and with said says who what
when which would could should from about because very always never often usually people again all there
"""
_COMMON_WORD = re.compile(rf"\b({'|'.join(_COMMON_WORDS.split())})\b")


def is_english(code: str | None) -> bool:
    """Of a language's code, such as en-GB. No code means English."""
    return code is None or re.split("[-_]", code.lower())[0] in ("en", "eng")


def language_code(code: object) -> str:
    if not isinstance(code, str) or not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}", code):
        raise ValueError("this is not the code of a language. Give one such as en, de or pt-BR.")
    return code


def looks_english(texts: Sequence[str]) -> bool:
    """A stray word is not enough: "are" is Romanian too, and a title may be quoted in any language."""
    found = [words for text in texts if (words := _COMMON_WORD.findall(text.lower()))]
    distinct = {word for words in found for word in words}
    return 5 * len(found) >= len(texts) and (len(distinct) > 1 or "the" in distinct)


def takes_an(words: str) -> bool:
    return bool(_VOWEL_SOUND.match(words) and not _SPELT_WITH_U.match(words))


def plural(words: str) -> str:
    noun = _noun(words)
    ending, replacement = next(rule for rule in _PLURAL_ENDINGS if re.search(rule[0], noun))
    return re.sub(ending, replacement, noun, count=1) + words[len(noun) :]


def looks_plural(words: str) -> bool:
    return bool(_PLURAL.search(_noun(words)))


def _noun(words: str) -> str:
    return _AFTER_NOUN.split(words, maxsplit=1)[0]


def looks_past(predicate: str) -> bool:
    return bool(_PAST.match(predicate))


def kind_of(predicate: str) -> str:
    """An adjective, as in "was calm", or a role, as in "was a friend". Any other can stand where an action does."""
    return ROLE if _ROLE.fullmatch(predicate) else ADJECTIVE if _ADJECTIVE.fullmatch(predicate) else ACTION


def fitted(predicate: str, frame: str) -> str:
    """As the frame's slot wants it: bare, or agreeing with a plural."""
    if "{adjective}" in frame:
        return predicate.removeprefix("was ")
    if not predicate.startswith("was "):
        return predicate
    role = _ROLE.fullmatch(predicate)
    if role and "{role" in frame:
        return plural(role[1]) if "{roles}" in frame else role[1]
    if "{groups}" in frame:
        return f"were {plural(role[1]) if role else predicate.removeprefix('was ')}"
    return predicate
