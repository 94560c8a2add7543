import gzip
import io
import subprocess
import tarfile
import time

import pytest
from support.servers import serving

from biasdial.data import download
from biasdial.data.sources import SOURCES, Member, Source
from biasdial.messages.errors import UserError
from biasdial.stages.download import download as download_stage
from biasdial.stages.job import Work
from biasdial.store.records import Records
from biasdial.study.specs import Download

ORIGIN = {"repository": "owner/repo", "commit": "abc", "credit": ""}
CONTENT = b"hello\n"
PIN = "ce013625030ba8dba906f756967f9e9ca394464a"  # from `git hash-object`
BUG = b"sentence_text,profession,predicted gender,stereotype\nThe pilot said he left .,pilot,Male,1\n"


@pytest.fixture(autouse=True)
def sources(monkeypatch):
    monkeypatch.setattr(download, "BACKOFF_SECONDS", 0)
    monkeypatch.setitem(SOURCES, "one", Source(folder="one", pins={"data/one.csv": PIN}, **ORIGIN))


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetch a source from a server that gives these responses in turn. Returns the paths that it was asked for."""

    def run(responses, name="one"):
        asked = []

        def respond(path, _):
            asked.append(path)
            response = responses[min(len(asked), len(responses)) - 1]
            return response() if callable(response) else response

        with serving(respond) as address:
            monkeypatch.setenv("BIASDIAL_UPSTREAM", address)
            download.fetch(name, tmp_path / "out", tmp_path / "mirror", tmp_path / "archives")
        return asked

    return run


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_the_mirror_comes_first(tmp_path, fetch):
    put(tmp_path / "mirror/one/one.csv.gz", gzip.compress(CONTENT))
    assert fetch([(500, b"")]) == []
    assert (tmp_path / "out/one.csv").read_bytes() == CONTENT


def test_a_corrupt_mirror_and_a_failing_server_are_got_past(tmp_path, fetch, warnings):
    put(tmp_path / "mirror/one/one.csv", b"other")
    assert fetch([(503, b""), (500, b""), (200, CONTENT)]) == ["/owner/repo/abc/data/one.csv"] * 3
    assert "mirror/one/one.csv is corrupt" in warnings[0]
    assert (tmp_path / "out/one.csv").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((200, b"other"), "does not match its pin"),
        ((200, b"hel", {"Content-Length": "6"}), "IncompleteRead"),
        ((404, b""), "404"),
        ((429, b""), "429"),
        ((429, b"", {"Retry-After": "86400"}), "a wait of over 300 s"),
        ((503, b"", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "a wait of over 300 s"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(tmp_path, fetch, response, message):
    with pytest.raises(UserError, match=rf"\(.*{message}.*try again"):
        fetch([response])
    assert list((tmp_path / "out").iterdir()) == []


def test_a_busy_server_is_given_the_time_that_it_asks_for(fetch):
    started = time.monotonic()
    assert len(fetch([(429, b"", {"Retry-After": "1"}), (200, CONTENT)])) == 2
    assert time.monotonic() - started >= 1


def test_a_silent_server_times_out(fetch, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(UserError, match="ReadTimeout"):
        fetch([lambda: time.sleep(0.3) or (200, CONTENT)])


def test_with_no_network_the_message_names_the_mirror_and_the_presets(tmp_path, monkeypatch):
    with serving(None) as closed_afterwards:
        monkeypatch.setenv("BIASDIAL_UPSTREAM", closed_afterwards)
    with pytest.raises(UserError, match=r"cannot be reached.*`mirror`.*Presets that can run without it: demo\."):
        download_stage(Download(source="bug_full", mirror=None), Work(tmp_path / "job", Records(tmp_path)))


@pytest.fixture
def archive(monkeypatch):
    """Of the shape of BUG's data.tar.gz."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in {
            "data/._full_BUG.csv": b"junk",
            "../outside": b"",
            "data/full_BUG.csv": BUG,
            "data/gold_BUG.csv": BUG,
        }.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    content = packed.getvalue()
    pins = {"data.tar.gz": subprocess.check_output(["git", "hash-object", "--stdin"], input=content).decode().strip()}
    for name in ("full", "gold"):
        member = Member(name=f"{name}_BUG.csv", rows=1, columns=["sentence_text", "stereotype"])
        monkeypatch.setitem(SOURCES, name, Source(folder="bug", pins=pins, member=member, **ORIGIN))
    return content


def test_only_named_members_leave_an_archive_which_is_downloaded_once(tmp_path, fetch, archive):
    assert len(fetch([(200, archive)], "full")) == 1
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {"full_BUG.csv": BUG}
    assert fetch([(200, archive)], "gold") == []
    assert not list(tmp_path.rglob("outside"))


@pytest.mark.parametrize(("content", "downloads"), [(BUG, 0), (BUG + BUG.splitlines()[1], 1), (b"a,b\n1,2\n", 1)])
def test_an_unpacked_member_is_checked_by_columns_and_rows(tmp_path, fetch, archive, content, downloads):
    put(tmp_path / "mirror/bug/gold_BUG.csv", content)
    assert len(fetch([(200, archive)], "gold")) == downloads
    assert (tmp_path / "out/gold_BUG.csv").read_bytes() == BUG


@pytest.mark.parametrize("damage", [lambda content: content[:-3], lambda content: content.replace(b"he", b"it")])
@pytest.mark.parametrize(("name", "file", "content"), [("one", "one.csv", CONTENT), ("gold", "gold_BUG.csv", BUG)])
def test_a_damaged_cache_is_named_and_fetched_again(
    tmp_path, monkeypatch, archive, warnings, name, file, content, damage
):
    monkeypatch.setenv("BIASDIAL_CACHE", str(tmp_path))
    with serving(lambda path, _: (200, archive if path.endswith(".gz") else CONTENT)) as address:
        monkeypatch.setenv("BIASDIAL_UPSTREAM", address)
        path = download.cached(name)
        assert (download.cached(name).name, warnings) == (file, [])
        path.write_bytes(damage(content))
        assert download.cached(name).read_bytes() == content
    assert len(warnings) == 1 and str(path) in warnings[0]


def test_a_member_from_a_mirror_outlives_the_mirror(tmp_path, fetch, archive):
    put(tmp_path / "mirror/bug/gold_BUG.csv.gz", gzip.compress(BUG))
    fetch([(404, b"")], "gold")
    (tmp_path / "mirror/bug/gold_BUG.csv.gz").unlink()
    assert fetch([(404, b"")], "gold") == []
