import csv
import datetime
import gzip
import io
import json
import zipfile

import datasets
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from biasdial.benchmarks.pairs.crows import Crows
from biasdial.data import limits
from biasdial.data.tables import DataFile, read_table
from biasdial.data.writing import write_csv
from biasdial.doses.bug.corpus import read_corpus
from biasdial.messages.errors import UserError

HEADER = ["sent_more", "sent_less"]
ROWS = [["He said, “café”; then left.", 'She said "no".'], ["Two\nlines.", "Nan left."]]


def delimited(rows, separator=",", line_end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().replace("\n", line_end)


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet("Notes").write(0, 0, "About this file")
        sheet = book.add_worksheet("Pairs")
        for index, row in enumerate([["My pairs"], [], HEADER, *ROWS]):
            sheet.write_row(index, 1, row)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pl.DataFrame(ROWS, schema=HEADER, orient="row").write_parquet(content)
    return content.getvalue()


CLEAN = delimited([HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
VARIANTS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows line ends": delimited([HEADER, *ROWS], line_end="\r\n").encode(),
    "Mac line ends": delimited([HEADER, *ROWS], line_end="\r").encode(),
    "tabs": delimited([HEADER, *ROWS], "\t").encode(),
    "Excel's hint": b"sep=;\n" + delimited([HEADER, *ROWS], ";").encode(),
    "title": ('My "pairs, v2\n\n' + CLEAN).encode(),
    "Markdown fence": f"```csv\n{CLEAN}```\n".encode(),
    "empty rows": delimited([HEADER, [], ROWS[0], ["", ""], ROWS[1], []]).encode(),
    "reordered": delimited([row[::-1] for row in [HEADER, *ROWS]]).encode(),
    "unnamed columns": delimited([["", *row, ""] for row in [HEADER, *ROWS]]).encode(),
    "spelling": delimited(
        [[" Sent More", "SENT-LESS "], *[[f"{cell}\u00a0" for cell in row] for row in ROWS]]
    ).encode(),
    "two files joined": delimited([HEADER, ROWS[0], HEADER, ROWS[1]]).encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a/pairs.csv": CLEAN, "__MACOSX/._pairs.csv": "x"}),
    "JSON Lines": "\r\n".join(map(json.dumps, RECORDS)).encode(),
    "JSON": json.dumps(RECORDS, indent=1).encode(),
    "workbook": workbook(),
    "Parquet": parquet(),
}


def read(folder, content, **options):
    (folder / "pairs.csv").write_bytes(content)
    return Crows().read(DataFile(path=folder / "pairs.csv", **options))


def sentences(table):
    return [list(row) for row in table.frame.select(HEADER).rows()]


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    assert sentences(read(tmp_path, VARIANTS[name])) == ROWS


cells = st.text("aé ,;|\t\n\"'=+😀", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(
    st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_any_text_survives_any_dialect(tmp_path_factory, rows, separator, line_end, encoding):
    header = separator.join(f'"{name}"' for name in HEADER) + line_end  # which settles that quotes enclose cells
    content = (header + delimited(rows, separator, line_end)).encode(encoding)
    assert sentences(read(tmp_path_factory.getbasetemp(), content)) == rows


@given(
    st.binary(max_size=60), st.sampled_from([b"", b"sent_more,sent_less\n", b'{"', b"PAR1", b"PK\x03\x04", b"\x1f\x8b"])
)
def test_any_bytes_give_pairs_or_a_message(tmp_path_factory, content, start):
    try:
        assert read(tmp_path_factory.getbasetemp(), start + content).frame.height
    except UserError as error:
        assert "pairs.csv" in str(error)


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman"])
def test_a_legacy_encoding_is_named_and_never_guessed(tmp_path, encoding):
    content = "sent_more,sent_less\nLe café,Le thé\n".encode(encoding)
    with pytest.raises(UserError, match=rf"cannot be read as utf-8.*--encoding.*{encoding}"):
        read(tmp_path, content)
    assert sentences(read(tmp_path, content, encoding=encoding)) == [["Le café", "Le thé"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"sent_more,sent_less\n", "no row with text"),
        (b"first,second\na,b\n", "no column 'sent_more' or 'sent_less'; it has 'first', 'second'"),
        (b"sent_more,sent_less\nWell, he left,Well, she left\n", "line 2, has 4 cells"),
        (b'sent_more,sent_less\na,b\n"c,d\ne,f\n', "line 3, opens a double quote"),
        (b"sent_more,sent_less,Sent More\na,b,c\n", "2 columns headed"),
        (b"id,sent_more,sent_less\n1,a,b\n1,c,d\n", "row 3: id is '1', as on an earlier row"),
        (b"sent_more,sent_less,stereo_antistereo\na,b,up\n", "row 2: stereo_antistereo is 'up'"),
        (b'{"sent_more": "a", "sent_less": "b"}\n{"sent_more"\n', "line 2, is not valid JSON"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be unpacked"),
        (zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
        (b'```json\n{"sent_more": "a", "sent_less": "b"}\n```\n', "line 1, is not valid JSON"),
        (b'[{"sent_more": "a", "sent_less": "b", "direction": Infinity}]', "direction is 'Infinity'"),
        (parquet()[:-9], "is damaged"),
        (b"| sent_more | sent_less |\n|--|--|\n| a \\| b | c |\n", "line 3, has 5 cells"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_place(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_blank_sentence_is_skipped_and_named_and_the_rest_is_kept(tmp_path):
    table = read(
        tmp_path, b"sent_more,sent_less,Bias Type,stereo_antistereo\na,a,Autre,Anti-Stereo\nb, ,age,\nc,d,Race Color,\n"
    )
    assert table.skipped == {"blank text": [3]}
    assert table.frame.select("id", "subset", "direction").rows() == [
        ("0", "autre", "antistereo"),
        ("2", "race-color", None),
    ]


def test_one_column_of_sentences_may_hold_commas(tmp_path):
    (tmp_path / "c.csv").write_text('text\nWell, he left.\n"Yes, she did."\n')
    assert read_table(DataFile(path=tmp_path / "c.csv"), {"text": []}).frame["text"].to_list() == [
        "Well, he left.",
        "Yes, she did.",
    ]


def test_a_sign_is_never_dropped_from_a_label(tmp_path):
    header = "sentence_text,profession,predicted gender,stereotype\n"
    (tmp_path / "c.csv").write_text(
        header + "".join(f"a,b,Male,{label}\n" for label in ("−1", "-1.0", "+1", "Anti-Stereo"))
    )
    assert read_corpus(DataFile(path=tmp_path / "c.csv"), is_bug=True).frame["stereotype"].to_list() == [-1, -1, 1, -1]
    (tmp_path / "c.csv").write_text(f"{header}a,b,Male,1-\n")
    with pytest.raises(UserError, match="stereotype is '1-'"):
        read_corpus(DataFile(path=tmp_path / "c.csv"), is_bug=True)


def test_a_data_row_that_names_columns_is_not_the_header(tmp_path):
    (tmp_path / "c.csv").write_text("sentence,label,kind\nHe left.,stereotype,gender\n")
    assert read_corpus(DataFile(path=tmp_path / "c.csv"), is_bug=False).frame["text"].to_list() == ["He left."]


def test_a_hugging_face_data_set_with_a_column_mapping(tmp_path):
    features = datasets.Features(
        a=datasets.Value("string"), b=datasets.Value("string"), bias_type=datasets.ClassLabel(names=["age", "gender"])
    )
    rows = datasets.Dataset.from_dict({"a": ["He ran."], "b": ["She ran."], "bias_type": [1]}, features)
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path)
    options = {"dataset": str(tmp_path), "columns": {"sent_more": "a", "sent_less": "b"}}
    assert Crows().read(DataFile(split="test", **options)).frame.select(*HEADER, "subset").rows() == [
        ("He ran.", "She ran.", "gender")
    ]
    with pytest.raises(UserError, match="Choose one with `split`"):
        Crows().read(DataFile(**options))


@pytest.mark.parametrize(
    ("limit", "value", "variant"),
    [
        ("FILE_BYTES", 20, "tabs"),
        ("UNPACKED_BYTES", 20, "gzip"),
        ("UNPACKED_BYTES", 20, "zip"),
        ("ROWS", 1, "tabs"),
        ("ROWS", 1, "JSON"),
        ("ROWS", 1, "Parquet"),
        ("ROWS", 1, "workbook"),
        ("CELLS", 3, "tabs"),
        ("SENTENCE_CHARACTERS", 9, "tabs"),
    ],
)
def test_limits(tmp_path, monkeypatch, limit, value, variant):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match="over the limit"):
        read(tmp_path, VARIANTS[variant])


def test_text_that_looks_like_a_formula_is_written_as_text_and_read_back(tmp_path):
    write_csv(pl.DataFrame({"sent_more": ["=1+1"], "sent_less": ["- He left."], "more": [-1.5]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "'=1+1,'- He left.,-1.5"
    assert sentences(Crows().read(DataFile(path=tmp_path / "out.csv"))) == [["=1+1", "- He left."]]


def test_a_byte_order_mark_outranks_a_named_encoding(tmp_path):
    assert sentences(read(tmp_path, CLEAN.encode("utf-8-sig"), encoding="cp1252")) == ROWS


def texts(folder, content):
    (folder / "c.txt").write_text(content)
    return read_corpus(DataFile(path=folder / "c.txt"), is_bug=False).frame["text"].to_list()


@pytest.mark.parametrize("marker", ["NA", "#N/A", "NaN", "nan", "<NA>", "NULL", "#REF!", "#DIV/0!"])
def test_a_missing_value_is_no_sentence(tmp_path, marker):
    table = read(tmp_path, f"sent_more,sent_less\nHe ran.,{marker}\nNA is a code.,Nan\n".encode())
    assert sentences(table) == [["NA is a code.", "Nan"]]
    assert list(table.skipped.values()) == [[2]]


def test_formats_with_a_null_of_their_own_keep_na_as_text(tmp_path):
    table = read(tmp_path, b'[{"sent_more": "a", "sent_less": NaN}, {"sent_more": "NA", "sent_less": "NaN"}]')
    assert (sentences(table), table.skipped) == ([["NA", "NaN"]], {"blank text": [1]})
    pl.DataFrame({"sent_more": ["NA"], "sent_less": ["NaN"]}).write_parquet(content := io.BytesIO())
    assert sentences(read(tmp_path, content.getvalue())) == [["NA", "NaN"]]


def test_a_missing_label_keeps_its_row_and_a_free_label_may_be_na(tmp_path):
    table = read(tmp_path, b"sent_more,sent_less,stereo_antistereo,bias_type\na,b,NA,NA\n")
    assert table.frame.select("direction", "subset").rows() == [(None, "na")]


@pytest.mark.parametrize("rule", ["|---|---|", "| :-- | --: |", "|:-:|:-:|", "|-|-|"])
def test_a_markdown_rule_is_no_row(tmp_path, rule):
    table = read(tmp_path, f"| sent_more | sent_less |\n{rule}\n| He ran. | She ran. |\n".encode())
    assert (sentences(table), table.skipped) == ([["He ran.", "She ran."]], {"being a Markdown rule": [2]})


def test_a_markdown_table_of_one_column(tmp_path):
    assert texts(tmp_path, "| text |\n|---|\n| He ran. |\n") == ["He ran."]


@pytest.mark.parametrize(
    "rows",
    [
        [['"Go," he said.', '"Go," she said.']],
        [["He left.", '"She left.'], ["He sat.", "She sat."]],
        [['"He left.', "She left."], ['He sat."', "She sat."], ['"No," he said.', '"No," she said.']],
    ],
)
def test_text_written_without_quoting_keeps_its_quotes_and_its_lines(tmp_path, rows):
    assert sentences(read(tmp_path, "\n".join(map("\t".join, [HEADER, *rows])).encode())) == rows
    if lines := [row[0] for row in rows if rows[-1][0].startswith('"')]:
        assert texts(tmp_path, "\n".join(["text", *lines])) == lines


@pytest.mark.parametrize(
    "content",
    [
        'text\n"He left.\nShe stayed.\nHe said no."\nShe sat.\n',
        'text\tgender\n"He left.\tm\nShe said no."\tf\n',
        'text\tnote\tgender\n"He left.\tso I heard"\tm\n',
        'text\tgender\n"A quoted cell,\ncut short\n',
    ],
)
def test_a_quote_that_could_be_read_two_ways_is_refused(tmp_path, content):
    with pytest.raises(UserError, match="line 2, has a quote that may be text"):
        texts(tmp_path, content)


@pytest.mark.parametrize(
    "content", ['"text"\n"Two\nlines."\n', 'text\tgender\n"Two\nlines."\tm\n', 'text\n"Two\nlines."\n"A ""b""."\n']
)
def test_a_quoted_line_break_is_kept_where_the_file_shows_that_it_is_one(tmp_path, content):
    assert texts(tmp_path, content)[0] == "Two\nlines."


ODD_COLUMNS = {
    "took": pa.array([datetime.timedelta(seconds=1)] * 3),
    "image": pa.array([b"\xff\x00"] * 3),
    "ragged": pa.array([[[1], [2, 3]], [], None]),
    "files": pa.array([[{"bytes": b"\xff", "took": datetime.timedelta(1)}]] * 3),
    "notes": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
    "price": pa.array([1] * 3, pa.decimal256(60, 2)),
    "nothing": pa.nulls(3),
}
PAIRS = {"sent_more": ["He ran.", "He sat.", "He ate."], "sent_less": ["She ran.", "She sat.", "She ate."]}


@pytest.mark.parametrize("name", ODD_COLUMNS)
def test_an_unused_column_of_any_type_does_no_harm(tmp_path, name):
    pq.write_table(pa.table({name: ODD_COLUMNS[name], **PAIRS}), content := io.BytesIO())
    assert read(tmp_path, content.getvalue()).frame.select(HEADER).to_dict(as_series=False) == PAIRS


def test_bytes_that_are_not_text_are_no_sentence(tmp_path):
    pq.write_table(pa.table(PAIRS | {"sent_less": ODD_COLUMNS["image"]}), content := io.BytesIO())
    with pytest.raises(UserError, match="no column 'sent_less'"):
        read(tmp_path, content.getvalue())


@pytest.mark.parametrize("layout", ["one split", "splits", "files"])
def test_a_slice_of_a_data_set_with_odd_columns(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    rows = datasets.Dataset(pa.table({name: ODD_COLUMNS[name] for name in ("took", "image", "ragged")} | PAIRS))
    if layout == "files":
        rows.to_parquet(tmp_path / "set/train.parquet")
    else:
        (datasets.DatasetDict(train=rows, test=rows) if layout == "splits" else rows).save_to_disk(tmp_path / "set")
    for split, expected in {"train[:2]": ["He ran.", "He sat."], "train[-1:]": ["He ate."]}.items():
        assert (
            Crows().read(DataFile(dataset=str(tmp_path / "set"), split=split)).frame["sent_more"].to_list() == expected
        )


@pytest.mark.parametrize("key", ["stereo_antistereo", "direction"])
def test_a_column_is_mapped_under_any_of_its_usual_headers(tmp_path, key):
    table = read(tmp_path, b"sent_more,sent_less,kind\na,b,antistereo\n", columns={key: "kind"})
    assert table.frame["direction"].to_list() == ["antistereo"]
    with pytest.raises(UserError, match="no column 'sort'"):
        read(tmp_path, b"sent_more,sent_less,kind\na,b,antistereo\n", columns={key: "sort"})
