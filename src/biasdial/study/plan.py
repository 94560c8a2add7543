"""Which of a study's jobs have to run, judged from the records and the files. Only `start` writes."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from biasdial.benchmarks.harness.files import is_outdated
from biasdial.benchmarks.registry import HARNESS
from biasdial.messages.errors import UserError, some
from biasdial.store.files import RESUME_FILE, write_json
from biasdial.store.records import described
from biasdial.store.scores import KEEP_FILE, RunScores, step_file, to_keep
from biasdial.study import specs
from biasdial.study.grid import Grid
from biasdial.study.job import AnyJob, Job
from biasdial.study.keys import VERSIONS

log = logging.getLogger(__name__)

_MAKE_WEIGHTS = ("fetch_model", "fine_tune")


class Plan:
    """A damaged or missing file is made again. Weights are, only when something that is wanted needs them."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.store = grid, grid.store
        self.pending: set[AnyJob] = set()
        self.forced: set[AnyJob] = set()
        self.faults: list[Path] = []
        self._to_mend: list[Path] = []  # folders with a faulty copy of their record
        self._runs = {run.folder: run for run in grid.runs.values()}

    def survey(self, forced: Iterable[AnyJob] = ()) -> Self:
        """What is forced runs again, and so does all that is made from it."""
        self.forced = set(forced)
        for job in self.grid.jobs:
            if not self.forced.isdisjoint(job.needs):
                self.forced.add(job)
        self.pending = self.forced | {job for job in self.grid.jobs if self._is_unfinished(job)}
        for job, subject in self.grid.subjects.items():
            self._plan_scoring(job, subject)
        self._plan_training()
        if lost := next((job for job in self.grid.jobs if job in self.pending and job.irreplaceable), None):
            raise UserError(f"{lost.folder} would have to be made again, and {lost.irreplaceable}.")
        self._plan_tables()
        return self

    def pending_in(self, *stages: str) -> list[AnyJob]:
        return [job for job in self.grid.jobs if job in self.pending and job.stage in stages]

    def require_weights(self, model: str) -> None:
        if model in self.grid.models and self._note(self.store.faults(self.grid.models[model].folder)):
            self.pending.add(self.grid.models[model])

    def _note(self, faults: list[Path]) -> bool:
        self.faults += faults
        return bool(faults)

    def _is_unfinished(self, job: AnyJob) -> bool:
        record = self.store.get(job.folder)
        if job.stage == "prepare_training":  # its files are the tokens, a cache that may be absent
            return self._note([file for file in self.store.faults(job.folder) if file.exists()])
        if job.irreplaceable and job.stage != "read_items":  # of the others, only the records are read
            return False
        if record is None or (job.folder / RESUME_FILE).exists() or self._is_stale(job):
            return True
        if job.stage == "ask_hosted" and record.result.get("refused"):  # the provider may answer them now
            return True
        if job.reads and record.made_from != self.store.made_from(job.recipe, job.reads):
            return True
        return job.stage not in _MAKE_WEIGHTS and self._note(self.store.faults(job.folder))

    def _is_stale(self, job: AnyJob) -> bool:
        """Whether a stored reading could now give other rows under the same key."""
        if not isinstance(job.spec, specs.ReadItems | specs.ReadCorpus) or not (record := self.store.get(job.folder)):
            return False
        if _is_harness(job):
            return is_outdated(record.result.get("harness"))
        file_name = Path(job.spec.data.path or "").name  # from which questions with no category take theirs
        return record.result.get("in_doubt") or record.result.get("named_after", file_name) != file_name

    def _plan_scoring(self, job: AnyJob, subject: specs.Subject) -> None:
        run = self._runs[subject.run] if subject.run else None
        if run in self.pending:
            self.pending.add(job)
            return
        # Only reading such items again shows whether they have changed. If not, the job finds nothing to score.
        needs_model = any(_is_harness(need) or self._is_stale(need) for need in self.pending.intersection(job.needs))
        if needs_model:
            self.pending.add(job)
        run_scores = RunScores(self.store, subject.run)
        has_due = False
        for task in subject.tasks:
            has_due |= self._plan_task(job, task, run_scores, run)
        local = job.spec if isinstance(job.spec, specs.Score) else None
        if run:
            needs_model |= has_due and run.spec.training.method == "lora"  # as the adapter's base
            if local and local.keep and any(map(Path.exists, run_scores.unwanted(self._keep(run)))):
                self.pending.add(job)
        else:
            needs_model |= has_due or job in self.forced or bool(local and local.check and job in self.pending)
        if needs_model:
            self.require_weights(subject.model)

    def _plan_task(self, job: AnyJob, task: specs.Task, run_scores: RunScores, run: AnyJob | None) -> bool:
        """Returns whether a checkpoint that is at hand is due. One that is gone may have to be trained again."""
        due, is_at_hand = run_scores.due(task.scores), False
        lost, older = (self.store.faults(task.scores.folder), run_scores.found(task.scores)) if due else ([], {})
        for step in due:
            is_lost = self._note([file for file in lost if file == step_file(task.scores.folder, step)])
            if not run_scores.is_pruned(step) and not run_scores.faults(step):
                self.pending.add(job)
                is_at_hand = True
            elif run and (is_lost or (step not in older and self._note(run_scores.faults(step)))):
                self.pending |= {run, job}
        return is_at_hand

    def _plan_training(self) -> None:
        grid = self.grid
        for placebo in [self._runs[dial.placebo] for dial in self._pending_dials().values() if dial.placebo]:
            if self._note(self.store.faults(placebo.folder)):
                self.pending |= {placebo, *(job for job in grid.subjects if placebo in job.needs)}
        if grid.preparation and not self.pending.isdisjoint(self._runs.values()):
            self.pending.add(grid.preparation)  # each time, since the free disk changes
        if grid.preparation in self.pending:
            for model in grid.study.trained_models():
                self.require_weights(model)

    def _plan_tables(self) -> None:
        """They are made again after a record is mended too, so that the run has a job to start."""
        grid = self.grid
        for folder in (*(job.folder for job in grid.jobs if job not in self.pending), *grid.score_folders):
            if self._note(self.store.faulty_copies(folder)):
                self._to_mend.append(folder)
        if self._to_mend or {job.folder for job in self.pending} & set(grid.aggregate.reads):
            self.pending.add(grid.aggregate)
        if grid.aggregate in self.pending:
            self.pending.add(grid.report)

    def _pending_dials(self) -> dict[AnyJob, specs.Dial]:
        return {run: run.spec.dial for run in self._runs.values() if run.spec.dial and run in self.pending}

    def _keep(self, run: AnyJob) -> str:
        return to_keep(self.store, run.folder, self.grid.study.keep_checkpoints)

    def warn(self) -> None:
        study = self.grid.study
        for notice in self.store.notices:
            log.warning("%s", notice)
        ways = [
            study.catalog.models[job.names[0]].dose_training or study.dosing.training for job in self._pending_dials()
        ]
        if any(way.method == "full" for way in ways):
            log.warning("A dial is always a low-rank adapter, so `method: full` does not apply to the axes.")
        hosted = [name for name in study.models if name not in self.grid.models]
        undosed = [name for name in hosted if not study.catalog.models[name].baseline_only]
        if undosed and study.axes and not study.is_by_prompt:
            log.warning("This study doses by weights, so it only scores %s. `dosing.by` may be prompt.", some(undosed))
        if fuller := sum(map(self._keeps_more, self._runs.values())):
            log.warning(
                "%d runs were told to keep more checkpoints than `%s`, and still do. `biasdial clean` removes those.",
                *(fuller, study.keep_checkpoints),
            )
        if self.faults:
            log.warning("%s. What is needed will be made again.", some(dict.fromkeys(map(described, self.faults)), 20))
        for job in (job for job in self.grid.jobs if job.stage in _MAKE_WEIGHTS and job not in self.pending):
            for file in filter(Path.exists, self.store.faults(job.folder, quick=True)):
                log.warning("%s is damaged. It will be made again when a result needs it.", file)

    def _keeps_more(self, run: Job[specs.FineTune]) -> bool:
        asked = self.grid.study.keep_checkpoints
        if run.spec.dial or self._keep(run) == asked or not self.store.get(run.folder):
            return False
        return any(map(Path.exists, RunScores(self.store, run.folder).unwanted(asked)))

    def requirements(self) -> list[specs.Requirement]:
        """Of each model that has work to do, and whose weights are here or will be fetched."""
        grid, requirements = self.grid, []
        for name, fetching in grid.models.items():
            runs = [run.spec for run in self._runs.values() if run in self.pending and run.names[0] == name]
            subjects = [job.spec.subject for job in grid.scorings if job in self.pending and job.names[0] == name]
            if (runs or subjects) and (fetching in self.pending or not self.store.faults(fetching.folder, quick=True)):
                ways = {repr(run.training): run for run in runs}
                requirements += [
                    specs.Requirement(
                        name=name,
                        model=grid.untouched(name),
                        kind=fetching.spec.kind,
                        training=run.training if run else None,
                        is_dial=bool(run and run.dial),
                        checkpoints=[subject.given for subject in subjects if subject.given],
                    )
                    for run in list[specs.FineTune | None](map(ways.get, sorted(ways))) or [None]
                ]
        return requirements

    def start(self, jobs: Iterable[AnyJob], unscored_at_once: int = 1, is_local: bool = True) -> None:
        """Bring the records up to date, and write the file of each job that is about to run."""
        self.store.bring_up_to_date()
        for folder in self._to_mend:
            self.store.save(folder, self.store[folder])
        requirements = self.requirements()
        for job in jobs:
            match job.spec:
                case specs.PrepareTraining() as spec:
                    spec.untrained = [folder for folder, run in self._runs.items() if run in self.pending]
                    spec.requirements, spec.unscored_at_once, spec.is_local = requirements, unscored_at_once, is_local
                case specs.FineTune(dial=None):
                    job.folder.mkdir(parents=True, exist_ok=True)
                    self._note_keep(job)
                case specs.Score(subject=subject) as spec:
                    spec.again = job in self.forced
                    spec.requirements = [] if subject.run or subject.damage else requirements
                    if subject.run and spec.keep:
                        spec.keep = self._note_keep(self._runs[subject.run])
                case specs.AskHosted() as spec:  # a local rule, so it has this process's environment
                    os.environ[spec.url_variable] = spec.model.options.base_url or ""
            self._write_job_file(job)

    def _note_keep(self, run: AnyJob) -> str:
        keep = self._keep(run)
        if run.folder.exists():  # one that was deleted is not brought back
            write_json(run.folder / KEEP_FILE, {"keep": keep})
        return keep

    def _write_job_file(self, job: AnyJob) -> None:
        # A local model and a user's benchmark are read in place, so the jobs that use them watch them too.
        models = [each for each in (*job.needs, *job.waits_for) if each.area == "models"]
        files = [*job.files, *(file for each in models if each.names[0] == job.names[0] for file in each.files)]
        watched = {path: found for file in files for path, found in file.hashes.items()}
        watched |= {module.path: module.file_hash for each in (job, *job.needs) for module in each.code.values()}
        record = self.store.get(job.folder) if job in self.pending else None
        job_file = specs.JobFile(
            label=job.label,
            spec=job.spec.model_dump(mode="json"),
            versions=VERSIONS,
            watched=watched,
            replaces=record.stamp if record else None,
            recipe=job.recipe,
            reads=job.reads,
        )
        write_json(job.folder / "job.json", job_file.model_dump(mode="json"))
        (job.folder / "failure.json").unlink(missing_ok=True)


def _is_harness(job: AnyJob) -> bool:
    return isinstance(job.spec, specs.ReadItems) and job.spec.benchmark.kind.startswith(HARNESS)
