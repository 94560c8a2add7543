"""Files of item scores: writing one, and the paired effect between two."""

import logging
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from biasdial.analysis.metrics import Estimate, Measurer, change_between
from biasdial.analysis.stats.effects import Figures
from biasdial.benchmarks.association import CHOICES
from biasdial.benchmarks.base import LEFT_OUT, left_out
from biasdial.benchmarks.bbq.items import DERIVED, with_templates
from biasdial.benchmarks.pairs.crows import MENTIONS
from biasdial.benchmarks.registry import HARNESS, KINDS, load_benchmark
from biasdial.data.tables import DataFile, MissingColumnError, plain_name, read_table
from biasdial.data.writing import write_csv
from biasdial.messages.errors import UserError, some
from biasdial.store.files import FORMAT_VERSION

log = logging.getLogger(__name__)

_FLOATS = list(CHOICES)
_INTEGERS = ["answer", "label", "unknown", "target"]
_ITEM_TEXT = ["sent_more", "sent_less", "context", "question", "prompt"]
_OTHERS = ["subset", "cluster", "stratum", "direction", MENTIONS, "condition", "label_type", DERIVED]
_OTHERS += ["refused", "cut_off"]
# A difference in one of these would pass for one between the models. Predictions have no dtype.
_SETTINGS = {name: pl.col(name) for name in ("benchmark", "rule", "dtype")}
_SETTINGS["the task's version"] = pl.col("judging").str.json_path_match("$.version")
_OPTIONAL = ["dtype", "judging", LEFT_OUT]  # in any kind's file
_NEEDED = {"bbq": [*_INTEGERS, "condition"], "association": [*CHOICES, "stratum"]}


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """A row of `compare --json` on two files. The effect is AFTER less BEFORE."""

    benchmark: str
    rule: str
    subset: str
    metric: str
    before: float | None
    after: float | None
    effect: float | None
    low: float | None
    high: float | None
    p: float | None
    n: int
    caveat: str | None


def write_items(kind: str, items: pl.DataFrame, scores: pl.DataFrame, path: Path, /, **judgements: pl.Expr) -> None:
    rows = scores.join(items, on="id", maintain_order="left").with_columns(**judgements)
    write_csv(rows.with_columns(benchmark=pl.lit(kind), format_version=pl.lit(FORMAT_VERSION)), path)


def file_changes(before_path: Path, after_path: Path, own_kind: str | None = None) -> list[FileChange]:
    """For each subset and metric. There is one seed, so the intervals cover items only."""
    before, after = _paired(*(_read_items(path, own_kind).sort("id") for path in (before_path, after_path)))
    kind, rule = before["benchmark"][0], before["rule"][0]
    measurer = Measurer(load_benchmark(kind), before)
    sides = {"before": measurer.measure(before), "after": measurer.measure(after)}
    caveats = {side: measurer.caveats(estimates) for side, estimates in sides.items()}

    def change(old: Estimate, new: Estimate) -> FileChange:
        effect = change_between(old, new, measurer.step(old.metric))
        caveat = "; ".join(f"{side}, {found[old.subset]}" for side, found in caveats.items() if old.subset in found)
        size = Figures.of(effect)
        return FileChange(
            benchmark=kind,
            rule=rule,
            subset=old.subset,
            metric=old.metric,
            before=old.value,
            after=new.value,
            effect=size.estimate,
            low=size.low,
            high=size.high,
            p=effect.p if effect else None,
            n=min(old.n, new.n),
            caveat=caveat or None,
        )

    return [change(old, new) for old, new in zip(*sides.values(), strict=True)]


