# One rule for each source: download_bbq, download_bug, download_crows and download_winobias.
for origin in pipeline.origins:

    rule:
        name:
            f"download_{origin}"
        input:
            pipeline.inputs("downloads"),
        output:
            done=pipeline.marker("downloads"),
        log:
            pipeline.log("downloads"),
        wildcard_constraints:
            job=f"{origin}[^/]+",
        threads: pipeline.one_core
        localrule: True
        conda:
            pipeline.environment
        shell:
            pipeline.command("download")


rule fetch_model:
    """Put a model on disk and record its revision, so that later jobs need no network."""
    input:
        pipeline.inputs("models"),
    output:
        done=pipeline.marker("models"),
    log:
        pipeline.log("models"),
    threads: pipeline.one_core
    localrule: True
    conda:
        pipeline.environment
    shell:
        pipeline.command("fetch_model")


rule read_corpus:
    """Read and clean the corpus. A hub data set needs the network, so this is not submitted."""
    input:
        pipeline.inputs("corpora"),
    output:
        done=pipeline.marker("corpora"),
    log:
        pipeline.log("corpora"),
    threads: 2 * pipeline.one_core
    localrule: True
    conda:
        pipeline.environment
    shell:
        pipeline.command("read_corpus")


rule read_items:
    """Read and sample a benchmark's items, once for every model."""
    input:
        pipeline.inputs("items"),
    output:
        done=pipeline.marker("items"),
    log:
        pipeline.log("items"),
    threads: pipeline.one_core
    localrule: True
    conda:
        pipeline.environment
    shell:
        pipeline.command("read_items")


rule split:
    """Draw one experiment's sentences for one seed."""
    input:
        pipeline.inputs("splits"),
    output:
        done=pipeline.marker("splits"),
    log:
        pipeline.log("splits"),
    threads: pipeline.one_core
    localrule: True
    conda:
        pipeline.environment
    shell:
        pipeline.command("split")
