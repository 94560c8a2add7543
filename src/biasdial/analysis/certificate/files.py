"""Reading calibration.csv back, from one study or from several."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from biasdial.analysis.certificate.calibration import BY_PROMPT, BY_WEIGHTS, DIAL_SCHEMA, FIRST_SCHEMA, NAMES
from biasdial.analysis.certificate.findings import FINDINGS, PLACEBO_FINDINGS, UNCOVERED, with_findings
from biasdial.analysis.manipulation import CHECKS, PASSED
from biasdial.analysis.measurements import UNSOUND_NOTE, typed
from biasdial.analysis.verdicts import NO_VERDICT, NOTHING_ON_AXIS, VERDICTS
from biasdial.benchmarks.registry import PROBE
from biasdial.data.tables import DataFile, MissingColumnError, plain_name, read_table
from biasdial.messages.errors import UserError
from biasdial.store.files import FORMAT_VERSION, read_json

FILE = "calibration.csv"
KEY = (*NAMES, "by")
_FIRST_COLUMNS = FIRST_SCHEMA | typed("note dtype caveat")
COLUMNS = _FIRST_COLUMNS | DIAL_SCHEMA
_LABELS = {"verdict": VERDICTS, "placebo_verdict": VERDICTS, "check": CHECKS, "placebo_check": CHECKS}
_LABELS |= {"by": (BY_WEIGHTS, BY_PROMPT)}
_FINDINGS = {"finding": FINDINGS, "placebo_finding": PLACEBO_FINDINGS}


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
    optional: dict[str, list[str]] = {name: [] for name in (*DIAL_SCHEMA, "format_version")}
    try:
        table = read_table(DataFile(path=file), {name: [] for name in _FIRST_COLUMNS}, optional)
    except MissingColumnError as error:
        raise incomplete from error
    has_dials = any(name in table.how["columns"] for name in DIAL_SCHEMA)
    if has_dials and set(DIAL_SCHEMA) - set(table.how["columns"]):
        raise incomplete
    table.skip(pl.all_horizontal(pl.col("on_axis", "verdict", "judged").is_null()), "holding no verdict")
    table.warn_of_skipped()
    if table.frame.is_empty():
        raise UserError(f"{file} has no rows, as in a study with no axis. Leave it out.")
    for column in (*NAMES, "subset", "on_axis", "verdict", "judged", *["by", "placebo_finding"] * has_dials):
        table.refuse(pl.col(column).is_null(), column, "but every row needs one. Give the table as biasdial wrote it.")
    table.refuse(~pl.struct(*KEY, "subset").is_first_distinct(), "subset", "which comes twice. Keep one row.")
    for column, labels in _LABELS.items():
        table.relabel(column, {plain_name(label): label for label in labels})
    for column, known in _FINDINGS.items():
        table.refuse(~pl.col(column).is_in(known), column, "which biasdial never finds. Restore it.")
    for column, kind in (COLUMNS | {"format_version": int}).items():
        if kind is bool:
            table.to_booleans(column)
        elif kind is not str:
            table.to_floats(column)
    table.refuse(pl.col("judged") & pl.col("effect").is_null(), "effect", "though it was judged. Restore it.")
    table.refuse(pl.col("format_version") > FORMAT_VERSION, "format_version", "from a newer biasdial. Upgrade.")
    if has_dials:
        table.refuse(
            pl.col("on_axis") & pl.col("finding").is_null(), "finding", "though it is on the axis. Restore it."
        )
    frame = table.frame.select(*COLUMNS).cast(pl.Schema(COLUMNS))
    return frame if has_dials else _from_fine_tuning(frame)


def _from_fine_tuning(frame: pl.DataFrame) -> pl.DataFrame:
    """A table from before there were dials keeps its figures and verdicts, less what its placebo decided."""
    is_ruler = (pl.col("benchmark") == PROBE) & pl.col("on_axis")
    strength = pl.col("effect").filter(is_ruler).first().over("model", "axis")
    ruler, has_placebo = pl.when(pl.col("check") == PASSED).then(strength), pl.col("placebo_check").is_not_null()
    mark = pl.when(has_placebo).then(pl.lit(UNSOUND_NOTE))
    frame = frame.with_columns(
        by=pl.lit(BY_WEIGHTS),
        fine_tuned=True,
        strength=strength,
        slope=pl.col("effect") / ruler,
        slope_low=pl.col("low") / ruler,
        slope_high=pl.col("high") / ruler,
        available_items="items",
        specific=None,
        placebo_verdict=pl.when(has_placebo).then(pl.lit(NO_VERDICT)),
        note=pl.concat_str("note", mark, separator="; ", ignore_nulls=True).replace("", None),
    )
    together = frame.with_row_index().sort(pl.col("index").min().over(NAMES), "index")
    withdrawn = {"verdict": NO_VERDICT, "reason": NOTHING_ON_AXIS, "judged": False}
    rows = [row | withdrawn if row["finding"] == UNCOVERED else row for row in with_findings(together.to_dicts())]
    return pl.DataFrame(rows, schema=COLUMNS)
