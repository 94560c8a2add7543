from biasdial.stages.fine_tune import fine_tune
from biasdial.stages.job import run_job

run_job(fine_tune)
