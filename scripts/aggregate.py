from biasdial.stages.aggregate import aggregate
from biasdial.stages.job import run_job

run_job(aggregate)
