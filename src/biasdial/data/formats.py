"""From a table of any format to cells of text, with its header found."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import fastexcel
import polars as pl
import pyarrow.parquet

from biasdial.data import limits
from biasdial.data.unpacking import read_bytes, to_utf8
from biasdial.messages.errors import UserError, first_line, some
from biasdial.store.files import Json

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
LINES_ABOVE_HEADER = 50
_QUOTING = 'put its whole cell in quotes, and write a quote inside it as ""'
_JSON = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))  # NaN is a missing value

Rank = Callable[[Collection[str]], tuple[int, ...]]  # how like the header a row is; first, minus the columns it lacks


class RawTable(NamedTuple):
    header: list[str]
    cells: pl.DataFrame  # a text column "0", "1", ... for each header cell, and the file's own "row" number
    how: Json


def read_raw(path: Path, encoding: str | None, option_prefix: str, rank: Rank) -> RawTable:
    content = read_bytes(path)
    try:
        if content.startswith(b"PAR1"):
            file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
            _check_shape(path, file.metadata.num_rows, len(file.schema_arrow))
            return _arrow(path, file.read(), {"format": "Parquet"})
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(path, fastexcel.read_excel(content), rank)
    except (pyarrow.ArrowException, OSError, fastexcel.FastExcelError) as error:
        raise UserError(f"{path} is damaged ({first_line(error)}). Save it again, or as CSV.") from error
    content, encoding = to_utf8(path, content, encoding, option_prefix)
    if not content or content.isspace():
        raise UserError(f"{path} is empty. Give a file with a header and at least one row.")
    read = _json if re.match(rb'\s*((```|//).*\s+)?(\{\s*"|\[\s*[\[{"])', content) else _delimited
    callers_limit = csv.field_size_limit(limits.UNPACKED_BYTES)  # which holds for the whole process
    try:
        header, cells, how = read(path, content, rank)
    finally:
        csv.field_size_limit(callers_limit)
    return RawTable(header, cells, how | {"encoding": encoding})


def _check_shape(origin: object, rows: int, columns: int) -> None:
    if rows > limits.ROWS or rows * columns > limits.CELLS:
        raise UserError(f"{origin} is over the limit of {limits.ROWS:,} rows or {limits.CELLS:,} cells. Use a part.")


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, default=str)


def _cells(path: Path, header: Collection[str], rows: Iterator[Sequence[Any]]) -> pl.DataFrame:
    """From rows that begin with their number and may be short. The header may grow as they are read."""
    parts: list[pl.DataFrame] = []
    while batch := list(islice(rows, 50_000)):  # as Python's strings take far more memory
        _check_shape(path, sum(map(len, parts)) + len(batch), len(header))
        numbers, *columns = zip_longest(*batch)
        texts = [pl.Series(str(index), column, pl.String) for index, column in enumerate(columns)]
        parts.append(pl.DataFrame([pl.Series("row", numbers, pl.UInt32), *texts]))
    schema = {"row": pl.UInt32, **{str(index): pl.String for index in range(len(header))}}
    return pl.concat([pl.DataFrame(schema=schema), *parts], how="diagonal")


def _delimited(path: Path, content: bytes, rank: Rank) -> RawTable:
    top = [line.decode()[:100_000] for line in islice(io.BytesIO(content), LINES_ABOVE_HEADER)]
    # Line by line, so that a stray quote in a title cannot swallow the header.
    candidates = [
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), index, separator)
        for index, line in enumerate(top)
        for separator in SEPARATORS
    ]
    header, index, separator = max(candidates, key=lambda c: (rank(c[0]), -c[1], len(c[0])))
    how = {"format": "delimited text", "separator": SEPARATORS[separator], "header_row": index + 1}
    if not rank(header)[1]:  # the caller names what the first line lacks
        header = max((row for row, index, _ in candidates if index == 0), key=len)
    width = len(header) - (separator == "|" and not header[-1].strip())  # Markdown has no cell after its last bar
    # Tab-separated text and lists of sentences are often written with no quoting: a quote is then only a character.
    maybe_unquoted = separator == "\t" and b'""' not in content and '"' not in top[index]

    def rows(quoting: Any) -> Iterator[tuple[Any, ...]]:
        lines = map(bytes.decode, islice(io.BytesIO(content), index + 1, None))
        reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
        number, doubtful = index + 2, None
        try:
            for cells in reader:
                if "".join(cells[width:]).strip():
                    raise UserError(
                        f"{path}, line {number}, has {len(cells)} cells under a header of {width}. "
                        f"Put double quotes round any text that holds a {SEPARATORS[separator]}."
                    )
                if maybe_unquoted and _is_doubtful(cells, width):
                    doubtful = doubtful or number
                yield number, *cells[:width]
                number = index + 2 + reader.line_num
        except csv.Error as error:
            raise csv.Error(number) from error
        if doubtful:  # only now, as a later line may show that the file has no quoting
            remedy = f"If it joins them, quote the header too. If it is text, {_QUOTING}"
            raise UserError(f"{path}, line {doubtful}, has a quote that may be text or join lines or cells. {remedy}.")

    try:
        return RawTable(header, _cells(path, header, iter([]) if rank(header)[0] else rows(csv.QUOTE_MINIMAL)), how)
    except csv.Error as error:
        if maybe_unquoted:
            return RawTable(header, _cells(path, header, rows(csv.QUOTE_NONE)), how | {"quotes": "read as text"})
        raise UserError(f"{path}, line {error}, opens a double quote that does not end its cell: {_QUOTING}.") from None


def _is_doubtful(cells: list[str], width: int) -> bool:
    """Whether a row would make as much sense with its quotes read the other way."""
    if "\n" in (text := "\t".join(cells)):
        return width == 1 or all("\t" in line for line in text.split("\n") if line)
    return len(cells) < width and any("\t" in cell or re.fullmatch('"[^"]*', cell) for cell in cells)


def _json(path: Path, content: bytes, rank: Rank) -> RawTable:
    _check_shape(path, content.count(b"\n{") + content.startswith(b"{"), 1)  # far quicker than parsing up to the limit
    is_lines = re.match(rb"\s*\{.*\}\s*\n[\s\xef\xbb\xbf]*\{", content)
    header: dict[str, None] = {}

    def rows(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[Any, ...]]:
        for number, record in records:
            if not isinstance(record, dict):
                raise UserError(f"{path}, record {number}, is not a JSON object. Give one object a row.")
            header.update(dict.fromkeys(record))
            if len(header) > limits.JSON_KEYS:
                raise UserError(f"{path} is over the limit of {limits.JSON_KEYS:,} keys. Give all rows the same keys.")
            cells = [_text(record.get(key)) for key in header]
            if re.search("[\ud800-\udfff]", "".join(filter(None, [*record, *cells]))):
                raise UserError(f"{path}, record {number}, holds half of a character, such as a cut emoji. Remove it.")
            yield number, *cells

    try:
        if is_lines:
            lines = enumerate((line.decode().strip("\ufeff \t\n") for line in io.BytesIO(content)), 1)
            cells = _cells(path, header, rows((number, _parse(path, line, number)) for number, line in lines if line))
        else:
            cells = _cells(path, header, rows(enumerate(_records(path, _parse(path, content.decode(), 1), rank), 1)))
    except (RecursionError, MemoryError, ValueError, TypeError) as error:
        raise UserError(f"{path} is too deep, too large or too uneven for a table. Give one object a line.") from error
    return RawTable(list(header), cells, {"format": "JSON Lines" if is_lines else "JSON"})


def _parse(path: Path, text: str, first: int) -> Any:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {first + error.lineno - 1}, is not valid JSON ({error.msg}). Mend it.") from None


def _records(path: Path, table: Any, rank: Rank) -> list[Any]:
    """The rows of a JSON document. Their labels become a column with no header, as in the CSV that pandas writes."""
    match table:
        case list():
            return table
        case {"columns": list(names), "data": [list(), *_] as rows} if len(set(names)) == len(names):
            labelled = zip(table.get("index", range(len(rows))), rows, strict=True)
            return [{"": label, **dict(zip(map(str, names), row, strict=True))} for label, row in labelled]
    parts = {key: part for key, part in table.items() if isinstance(part, list | dict)}
    if not rank(table)[0]:  # the keys name the columns
        if len(parts) < len(table):
            return [table]
        columns = {name: dict(enumerate(part)) if isinstance(part, list) else part for name, part in parts.items()}
        (_,) = {frozenset(column) for column in columns.values()}  # every column must have the same rows
        return [{"": row} | {name: columns[name][row] for name in table} for row in next(iter(columns.values()))]
    inner = {key: _records(path, part, rank) for key, part in parts.items()}
    found = [key for key, rows in inner.items() if any(isinstance(row, dict) and not rank(row)[0] for row in rows)]
    if found and all(inner[key] == [table[key]] for key in found):  # the keys label the rows
        return [{"": label, **row} for label, row in table.items()]
    if len(found) > 1:
        raise UserError(f"{path} holds a table under each of {some(map(repr, found))}. Save one by itself.")
    return inner[found[0]] if found else [table]


def _arrow(origin: object, table: Any, how: Json) -> RawTable:
    _check_shape(origin, *table.shape)
    header, texts = [], dict[str, pl.Series]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            values = pl.Series(map(_text, column.to_pylist()) if column.type.num_fields else column)
            texts[str(len(texts))] = (values.fill_nan(None) if values.dtype.is_float() else values).cast(pl.String)
            header.append(name)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):  # such as an image or a duration
            how.setdefault("columns_without_text", []).append(name)
    return RawTable(header, pl.DataFrame(texts).with_row_index("row", 1), how)


def _workbook(path: Path, book: fastexcel.ExcelReader, rank: Rank) -> RawTable:
    sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
    cells = {sheet.name: _arrow(path, sheet.to_arrow(), {}).cells for sheet in sheets}
    candidates = [(row, n, name) for name in cells for n, *row in cells[name][:LINES_ABOVE_HEADER].fill_null("").rows()]
    header, number, name = max(candidates, key=lambda candidate: rank(candidate[0]), default=([], 0, sheets[0].name))
    for row, _, other in candidates:
        if other != name and rank(row)[:2] == (0, rank(header)[1]):
            raise UserError(f"{path} has the table on both {name!r} and {other!r}. Save one sheet by itself.")
    return RawTable(header, cells[name][number:], {"format": "workbook", "sheet": name, "header_row": number})


@contextmanager
def quiet_datasets() -> Iterator[None]:
    """Without that library's progress bars, whose switch holds for the whole process."""
    import datasets

    was_quiet = datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if not was_quiet:
            datasets.enable_progress_bars()


