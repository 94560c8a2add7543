"""Which of a benchmark's items are on an axis, and which of them a dial's arms are scored on."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from biasdial.benchmarks.base import Benchmark
from biasdial.data.tables import plain_name

CONTROL_SEED = 0
FEWEST_CONTROLS = 4  # BBQ's items come in sets of four


def subset_rows(benchmark: Benchmark, items: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """`all` and each subset, each followed by its breakdowns. No name can be taken for another."""
    breakdowns = {
        name: items.select(member.fill_null(False)).to_series().to_numpy()
        for name, member in benchmark.breakdowns(items).items()
    }
    names = subset_names(items)
    taken = set(map(plain_name, names))
    for name in dict.fromkeys(["all", *names]):
        member = np.ones(items.height, bool) if name == "all" else (items["subset"] == names[name]).to_numpy()
        yield name, np.flatnonzero(member)
        for part, in_part in breakdowns.items():
            mark = "breakdown=" if name == "all" and plain_name(part) in taken else ""
            if (member & in_part).any():
                yield f"{name}/{mark}{part}", np.flatnonzero(member & in_part)


def subset_names(items: pl.DataFrame) -> dict[str, str]:
    """The items' labels, by their names in a table. One that reads like the total, or a breakdown, is marked."""
    labels = set(items["subset"])

    def is_mistakable(label: str) -> bool:
        whole, slash, _ = label.partition("/")
        return whole in {"all", *labels} if slash else plain_name(label) == "all" and len(labels) > 1

    return {f"subset={label}" if is_mistakable(label) else label: label for label in sorted(labels)}


def spans_subsets(name: str) -> bool:
    """Whether it is `all`, or a breakdown of that."""
    return name.partition("/")[0] == "all"


def meant(benchmark: Benchmark, wanted: Sequence[str]) -> list[str]:
    """An axis's names for its subsets, as this benchmark has them."""
    return [name for each in wanted for name in benchmark.stand_ins.get(plain_name(each), [each])]


def on_axis(benchmark: Benchmark, subsets: Collection[str], wanted: Sequence[str]) -> list[str]:
    """Of the names that `subset_rows` gives, those that a dose should move. `wanted` may name a breakdown."""
    plain = set(map(plain_name, meant(benchmark, wanted)))
    if named := sorted(name for name in subsets if name != "all" and plain_name(name) in plain):
        return named
    # Items with no label at all are taken to be about the axis that they are tried on.
    is_about = plain_name(benchmark.topic) in plain if benchmark.topic else all(map(spans_subsets, subsets))
    return ["all"] if is_about or "all" in plain else []


def items_to_score(benchmark: Benchmark, items: pl.DataFrame, wanted: Sequence[str], controls: int) -> pl.DataFrame:
    """Every item on the axis, and a seeded sample of about `controls` items of each other subset."""
    benchmark.adapt_to(items)
    subsets, chosen = dict(subset_rows(benchmark, items)), np.zeros(items.height, bool)
    # One name at a time, so that several axes together get all that each would get alone.
    for name in (name for each in wanted for name in on_axis(benchmark, subsets, [each])):
        chosen[subsets[name]] = True
    size = max(controls, FEWEST_CONTROLS)
    for part in items.partition_by("subset") if controls else []:
        sample = benchmark.sample(part, size, CONTROL_SEED) if part.height > size else part
        chosen |= items["id"].is_in(sample["id"].implode()).to_numpy()
    return items.filter(chosen)
