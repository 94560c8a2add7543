"""What happens before the first job and after the last. A dry run does none of it."""

import sys

from biasdial.messages.errors import DISK_FULL
from biasdial.messages.events import announce, is_watched, job_times
from biasdial.messages.progress import duration
from biasdial.store.files import is_full, read_json
from biasdial.study.hardware import expects_gpu, require_usable_gpu
from biasdial.study.loading import PACKAGE

LONG_TRAINING_SECONDS = 12 * 3600
STARTING_SECONDS = {"prepare_training": 8, "fine_tune": 8, "score": 8, "aggregate": 8, "report": 8}  # others take 1

started = {}  # Snakemake's job for each of ours
locks = []  # held until the process ends


def start():
    for own in workflow.dag.needrun_jobs():
        started.update({job_by_result[file]: own for file in own.output if file in job_by_result})
    training = {job: own for job, own in started.items() if job.stage == "fine_tune" and job in plan().pending}
    scoring = [own for job, own in started.items() if job.stage == "score" and job.needs[0] in training]
    on_device = sum(job.stage in ("fine_tune", "score") for job in started)
    with exit_on_mistake():
        if on_device and expects_gpu(study.device) and not (on_cluster() or uses_conda):  # there, each job checks
            require_usable_gpu()
        locks.append(grid.store.claim())
    if on_device > 1 and uses_launcher():
        launcher.start(dict.fromkeys(THREAD_VARIABLES, str(min(given_cores(), usable_cores()))))
    with exit_on_mistake():
        plan().start(started, unscored_at_once(training.values(), scoring), not on_cluster())
    if is_watched():
        jobs = [(job.label, str(job.folder), job_times(job.folder), rough_seconds(job)) for job in started]
        announce(results=str(grid.results), jobs=jobs)

    if uses_conda:
        link = grid.results / ".package" / "biasdial"
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE)
    for name, contrast in study.chosen_contrasts().items():
        if contrast.check and contrast.check not in study.benchmarks:
            messages.warning("The contrast %s goes unchecked unless %s is in `benchmarks`.", name, contrast.check)
    if not has_gpu() and (seconds := sum(map(costs().seconds, training))) > LONG_TRAINING_SECONDS:
        messages.warning(
            "This study uses no GPU, and on the CPU it would train for about %s. "
            "The preset `quick` takes under an hour, and `biasdial plan` measures any study.",
            duration(seconds),
        )


def rough_seconds(job):
    working = costs().seconds(job) if job.stage in ("fine_tune", "score") else 0
    return STARTING_SECONDS.get(job.stage, 1) + working


def show_verdicts():
    if grid.report in started:
        if is_watched():
            announce(closing=grid.closing())
        else:
            print(f"\n{grid.closing()}")


def show_up_to_date():
    messages.info("The study is up to date. Its report is %s", grid.results / "report.html")
    if is_watched() and not workflow.dryrun:
        announce(closing=grid.closing())


def list_failures():
    """Jobs that failed alike share one message."""
    failures = {job: note for job in started if (note := read_json(job.folder / "failure.json"))}
    for message in sorted({note["message"] for note in failures.values()}):
        alike = [job for job, note in failures.items() if note["message"] == message]
        logs = sorted(f"  {job.label}: {job.folder / 'log.txt'}" for job in alike)
        messages.error("%s", "\n".join([message, *logs]))
    # On a full disk a job can leave no note.
    if unnoted := all(note["message"] != DISK_FULL for note in failures.values()) and is_full(grid.results):
        messages.error(DISK_FULL)
    messages.info("Finished work is kept, and the same command carries on from it.")
    if unnoted or (failures and all(note["is_mistake"] for note in failures.values())):
        sys.exit(2)


def attach_handlers():
    """Snakemake calls only the main Snakefile's onstart, onsuccess and onerror, and not a module's."""
    for name, ours in (("_onstart", start), ("_onsuccess", show_verdicts), ("_onerror", list_failures)):
        theirs = getattr(workflow, name)
        setattr(workflow, name, lambda log, theirs=theirs, ours=ours: (theirs(log), ours()))
