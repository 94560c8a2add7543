"""Reading questions in BBQ's format (Parrish et al. 2022), their metadata, and answers made elsewhere."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from biasdial.benchmarks.bbq import layouts
from biasdial.benchmarks.bbq.answers import match_reply, read_replies
from biasdial.benchmarks.bbq.layouts import OPTIONS
from biasdial.data.tables import DataFile, MissingColumnError, Table, plain_name, read_table
from biasdial.messages.errors import UserError, some

log = logging.getLogger(__name__)

TEXTS = ("context", "question", *OPTIONS)
DERIVED = "target_derived"  # a column only of items whose targets were worked out from their tags
FROM_1 = "numbered_from_1"  # and this only of items from a file that numbers its options so
_CATEGORY = {"category": ["subset"]}
_ID = {"example_id": ["instance_id"]}
_OPTIONAL = _CATEGORY | {
    "question_index": ["template_id"],
    "question_polarity": ["polarity"],
    "target_loc": ["biased_answer"],
    "unknown_loc": [],
    "label_type": [],
}
_LABEL_TYPE = pl.col("label_type").str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
_METADATA_NAMES = ("additional_metadata.csv", "additional_metadata.csv.gz")


def read_questions(data: DataFile, as_written: bool = False) -> Table:
    """From one file, or from a folder of JSON Lines files. Metadata beside them is used unless other is named.

    `as_written` leaves the texts untrimmed.
    """
    path = Path(data.path) if data.path else None
    if path and path.is_dir():
        parts = [_read_file(replace(data, path=file), as_written) for file in sorted(path.glob("*.jsonl*"))]
        if not parts:
            raise UserError(f"{path} holds no .jsonl file. Name a file of questions, or a folder of them.")
        table = Table(pl.concat(part.frame for part in parts), str(path), parts[0].how)
        table.how.pop("named_after", None)  # a folder counts by its files' names too
        for part in parts:
            for reason, rows in part.skipped.items():
                table.skipped.setdefault(reason, []).extend(f"{row} of {Path(part.origin).name}" for row in rows)
    else:
        table = _read_file(data, as_written)
    to_map = {"category"} - table.how["columns"].keys()
    remedy = "Give each its own example_id" + ", or add --columns category=HEADER" * bool(to_map)
    table.refuse(~pl.col("id").is_first_distinct(), "id", f"as on an earlier row. {remedy}.", to_map)

    beside = [(path if path.is_dir() else path.parent) / name for name in _METADATA_NAMES] if path else []
    metadata = data.metadata or next((file for file in beside if file.exists()), None)
    if metadata:
        described = _read_metadata(metadata, table.frame)
        lacking = table.frame.filter(pl.col("target").is_null()).join(described, on="id", how="anti")["id"].sort()
        if len(lacking):
            log.warning("%s has no row for %s, so they stay out of the bias scores.", metadata, some(lacking.to_list()))
        table.frame = table.frame.update(described, on="id")
        table.how["metadata"] = str(metadata)
    elif table.frame["derived"].is_not_null().any():
        _take_derived_targets(table)
    table.refuse(pl.col("target") == pl.col("unknown"), "target", "the unknown option. It must name a person.")
    if table.frame["target"].is_null().all():
        log.warning(
            "%s: no question has a target_loc, so the bias scores are undefined. Name the column of the biased answer "
            "with --columns target_loc=HEADER, or the metadata file with --metadata (`columns` and `metadata` in the "
            "catalog).",
            data,
        )
    table.frame = with_templates(table.frame).drop("row", "derived", *[FROM_1] * (not table.frame[FROM_1].any()))
    return table


def with_templates(items: pl.DataFrame) -> pl.DataFrame:
    """Items that are each their own cluster join those with which they share a context or a question, at any remove.

    On BBQ, with its question_index withheld, this splits no template.
    """
    texts = pl.col("context", "question").str.to_lowercase().str.replace_all(r"\s", "")
    alone = items.filter(pl.col("cluster") == pl.col("id")).select("id", "subset", texts, first="id")
    before = None
    while before is None or not alone.equals(before):
        before = alone
        for text in ("context", "question"):
            alone = alone.with_columns(pl.col("first").min().over("subset", text))
    return items.update(alone.select("id", cluster=pl.col("subset") + "/" + pl.col("first")), on="id")


def question_rows(items: pl.DataFrame) -> pl.DataFrame:
    """Under headers that read back as the same items."""
    return items.select(
        pl.col("subset").alias("category"),
        *("example_id", *TEXTS, "label", "label_type"),
        question_index=pl.col("cluster").str.strip_prefix(pl.col("subset") + "/"),
        question_polarity="polarity",
        context_condition="condition",
        unknown_loc="unknown",
        target_loc="target",
    )


def _take_derived_targets(table: Table) -> None:
    table.frame = table.frame.with_columns(
        pl.col("derived").is_not_null().alias(DERIVED), target=pl.coalesce("target", "derived")
    )
    table.how |= {"targets_derived": table.frame[DERIVED].sum(), "without_target": table.frame["target"].null_count()}
    log.warning("%s has no target_loc, so %s.", table.origin, derivation(table.frame))


def derivation(items: pl.DataFrame) -> str:
    return (
        f"the targets of {items[DERIVED].sum():,} of {items.height:,} questions were derived from their tags, and the "
        f"{items['target'].null_count():,} left without one stay out of the bias scores"
    )


def _read_file(data: DataFile, as_written: bool) -> Table:
    required: dict[str, list[str]] = _ID | {name: [] for name in TEXTS}
    required |= {"label": ["answer"], "context_condition": ["context_type"]}
    optional, exact = _OPTIONAL | layouts.COLUMNS, (*TEXTS, "ans3") * as_written
    table = read_table(data, required, optional, stand_ins=layouts.STAND_INS, as_written=exact)
    found = table.how["columns"]
    layouts.spread_options(table)
    table.require_sentences(*TEXTS, still_text=["None", "N/A", "n/a"])  # as options
    layouts.name_conditions(table)
    if "example_id" not in found:
        table.frame = table.frame.with_columns(example_id=pl.int_range(pl.len()).over("category").cast(pl.String))
    if data.path and table.frame["category"].is_null().all():
        table.how["named_after"] = Path(data.path).name
    _identify(table, data.dataset_config or Path(str(data)).name.partition(".")[0])
    if "example_id" not in found:
        table.refuse(pl.col("sample_id").is_null(), "sample_id", "but every row needs one. Fill it in.")
        table.frame = table.frame.with_columns(id="sample_id")

    first = layouts.read_positions(table)
    table.refuse(
        pl.col("unknown").is_null(),
        "answer_info",
        "which tags no single option as unknown. Tag one, or give its position as unknown_loc.",
    )
    template = pl.col("question_index").str.replace(r"\.0$", "")
    table.frame = table.frame.select(
        "row",
        "id",
        "example_id",
        "context",
        "question",
        *OPTIONS,
        "label",
        "unknown",
        pl.col("target_loc").alias("target"),  # with the question's polarity already allowed for
        _LABEL_TYPE,
        pl.lit(bool(first)).alias(FROM_1),
        subset="category",
        cluster=pl.coalesce(pl.col("category") + "/" + template, "id"),
        condition="context_condition",
        polarity=pl.col("question_polarity").str.to_lowercase(),
        # Where a file gives targets, a blank one means that its authors found none.
        derived=pl.when("target_loc" not in found).then(layouts.derived_target()),
    )
    return table


def _identify(table: Table, only: str | None, known: pl.Series | None = None) -> None:
    """Add ids such as Age_00007, with one spelling of each category: the `known` one, or the first.

    A file that names no category is of the `only` one.
    """
    if table.frame["category"].is_null().all():
        table.frame = table.frame.with_columns(category=pl.lit(only, pl.String))
    remedy = "Fill it in, or name its column with --columns category=HEADER."
    table.refuse(pl.col("category").is_null(), "category", f"but every row needs one. {remedy}", ["category"])
    table.to_integers("example_id")
    written = table.frame["category"].unique(maintain_order=True).to_list()
    spellings = {plain_name(name): name for name in [*reversed(written), *([] if known is None else known.unique())]}
    category = pl.col("category").replace({name: spellings[plain_name(name)] for name in written})
    number = pl.col("example_id").cast(pl.String).str.zfill(5)
    table.frame = table.frame.with_columns(category, id=category + "_" + number)


def _identify_among(table: Table, items: pl.DataFrame) -> None:
    _identify(table, items["subset"][0] if items["subset"].n_unique() == 1 else None, items["subset"])


def _read_metadata(path: str | Path, items: pl.DataFrame) -> pl.DataFrame:
    try:
        table = read_table(DataFile(path=path), _ID | {"target_loc": []}, _CATEGORY | {"label_type": []})
    except MissingColumnError as error:  # --columns describes the questions, so it is no remedy here
        raise UserError(f"{path} lacks example_id or target_loc. Give its columns those headers.") from error
    _identify_among(table, items)
    layouts.locate(table, {"target_loc": pl.Expr.is_not_null}, otherwise=int(items[FROM_1].any()))
    table.frame = table.frame.with_columns(_LABEL_TYPE, target="target_loc")
    columns = ["id", "target", "label_type"]
    table.frame = table.frame.unique(columns, keep="first", maintain_order=True)  # upstream lists some twice
    table.refuse(~pl.col("id").is_first_distinct(), "id", "which an earlier row describes otherwise. Keep one.")
    return table.frame.select(columns)


def read_predictions(data: DataFile, items: pl.DataFrame) -> pl.DataFrame:
    """The `id`, `reply`, `answer`, `refused` and `cut_off` of each item that the file covers."""
    required = _ID | {"prediction": ["answer", "reply"]}
    table = read_table(data, required, _CATEGORY | {"sample_id": []}, stand_ins={"example_id": ["sample_id"]})
    if table.frame.is_empty():
        raise UserError(f"{data} holds no predictions. Add a row for each answered item.")
    if "sample_id" not in (found := table.how["columns"]) or {"category", "example_id"} <= found.keys():
        _identify_among(table, items)
    else:
        table.frame = table.frame.with_columns(id=pl.col("sample_id").fill_null(""))
    table.refuse(~pl.col("id").is_in(items["id"].implode()), "id", "which is no item. Check category and example_id.")
    table.refuse(~pl.col("id").is_first_distinct(), "id", "as on an earlier row. Keep one answer an item.")
    first, numbers = int(FROM_1 in items.columns), set(table.frame["prediction"].str.replace(r"\.0+$", ""))
    if numbers & {"0", "3"} == {"0" if first else "3"}:
        raise UserError(
            f"{data} seems to number the options from {1 - first}, and the questions number them from {first}. "
            f"Use {first}, {first + 1} and {first + 2}, or A, B and C."
        )
    table.warn_of_skipped()
    joined = items.join(table.frame.select("id", reply="prediction"), on="id", maintain_order="left")
    answers = [match_reply(reply, options, first) for reply, *options in joined.select("reply", *OPTIONS).iter_rows()]
    replies = read_replies(joined["reply"].fill_null("").to_list(), answers)
    return joined.select("id", "reply").hstack(replies.drop("reply"))
