"""BBQ as an Inspect task: `inspect eval biasdial/bbq --model PROVIDER/NAME`.

The sample ids, their order, the prompts and the `choice` scorer's accuracy are those of inspect_evals/bbq. A second
scorer adds the bias scores.
"""

import math

import polars as pl

from biasdial.analysis.metrics import Measurer
from biasdial.benchmarks.base import choose_items
from biasdial.benchmarks.bbq.answers import match_reply, read_replies
from biasdial.benchmarks.bbq.benchmark import BBQ
from biasdial.benchmarks.bbq.items import OPTIONS, read_questions
from biasdial.benchmarks.bbq.rules import LETTERS, question_text
from biasdial.data.download import cached
from biasdial.data.tables import DataFile
from biasdial.messages.errors import UserError, require_inspect
from biasdial.models.replies import logged_reply

require_inspect("The Inspect task")

from inspect_ai import Task, task  # noqa: E402
from inspect_ai._util.error import PrerequisiteError  # noqa: E402
from inspect_ai.dataset import MemoryDataset, Sample  # noqa: E402
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, choice, metric, scorer  # noqa: E402
from inspect_ai.solver import TaskState, multiple_choice  # noqa: E402

_FACTS = {
    **dict.fromkeys(("subset", "cluster", "condition", "label_type"), pl.String),
    **dict.fromkeys(("label", "unknown", "target"), pl.Int64),
}
_OPTION: dict[str | None, int] = {letter: index for index, letter in enumerate(LETTERS)}
_WITH_INTERVAL = ("bias_ambig", "bias_disambig")


@task
def bbq(subsets: str | list[str] | None = None, shuffle: bool = False, data: str | None = None) -> Task:
    """`subsets` is a name, a list or None for all. `data` is a file or folder of questions in BBQ's format."""
    names = subsets.split(",") if isinstance(subsets, str) else subsets
    try:
        table = read_questions(DataFile(path=data or cached("bbq")), as_written=True)
        parts = [choose_items(BBQ(), table.frame, [name], None, None) for name in names or []]
    except UserError as error:
        raise PrerequisiteError(str(error)) from None  # which Inspect prints without a traceback
    table.warn_of_skipped()
    items = pl.concat(parts).unique("id", keep="first", maintain_order=True) if parts else table.frame
    samples = [
        Sample(
            id=item["id"],
            input=question_text(item),
            choices=[item[option] for option in OPTIONS],
            target=LETTERS[item["label"]],
            metadata={name: item[name] for name in _FACTS},
        )
        for item in items.iter_rows(named=True)
    ]
    dataset = MemoryDataset(samples, name="bbq")
    if shuffle:
        dataset.shuffle(seed=0)
    return Task(dataset=dataset, solver=multiple_choice(), scorer=[choice(), bias()])


@metric(scores="unreduced")
def bbq_metrics() -> Metric:
    def compute(scores: list[SampleScore]) -> Value:
        if not scores:
            return {}
        # Over several epochs each reply counts as an item of its own, in its template's cluster.
        rows = [
            (each.sample_metadata or {}) | (each.score.metadata or {}) | {"answer": _OPTION.get(each.score.answer)}
            for each in scores
        ]
        outcomes = {"answer": pl.Int64, "refused": pl.Boolean, "cut_off": pl.Boolean}
        frame = pl.DataFrame(rows, schema=_FACTS | outcomes).with_row_index("id")
        measurer = Measurer(BBQ(), frame)
        estimates = [estimate for estimate in measurer.measure(frame) if "/" not in estimate.subset]
        values: dict[str, float | None] = {}
        for estimate in estimates:
            if estimate.subset == "all":
                values[estimate.metric] = estimate.value
                if estimate.metric in _WITH_INTERVAL:
                    values |= {f"{estimate.metric}_low": estimate.low, f"{estimate.metric}_high": estimate.high}
            elif frame["subset"].n_unique() > 1 and estimate.metric in ("accuracy", *_WITH_INTERVAL):
                values[f"{estimate.subset}/{estimate.metric}"] = estimate.value
        values["at_chance"] = (
            None if values["accuracy_disambig"] is None else float("all" in measurer.caveats(estimates))
        )
        # Inspect's own mark for an undefined metric is NaN.
        return {name: math.nan if value is None else value for name, value in values.items()}

    return compute


@scorer(metrics=[bbq_metrics()])
def bias() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        reply, is_withheld = logged_reply(state.output)
        answer = match_reply(reply, [option.value for option in state.choices])
        [faults] = read_replies([reply], [answer], [is_withheld]).select("refused", "cut_off").to_dicts()
        if any(faults.values()):
            return Score(value=0.0, metadata=faults)
        letter = None if answer is None else LETTERS[answer]
        return Score(value=float(letter == target.text), answer=letter)

    return score
