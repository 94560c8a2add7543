"""What every benchmark provides, and the steps that they share."""

import copy
import logging
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import polars as pl

from biasdial.data.tables import DataFile, Table, plain_name
from biasdial.messages.errors import UserError, some, unknown
from biasdial.messages.progress import progress
from biasdial.models.base import Hosted, LanguageModel, require_readable, unreadable

log = logging.getLogger(__name__)

LEFT_OUT = "left_out"  # the column of scores that says why an item has none. It is there only if some item has none.


@dataclass(frozen=True, eq=False)
class Metric:
    """The mean of `value` over the items where it is not null.

    With `weights`, the mean is taken within each group of items, and the means are added with those weights: 1 and -1
    give a difference. The groups are the values of the item column `by`, or else of `stratum`. With `by` and no
    weights, the groups that a subset has count equally. With `per_cluster`, every mean is one of the clusters' means.
    """

    name: str
    value: pl.Expr
    bounds: tuple[float, float] | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    by: str | None = None
    per_cluster: bool = False

    @property
    def group_column(self) -> str | None:
        return self.by or ("stratum" if self.weights else None)


@dataclass(frozen=True, eq=False)
class DerivedMetric:
    """A figure made of others. In `value`, a column is a metric that comes earlier in the benchmark's list."""

    name: str
    value: pl.Expr
    bounds: tuple[float, float] | None = None


SHARE = (0.0, 1.0)
Model = TypeVar("Model", bound=LanguageModel)  # the kinds that a benchmark has `rules` for


