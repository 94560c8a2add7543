"""Read and clean the corpus, once for all its splits."""

import logging

from biasdial.data.tables import DataFile
from biasdial.data.writing import write_parquet
from biasdial.doses.corpus import prepare_corpus
from biasdial.stages.job import Work
from biasdial.store.files import Json
from biasdial.study import specs

log = logging.getLogger(__name__)


def read_corpus(spec: specs.ReadCorpus, job: Work) -> Json:
    table = prepare_corpus(DataFile(**spec.data.model_dump()), spec.layout, spec.excluded)
    skipped, written = table.skipped_counts(), [write_parquet(table.frame, job.folder / "corpus.parquet")]
    log.info("%d sentences; left out: %s.", table.frame.height, skipped or "none")
    return {"sentences": table.frame.height, "skipped": skipped, "read_as": table.how, "written": written}
