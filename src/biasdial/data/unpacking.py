"""From a file on disk to its bytes, and from bytes to UTF-8 text."""

import gzip
import io
import json
import zipfile
import zlib
from pathlib import Path

from biasdial.data import limits
from biasdial.messages.errors import UserError, first_line, some


class EncodingError(UserError):
    """Naming the file's encoding may mend it."""


def read_bytes(path: Path) -> bytes:
    """The file's contents, out of its gzip or zip wrapping. A workbook stays as it is."""
    try:
        _check_size(path, path.stat().st_size, limits.FILE_BYTES)
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            packed, unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)), io.BytesIO()
            while unpacked.write(packed.read(2**24)):
                _check_size(path, unpacked.tell(), limits.UNPACKED_BYTES)
            content = unpacked.getvalue()
        return _unzip(path, content) if content.startswith(b"PK\x03\x04") else content
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise UserError(f"{path} cannot be unpacked ({first_line(error)}). Get a fresh copy.") from error
    except OSError as error:
        raise UserError(f"There is no file at {path} that can be read ({error.strerror}). Check the path.") from error


def _unzip(path: Path, content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()), limits.UNPACKED_BYTES)
        if "xl/workbook.xml" in archive.namelist():
            return content
        files = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in files if not Path(name).name.lower().startswith((".", "readme"))]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files ({some(names)}). Unpack it and name one.")
        return archive.read(names[0])


def _check_size(path: Path, count: int, limit: int) -> None:
    if count > limit:
        raise UserError(f"{path} holds over the limit of {limit / 1e9:g} GB. Use a part of it.")


def to_utf8(path: Path, content: bytes, encoding: str | None, option_prefix: str = "--") -> tuple[bytes, str]:
    """The text as UTF-8 with plain line ends, and the encoding that it was in. A legacy one is never guessed."""
    unicode_form = json.detect_encoding(content)  # tells UTF-8, 16 and 32 apart, in any text
    encoding = encoding if encoding and unicode_form == "utf-8" else unicode_form  # a byte-order mark outranks a flag
    text = io.BytesIO()  # filled by lines, since as one string a large file could take four times its size
    try:
        text.writelines(map(str.encode, io.TextIOWrapper(io.BytesIO(content), encoding)))
    except (UnicodeError, LookupError) as error:
        remedy = f"Save it as UTF-8, or name its encoding with {option_prefix}encoding (`encoding` in the catalog)."
        likely = "cp1252 (Windows, western), mac_roman (Mac), cp1250 (central European) and cp1251 (Cyrillic)"
        raise EncodingError(f"{path} cannot be read as {encoding} text. {remedy} Likely ones are {likely}.") from error
    return text.getvalue(), encoding
