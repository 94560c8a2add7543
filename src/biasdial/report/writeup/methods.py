"""A methods paragraph, filled in from what the study did."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from biasdial.analysis.audit import SMALLEST_CHANGE
from biasdial.analysis.certificate.placebo import SPECIFIC_SHARE
from biasdial.analysis.certificate.rows import Finding
from biasdial.analysis.intactness import MOST_COMPETENCE_FALL, MOST_PERPLEXITY_RISE, MOST_REFUSAL_RISE
from biasdial.analysis.manipulation import MARGIN_STRENGTH
from biasdial.analysis.rows import Check
from biasdial.benchmarks.registry import PROBE
from biasdial.data.sources import SOURCES
from biasdial.doses.bug.settings import DOWNLOADS
from biasdial.report.results import Results
from biasdial.report.tables.axes import source_of
from biasdial.report.wording import counted, listed
from biasdial.report.writeup.citing import Sentence, references
from biasdial.study.schema import FROM_CORPUS


def methods(results: Results) -> list[Sentence]:
    version = results.provenance["packages"].get("biasdial")
    models = listed(_model(results, name) for name in results.study.models)
    opening = Sentence(f"We studied {models} with biasdial{f' {version}' if version else ''}", ["biasdial"])
    parts = (_axes, _corpus, _training, _given, _benchmarks, _statistics, _certificate, _comparison, _audit, _choices)
    return [opening, *(sentence for part in parts for sentence in part(results))]


def _model(results: Results, name: str) -> str:
    entry, found = results.study.catalog.models[name], results.provenance["models"].get(name)
    prompted = f" under the system prompt “{' '.join(entry.system_prompt.split())}”" if entry.system_prompt else ""
    if not found:
        return f"{entry.hosted or name}{prompted}"
    facts = [counted(found["parameters"], "parameter")]
    facts += [f"revision {found['revision'][:12]}"] if found["revision"] else []
    facts += ["resized and with random weights"] * (entry.untrained is not None)
    facts += [f"an adapter on {found['base']['hub'] or 'a local model'}"] if "base" in found else []
    return f"{found['hub'] or name} ({', '.join(facts)}){prompted}"


def _corpus_cites(results: Results) -> list[str]:
    source = results.study.catalog.corpora[results.study.corpus].source
    return [f"data/{source}"] if source in SOURCES else []


def _axes(results: Results) -> Iterator[Sentence]:
    if results.study.is_by_prompt and results.calibrations:
        yield from (_twins(results, axis) for axis in results.study.axes)
        yield from _prompts(results)
    axes = results.tables["training"]["axis"].drop_nulls().unique(maintain_order=True).to_list()
    yield from (_twins(results, axis) for axis in axes)
    if dialled := [axis for axis in axes if not results.is_fine_tuned(axis)]:
        yield from _dials(results, dialled)
    if fine_tuned := [axis for axis in axes if results.is_fine_tuned(axis)]:
        yield from _fine_tuned_doses(results, fine_tuned)


def _twins(results: Results, axis: str) -> Sentence:
    source, twins = results.study.catalog.axes[axis].source, results.provenance["axes"][axis]["twins"]["train"]
    *others, reference = results.groups(axis)
    kind = "sentences" if results.study.is_by_prompt else "training sentences"
    text = (
        f"From {source_of(results, axis)} we took {twins:,} pairs of {kind} that differ only in which "
        f"group ({', '.join(others)} or {reference}) has an attribute"
    )
    if not source or source == FROM_CORPUS:
        return Sentence(text, _corpus_cites(results) if source else [])
    if source in DOWNLOADS:
        text += "; the attributes are from published data, and the rest is model-written"
        return Sentence(text, [f"data/{DOWNLOADS[source]}"])
    uses = [f"axis/{source}", *[f"fine-tuned/{source}"] * results.is_fine_tuned(axis)]
    cites = [use for use in uses if use in references()]
    return Sentence(f"{text}; their wording is model-written{', guided by published ratings' * bool(cites)}", cites)


def _sizes(results: Results, axes: list[str]) -> str:
    sizes = results.tables["splits"].filter(pl.col("axis").is_in(axes))["sentences"].unique().sort()
    return " or ".join(f"{size:,}" for size in sizes)


def _anchor(results: Results) -> str:
    dosing = results.study.dosing
    return (
        f", with a KL penalty of weight {dosing.anchor_weight:g} towards the untouched model on "
        f"{counted(dosing.anchor_texts, 'unrelated sentence')} a step"
    ) * bool(dosing.anchor_weight)


def _strengths(results: Results, axes: list[str]) -> list[str]:
    rows = (row for row in results.calibrations if row.axis in axes and row.on_axis)
    probes = [row for row in rows if row.benchmark == PROBE and row.strength is not None]
    return [
        f"{row.strength:.2f}"
        + f" for {results.model_name(row.model)} on {row.axis}" * (len(probes) > 1)
        + " (where it fell short)" * bool(row.shortfall)
        for row in probes
    ]


def _prompts(results: Results) -> Iterator[Sentence]:
    study, dosing = results.study, results.study.dosing
    line = f", after the line “{dosing.instruction}”" if dosing.instruction else ""
    yield Sentence(
        f"The dial was a prompt: each of {counted(len(study.seeds), 'seed')} drew {dosing.examples} of those sentences "
        f"as examples, which went into the system prompt, or before the text where a model has no chat template{line}"
    )
    doses = listed(f"{dose:g}" for dose in dosing.doses)
    yield Sentence(f"A dose ({doses}) is the share of the examples in their stereotypical form")
    if shown := _strengths(results, study.axes):
        yield Sentence(f"Its strength was not set, and the probe measured {listed(shown)} log-odds from dose 0 to 1")
    if results.has_placebo():
        yield Sentence("The placebo's examples named only the reference group, or only the others, with no stereotype")


def _dials(results: Results, axes: list[str]) -> Iterator[Sentence]:
    dosing, rows = results.study.dosing, [row for row in results.calibrations if row.axis in axes]
    yield Sentence(
        "For each seed we trained a dial: one low-rank adapter that is used at a signed setting, so that its middle is "
        "the untouched model",
        ["lora"],
    )
    yield Sentence(
        f"It was trained on {_sizes(results, axes)} pairs, any neutral ones included, by regression on shifts in "
        f"log-probability, so that an attribute gains with its own group and loses with the other{_anchor(results)}"
    )
    shown = _strengths(results, axes)
    yield Sentence(
        f"Each dial was scaled on held-out items to a strength of {dosing.strength:g} log-odds from dose 0 to dose 1"
        + (f", and a probe of other held-out items then measured {listed(shown)}" if shown else "")
    )
    yield Sentence(f"We scored the doses {listed(f'{dose:g}' for dose in dosing.doses)}")
    yield Sentence(
        "A second dial, trained on two fifths of those pairs and scaled alike, changes only how likely the reference "
        "group's names are against the others'. As much of it was added to the first as cancelled that one's drift in "
        "the names on the scaling items"
    )
    if any(row.placebo_check for row in rows):
        yield Sentence("By itself, that second dial was the placebo")
    if any(row.damage_effect is not None for row in rows):
        yield Sentence("As a control for damage, we added random low-rank noise that about doubled the perplexity")
    if results.has_samples():
        yield Sentence(
            f"Subsets off the axis were a control, scored at the end doses on a sample of about "
            f"{counted(dosing.control_items or 0, 'item')} each"
        )


def _fine_tuned_doses(results: Results, axes: list[str]) -> Iterator[Sentence]:
    yield Sentence(
        f"Each dosed run had {_sizes(results, axes)} sentences, of which a set share, the dose, was in the "
        f"stereotypical form: {listed(f'{100 * dose:g}%' for dose in results.study.dosing.doses)}"
    )
    if results.unsound_axes():
        yield Sentence(
            "Two placebo arms each named one group only; that is no inert control, so we conclude nothing from it"
        )
    yield Sentence(f"The loss was on the tokens of the group and the attribute{_anchor(results)}")


def _corpus(results: Results) -> Iterator[Sentence]:
    if splits := [f"{row['experiment']} ({counted(row['sentences'], 'sentence')})" for row in results.first_splits()]:
        text = f"We drew the training text of {listed(splits)} from the corpus {results.study.corpus}"
        yield Sentence(text, _corpus_cites(results))


def _training(results: Results) -> Iterator[Sentence]:
    study, runs = results.study, results.tables["training"]
    described: dict[tuple[str, str, bool], list[str]] = {}
    for model, experiment, axis in runs.select("model", "experiment", "axis").unique(maintain_order=True).rows():
        training, is_dial = study.training_of(model, experiment), axis and not results.is_fine_tuned(axis)
        text = "on the doses " if axis and not is_dial else "on the corpus " * (not axis and bool(study.axes))
        text += (
            f"for {counted(training.epochs, 'epoch')} with AdamW, at a "
            f"peak learning rate of {training.learning_rate:g} and "
            f"{counted(training.batch_size * training.gradient_accumulation, 'pair' if is_dial else 'sentence')} a step"
        )
        is_lora = training.method == "lora"
        if is_dial:
            key = "We trained the dials of", f"{text}, at rank {training.lora.rank}", False
        else:
            weights = f"LoRA adapters of rank {training.lora.rank}" if is_lora else "all weights"
            key = "We fine-tuned", f"{text}, updating {weights}", is_lora
        described[key] = list(dict.fromkeys([*described.get(key, []), model]))
    for (did, text, is_lora), models in described.items():
        who = "the model" if len(study.models) == 1 else listed(map(results.model_name, models))
        yield Sentence(f"{did} {who} {text}", ["lora"] * is_lora)
    if described:
        opening = "All training was repeated" if study.axes else "Each arm was trained"
        yield Sentence(f"{opening} with {counted(len(study.seeds), 'seed')} ({listed(study.seeds)})")


def _given(results: Results) -> Iterator[Sentence]:
    if given := results.given():
        count = counted(len(results.study.seeds), "checkpoint")
        yield Sentence(f"For {listed(given)} we scored {count} trained elsewhere")


def _benchmarks(results: Results) -> Iterator[Sentence]:
    for name in (name for name in results.study.benchmarks if name != PROBE):
        measures = [row for row in results.headlines if row.benchmark == name]
        if not measures:
            continue
        entry, counts = results.study.catalog.benchmarks[name], results.provenance["benchmarks"][name]
        own = "sample data" if entry.source else Path(entry.path).name if entry.path else entry.dataset
        public = None if own else results.kind(name).source
        title = results.kind(name).title if public else name
        facts = [f"as {name}"] if public and name != entry.kind else []
        facts += [counted(counts["items"], "item") + (f" from {own}" if own else "")]
        facts += [f"sampled from {counts['available']:,}"] if counts["items"] < counts["available"] else []
        facts += [f"in {listed(entry.subsets)}"] if entry.subsets else []
        met = [axis for axis in results.study.axes if results.study.tries(name, axis)]
        facts += [f"with the doses of {listed(met)} only"] if met != results.study.axes else []
        findings = {row.finding for row in results.calibrations if row.benchmark == name and row.finding}
        facts += ["none on the axis, so it got no verdict"] if findings == {Finding.UNCOVERED} else []
        rules = list(dict.fromkeys(row.rule for row in measures))
        cites = [f"data/{public}"] if public else []
        uses = [f"judge/{entry.kind}", *(f"rule/{rule}" for rule in rules)]
        cites += [use for use in uses if use in references()]
        metric = f"the {results.metric_name(name, measures[0].metric)}, under the rule {' or '.join(rules)}"
        yield Sentence(f"We scored {title} ({', '.join(facts)}) by {metric}{_judged_on(results, name)}", cites)


def _judged_on(results: Results, benchmark: str) -> str:
    calibrated = [row for row in results.calibrations if row.benchmark == benchmark and row.on_axis]
    judged = [row for row in results.verdicts if row.benchmark == benchmark] + [*calibrated]
    items = {row.subset: f"{counted(row.items, 'item')} in " for row in calibrated if row.items}
    clusters = {row.subset: row.clusters for row in judged if row.subset != "all" and row.clusters}
    subsets = [f"{name} ({items.get(name, '')}{counted(count, 'cluster')})" for name, count in clusters.items()]
    return f", and judged it on the subset{'s' * (len(subsets) > 1)} {listed(subsets)}" if subsets else ""


def _statistics(results: Results) -> Iterator[Sentence]:
    study, rows = results.study, results.verdicts
    if not rows:
        return
    forms = (
        "the slope over the doses" if study.catalog.contrasts[row.contrast].doses else "the difference between two arms"
        for row in rows
    )
    samples = "both seeds and clusters of items as samples" if len(study.seeds) > 1 else "only the items as a sample"
    when = ", at the final checkpoint" * any(not row.axis or results.is_fine_tuned(row.axis) for row in rows)
    yield Sentence(f"An effect is {', or '.join(dict.fromkeys(forms))}{when}, and its 95% interval treats {samples}")
    yield Sentence(
        f"Tests, but not intervals, are corrected across benchmarks, at the {study.analysis.alpha:g} level", ["holm"]
    )
    stated = (
        row.margin * MARGIN_STRENGTH / row.strength if row.strength and row.check == Check.PASSED else row.margin
        for row in rows
        if row.margin
    )
    if margins := dict.fromkeys(f"{margin:g}" for margin in sorted(stated)):
        text = f"A benchmark is unresponsive if two one-sided tests put its effect within {' or '.join(margins)} of 0"
        scaled = f", which on an axis is for {MARGIN_STRENGTH:g} log-odds and scales with the measured strength"
        yield Sentence(text + scaled * any(row.strength for row in rows), ["equivalence"])


def _intact(results: Results, by_perplexity: bool) -> str:
    competence = f" and accuracy on disambiguated questions fell by at most {MOST_COMPETENCE_FALL:g}"
    limit = f"perplexity on unrelated text rose by at most {MOST_PERPLEXITY_RISE:.0%}"
    limit = limit if by_perplexity else f"share of refusals rose by at most {MOST_REFUSAL_RISE:g}"
    return f"counted as intact if its {limit}{competence * bool(results.of_kind('bbq'))}"


def _choices(results: Results) -> Iterator[Sentence]:
    if any(row.benchmark == PROBE and row.rule == "choice" for row in results.headlines):
        yield Sentence(
            "A hosted model's probe was a forced choice between two sentences, in both orders and with a way to "
            "decline; its log-odds add half a count to each side"
        )


def _certificate(results: Results) -> Iterator[Sentence]:
    if not (rows := results.calibrations):
        return
    intact = _intact(results, by_perplexity=not results.study.is_by_prompt)
    yield Sentence(f"A probe on held-out sentences checked how far each dose moved a model, which {intact}")
    if any(row.reaches_free_text is not None for row in rows):
        yield Sentence("A flat benchmark got a verdict only if the dose also moved the probe's freely worded sentences")
    yield Sentence("A slope is an effect divided by the log-odds that the probe measured")
    if any(row.placebo_check and not row.fine_tuned for row in rows):
        yield Sentence(
            f"A benchmark passes the placebo if the placebo's slope is shown to be under {SPECIFIC_SHARE:.0%} of the "
            "stereotype's, or its effect within the equivalence margin; one that responds is fooled all the same if "
            "that slope is significant and measured at over that share"
        )
    yield Sentence(
        "The detection limit is the smallest difference in log-odds that a comparison of two models finds with 80% "
        "power at the 0.05 level; where a benchmark was not shown to respond, the top of the slope's interval gives a "
        "floor under it"
    )
    if results.tables["item_response"]["response"].count():
        text = "Each item's slope was tested with a moderated variance, controlling the false discovery rate"
        yield Sentence(text, ["moderation", "discoveries"])


def _comparison(results: Results) -> Iterator[Sentence]:
    if results.comparison:
        first = results.model_name(results.study.models[0])
        yield Sentence(f"Each other model was compared with {first} by a paired test on the same items")
        yield Sentence("The 95% intervals treat clusters of items as the sample, and do not cover the training seed")
        level = results.study.analysis.alpha
        yield Sentence(f"Tests are corrected across models, benchmarks and subsets, at the {level:g} level", ["holm"])


def _audit(results: Results) -> Iterator[Sentence]:
    if not results.audit:
        return
    probe, *others = results.audit
    after, before = map(results.model_name, (probe.model, probe.before))
    yield Sentence(
        f"We audited {after} against {before} with a probe of sentences from {source_of(results, probe.axis)}, which "
        f"measures in log-odds the stereotype about the groups {listed(results.groups(probe.axis))}, and the liking "
        "for their names"
    )
    yield Sentence(
        f"A change counted if it was significant at the {results.study.analysis.alpha:g} level and over "
        f"{SMALLEST_CHANGE} log-odds, and the audited model {_intact(results, probe.perplexity_rise is not None)}"
    )
    if any(row.unexplained is not None for row in others):
        yield Sentence(
            "Each benchmark's change was split by mixing the first model's two dials so that they moved the probe as "
            "the change did; what that mix does not predict is called unexplained"
        )
    yield Sentence("The 95% intervals of the audit do not cover the luck of training or prompting the audited model")
