"""What happens before the first job and after the last. A dry run does none of it."""

import sys

from biasdial.messages.errors import DISK_FULL
from biasdial.messages.events import Concluded, Started, is_watched, send
from biasdial.messages.progress import duration
from biasdial.runner.launcher import server as launcher
from biasdial.store.files import is_full, read_json
from biasdial.study.costs import TORCH_STAGES
from biasdial.study.hardware import expects_gpu, require_usable_gpu, usable_cores
from biasdial.study.loading import PACKAGE

LONG_TRAINING_SECONDS = 12 * 3600

started = {}  # Snakemake's job for each of ours
locks = []  # held until the process ends


def start():
    to_run = jobs_to_run()
    started.update({job: to_run[file] for file, job in job_by_result.items() if file in to_run})
    training = {job: own for job, own in started.items() if job.stage == "fine_tune" and job in plan().pending}
    scoring = [own for job, own in started.items() if job.stage == "score" and job.needs[0] in training]
    on_device = [own for job, own in started.items() if job.stage in ("fine_tune", "score")]
    with exit_on_mistake():
        if on_device and expects_gpu(study.device) and not (on_cluster() or uses_conda):  # there, each job checks
            require_usable_gpu()
        locks.append(grid.store.claim())
    if sum(job.stage in TORCH_STAGES for job in started) > 1 and uses_launcher():
        launcher.start(dict.fromkeys(THREAD_VARIABLES, str(min(given_cores(), usable_cores()))))
    with exit_on_mistake():
        plan().start(started, unscored_at_once(training.values(), scoring), not on_cluster())
    if is_watched():
        for job in started:
            send(costs().planned(job))
        send(Started(str(grid.results), max(map(places, on_device), default=1)))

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


def show_verdicts():
    if grid.report in started:
        if is_watched():
            send(Concluded(grid.closing()))
        else:
            print(f"\n{grid.closing()}")


def show_up_to_date():
    messages.info("The study is up to date. Its report is %s", grid.results / "report.html")
    if is_watched() and not is_dry_run():
        send(Concluded(grid.closing()))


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
