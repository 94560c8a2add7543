rule aggregate:
    """Derive every table from the item scores."""
    input:
        pipeline.grid.aggregate.awaited,
    output:
        pipeline.tables,
        done=pipeline.grid.aggregate.marker,
    log:
        pipeline.grid.aggregate.log,
    threads: pipeline.one_core
    resources:
        mem_mb=pipeline.small_job_memory,
        runtime=pipeline.small_job_minutes,
    conda:
        pipeline.environment
    shell:
        pipeline.command("aggregate")


rule report:
    """Draw the charts and write the page."""
    input:
        # Even when done: Snakemake repeats the aggregate if a table is missing or its last run was killed.
        ancient(pipeline.grid.aggregate.marker),
    output:
        pipeline.page,
        done=pipeline.grid.report.marker,
    log:
        pipeline.grid.report.log,
    threads: pipeline.one_core
    resources:
        mem_mb=pipeline.small_job_memory,
        runtime=pipeline.small_job_minutes,
    conda:
        pipeline.environment
    shell:
        pipeline.command("report")
