"""Finding what the release of format 1 misread, such as a user's file with NA for a sentence."""

from pathlib import Path

from biasdial.messages.errors import UserError
from biasdial.study import specs


def read_otherwise(spec: specs.ReadItems | specs.ReadCorpus, folder: Path | None, count: int) -> str | None:
    """What today's reader makes of the file, if that is not the `count` rows that `folder` was made from."""
    import polars as pl

    from biasdial.benchmarks.base import load_items
    from biasdial.benchmarks.registry import load_benchmark
    from biasdial.data.tables import DataFile
    from biasdial.data.writing import read_parquet
    from biasdial.doses.corpus import prepare_corpus

    try:
        if isinstance(spec, specs.ReadCorpus):
            rows = prepare_corpus(DataFile(**spec.data.model_dump()), spec.layout, spec.excluded).frame
        else:
            data = DataFile(**spec.data.model_dump(), metadata=spec.benchmark.metadata)
            rows = load_items(load_benchmark(spec.benchmark.kind), data, spec.benchmark.subsets).frame
    except UserError:
        return "refuses it"
    if rows.height != count:
        return f"finds {rows.height:,}"
    if folder and isinstance(spec, specs.ReadItems):
        stored = read_parquet(folder / "items.parquet").sort("id")
        labels = pl.selectors.by_name("cluster", "stratum", "target", require_all=False)
        for now in rows.join(stored, on="id", how="semi").sort("id").select(labels):
            if now.name not in stored.columns or stored[now.name].to_list() != now.to_list():
                return "finds clusters, groups or targets that were passed over"
    return None
