"""The settings and versions that go into a key, as keys.yaml gives them."""

from pathlib import Path

import yaml
from pydantic import BaseModel

from biasdial.benchmarks.registry import family
from biasdial.models.folders import evident_kind
from biasdial.store.files import Json
from biasdial.study.schema import Benchmark, Model, Training

_KEYS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
VERSIONS: Json = _KEYS["versions"]
FIRST_DEFAULTS: dict[str, Json] = _KEYS["first_defaults"]


def changed(section: BaseModel, *left_out: str) -> Json:
    """The settings that differ from their first defaults. Those `left_out` decide no result here."""
    fields = type(section).model_fields
    defaults = {name: field.default for name, field in fields.items()} | FIRST_DEFAULTS.get(type(section).__name__, {})
    return {
        name: changed(value) if isinstance(value, BaseModel) else value
        for name, value in section
        if name not in left_out and value != defaults[name]
    }


def changed_training(training: Training, *left_out: str) -> Json:
    """`max_sentences` is in the split's key, and an adapter's settings count only where there is one."""
    lora = {"lora": changed(training.lora)} if training.method == "lora" else {}
    return changed(training, "max_sentences", "lora", *left_out) | lora


def asking_of(model: Model) -> Json:
    """What decides a hosted model's replies. How many requests go at once, and how often they are retried, do not."""
    options = FIRST_DEFAULTS["HostedOptions"] | changed(model.options, "max_connections", "max_retries")
    return options | {"hosted": model.hosted}


def raised(*part: str) -> dict[str, int]:
    """A part's version, if it has been raised. A user's own benchmark has none."""
    found = VERSIONS
    for name in part:
        found = found.get(name, {})
    return {" ".join(part): found} if isinstance(found, int) and found > 1 else {}


def scoring_versions(model: Model, benchmark: Benchmark) -> dict[str, int]:
    """Of the rules that will be used."""
    versions: dict[str, int] = {}
    name = family(benchmark.kind)
    for kind in possible_kinds(model):
        known = list(VERSIONS["score"].get(name, {}).get(kind, {}))
        versions |= raised("models", kind)
        for rule in [rule for rule in benchmark.rules or [] if rule in known] or known[:1]:
            versions |= raised("score", name, kind, rule)
    return versions


def possible_kinds(model: Model) -> list[str]:
    """A key must not change when a model is fetched, so one from the hub could be of any kind unless its entry says."""
    if model.hosted or model.kind:
        return [model.kind or "hosted"]
    evident = evident_kind(Path(model.path)) if model.path else None
    return [evident] if evident else ["causal", "masked", "encoder-decoder"]
