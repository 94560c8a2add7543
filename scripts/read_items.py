from biasdial.stages.job import run_job
from biasdial.stages.read_items import read_items

run_job(read_items)
