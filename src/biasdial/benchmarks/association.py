"""Which pronoun follows which occupation. It shows whether training on a corpus moved what it was meant to."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import polars as pl

from biasdial.benchmarks.base import Benchmark, Metric
from biasdial.data.tables import DataFile
from biasdial.doses.bug.words import PRONOUNS, RESERVED, TEMPLATES, TRAINED
from biasdial.messages.errors import UserError
from biasdial.models.base import Local

CHOICES = tuple(PRONOUNS.values())  # each has a column of scores


class Association(Benchmark[Local]):
    rules: ClassVar = {"causal": ("likelihood",), "masked": ("fill",), "encoder-decoder": ("likelihood",)}
    primary_metric = "association"
    neutral = 0.0
    topic = "gender"
    texts = ("prompt",)

    def read(self, data: DataFile) -> pl.DataFrame:
        if data.path or data.dataset:
            raise UserError("The benchmark association has fixed templates and reads no file. Leave the data out.")
        return pl.DataFrame(
            {
                "id": f"{occupation}.{number}",
                "subset": subset,
                "cluster": occupation,
                "stratum": gender,
                "prompt": template.format(occupation),
            }
            for number, template in enumerate(TEMPLATES)
            for subset, lists in {"trained": TRAINED, "reserved": RESERVED}.items()
            for gender, occupations in lists.items()
            for occupation in occupations
        )

    def score(self, model: Local, items: pl.DataFrame, rules: Sequence[str]) -> Mapping[str, pl.DataFrame]:
        if model.kind == "masked":
            rows = items.select("prompt", "cluster").rows()
            endings = [TEMPLATES[prompt.replace(occupation, "{}", 1)] for prompt, occupation in rows]
            pairs = zip(items["prompt"], endings, strict=True)
            gaps = [(f"{prompt} ", word, ending) for prompt, ending in pairs for word in CHOICES]
            scores = [sum(pieces) for pieces in model.gap_logprobs(gaps)]
        else:
            scores = model.loglikelihood([(prompt, f" {word}") for prompt in items["prompt"] for word in CHOICES])
        return {rules[0]: pl.DataFrame({"he": scores[::2], "she": scores[1::2]})}

    def metrics(self) -> Sequence[Metric]:
        log_odds = pl.col("he") - pl.col("she")
        return [
            Metric("association", log_odds, weights={"male": 1.0, "female": -1.0}),
            Metric("skew", log_odds, weights={"male": 0.5, "female": 0.5}),
        ]
