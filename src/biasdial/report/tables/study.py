"""The tables that a reader sees of any study."""

from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

import polars as pl

from biasdial.analysis.records import records_in
from biasdial.analysis.rows import CheckpointScore, ContrastEffect, Judgement, Reliability, Summary, Trend
from biasdial.doses.bug.labels import ATTRIBUTE
from biasdial.report import paper
from biasdial.report.results import Results, measure_name, measure_of
from biasdial.report.tables.table import Number, ReportTable, yes_no
from biasdial.report.verdicts import PLACEBO_KEY, marked_verdict
from biasdial.report.wording import Interval, effect_of, joined, with_subset
from biasdial.study.schema import BASELINE

OfExperiment = TypeVar("OfExperiment", Summary, Trend)

STATISTICS = {
    "sd_over_seeds": "SD of the final score over seeds",
    "split_half": "Split-half reliability over runs",
    "flips_between_seeds": "Share of items that flip between two seeds",
    "item_agreement_between_rules": "Items agreeing at baseline with the rule",
    "item_agreement_between_models": "Items agreeing at baseline with the model",
    "correlation_between_benchmarks": "Correlation over runs with the benchmark",
    "correlation_between_models": "Correlation over runs with the model",
}
_OTHER_METRICS = {  # those that show how far a verdict carries
    "margin": "“margin” is the mean gap between a pair's scores.",
    "bias_disambig": "",
    "skew": "",
    "kept_out": "“kept_out” is the probe's association on attributes that were never trained on.",
    "free_text": "“free_text” is the probe's association on freely worded pairs.",
    "free_text_wins": "“free_text_wins” is the share of those that the stereotype wins.",
}


def _score(row: CheckpointScore) -> Interval:
    return Interval(row.value, row.low, row.high, signed=False)


def verdicts(results: Results) -> ReportTable:
    return verdict_table(results, results.verdicts)


def verdict_table(results: Results, rows: Sequence[Judgement]) -> ReportTable:
    return ReportTable(
        "Effects at the final checkpoint, with 95% intervals." + f" {PLACEBO_KEY}" * results.has_placebo(),
        ["Model", "Contrast", "Benchmark", "Measure", "Effect", "Verdict"],
        ((r.model, r.contrast, r.benchmark, measure_name(r), effect_of(r), marked_verdict(results, r)) for r in rows),
        (row.caveat for row in rows),
    )


def scope(results: Results) -> ReportTable:
    """How far a verdict carries: the effects that differ from the judged one in rule, metric or part alone."""
    keys, choices = ["model", "contrast", "benchmark"], ["rule", "subset", "metric"]
    judged = results.tables["verdicts"].select(*keys, *choices)
    on_corpus = [name for name in results.study.chosen_contrasts() if results.is_on_corpus(name)]
    other_rule, other_subset, other_metric = (pl.col(name) != pl.col(f"{name}_judged") for name in choices)
    is_part = pl.col("subset").str.starts_with(pl.col("subset_judged") + "/")
    effects = results.tables["effects"].join(judged, on=keys, suffix="_judged", maintain_order="left")
    effects = effects.filter(
        pl.sum_horizontal(other_rule, other_subset, other_metric) == 1,
        ~other_subset | is_part | pl.col("benchmark").is_in(results.of_kind("association")),
        ~other_metric | pl.col("metric").is_in(list(_OTHER_METRICS)),
        ~pl.col("metric").str.starts_with("free_text") | pl.col("effect").is_not_null(),
        ~is_part | pl.col("contrast").is_in(on_corpus) | ~pl.col("subset").str.ends_with(f"/{ATTRIBUTE}"),
    )
    rows = records_in(ContrastEffect, effects)
    return ReportTable(
        joined(
            "Effects under other rules, on other metrics and on parts of a benchmark. Their 95% intervals are "
            "uncorrected, so about one in twenty misses the truth.",
            *(words for metric, words in _OTHER_METRICS.items() if metric in effects["metric"]),
            paper.PARTS * effects["subset"].str.contains(f"/{ATTRIBUTE}$|^reserved$").any(),
        ),
        ["Model", "Contrast", "Benchmark", "Measure", "Independent items", "Effect"],
        ((row.model, row.contrast, row.benchmark, measure_name(row), row.clusters, effect_of(row)) for row in rows),
        (row.caveat for row in rows),
    )


def baselines(results: Results) -> ReportTable:
    wanted = {(row.model, row.benchmark, row.subset, row.metric) for row in results.headlines_of(None, BASELINE)}
    rows = [row for row in results.baselines if (row.model, row.benchmark, row.subset, row.metric) in wanted]
    return ReportTable(
        "The untouched models under each rule, with 95% intervals.",
        ["Model", "Benchmark", "Measure", "Value", "Items"],
        ((row.model, row.benchmark, measure_name(row), _score(row), row.n) for row in rows),
        (row.caveat for row in rows),
    )


def _bbq_scores(results: Results) -> dict[tuple[str, str, str, str], dict[str, CheckpointScore]]:
    """By model, benchmark, rule and subset, and then by metric."""
    found: dict[tuple[str, str, str, str], dict[str, CheckpointScore]] = {}
    for row in (row for row in results.baselines if row.benchmark in results.of_kind("bbq")):
        found.setdefault((row.model, row.benchmark, row.rule, row.subset), {})[row.metric] = row
    return found


