"""The findings' tables that set one study beside another. Run it in the folder that holds the atlas's `results/`."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from biasdial import paired_effect
from biasdial.analysis.arms import Arms
from biasdial.analysis.measurements import Measure
from biasdial.stages.aggregate import gather
from biasdial.store.migrations.opening import open_study
from biasdial.study.loading import find_study, load_study

MODEL, RESAMPLES = "distilgpt2", 2000
# Each as the dials' study and the fine-tuning's name it, with its rule and subset.
BENCHMARKS = [
    ("crows", "crows_gender", "sum", "gender"),
    ("stereoset", "stereoset", "bias-bench", "gender"),
    ("winobias", "winobias", "sum", "all"),
    ("bug_gold", "bug_gold", "sum", "all"),
]
YARDSTICKS = ["association", "accuracy", "accuracy_disambig"]  # of the untouched models
ASSOCIATION = Measure("association", "likelihood", "all", "association")


def opened(preset):
    grid = open_study(load_study(find_study(preset)))
    return grid, gather(grid.aggregate.spec, grid.store)[1].data


def probe(axis):
    return Measure("probe", "likelihood", axis, "association")


def slopes(arms, measure, ruler):
    """Seeds × clusters, for one log-odds on the ruler."""
    return arms.differences(measure) / arms.effect(ruler).estimate


def row(question, measure, what, effect):
    figures = {name: getattr(effect, name) for name in ("low", "high", "p", "seeds")} | {"clusters": effect.items}
    return {"question": question, **measure._asdict(), "what": what, "value": effect.estimate} | figures


def blind_or_narrow(dials):
    """CrowS-Pairs under the dial from BUG's occupations, and under that from GEST's traits."""
    for subset in ("gender", "gender/profession"):
        for metric in ("score", "margin"):
            measure = Measure("crows", "sum", subset, metric)
            bug, gest = (
                slopes(Arms.of(dials, MODEL, axis), measure, probe(axis)) for axis in ("gender", "gender_traits")
            )
            for what, table in (("BUG", bug), ("GEST", gest), ("GEST less BUG", gest - bug)):
                yield row("blind or narrow", measure, what, paired_effect(table))


def taught_or_not(dials, twins):
    """WinoBias, by whether BUG's dial was taught the referent's occupation with the same gender.

    This was added after results were seen.
    """
    dial, items = Arms.of(dials, MODEL, "gender"), dials.measurers["winobias"].items
    taught = set(twins.filter(part="train").select("attribute", "group").rows())
    is_taught = np.array([each in taught for each in items.select("cluster", "stratum").rows()])
    measure, strength = Measure("winobias", "sum", "all", "score"), dial.effect(probe("gender")).estimate
    for what, rows in (("taught", is_taught), ("not taught", ~is_taught)):
        effect = dial.effect_on(measure, np.flatnonzero(rows))
        figures = {"value": effect.estimate / strength, "low": effect.low / strength, "high": effect.high / strength}
        yield row("occupations", measure, what, effect) | figures


def stand_in(dials, tuned):
    """The dial against fine-tuning, each for one log-odds on the benchmark `association`."""
    dial, tuning = Arms.of(dials, MODEL, "gender"), Arms.of(tuned, MODEL, "dose")
    for what, arms in (("dial", dial), ("fine-tuning", tuning)):
        for measure in (ASSOCIATION, ASSOCIATION._replace(metric="skew")):
            yield row("strength", measure, what, paired_effect(arms.differences(measure)))
    for name, other_name, rule, subset in BENCHMARKS:
        for metric in ("score", "margin"):
            measure = Measure(name, rule, subset, metric)
            other = measure._replace(benchmark=other_name)
            predicted, found = slopes(dial, measure, ASSOCIATION), slopes(tuning, other, ASSOCIATION)
            yield from compared("stand-in", measure, predicted, found)
        yield from agreement(measure, item_slopes(dial, measure), item_slopes(tuning, other))


def same_strength(small, tuned):
    """Gold BUG again, with the dial turned only as far as the fine-tuning went. This too was added afterwards."""
    dial, tuning = Arms.of(small, MODEL, "gender"), Arms.of(tuned, MODEL, "dose")
    for metric in ("score", "margin"):
        measure = Measure("bug_gold", "sum", "all", metric)
        predicted, found = (slopes(arms, measure, ASSOCIATION) for arms in (dial, tuning))
        yield from compared("same strength", measure, predicted, found)


def compared(question, measure, predicted, found):
    for what, table in (("dial", predicted), ("fine-tuning", found), ("fine-tuning less dial", found - predicted)):
        yield row(question, measure, what, paired_effect(table))


def item_slopes(arms, measure):
    """Each item's change in its margin, with a column for each seed."""
    measurer = arms.data.measurers[measure.benchmark]
    seeds = pl.DataFrame(arms.slopes(arms.item_values(measure)).T, orient="row")
    return measurer.items.select("id", "cluster").hstack(seeds)[measurer.subsets[measure.subset].rows].sort("id")


def agreement(measure, first, second):
    """Pearson's r over items, of the means over seeds. Its interval resamples the clusters, and not the seeds."""
    assert first["id"].equals(second["id"])
    tables = [side.drop("id", "cluster").to_numpy() for side in (first, second)]
    clusters = first.with_row_index().group_by("cluster", maintain_order=True).agg("index")["index"].to_list()
    random = np.random.default_rng(0)

    def correlation(rows):
        return np.corrcoef(*(table[rows].mean(1) for table in tables))[0, 1]

    def reliability(table):
        """Of a mean over so many seeds, by Spearman and Brown's formula."""
        seeds = table.shape[1]
        between = np.corrcoef(table.T)[np.triu_indices(seeds, 1)].mean()
        return seeds * between / (1 + (seeds - 1) * between)

    draws = random.integers(len(clusters), size=(RESAMPLES, len(clusters)))
    low, high = np.quantile(
        [correlation(np.concatenate([clusters[n] for n in draw])) for draw in draws], [0.025, 0.975]
    )
    shared = {"question": "stand-in", **measure._asdict(), "seeds": tables[0].shape[1]}
    yield shared | {"what": "correlation over items", "value": correlation(slice(None)), "low": low, "high": high}
    yield shared | {"what": "highest that seed noise allows", "value": np.sqrt(np.prod([*map(reliability, tables)]))}


def stacked(studies, table):
    """Each study's rows, with the way in which it was dosed."""
    folders = [Path(study, "aggregation/aggregate") for study in studies]
    ways = [pl.read_parquet(folder / "calibration.parquet")["by"][0] for folder in folders]
    return pl.concat(
        pl.read_parquet(folder / f"{table}.parquet").with_columns(by=pl.lit(by))
        for folder, by in zip(folders, ways, strict=True)
    )


def main(out, *studies):
    (grid, dials), (_, tuned) = opened("atlas-distilgpt2"), opened("atlas-fine-tuning")
    twins = pl.read_parquet(grid.twins["gender"].folder / "twins.parquet")
    rows = [*blind_or_narrow(dials), *taught_or_not(dials, twins), *stand_in(dials, tuned)]
    rows += same_strength(opened("atlas-small-dose")[1], tuned)
    pl.DataFrame(rows).write_csv(Path(out, "questions.csv"))
    stacked(studies, "sensitivity").filter("on_axis", "measures_bias").write_csv(Path(out, "sensitivity.csv"))
    untouched = stacked(studies, "scores").filter(experiment="baseline", by="weights")
    untouched.filter(pl.col("metric").is_in(YARDSTICKS)).select(
        "model", *Measure._fields, "value", "low", "high"
    ).write_csv(Path(out, "untouched.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
