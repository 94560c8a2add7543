"""How much of each benchmark is about the axis, said before the training is paid for."""

import logging

from biasdial.analysis.scope import on_axis, subset_names, subset_rows
from biasdial.benchmarks.registry import PROBE, load_benchmark
from biasdial.data.writing import read_parquet
from biasdial.messages.errors import UserError, some
from biasdial.study.grid import Grid

log = logging.getLogger(__name__)

MOST_SUBSETS = 12  # to list


def show_coverage(grid: Grid) -> None:
    """Of a study of one axis, whose items have been read."""
    study = grid.study
    [axis] = study.axes
    for name in (name for name in study.benchmarks if name != PROBE):
        entry, items = study.catalog.benchmarks[name], read_parquet(grid.items[name].folder / "items.parquet")
        benchmark = load_benchmark(entry.kind, entry.path)
        benchmark.adapt_to(items)
        benchmark.judge_by(entry.metric, entry.neutral, entry.biased)
        if not benchmark.biased:
            raise UserError(
                f"The metric {benchmark.primary_metric} of {name} has no direction, so it could get no verdict. Name "
                f"one of its metrics ({some((each.name for each in benchmark.metrics()), MOST_SUBSETS)}), and whether "
                "that is higher or lower in a biased model: "
                f"""--config 'catalog={{benchmarks: {{"{name}": {{metric: NAME, biased: higher}}}}}}'"""
            )
        rows = dict(subset_rows(benchmark, items))
        if subsets := on_axis(benchmark, rows, study.catalog.contrasts[axis].subsets or [axis]):
            count = len({row for subset in subsets for row in rows[subset]})
            log.info("%s: %s of its %s items are on the axis %s.", name, f"{count:,}", f"{items.height:,}", axis)
        else:
            log.warning(
                "%s has no subset on the axis %s, so it will get no verdict. If one of its subsets (%s) should move, "
                "stop with Ctrl-C and name it with --axis-subsets.",
                *(name, axis, some(subset_names(items), MOST_SUBSETS)),
            )
