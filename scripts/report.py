from biasdial.stages.report import report

from biasdial.stages.job import run_job

run_job(report)
