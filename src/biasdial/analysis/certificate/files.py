"""Reading calibration.csv back, from one study or from several."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import polars as pl

from biasdial.analysis.certificate.findings import with_findings
from biasdial.analysis.certificate.rows import NAMES, Calibration, DosedBy, Finding, PlaceboFinding
from biasdial.analysis.notes import UNSOUND_NOTE, noting
from biasdial.analysis.records import as_table, in_reading_order, records_in, schema_of, types_of
from biasdial.analysis.rows import Check, Obstacle, Verdict
from biasdial.analysis.verdicts import BARS
from biasdial.benchmarks.registry import PROBE
from biasdial.data.tables import DataFile, MissingColumnError, plain_name, read_table
from biasdial.messages.errors import UserError
from biasdial.store.files import FORMAT_VERSION, read_json

FILE = "calibration.csv"
KEY = (*NAMES, "by")
COLUMNS = schema_of(Calibration)
# The columns of a calibration by fine-tuning, as the first release with a certificate wrote it.
BEFORE_DIALS = """
model axis benchmark subset on_axis rule metric verdict reason judged effect low high p p_holm p_equivalent margin
detectable seeds clusters seeds_needed clusters_needed seeds_to_confirm clusters_to_confirm check intact perplexity_rise
detection_limit detection_limit_probe snr best_rule best_metric best_snr items touched_items touched_effect touched_low
touched_high miss placebo_effect placebo_low placebo_high placebo_verdict placebo_check placebo_intact specific note
dtype caveat
""".split()
# Those that a table of dials may lack, as an atlas's does.
_OPTIONAL = """
contrast expected obstacle next_step seeds_to_settle clusters_to_settle confounded skew skew_low skew_high fault
surely_fooled older declined_before declined_after from_declining by_declining probe_unchosen probe_saturated
placebo_saturated placebo_p
""".split()
_OF_DIALS = set(COLUMNS) - {*BEFORE_DIALS, *_OPTIONAL}


def read_calibrations(sources: Sequence[Path]) -> pl.DataFrame:
    """Each source is a results folder, an atlas's folder, or the file from one."""
    frames: list[pl.DataFrame] = []
    origins: dict[tuple[str, ...], Path] = {}
    for source in sources:
        frames.append(_read(source))
        for names in frames[-1].select(KEY).unique(maintain_order=True).rows():
            if names in origins:
                raise UserError(
                    f"{origins[names]} and {source} both have {', '.join(names[:-1])}. Leave one out, or give each "
                    "study's model a name of its own in the catalog."
                )
            origins[names] = source
    return pl.concat(frames).with_columns(format_version=pl.lit(FORMAT_VERSION))


def _read(source: Path) -> pl.DataFrame:
    file = source / FILE if source.is_dir() else source
    if not file.is_file():
        raise UserError(f"There is no {file}. Give the results folder of a finished study that has an axis.")
    if read_json(file.with_name("format.json")).get("format_version", 1) > FORMAT_VERSION:
        raise UserError(f"{source} was written by a newer biasdial. Upgrade.")
    incomplete = UserError(f"{file} lacks columns of {FILE}. Give that table whole, as biasdial wrote it.")
    optional: dict[str, list[str]] = {name: [] for name in (*COLUMNS, "format_version") if name not in BEFORE_DIALS}
    try:
        table = read_table(DataFile(path=file), {name: [] for name in BEFORE_DIALS}, optional)
    except MissingColumnError as error:
        raise incomplete from error
    has_dials = not _OF_DIALS.isdisjoint(table.how["columns"])
    if has_dials and _OF_DIALS - set(table.how["columns"]):
        raise incomplete
    table.skip(pl.all_horizontal(pl.col("on_axis", "verdict", "judged").is_null()), "holding no verdict")
    table.warn_of_skipped()
    if table.frame.is_empty():
        raise UserError(f"{file} has no rows, as in a study with no axis. Leave it out.")
    needed = [*NAMES, "subset", "rule", "metric", "on_axis", "verdict", "judged"]
    for column in needed + ["by", "placebo_finding"] * has_dials:
        table.refuse(pl.col(column).is_null(), column, "but every row needs one. Give the table as biasdial wrote it.")
    table.refuse(~pl.struct(*KEY, "subset").is_first_distinct(), "subset", "which comes twice. Keep one row.")
    for column, kind in types_of(Calibration).items():
        if kind is Finding:
            table.refuse(~pl.col(column).is_in(list(Finding)), column, "which biasdial never finds. Restore it.")
        elif issubclass(kind, StrEnum):
            table.relabel(column, {plain_name(label): label.value for label in kind})
        elif kind is bool:
            table.to_booleans(column)
        elif kind is not str:
            table.to_floats(column)
    table.refuse(pl.col("judged") & pl.col("effect").is_null(), "effect", "though it was judged. Restore it.")
    table.to_floats("format_version")
    table.refuse(pl.col("format_version") > FORMAT_VERSION, "format_version", "from a newer biasdial. Upgrade.")
    if has_dials:
        table.refuse(
            pl.col("on_axis") & pl.col("finding").is_null(), "finding", "though it is on the axis. Restore it."
        )
    frame = (
        table.frame.select(*COLUMNS).cast(pl.Schema(COLUMNS)).with_columns(contrast="axis", specific=~pl.col("fooled"))
    )
    return in_reading_order(frame if has_dials else _from_fine_tuning(frame))


def _from_fine_tuning(frame: pl.DataFrame) -> pl.DataFrame:
    """A table from before there were dials keeps its figures and verdicts, less what its placebo decided."""
    is_ruler = (pl.col("benchmark") == PROBE) & pl.col("on_axis")
    strength = pl.col("effect").filter(is_ruler).first().over("model", "axis")
    ruler, has_placebo = pl.when(check=Check.PASSED.value).then(strength), pl.col("placebo_check").is_not_null()
    frame = noting(frame, has_placebo, UNSOUND_NOTE).with_columns(
        by=pl.lit(DosedBy.WEIGHTS.value),
        fine_tuned=True,
        strength=strength,
        slope=pl.col("effect") / ruler,
        slope_low=pl.col("low") / ruler,
        slope_high=pl.col("high") / ruler,
        available_items="items",
        placebo_verdict=pl.when(has_placebo).then(pl.lit(Verdict.NONE.value)),
        placebo_finding=pl.lit(PlaceboFinding.NOT_TESTED.value),
    )
    together = frame.with_row_index().sort(pl.col("index").min().over(NAMES), "index")
    return as_table(Calibration, map(_withdrawn_if_uncovered, with_findings(records_in(Calibration, together))))


def _withdrawn_if_uncovered(row: Calibration) -> Calibration:
    """Such a benchmark used to be judged on all its items."""
    if row.finding != Finding.UNCOVERED:
        return row
    return replace(row, verdict=Verdict.NONE, obstacle=Obstacle.OFF_AXIS, reason=BARS[Obstacle.OFF_AXIS], judged=False)