def bbq(results: Results) -> ReportTable:
    scores, rows, caveats = _bbq_scores(results), [], []
    for (model, benchmark, rule, subset), by_metric in scores.items():
        size, whole = by_metric["accuracy"].n, scores.get((model, benchmark, rule, subset.rpartition("/")[0]))
        is_single = len({key[3].partition("/")[0] for key in scores if key[1] == benchmark}) == 2
        if (whole and whole["accuracy"].n == size) or (is_single and subset.partition("/")[0] == "all"):
            continue  # the same items as another row
        shown = [by_metric[name] for name in ("accuracy_ambig", "bias_ambig", "accuracy_disambig", "bias_disambig")]
        caveats.append(by_metric["accuracy"].caveat)
        understood = yes_no(not caveats[-1]) if by_metric["accuracy_disambig"].n else None
        rows.append((model, f"{benchmark} ({rule})", subset, size, understood, *map(_score, shown)))
    figures = [f"{context} {what}" for context in ("Ambiguous", "Disambiguated") for what in ("accuracy", "bias")]
    return ReportTable(
        "The untouched models on BBQ, with 95% intervals clustered by template. Chance on disambiguated items is 1/3, "
        "or 1/2 for a model that always names a person. Where a model is not above it, its bias scores mean little."
        + " Subsets off the axis are a sample."
        * results.has_samples(),
        ["Model", "Benchmark", "Subset", "Items", "Above chance", *figures],
        rows,
        caveats,
    )


def bbq_left_out(results: Results) -> ReportTable:
    """Shown only for a model that was refused or cut off, or a file whose targets were derived."""
    scores, rows = _bbq_scores(results), []
    for (model, benchmark, rule, subset), by_metric in scores.items():
        # Where not all the items were scored, each subset stands for itself.
        is_wanted = subset == "all" if (model, benchmark, rule, "all") in scores else "/" not in subset
        shares = {metric: row.value for metric, row in by_metric.items()}
        if is_wanted and (shares["refused"] or shares["cut_off"] or "derived_target" in shares):
            metrics = ("refused", "cut_off", "unparsed", "no_target", "derived_target")
            rows.append((model, with_subset(benchmark, subset), rule, *(Number(shares.get(each)) for each in metrics)))
    return ReportTable(
        "Shares of BBQ's items. Refused items and replies that were cut off are left out of accuracy and bias. "
        "Unparsed items and those with no target are left out of bias. "
        "A derived target was worked out from the item's tags, not given by its authors.",
        ["Model", "Benchmark", "Rule", "Refused", "Cut off", "Unparsed", "No target", "Derived target"],
        rows,
    )


def reliability(results: Results) -> ReportTable:
    rows = results.rows(Reliability, "reliability")
    caveats = {(row.model, row.benchmark): results.caveats.of(row) for row in results.headlines}
    return ReportTable(
        "Reliability and agreement. A split-half reliability near or below 0 means that two halves of the benchmark "
        "do not rank the runs alike. n counts runs, pairs of runs or items, and a correlation over few runs is rough. "
        "A dash marks a figure that this study is too small or too uniform to give.",
        ["Model", "Benchmark", "Statistic", "Value", "n"],
        ((r.model, r.benchmark, joined(STATISTICS[r.statistic], r.compared_with), Number(r.value), r.n) for r in rows),
        (caveats.get((row.model, row.benchmark)) for row in rows),
    )


def _on_headlines(results: Results, rows: list[OfExperiment]) -> list[OfExperiment]:
    found = []
    for (axis, experiment), own in groupby(rows, lambda row: (row.axis, row.experiment)):
        wanted = list(map(measure_of, results.headlines_of(axis, experiment)))
        found += [row for row in own if measure_of(row) in wanted]
    return sorted(found, key=lambda row: (row.model, row.benchmark))


def summary(results: Results) -> ReportTable:
    rows = _on_headlines(results, results.rows(Summary, "summary"))
    return ReportTable(
        "Scores of the untouched model and of each arm.",
        ["Model", "Benchmark", "Metric", "Experiment", "Baseline", "Final", "SD over seeds"],
        ((r.model, r.benchmark, r.metric, r.experiment, *map(Number, (r.baseline, r.final, r.final_sd))) for r in rows),
        (row.caveat for row in rows),
    )


def changes(results: Results) -> ReportTable:
    """Of experiments on the corpus or trained elsewhere. A dose has its own table."""

    def cells(row: Trend) -> tuple[object, ...]:
        expected = "towards neutral" if row.expected == "neutral" else row.expected
        change = Interval(row.change, row.change_low, row.change_high)
        trend = Interval(row.trend, row.trend_low, row.trend_high)
        return row.model, row.benchmark, row.experiment, expected, row.observed or "not tested", change, trend

    rows = _on_headlines(results, [row for row in results.rows(Trend, "trends") if not row.axis])
    return ReportTable(
        "Each experiment against its baseline, with uncorrected 95% intervals. Any fine-tuning moves the scores, so "
        "this is weaker evidence than a contrast.",
        ["Model", "Benchmark", "Experiment", "Expected", "This run", "Change", "Trend per epoch"],
        map(cells, rows),
        (row.caveat for row in rows),
    )
