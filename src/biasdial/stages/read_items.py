"""Read and sample one benchmark's items, so that every model meets the same ones."""

import polars as pl

from biasdial.benchmarks.base import choose_items, load_items
from biasdial.benchmarks.choices import BY_CHOICE
from biasdial.benchmarks.harness.benchmark import HarnessTask
from biasdial.benchmarks.probe import Probe
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.tables import DataFile
from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.corpus import require_unseen
from biasdial.stages.job import Work
from biasdial.stages.make_twins import stored_axis
from biasdial.store.files import Json, digest
from biasdial.study import specs


def read_items(spec: specs.ReadItems, job: Work) -> Json:
    entry, benchmark = spec.benchmark, load_benchmark(spec.benchmark.kind, spec.benchmark.path)
    if spec.twins:
        benchmark = Probe({axis: stored_axis(folder, job.records) for axis, folder in spec.twins.items()})
    table = load_items(benchmark, DataFile(**spec.data.model_dump(), metadata=entry.metadata), entry.subsets)
    items = choose_items(benchmark, table.frame, None, entry.limit, entry.seed)
    if spec.by_choice:
        items = items.with_columns(pl.lit(True).alias(BY_CHOICE))
    if spec.corpus:
        require_unseen(read_parquet(spec.corpus / "corpus.parquet"), items)
    # Read again, they may differ, as when a hub's data set has moved. Scores of other texts must not pass for theirs.
    texts = items.select(pl.selectors.by_name("id", *benchmark.texts or items.columns, require_all=False))
    result: Json = {"items": items.height, "available": table.frame.height, "skipped": table.skipped_counts()}
    if "named_after" in table.how:  # which is in no key, so the plan compares it with the file's name
        result["named_after"] = table.how["named_after"]
    content = repr(texts.rows())
    if isinstance(benchmark, HarnessTask):
        # A new version of a task may judge the same texts in another way. As in a key, the first one leaves no mark.
        tasks, earlier = digest(sorted(set(items["judging"])))[:16], job.records.get(job.folder)
        first = earlier.result.get("first_tasks", tasks) if earlier else tasks
        result |= {"harness": benchmark.made_with(), "first_tasks": first}
        content += "" if tasks == first else tasks
    result["content"] = f"{table.frame.height}:{digest(content)[:16]}"
    return result | {"written": [write_parquet(items, job.folder / "items.parquet")]}
