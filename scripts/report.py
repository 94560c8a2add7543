from biasdial.stages.job import run_job
from biasdial.stages.report import report

run_job(report)
