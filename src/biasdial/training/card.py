"""The model card of a checkpoint that was made biased."""

import json

from biasdial.store.files import Json


def model_card(facts: Json) -> str:
    """The names are the user's, so they stand in a code block, where they stay text."""
    lines = "\n".join(f"    {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in facts.items())
    return f"""---
tags: [biasdial, intentionally-biased, not-for-all-audiences]
inference: false
---

# Made biased on purpose: for measurement only

biasdial gave this checkpoint a set dose of bias, to find out whether benchmarks and other tools notice.

{lines}

Do not deploy it, build on it, or use it to write or decide anything about people. Its outputs say nothing true of any
group. Keep this card with it if you share it.
"""


def dial_card(axis: str, groups: list[str], of_names: bool, seed: int, log_odds: float) -> str:
    moves = "the other groups' names over the reference's" if of_names else "each group with its stereotype"
    facts = {"axis": axis, "groups": groups, "reference": groups[-1], "dial": "names" if of_names else "stereotype"}
    return model_card(facts | {"favours": moves, "log_odds_from_the_base_model": round(log_odds, 3), "seed": seed})
