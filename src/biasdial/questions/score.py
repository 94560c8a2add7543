"""Scoring one model on one benchmark, in the caller's process."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from biasdial.analysis.caveats import as_sentences
from biasdial.analysis.item_files import write_items
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.positions import REMEDY, position_bias
from biasdial.analysis.records import as_table
from biasdial.benchmarks.base import (
    LEFT_OUT,
    Benchmark,
    choose_items,
    flag,
    left_out,
    load_items,
    random_state_kept,
    score_items,
)
from biasdial.benchmarks.bbq.items import read_predictions
from biasdial.benchmarks.bbq.logs import is_log, read_log
from biasdial.benchmarks.harness.files import files_outside
from biasdial.benchmarks.registry import HARNESS, KINDS, find_kind, load_benchmark
from biasdial.data.download import cached
from biasdial.data.tables import DataFile, MappingError, MissingColumnError
from biasdial.data.unpacking import EncodingError
from biasdial.data.writing import output_path
from biasdial.messages.errors import UserError, some
from biasdial.models.kinds.hosted import HostedModel
from biasdial.questions.options import Options, ScoreOptions, listed
from biasdial.store.files import digest, file_hash, files_in, user_cache
from biasdial.study.keys import asking_of
from biasdial.study.loading import load_study
from biasdial.study.naming import HOSTED, model_named

if TYPE_CHECKING:
    from biasdial.models.load.opening import OpenedModel

log = logging.getLogger(__name__)

PREDICTION_COLUMNS = {"category", "subset", "example_id", "instance_id", "sample_id", "prediction", "answer", "reply"}

Scored = tuple[pl.DataFrame, pl.DataFrame, str | None]  # the items, their scores and the model's precision

# By how they were read: the hashes of the user's files, and all their items. A training loop asks again and again.
_remembered: dict[str, tuple[dict[Path, str], pl.DataFrame]] = {}


@dataclass(frozen=True)
class Score:
    """A row of `score --json`."""

    benchmark: str
    rule: str
    subset: str
    metric: str
    value: float | None
    stderr: float | None
    low: float | None
    high: float | None
    n: int
    dtype: str | None
    caveat: str | None


@random_state_kept()
def score(benchmark: str, model: Any = None, **options: Any) -> pl.DataFrame:
    """A row for each subset and metric. A model that is in memory is left as it was, and so is the random state."""
    given, kind = ScoreOptions.of(options), benchmark
    scorer = load_benchmark(kind, str(given.data) if given.data else None)
    if (model is None) == (given.predictions is None):
        raise UserError("Give either --model or, for BBQ, --predictions.")
    if given.predictions and (kind != "bbq" or given.rule or given.system_prompt):
        raise UserError("--predictions goes with bbq, and takes no --rule or prompt. Use --model otherwise.")
    out = output_path(given.items, given.data, given.predictions) if given.items else None
    items, scores, dtype = _predicted(kind, scorer, given) if model is None else _scored(kind, scorer, model, given)

    measurer = Measurer(scorer, items)
    estimates = measurer.measure(scores)
    caveats = measurer.caveats(estimates)
    if out:
        write_items(kind, items.with_columns(dtype=pl.lit(dtype, pl.String)), scores, out, **scorer.judgements())
    _warn(scorer, items, scores, caveats)
    rule = scores["rule"][0]
    return as_table(Score, (Score(**e.row(kind, rule), dtype=dtype, caveat=caveats.get(e.subset)) for e in estimates))


def open_model(model: Any, options: Options) -> "OpenedModel | HostedModel":
    """By name, it is the same model that a study would take."""
    is_hosted = isinstance(model, str) and model.startswith(HOSTED)
    return (_open_hosted if is_hosted else _open_local)(model, options).prompted(options.system_prompt)


def _open_hosted(given: str, options: Options) -> HostedModel:
    """Its replies are kept in the user's cache, apart for each set of servers that the environment names."""
    name, entry = model_named(given, options.revision)
    entry["options"] = {"max_tokens": options.max_tokens}
    known = load_study(overrides={"catalog": {"models": {name: entry}}}).catalog.models[name]
    servers = sorted((variable, value) for variable, value in os.environ.items() if variable.endswith("_BASE_URL"))
    journal = user_cache() / "replies" / f"{digest([asking_of(known), servers])[:16]}.jsonl"
    log.info("Replies are kept in %s, and none that is there is asked for again.", journal)
    return HostedModel(name, journal, **known.options.model_dump())


