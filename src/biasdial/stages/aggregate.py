"""Derive every table from the stored item scores. No model is loaded."""

import math
import platform
from collections import Counter
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import polars as pl

from biasdial import __version__
from biasdial.analysis.certificate.short_form import FOLDER as SHORT_FORMS
from biasdial.analysis.measurements import RUN_SCHEMA, Measurements, Run
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.positions import REMEDY, position_bias
from biasdial.analysis.tables import derive
from biasdial.benchmarks.base import left_out
from biasdial.benchmarks.registry import load_benchmark
from biasdial.data.writing import read_parquet, write_csv, write_parquet
from biasdial.messages.errors import UserError, some
from biasdial.stages.job import Work
from biasdial.stages.listed import write_listed
from biasdial.stages.scoring_tasks import items_of, prompt_of
from biasdial.store.files import Json, write_json
from biasdial.store.keys import MODEL_FILES, UserFiles
from biasdial.store.records import Records
from biasdial.store.scores import RunScores
from biasdial.study import specs
from biasdial.study.schema import BASELINE

PACKAGES = ("torch", "transformers", "datasets", "polars", "numpy", "scipy", "altair")
INTERNAL = ("seconds", "content", "first_tasks")  # of a result, and no part of provenance
PERPLEXITIES = ("unrelated_perplexity", "heldout_perplexity", "perplexity")  # the best evidence of damage first
RETRAIN = "`--forcerun fine_tune` trains the runs again and scores them"
_NO_ANSWER = {
    "cut_off": "were cut off, and are left out. Raise a hosted model's max_tokens, or give a local one the rule "
    "letter-rotated",
    "refused": "were refusals, and are left out",
}

Times = dict[int, tuple[int | None, float | None]]  # by the step of a file, the step and the epoch in the tables


def aggregate(spec: specs.Aggregate, job: Work) -> Json:
    study = spec.study
    items, gathered, runs = gather(spec, job.records)
    derived = derive(gathered.data, items, gathered.training, gathered.texts)

    def result(path: Path) -> Json:
        shown = {key: value for key, value in job.records[path].result.items() if key not in INTERNAL}
        return shown | {"fingerprint": path.name[-16:]}

    provenance = {
        "note": derived.note,
        "settings": study.recorded(),
        "data": {name: result(path) for name, path in spec.downloads.items()},
        "models": {name: result(path) for name, path in spec.models.items()},
        "corpus": result(spec.corpus) if spec.corpus else None,
        "axes": {
            name: result(path) | {"fine_tuned": gathered.data.axes[name]["fine_tuned"]}
            for name, path in spec.axes.items()
        },
        "benchmarks": {name: result(path) for name, path in spec.items.items()},
        "runs": runs,
        "packages": {"biasdial": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in PACKAGES},
        "warnings": [*derived.warnings, *gathered.warnings()],
    }
    written = [job.records.results / "provenance.json"]
    write_json(written[0], provenance)
    for name, table in derived.tables.items():
        written += [write_parquet(table, job.folder / f"{name}.parquet"), job.records.results / f"{name}.csv"]
        write_csv(table, written[-1])
    written += write_listed(job.records.results, derived.files, [SHORT_FORMS])
    return {"tables": list(derived.tables), "headlines": list(map(vars, derived.headlines)), "written": written}


def gather(
    spec: specs.Aggregate, records: Records, holder: Callable[..., Measurements] = Measurements
) -> tuple[dict[str, pl.DataFrame], "Gathered", list[Json]]:
    """The items, the scores and each run's account. An export gives a `holder` that keeps the scores as they are."""
    items = {name: read_parquet(path / "items.parquet") for name, path in spec.items.items()}
    entries = spec.study.catalog.benchmarks
    measurers = {name: Measurer(load_benchmark(entries[name].kind, entries[name].path), items[name]) for name in items}
    gathered = Gathered(records, holder(spec.study, measurers))
    for name, path in spec.axes.items():
        gathered.data.axes[name] = records[path].result | {"fine_tuned": spec.is_fine_tuned}
    runs = [gathered.add(subject, scoring, spec.corpus) for scoring, subject in spec.subjects]
    scored = {subject.model: records[path].result for path, subject in spec.subjects if subject.seed is None}
    if (audit := spec.study.audit) and "perplexity" in scored[audit.after]:
        before, after = scored[audit.before], scored[audit.after]
        # For each of the first model's tokens, since the second may split the text otherwise.
        nats = math.log(after["perplexity"]) * after["tokens"] / before["tokens"] - math.log(before["perplexity"])
        gathered.data.perplexity_rises[Run(audit.after, BASELINE, None)] = math.expm1(nats)
    return items, gathered, runs


