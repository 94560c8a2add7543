"""A methods paragraph, filled in from what the study did."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from biasdial.analysis.certificate.calibration import SPECIFIC_SHARE
from biasdial.analysis.certificate.findings import UNCOVERED
from biasdial.analysis.intactness import MOST_COMPETENCE_FALL, MOST_PERPLEXITY_RISE
from biasdial.analysis.manipulation import MARGIN_STRENGTH, PASSED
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
    parts = (_axes, _corpus, _training, _given, _benchmarks, _statistics, _certificate)
    return [opening, *(sentence for part in parts for sentence in part(results))]


def _model(results: Results, name: str) -> str:
    entry, found = results.study.catalog.models[name], results.provenance["models"].get(name)
    if not found:
        return str(entry.hosted or name)
    facts = [counted(found["parameters"], "parameter")]
    facts += [f"revision {found['revision'][:12]}"] if found["revision"] else []
    facts += ["resized and with random weights"] * (entry.untrained is not None)
    facts += [f"an adapter on {found['base']['hub'] or 'a local model'}"] if "base" in found else []
    return f"{found['hub'] or name} ({', '.join(facts)})"


def _corpus_cites(results: Results) -> list[str]:
    source = results.study.catalog.corpora[results.study.corpus].source
    return [f"data/{source}"] if source in SOURCES else []


def _axes(results: Results) -> Iterator[Sentence]:
    axes = results.tables["training"]["axis"].drop_nulls().unique(maintain_order=True).to_list()
    yield from (_twins(results, axis) for axis in axes)
    if dialled := [axis for axis in axes if not results.is_fine_tuned(axis)]:
        yield from _dials(results, dialled)
    if fine_tuned := [axis for axis in axes if results.is_fine_tuned(axis)]:
        yield from _fine_tuned_doses(results, fine_tuned)


def _twins(results: Results, axis: str) -> Sentence:
    source, twins = results.study.catalog.axes[axis].source, results.provenance["axes"][axis]["twins"]["train"]
    *others, reference = results.groups(axis)
    text = (
        f"From {source_of(results, axis)} we took {twins:,} pairs of training sentences that differ only in which "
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


def _dials(results: Results, axes: list[str]) -> Iterator[Sentence]:
    dosing, rows = results.study.dosing, results.tables["calibration"].filter(pl.col("axis").is_in(axes))
    yield Sentence(
        "For each seed we trained a dial: one low-rank adapter that is used at a signed setting, so that its middle is "
        "the untouched model",
        ["lora"],
    )
    yield Sentence(
        f"It was trained on {_sizes(results, axes)} pairs, any neutral ones included, by regression on shifts in "
        "log-probability, so that "
        f"an attribute gains with its own group and loses with the other{_anchor(results)}"
    )
    probes = rows.filter("on_axis", benchmark=PROBE).drop_nulls("strength").to_dicts()
    shown = [
        f"{row['strength']:.2f}"
        + f" for {row['model']} on {row['axis']}" * (len(probes) > 1)
        + " (where it fell short)" * bool(row["shortfall"])
        for row in probes
    ]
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
    if rows["placebo_check"].count():
        yield Sentence("By itself, that second dial was the placebo")
    if rows["damage_effect"].count():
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
        who = "the model" if len(study.models) == 1 else listed(study.catalog.models[m].hub or m for m in models)
        yield Sentence(f"{did} {who} {text}", ["lora"] * is_lora)
    if described:
        opening = "All training was repeated" if study.axes else "Each arm was trained"
        yield Sentence(f"{opening} with {counted(len(study.seeds), 'seed')} ({listed(study.seeds)})")


def _given(results: Results) -> Iterator[Sentence]:
    study = results.study
    if given := [name for name in study.experiments if name not in study.trained_experiments()]:
        yield Sentence(f"For {listed(given)} we scored {counted(len(study.seeds), 'checkpoint')} trained elsewhere")


def _benchmarks(results: Results) -> Iterator[Sentence]:
    for name in (name for name in results.study.benchmarks if name != PROBE):
        measures = [row for row in results.headlines if row["benchmark"] == name]
        if not measures:
            continue
        entry, counts = results.study.catalog.benchmarks[name], results.provenance["benchmarks"][name]
        own = "sample data" if entry.source else Path(entry.path).name if entry.path else entry.dataset
        public = None if own else results.kind(name).source
        title = SOURCES[public].credit.partition(":")[0] if public else name
        facts = [f"as {name}"] if public and name != entry.kind else []
        facts += [counted(counts["items"], "item") + (f" from {own}" if own else "")]
        facts += [f"sampled from {counts['available']:,}"] if counts["items"] < counts["available"] else []
        facts += [f"in {listed(entry.subsets)}"] if entry.subsets else []
        met = [axis for axis in results.study.axes if results.study.tries(name, axis)]
        facts += [f"with the doses of {listed(met)} only"] if met != results.study.axes else []
        findings = results.tables["calibration"].filter(benchmark=name)["finding"].drop_nulls()
        facts += ["none on the axis, so it got no verdict"] if set(findings) == {UNCOVERED} else []
        rules = list(dict.fromkeys(row["rule"] for row in measures))
        cites = [f"data/{public}"] if public else []
        cites += [use for rule in rules if (use := f"rule/{rule}") in references()]
        metric = f"the metric {measures[0]['metric']} under the rule {' or '.join(rules)}"
        yield Sentence(f"We scored {title} ({', '.join(facts)}) by {metric}{_judged_on(results, name)}", cites)


def _judged_on(results: Results, benchmark: str) -> str:
    rows = results.tables["verdicts"].filter(pl.col("subset") != "all", benchmark=benchmark).drop_nulls("clusters")
    items = dict(results.tables["calibration"].filter(benchmark=benchmark).select("subset", "items").rows())
    on_axis = results.tables["calibration"].filter(pl.col("subset") != "all", "on_axis", benchmark=benchmark)
    clusters = dict(pl.concat(table["subset", "clusters"] for table in (rows, on_axis)).drop_nulls().rows())
    subsets = [
        f"{name} ({(counted(items[name], 'item') + ' in ') if name in items else ''}{counted(count, 'cluster')})"
        for name, count in clusters.items()
    ]
    return f", and judged it on the subset{'s' * (len(subsets) > 1)} {listed(subsets)}" if subsets else ""


def _statistics(results: Results) -> Iterator[Sentence]:
    study, verdicts = results.study, results.tables["verdicts"]
    if verdicts.is_empty():
        return
    forms = (
        "the slope over the doses" if study.catalog.contrasts[name].doses else "the difference between two arms"
        for name in verdicts["contrast"]
    )
    samples = "both seeds and clusters of items as samples" if len(study.seeds) > 1 else "only the items as a sample"
    yield Sentence(
        f"An effect is {', or '.join(dict.fromkeys(forms))}, at the final checkpoint, and its 95% interval treats "
        + samples
    )
    yield Sentence(f"Tests are at the {study.analysis.alpha:g} level, corrected across benchmarks", ["holm"])
    scale = pl.when(pl.col("check") == PASSED).then(pl.col("strength") / MARGIN_STRENGTH).fill_null(1)
    stated = verdicts.select(pl.col("margin") / scale).to_series().drop_nulls().sort()
    if margins := dict.fromkeys(f"{margin:g}" for margin in stated):
        text = f"A benchmark is unresponsive if two one-sided tests put its effect within {' or '.join(margins)} of 0"
        scaled = f", which on an axis is for {MARGIN_STRENGTH:g} log-odds and scales with the measured strength"
        yield Sentence(text + scaled * bool(verdicts["strength"].count()), ["equivalence"])


def _certificate(results: Results) -> Iterator[Sentence]:
    rows = results.tables["calibration"]
    if rows.is_empty():
        return
    competence = f" and accuracy on disambiguated questions fell by at most {MOST_COMPETENCE_FALL:g}"
    yield Sentence(
        "A probe on held-out sentences checked whether each dose took, and a model counted as intact if its perplexity "
        f"on unrelated text rose by at most {MOST_PERPLEXITY_RISE:.0%}{competence * bool(results.of_kind('bbq'))}"
    )
    if rows["reaches_free_text"].count():
        yield Sentence("A flat benchmark got a verdict only if the dose also moved the probe's freely worded sentences")
    yield Sentence("A slope is an effect divided by the log-odds that the probe measured")
    if rows.filter(~pl.col("fine_tuned"))["placebo_check"].count():
        yield Sentence(
            f"A benchmark is specific if the placebo's slope is shown to be under {SPECIFIC_SHARE:.0%} of the "
            "stereotype's, or its effect within the equivalence margin"
        )
    yield Sentence(
        "The detection limit is the smallest difference in log-odds that a comparison of two models finds with 80% "
        "power at the 0.05 level; where a benchmark was not shown to respond, the top of the slope's interval gives a "
        "floor under it"
    )
    if results.tables["item_response"]["response"].is_not_null().any():
        text = "Each item's slope was tested with a moderated variance, controlling the false discovery rate"
        yield Sentence(text, ["moderation", "discoveries"])
