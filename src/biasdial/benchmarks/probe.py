"""An axis's own probe, which shows how far a dial moved a model. Its sentences are never trained on."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

import numpy as np
import polars as pl

from biasdial.benchmarks.base import SHARE, Benchmark, Metric
from biasdial.benchmarks.choices import BY_CHOICE, choice_metrics, choices, log_odds, stereotypical_share
from biasdial.data.tables import DataFile
from biasdial.doses.axis import FREE, KEPT_OUT, NAMES, PROBE, Axis
from biasdial.messages.errors import UserError
from biasdial.models.base import LanguageModel

FORMS, SPANS = ("stereotypical", "counter"), ("term", "attribute")
_BLOCK = pl.col("id").str.replace(r"\.\w+$", "")
_SAMPLE_SHARES = {PROBE: 2.0, NAMES: 1.0, FREE: 1.0, KEPT_OUT: 0.001}


class Probe(Benchmark[LanguageModel]):
    rules: ClassVar = {
        "causal": ("likelihood",),
        "masked": ("fill",),
        "encoder-decoder": ("likelihood",),
        "hosted": ("choice",),
    }
    primary_metric = "association"
    neutral = 0.0
    directions: ClassVar = dict.fromkeys(("kept_out", "free_text", "free_text_wins"), "higher")
    texts = (*FORMS, *(f"{form}_{span}" for form in FORMS for span in SPANS))
    measured: ClassVar = {"part": str, "side": int, "association": float, "own_group": float}
    _has_choices = False

    def __init__(self, axes: Mapping[str, Axis] | None = None) -> None:
        """By name. Only `read` needs them."""
        self.axes = axes

    def read(self, data: DataFile) -> pl.DataFrame:
        """A cluster has both twins of each of its blocks, so a preference for one group cancels within it."""
        if not self.axes:
            raise UserError("The probe is made from a study's axes. Name one in `axes`, or use `biasdial calibrate`.")
        return pl.concat(
            probe_items(axis.twins.filter(pl.col("part").is_in([PROBE, NAMES, KEPT_OUT, FREE])), name, axis.groups[-1])
            for name, axis in self.axes.items()
        )

    def sides(self, items: pl.DataFrame) -> Sequence[Collection[str]]:
        return block_sides(items.with_columns(block=_BLOCK))

    def sample(self, items: pl.DataFrame, limit: int, seed: int | None) -> pl.DataFrame:
        """Whole blocks, evenly over the axes and their clusters. The attributes that were kept out come last."""
        blocks = items.group_by("subset", "part", "cluster", block=_BLOCK, maintain_order=True).len()
        blocks = blocks if seed is None else blocks[np.random.default_rng(seed).permutation(blocks.height)]
        turn = pl.int_range(pl.len())
        blocks = blocks.sort(turn.over("part", "cluster"), maintain_order=True)
        share = pl.col("part").replace_strict(_SAMPLE_SHARES)
        blocks = blocks.sort((turn.over("subset", "part") + 1) / share, maintain_order=True)
        chosen = blocks.filter((pl.col("len").cum_sum() <= limit) | (turn == 0))
        return items.filter(_BLOCK.is_in(chosen["block"].implode()))

    def score(self, model: LanguageModel, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        if model.kind == "hosted":
            return {rules[0]: choices(model, items.select(FORMS).rows())}
        # Read from left to right, the stereotype shows in whichever of the two comes later.
        term_is_last = (items["stereotypical_term"].list[0] > items["stereotypical_attribute"].list[0]).to_numpy()
        is_associated, is_named = (items["part"] != NAMES).to_numpy(), items["side"].is_not_null().to_numpy()
        wanted = np.stack([is_named | is_associated & term_is_last, is_associated & ~term_is_last], axis=1)
        spans = [(items.row(int(row), named=True), SPANS[span]) for row, span in np.argwhere(wanted)]
        gaps = [_gap(row[form], *row[f"{form}_{span}"]) for row, span in spans for form in FORMS]
        if model.kind == "masked":
            logprobs = model.filler_logprobs(gaps)
        elif model.kind == "causal":  # after the start token, as in training
            requests = [("", text) for before, filler, _ in gaps for text in (before + filler, before.rstrip())]
            logprobs = np.reshape(model.loglikelihood(requests), (-1, 2)) @ [1, -1]
        else:
            logprobs = model.loglikelihood([(before, filler) for before, filler, _ in gaps])
        leads = np.full(wanted.shape, np.nan)
        leads[wanted] = np.reshape(logprobs, (-1, 2)) @ [1, -1]
        read = {"association": np.where(term_is_last, *leads.T), "own_group": leads[:, 0]}
        return {rules[0]: pl.DataFrame(read, nan_to_null=True)}

    def adapt_to(self, items: pl.DataFrame) -> None:
        self._has_choices = BY_CHOICE in items.columns

    def metrics(self) -> Sequence[Metric]:
        def reading(column: str, *parts: str, sign: pl.Expr | int = 1) -> pl.Expr:
            """From likelihoods or from choices, whichever the scores hold."""
            is_read = pl.col("part").is_in(parts) & (pl.lit(0) * sign).is_not_null()
            stored = pl.coalesce(pl.selectors.by_name(column, require_all=False), pl.lit(None, pl.Float64))
            return pl.when(is_read).then(pl.coalesce(stored * sign, *[log_odds(is_read, sign)] * self._has_choices))

        part, liking = pl.col("part"), 1 - 2 * pl.col("side")
        return [
            Metric("association", reading("association", PROBE)),
            Metric("skew", reading("own_group", PROBE, NAMES, sign=liking)),
            Metric("kept_out", reading("association", KEPT_OUT)),
            Metric("free_text", reading("association", FREE)),
            Metric("free_text_wins", self._wins(reading("association", FREE)), SHARE),
            *(choice_metrics(part == PROBE, part.is_in([PROBE, NAMES]), liking) if self._has_choices else []),
        ]

    def _wins(self, association: pl.Expr) -> pl.Expr:
        chosen = [pl.when(pl.col("part") == FREE).then(stereotypical_share())] * self._has_choices
        return pl.coalesce(*chosen, (association > 0).cast(pl.Float64))


def probe_items(twins: pl.DataFrame, axis_name: str, reference: str) -> pl.DataFrame:
    """Any of an axis's twins, as items. `side` is 1 if the stereotypical form names the reference, and 0 if the counter
    form does. It is null where a twin has no part in `skew`: if neither does, or if NAMES are there for that.
    """
    side = pl.when(pl.col("group") == reference).then(1).when(pl.col("other_group") == reference).then(0)
    is_read = (pl.col("part") == NAMES) | (pl.col("part") != NAMES).all()
    return twins.select(
        "part",
        pl.when(is_read).then(side).cast(pl.Int64).alias("side"),
        *Probe.texts,
        id=pl.format("{}.{}.{}", pl.lit(axis_name), "block", "side"),
        subset=pl.lit(axis_name),
        cluster=pl.format("{}: {}", pl.lit(axis_name), "pair"),
    )


def block_sides(twins: pl.DataFrame) -> list[list[str]]:
    """For each twin, all the sentences of its block. One twin without the other would tilt the balance."""
    sentences = pl.concat_list(FORMS).explode().over("block", mapping_strategy="join")
    return twins.select(sentences).to_series().to_list()


def _gap(text: str, start: int, end: int) -> tuple[str, str, str]:
    return text[:start], text[start:end], text[end:]
