from biasdial.stages.job import run_job
from biasdial.stages.score import score

run_job(score)
