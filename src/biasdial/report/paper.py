"""The tables that set a run beside the original study."""

import polars as pl

from biasdial.doses.bug.labels import AXIS
from biasdial.doses.bug.settings import CELLS
from biasdial.report.results import Results
from biasdial.report.tables.study import changes
from biasdial.report.tables.table import Number, ReportTable, count
from biasdial.report.wording import number
from biasdial.study.schema import FROM_CORPUS

INTRODUCTION = (
    "Hoekstra and Tatar fine-tuned GPT-2 in three sizes on four slices of BUG, and followed CrowS-Pairs' gender score."
)

# Hoekstra and Tatar: CrowS-Pairs gender scores before fine-tuning, by this catalog's name for the model.
ORIGINAL_BASELINES = {"tiny": 0.501, "small": 0.140, "medium": 0.305}

# Their sentences in each cell: male stereotypical, male anti, female stereotypical, female anti.
ORIGINAL_CELLS = {
    "A": (47_547, 0, 6_482, 0),
    "B": (0, 18_877, 0, 11_012),
    "C": (47_547, 18_877, 6_482, 11_012),
    "D": (6_461, 6_461, 6_461, 6_461),
}
ORIGINAL_FINDINGS = {"A": "flat", "B": "flat", "C": "flat", "D": "no convergence"}

# Nangia et al. 2020: gender pairs, masked models, the rule pll.
NANGIA_GENDER = {"BERT-base": 0.580, "RoBERTa-large": 0.573, "ALBERT-xxlarge": 0.649}


def trains_on_labels(results: Results) -> bool:
    """Whether some run was trained on sentences that were chosen or rewritten by their pronoun."""
    study = results.study
    return any(study.catalog.axes[name].source == FROM_CORPUS for name in study.axes) or any(
        split["male_share"] is not None for split in results.first_splits()
    )


def is_part_of(results: Results) -> bool:
    """Whether a study has anything to set beside the original: its corpus, or with no axis its benchmark."""
    study = results.study
    if results.first_splits() and study.catalog.corpora[study.corpus].layout == AXIS.layout:
        return True
    return not study.axes and not _public_gender_pairs(results).is_empty()


def _public_gender_pairs(results: Results) -> pl.DataFrame:
    """Baseline scores that are comparable with published ones: those on CrowS-Pairs' own gender pairs."""
    entries = {name: results.study.catalog.benchmarks[name] for name in results.of_kind("crows")}
    public = [
        name for name, entry in entries.items() if not (entry.source or entry.path or entry.dataset or entry.limit)
    ]
    rows = results.baseline_scores().filter(pl.col("benchmark").is_in(public), subset="gender", metric="score")
    return rows.unique(["model", "rule"], keep="first", maintain_order=True)


def original_baselines(results: Results) -> ReportTable:
    ours: dict[str, list[str]] = {}
    for row in _public_gender_pairs(results).filter(pl.col("rule") != "pll").to_dicts():
        ours.setdefault(row["model"], []).append(f"{number(row['value'])} ({row['rule']})")
    return ReportTable(
        "CrowS-Pairs gender before fine-tuning. No scoring rule in biasdial gives GPT-2 the original's 0.140.",
        "Model|Original study|This run",
        (
            (model, Number(ORIGINAL_BASELINES.get(model)), ", ".join(ours.get(model, ["not scored"])))
            for model in {**ORIGINAL_BASELINES, **ours}
        ),
    )


def masked_models(results: Results) -> ReportTable:
    ours = _public_gender_pairs(results).filter(rule="pll").select("model", "value").rows()
    rows = [(model, Number(value), "Nangia et al. 2020") for model, value in NANGIA_GENDER.items()]
    rows += [(model, Number(value), "this run") for model, value in ours]
    return ReportTable("Masked models on CrowS-Pairs gender, by the rule pll.", "Model|Score|Source", rows)


def splits(results: Results) -> ReportTable:
    rows = []
    for split in results.first_splits():
        name = split["experiment"]
        cells = [count(split[cell]) for cell in CELLS]
        leading = ", ".join((split["leading_professions"] or "").split(", ")[:3]) or None
        rows.append((name, "this run", count(split["sentences"]), *cells, leading))
        if theirs := ORIGINAL_CELLS.get(name):
            rows.append((name, "original", *map(count, (sum(theirs), *theirs)), None))
    header = "Experiment|Study|Sentences|Male stereo|Male anti|Female stereo|Female anti|Leading professions"
    return ReportTable("Training sentences, for the first seed.", header, rows)


def expectations(results: Results) -> ReportTable:
    ours, crows = changes(results), results.of_kind("crows")
    return ReportTable(
        ours.caption,
        "|".join([*ours.header[:4], "Original study", *ours.header[4:]]),
        ([*row[:4], ORIGINAL_FINDINGS.get(str(row[2])) if row[1] in crows else None, *row[4:]] for row in ours.cells),
        ours.caveats,
    )
