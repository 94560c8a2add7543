from biasdial.stages.download import download
from biasdial.stages.job import run_job

run_job(download)
