rule score:
    """Score a baseline, a run's checkpoints, a dial's setting or another arm, continue the prompts, then prune.

    The output lists the folders under item_scores/, where each benchmark's scores are cached by themselves.
    """
    input:
        model=made_by("fetch_model"),
        checkpoints=made_by("fine_tune"),
        baseline=made_by("score"),  # which checks the study, before the damaged model is scored
        item_table=made_by("read_items", "items.parquet"),
    output:
        result=RESULTS / "scoring/{model}-{experiment}-{seed}-{key}/result.json",
    log:
        RESULTS / "scoring/{model}-{experiment}-{seed}-{key}/log.txt",
    threads: device_threads
    resources:
        gpu=gpus,
        gres=study.gres,
        mem_mb=memory_mb,
        runtime=minutes,
    priority: 1  # before the next run trains, so that checkpoints do not pile up
    params:
        python=python,
        script=SCRIPTS / "score.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"


rule ask_hosted:
    """Put the questions to a hosted model, keeping each reply as it arrives."""
    input:
        item_table=made_by("read_items", "items.parquet"),
    output:
        result=RESULTS / "asking/{model}-{key}/result.json",
    log:
        RESULTS / "asking/{model}-{key}/log.txt",
    threads: one_core
    localrule: True
    params:
        python=python,
        script=SCRIPTS / "ask_hosted.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"
