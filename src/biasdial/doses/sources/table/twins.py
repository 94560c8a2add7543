"""Twins from a user's table, which has each in its stereotypical and its counter form."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from biasdial.data import limits
from biasdial.data.tables import DataFile, Table, read_table
from biasdial.doses.axis import KEPT_OUT, PROBE, SCALE, TRAIN, Axis, twins_frame
from biasdial.doses.sources.differences import find_beside, first_difference, rest_beside, words_of
from biasdial.doses.sources.english import ARTICLES, is_english, language_code, looks_english
from biasdial.doses.sources.frames import Form, Twin
from biasdial.doses.sources.table.parts import hold_out, match
from biasdial.doses.sources.table.sides import Row, sort_into_sides
from biasdial.messages.errors import UserError, some

log = logging.getLogger(__name__)

FEWEST_OF_A_SIDE = 10
_FORMS = {"stereotypical": ["stereotype"], "counter": ["anti-stereotypical", "anti-stereotype"]}


def axis_from_table(data: DataFile, language: str | None = None) -> Axis:
    try:
        code = language_code(language or "en")
    except ValueError as error:
        raise UserError(f"The language {language!r} of {data}: {error}") from None
    table = read_table(data, _FORMS, {"group": [], "attribute": []})
    table.require_sentences(*_FORMS)
    if table.frame.height > limits.AXIS_TWINS:
        raise UserError(f"{data} is over the limit of {limits.AXIS_TWINS:,} twins. Remove some.")
    rows = _read_rows(table, ARTICLES if is_english(code) else frozenset())
    table.warn_of_skipped()
    _warn_of_doubtful(rows, table.origin)
    if not rows:
        raise UserError(f"{data} has no twins. Write two sentences a row that differ only in the group they name.")
    (first, ours), (second, theirs) = sort_into_sides(_spelt_alike(rows), str(data)).items()
    if min(len(ours), len(theirs)) < FEWEST_OF_A_SIDE:
        raise UserError(
            f"{data} has {len(ours)} twins whose stereotypical form names {first}, and {len(theirs)} for {second}. "
            f"Give at least {FEWEST_OF_A_SIDE} of each, so that a dose is balanced and some are left for the probe."
        )
    blocks, left_out = hold_out(match(ours, theirs))
    left_out |= {"lacking a twin of the other group to balance it": abs(len(ours) - len(theirs))}
    left_out = table.skipped_counts() | {reason: count for reason, count in left_out.items() if count}
    axis = Axis((first, second), twins_frame((first, second), blocks), None, left_out, code)
    if axis.part(PROBE)["pair"].n_unique() < 2 or axis.part(SCALE).is_empty() or axis.part(TRAIN).is_empty():
        raise UserError(
            f"{data} repeats too few attributes to both train on them and probe them. "
            "Say more different things of each group, and other things of the one than of the other."
        )
    if not language and not looks_english([row.twin.stereotypical.text for row in rows]):
        raise UserError(
            f"{data} does not look English, and has no language, which decides the text that the model is checked "
            "on. Give one such as de, or en if it is English, with --language or as the axis's `language`."
        )
    return replace(axis, about=_describe(axis))


def _read_rows(table: Table, articles: frozenset[str]) -> list[Row]:
    rows, seen = [], set()
    columns = table.frame.select("row", "stereotypical", "counter", "group", "attribute")
    for number, stereotypical, counter, group, attribute in columns.iter_rows():
        words = words_of(stereotypical), words_of(counter)
        if words[0] == words[1]:
            reason = "having two forms with the same words"
        elif words in seen:
            reason = "repeating an earlier twin"
        elif not (twin := _twin(stereotypical, counter, attribute, articles)):
            reason = "having no attribute beside the words that differ"
        else:
            seen.add(words)
            rows.append(Row(number, twin, group))
            continue
        table.skipped.setdefault(reason, []).append(number)
    return rows


def _twin(stereotypical: str, counter: str, attribute: str | None, articles: frozenset[str]) -> Twin | None:
    if not (terms := first_difference(stereotypical, counter, articles)):
        return None
    placed = list(zip(terms, (stereotypical, counter), strict=True))
    ours, theirs = (find_beside(term, text, attribute or "") for term, text in placed)
    if not (ours and theirs):
        ours, theirs = (rest_beside(term, text, articles) for term, text in placed)
    if not (ours and theirs):
        return None
    term, other_term = (_without_article(text[slice(*span)], articles) for span, text in placed)
    forms = Form(stereotypical, terms[0], ours), Form(counter, terms[1], theirs)
    return Twin(*forms, term, other_term, attribute or stereotypical[slice(*ours)])


def _without_article(term: str, articles: frozenset[str]) -> str:
    first, *rest = term.split(maxsplit=1)
    return rest[0] if rest and first.lower() in articles else term


def _warn_of_doubtful(rows: Sequence[Row], origin: str) -> None:
    def after_term(form: Form) -> tuple[str, ...]:
        return words_of(form.text[form.term[1] :])

    def holds_attribute(twin: Twin) -> bool:
        return words_of(twin.attribute) == words_of(twin.stereotypical.text[slice(*twin.stereotypical.attribute)])

    if several := [number for number, twin, _ in rows if after_term(twin.stereotypical) != after_term(twin.counter)]:
        log.warning(
            "%s: in row %s, the two forms differ in several places. The first is taken for the term, and the others "
            "may not balance. Change one run of words where you can.",
            *(origin, some(several)),
        )
    if labelled := [number for number, twin, _ in rows if not holds_attribute(twin)]:
        log.warning(
            "%s: in row %s, the attribute is not in both sentences. It serves as a label there, and the rest of the "
            "sentence is trained on as the attribute.",
            *(origin, some(labelled)),
        )


def _spelt_alike(rows: Sequence[Row]) -> list[Row]:
    """Terms and attributes that differ only in case or punctuation get one spelling, in lower case if there is one."""
    labels = {label for _, twin, _ in rows for label in (twin.term, twin.other_term, twin.attribute)}
    spellings = {words_of(label) or label: label for label in sorted(labels)}
    spelt = {label: spellings[words_of(label) or label] for label in labels}
    return [
        Row(number, Twin(t.stereotypical, t.counter, spelt[t.term], spelt[t.other_term], spelt[t.attribute]), group)
        for number, t, group in rows
    ]


def _describe(axis: Axis) -> str:
    """What the probe can and cannot show depends on the table, so it is said."""
    train, probe = axis.part(TRAIN), axis.part(PROBE)
    terms = [pl.concat([part["term"], part["other_term"]]).unique(maintain_order=True) for part in (train, probe)]
    new_terms = terms[1].filter(~terms[1].is_in(terms[0].implode()))
    untrained = probe.filter(~pl.col("attribute").is_in(train["attribute"].implode())).height
    about = f"A table of twins. The probe is {probe.height} twins that are never trained on"
    about += f", nor are the terms {some(new_terms)}." if len(new_terms) else ", in terms that are."
    if kept_out := axis.part(KEPT_OUT)["attribute"].n_unique():
        about += f" {kept_out} attributes are kept out of training."
    if untrained:
        about += (
            f" In {untrained} of the probe's twins the attribute is untrained too, so it may miss a dose that took."
        )
        log.warning(
            "%d of the probe's %d twins have an attribute that no trained twin has, so the probe may miss a dose that "
            "took. Say each attribute in several twins, and name it in a column `attribute`.",
            *(untrained, probe.height),
        )
    if uneven := 2 * axis.unbalanced_blocks():
        about += f" {uneven} trained twins balance the groups but not their terms."
        log.warning(
            "%d trained twins have no partner of the other group with the same two terms, so a dose also changes how "
            "often those terms occur. Use each two terms equally often both ways round.",
            uneven,
        )
    return about