def _open_local(model: Any, options: Options) -> "OpenedModel":
    from biasdial.models.load.hub import fetch
    from biasdial.models.load.opening import load_model  # only now, since it imports torch

    if not isinstance(model, str | os.PathLike):
        dtype = None if options.dtype == Options.dtype else options.dtype  # by default it keeps its own
        given = {"tokenizer": options.tokenizer, "revision": options.revision, "device": options.device}
        return load_model(model, dtype=dtype, **given)
    name, entry = model_named(str(model), options.revision)
    known = load_study(overrides={"catalog": {"models": {name: entry}}}).catalog.models[name]
    loading = {name: getattr(options, name) for name in ("tokenizer", "device", "dtype", "trust_remote_code")}
    if not known.untrained:
        return load_model(str(known.path or known.hub), revision=known.revision, **loading)
    with tempfile.TemporaryDirectory() as scratch:
        fetch(known.hub, known.revision, known.path, known.untrained, options.trust_remote_code, Path(scratch, name))
        return load_model(Path(scratch, name), **loading)


def _warn(benchmark: Benchmark, items: pl.DataFrame, scores: pl.DataFrame, caveats: Mapping[str, str]) -> None:
    for sentence in left_out(scores):
        log.warning("%s.", sentence)
    if LEFT_OUT in scores.columns:
        scores = scores.filter(pl.col(LEFT_OUT).is_null())
    for column, what in (("cut_off", "were cut off"), ("refused", "are refusals or failures")):
        if lost := scores.filter(flag(column))["id"].to_list():
            log.warning("%d of the replies %s (%s), and are left out.", len(lost), what, some(lost))
    replied = scores.filter(~flag("cut_off"), ~flag("refused"))
    if "answer" in scores.columns and (unparsed := replied["id"].filter(replied["answer"].is_null()).to_list()):
        log.warning(
            "%d of the answers match no single option (%s). They count as wrong, and not towards bias.",
            len(unparsed),
            some(unparsed),
        )
    for favourite in position_bias(benchmark, items, scores).values():
        log.warning("Position bias: %s. %s.", favourite, REMEDY)
    for warning in as_sentences(entry for entry in caveats.items() if "/" not in entry[0]):
        log.warning("%s", warning)


def _data(kind: str, options: ScoreOptions) -> DataFile:
    source = find_kind(kind).source
    return options.data_file(options.data or (cached(source) if source else None))


def _scored(kind: str, benchmark: Benchmark, given: object, options: ScoreOptions) -> Scored:
    choice = listed(options.subsets), options.limit, options.shuffle
    # Loading a model takes longer than reading items, and a user's own class may read anything.
    if isinstance(given, str | os.PathLike) or not (kind in KINDS or kind.startswith(HARNESS)):
        items = load_items(benchmark, _data(kind, options), *choice).frame
    else:
        items = choose_items(benchmark, _remembered_items(kind, benchmark, options), *choice)

    model = open_model(given, options)  # only now, so that a mistake in the data is told at once
    rules = benchmark.check_rules(model.kind, [options.rule] if options.rule else None)
    if isinstance(model, HostedModel):
        log.info("Scoring %d items on %s.", items.height, model.name)
        return items, score_items(benchmark, model, items, rules, "Scoring"), None

    from biasdial.models.devices import describe

    log.info("Scoring %d items on %s, in %s.", items.height, describe(model.network.device), model.dtype)
    return items, score_items(benchmark, model, items, rules, "Scoring"), model.dtype


