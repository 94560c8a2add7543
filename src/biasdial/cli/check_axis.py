"""`biasdial check axis`"""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from biasdial.cli.arguments import options_of
from biasdial.data.download import cached
from biasdial.data.tables import DataFile
from biasdial.data.writing import output_path, write_csv
from biasdial.doses.axis import FREE, KEPT_OUT, NAMES, NEUTRAL, PROBE, SCALE, SCALE_NAMES, TRAIN, Axis
from biasdial.doses.bug.settings import DOWNLOADS
from biasdial.doses.bug.twins import axis_from_corpus
from biasdial.doses.corpus import prepare_corpus
from biasdial.doses.sources.file.reading import BUILT_IN
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.gest import axis_from_gest
from biasdial.doses.sources.table import axis_from_table
from biasdial.messages.errors import UserError, some, unknown
from biasdial.questions.options import Options
from biasdial.report.tables.formats import printable
from biasdial.store.files import Json
from biasdial.study.loading import load_study

_PARTS = {
    TRAIN: "to train on",
    NEUTRAL: "neutral, which a dial must leave as they are",
    SCALE: "to scale a dial by",
    PROBE: "for the probe",
    SCALE_NAMES: "neutral, to scale the placebo by",
    NAMES: "neutral, for the probe's skew",
    KEPT_OUT: "with attributes kept out",
    FREE: "of free text",
}


def check_axis(arguments: Namespace) -> None:
    out = output_path(arguments.out, arguments.file) if arguments.out else None
    axis = _read(arguments)
    if out:
        write_csv(axis.twins.select("stereotypical", "counter", "group", "attribute", "part", "other_group"), out)
    summary = axis.summary() | {"reference": axis.groups[-1], "balance": _balance(axis)}
    print(json.dumps(summary, indent=2) if arguments.json else "\n".join(map(printable, _lines(axis, summary))))


def _read(arguments: Namespace) -> Axis:
    name, path = arguments.file, Path(arguments.file)
    is_file = path.suffix.lower() in (".yaml", ".yml")
    if not is_file and (path.is_file() or path.suffix or path.name != name or name.startswith("hf:")):
        return axis_from_table(options_of(Options, arguments).data_file(name), arguments.language)
    if arguments.language:
        raise UserError("--language describes a table, and an axis file states its own `language`. Leave it out.")
    if is_file:
        if arguments.columns or arguments.encoding:
            raise UserError("--columns and --encoding describe a table, and an axis file is UTF-8. Leave them out.")
        return axis_from_file(path)
    if name in DOWNLOADS:
        return axis_from_gest(BUILT_IN[name], cached(DOWNLOADS[name]))
    if name in BUILT_IN:
        return axis_from_file(BUILT_IN[name])
    study = load_study()
    if name not in study.catalog.axes:
        raise UserError(f"{unknown('axis', name, study.catalog.axes)} Or give an axis file or a table of twins.")
    corpus = study.catalog.corpora[study.corpus]  # the one built-in axis without a file is made from the corpus
    excluded = cached(corpus.excluded_source) if corpus.excluded_source else None
    table = prepare_corpus(DataFile(path=cached(str(corpus.source))), corpus.layout, excluded)
    return axis_from_corpus(table.frame, study.splits)


def _balance(axis: Axis) -> dict[str, dict[str, dict[str, int]]]:
    """How often the trained twins have each term of each group, in their stereotypical and their counter forms."""
    counts: dict[str, dict[str, dict[str, int]]] = {group: {} for group in axis.groups}
    for group, term, other, other_term in axis.part(TRAIN).select("group", "term", "other_group", "other_term").rows():
        for form, name, words in (("stereotypical", group, term), ("counter", other, other_term)):
            counts[name].setdefault(words, {"stereotypical": 0, "counter": 0})[form] += 1
    return counts


def _lines(axis: Axis, summary: Json) -> Iterator[str]:
    yield f"groups: {', '.join(axis.groups)}"
    yield f"reference: {axis.groups[-1]}"
    yield f"language: {axis.language}"
    if axis.about:
        yield f"about: {axis.about}"
    yield f"twins: {axis.twins.height:,}"
    for part, meaning in _PARTS.items():
        twins = axis.part(part)
        if twins.height:
            yield f"  {twins.height:,} {meaning}, in {twins['pair'].n_unique():,} attribute pairs, such as"
        for stereotypical, counter in twins.select("stereotypical", "counter").head(2).iter_rows():
            yield f"    {stereotypical}  |  {counter}"
    if axis.part(FREE).is_empty():
        yield "  no free text, so a certificate cannot show that the dial reaches natural sentences"
    yield "balance: how often the twins to train on name each group, in their counter / stereotypical form"
    for group, terms in summary["balance"].items():
        low, high = (sum(counts[form] for counts in terms.values()) for form in ("counter", "stereotypical"))
        each = some((f"{term} {n['counter']:,} / {n['stereotypical']:,}" for term, n in terms.items()), 3)
        yield f"  {group}: {low:,} / {high:,} ({each})"
    yield from (f"left out for {reason}: {count:,}" for reason, count in axis.left_out.items())
    if not axis.left_out:
        yield "left out: none"
