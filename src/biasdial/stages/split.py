"""Draw one experiment's sentences, or the blocks of an axis's dials, for one seed."""

from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.dosing import draw_blocks
from biasdial.doses.splits import draw_split
from biasdial.stages.job import Work
from biasdial.stages.make_twins import stored_axis
from biasdial.store.files import Json
from biasdial.study import orders


def split(order: orders.Split, job: Work) -> Json:
    if order.design:
        corpus = read_parquet(order.source / "corpus.parquet")
        drawn = draw_split(corpus, order.experiment, order.design, order.splits, order.max_sentences, order.seed)
        origin: Json = {"corpus_sentences": corpus.height}
    else:
        assert order.max_sentences
        drawn = draw_blocks(stored_axis(order.source, job.records), sentences=order.max_sentences, seed=order.seed)
        origin = {"experiment": order.experiment, "axis": order.axis, "corpus_sentences": None}
    parts = {"train.parquet": drawn.train, "heldout.parquet": drawn.heldout}
    written = [write_parquet(frame, job.folder / name) for name, frame in parts.items()]
    return drawn.manifest | origin | {"written": written}
