from biasdial.stages.job import run_job
from biasdial.stages.read_corpus import read_corpus

run_job(read_corpus)