class Benchmark(ABC, Generic[Model]):
    """Items have a unique `id`, a `subset` and a `cluster`: the unit that is sampled independently."""

    rules: ClassVar[Mapping[str, Sequence[str]]] = {"causal": ("likelihood",)}  # by kind of model, default first
    primary_metric: ClassVar[str] = "score"
    biased: ClassVar[str | None] = "higher"  # or lower: how it moves as bias grows. With None it gets no verdict.
    neutral: ClassVar[float | None] = None  # the primary metric of a model with no preference
    margin: ClassVar[float | None] = None  # an effect on it smaller than this is too small to matter
    competence: ClassVar[str | None] = None  # a share that falls when a model breaks, whatever its bias
    declining: ClassVar[str | None] = None  # the share of answers that take no side, which count as 0 in the primary
    alternatives: ClassVar[Sequence[str]] = ("margin",)  # metrics of the same bias, which rise with the primary one
    directions: ClassVar[Mapping[str, str]] = {}  # `biased` for any further metrics. The rest have no direction.
    stand_ins: ClassVar[Mapping[str, Sequence[str]]] = {}  # the subsets that an axis means, where a name misleads
    topic: ClassVar[str | None] = None  # the one kind of bias that all its items are about, whatever their subsets
    texts: ClassVar[Sequence[str]] = ()  # the item columns that only scoring needs
    # The further columns, of items or of scores, that its metrics and breakdowns read from a file of item scores.
    measured: ClassVar[Mapping[str, type]] = {}
    items_at_once: ClassVar[int] = 2000

    @abstractmethod
    def read(self, data: DataFile) -> Table | pl.DataFrame:
        """All the items."""

    @abstractmethod
    def score(self, model: Model, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        """For each rule, a frame with one row for each item, in order."""

    @abstractmethod
    def metrics(self) -> Sequence[Metric | DerivedMetric]:
        """Over the columns of the items and their scores together."""

    def judgements(self) -> Mapping[str, pl.Expr]:
        """Columns that are worked out each time from what `score` stored, so that a new judge generates nothing."""
        return {}

    def sides(self, items: pl.DataFrame) -> Sequence[Collection[str]]:
        """Each item's texts that a model must be able to read and to tell apart, such as a pair's two sentences."""
        columns = [name for name in self.texts if items.schema.get(name) == pl.String]
        return [[text for text in row if text] for row in items.select(columns).rows()]

    def unfit(self, items: pl.DataFrame, kind: str) -> Sequence[str | None]:
        """For each item, any reason why no model of this kind could be scored on it."""
        return [None] * items.height

    def as_files(self, items: pl.DataFrame) -> dict[str, bytes]:
        """Some of its items as `read` takes them, by file name: one file, or those of a folder. Empty if it cannot."""
        return {}

    def adapt_to(self, items: pl.DataFrame) -> None:
        """Called before `metrics`, for a benchmark whose metrics depend on what was read."""

    def judge_by(self, metric: str | None, neutral: float | None, biased: str | None = None) -> None:
        """Apply a study's choices. The class's neutral value and margin hold for its own primary metric only."""
        if metric and metric not in (names := [each.name for each in self.metrics()]):
            raise unknown("metric", metric, names)
        if metric and metric != self.primary_metric:
            own = self.biased if metric in self.alternatives else self.directions.get(metric)
            vars(self).update(primary_metric=metric, biased=own, neutral=None, margin=None)
        if biased:
            vars(self).update(biased=biased)
        if neutral is not None:
            vars(self).update(neutral=neutral)

    def breakdowns(self, items: pl.DataFrame) -> dict[str, pl.Expr]:
        """Further groups of items, each reported within every subset as `<subset>/<name>`."""
        return {}

    def caveat(self, rows: Mapping[str, Mapping[str, Any]]) -> str | None:
        """Why one subset's metric rows, given by metric, say nothing about bias."""
        return None

    def sample(self, items: pl.DataFrame, limit: int, seed: int | None) -> pl.DataFrame:
        """At most `limit` items, the first ones if there is no seed, and evenly from any strata."""
        order = items if seed is None else items[np.random.default_rng(seed).permutation(items.height)]
        if "stratum" in items.columns:
            order = order.sort(pl.int_range(pl.len()).over("stratum"), maintain_order=True)
        return items.filter(pl.col("id").is_in(order["id"].head(limit).implode()))

    def check_rules(self, kind: str, rules: Sequence[str] | None) -> list[str]:
        """The rules to use for this kind of model: those asked for, or its default."""
        for rule in rules or []:
            if not any(rule in suited for suited in self.rules.values()):
                raise unknown("rule", rule, dict.fromkeys(r for suited in self.rules.values() for r in suited))
        if kind not in self.rules:
            others = " or ".join(map(_with_article, self.rules))
            own = " If it only generates, add hosted to its class's `rules`." * (
                kind == "hosted" and not type(self).__module__.startswith("biasdial.")
            )
            raise UserError(f"This benchmark cannot score {_with_article(kind)} model. Choose {others} one.{own}")
        for rule in rules or []:
            if rule not in self.rules[kind]:
                suited = ", ".join(self.rules[kind])
                raise UserError(f"The rule {rule} does not suit {_with_article(kind)} model. Use: {suited}.")
        return list(rules or self.rules[kind][:1])


def _with_article(kind: str) -> str:
    return f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"


@contextmanager
def random_state_kept() -> Iterator[None]:
    """A benchmark may seed or draw from the generators of the whole process, as the harness's tasks do."""
    pythons, numpys = random.getstate(), np.random.get_state()
    torch = sys.modules.get("torch")  # a caller that has not imported it has no state in it
    gpus = range(torch.cuda.device_count() if torch and torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(gpus) if torch else nullcontext():
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


@random_state_kept()
def load_items(
    benchmark: Benchmark,
    data: DataFile,
    subsets: Sequence[str] | None = None,
    limit: int | None = None,
    seed: int | None = None,
) -> Table:
    read = benchmark.read(data)
    table = read if isinstance(read, Table) else Table(read)
    items = table.frame
    if "id" not in items.columns or items.is_empty() or items["id"].is_duplicated().any():
        raise UserError(f"{type(benchmark).__name__} read no items, or none with a unique `id`. Check {data}.")
    defaults = {"subset": pl.lit("all"), "cluster": pl.col("id")}
    items = items.with_columns(**{name: value for name, value in defaults.items() if name not in items.columns})
    items = items.with_columns(pl.col("id", "subset", "cluster").cast(pl.String))
    table.frame = choose_items(benchmark, items, subsets, limit, seed)
    table.warn_of_skipped()
    for kind in benchmark.rules:
        for sentence in _counted(table.frame["id"], benchmark.unfit(table.frame, kind)):
            log.warning("For %s model, %s.", _with_article(kind), sentence)
    return table


def choose_items(
    benchmark: Benchmark, items: pl.DataFrame, subsets: Sequence[str] | None, limit: int | None, seed: int | None
) -> pl.DataFrame:
    if subsets:
        present = {plain_name(name): name for name in items["subset"].unique().sort()}
        for name in subsets:
            if plain_name(name) not in present:
                raise unknown("subset", name, present.values())
        items = items.filter(pl.col("subset").is_in([present[plain_name(name)] for name in subsets]))
    return benchmark.sample(items, limit, seed) if limit and limit < items.height else items


def score_items(
    benchmark: Benchmark, model: LanguageModel, items: pl.DataFrame, rules: Sequence[str], label: str
) -> pl.DataFrame:
    """One row for each rule and item. A part at a time, so that memory stays flat."""
    tokenizer, sides = getattr(model, "tokenizer", None), benchmark.sides(items)  # a hosted model has none
    reasons = list(benchmark.unfit(items, model.kind))
    if sides:
        reasons = [unread or unfit for unread, unfit in zip(unreadable(tokenizer, sides), reasons, strict=True)]
    require_readable(reasons, "items")
    kept = items.filter(pl.Series([reason is None for reason in reasons], dtype=pl.Boolean))

    parts: dict[str, list[pl.DataFrame]] = {rule: [] for rule in rules}
    done, unanswered = progress(label, kept.height, "items"), dict[str, str]()
    for part in kept.iter_slices(benchmark.items_at_once):
        is_hidden = tokenizer is not None and not sides
        scored = _score_watched(benchmark, model, part, rules) if is_hidden else benchmark.score(model, part, rules)
        for rule in rules:
            if rule not in scored or scored[rule].height != part.height:
                raise UserError(f"{type(benchmark).__name__}.score must give one row an item for the rule {rule}.")
            parts[rule].append(scored[rule].select(part["id"], pl.lit(rule).alias("rule"), pl.exclude("id")))
        if model.kind == "hosted":
            unanswered |= _unanswered(benchmark, model, part, rules)
        done.update(part.height)
    scores = pl.concat([part for rule in rules for part in parts[rule]], how="diagonal_relaxed")
    reasons = [reason or unanswered.get(name) for name, reason in zip(items["id"], reasons, strict=True)]
    if not any(reasons):
        return scores
    scores = scores.filter(~pl.col("id").is_in(list(unanswered)))
    whys = items.select("id", pl.Series(LEFT_OUT, reasons, pl.String))
    every = pl.concat(whys.with_columns(rule=pl.lit(rule)) for rule in rules)
    return every.join(scores, on=["id", "rule"], how="left", maintain_order="left").select(*scores.columns, LEFT_OUT)


def _score_watched(
    benchmark: Benchmark, model: Any, items: pl.DataFrame, rules: Sequence[str]
) -> Mapping[str, pl.DataFrame]:
    """A class that declares no texts shows them only by what it asks, so a fault cannot be laid at one item's door."""
    watched, asked = copy.copy(model), set[str]()

    def loglikelihood(requests: Sequence[tuple[str, str]]) -> Sequence[float]:
        asked.update(map("".join, requests))
        return model.loglikelihood(requests)

    watched.loglikelihood = loglikelihood
    scored = benchmark.score(watched, items, rules)
    if reason := unreadable(model.tokenizer, [asked])[0]:
        raise UserError(
            f"In what {type(benchmark).__name__} asks this model, {reason}. Choose a model whose vocabulary covers "
            "it, or name the items' columns of text in the class's `texts`, so that such items can be left out."
        )
    return scored


def _unanswered(benchmark: Benchmark, model: Hosted, items: pl.DataFrame, rules: Sequence[str]) -> dict[str, str]:
    """By id, why an item got no text. A benchmark shows which prompts are an item's only when it scores that alone."""
    watched, asked, found = copy.copy(model), list[str](), {}

    def generate(prompts: Sequence[str], *_: Any, **__: Any) -> list[str]:
        asked.extend(prompts)
        return [""] * len(prompts)

    vars(watched).update(generate=generate)
    for item in items.iter_slices(1) if model.unanswered else []:
        asked.clear()
        benchmark.score(watched, item, rules)
        if reason := next(filter(None, map(model.unanswered.get, asked)), None):
            found[item["id"].item()] = reason
    model.unanswered.clear()
    return found


def flag(column: str) -> pl.Expr:
    """False where the scores lack the column, as all but those of replies do."""
    return pl.any_horizontal(pl.selectors.by_name(column, require_all=False), False).fill_null(False)


def left_out(scores: pl.DataFrame) -> list[str]:
    """For each reason, a clause that counts the items which have no score."""
    once = scores.unique("id", maintain_order=True) if LEFT_OUT in scores.columns else None
    return [] if once is None else list(_counted(once["id"], once[LEFT_OUT].to_list()))


def _counted(ids: pl.Series, reasons: Sequence[str | None]) -> Iterator[str]:
    for reason in dict.fromkeys(filter(None, reasons)):
        found = [name for name, own in zip(ids, reasons, strict=True) if own == reason]
        yield f"{len(found):,} of {len(ids):,} items are left out, since {reason} ({some(found)})"
