"""Fetch one public data set."""

from pathlib import Path

from biasdial.data.download import fetch, in_mirror
from biasdial.data.sources import SOURCES
from biasdial.messages.errors import UserError
from biasdial.stages.job import Work
from biasdial.store.files import Json
from biasdial.store.migrations.opening import open_study
from biasdial.study import specs
from biasdial.study.loading import PRESETS, load_study


def download(spec: specs.Download, job: Work) -> Json:
    source = SOURCES[spec.source]
    try:
        blobs = fetch(spec.source, job.folder, spec.mirror, job.folder.parent / "archives")
    except UserError as error:
        presets = [name for name in PRESETS if _runs_offline(name, spec.mirror)]
        raise UserError(f"{error} Presets that can run without it: {', '.join(presets)}.") from error
    result = {"repository": source.repository, "commit": source.commit, "pins": source.pins, "files": blobs}
    return result | {"written": [job.folder / name for name in blobs]}


def _runs_offline(preset: str, mirror: Path | None) -> bool:
    sources = [SOURCES[name] for name in open_study(load_study([PRESETS[preset]])).downloads]
    return all(in_mirror(mirror, source, file) for source in sources for file in source.file_names)
