"""Time whole studies, from the command to the report, against releases: `python perf/studies.py [tiny] [religion]`."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl
import psutil
import torch
import yaml
from meter import matmul_rate
from settings import REHEARSAL

from biasdial.models.devices import describe

ROOT = Path(__file__).resolve().parents[1]
TINY = {
    "corpus": "sample",
    "models": ["tiny"],
    "seeds": [0, 34],  # of the four experiments
    "benchmarks": ["sample_pairs", "association"],
    "splits": {"heldout_share": 0.1, "heldout_sentences": 16},
    "training": {"epochs": 1, "max_sentences": 64, "early_checkpoints": []},
}
CALIBRATE = "calibrate crows stereoset --axis religion --model distilbert/distilgpt2 --device cpu --out out".split()
if REHEARSAL:
    CALIBRATE += ["--model=tiny", "--subsets=religion", "--limit=9", "--seeds=1", "--config", "dosing={sentences: 16}"]
SECONDS_BETWEEN_LOOKS = 0.5


class Side(NamedTuple):
    seconds: float
    peak: int  # of all its processes together, with memory that they share counted once


def timed(folder: Path, *arguments: str | Path, **variables: str) -> Side:
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(SECONDS_BETWEEN_LOOKS)
        if process.wait():
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    return Side(time.perf_counter() - started, peak)


def both_sides(folder: Path, release: str, *words: str | Path) -> tuple[Side, Side, float]:
    """This checkout, the release, and the largest gap between the scores of the arms that they make alike."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", release])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "src"], check=True)
    sides, tables = [], []
    for place, source in ((folder / "ours", ROOT), (folder / "peer", folder)):
        place.mkdir()
        (place / "study.yaml").write_text(yaml.safe_dump(TINY | {"results": "out", "device": "cpu"}))
        sides.append(timed(place, "-m", "biasdial", *words, PYTHONPATH=str(source / "src")))
        tables.append(pl.read_csv(place / "out/scores.csv", infer_schema_length=None))
    ours, theirs = tables
    if words[0] == "calibrate":  # the doses and the probe differ by design
        theirs = theirs.filter(pl.col("benchmark") != "probe", experiment="baseline", subset="religion")
    keys = ["experiment", "seed", "step", "benchmark", "rule", "subset", "metric"]
    both = theirs.join(ours, on=keys, how="left", nulls_equal=True).drop_nulls("value")
    return sides[0], sides[1], (both["value"] - both["value_right"]).abs().fill_null(float("inf")).max()


def row(folder: Path, work: str, release: str, target: float, words: list[str]) -> str:
    ours, peer, gap = both_sides(folder, release, *words)
    seconds, peaks = f"{ours.seconds:.0f} / {peer.seconds:.0f}", f"{ours.peak / 2**30:.2f} / {peer.peak / 2**30:.2f}"
    return (
        f"| {work} | {release} | {seconds} | **{peer.seconds / ours.seconds:.1f}×** | {target}× | {peaks} | {gap:.0e} |"
    )


def main(names: list[str]) -> None:
    rows = {
        "tiny": ("8 short runs of `tiny`", "915a415", 2, ["run", "study.yaml"]),
        "religion": ("The README's calibration", "266f2c6", 3, CALIBRATE),
    }
    if unknown := set(names) - set(rows):
        sys.exit(f"There is no row {min(unknown)}. Choose from: {', '.join(rows)}.")
    print(f"{describe(torch.device('cpu'))}, float32, {matmul_rate() / 1e9:.0f} GFLOP/s on a large matrix product\n")
    print(f"| Work | Peer | Seconds | Ratio | Target | Peak GiB | Largest score gap |\n{'|---' * 7}|")
    for name in names or rows:
        with tempfile.TemporaryDirectory() as folder:
            print(row(Path(folder), *rows[name]), flush=True)
    print("\nA pair of figures is biasdial's, then the peer's.")


if __name__ == "__main__":
    main(sys.argv[1:])
