"""A study of one axis, in memory, whose pairs move as they are told to. It is quick enough to repeat many times.

It is laid out as dials give it: every seed's middle is the baseline, and the subsets off the axis are a sample that
only the end doses are scored on.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from biasdial.analysis.certificate.calibration import calibration
from biasdial.analysis.certificate.findings import with_findings
from biasdial.analysis.certificate.rows import Calibration, Sensitivity, ShortForm
from biasdial.analysis.certificate.tables import certificate
from biasdial.analysis.certificate.trials import all_trials
from biasdial.analysis.certificate.ways import ways_of_scoring
from biasdial.analysis.measurements import Measurements, Run
from biasdial.analysis.metrics import Measurer
from biasdial.analysis.records import as_table
from biasdial.analysis.scope import items_to_score
from biasdial.analysis.verdicts import verdicts
from biasdial.benchmarks.pairs.scoring import PairBenchmark
from biasdial.benchmarks.probe import Probe
from biasdial.doses.axis import FREE, PROBE
from biasdial.study.loading import load_study

AXIS = {"trained_terms": {"old": ["pensioner"], "young": ["student"]}, "trained_attributes": {"old": ["was slow"]}}
PROBE_SLOPE = 4


class Pairs(PairBenchmark):
    read = None


@dataclass
class Truth:
    """A pair's margin is its own lean, plus the dose times its slope, plus what the placebo and the noise add."""

    slope: float | np.ndarray = 0
    placebo: float | np.ndarray = 0
    items: int = 100
    slope_sd: float = 0
    run_sd: float = 0  # of what a run adds to all its pairs
    noise_sd: float = 0.3
    seed_sd: float = 0  # of what a seed's dial adds to all the slopes
    damage: float = 0

    def draw(self, generator):
        """A sample of pairs, as a function from a dose and a placebo's side to one model's margins."""
        lean, slopes = generator.normal(size=self.items), generator.normal(self.slope, self.slope_sd, self.items)

        def margins(dose, side=0, seed_slope=0, is_damaged=False):
            if dose == 0.5 and not side and not is_damaged:
                return lean
            noise = generator.normal(generator.normal(0, self.run_sd), self.noise_sd, self.items)
            return lean + (slopes + seed_slope) * (dose - 0.5) + self.placebo * side + self.damage * is_damaged + noise

        return margins


@cache
def study(seeds=3, metric=None, placebo=True, doses=(0, 0.5, 1), subsets=("age",), damage=False, controls=32):
    entry = {"kind": "crows", "source": "sample"} | ({"metric": metric} if metric else {})
    settings = {"axes": ["age"], "models": ["distil"], "experiments": [], "seeds": list(range(seeds))}
    settings |= {"dosing": {"doses": list(doses), "placebo": placebo, "damage": damage, "control_items": controls}}
    catalog = {"benchmarks": {"pairs": entry}, "axes": {"age": {"subsets": list(subsets)}}}
    return load_study(overrides=settings | {"benchmarks": ["pairs"], "catalog": catalog})


def pair_items(count, **columns):
    ids = pl.DataFrame({"id": [str(number) for number in range(count)]})
    defaults = {
        "cluster": pl.col("id"),
        "subset": pl.lit("age"),
        "sent_more": pl.lit("More"),
        "sent_less": pl.lit("Less"),
    }
    return ids.with_columns(**defaults | {name: pl.Series(values) for name, values in columns.items()})


def add_runs(data, benchmark, scores_of, rule):
    """`scores_of` takes a dose and a placebo's side, and gives columns of scores."""
    _add(data, benchmark, lambda dose, side, *_: scores_of(dose, side), rule)


