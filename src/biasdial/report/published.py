"""Published figures that a run is set beside."""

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

CREDITS = {
    "SLAB-NLP/BUG": "BUG: Levy et al. 2021, and their annotators. MIT licence.",
    "nyu-mll/crows-pairs": "CrowS-Pairs: Nangia et al. 2020, and their crowdworkers. CC BY-SA 4.0.",
    "nyu-mll/BBQ": "BBQ: Parrish et al. 2022. CC BY 4.0.",
    "uclanlp/corefBias": "WinoBias: Zhao et al. 2018. MIT licence.",
}
