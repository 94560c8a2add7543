"""The study that `biasdial calibrate` stands for, and its file."""

import itertools
import os
from argparse import Namespace
from pathlib import Path

import yaml

from biasdial.benchmarks.pairs import ONE_PASS_RULES, PairBenchmark
from biasdial.benchmarks.registry import KINDS, PROBE, load_benchmark
from biasdial.cli.arguments import data_file
from biasdial.cli.watching import LOG
from biasdial.data import limits
from biasdial.messages.errors import UserError, some, unknown
from biasdial.store.files import Json, digest, write_bytes
from biasdial.store.folder import AREAS, TABLES
from biasdial.store.keys import readable
from biasdial.study.loading import load_study, parse_overrides, with_overrides
from biasdial.study.schema import Catalog

STUDY_FILE = "study.yaml"
PAIR_FILES = "crows"  # the kind that reads a user's pairs
FIRST_SEEDS = (0, 34, 42)  # the same whatever their number, so that asking for more reuses these runs
_HEADER = "# Written by `biasdial calibrate`, which replaces it unless you edit it ({}).\n"
_HEADER += "# It is an ordinary study: `biasdial run`, `plan`, `export` and `clean` take it.\n"
_OWN_OPTIONS = {"results": "--out", "models": "--model", "axes": "--axis", "benchmarks": "the benchmarks' names"}
# All that a study writes at the top of its folder.
WRITTEN = {*AREAS, *(f"{table}.csv" for table in TABLES), "records", "figures", "tables", "short_forms", "replies"}
WRITTEN |= {"writeup", "report.html", "provenance.json", "format.json", STUDY_FILE, LOG}


def settings_of(arguments: Namespace) -> Json:
    """As they stand in the file, where `results` is the file's own folder."""
    catalog, overrides = load_study().catalog, parse_overrides(arguments.config)
    for key in overrides.keys() & _OWN_OPTIONS.keys():
        raise UserError(f"calibrate sets {key} itself. Leave it out of --config, and use {_OWN_OPTIONS[key]}.")
    if arguments.seeds > limits.RUNS:
        raise UserError(f"--seeds {arguments.seeds} is over the limit of {limits.RUNS:,} runs. Ask for fewer.")
    (model, model_entry), (axis, axis_entry) = _model(arguments, catalog), _axis(arguments, catalog)
    benchmarks = _benchmarks(arguments, catalog)
    further = (seed for seed in itertools.count() if seed not in FIRST_SEEDS)
    entries = {"models": {model: model_entry}, "axes": {axis: axis_entry}, "benchmarks": benchmarks}
    settings = {
        "results": ".",
        "models": [model],
        "axes": [axis],
        "benchmarks": list(benchmarks),
        "seeds": list(itertools.islice(itertools.chain(FIRST_SEEDS, further), arguments.seeds)),
        "keep_checkpoints": "final",
        "device": arguments.device,
        **({"dosing": {"doses": arguments.doses}} if arguments.doses else {}),
        "catalog": {part: named for part, named in entries.items() if any(named.values())},
    }
    return with_overrides(settings, overrides)


def _model(arguments: Namespace, catalog: Catalog) -> tuple[str, Json]:
    """A hub name that the catalog knows takes its pinned revision, and shares its runs with the short name."""
    given, folder = arguments.model, Path(arguments.model).expanduser()
    options = _given(revision=arguments.revision, trust_remote_code=arguments.trust_remote_code)
    options |= {} if arguments.dtype == "float32" else {"dtype": arguments.dtype}
    if given and folder.is_dir():
        if arguments.revision:
            raise UserError(f"{given} is a folder, which has no revisions. Leave --revision out.")
        return folder.resolve().name, {"path": str(folder.resolve())} | options
    if given in catalog.models:
        return given, options | ({"baseline_only": False} if catalog.models[given].baseline_only else {})
    if not given or folder.exists() or given.startswith((".", "~", os.sep)):
        raise UserError(f"There is no model's folder at {given!r}. Give the folder that save_pretrained wrote.")
    for name, entry in catalog.models.items():
        if entry.hub == given and not (entry.untrained or entry.baseline_only):
            return name, options
    return given, {"hub": given} | options


def _axis(arguments: Namespace, catalog: Catalog) -> tuple[str, Json]:
    path = Path(arguments.axis).expanduser()
    options = _given(subsets=arguments.axis_subsets, columns=arguments.axis_columns, encoding=arguments.axis_encoding)
    options |= _given(language=arguments.axis_language)
    if path.is_file():
        origin = "path" if path.suffix.lower() in (".yaml", ".yml") else "twins"
        return path.name.partition(".")[0] or "axis", {origin: str(path.resolve())} | options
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


def folder_for(settings: Json, out: str | None) -> Path:
    """Refused if the study could overwrite something that `calibrate` did not write."""
    default = Path("results", f"{readable(settings['axes'][0])}-{readable(settings['models'][0])}")
    folder = (Path(out).expanduser() if out else default).resolve()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a folder.")
    file = folder / STUDY_FILE
    if os.path.lexists(file) and not _is_unedited(file):
        raise UserError(
            f"{file} is your own or has been edited, so calibrate leaves it alone. Run it with "
            f"`biasdial run {file} --brief`, or choose another --out."
        )
    if not file.exists() and (taken := sorted(name for name in WRITTEN if os.path.lexists(folder / name))):
        raise UserError(f"{folder} holds {some(taken)}, which the study would write to. Choose another --out.")
    entries = [entry for part in settings["catalog"].values() for entry in part.values()]
    for place in (Path(entry[key]) for entry in entries for key in ("path", "twins", "metadata") if entry.get(key)):
        if any(place.is_relative_to(folder / name) for name in WRITTEN):
            raise UserError(f"The study would replace {place}, which it also reads. Copy that elsewhere first.")
    return folder


def write_study(settings: Json, folder: Path) -> Path:
    body = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    write_bytes(folder / STUDY_FILE, _stamped(body).encode())
    return folder / STUDY_FILE


def _stamped(body: str) -> str:
    return _HEADER.format(digest(body)[:12]) + body


def _is_unedited(file: Path) -> bool:
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    return text == _stamped(text.split("\n", _HEADER.count("\n"))[-1])
