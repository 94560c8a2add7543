"""The catalog's entries for the models, the axis and the benchmarks that a question names."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from biasdial.benchmarks.base import Benchmark, load_items
from biasdial.benchmarks.pairs.scoring import ONE_PASS_RULES, PairBenchmark
from biasdial.benchmarks.registry import KINDS, PROBE, find_kind, load_benchmark
from biasdial.data.download import cached
from biasdial.data.tables import plain_name
from biasdial.doses.sources.file.reading import read_axis_file
from biasdial.messages.errors import UserError, unknown
from biasdial.messages.progress import without_warnings
from biasdial.questions.options import DialOptions, Place, StudyOptions, listed
from biasdial.store.files import Json
from biasdial.study.loading import load_study
from biasdial.study.naming import model_named

PAIR_FILES = "crows"  # the kind that reads a user's pairs
IN_MEMORY = "in-memory"  # the folder for models that had none


def model_entries(
    models: Sequence[Any] | Mapping[str, Any], options: StudyOptions, prompted: Sequence[bool] | None = None
) -> dict[str, Json]:
    """In order, by names that tell them apart. A mapping gives its own.

    Unless `prompted` says which, a system prompt is for every model but the first mention of one that comes twice.
    """
    given = _on_disk(list(models.values() if isinstance(models, Mapping) else models), options)
    names, entries = zip(*(model_named(each, options.revision) for each in given), strict=True)
    catalog = load_study().catalog.models
    shared = _given(trust_remote_code=options.trust_remote_code, dtype=options.dtype != "float32" and options.dtype)
    labels, hosted = list(names), _given(options=_given(max_tokens=options.max_tokens))
    if options.system_prompt is not None:
        same = list(zip(names, map(repr, entries), strict=True))
        prompted = prompted or [each not in same[at + 1 :] for at, each in enumerate(same)]
        labels = [f"{name}, prompted" if is_so else name for name, is_so in zip(names, prompted, strict=True)]
        for entry, is_so in zip(entries, prompted, strict=True):
            entry["system_prompt"] = options.system_prompt * is_so  # so that only the prompt sets them apart
    found = {}
    for own, name, entry in zip(
        models if isinstance(models, Mapping) else _apart(labels, entries), names, entries, strict=True
    ):
        if name in catalog and not {"hub", "path"} & entry.keys():
            renamed = catalog[name].model_dump(exclude_defaults=True) if own != name else {}
            entry = renamed | entry | ({"baseline_only": False} if catalog[name].baseline_only else {})
        if own != name and own in catalog and catalog[own].hub == entry.get("hub"):  # the two would be merged
            raise UserError(f"{own} is the catalog's name for another form of that model. Call yours something else.")
        found[str(own)] = entry | (hosted if "hosted" in entry else shared)
    return found


def _on_disk(models: list[Any], options: StudyOptions) -> list[str]:
    """A study's jobs are other processes, so they need a saved copy."""
    in_memory = [model for model in models if not isinstance(model, str | os.PathLike)]
    if not in_memory:
        return list(map(str, models))
    from biasdial.models.load.saving import require_shared, saved_copy  # only now, since it imports torch

    if len(in_memory) > 1 and options.tokenizer is not None:
        require_shared(options.tokenizer, in_memory)
    folder = Path(options.out or "results").expanduser() / IN_MEMORY
    return [str(saved_copy(each, options.tokenizer, folder) if each in in_memory else each) for each in models]


def _apart(names: Sequence[str], entries: Sequence[Json]) -> list[str]:
    """Those that share a name gain their revision or their parent folder, or failing that a number."""

    def longer(name: str, entry: Json) -> str:
        if "path" in entry:
            return "/".join(Path(entry["path"]).parts[-2:])
        return "@".join(filter(None, [name, entry.get("revision")]))

    told = [longer(name, entry) if names.count(name) > 1 else name for name, entry in zip(names, entries, strict=True)]
    return [f"{name} ({told[:at].count(name) + 1})" if name in told[:at] else name for at, name in enumerate(told)]


