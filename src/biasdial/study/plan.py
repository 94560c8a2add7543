"""Which of a study's jobs have to run, judged from the records and the files. Planning writes nothing."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from biasdial.benchmarks.harness.files import is_outdated
from biasdial.benchmarks.registry import HARNESS
from biasdial.messages.errors import UserError, some
from biasdial.store.files import RESUME_FILE, Json, write_json
from biasdial.store.records import described
from biasdial.store.scores import KEEP_FILE, RunScores, step_file, to_keep
from biasdial.study import format2, specs
from biasdial.study.grid import Grid
from biasdial.study.job import Job
from biasdial.study.keys import VERSIONS

log = logging.getLogger(__name__)

_MAKE_WEIGHTS = ("fetch_model", "fine_tune")


def _is_harness(job: Job) -> bool:
    return isinstance(job.spec, specs.ReadItems) and job.spec.benchmark.kind.startswith(HARNESS)


class Plan:
    """A damaged or missing file is made again. Weights are, only when something that is wanted needs them."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.store = grid, grid.store
        self.pending: set[Job] = set()
        self.forced: set[Job] = set()
        self.faults: list[Path] = []
        self.to_mend: dict[Path, list[Path]] = {}  # by folder, the faulty copies of its record

    def survey(self, forced: Iterable[Job] = ()) -> Self:
        """What is forced runs again, and so does all that is made from it."""
        grid, self.forced = self.grid, set(forced)
        for job in grid.jobs:
            if not self.forced.isdisjoint(job.needs):
                self.forced.add(job)
        self.pending = self.forced | {job for job in grid.jobs if self._is_unfinished(job)}
        for scoring, subject in grid.subjects.items():
            self._plan_scoring(scoring, subject)
        for placebo in [need for job in self.pending for need in job.needs if job.stage == need.stage == "fine_tune"]:
            if self._note(self.store.faults(placebo.folder)):
                self.pending |= {placebo, *(job for job in grid.subjects if placebo in job.needs)}
        if lost := [job for job in grid.jobs if job in self.pending and not job.spec]:
            raise UserError(
                f"{lost[0].folder} would have to be made again, and dials have replaced the fine-tuning that it was "
                "part of. Restore it, or set reuse_older_checkpoints to false to train dials."
            )
        if grid.preparation and not self.pending.isdisjoint(grid.runs.values()):
            self.pending.add(grid.preparation)  # each time, since the free disk changes
        if grid.preparation in self.pending:
            for model in grid.study.trained_models():
                self.require_weights(model)

        folders = [*(job.folder for job in grid.jobs if job not in self.pending), *grid.sheets]
        self.to_mend = {folder: paths for folder in folders if (paths := self.store.faulty_copies(folder))}
        self.faults += [path for paths in self.to_mend.values() for path in paths]
        if self.to_mend or {job.folder for job in self.pending} & set(grid.aggregate.reads):
            self.pending.add(grid.aggregate)
        if grid.aggregate in self.pending:
            self.pending.add(grid.report)
        return self

    def _is_unfinished(self, job: Job) -> bool:
        record = self.store.get(job.folder)
        if job.stage == "prepare_training":  # its files are the tokens, a cache that may be absent
            return self._note([file for file in self.store.faults(job.folder) if file.exists()])
        if not job.spec and job.stage != "read_items":  # only its record is read
            return False
        if record is None or (job.folder / RESUME_FILE).exists():
            return True
        if job.stage == "ask_hosted" and record.result.get("refused"):  # the provider may answer them now
            return True
        if _is_harness(job) and is_outdated(record.result.get("harness")):
            return True
        if job.reads and record.made_from != self.store.made_from(job.recipe, job.reads):
            return True
        return job.stage not in _MAKE_WEIGHTS and self._note(self.store.faults(job.folder))

    def _note(self, faults: list[Path]) -> bool:
        self.faults += faults
        return bool(faults)

    def require_weights(self, model: str) -> None:
        if model in self.grid.models and self._note(self.store.faults(self.grid.models[model].folder)):
            self.pending.add(self.grid.models[model])

    def _plan_scoring(self, scoring: Job, subject: specs.Subject) -> None:
        run = scoring.needs[0] if subject.run else None
        if run in self.pending:
            self.pending.add(scoring)
            return
        run_scores = RunScores(self.store, subject.run)
        # Only reading a task again shows whether it has changed. If it has not, the job finds nothing to score.
        if any(_is_harness(job) and job in self.pending for job in scoring.needs):
            self.pending.add(scoring)
            self.require_weights(subject.model)
        if run and scoring.spec.keep and any(path.exists() for path in run_scores.unwanted(self._keep(run))):
            self.pending.add(scoring)
        for sheet in (task.sheet for task in subject.tasks):
            due = run_scores.due(sheet)
            lost, older = (self.store.faults(sheet.folder), run_scores.found(sheet)) if due else ([], {})
            for step in due:
                is_lost = self._note([file for file in lost if file == step_file(sheet.folder, step)])
                if not run_scores.is_pruned(step) and not run_scores.faults(step):
                    self.pending.add(scoring)
                    if run and (not run.spec or run.spec.training.method == "lora"):
                        self.require_weights(subject.model)
                elif run and (is_lost or (step not in older and self._note(run_scores.faults(step)))):
                    self.pending |= {run, scoring}
        if not run and (scoring in self.forced or any(run_scores.due(task.sheet) for task in subject.tasks)):
            self.require_weights(subject.model)
        if scoring.stage == "score" and scoring.spec.check and scoring in self.pending:
            self.require_weights(subject.model)

    def _keep(self, run: Job) -> str:
        return to_keep(self.store, run.folder, self.grid.study.keep_checkpoints)

    def warn(self) -> None:
        study, dials = self.grid.study, [job for job in self.pending if job.stage == "fine_tune" and job.spec.dial]
        if dials and format2.has_fine_tuned(study, self.store):
            log.warning(
                "This folder has doses that were made by fine-tuning, which dials replace. They stay, and "
                "`--config reuse_older_checkpoints=true` gives their results without training."
            )
        ways = [study.catalog.models[job.names[0]].dose_training or study.dosing.training for job in dials]
        if any(way.method == "full" for way in ways):
            log.warning("A dial is always a low-rank adapter, so `method: full` does not apply to the axes.")
        runs = {job.needs[0] for job, subject in self.grid.subjects.items() if subject.run and job.spec.keep}
        held = [run for run in runs if self._keep(run) != study.keep_checkpoints and self.store.get(run.folder)]
        unwanted = (RunScores(self.store, run.folder).unwanted(study.keep_checkpoints) for run in held)
        if fuller := sum(any(map(Path.exists, checkpoints)) for checkpoints in unwanted):
            log.warning(
                "%d runs were told to keep more checkpoints than `%s`, and still do. `biasdial clean` removes those.",
                *(fuller, study.keep_checkpoints),
            )
        if self.faults:
            log.warning("%s. What is needed will be made again.", some(dict.fromkeys(map(described, self.faults)), 20))
        for job in (job for job in self.grid.jobs if job.stage in _MAKE_WEIGHTS and job not in self.pending):
            for file in filter(Path.exists, self.store.faults(job.folder, quick=True)):
                log.warning("%s is damaged. It will be made again when a result needs it.", file)

    def requirements(self) -> list[specs.Requirement]:
        """Of each model that has work to do, and whose weights are here or will be fetched."""
        grid, requirements = self.grid, []
        for name, fetching in grid.models.items():
            own = [job for job in self.pending if job.stage in ("fine_tune", "score") and job.names[0] == name]
            if own and (fetching in self.pending or not self.store.faults(fetching.folder, quick=True)):
                asked: Json = {
                    "checkpoints": [grid.subjects[job].given for job in grid.given if job in own],
                    "kind": grid.study.catalog.models[name].kind,
                }
                ways = {repr(job.spec.training): job.spec for job in own if job.stage == "fine_tune"}
                for run in [ways[way] for way in sorted(ways)] or [None]:
                    asked |= {"training": run and run.training, "is_dial": bool(run and run.dial)}
                    requirements.append(specs.Requirement(name=name, model=grid.untouched(name), **asked))
        return requirements

    def _comes_first(self, scoring: Job) -> bool:
        return not (scoring.spec.subject.run or scoring.spec.subject.damage)

    def _note_keep(self, run: Job) -> str:
        keep = self._keep(run)
        if run.folder.exists():  # one that was deleted is not brought back
            write_json(run.folder / KEEP_FILE, {"keep": keep})
        return keep

    def start(self, jobs: Iterable[Job], unscored_at_once: int = 1, is_local: bool = True) -> None:
        """Bring the records up to date, and write the file of each job that is about to run."""
        self.store.migration.save()
        for earlier in self.store.results.glob("asking/*/job.json"):  # which used to hold base_url, key and all
            earlier.unlink()
        for folder in self.to_mend:
            self.store.save(folder, self.store[folder])
        requirements = self.requirements()
        if gate := self.grid.preparation:
            gate.spec.untrained = [run.folder for run in self.grid.runs.values() if run in self.pending]
            gate.spec.unscored_at_once, gate.spec.requirements, gate.spec.is_local = (
                unscored_at_once,
                requirements,
                is_local,
            )
        for job in jobs:
            if job.stage == "score":
                job.spec.again, job.spec.requirements = (
                    job in self.forced,
                    requirements if self._comes_first(job) else [],
                )
                if job.spec.subject.run and job.spec.keep:
                    job.spec.keep = self._note_keep(job.needs[0])
            elif job.stage == "ask_hosted":  # a local rule, so it has this process's environment
                os.environ[job.spec.url_variable] = job.spec.model.options.base_url or ""
            elif job.stage == "fine_tune" and not job.spec.dial:
                job.folder.mkdir(parents=True, exist_ok=True)
                self._note_keep(job)
            record = self.store.get(job.folder) if job in self.pending else None
            # A local model and a user's benchmark are read in place, so the jobs that use them watch them too.
            models = [each for each in (*job.needs, *job.waits_for) if each.area == "models"]
            files = [*job.files, *(file for each in models if each.names[0] == job.names[0] for file in each.files)]
            job_file = specs.JobFile(
                label=job.label,
                spec=job.spec.model_dump(mode="json"),
                versions=VERSIONS,
                watched={path: found for file in files for path, found in file.hashes.items()}
                | {module.path: module.file_hash for each in (job, *job.needs) for module in each.code.values()},
                replaces=record.stamp if record else None,
                recipe=job.recipe,
                reads=job.reads,
            )
            write_json(job.folder / "job.json", job_file.model_dump(mode="json"))
            (job.folder / "failure.json").unlink(missing_ok=True)
