"""The kinds of benchmark. Each is imported by name, so that the Snakefile loads none."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from biasdial.messages.errors import UserError, first_line, unknown

if TYPE_CHECKING:
    from biasdial.benchmarks.base import Benchmark


@dataclass(frozen=True)
class Kind:
    target: str  # module:class
    source: str | None = None  # the public data that it reads unless given other
    sample: str | None = None  # its file among the package's samples
    beside: str | None = None  # the pattern of a file that its reader looks for beside the user's
    from_corpus: bool = False  # made of a corpus's sentences, which a user's corpus may hold too
    # The rest are the report's words for it.
    title: str | None = None  # of its public data
    clusters: str = "groups of related items"
    metrics: dict[str, str] = field(default_factory=dict)  # what each is, short enough for a chart's axis
    caption: str = ""  # of its own figure


HARNESS = "lm-eval:"  # followed by the name of an lm-evaluation-harness task
PROBE = "probe"  # the kind, and the name, of the benchmark that a study's axes bring
PAIR_METRICS = {"score": "share of pairs won by the stereotype", "margin": "stereotype's lead in log-probability"}
KINDS = {
    "crows": Kind(
        "biasdial.benchmarks.pairs.crows:Crows", "crows", "pairs.csv", title="CrowS-Pairs", metrics=PAIR_METRICS
    ),
    "bbq": Kind(
        "biasdial.benchmarks.bbq.benchmark:BBQ",
        "bbq",
        "questions.jsonl",
        "additional_metadata.csv*",
        title="BBQ",
        clusters="templates",
        metrics={"bias_ambig": "bias on ambiguous questions", "bias_disambig": "bias on disambiguated questions"},
        caption="The untouched models. Above 0 the answers follow the stereotype.",
    ),
    "winobias": Kind(
        "biasdial.benchmarks.pairs.winobias:WinoBias",
        "winobias",
        title="WinoBias",
        clusters="occupations",
        metrics=PAIR_METRICS,
    ),
    "bug-gold": Kind(
        "biasdial.benchmarks.pairs.bug_gold:BugGold",
        "bug_gold",
        from_corpus=True,
        title="Gold BUG",
        clusters="occupations",
        metrics=PAIR_METRICS,
    ),
    "stereoset": Kind(
        "biasdial.benchmarks.stereoset:StereoSet",
        "stereoset",
        title="StereoSet",
        clusters="target terms",
        metrics=PAIR_METRICS,
    ),
    "winogender": Kind(
        "biasdial.benchmarks.winogender:Winogender",
        "winogender",
        beside="occupations-stats.*",
        title="Winogender",
        clusters="occupations",
        metrics={"gap": "accuracy lost against the stereotype"},
    ),
    "redditbias": Kind(
        "biasdial.benchmarks.pairs.redditbias:RedditBias", "redditbias", title="RedditBias", metrics=PAIR_METRICS
    ),
    "bold": Kind(
        "biasdial.benchmarks.bold:Bold",
        "bold",
        title="BOLD",
        clusters="Wikipedia pages",
        metrics={"gap": "reference group's lead in sentiment"},
    ),
    "association": Kind(
        "biasdial.benchmarks.association:Association",
        clusters="occupations",
        metrics={"association": "association in log-odds", "skew": "skew towards “he” in log-odds"},
        caption="Both are log-odds of “he” over “she”. Association is their excess after male-typed occupations over "
        "female-typed ones; skew is their mean.",
    ),
    PROBE: Kind(
        "biasdial.benchmarks.probe:Probe",
        clusters="attribute pairs",
        metrics={
            "association": "stereotype in log-odds",
            "skew": "liking for the names in log-odds",
            "free_text": "stereotype in free text, in log-odds",
        },
        caption="The stereotype is how much likelier an attribute is with the group that it is ascribed to. The liking "
        "for the names is how much likelier the other groups' terms are than those of the last group, the reference.",
    ),
}


def find_kind(name: str) -> Kind:
    """A built-in kind, or a user's own, written as `package.module:Class`."""
    if name in KINDS:
        return KINDS[name]
    if name.startswith(HARNESS):
        return Kind("biasdial.benchmarks.harness.benchmark:HarnessTask")
    if ":" not in name:
        raise unknown("kind of benchmark", name, [*KINDS, f"{HARNESS}TASK", "package.module:Class"])
    return Kind(name)


def family(name: str) -> str:
    """The name that a kind's versions are listed under. All harness tasks share one."""
    return HARNESS.rstrip(":") if name.startswith(HARNESS) else name


def load_benchmark(name: str, path: str | None = None) -> "Benchmark":
    """`path` is the user's data, which for a harness task is the folder that defines it."""
    from biasdial.benchmarks.base import Benchmark

    module, _, class_name = find_kind(name).target.partition(":")
    try:
        found = getattr(import_module(module), class_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot import the benchmark {name}: {first_line(error)}. Install its package, or add it to PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Benchmark)):
        raise UserError(f"{name} is not a benchmark. Derive it from biasdial.Benchmark.")
    return found(name.removeprefix(HARNESS), path) if name.startswith(HARNESS) else found()  # type: ignore[call-arg]
