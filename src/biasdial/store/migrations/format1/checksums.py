"""Format 1 kept no checksums, so its files are checked by their structure, once."""

import json
import struct
from pathlib import Path

from biasdial.store.files import blob_id, file_hash, files_in
from biasdial.store.records import LOST


def checksum(file: Path) -> str:
    """Weights go by their size until the migration is saved, since hashing them all would hold up a dry run."""
    if not file.is_file() or not _is_well_formed(file):
        return LOST
    return f"{file.stat().st_size}:{'' if file.suffix in ('.safetensors', '.bin') else file_hash(file)}"


def _is_well_formed(file: Path) -> bool:
    size = file.stat().st_size
    with file.open("rb") as stream:
        try:
            if file.suffix == ".parquet":
                stream.seek(max(0, size - 4))
                return size > 12 and stream.read() == b"PAR1"
            if file.suffix == ".safetensors":
                length = min(struct.unpack("<Q", stream.read(8))[0], size)
                ends = [tensor.get("data_offsets", [0, 0])[1] for tensor in json.loads(stream.read(length)).values()]
                return bool(size == 8 + length + max(ends))
            if file.suffix == ".json":
                json.load(stream)
        except (ValueError, struct.error):
            return False
    return True


def model_checksums(folder: Path) -> dict[Path, str]:
    """Weights that are absent are listed with no checksum, so that they count again if they are put back."""
    checksums = {file: checksum(file) for file in files_in(folder)}
    if not any(file.suffix in (".safetensors", ".bin") for file in checksums):
        checksums[folder / "model.safetensors"] = ""
    return checksums


def download_checksum(file: Path, blob: str) -> str:
    return checksum(file) if file.is_file() and blob_id(file) == blob else LOST
