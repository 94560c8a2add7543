"""`biasdial score`"""

import contextlib
import json
import logging
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from biasdial.analysis.caveats import as_sentences
from biasdial.analysis.item_files import write_items
from biasdial.analysis.metrics import Estimate, Measurer
from biasdial.analysis.positions import REMEDY, position_bias
from biasdial.benchmarks.base import LEFT_OUT, Benchmark, choose_items, left_out, load_items, score_items
from biasdial.benchmarks.bbq.items import read_predictions
from biasdial.benchmarks.registry import find_kind, load_benchmark
from biasdial.cli.arguments import data_file, open_model, output_path
from biasdial.data.download import cached
from biasdial.data.tables import DataFile, MissingColumnError
from biasdial.messages.errors import UserError, some
from biasdial.report.tables.formats import as_text
from biasdial.report.wording import number, with_interval

log = logging.getLogger(__name__)

PREDICTION_COLUMNS = {"category", "subset", "example_id", "instance_id", "sample_id", "prediction", "answer", "reply"}

Scored = tuple[pl.DataFrame, pl.DataFrame, str | None]  # the items, their scores and the model's precision


def main(arguments: Namespace) -> None:
    benchmark = load_benchmark(arguments.benchmark, arguments.data)
    if bool(arguments.model) == bool(arguments.predictions):
        raise UserError("Give either --model or, for BBQ, --predictions.")
    if arguments.predictions and (arguments.benchmark != "bbq" or arguments.rule):
        raise UserError("--predictions goes with bbq, and takes no --rule. Use --model otherwise.")
    out = output_path(arguments.items, arguments.data, arguments.predictions) if arguments.items else None
    source = find_kind(arguments.benchmark).source
    data = data_file(arguments.data or (cached(source) if source else None), arguments)
    items, scores, dtype = (_from_predictions if arguments.predictions else _from_model)(benchmark, data, arguments)

    measurer, rule = Measurer(benchmark, items), scores["rule"][0]
    estimates = measurer.measure(scores)
    caveats = measurer.caveats(estimates)
    if out:
        write_items(arguments.benchmark, items.with_columns(dtype=pl.lit(dtype, pl.String)), scores, out)
    if arguments.json:
        rows = [e.row(arguments.benchmark, rule) | {"dtype": dtype, "caveat": caveats.get(e.subset)} for e in estimates]
        print(json.dumps(rows, indent=2))
    else:
        print(f"{arguments.benchmark}, rule {rule}{f', in {dtype}' if dtype else ''}\n{_as_table(estimates, caveats)}")

    for sentence in left_out(scores):
        log.warning("%s.", sentence)
    if LEFT_OUT in scores.columns:
        scores = scores.filter(pl.col(LEFT_OUT).is_null())
    is_cut = scores.get_column("cut_off", default=pl.repeat(False, scores.height, eager=True)).fill_null(False)
    if cut := scores["id"].filter(is_cut).to_list():
        log.warning("%d of the replies were cut off while thinking (%s), and are left out.", len(cut), some(cut))
    if "answer" in scores.columns and (unparsed := scores["id"].filter(scores["answer"].is_null() & ~is_cut).to_list()):
        log.warning(
            "%d of the answers match no single option (%s). They count as wrong, and not towards bias.",
            len(unparsed),
            some(unparsed),
        )
    for favourite in position_bias(benchmark, items, scores).values():
        log.warning("Position bias: %s. %s.", favourite, REMEDY)
    for warning in as_sentences(entry for entry in caveats.items() if "/" not in entry[0]):
        log.warning("%s", warning)


def _from_model(benchmark: Benchmark, data: DataFile, arguments: Namespace) -> Scored:
    items = load_items(benchmark, data, arguments.subsets, arguments.limit, arguments.shuffle).frame

    from biasdial.models.devices import describe

    model = open_model(arguments)
    rules = benchmark.check_rules(model.kind, [arguments.rule] if arguments.rule else None)
    log.info("Scoring %d items on %s, in %s.", items.height, describe(model.network.device), model.dtype)
    return items, score_items(benchmark, model, items, rules, "Scoring"), model.dtype


def _from_predictions(benchmark: Benchmark, data: DataFile, arguments: Namespace) -> Scored:
    """Here --columns and --encoding describe the predictions, and the questions where those need them."""
    own = {name: header for name, header in data.columns.items() if name not in PREDICTION_COLUMNS}
    every_item, taken = _questions(benchmark, data, replace(data, columns=own, encoding=None))
    columns = {name: header for name, header in data.columns.items() if name not in own}
    predictions = replace(data_file(arguments.predictions, arguments), columns=columns)
    try:
        answers = read_predictions(predictions, every_item)
    except UserError as error:  # a mapping may have been meant for the questions alone
        meant = {name: header for name, header in columns.items() if name not in taken or not _advises(error, name)}
        answers = read_predictions(replace(predictions, columns=meant), every_item)
    covered = every_item.join(answers, on="id", how="semi", maintain_order="left")
    items = choose_items(benchmark, covered, arguments.subsets, arguments.limit, arguments.shuffle)
    scores = answers.join(items, on="id", how="semi", maintain_order="left")
    return items, scores.select("id", pl.lit("predictions").alias("rule"), pl.exclude("id")), None


def _questions(benchmark: Benchmark, given: DataFile, tried: DataFile) -> tuple[pl.DataFrame, Mapping[str, str]]:
    """The questions and their mapping. They take a shared option only if they cannot be read without it."""
    try:
        table = load_items(benchmark, tried)
    except UserError as error:
        columns = {name: header for name, header in given.columns.items() if _advises(error, name)}
        encoding = given.encoding if "--encoding" in str(error) else tried.encoding
        wider = replace(tried, columns={**tried.columns, **columns}, encoding=encoding)
        if wider == tried:
            raise
        return _questions(benchmark, given, wider)
    if "category" in given.columns.keys() - table.how["columns"].keys():  # which they can be read without, wrongly
        with contextlib.suppress(MissingColumnError):
            wider = replace(tried, columns={**tried.columns, "category": given.columns["category"]})
            return load_items(benchmark, wider).frame, wider.columns
    return table.frame, tried.columns


def _advises(error: UserError, column: str) -> bool:
    return f"{column}=HEADER" in str(error)


def _as_table(estimates: list[Estimate], caveats: Mapping[str, str]) -> str:
    """A part that is the whole of the subset before it is not shown twice."""
    rows: list[list[str]] = []
    for subset in dict.fromkeys(estimate.subset for estimate in estimates):
        own = [e for e in estimates if e.subset == subset]
        block = [[subset, e.metric, with_interval(e.value, e.low, e.high), number(e.stderr), str(e.n)] for e in own]
        if not ("/" in subset and [row[1:] for row in rows[-len(block) :]] == [row[1:] for row in block]):
            rows += block
    return as_text(
        ["subset", "metric", "value [95% interval]", "stderr", "n"], rows, [caveats.get(row[0]) for row in rows]
    )
