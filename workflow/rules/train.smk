rule prepare_training:
    """Tokenise the splits, and stop here if a model, a benchmark or the disk would fail later."""
    input:
        pipeline.inputs("preparation"),
    output:
        done=pipeline.marker("preparation"),
    log:
        pipeline.log("preparation"),
    threads: pipeline.one_core
    resources:
        mem_mb=pipeline.small_job_memory,
        runtime=pipeline.small_job_minutes,
    conda:
        pipeline.environment
    shell:
        pipeline.command("prepare_training")


rule fine_tune:
    """Train one model on one split, resuming if it was interrupted."""
    input:
        pipeline.inputs("runs"),
    output:
        done=pipeline.marker("runs"),
    log:
        pipeline.log("runs"),
    threads: pipeline.device_threads
    resources:
        gpu=pipeline.gpus,
        mem_mb=pipeline.memory("runs"),
        runtime=pipeline.minutes("runs"),
    conda:
        pipeline.environment
    shell:
        pipeline.command("fine_tune")
