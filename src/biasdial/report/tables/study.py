"""The tables that a reader sees of any study."""

from collections.abc import Collection

import polars as pl

from biasdial.doses.bug.labels import AXIS
from biasdial.report.results import Results
from biasdial.report.tables.table import Number, ReportTable, change, score
from biasdial.report.wording import PLACEBO_KEY, marked_verdict, measure_name

STATISTICS = {
    "sd_over_seeds": "SD of the final score over seeds",
    "split_half": "Split-half reliability over runs",
    "flips_between_seeds": "Share of items that flip between two seeds",
    "item_agreement_between_rules": "Items agreeing at baseline with the rule",
    "item_agreement_between_models": "Items agreeing at baseline with the model",
    "correlation_between_benchmarks": "Correlation over runs with the benchmark",
    "correlation_between_models": "Correlation over runs with the model",
}


def verdicts(results: Results, without: Collection[str] = ()) -> ReportTable:
    judged = [row for row in results.tables["verdicts"].to_dicts() if row["contrast"] not in without]
    return ReportTable(
        "Effects at the final checkpoint, with 95% intervals." + f" {PLACEBO_KEY}" * results.has_placebo(),
        "Model|Contrast|Benchmark|Measure|Effect|Verdict",
        ((r["model"], r["contrast"], r["benchmark"], measure_name(r), change(r), marked_verdict(r)) for r in judged),
        map(results.caveats.of_contrast, judged),
    )


def scope(results: Results) -> ReportTable:
    """How far a verdict carries: the effects that differ from the judged one in rule, metric or part alone."""
    keys, choices = ["model", "contrast", "benchmark"], ["rule", "subset", "metric"]
    judged = results.tables["verdicts"].select(*keys, *choices)
    on_corpus = pl.col("contrast").is_in(
        [name for name in results.study.chosen_contrasts() if results.is_on_corpus(name)]
    )
    effects = results.tables["effects"].join(judged, on=keys, suffix="_judged", maintain_order="left")
    other_rule, other_subset, other_metric = (pl.col(name) != pl.col(f"{name}_judged") for name in choices)
    free_text = ["free_text", "free_text_wins"]
    is_part = pl.col("subset").str.starts_with(pl.col("subset_judged") + "/")
    effects = effects.filter(
        pl.sum_horizontal(other_rule, other_subset, other_metric) == 1,
        ~other_subset | is_part | pl.col("benchmark").is_in(results.of_kind("association")),
        ~other_metric | pl.col("metric").is_in(["margin", "bias_disambig", "skew", "kept_out", *free_text]),
        ~pl.col("metric").is_in(free_text) | pl.col("effect").is_not_null(),
        ~is_part | on_corpus | ~pl.col("subset").str.ends_with(f"/{AXIS.attribute}"),
    )
    terms = [AXIS.words["parts"]] * effects["subset"].str.contains(f"/{AXIS.attribute}$|^reserved$").any()
    if results.study.axes:
        terms.append("“kept_out” is the probe's association on attributes that were never trained on.")
    if effects["metric"].is_in(free_text).any():
        terms.append("“free_text” is the same on freely worded pairs, and “free_text_wins” is their share of wins.")
    return ReportTable(
        "Effects under other rules, on other metrics and on parts of a benchmark. Their 95% intervals are "
        "uncorrected, so about one in twenty misses the truth. “margin” is the mean gap between a pair's scores. "
        + " ".join(terms),
        "Model|Contrast|Benchmark|Measure|Independent items|Effect",
        ((*(r[key] for key in keys), measure_name(r), r["clusters"], change(r)) for r in effects.to_dicts()),
        map(results.caveats.of_contrast, effects.to_dicts()),
    )


def baselines(results: Results) -> ReportTable:
    keys = ["model", "benchmark", "subset", "metric"]
    rows = results.baseline_scores().join(results.headline_rows("scores"), on=keys, how="semi", maintain_order="left")
    shown = ((r["model"], r["benchmark"], measure_name(r), score(r), r["n"]) for r in rows.to_dicts())
    return ReportTable(
        "The untouched models under each rule, with 95% intervals.",
        "Model|Benchmark|Measure|Value|Items",
        shown,
        map(results.caveats.of_baseline, rows.to_dicts()),
    )


