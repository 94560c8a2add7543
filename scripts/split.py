from biasdial.stages.job import run_job
from biasdial.stages.split import split

run_job(split)
