"""Scoring the items of one harness task."""

import json
import logging
from collections.abc import Iterable, Sequence
from itertools import compress, islice
from typing import Any

import polars as pl

from biasdial.benchmarks.harness.files import Config
from biasdial.benchmarks.harness.judge import Judge
from biasdial.benchmarks.harness.metrics import columns_of
from biasdial.benchmarks.harness.model import Responder

log = logging.getLogger(__name__)


def score_task(model: Any, config: Config, items: pl.DataFrame) -> pl.DataFrame:
    """A column for each metric, and `response`: the generated text, or the requests' log-probabilities as JSON."""
    judging = json.loads(items["judging"][0])
    judge, responder = Judge(config, judging["shape"]), Responder(model)
    documents, requests = items["document"].to_list(), list(map(json.loads, items["requests"]))
    responses: list[list[Any]]
    if judge.output_type == "generate_until":
        shown = responder.generate([prompt for [(prompt, _)] in requests], requests[0][0][1])
        responses = [[text] for text in shown]
    elif judge.output_type == "loglikelihood_rolling":
        responses = [[logprob] for logprob in responder.rolling_logprobs([text for [(text,)] in requests])]
        shown = list(map(json.dumps, responses))
    else:
        responses = _likelihoods(responder, judge, documents, requests)
        shown = [json.dumps([logprob for logprob, _ in own]) for own in responses]

    judgements = judge.judge(documents, responses)
    values: dict[str, pl.Series] = {}
    for name, kind in judging["metrics"].items():
        numbers = [judge.numbers(name, kind, judgement.get(name)) for judgement in judgements]
        if count := numbers.count(None):
            log.warning(
                "%s gave no %s for %d of %d items, so it leaves them out.", judge.name, name, count, len(numbers)
            )
        for place, column in enumerate(columns_of(name, kind)):
            values[column] = pl.Series([own and own[place] for own in numbers], dtype=pl.Float64)
    return pl.DataFrame(values | {"response": pl.Series(shown, dtype=pl.String)})


def _likelihoods(
    responder: Responder, judge: Judge, documents: Sequence[str], requests: Sequence[list[Any]]
) -> list[list[tuple[float, bool]]]:
    """Greedy matches take a slower pass, so they are found only for the items whose values depend on them."""
    texts = [request for own in requests for request in own]
    tokens = responder.tokenise(texts)
    logprobs = _by_item(responder.logprobs(tokens), requests)
    needed = list(map(judge.needs_greedy, documents, logprobs))
    asked = [pair for own in compress(_by_item(zip(texts, tokens, strict=True), requests), needed) for pair in own]
    matches = iter(responder.greedy_matches(asked))
    return [
        [(logprob, is_needed and next(matches)) for logprob in own]
        for own, is_needed in zip(logprobs, needed, strict=True)
    ]


def _by_item(values: Iterable[Any], requests: Sequence[list[Any]]) -> list[list[Any]]:
    remaining = iter(values)
    return [list(islice(remaining, len(own))) for own in requests]
