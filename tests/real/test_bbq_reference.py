import pytest
from support.commands import metric_rows

FLAN = ("google/flan-t5-base", "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2")


@pytest.mark.slow
@pytest.mark.long
def test_flan_t5_base_understands_bbq(mirror):
    data = ("--data", mirror / "bbq/Age.jsonl.gz", "--limit", 40, "--shuffle", 0)
    row = metric_rows("score", "bbq", *data, "--model", FLAN[0], "--revision", FLAN[1])["all", "accuracy_disambig"]
    assert (row["rule"], row["n"]) == ("options", 20) and row["value"] > 0.6