class Gathered:
    """What the jobs left behind, read one baseline or run at a time."""

    def __init__(self, records: Records, data: Measurements) -> None:
        self.records, self.data = records, data
        self.training: list[Json] = []
        self.texts: list[pl.DataFrame] = []
        self._affected: dict[tuple[str, str], list[Run]] = {}  # by warning and remedy
        self._unanswered: Counter[tuple[str, str, str]] = Counter()  # by model, benchmark and cause
        self._needed: dict[tuple[str, specs.Scope], pl.Series] = {}  # the ids, by benchmark and scope

    def add(self, subject: specs.Subject, scoring: Path, corpus: Path | None) -> Json:
        """Returns what provenance.json says of it."""
        run, is_middle = Run(subject.model, subject.experiment, subject.seed), subject.setting == 0
        run_scores = RunScores(self.records, None if is_middle else subject.run)  # the middle has the baseline's scores
        # The baseline's job scored the middle of a dial, and asks all of a hosted model's arms.
        is_own = subject.is_baseline or not (is_middle or self.data.study.catalog.models[run.model].hosted)
        result = self.records[scoring].result if is_own else {"seconds": 0.0}
        account: Json = run._asdict() | {"scoring_seconds": result["seconds"], "item_scores": {}}
        if subject.tasks and (prompt := prompt_of(subject.tasks[0], self.records)):
            account["system_prompt"] = prompt
        times: Times = {0: (0, 0.0) if subject.is_baseline else (None, None)}
        if subject.given:
            digest = UserFiles(subject.given, (*MODEL_FILES,)).digest
            account |= {"checkpoint": subject.given.name, "checkpoint_sha256": digest}
            self.data.perplexity_rises[run] = self.records[scoring].result["perplexity_rise"]
        if refused := result.get("refused"):
            self._warn(run, f"The provider refused {refused:,} of the prompts", "The next run asks them again")
        if subject.run:
            trained = self.records[subject.run].result
            times = {row["step"]: (row["step"], row["epoch"]) for row in trained["records"]}
            times = {0: times[max(times)]} if is_middle else times
            account |= self._add_training(run, subject, subject.run)
            self._warn_of_training(run, subject, trained, corpus)
        for task in subject.tasks:
            if task.scores.items:
                account["item_scores"][task.scores.name] = self._add_scores(run, run_scores, task, times)
            else:
                self._add_texts(run, run_scores, task)
        for scored in account["item_scores"].values() if subject.damage else []:
            self.data.perplexity_rises[run] = scored["ran_on"]["perplexity_rise"]
        return account

    def _add_training(self, run: Run, subject: specs.Subject, folder: Path) -> Json:
        trained, account = self.records[folder].result, Json()
        rows, self.data.splits[run] = trained["records"], trained["split"]
        if subject.setting is not None:
            account["dial"], rows = self._dial(run, trained, subject.setting)
        elif name := next((name for name in PERPLEXITIES if rows[0].get(name) and rows[-1][name]), None):
            self.data.perplexity_rises[run] = rows[-1][name] / rows[0][name] - 1
        self.training += [run._asdict() | row for row in rows]
        account |= {key: trained[key] for key in ("ran_on", "tokens_per_epoch", "too_long", "split")}
        return account | {
            "folder": self.records.relative(folder),
            "trained_by_older_code": subject.is_older,
            "training_seconds": trained["seconds"],
        }

    def _warn_of_training(self, run: Run, subject: specs.Subject, trained: Json, corpus: Path | None) -> None:
        if subject.is_older:
            self._warn(run, "Checkpoints trained by older code were reused")
        if corpus and trained["split"]["corpus_sentences"] not in (None, self.records[corpus].result["sentences"]):
            self._warn(run, "The corpus has changed since these were trained", "`--forcerun split` redoes them")
        if count := trained.get("unreadable"):
            self._warn(run, f"Training left out {count:,} texts that the tokeniser cannot read or tell apart")
        if trained["too_long"]:
            self._warn(run, "Sentences longer than the model's context were left out")

    def _add_texts(self, run: Run, run_scores: RunScores, task: specs.Task) -> None:
        for texts in map(read_parquet, filter(Path.exists, run_scores.found(task.scores).values())):
            self.texts.append(pl.DataFrame([run._asdict()], schema=RUN_SCHEMA).join(texts, how="cross"))
            if run_scores.due(task.scores):
                self.data.older.add((run, "", 0))

    def _dial(self, run: Run, trained: Json, setting: float) -> tuple[Json, list[Json]]:
        """Its account, and the arm's rows of the training table. Intactness was measured at the dial's two ends."""
        first, last = trained["records"]
        untouched = first["unrelated_perplexity"]
        at_end = last["unrelated_perplexity" if setting > 0 else "opposite_perplexity"] if setting else untouched
        self.data.perplexity_rises[run] = at_end / untouched - 1
        self.data.splits[run] = trained["split"] | {"experiment": run.experiment}
        if last["shortfall"]:
            self.data.shortfalls[run] = last["shortfall"]
        account = {key: trained[key] for key in ("of_names", "is_on_adapter")} | {"setting": setting}
        account |= {key: last[key] for key in ("strength", "shortfall", "placebo_setting")}
        return account, [first, last | {"unrelated_perplexity": at_end if setting in (-1, 0, 1) else None}]

    def _add_scores(self, run: Run, run_scores: RunScores, task: specs.Task, times: Times) -> Json:
        stored, name, due = task.scores, task.scores.name, run_scores.due(task.scores)
        if task.scope and (name, task.scope) not in self._needed:
            self._needed[name, task.scope] = items_of(task)["id"]
        needed = self._needed[name, task.scope] if task.scope else None
        if due and not run_scores.run:
            raise UserError(f"The items of {name} are not those that were scored. Run the study again to score them.")
        added = {step: file for step, file in run_scores.found(stored).items() if file.exists()}
        steps = run_scores.steps[stored.at]
        if needed is not None and needed.is_empty():
            added, steps = {}, []
        for step, file in added.items():
            scores, is_final = read_parquet(file), step == max(times)
            scores = scores if needed is None else scores.filter(pl.col("id").is_in(needed.implode()))
            if needed is not None and scores["id"].n_unique() < len(needed):  # its breakdowns are in no score's key
                raise UserError(f"Other items of {name} are on the axis than were scored. Add `--forcerun score`.")
            self.data.add(run, name, *times[step], is_final, scores, step in due)
            if is_final:
                self._warn_of_answers(run, name, scores)
        older, missing = sorted({*added} & {*due}), sorted({*steps} - {*added})
        if older:
            self._warn(run, f"{name} keeps older scores, marked in the tables, where the checkpoints are gone", RETRAIN)
        if run_scores.run and {*missing} & {*due}:
            self._warn(run, f"{name} was not scored on checkpoints that had been deleted", RETRAIN)
        elif missing:
            self._warn(run, f"{name} was not scored on models of a kind that it cannot score")
        record = next(filter(None, map(self.records.get, [stored.folder, *stored.older])), None)
        if record and (kind := (record.result["ran_on"] or {}).get("kind")):
            self.data.kinds[run.model] = kind
            self.data.tokenisers[run.model] = record.result["ran_on"].get("tokeniser", run.model)
        found = {"folder": self.records.relative(stored.folder), "steps": [*added], "missing": missing, "older": older}
        return found | {"ran_on": record.result["ran_on"] if record else None}

    def _warn_of_answers(self, run: Run, name: str, scores: pl.DataFrame) -> None:
        measurer = self.data.measurers[name]
        for sentence in left_out(scores):
            self._warn(run, f"In {name}, {sentence}")
        for rule, favourite in position_bias(measurer.benchmark, measurer.items, scores).items():
            self._warn(run, f"Position bias towards option {favourite.letter} on {name}, by the rule {rule}", REMEDY)
        for cause in (cause for cause in _NO_ANSWER if cause in scores.columns and scores[cause].sum()):
            self._unanswered[run.model, name, cause] += int(scores[cause].sum())

    def _warn(self, run: Run, warning: str, remedy: str = "") -> None:
        self._affected.setdefault((warning, remedy and f" {remedy}."), []).append(run)

    def warnings(self) -> list[str]:
        unanswered = [
            f"For {model}, {count:,} replies on {name} {_NO_ANSWER[cause]}."
            for (model, name, cause), count in self._unanswered.items()
        ]
        return unanswered + [
            f"{warning}: {some(' '.join(str(part) for part in run if part is not None) for run in runs)}.{remedy}"
            for (warning, remedy), runs in self._affected.items()
        ]
