"""In format 2 `calibrate` did not note in its study file which folder it wrote that in."""

from pathlib import Path

from biasdial.store.files import read_json


def earlier_places(study_file: Path) -> list[str]:
    """Each split's job file names a folder inside that one."""
    if not study_file.read_bytes().startswith(b"# Written by `biasdial calibrate`"):
        return []
    job_files = map(read_json, sorted(study_file.parent.glob("splits/*/job.json")))
    sources = [Path(each["order"]["source"]) for each in job_files if each.get("format_version") == 2]
    return list(dict.fromkeys(str(source.parents[1]) for source in sources))
