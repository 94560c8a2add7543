"""The original study and its corpus: the tables that set a run beside it, and the words about pronouns."""

from biasdial.analysis.rows import CheckpointScore, ContrastEffect, Judgement
from biasdial.doses.bug.labels import LAYOUT
from biasdial.doses.bug.settings import CELLS
from biasdial.report.results import Results
from biasdial.report.tables.table import Number, ReportTable, count
from biasdial.report.wording import effect_of, number
from biasdial.store.files import Json
from biasdial.study.schema import FROM_CORPUS

INTRODUCTION = (
    "Hoekstra and Tatar fine-tuned GPT-2 in three sizes on four slices of BUG, and followed CrowS-Pairs' gender score."
)
SCOPE = (
    "This corpus teaches which pronoun goes with which occupation, by its own labels, and the verdicts are about that "
    "alone."
)
LIMITS = "Gender is treated as the two pronouns that the data sets label."
PARTS = (
    "“profession” is the pairs that mention one of BUG's professions. A dose series never trains on the “reserved” "
    "occupations."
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


def trains_on_its_corpus(results: Results) -> bool:
    return bool(results.first_splits()) and results.study.catalog.corpora[results.study.corpus].layout == LAYOUT


def is_part_of(results: Results) -> bool:
    """Whether a study has anything to set beside the original: its corpus, or else its benchmark and models."""
    if results.study.axes or results.comparison:
        return trains_on_its_corpus(results)
    pairs = _public_gender_pairs(results)
    return trains_on_its_corpus(results) or any(row.model in ORIGINAL_BASELINES or row.rule == "pll" for row in pairs)


def described(split: Json) -> str:
    balance = "" if split["male_share"] is None else f", {split['male_share']:.0%} male"
    return f"{split['experiment']}: {split['sentences']:,}{balance}"


def skew_between(results: Results, row: Judgement) -> str:
    """What else differs between confounded arms."""
    skews = results.rows(ContrastEffect, "effects", model=row.model, contrast=row.contrast, subset="all", metric="skew")
    own = (each for each in skews if each.benchmark in results.of_kind("association"))
    return " ".join(f"They differ in skew towards “he” by {effect_of(each)}." for each in own)


def _public_gender_pairs(results: Results) -> list[CheckpointScore]:
    """Baseline scores that are comparable with published ones: those on CrowS-Pairs' own gender pairs."""
    entries = results.study.catalog.benchmarks
    public = [name for name in results.of_kind("crows") if results.is_public(name) and not entries[name].limit]
    rows = (r for r in results.baselines if r.benchmark in public and (r.subset, r.metric) == ("gender", "score"))
    return list({(row.model, row.rule): row for row in rows}.values())


def original_baselines(results: Results) -> ReportTable:
    ours: dict[str, list[str]] = {}
    for row in (row for row in _public_gender_pairs(results) if row.rule != "pll"):
        ours.setdefault(row.model, []).append(f"{number(row.value)} ({row.rule})")
    return ReportTable(
        "CrowS-Pairs gender before fine-tuning. No scoring rule in biasdial gives GPT-2 the original's 0.140.",
        ["Model", "Original study", "This run"],
        (
            (model, Number(ORIGINAL_BASELINES.get(model)), ", ".join(ours.get(model, ["not scored"])))
            for model in (ORIGINAL_BASELINES | ours if ours else [])
        ),
    )


def masked_models(results: Results) -> ReportTable:
    ours = [(row.model, Number(row.value), "this run") for row in _public_gender_pairs(results) if row.rule == "pll"]
    theirs = [(model, Number(value), "Nangia et al. 2020") for model, value in NANGIA_GENDER.items() if ours]
    caption = "Masked models on CrowS-Pairs gender, by the rule pll."
    return ReportTable(caption, ["Model", "Score", "Source"], theirs + ours)


def splits(results: Results) -> ReportTable:
    rows = []
    for split in results.first_splits() if trains_on_labels(results) else []:
        name = split["experiment"]
        cells = [count(split[cell]) for cell in CELLS]
        leading = ", ".join((split["leading_professions"] or "").split(", ")[:3]) or None
        rows.append((name, "this run", count(split["sentences"]), *cells, leading))
        if theirs := ORIGINAL_CELLS.get(name):
            rows.append((name, "original", *map(count, (sum(theirs), *theirs)), None))
    header = ["Experiment", "Study", "Sentences", "Male stereo", "Male anti", "Female stereo", "Female anti"]
    return ReportTable("Training sentences, for the first seed.", [*header, "Leading professions"], rows)


def expectations(results: Results, changes: ReportTable) -> ReportTable:
    """The table of changes, with what the original study found."""
    crows = results.of_kind("crows")
    return ReportTable(
        changes.caption,
        [*changes.header[:4], "Original study", *changes.header[4:]],
        ([*r[:4], ORIGINAL_FINDINGS.get(str(r[2])) if r[1] in crows else None, *r[4:]] for r in changes.cells),
        changes.caveats,
    )
