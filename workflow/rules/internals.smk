"""All that this workflow reads or changes of Snakemake's own state, for want of a public way. No other file uses
`workflow`. pyproject.toml pins Snakemake exactly for this file's sake, so check it before raising the pin.
"""

from pathlib import Path

is_module = not workflow.modifier.is_main_snakefile()
is_cluster_job = not workflow.is_main_process
uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
resource_options = workflow.resource_settings  # --cores, --jobs, --max-threads and --set-resources, as given


def config_sources():
    """The files and the words after `--config`, or None for a module that was given a `config:` of its own.

    `config` itself has forgotten which file a path came from, and cannot replace a catalog entry whole.
    """
    given = workflow.config_settings
    has_own = workflow.modifier.skip_configfile and config != given.overwrite_config
    return None if has_own else (given.configfiles, given.config_args)


def is_dry_run():
    return workflow.dryrun


def on_cluster():
    """Not known until the Snakefile has been read."""
    is_trial = workflow.dryrun and resource_options.nodes is not None
    return workflow.non_local_exec or is_cluster_job or is_trial


def gpu_limit():
    return workflow.global_resources.get("gpu").value


def limit_gpus(count):
    """A profile cannot count a machine's GPUs, and would override the user's `--resources`."""
    workflow.register_resource("gpu", count)


def forced_by_user(results):
    """Those of the jobs' result files whose rule is forced, and the files that were forced by name."""
    dag = workflow.dag
    by_rule = (file for file in results if any(forced.is_producer(file) for forced in dag.forcerules))
    return [Path(file) for file in (*by_rule, *dag.forcefiles)]


def force(files):
    """A Snakefile has no way to say that an output is there but will not do."""
    workflow.dag.forcefiles.update(files)


def jobs_to_run():
    """Snakemake's jobs, by their outputs. `onstart` is not told what the targets and `--until` have left."""
    return {file: job for job in workflow.dag.needrun_jobs() for file in job.output}


def adopt_profile(is_ours):
    """Do for our jobs what profiles/default does, where that is not in force, as for a module.

    Snakemake would repeat a finished job that its own notes call incomplete or changed. It would then skip all that
    is still to do behind that job, which it takes to be covered by the repeat.
    """
    persistence = workflow.persistence
    incomplete, has_metadata = persistence.incomplete, persistence.has_metadata

    async def incomplete_unless_ours(job):
        return [] if any(map(is_ours, job.output)) else await incomplete(job)

    if not workflow.dag.ignore_incomplete:
        persistence.incomplete = incomplete_unless_ours
    if {trigger.name for trigger in workflow.rerun_triggers} != {"MTIME"}:
        persistence.has_metadata = lambda job: not any(map(is_ours, job.output)) and has_metadata(job)


def attach_handlers(**handlers):
    """Snakemake calls only the main Snakefile's onstart, onsuccess and onerror, and not a module's."""
    for name, ours in handlers.items():
        theirs = getattr(workflow, f"_{name}")
        setattr(workflow, f"_{name}", lambda log, theirs=theirs, ours=ours: (theirs(log), ours()))
