from biasdial.stages.job import run_job
from biasdial.stages.prepare_training import prepare_training

run_job(prepare_training)
