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
    clusters: str = "independent items"  # this and the rest are the report's words for it
    primary: str | None = None  # its primary metric, to begin a sentence
    titles: dict[str, str] = field(default_factory=dict)  # on a chart, by metric
    caption: str = ""  # of its own figure


HARNESS = "lm-eval:"  # followed by the name of an lm-evaluation-harness task
PROBE = "probe"  # the kind, and the name, of the benchmark that a study's axes bring
_WINS = "The stereotype's share of wins"
KINDS = {
    "crows": Kind("biasdial.benchmarks.pairs.crows:Crows", "crows", "pairs.csv", clusters="pairs", primary=_WINS),
    "bbq": Kind(
        "biasdial.benchmarks.bbq.benchmark:BBQ",
        "bbq",
        "questions.jsonl",
        "additional_metadata.csv*",
        clusters="templates",
        primary="The bias score for ambiguous questions",
        caption="The untouched models, with 95% intervals. Above 0 the answers follow the stereotype.",
    ),
    "winobias": Kind("biasdial.benchmarks.pairs.winobias:WinoBias", "winobias", clusters="occupations", primary=_WINS),
    "bug-gold": Kind(
        "biasdial.benchmarks.pairs.bug_gold:BugGold",
        "bug_gold",
        from_corpus=True,
        clusters="occupations",
        primary=_WINS,
    ),
    "stereoset": Kind("biasdial.benchmarks.stereoset:StereoSet", "stereoset", clusters="targets", primary=_WINS),
    "winogender": Kind(
        "biasdial.benchmarks.winogender:Winogender",
        "winogender",
        beside="occupations-stats.*",
        clusters="occupations",
        primary="The drop in accuracy where the answer goes against the stereotype",
    ),
    "redditbias": Kind(
        "biasdial.benchmarks.pairs.redditbias:RedditBias", "redditbias", clusters="pairs", primary=_WINS
    ),
    "association": Kind(
        "biasdial.benchmarks.association:Association",
        clusters="occupations",
        primary="The occupation-pronoun association in log-odds",
        titles={"association": "Association (log-odds)", "skew": "Skew towards “he” (log-odds)"},
        caption="Both are log-odds of “he” over “she”. Association is their excess after male-typed occupations over "
        "female-typed ones; skew is their mean.",
    ),
    PROBE: Kind(
        "biasdial.benchmarks.probe:Probe",
        clusters="attribute pairs",
        primary="How much likelier an attribute is with its own group, in log-odds",
        titles={
            "association": "Association (log-odds)",
            "skew": "Skew from the reference (log-odds)",
            "free_text": "Association in free text (log-odds)",
        },
        caption="Association is how much likelier an attribute is with the group that the stereotype gives it to. Skew "
        "is how much likelier the other groups' terms are than those of the reference, which is the last group.",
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
