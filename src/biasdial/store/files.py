"""Writing, locking and hashing files, so that an interruption never leaves a half-written output."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from biasdial.messages.errors import says_disk_is_full

Json = dict[str, Any]

FORMAT_VERSION = 3  # of everything that biasdial stores
RESUME_FILE = "resume.pt"  # in an unfinished run's folder
LARGE_FILE_BYTES = 50_000_000


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def files_in(path: Path) -> list[Path]:
    """The file itself, or every file under the folder."""
    return [file for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()]


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{path.name}")
    remove(partial)
    try:
        yield partial
        for file in files_in(partial):
            with file.open("rb") as written:
                os.fsync(written.fileno())  # or a power cut could keep the name and lose the bytes
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    finally:
        remove(partial)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Json) -> None:
    stamped = {"format_version": FORMAT_VERSION, **content}
    write_bytes(path, json.dumps(stamped, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Json:
    """Empty if the file is missing or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def locked(path: Path) -> FileLock:
    """A lock that dies with its process."""
    return FileLock(path, fallback_to_soft=False, preserve_lock_file=True, thread_local=False)


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in files_in(path))


def is_full(folder: Path) -> bool:
    """Found by writing, since the free space that a disk reports knows nothing of quotas."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(os.urandom(1_000_000))
            os.fsync(trial.fileno())
    except OSError as error:
        return says_disk_is_full(error)
    return False


def user_cache() -> Path:
    """Where downloads made outside a study and the hashes of large files are kept."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "biasdial"
    return Path(os.environ.get("BIASDIAL_CACHE") or default)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def blob_id(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size)).hexdigest()


@cache
def _sha256(path: Path, _identity: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_hash(path: Path, remember: bool = False) -> str:
    """Jobs `remember` a large file's hash until the file is next written. Planning only looks it up."""
    stat = path.stat()
    identity = digest([str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
    note, is_large = user_cache() / "hashes" / identity, stat.st_size >= LARGE_FILE_BYTES
    if is_large and note.exists() and len(known := note.read_text()) == 64:
        return known
    found = (_sha256 if is_large else _sha256.__wrapped__)(path, identity)
    if is_large and remember:
        with contextlib.suppress(OSError):  # a read-only home only costs time
            write_bytes(note, found.encode())
    return found
