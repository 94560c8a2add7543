rule prepare_training:
    """Tokenise the splits, and stop here if a model, a benchmark or the disk would fail later."""
    input:
        models=made_by("fetch_model"),
        sentences=made_by("split", "train.parquet", "heldout.parquet"),
        baselines=made_by("score"),
    output:
        result=RESULTS / "preparation/prepare_training-{key}/result.json",
    log:
        RESULTS / "preparation/prepare_training-{key}/log.txt",
    threads: one_core
    resources:
        mem_mb=lambda _, attempt: 4000 * attempt,
        runtime=lambda _, attempt: 30 * attempt,
    params:
        python=python,
        script=SCRIPTS / "prepare_training.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"


rule fine_tune:
    """Fine-tune one model on one split, or train a dial, resuming if it was interrupted.

    The output lists the checkpoints. Were they outputs themselves, pruning them would train the run again.
    """
    input:
        model=made_by("fetch_model"),
        sentences=made_by("split", "train.parquet", "heldout.parquet"),
        checks=made_by("prepare_training"),
        placebo=made_by("fine_tune"),  # which a stereotype's dial is balanced with
    output:
        result=RESULTS / "runs/{model}-{experiment}-{seed}-{key}/result.json",
    log:
        RESULTS / "runs/{model}-{experiment}-{seed}-{key}/log.txt",
    threads: device_threads
    resources:
        gpu=gpus,
        gres=study.gres,
        mem_mb=memory_mb,
        runtime=minutes,
    params:
        python=python,
        script=SCRIPTS / "fine_tune.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"
