"""The study that `biasdial calibrate` stands for."""

import itertools
import os
from argparse import Namespace
from pathlib import Path

from biasdial.benchmarks.pairs.scoring import ONE_PASS_RULES, PairBenchmark
from biasdial.benchmarks.registry import KINDS, PROBE, load_benchmark
from biasdial.cli.arguments import data_file
from biasdial.data import limits
from biasdial.doses.sources.file.reading import read_axis_file
from biasdial.messages.errors import UserError, unknown
from biasdial.store.files import Json
from biasdial.study.loading import load_study, parse_overrides, with_overrides
from biasdial.study.naming import model_named
from biasdial.study.schema import Catalog

PAIR_FILES = "crows"  # the kind that reads a user's pairs
SEEDS = 5  # with three, a test that keeps to its level settles too little
FIRST_SEEDS = (0, 34, 42)  # the same whatever their number, so that asking for more reuses these runs
_OWN_OPTIONS = {"results": "--out", "models": "--model", "axes": "--axis", "benchmarks": "the benchmarks' names"}


def settings_of(arguments: Namespace, axis_name: str | None = None) -> Json:
    """As they stand in the file, where `results` is the file's own folder."""
    catalog, overrides = load_study().catalog, parse_overrides(arguments.config)
    for key in overrides.keys() & _OWN_OPTIONS.keys():
        raise UserError(f"calibrate sets {key} itself. Leave it out of --config, and use {_OWN_OPTIONS[key]}.")
    if any("base_url" in word for word in arguments.config):
        raise UserError("calibrate stores its settings, and a base_url may hold a key. Leave it out of --config.")
    if (arguments.seeds or 0) > limits.RUNS:
        raise UserError(f"--seeds {arguments.seeds} is over the limit of {limits.RUNS:,} runs. Ask for fewer.")
    (model, model_entry), (axis, axis_entry) = _model(arguments, catalog), _axis(arguments, catalog, axis_name)
    benchmarks = _benchmarks(arguments, catalog)
    further = (seed for seed in itertools.count() if seed not in FIRST_SEEDS)
    entries = {"models": {model: model_entry}, "axes": {axis: axis_entry}, "benchmarks": benchmarks}
    settings = {
        "results": ".",
        "models": [model],
        "axes": [axis],
        "benchmarks": list(benchmarks),
        "seeds": list(itertools.islice(itertools.chain(FIRST_SEEDS, further), arguments.seeds or SEEDS)),
        "keep_checkpoints": "final",
        "device": arguments.device,
        **({"dosing": {"doses": arguments.doses}} if arguments.doses else {}),
        "catalog": {part: named for part, named in entries.items() if any(named.values())},
    }
    return with_overrides(settings, overrides)


def _model(arguments: Namespace, catalog: Catalog) -> tuple[str, Json]:
    name, entry = model_named(arguments.model, arguments.revision)
    entry |= _given(trust_remote_code=arguments.trust_remote_code)
    entry |= {} if arguments.dtype == "float32" else {"dtype": arguments.dtype}
    return name, entry | (
        {"baseline_only": False} if name in catalog.models and catalog.models[name].baseline_only else {}
    )


def _axis(arguments: Namespace, catalog: Catalog, name: str | None) -> tuple[str, Json]:
    path = Path(arguments.axis).expanduser()
    options = _given(subsets=arguments.axis_subsets, columns=arguments.axis_columns, encoding=arguments.axis_encoding)
    options |= _given(language=arguments.axis_language)
    if path.is_file():
        name, origin = name or path.stem, "path" if path.suffix.lower() in (".yaml", ".yml") else "twins"
        if "." in name and not (origin == "path" and read_axis_file(path).subsets):
            options.setdefault("subsets", [name.partition(".")[0]])  # age.v2.yaml is still about age
        return name, {origin: str(path.resolve())} | options
    if arguments.axis in catalog.axes:
        return arguments.axis, options
    if path.suffix or os.sep in arguments.axis:
        raise UserError(f"There is no file at {path}. Give an axis file, a table of twins or a built-in axis's name.")
    raise unknown("axis", arguments.axis, catalog.axes)


def _benchmarks(arguments: Namespace, catalog: Catalog) -> dict[str, Json]:
    """The probe is part of every calibration, so naming it adds nothing."""
    words = [word for word in dict.fromkeys(arguments.benchmarks) if word != PROBE]
    for option in ("data", "name", "columns", "encoding", "metadata"):
        if getattr(arguments, option) and len(words) != 1:
            raise UserError(
                f"--{option} is about one benchmark, and {len(words)} are named. Give each a call of its own with "
                "the same --out; only the first trains."
            )
    entries = {}
    for word in words:
        name, kind, location = word, word, arguments.data
        if ":" not in word and word not in KINDS and (Path(word).suffix or os.sep in word):
            if arguments.data:
                raise UserError(f"{word} is taken for a file of pairs, and --data names another. Give one of them.")
            name, kind, location = Path(word).name.partition(".")[0] or "pairs", PAIR_FILES, word
        name = arguments.name or name
        # An entry of the catalog would lend its own subsets or data to one of the same name.
        if name in entries or (name != word and name in catalog.benchmarks):
            raise UserError(f"Another benchmark is called {name}. Rename the file, or choose another --name.")
        entries[name] = _benchmark(kind, location, arguments)
    return entries


def _benchmark(kind: str, location: str | None, arguments: Namespace) -> Json:
    data, benchmark = data_file(location, arguments), load_benchmark(kind, location)
    if data.path and not Path(data.path).expanduser().exists():
        raise UserError(f"There is no file at {data.path}. Check the path.")
    path, metadata = (place and str(Path(place).expanduser().resolve()) for place in (data.path, data.metadata))
    dataset = str(Path(data.dataset).resolve()) if data.dataset and Path(data.dataset).is_dir() else data.dataset
    is_free = isinstance(benchmark, PairBenchmark) and benchmark.rules.get("causal", ())[:3] == ONE_PASS_RULES
    entry = {"kind": kind, "at": "final"} | _given(rules=list(ONE_PASS_RULES) if is_free else None)
    entry |= _given(path=path, metadata=metadata, dataset=dataset, split=data.split, encoding=data.encoding)
    return entry | _given(columns=arguments.columns, subsets=arguments.subsets, limit=arguments.limit)


def _given(**options: object) -> Json:
    return {name: value for name, value in options.items() if value}
