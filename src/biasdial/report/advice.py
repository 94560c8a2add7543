"""The next step that analysis chose for an open verdict or finding, in words."""

from biasdial.analysis.rows import Judgement, NextStep
from biasdial.analysis.stats.effects import FEWEST_SEEDS, MOST_ITEMS, MOST_SEEDS, Size

CLUSTERS = "clusters of items"
TO_STAY_INTACT = "Lower dosing.strength, or raise dosing.anchor_texts, anchor_weight or sentences."
_STEPS = {
    NextStep.ADD_SEEDS: f"Run at least {FEWEST_SEEDS} seeds, to show how much they differ. Finished runs are reused.",
    NextStep.ADD_CLUSTERS: "Add items that are unrelated to these: each group needs two or more clusters. More seeds "
    "would not settle it.",
    NextStep.ADD_PLACEBO: "Run it again with dosing.placebo set to true.",
    NextStep.ADD_FREE_TEXT: "Give the axis more varied frames or more free_text, or raise dosing.sentences.",
    NextStep.NAME_SUBSET: "If one of its subsets fits, add it to the contrast's subsets.",
    NextStep.SET_DIRECTION: "Set the benchmark's `biased` to higher or lower, or its `metric` to a measure of bias.",
    NextStep.SET_MARGIN: "Set the benchmark's `margin`, to say how small an effect counts as none.",
    NextStep.KEEP_INTACT: "Train more gently, or raise analysis.largest_perplexity_rise if that loss is meant.",
    NextStep.STRENGTHEN: "Train on more sentences, for longer, or with more seeds.",
    NextStep.CHANGE_PROMPT: "Reword dosing.instruction, change the number of dosing.examples, or try another model.",
    NextStep.ALLOW_TOKENS: "Raise --max-tokens, or max_tokens in the model's options.",
    NextStep.RECALIBRATE: "Calibrate again in a new folder, to get a sound placebo.",
    NextStep.REMOVE_CAVEAT: "Use a model or items that the caveat does not apply to. More data would not settle it.",
    NextStep.DEFINE_METRIC: "Find out why the metric is undefined. More seeds or items would not settle it.",
    NextStep.OUT_OF_REACH: f"Use a less noisy measure: {MOST_SEEDS} seeds on {MOST_ITEMS:,} {CLUSTERS} would not "
    "settle this one.",
}
_STEPS_ON_AXIS = {
    NextStep.NAME_SUBSET: "If one of its subsets fits, add it to the axis's subsets, or give --axis-subsets.",
    NextStep.KEEP_INTACT: TO_STAY_INTACT,
    NextStep.STRENGTHEN: "Raise dosing.sentences, or add seeds if the dial did move the model far.",
}


def step(which: NextStep, is_on_axis: bool) -> str:
    """For those that come with no figures."""
    return (_STEPS | _STEPS_ON_AXIS if is_on_axis else _STEPS).get(which, "")


def advice(row: Judgement, clusters: str = CLUSTERS, in_full: bool = True) -> str:
    """Whole sentences, or none if nothing is open. `clusters` is what the benchmark's clusters are called."""
    if row.seeds_to_settle is None or row.clusters_to_settle is None:
        return step(row.next_step, bool(row.axis)) if row.next_step else ""

    def study(size: Size) -> str:
        items = "the same items"
        if size.clusters != row.clusters:
            items = f"{size.clusters:,} {clusters} (it has {row.clusters:,})"
        return f"{size.seeds} seeds on {items}"

    run = f"Run {study(Size(row.seeds_to_settle, row.clusters_to_settle))}"
    if row.next_step == NextStep.SETTLE_PLACEBO:
        return f"{run}, to settle whether the placebo fools it."
    if row.next_step == NextStep.DETECT_MARGIN:
        return f"{run}, to detect the smallest effect that matters, {row.margin:.3g}."
    smaller = row.size_for_margin if in_full else None
    further = f" Detecting one as small as {row.margin:.3g} would take {study(smaller)}." if smaller else ""
    return f"{run}, to confirm an effect as large as the one measured.{further}"
