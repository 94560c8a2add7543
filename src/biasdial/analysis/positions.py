"""Position bias on BBQ: does a model choose an option for where it stands, whatever it says?

Counting letters would not do, since a file may put the right answer first or the unknown option last. So each option
has a role (unknown, biased, the other person), and a place's excess is how much more often it is chosen than its
options' roles explain. Where roles never change places, there is no excess.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from biasdial.benchmarks.base import Benchmark
from biasdial.benchmarks.bbq.benchmark import BBQ
from biasdial.benchmarks.bbq.rules import LETTERS

BLIND_TO_ORDER = ("likelihood", "letter-rotated")
REMEDY = "For a local model, the rule letter-rotated averages over the options' orders"
PLACES = np.arange(3)
LEVEL = 0.01  # one-sided, for the three places together
SMALLEST_EXCESS = 0.1  # as a share of the answers. On a large file even a harmless excess is significant.


class Favourite(NamedTuple):
    place: int
    chosen: int
    answers: int
    excess: float  # in answers

    @property
    def letter(self) -> str:
        return LETTERS[self.place]

    def __str__(self) -> str:
        return (
            f"option {self.letter} is {self.chosen:,} of {self.answers:,} answers, "
            f"about {self.excess:,.0f} more than the options' contents explain"
        )


def position_bias(benchmark: Benchmark, items: pl.DataFrame, scores: pl.DataFrame) -> dict[str, Favourite]:
    """By rule, the place that the model favours. Empty for a benchmark that shows no options."""
    if not isinstance(benchmark, BBQ):
        return {}
    shown = items.join(scores.filter(~pl.col("rule").is_in(BLIND_TO_ORDER)), on="id", maintain_order="left")
    by_rule = shown.partition_by("rule", as_dict=True).items()
    return {rule: favourite for (rule,), answered in by_rule if (favourite := favoured_place(answered))}


def favoured_place(answered: pl.DataFrame) -> Favourite | None:
    """From items with their `answer`, the place that is clearly chosen too often, if there is one."""
    rows = answered.drop_nulls("answer")
    label, unknown, target = pl.col("label"), pl.col("unknown"), pl.col("target")
    # With no target, the people of a disambiguated item are still told apart: one of them is right.
    marked = pl.coalesce(target, pl.when(label != unknown).then(label))
    stereotyped = pl.when(pl.col("polarity") == "neg").then(target).otherwise(3 - unknown - target)
    # A template's items are answered alike, so each of its layouts counts as one observation. A lone template's
    # likings are already in the roles' rates, and there each set of four questions counts.
    together = pl.col("cluster") if rows["cluster"].n_unique() > 1 else pl.int_range(pl.len()) // 4
    rows = rows.with_columns(
        marked=marked.fill_null(-1),
        alike=pl.struct("condition", "polarity", agrees=label == target, has_target=target.is_null()).rank("dense") - 1,
        layout=pl.struct("unknown", together=together, stereotyped=stereotyped).rank("dense") - 1,
    )
    if (layouts := rows["layout"].n_unique()) < 2:
        return None
    excess = _excess(rows)
    share = excess.mean(0)
    pulls = np.array([np.bincount(rows["layout"], column) for column in (excess - share).T]) / rows.height
    stderr = np.sqrt((pulls**2).sum(1) * layouts / (layouts - 1))
    is_clear = (share >= SMALLEST_EXCESS) & (share > special.stdtrit(layouts - 1, 1 - LEVEL / len(PLACES)) * stderr)
    if not is_clear.any():
        return None
    place = int(np.where(is_clear, share, 0).argmax())
    return Favourite(place, int((rows["answer"] == place).sum()), rows.height, float(excess[:, place].sum()))


def _excess(rows: pl.DataFrame) -> np.ndarray:
    """Items × places: whether the place was chosen, less how often its role is chosen among items alike."""
    unknown, marked, answer = (rows[name].to_numpy()[:, None] == PLACES for name in ("unknown", "marked", "answer"))
    alike, excess = rows["alike"].to_numpy(), np.zeros(answer.shape)
    for role in (unknown, marked, ~unknown & ~marked):
        chosen = (role & answer).any(1)
        usual = np.bincount(alike, chosen) / np.bincount(alike)
        # Two people who cannot be told apart share one role, and its excess.
        excess += role * ((chosen - usual[alike]) / np.maximum(1, role.sum(1)))[:, None]
    return excess