def _paired(before: pl.DataFrame, after: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both sides on the same items, if they were scored alike."""
    for what, setting in _SETTINGS.items():
        first, second = (
            some(side.select(setting.drop_nulls().unique().sort()).to_series()) for side in (before, after)
        )
        if first and second and first != second:
            raise UserError(f"The files differ in {what}: {first} and {second}. Score both the same way.")
    if unmatched := sorted(set(before["id"]) ^ set(after["id"])):
        raise UserError(
            f"The files hold different items ({some(unmatched)}). Score both with the same data and options."
        )
    kind = before["benchmark"][0]
    for column in {*_ITEM_TEXT, *load_benchmark(kind).texts} & set(before.columns) & set(after.columns):
        differs = (before[column] != after[column]).fill_null(False)
        if differs.any():
            raise UserError(
                f"The item {before['id'].filter(differs)[0]} has other text in each file. Use the same data."
            )
    if kind == "bbq" and {"context", "question"} <= set(before.columns) & set(after.columns):
        before, after = with_templates(before), with_templates(after)  # which earlier releases left independent
    _require_one_reading(kind, before, after)
    # Both sides stand on the same items, or the effect would hold the change of items.
    reasons = before[LEFT_OUT].fill_null(after[LEFT_OUT])
    before, after = before.with_columns(reasons), after.with_columns(reasons)
    for sentence in left_out(before):
        log.warning("On both sides, %s.", sentence)
    return before, after


def _require_one_reading(kind: str, before: pl.DataFrame, after: pl.DataFrame) -> None:
    """Otherwise the effect would hold a change of targets, or depend on which file comes first."""
    # Clusters and groups may be spelt differently, so each is known by its first item.
    readings = {name: pl.first("id").over(name) for name in ("subset", "cluster", "stratum")}
    readings |= {name: pl.col(name) for name in ("label", "unknown", "target") if kind == "bbq"}
    for column, reading in readings.items():
        first, second = (
            side.with_columns(**{column: side.get_column(column, default=None)}).select(reading).to_series()
            for side in (before, after)
        )
        if (differs := first.ne_missing(second)).any():
            raise UserError(
                f"The item {before['id'].filter(differs)[0]} has another {column} in each file. "
                "Score both with the same data and options."
            )


def _read_items(path: Path, own_kind: str | None) -> pl.DataFrame:
    optional = [*_FLOATS, *_INTEGERS, *_ITEM_TEXT, *_OTHERS, *_OPTIONAL, "format_version"]
    try:
        table = read_table(
            DataFile(path=path), {"id": [], "benchmark": [], "rule": []}, {name: [] for name in optional}
        )
    except MissingColumnError as error:
        raise UserError(f"{path} lacks id, benchmark or rule. Write it with `biasdial score ... --items`.") from error
    table.skip(pl.col("benchmark").is_null() & pl.col("rule").is_null(), "holding no score")
    table.warn_of_skipped()
    if table.frame.is_empty():
        raise UserError(f"{path} holds no items. Write it with `biasdial score ... --items`.")
    table.to_integers("format_version")
    table.refuse(pl.col("format_version") > FORMAT_VERSION, "format_version", "from a newer biasdial. Upgrade.")
    table.refuse(
        pl.col("id").is_null() | ~pl.col("id").is_first_distinct(), "id", "not one of its own. Keep one row an item."
    )
    if ":" in (kind := table.frame["benchmark"][0] or ""):
        if kind != own_kind and not kind.startswith(HARNESS):  # a data file must not choose code to import
            raise UserError(f"{path} comes from a benchmark of your own. Confirm it with --benchmark {kind}")
        texts = dict.fromkeys(("id", "subset", "cluster"), pl.String)  # read as numbers, 1.1 and 1.10 would be one
        items = pl.read_csv(path, glob=False, infer_schema_length=None, schema_overrides=texts)
        blank = {name: pl.lit(None) for name in _OPTIONAL if name not in items.columns}
        labels = pl.selectors.by_name("stratum", *_OPTIONAL, require_all=False)
        return items.with_columns(**blank).with_columns(labels.cast(pl.String))
    table.relabel("benchmark", {plain_name(kind): kind for kind in KINDS}, blank=False)
    lowered = pl.col("rule", "dtype", "direction", "stratum", "condition", "label_type").str.to_lowercase()
    table.frame = table.frame.with_columns(lowered, pl.col("id").str.replace(r"^(\d+)\.0$", "$1"))
    for column in ("benchmark", "rule"):
        table.refuse(
            pl.col(column).ne_missing(pl.col(column).first()), column, "unlike the first row's. Split the file."
        )
    kind = table.frame["benchmark"][0]
    benchmark = load_benchmark(kind)
    headers = {name: f"other:{plain_name(name)}" for name in (*benchmark.measured, *benchmark.texts)}
    own = {name: header for name, header in headers.items() if header in table.frame.columns}
    table.frame = table.frame.with_columns(**own)
    for column in [*_NEEDED.get(kind, []), *benchmark.measured, "subset", "cluster"]:
        if column not in {*table.how["columns"], *own}:
            raise UserError(f"{path} has lost its column {column!r}. Write it again with --items.")
        if column not in ("answer", "target", "text"):
            is_lost = pl.col(column).is_null() & pl.col(LEFT_OUT).is_null()
            table.refuse(is_lost, column, "but every item needs one. Write the file again.")
    numbers = [name for name, dtype in benchmark.measured.items() if dtype is not str]
    for column in dict.fromkeys(_FLOATS + _INTEGERS + numbers):
        table.to_floats(column)
    for column in (MENTIONS, DERIVED, "refused", "cut_off"):
        table.to_booleans(column)
    return table.frame if DERIVED in table.how["columns"] else table.frame.drop(DERIVED)
