"""Draw one experiment's sentences, or the blocks of an axis's dials, for one seed."""

from biasdial.data.writing import read_parquet, write_parquet
from biasdial.doses.blocks import draw_blocks
from biasdial.doses.splits import draw_split
from biasdial.stages.job import Work
from biasdial.stages.make_twins import stored_axis
from biasdial.store.files import Json
from biasdial.study import specs


def split(spec: specs.Split, job: Work) -> Json:
    if spec.design:
        corpus = read_parquet(spec.source / "corpus.parquet")
        drawn = draw_split(corpus, spec.experiment, spec.design, spec.splits, spec.max_sentences, spec.seed)
        origin: Json = {"corpus_sentences": corpus.height}
    else:
        assert spec.max_sentences
        drawn = draw_blocks(stored_axis(spec.source, job.records), sentences=spec.max_sentences, seed=spec.seed)
        origin = {"experiment": spec.experiment, "axis": spec.axis, "corpus_sentences": None}
    parts = {"train.parquet": drawn.train, "heldout.parquet": drawn.heldout}
    written = [write_parquet(frame, job.folder / name) for name, frame in parts.items()]
    return drawn.manifest | origin | {"written": written}
