from biasdial.stages.ask_hosted import ask_hosted
from biasdial.stages.job import run_job

run_job(ask_hosted)
