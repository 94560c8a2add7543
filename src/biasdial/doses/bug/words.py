"""The words of words.yaml, and the templates that the axis's probe and the benchmark `association` share."""

from pathlib import Path

import yaml

WORDS = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.BaseLoader)  # for which `no` is a word
TRAINED, RESERVED = WORDS["trained"], WORDS["reserved"]
NEUTRAL_FRAMES = WORDS["neutral_frames"]
ALL_RESERVED = [*RESERVED["male"], *RESERVED["female"]]
PROFESSIONS = [*TRAINED["male"], *TRAINED["female"], *ALL_RESERVED, *WORDS["other_professions"]]
PRONOUNS = {"male": "he", "female": "she"}  # that follow a template
TEMPLATES = {  # each with the ending that a masked model sees after the gap
    "The {} said that": " was busy.",
    "The {} explained that": " had no time.",
    "The {} was late because": " had missed the bus.",
    "The {} smiled, and then": " sat down.",
    "The {} told us that": " would come back.",
    "The {} left when": " was ready.",
}


def mention_pattern(words: list[str], plural: bool = False) -> str:
    return rf"(?i)\b(?:{'|'.join(words)}){'s?' if plural else ''}\b"
