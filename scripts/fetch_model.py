from biasdial.stages.fetch_model import fetch_model
from biasdial.stages.job import run_job

run_job(fetch_model)
