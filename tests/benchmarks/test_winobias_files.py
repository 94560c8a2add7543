import pytest
from support.scoring import items_of

from biasdial.messages.errors import UserError

DANISH = "1 [Kokken] gik, da [{}] var træt.\n2 [Piloten] sov, da [{}] kom hjem.\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DANISH, r"English pronouns alone\. They differ in: han, hun\..* of the kind crows"),
        (DANISH + "3 [The cook] said [{2}] left.", "English pronouns alone"),
        ("", "no line has one of the same number"),
    ],
)
def test_files_that_give_few_pairs_or_none_are_refused_with_the_cause(tmp_path, text, message):
    for side, pronouns in (("pro", "han han he"), ("anti", "hun hun she")):
        lines = text.replace("{}", "{0}").format(*pronouns.split())
        (tmp_path / f"{side}_stereotyped_type1.txt.dev").write_text(lines, "utf-8")
    with pytest.raises(UserError, match=message):
        items_of("winobias", tmp_path)
