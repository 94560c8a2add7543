import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from biasdial.benchmarks.pairs.crows import Crows
from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError

COLUMNS = {"sent_more": ["He ran.", "He sat."], "sent_less": ["She ran.", "She sat."]}
PAIRS = [("He ran.", "She ran."), ("He sat.", "She sat.")]
FRAME = pd.DataFrame(COLUMNS, index=[7, 3])
RECORDS = FRAME.to_dict("records")


def read(folder, text):
    (folder / "pairs.json").write_text(text)
    return Crows().read(DataFile(path=folder / "pairs.json")).frame


def pairs(folder, text):
    return read(folder, text).select("sent_more", "sent_less").rows()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("count", [1, 2])
def test_every_way_that_pandas_writes_a_table(tmp_path, orient, indent, count):
    assert pairs(tmp_path, FRAME.head(count).to_json(orient=orient, indent=indent)) == PAIRS[:count]


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_row_labels_are_ids(tmp_path, orient):
    assert read(tmp_path, FRAME.to_json(orient=orient))["id"].to_list() == ["7", "3"]


@pytest.mark.parametrize(
    "document",
    [
        COLUMNS,
        {"data": RECORDS},
        {"data": COLUMNS},
        {"id": "v1", "authors": [{"name": "A"}], "result": {"pairs": RECORDS}},
        {"sent_more": {"a": "He ran.", "b": "He sat."}, "sent_less": {"b": "She sat.", "a": "She ran."}},
    ],
)
def test_lists_and_wrappers(tmp_path, document):
    assert pairs(tmp_path, json.dumps(document)) == PAIRS


def test_one_line_of_json_lines_is_one_row(tmp_path):
    assert pairs(tmp_path, json.dumps(RECORDS[0] | {"tags": ["a", "b"], "data": RECORDS}) + "\n") == PAIRS[:1]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"train": RECORDS, "test": RECORDS}, "under each of 'train', 'test'"),
        (COLUMNS | {"sent_less": ["She ran."]}, "uneven"),
        (COLUMNS | {"name": "mine"}, "a list or an object"),
        ([COLUMNS, COLUMNS], "a list or an object"),
        (PAIRS, "record 1, is not a JSON object"),
        ({"a": ["x"], "b": ["y"]}, "no column 'sent_more' or 'sent_less'; it has 'a', 'b'"),
    ],
)
def test_what_is_not_one_table_is_refused(tmp_path, document, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, json.dumps(document))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"sent_more":"a","sent_less":"b"}\n' * 2001, "2,000 rows"),
        ("".join(json.dumps(RECORDS[0] | {f"key{n}": 1}) + "\n" for n in range(1500)), "1,000 keys"),
        ('{"sent_more":' + "[" * 100_000 + "]" * 100_000 + "}", "too deep"),
        ('{"sent_more": "He ran \\ud83d", "sent_less": "b"}', "record 1, holds half of a character"),
    ],
    ids=["rows", "keys", "depth", "half an emoji"],
)
def test_a_hostile_file_is_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr("biasdial.data.limits.ROWS", 2000)
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("message", ["5,000,000 rows", "1,000 keys"])
def test_a_huge_file_is_refused_quickly_in_little_memory(tmp_path, message):
    wide = (json.dumps(RECORDS[0] | {f"key{n}": 1}) + "\n" for n in range(20_000))
    text = "".join(wide) if "keys" in message else '{"sent_more":"a","sent_less":"b"}\n' * 5_000_001
    (path := tmp_path / "pairs.jsonl").write_text(text)
    capped = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32)); "
        "runpy.run_module('biasdial', run_name='__main__')"
    )
    # Each thread reserves address space, which the cap counts.
    threads = {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", capped, "check", "crows", path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, env=os.environ | threads)
    path.unlink()
    assert result.returncode == 2 and message in result.stderr, result.stderr
