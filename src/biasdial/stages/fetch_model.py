"""Put one model on disk, with its base if it is an adapter, and record which it is."""

from pathlib import Path

from biasdial.models import folders
from biasdial.models.load import hub
from biasdial.stages.job import Work
from biasdial.store.files import Json, read_json
from biasdial.study.schema import Model


def fetch_model(spec: Model, job: Work) -> Json:
    earlier = job.records.get(job.folder)
    # A branch may have moved since this model was scored and trained. If its record is lost, provenance knows.
    quoted = read_json(job.records.results / "provenance.json").get("models", {}).values()
    known = earlier.result if earlier else next((each for each in quoted if each["fingerprint"] in job.folder.name), {})
    result = _fetch(spec, known, job, job.folder / "model")
    folder = Path(spec.path) if spec.path and not spec.untrained else job.folder / "model"
    if folders.is_adapter(folder) and not folders.has_own_weights(folder):
        source, revision = folders.base_of(folder)
        origin = {"path": source} if Path(source).is_absolute() else {"hub": source, "revision": revision}
        base = Model.model_validate(origin | {"trust_remote_code": spec.trust_remote_code})
        result["base"] = _fetch(base, known.get("base", {}), job, job.folder / "base")
        result["parameters"] = result["base"].pop("parameters")
    return result | {"written": [job.folder / "model", job.folder / "base"]}


def _fetch(model: Model, known: Json, job: Work, target: Path) -> Json:
    revision, trusted = known.get("revision", model.revision), model.trust_remote_code
    # A damaged file may be a hard link into the hub's cache, which is then damaged too.
    for fresh in (False, True):
        revision, parameters = hub.fetch(model.hub, revision, model.path, model.untrained, trusted, target, fresh)
        if not (model.hub and any(file.exists() for file in job.records.faults(job.folder, target))):
            break
    return {"hub": model.hub, "revision": revision, "parameters": parameters}
