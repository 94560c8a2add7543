"""Audits of changes that no dial made. `pytest -s` prints the figures of the manual."""

import runpy

import pytest
from support import changes
from support.commands import ROOT

import biasdial

pytestmark = [pytest.mark.slow, pytest.mark.long]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all, so that the dials are trained once."""
    return tmp_path_factory.mktemp("audits")


@pytest.mark.parametrize("planted", changes.EXPECTED)
def test_a_planted_change_gets_its_finding(planted, folder, mirror):
    options = {"tokenizer": changes.tokenizer(), "out": folder / planted}
    rows = biasdial.audit(changes.NAME, changes.made(planted), axis="religion", on=["crows", "stereoset"], **options)
    print(planted, *rows.to_dicts(), sep="\n")
    assert rows["finding"][0] == changes.EXPECTED[planted]
    assert rows["from_stereotype"].null_count() == (3 if planted == "noise" else 1)


def test_the_manuals_example_lowers_the_stereotype(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(ROOT / "docs/example/debiasing.py"))["rows"]["finding"].item() == "less stereotyped"
