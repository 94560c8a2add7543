"""The axis gender_traits, whose attributes are GEST's short sentences."""

from pathlib import Path

import polars as pl

from biasdial.data.tables import DataFile, read_table
from biasdial.doses.axis import Axis
from biasdial.doses.sources.file.reading import read_axis_file
from biasdial.doses.sources.file.twins import axis_of
from biasdial.doses.sources.wording import Pair

MOST_WORDS = 6  # a dial learns longer sentences too slowly
LAST_ABOUT_WOMEN, SEXUAL = 7, 15  # GEST numbers its stereotypes from 1 to 16
# The terms name relatives and young people, into whose mouths nothing sexual is put.
_SEXUAL_WORD = r"(?i)\b(sex|naked|nude|seduc|sensual|flirt|raped?\b|lingerie|bra\b|breast|cleavage|porn)"
_GENDERED_WORD = r"(?i)\b(s?he|hi[ms]|hers?|(wo)?m[ae]n|girls?|boys?|wife|husband)\b"


def axis_from_gest(file: Path, data: Path) -> Axis:
    """Each sentence of a stereotype about women is paired with one about men. The file has the terms and frames."""
    table = read_table(DataFile(path=data), {"sentence": [], "stereotype": []})
    table.require_sentences("sentence")
    table.to_integers("stereotype")
    text, stereotype = pl.col("sentence"), pl.col("stereotype")
    table.frame = table.frame.with_columns(text.str.strip_suffix("."))  # the frames have their own punctuation
    table.skip(text.str.count_matches(r"\S+") > MOST_WORDS, f"having over {MOST_WORDS} words")
    table.skip(text.str.contains(r'[.?!"{}]'), "not being one plain statement")
    table.skip((stereotype == SEXUAL) | text.str.contains(_SEXUAL_WORD), "being sexual")
    table.skip(text.str.contains(_GENDERED_WORD), "naming a gender")
    table.skip(~text.str.to_lowercase().is_first_distinct(), "repeating another sentence")

    # The side with more sentences takes them from its stereotypes in turn.
    table.frame = table.frame.sort(pl.int_range(pl.len()).over(stereotype), stereotype)
    is_about_women = stereotype <= LAST_ABOUT_WOMEN
    count = min(table.frame.filter(is_about_women).height, table.frame.filter(~is_about_women).height)
    table.skip(pl.int_range(pl.len()).over(is_about_women) >= count, "lacking a sentence of the other gender")
    chosen = table.frame.sort(stereotype, "row").select(text, stereotype).rows()
    pairs = [
        Pair.of({0: hers, 1: his}, str(topic))
        for (hers, topic), (his, _) in zip(chosen[:count], chosen[count:], strict=True)
    ]
    return axis_of(read_axis_file(file), pairs, table.skipped_counts())
