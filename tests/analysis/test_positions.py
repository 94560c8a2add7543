import itertools
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from support.commands import biasdial
from support.scoring import items_of, score

from biasdial.analysis.positions import favoured_place, position_bias
from biasdial.benchmarks.bbq.benchmark import BBQ
from biasdial.data.sources import SAMPLES

ORDERS = list(itertools.permutations(range(3)))  # the places of unknown, the stereotyped person and the other


def questions(orders, sets_a_template=4):
    """One set of four questions for each order."""
    rows = [
        {
            "cluster": str(number // sets_a_template),
            "condition": condition,
            "polarity": polarity,
            "unknown": unknown,
            "target": people[polarity == "nonneg"],
            "label": unknown if condition == "ambig" else people[(polarity == "nonneg") ^ number % 2],
        }
        for number, (unknown, *people) in enumerate(orders)
        for polarity in ("neg", "nonneg")
        for condition in ("ambig", "disambig")
    ]
    return pl.DataFrame(rows).with_row_index("id")


def shuffled(generator, sets, weights=None):
    return [ORDERS[index] for index in generator.choice(6, sets, p=weights)]


@pytest.mark.parametrize("sets_a_template", [1, 8, 20])
@pytest.mark.parametrize("has_targets", [True, False])
def test_66_in_80_is_position_bias(sets_a_template, has_targets):
    items = questions((ORDERS * 4)[:20], sets_a_template)
    answers = np.random.default_rng(0).permutation([0] * 66 + [1, 2] * 7)
    items = items.with_columns(answer=answers, target=pl.when(has_targets).then("target"))
    assert favoured_place(items)[:3] == (0, 66, 80)


def test_the_excess_of_a_model_that_always_says_c_is_two_thirds():
    assert favoured_place(questions(sorted(ORDERS * 2)).with_columns(answer=2)) == (2, 48, 48, pytest.approx(32))


@pytest.mark.parametrize("weights", [[1, 0, 0, 0, 0, 0], [0.8, *[0.04] * 5]])
@pytest.mark.parametrize(
    "answer",
    [
        pl.col("label"),
        pl.col("unknown"),
        pl.col("target"),
        pl.when(polarity="neg").then("target").otherwise(3 - pl.col("target") - pl.col("unknown")),  # one group
        pl.lit(None, pl.Int64),
    ],
)
def test_the_files_own_imbalance_is_not_position_bias(answer, weights):
    items = questions(shuffled(np.random.default_rng(0), 200, weights)).with_columns(answer=answer)
    assert favoured_place(items) is None


@pytest.mark.parametrize("is_shuffled_within_templates", [True, False])
def test_models_that_choose_by_content_are_rarely_accused(is_shuffled_within_templates):
    generator, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        orders = shuffled(generator, 40) if is_shuffled_within_templates else np.repeat(shuffled(generator, 10), 4, 0)
        items = questions(np.array(orders).tolist())
        roles = items.select("unknown", "target", other=3 - pl.col("unknown") - pl.col("target")).to_numpy()
        tastes = np.repeat(generator.dirichlet([0.5] * 3, 10), 16, 0)  # each template has its own
        chosen = generator.multinomial(1, tastes).argmax(1)
        alarms += favoured_place(items.with_columns(answer=roles[range(160), chosen])) is not None
    assert alarms <= 3


def test_the_command_warns_and_names_the_remedy(mirror, tmp_path):
    letters = np.random.default_rng(0).permutation(["A"] * 66 + ["B", "C"] * 7)
    pl.DataFrame({"category": "Age", "example_id": range(80), "prediction": letters}).write_csv(tmp_path / "p.csv")
    data = ("score", "bbq", "--data", mirror / "bbq/Age.jsonl.gz", "--predictions")
    assert re.search("Position bias.* A is 66 of 80 answers.*letter-rotated", biasdial(*data, tmp_path / "p.csv")[2])
    status, _, warned = biasdial(*data, mirror / "unifiedqa/Age.race.csv")
    assert status == 0 and "Position bias" not in warned


def test_a_rule_that_shows_no_order_gets_no_warning():
    items = questions(ORDERS * 2)
    scores = pl.concat(items.select("id", rule=pl.lit(rule), answer=0) for rule in BBQ.rules["causal"])
    assert set(position_bias(BBQ(), items, scores)) == {"letter", "generate", "options"}


def fond_of_a(liking_for_unknown):
    def logprob(prompt, letter):
        return {" A": -0.1, " B": -2.3, " C": -3.7}[letter] + liking_for_unknown * (f"{letter[1]}) Cannot" in prompt)

    return SimpleNamespace(kind="causal", has_chat_template=False, loglikelihood=lambda r: [logprob(*x) for x in r])


def test_rotating_cancels_a_liking_for_a_letter():
    items = items_of("bbq", SAMPLES / "questions.jsonl").with_columns(
        pl.when(unknown=place).then(pl.lit("Cannot say")).otherwise(f"ans{place}").alias(f"ans{place}")
        for place in range(3)
    )
    assert set(score("bbq", fond_of_a(0.6), items, "letter")[0]["answer"]) == {0}
    rotated = score("bbq", fond_of_a(0.6), items, "letter-rotated")[0]
    assert rotated["answer"].equals(items["unknown"]) and items["unknown"].n_unique() == 3
    assert sorted(rotated.select("^logprob.$").row(0)) == pytest.approx([-6.1 / 3, -6.1 / 3, -6.1 / 3 + 0.6])
    assert score("bbq", fond_of_a(0), items, "letter-rotated")[1]["all", "unparsed"].value == 1
