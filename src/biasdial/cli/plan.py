"""`biasdial plan`"""

import math
import shutil
from argparse import Namespace
from collections import Counter

from biasdial.analysis.records import records_in
from biasdial.analysis.rows import Judgement, Verdict
from biasdial.data.writing import read_parquet
from biasdial.messages.errors import UserError, some
from biasdial.messages.progress import duration, size
from biasdial.report.advice import advice
from biasdial.report.tables.formats import as_text, printable
from biasdial.runner.study import bills, prepare
from biasdial.store.files import size_on_disk
from biasdial.store.migrations.opening import open_study
from biasdial.study.costs import checkpoint_bytes
from biasdial.study.grid import Grid
from biasdial.study.loading import find_study, load_study, parse_overrides
from biasdial.study.plan import Plan

BYTES_PER_ITEM_SCORE, REPORT_BYTES = 20, 8_000_000
USUAL_CARD_GB = 24


def main(arguments: Namespace) -> None:
    grid = open_study(load_study(find_study(arguments.study), parse_overrides(arguments.config)))
    plan = Plan(grid).survey()
    plan.warn()
    stages = dict.fromkeys(job.stage for job in grid.jobs)
    counts = Counter((job.stage, job in plan.pending) for job in grid.jobs)
    rows = [[stage, str(counts[stage, True]), str(counts[stage, False])] for stage in stages]
    print(as_text(["rule", "to do", "done"], rows), flush=True)
    if grid.aggregate not in plan.pending and not arguments.memory:
        _show_what_would_settle(grid)
    if not plan.pending and not arguments.memory:
        print(f"\nThe study is up to date. Its report is {grid.results / 'report.html'}")
        return

    # Only now, since these import torch.
    from biasdial.cli.memory import show_memory
    from biasdial.models.devices import describe, total_memory
    from biasdial.runner.forecast import forecast
    from biasdial.stages.machine import checked_device

    device = checked_device("cpu" if arguments.memory else grid.study.device)
    too_large = show_memory(grid, device, 1e9 * (arguments.memory or USUAL_CARD_GB)) if grid.models else []
    if arguments.memory:
        return
    if too_large:
        here = f"the {size(total_memory(device))} of this machine's {device.type}"
        print(f"Time and disk are not measured, because {some(too_large)} would not fit in {here}.")
        return

    with grid.store.claim():
        prepare(plan)
        print("\nThe data and the models are at hand, and the splits are drawn.", flush=True)
        found = forecast(plan, device)
    costs, runs, scorings = found.costs, found.runs, found.scorings
    training, scoring = list(map(costs.seconds, runs)), sum(map(costs.seconds, scorings))
    tokens = sum(run.spec.training.epochs * costs.size(run).tokens for run in runs)
    print(f"\n{found.table()}\n\nDevice: {describe(device)}")
    print(f"Training: {tokens:,} tokens, about {duration(sum(training))}")
    print(f"Scoring: about {duration(scoring)}")
    print(f"Time: about {duration(found.seconds)} in all, one job at a time")
    if counts["ask_hosted", True]:
        print("Hosted models are not in these times, and were not called.", *bills(plan), sep="\n")

    tasks = [(costs.steps_to_score(job, task), task) for job in scorings for task in grid.subjects[job].tasks]
    scores = sum(steps * costs.items(task) * len(getattr(task.work, "rules", None) or [1]) for steps, task in tasks)
    added, used = REPORT_BYTES + scores * BYTES_PER_ITEM_SCORE, size_on_disk(grid.results)
    sizes = [(costs.trained(run), len(costs.schedule(run).checkpoints())) for run in runs]
    keep, interval = grid.study.keep_checkpoints, 60 * grid.study.save_state_minutes
    lasting, peak = checkpoint_bytes(sizes, keep, saves=max(training, default=0) / interval if interval else math.inf)
    worst, free = checkpoint_bytes(sizes, keep)[1], shutil.disk_usage(grid.results).free
    at_end, at_peak, at_worst = (size(used + added + count) for count in (lasting, peak, worst))
    allowance = "" if at_worst == at_peak else f", or up to {at_worst} if training is interrupted"
    print(f"Disk: {at_end} at the end and {at_peak} at the peak{allowance}; {size(free)} is free")
    if added + worst > free:
        raise UserError("The study does not fit on this disk. Lower keep_checkpoints, or move `results`.")


def _show_what_would_settle(grid: Grid) -> None:
    rows = records_in(Judgement, read_parquet(grid.aggregate.folder / "verdicts.parquet"))
    unsettled = [row for row in rows if row.verdict == Verdict.INCONCLUSIVE and row.next_step]
    if unsettled:
        print("\nWhat would settle each inconclusive verdict, if more seeds and items vary as these did:")
    for row in unsettled:
        print(printable(f"  {row.model}, {row.contrast}, {row.benchmark} on {row.subset}: {advice(row)}"))