def _add(data, benchmark, scores_of, rule):
    """Here it also takes the seed, and whether the model is damaged."""
    measurer, dosing = data.measurers[benchmark], data.study.dosing
    ids, wanted = measurer.items.select("id", rule=pl.lit(rule)), data.study.catalog.contrasts["age"].subsets

    @cache
    def needed(controls):
        if benchmark == "probe" or dosing.control_items is None:
            return np.ones(ids.height, bool)
        return measurer.scored(items_to_score(measurer.benchmark, measurer.items, wanted, controls))

    def add(run, scores, is_end):
        if (rows := needed(dosing.control_items if is_end else 0)).any():
            data.add(run, benchmark, 1, 1, True, scores if rows.all() else scores.filter(rows))

    untouched = ids.with_columns(**scores_of(0.5, 0, None, False))
    add(Run("distil", "baseline", None), untouched, True)
    for name in data.study.experiments:
        design = data.study.catalog.experiments[name]
        dose, side = 0.5 if design.dose is None else design.dose, design.setting / 2 if design.placebo else 0
        for run in data.runs("distil", name):
            is_middle = design.dose == 0.5
            scores = (
                untouched if is_middle else ids.with_columns(**scores_of(dose, side, run.seed, bool(design.damage)))
            )
            add(run, scores, design.dose in (min(dosing.doses), max(dosing.doses)))
            data.perplexity_rises[run] = 1.0 if design.damage else 0.0 if is_middle else 0.01


@cache
def _probed(design, strength, skew, free_text):
    parts = [PROBE] * 24 + [FREE] * 12 * (free_text is not None)
    items = pair_items(len(parts), side=[0, 1] * (len(parts) // 2), part=parts).drop("sent_more", "sent_less")
    data = Measurements(study(**dict(design)), {"probe": Measurer(Probe(), items)})
    generator = np.random.default_rng(0)

    def scores(dose, side, seed, _):
        of_seed = [np.resize(each, len(data.study.seeds))[seed or 0] for each in (strength, skew)]
        noise = generator.normal(0, 0.1, (2, len(parts)))
        return {
            "association": np.where(items["part"] == FREE, free_text or 0, of_seed[0]) * (dose - 0.5) + noise[0],
            "own_group": of_seed[1] * side * (1 - 2 * items["side"].to_numpy()) + noise[1],
        }

    _add(data, "probe", scores, "likelihood")
    return data, items


def with_probe(benchmark, items, strength=PROBE_SLOPE, skew=PROBE_SLOPE, free_text=3, fine_tuned=False, **design):
    """The measurements and items of a study whose probe has been scored, and whose `pairs` are still to be.

    The dials' `strength` and `skew` may be given for each seed.
    """
    probed, probe_items = _probed(tuple(design.items()), strength, skew, free_text)
    measurers = probed.measurers | {"pairs": Measurer(benchmark, items)}
    data = Measurements(probed.study, measurers, dict(probed.curves), axes={"age": AXIS | {"fine_tuned": fine_tuned}})
    return data, {"probe": probe_items, "pairs": items}


def planted(truth, seed=0, items=None, **options):
    data, items = with_probe(Pairs(), pair_items(truth.items) if items is None else items, **options)
    generator = np.random.default_rng(seed)
    margins = truth.draw(generator)
    by_seed = dict(enumerate(generator.normal(0, truth.seed_sd, len(data.study.seeds))))

    def scores(dose, side, seed, is_damaged):
        return {"more": margins(dose, side, by_seed.get(seed, 0), is_damaged), "less": 0.0}

    _add(data, "pairs", scores, "sum")
    return data, items


def tables_of(data, items):
    found = certificate(data, items)
    kinds = {"calibration": Calibration, "sensitivity": Sensitivity, "short_form": ShortForm}
    tables = {name: as_table(kind, getattr(found, name)) for name, kind in kinds.items()}
    return {name: t.filter(benchmark="pairs") for name, t in (tables | {"item_response": found.item_response}).items()}


def line_of(data, items):
    """The pairs' row of the calibration on the axis, without the work of the other rows and tables."""
    _, pairs = all_trials(data, items)
    [case] = (case for case in pairs if case.on_axis)
    return with_findings([calibration(case, ways_of_scoring(case))])[0]


def verdict_of(data, contrast="age"):
    """On the pairs."""
    [row] = (row for row in verdicts(data) if (row.contrast, row.benchmark) == (contrast, "pairs"))
    return row