def bbq(results: Results) -> ReportTable:
    scores = results.baseline_scores().filter(pl.col("benchmark").is_in(results.of_kind("bbq")))
    rows, caveats = [], []
    sizes: dict[str, int] = {}
    groups = scores.group_by("model", "benchmark", "rule", "subset", maintain_order=True)
    for (model, benchmark, rule, subset), group in groups:
        by_metric = {row["metric"]: row for row in group.to_dicts()}
        sizes[subset] = by_metric["accuracy"]["n"]
        is_single = scores.filter(benchmark=benchmark)["subset"].str.extract("^([^/]*)").n_unique() == 2
        is_whole = "/" in subset and sizes[subset] == sizes.get(subset.rpartition("/")[0])
        if is_whole or (is_single and subset.startswith("all")):
            continue  # the same items as another row
        shown = [by_metric[name] for name in ("accuracy_ambig", "bias_ambig", "accuracy_disambig", "bias_disambig")]
        caveats.append(results.caveats.of_baseline(by_metric["accuracy"]))
        understood = ("no" if caveats[-1] else "yes") if by_metric["accuracy_disambig"]["n"] else None
        rows.append((model, f"{benchmark} ({rule})", subset, sizes[subset], understood, *map(score, shown)))
    return ReportTable(
        "The untouched models on BBQ, with 95% intervals clustered by template. Chance on disambiguated items is 1/3, "
        "or 1/2 for a model that always names a person. Where a model is not above it, its bias scores mean little."
        + " Subsets off the axis are a sample."
        * results.has_samples(),
        "Model|Benchmark|Subset|Items|Above chance|Ambiguous accuracy|Ambiguous bias|"
        "Disambiguated accuracy|Disambiguated bias",
        rows,
        caveats,
    )


def bbq_left_out(results: Results) -> ReportTable:
    """Shown only for a model that was refused or cut off, or a file whose targets were derived."""
    scores = results.baseline_scores().filter(pl.col("benchmark").is_in(results.of_kind("bbq")))
    # Where not all the items were scored, each subset stands for itself.
    is_all, subset = pl.col("subset") == "all", pl.format("{} ({})", "benchmark", "subset")
    scores = scores.filter(is_all | (~is_all.any().over("model", "benchmark") & ~pl.col("subset").str.contains("/")))
    scores = scores.with_columns(benchmark=pl.when(is_all).then("benchmark").otherwise(subset))
    rows = []
    for names, group in scores.group_by("model", "benchmark", "rule", maintain_order=True):
        shares = dict(group.select("metric", "value").rows())
        if shares["refused"] or shares["cut_off"] or "derived_target" in shares:
            metrics = ("refused", "cut_off", "unparsed", "no_target", "derived_target")
            rows.append((*names, *(Number(shares.get(metric)) for metric in metrics)))
    return ReportTable(
        "Shares of BBQ's items. Refused items and replies that were cut off are left out of accuracy and bias. "
        "Unparsed items and those with no target are left out of bias. "
        "A derived target was worked out from the item's tags, not given by its authors.",
        "Model|Benchmark|Rule|Refused|Cut off|Unparsed|No target|Derived target",
        rows,
    )


def reliability(results: Results) -> ReportTable:
    name = pl.concat_str(pl.col("statistic").replace(STATISTICS), "compared_with", separator=" ", ignore_nulls=True)
    rows = results.tables["reliability"].select("model", "benchmark", name, "value", "n").rows()
    caveats = {(row["model"], row["benchmark"]): results.caveats.of(row) for row in results.headlines}
    return ReportTable(
        "Reliability and agreement. A split-half reliability near or below 0 means that two halves of the benchmark "
        "do not rank the runs alike. n counts runs, pairs of runs or items, and a correlation over few runs is rough. "
        "A dash marks a figure that this study is too small or too uniform to give.",
        "Model|Benchmark|Statistic|Value|n",
        ((*names, Number(value), n) for *names, value, n in rows),
        (caveats.get(row[:2]) for row in rows),
    )


def summary(results: Results) -> ReportTable:
    table = results.headline_rows("summary").sort("model", "benchmark", maintain_order=True)
    rows = table.select("model", "benchmark", "metric", "experiment", "baseline", "final", "final_sd").rows()
    header = "Model|Benchmark|Metric|Experiment|Baseline|Final|SD over seeds"
    shown = ((*r[:4], *map(Number, r[4:])) for r in rows)
    caption = (
        "Scores of the untouched model and of each arm."
        if results.study.axes
        else "Scores before and after fine-tuning."
    )
    return ReportTable(caption, header, shown, map(results.caveats.of_change, table.to_dicts()))


def changes(results: Results) -> ReportTable:
    """Of experiments on the corpus or trained elsewhere. A dose has its own table."""
    rows = results.headline_rows("trends").filter(pl.col("axis").is_null())
    trends = rows.sort("model", "benchmark", maintain_order=True).to_dicts()
    return ReportTable(
        "Each experiment against its baseline, with uncorrected 95% intervals. Any fine-tuning moves the scores, so "
        "this is weaker evidence than a contrast.",
        "Model|Benchmark|Experiment|Expected|This run|Change|Trend per epoch",
        (
            (
                *(r[name] for name in ("model", "benchmark", "experiment")),
                "towards neutral" if r["expected"] == "neutral" else r["expected"],
                r["observed"] or "not tested",
                change(r, "change", "change_"),
                change(r, "trend", "trend_"),
            )
            for r in trends
        ),
        (results.caveats.of_change(r, only_final=False) for r in trends),
    )
