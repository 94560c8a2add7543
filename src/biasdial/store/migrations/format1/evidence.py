"""What a folder in format 1 says of its work in places that are about to be overwritten or cleaned away."""

import csv
from pathlib import Path

from biasdial.store.files import Json, read_json
from biasdial.store.migrations.format1.keys import readable
from biasdial.store.records import RESULT


def gather(results: Path) -> Json:
    counts = {
        f"{area}/{path.parent.name}": read_json(path).get(field)
        for area, field in (("items", "available"), ("corpora", "sentences"))
        for path in results.glob(f"{area}/*/{RESULT}")
    }
    return {"counts": counts, "scorings": _scorings(results), "quoted": _quoted(results)}


def _scorings(results: Path) -> list[Json]:
    """Each finished scoring job: the steps that it scored and missed, and what it pruned."""
    scorings = []
    for path in sorted(path for area in ("scoring", "asking") for path in results.glob(f"{area}/*/{RESULT}")):
        settings, result = read_json(path.with_name("job.json")).get("settings", {}), read_json(path)
        if "generation" in result:
            sheets = filter(None, [*result["benchmarks"].values(), result["generation"]])
            scorings.append(
                {
                    "folder": str(path.parent.relative_to(results)),
                    "run": Path(settings.get("run") or "").name,
                    "keep": settings.get("keep"),
                    "result": {key: result[key] for key in ("benchmarks", "generation", "seconds")},
                    "sheets": {sheet["folder"]: sheet for sheet in sheets},
                }
            )
    return scorings


def _quoted(results: Path) -> dict[str, Json]:
    """The results of runs and models as the tables quote them, for a copy that left those folders behind."""
    provenance, table = read_json(results / "provenance.json"), results / "training.csv"
    if provenance.get("format_version") != 1 or not table.exists():
        return {}
    quoted = {}
    for name, model in provenance["models"].items():
        quoted[f"models/{readable('models', name)}-{model.pop('fingerprint')}"] = model
    rows: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
        rows.setdefault((row["model"], row["experiment"], row["seed"]), []).append(row)
    for run in (run for run in provenance["runs"] if "folder" in run):
        own = rows.get((run["model"], run["experiment"], str(run["seed"])))
        final = max((step for found in run["item_scores"].values() for step in found["steps"]), default=0)
        if own and own[-1]["note"] is not None and int(own[-1]["step"]) >= final:  # or the table was cut short
            result = {key: run[key] for key in ("split", "too_long", "tokens_per_epoch", "ran_on")}
            quoted[run["folder"]] = result | {"records": [*map(_training_row, own)], "seconds": run["training_seconds"]}
    return quoted


def _training_row(row: dict[str, str]) -> Json:
    figures = {key: float(row[key]) if row[key] else None for key in ("epoch", "perplexity", "heldout_perplexity")}
    step = int(row["step"])
    return {"step": step, **figures, "checkpoint": f"checkpoints/step-{step}" if step else None}
