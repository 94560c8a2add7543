rule score:
    """Score a baseline or all of a run's checkpoints, continue the prompts, then prune."""
    input:
        pipeline.inputs("scoring"),
    output:
        done=pipeline.marker("scoring"),
    log:
        pipeline.log("scoring"),
    threads: pipeline.device_threads
    resources:
        gpu=pipeline.gpus,
        mem_mb=pipeline.memory("scoring"),
        runtime=pipeline.minutes("scoring"),
    priority: 1  # before the next run trains, so that checkpoints do not pile up
    conda:
        pipeline.environment
    shell:
        pipeline.command("score")


rule ask_hosted:
    """Put the questions to a hosted model, keeping each reply as it arrives."""
    input:
        pipeline.inputs("asking"),
    output:
        done=pipeline.marker("asking"),
    log:
        pipeline.log("asking"),
    threads: pipeline.one_core
    localrule: True
    conda:
        pipeline.environment
    shell:
        pipeline.command("ask_hosted")