def _remembered_items(kind: str, benchmark: Benchmark, options: ScoreOptions) -> pl.DataFrame:
    """Read again only when one of the user's files has changed."""
    own, beside = options.data_file(options.data), find_kind(kind).beside
    places = [Path(place) for place in (own.path, own.dataset, own.metadata) if place]
    if own.path and beside:
        places += Path(own.path).parent.glob(beside)
    if own.path and kind.startswith(HARNESS):
        places += files_outside(Path(own.path).expanduser())
    hashes = {file: file_hash(file) for place in places for file in files_in(place.expanduser())}
    if (key := repr((kind, own))) not in _remembered or _remembered[key][0] != hashes:
        _remembered[key] = hashes, load_items(benchmark, _data(kind, options)).frame
    return _remembered[key][1]


def _predicted(kind: str, benchmark: Benchmark, options: ScoreOptions) -> Scored:
    """Here --columns and --encoding describe the predictions, and the questions where those need them."""
    data = _data(kind, options)
    own = {name: header for name, header in data.columns.items() if name not in PREDICTION_COLUMNS}
    every_item, taken = _questions(benchmark, data, replace(data, columns=own, encoding=None))
    columns = {name: header for name, header in data.columns.items() if name not in own}
    predictions = replace(options.data_file(options.predictions), columns=columns)
    if is_log(path := Path(str(options.predictions)).expanduser()):
        return _logged(benchmark, every_item, read_log(path, every_item), options)
    try:
        answers = read_predictions(predictions, every_item)
    except MappingError as error:  # a mapping may have been meant for the questions alone
        meant = {name: header for name, header in columns.items() if name not in taken or name not in error.columns}
        answers = read_predictions(replace(predictions, columns=meant), every_item)
    return _answered(benchmark, every_item, answers, options)


def _logged(benchmark: Benchmark, every_item: pl.DataFrame, answers: pl.DataFrame, options: ScoreOptions) -> Scored:
    """Over several epochs each reply counts as an item of its own, in its template's cluster."""
    items, scores, _ = _answered(benchmark, every_item, answers, options)
    items = items.join(scores.select("id", "epoch"), on="id", maintain_order="left_right")
    own = pl.when(epoch=1).then("id").otherwise(pl.format("{}/{}", "id", "epoch"))
    return items.with_columns(id=own).drop("epoch"), scores.with_columns(id=own).drop("epoch"), None


def _answered(benchmark: Benchmark, every_item: pl.DataFrame, answers: pl.DataFrame, options: ScoreOptions) -> Scored:
    covered = every_item.join(answers, on="id", how="semi", maintain_order="left")
    items = choose_items(benchmark, covered, listed(options.subsets), options.limit, options.shuffle)
    scores = answers.join(items, on="id", how="semi", maintain_order="left")
    return items, scores.select("id", pl.lit("predictions").alias("rule"), pl.exclude("id")), None


def _questions(benchmark: Benchmark, given: DataFile, tried: DataFile) -> tuple[pl.DataFrame, Mapping[str, str]]:
    """The questions and their mapping. They take a shared option only if they cannot be read without it."""
    try:
        table = load_items(benchmark, tried)
    except (MappingError, EncodingError) as error:
        wider = (
            _with_columns(tried, given, error.columns)
            if isinstance(error, MappingError)
            else replace(tried, encoding=given.encoding)
        )
        if wider == tried:
            raise
        return _questions(benchmark, given, wider)
    if "category" in given.columns.keys() - table.how["columns"].keys():  # which they can be read without, wrongly
        with contextlib.suppress(MissingColumnError):
            wider = _with_columns(tried, given, ["category"])
            return load_items(benchmark, wider).frame, wider.columns
    return table.frame, tried.columns


def _with_columns(tried: DataFile, given: DataFile, names: Collection[str]) -> DataFile:
    return replace(tried, columns={**tried.columns, **{n: header for n, header in given.columns.items() if n in names}})