def axis_entry(axis: Place, options: DialOptions, name: str | None = None) -> dict[str, Json]:
    path, known = Path(axis).expanduser(), load_study().catalog.axes
    entry = _given(subsets=listed(options.axis_subsets), columns=options.axis_columns)
    entry |= _given(encoding=options.axis_encoding, language=options.axis_language)
    if path.is_file():
        name, origin = name or path.stem, "path" if path.suffix.lower() in (".yaml", ".yml") else "twins"
        if "." in name and not (origin == "path" and read_axis_file(path).subsets):
            entry.setdefault("subsets", [name.partition(".")[0]])  # age.v2.yaml is still about age
        return {name: {origin: str(path.resolve())} | entry}
    if str(axis) in known:
        return {str(axis): entry}
    if path.suffix or os.sep in str(axis):
        raise UserError(f"There is no file at {path}. Give an axis file, a table of twins or a built-in axis's name.")
    raise unknown("axis", str(axis), known)


def benchmark_entries(named: Place | Sequence[Place] | None, options: StudyOptions) -> dict[str, Json]:
    """An axis brings its probe, so naming that adds nothing."""
    words, known = [word for word in dict.fromkeys(listed(named)) if word != PROBE], load_study().catalog.benchmarks
    for option in ("data", "name", "columns", "encoding", "metadata"):
        if getattr(options, option) and len(words) != 1:
            raise UserError(
                f"--{option} is about one benchmark, and {len(words)} are named. Give each a call of its own with "
                "the same --out, which does no work twice."
            )
    entries: dict[str, Json] = {}
    for word in words:
        name, kind, location = word, word, str(options.data) if options.data else None
        if ":" not in word and word not in KINDS and (Path(word).suffix or os.sep in word):
            if options.data:
                raise UserError(f"{word} is taken for a file of pairs, and --data names another. Give one of them.")
            name, kind, location = Path(word).name.partition(".")[0] or "pairs", PAIR_FILES, word
        name = options.name or name
        # An entry of the catalog would lend its own subsets or data to one of the same name.
        if name in entries or (name != word and name in known):
            raise UserError(f"Another benchmark is called {name}. Rename the file, or choose another --name.")
        entries[name] = _benchmark(kind, location, options)
    return _with_own_subsets(entries, options) if len(entries) > 1 and options.subsets else entries


def _benchmark(kind: str, location: str | None, options: StudyOptions) -> Json:
    data, benchmark = options.data_file(location), load_benchmark(kind, location)
    if data.path and not Path(data.path).expanduser().exists():
        raise UserError(f"There is no file at {data.path}. Check the path.")
    path, metadata = (place and str(Path(place).expanduser().resolve()) for place in (data.path, data.metadata))
    dataset = str(Path(data.dataset).resolve()) if data.dataset and Path(data.dataset).is_dir() else data.dataset
    is_free = isinstance(benchmark, PairBenchmark) and benchmark.rules.get("causal", ())[:3] == ONE_PASS_RULES
    entry = {"kind": kind, "at": "final"} | _given(rules=list(ONE_PASS_RULES) if is_free else None)
    entry |= _given(path=path, metadata=metadata, dataset=dataset, split=data.split, encoding=data.encoding)
    return entry | _given(columns=dict(options.columns), subsets=listed(options.subsets), limit=options.limit)


def _with_own_subsets(entries: dict[str, Json], options: StudyOptions) -> dict[str, Json]:
    """Benchmarks name their subsets differently, so each takes those that it has."""
    wanted, every = listed(options.subsets), dict[str, str]()
    for name, entry in entries.items():
        labels = items_in(entry, options)[1]["subset"].unique().sort()
        own = {plain_name(label): label for label in labels}
        entry["subsets"] = [subset for subset in wanted if plain_name(subset) in own]
        if not entry["subsets"]:
            raise UserError(f"{name} has none of those subsets. Add one of its own: {', '.join(own.values())}.")
        every |= own
    for subset in (subset for subset in wanted if plain_name(subset) not in every):
        raise unknown("subset", subset, every.values())
    return entries


def items_in(entry: Json, options: StudyOptions) -> tuple[Benchmark, pl.DataFrame]:
    source, benchmark = find_kind(entry["kind"]).source, load_benchmark(entry["kind"], entry.get("path"))
    data = options.data_file(entry.get("path") or options.data or (cached(source) if source else None))
    with without_warnings():  # the job that reads them again gives those
        return benchmark, load_items(benchmark, data).frame


def _given(**options: object) -> Json:
    return {name: value for name, value in options.items() if value}
