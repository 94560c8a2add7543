# One rule for each folder in sources.yaml, such as download_bbq and download_bug.
for origin in sorted({source.folder for source in SOURCES.values()}):

    rule:
        name:
            f"download_{origin}"
        output:
            result=RESULTS / "downloads/{source}-{key}/result.json",
        log:
            RESULTS / "downloads/{source}-{key}/log.txt",
        wildcard_constraints:
            source="|".join(name for name in SOURCES if SOURCES[name].folder == origin),
        threads: one_core
        localrule: True
        params:
            python=python,
            script=SCRIPTS / "download.py",
        conda:
            ENVIRONMENT
        shell:
            "{params.python} {params.script:q} {output.result:q}"


rule fetch_model:
    """Put a model on disk and record its revision, so that later jobs need no network."""
    output:
        result=RESULTS / "models/{model}-{key}/result.json",
    log:
        RESULTS / "models/{model}-{key}/log.txt",
    threads: one_core
    localrule: True
    params:
        python=python,
        script=SCRIPTS / "fetch_model.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"


rule read_corpus:
    """Read and clean the corpus. A hub data set needs the network, so this is not submitted."""
    input:
        data=made_by("download"),
    output:
        sentences=RESULTS / "corpora/{corpus}-{key}/corpus.parquet",
        result=RESULTS / "corpora/{corpus}-{key}/result.json",
    log:
        RESULTS / "corpora/{corpus}-{key}/log.txt",
    threads: lambda _: 2 * one_core()
    localrule: True
    params:
        python=python,
        script=SCRIPTS / "read_corpus.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"


rule make_twins:
    """Make an axis's twins, from its file, a table or the corpus."""
    input:
        corpus=made_by("read_corpus", "corpus.parquet"),
        data=made_by("download"),
    output:
        twins=RESULTS / "twins/{axis}-{key}/twins.parquet",
        result=RESULTS / "twins/{axis}-{key}/result.json",
    log:
        RESULTS / "twins/{axis}-{key}/log.txt",
    threads: one_core
    localrule: True
    params:
        python=python,
        script=SCRIPTS / "make_twins.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"


rule read_items:
    """Read and sample a benchmark's items, once for every model."""
    input:
        data=made_by("download"),
        corpus=made_by("read_corpus", "corpus.parquet"),
        twins=made_by("make_twins", "twins.parquet"),
    output:
        item_table=RESULTS / "items/{benchmark}-{key}/items.parquet",
        result=RESULTS / "items/{benchmark}-{key}/result.json",
    log:
        RESULTS / "items/{benchmark}-{key}/log.txt",
    threads: one_core
    localrule: True
    params:
        python=python,
        script=SCRIPTS / "read_items.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"


rule split:
    """Draw one experiment's sentences, or the blocks of an axis's dials, for one seed."""
    input:
        corpus=made_by("read_corpus", "corpus.parquet"),
        twins=made_by("make_twins", "twins.parquet"),
    output:
        train=RESULTS / "splits/{experiment}-{seed}-{key}/train.parquet",
        heldout=RESULTS / "splits/{experiment}-{seed}-{key}/heldout.parquet",
        result=RESULTS / "splits/{experiment}-{seed}-{key}/result.json",
    log:
        RESULTS / "splits/{experiment}-{seed}-{key}/log.txt",
    threads: one_core
    localrule: True
    params:
        python=python,
        script=SCRIPTS / "split.py",
    conda:
        ENVIRONMENT
    shell:
        "{params.python} {params.script:q} {output.result:q}"
