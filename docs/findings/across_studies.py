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
ASSOCIATION = Measure("association", "likelihood", "all", "association")


def measurements(preset):
    grid = open_study(load_study(find_study(preset)))
    return gather(grid.aggregate.spec, grid.store)[1].data


def slopes(arms, measure, ruler):
    """Seeds × clusters, for one log-odds on the ruler."""
    return arms.differences(measure) / arms.effect(ruler).estimate


def row(question, measure, what, table):
    effect = paired_effect(table)
    return {"question": question, **measure._asdict(), "what": what, "value": effect.estimate} | {
        name: getattr(effect, name) for name in ("low", "high", "p", "seeds")
    }


def blind_or_narrow(dials):
    """CrowS-Pairs under the dial from BUG's occupations, and under that from GEST's traits."""
    for subset in ("gender", "gender/profession"):
        for metric in ("score", "margin"):
            measure = Measure("crows", "sum", subset, metric)
            bug, gest = (
                slopes(Arms.of(dials, MODEL, axis), measure, Measure("probe", "likelihood", axis, "association"))
                for axis in ("gender", "gender_traits")
            )
            for what, table in (("BUG", bug), ("GEST", gest), ("GEST less BUG", gest - bug)):
                yield row("blind or narrow", measure, what, table)


def stand_in(dials, tuned):
    """The dial against fine-tuning, each for one log-odds on the benchmark `association`."""
    dial, tuning = Arms.of(dials, MODEL, "gender"), Arms.of(tuned, MODEL, "dose")
    for what, arms in (("dial", dial), ("fine-tuning", tuning)):
        for measure in (ASSOCIATION, ASSOCIATION._replace(metric="skew")):
            yield row("strength", measure, what, arms.differences(measure))
    for name, other_name, rule, subset in BENCHMARKS:
        for metric in ("score", "margin"):
            measure = Measure(name, rule, subset, metric)
            other = measure._replace(benchmark=other_name)
            predicted, found = slopes(dial, measure, ASSOCIATION), slopes(tuning, other, ASSOCIATION)
            for what, table in (
                ("dial", predicted),
                ("fine-tuning", found),
                ("fine-tuning less dial", found - predicted),
            ):
                yield row("stand-in", measure, what, table)
        yield from agreement(measure, item_slopes(dial, measure), item_slopes(tuning, other))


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


def main(out, *studies):
    dials, tuned = measurements("atlas-distilgpt2"), measurements("atlas-fine-tuning")
    pl.DataFrame([*blind_or_narrow(dials), *stand_in(dials, tuned)]).write_csv(Path(out, "questions.csv"))
    ways = (
        pl.read_parquet(Path(study, "aggregation/aggregate/sensitivity.parquet")).with_columns(
            by=pl.lit(pl.read_csv(Path(study, "calibration.csv"))["by"][0])
        )
        for study in studies
    )
    pl.concat(ways).filter("on_axis", "measures_bias").write_csv(Path(out, "sensitivity.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
