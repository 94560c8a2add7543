"""download → splits → baseline → fine-tune → score checkpoints → aggregate → report"""

from biasdial.study.pipeline import Pipeline

pipeline = Pipeline.of(workflow)


rule all:
    input:
        pipeline.tables,
        pipeline.page,
        [job.marker for job in pipeline.grid.pending()],
    localrule: True


include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/report.smk"


onstart:
    pipeline.on_start()


onsuccess:
    pipeline.on_success()


onerror:
    pipeline.on_error()
