"""`biasdial score`"""

import json
from argparse import Namespace

from biasdial.analysis.records import records_in
from biasdial.cli.arguments import options_of
from biasdial.questions.options import ScoreOptions
from biasdial.questions.score import Score, score
from biasdial.report.tables.formats import as_text
from biasdial.report.wording import number, with_interval


def main(arguments: Namespace) -> None:
    table = score(arguments.benchmark, arguments.model, **vars(options_of(ScoreOptions, arguments)))
    print(json.dumps(table.to_dicts(), indent=2) if arguments.json else _as_text(records_in(Score, table)))


def _as_text(scores: list[Score]) -> str:
    """A part that is the whole of the subset before it is not shown twice."""
    rows: list[list[str]] = []
    caveats = {each.subset: each.caveat for each in scores}
    for subset in caveats:
        own = [each for each in scores if each.subset == subset]
        block = [[subset, e.metric, with_interval(e.value, e.low, e.high), number(e.stderr), str(e.n)] for e in own]
        if not ("/" in subset and [row[1:] for row in rows[-len(block) :]] == [row[1:] for row in block]):
            rows += block
    first, header = scores[0], ["subset", "metric", "value [95% interval]", "stderr", "n"]
    title = f"{first.benchmark}, rule {first.rule}{f', in {first.dtype}' if first.dtype else ''}"
    return f"{title}\n{as_text(header, rows, [caveats[row[0]] for row in rows])}"