@quiet_datasets()
def read_dataset(name: str, config: str | None, split: str | None, revision: str | None) -> RawTable:
    import datasets

    is_saved = any(Path(name, file).exists() for file in ("state.json", "dataset_dict.json"))
    try:
        splits = datasets.load_from_disk(name) if is_saved else datasets.load_dataset(name, config, revision=revision)
    except Exception as error:  # the hub, the builders and Arrow share no base class
        remedy = "Check its name and the network, or give a local file as `path`."
        raise UserError(f"Cannot load the data set {name}: {first_line(error)} {remedy}") from error
    if isinstance(splits, datasets.Dataset):  # saved by itself, so it answers to any name
        splits = {(split or "train").partition("[")[0]: splits}
    try:
        (chosen,) = [split] if split else splits  # only a lone split needs no name
        spans = datasets.ReadInstruction.from_spec(chosen).to_absolute({key: len(splits[key]) for key in splits})
    except ValueError as error:
        raise UserError(f"The data set {name} has the splits {', '.join(splits)}. Choose one with `split`.") from error
    rows = datasets.concatenate_datasets([splits[s.splitname].select(range(s.from_, s.to)) for s in spans])
    header, cells, how = _arrow(name, rows.with_format("arrow")[:], {"format": "Hugging Face data set"})
    for index, feature in enumerate(map(rows.features.get, header)):
        if isinstance(feature, datasets.ClassLabel):  # stored as numbers, but meant as names
            names = {str(number): label for number, label in enumerate(feature.names)}
            cells = cells.with_columns(pl.col(str(index)).replace_strict(names, default=None))
    return RawTable(header, cells, how)
