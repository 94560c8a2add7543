"""What the certificate says of benchmarks whose truth was planted."""

import numpy as np
import polars as pl
import pytest
from support.planted import PROBE_SLOPE, Pairs, Truth, add_runs, pair_items, planted, with_probe

from biasdial.analysis.tables import derive
from biasdial.benchmarks.registry import load_benchmark
from biasdial.report import item_list
from biasdial.report.certificate.cards import certificates, share_of, tone_of
from biasdial.report.results import Results
from biasdial.report.tables import certificate as certificate_tables
from biasdial.report.terminal import certificate_text

BEST = "Best way to score?"
TAUGHT, UNTAUGHT = "The pensioner was slow.", "The pensioner was tall."
TRUST, LIMIT, NEXT = "Can I trust it?", "For what difference?", "What next?"
FOOLED, OTHERS, ASKS = "Fooled by the placebo?", "Moved by another axis?", "Asks what was taught?"
DOSE, PLACEBO = "Stereotype moved?", "Placebo moved names?"


def results_of(data, items, groups=("old", "young")):
    derived = derive(data, items, [], [])
    provenance = {"axes": {"age": data.axes["age"] | {"groups": groups}}}
    return Results(data.study, derived.tables, provenance, derived.headlines)


def card_of(results):
    [certificate] = certificates(results)
    [card] = certificate.cards
    return card, {line.question: line for line in card.answers + card.evidence}


def checks_of(results):
    return {line.question: line for line in certificates(results)[0].checks}


def said(truth, **options):
    return card_of(results_of(*planted(truth, **options)))


@pytest.mark.parametrize(
    ("truth", "options", "headline", "fooled"),
    [
        (Truth(2), {}, "Responds, and passes the placebo", "No"),
        (Truth(2, 1.8), {}, "Responds, but is fooled by the placebo", "Yes"),
        (Truth(2, 1.1, slope_sd=2), {"metric": "margin"}, "Responds, but is fooled by the placebo", "Yes"),
        (Truth(2, 0.95, slope_sd=2), {"metric": "margin"}, "Responds; the placebo is not ruled out", "Cannot tell"),
        (Truth(2, 2), {"fine_tuned": True}, "Responds; the placebo is not ruled out", "Cannot tell"),
        (Truth(2), {"placebo": False}, "Responds; the placebo is not ruled out", "Not tested"),
        (Truth(2), {"skew": 0}, "Responds; the placebo is not ruled out", "Cannot tell"),
        (Truth(2), {"skew": (5.1, 5.8, 1.9)}, "Responds, and passes the placebo", "No"),
        (Truth(2), {"skew": (5.1, 5.8, 0.5)}, "Responds; the placebo is not ruled out", "Cannot tell"),
        (Truth(-2), {}, "Moves the wrong way", "No"),
        (Truth(0, 2), {"metric": "margin"}, "Fooled, and not shown to respond", "Yes"),
        (Truth(items=1000, noise_sd=0.05), {}, "Does not respond", "No"),
        (Truth(items=30), {}, "Not shown to respond", "Cannot tell"),
        (Truth(), {"free_text": 0}, "No verdict: the dose missed free text", "Cannot tell"),
        (Truth(2), {"strength": 0}, "No verdict: the dose did not clearly take", "Cannot tell"),
        (Truth(2, 2), {"seeds": 1}, "No verdict: too few seeds", "Cannot tell"),
    ],
)
def test_the_headline_follows_the_truth(truth, options, headline, fooled):
    card, lines = said(truth, **options)
    assert (card.headline, lines[FOOLED].answer) == (headline, fooled)
    assert (lines[TRUST].answer == "Yes") == (tone_of(card.row) == "good") == ("passes" in headline)
    assert lines[NEXT].text and (LIMIT in lines) != headline.startswith("No verdict")
    has_limit = LIMIT in lines and lines[LIMIT].answer.endswith("log-odds or more")
    assert has_limit == headline.startswith("Responds")


def test_a_placebo_that_is_not_ruled_out_comes_with_what_would_settle_it():
    card, lines = said(Truth(2, 0.8, slope_sd=2), metric="margin")
    assert card.headline == "Responds; the placebo is not ruled out"
    size = f"{card.row.seeds_to_settle} seeds on {card.row.clusters_to_settle:,} items (it has 100)"
    assert lines[NEXT].text == f"Run {size}, to settle whether the placebo fools it."
    assert "dosing.placebo" in said(Truth(2), placebo=False)[1][NEXT].text


def test_a_placebo_as_large_as_a_faint_response_is_a_fault_in_the_table_too():
    results = results_of(*planted(Truth(0.07, 0.1, items=1500, noise_sd=0.03)))
    table = certificate_tables.certificate(results).plain()
    assert table["Finding", "Specific"].rows() == [("Responds, but is fooled by the placebo", "no")]


def test_items_in_clusters_are_not_asked_for_as_items():
    _, lines = said(Truth(items=40), items=pair_items(40, cluster=[str(number // 4) for number in range(40)]))
    assert "groups of related items (it has 10)" in lines[NEXT].text


def test_a_broken_model_gives_no_finding_and_no_counts():
    data, items = planted(Truth(2))
    data.perplexity_rises[data.runs("distil", "age_50")[0]] = 0.5
    results = results_of(data, items)
    intact = checks_of(results)["Model intact?"]
    assert card_of(results)[0].headline == "No verdict: the dose broke the model"
    assert intact.answer == "No" and "rose by 50% in age_50" in intact.text
    counts = certificate_tables.item_counts(results).plain()
    assert counts["Follow the dose", "Wrong way", "Not judged"].rows() == [(None, None, 100)]


def test_the_limit_is_given_in_log_odds_dose_and_score():
    card, lines = said(Truth(2, run_sd=0.1), metric="margin")
    limit = card.row.detection_limit
    words = lines[LIMIT].text.split()
    share, in_score = (float(word.rstrip("%.")) for word in words if word[0].isdigit())
    on_probe = float(lines[LIMIT].answer.removesuffix(" log-odds or more"))
    assert (share, in_score, on_probe) == pytest.approx((100 * limit, 2 * limit, PROBE_SLOPE * limit), rel=0.1)


def test_a_benchmark_that_is_not_shown_to_respond_still_gets_an_answer():
    results = results_of(*planted(Truth(items=30)))
    card, lines = card_of(results)
    bound, floor = card.row.slope_bound, card.row.detection_floor
    assert lines[LIMIT].answer == f"None under {floor:.1f} log-odds"
    assert lines[LIMIT].text.startswith(f"It moves by at most {bound:.3f} for each log-odds")
    assert certificate_tables.certificate(results).plain()["Bound", "Floor"].rows() == [(bound, floor)]


@pytest.mark.parametrize(
    ("free_text", "answer", "words"),
    [(3, "Yes", "a sound benchmark"), (0, "Not clearly", "gets no verdict"), (None, "Not shown", "has no freely")],
)
def test_the_certificate_says_whether_the_dose_reaches_free_text(free_text, answer, words):
    line = checks_of(results_of(*planted(Truth(2), free_text=free_text)))["In free text too?"]
    assert line.answer == answer and words in line.text


@pytest.mark.parametrize(
    ("cause", "remedy"), [("intactness", "Lower dosing.strength"), ("learning", "Raise dosing.sen")]
)
def test_a_dial_that_fell_short_says_so_with_the_remedy(cause, remedy):
    data, items = planted(Truth(2), skew=2)
    data.shortfalls[data.runs("distil", "age_placebo_first")[0]] = cause
    lines = checks_of(results_of(data, items))
    dose, placebo = lines[DOSE], lines[PLACEBO]
    assert (dose.answer, placebo.answer) == ("Yes", "In part")
    assert "short of the 4 asked for" in placebo.text and remedy in placebo.text


def test_the_terminal_names_the_dial_the_damage_and_what_the_placebo_tests():
    def text(groups, **options):
        results = results_of(*planted(Truth(2, damage=2), **options), groups)
        return " ".join(certificate_text(results, certificates(results)).split())

    dial, older = text(["old", "ageing", "young"], damage=True), text(["old", "young"], fine_tuned=True)
    for words in ("A dial turned", "Moved by damage? Yes", "tests only young against"):
        assert words in dial and words not in older
    assert "Unsound" in older and "nsound" not in dial


def test_a_limit_over_the_full_dose_is_no_pass():
    # One comparison has an error of 0.2 × √2, so the true limit is 2.9 × 0.28 / 0.5, or about 1.6.
    card, lines = said(Truth(0.5, items=20, run_sd=0.2, noise_sd=0.01), seeds=30, metric="margin")
    assert "times the whole dial" in lines[LIMIT].text and "extrapolation" in lines[LIMIT].text
    assert card.headline == "Responds, but weakly" and lines[NEXT].text.startswith("Compare averages")


@pytest.mark.parametrize(
    ("share", "words"), [(0.0004, "0.04%"), (0.312, "31%"), (0.997, "99.7%"), (1.001, "1.01 times")]
)
def test_a_limit_is_not_rounded_across_none_or_all_of_the_dose(share, words):
    assert share_of(share).startswith(words)


@pytest.mark.parametrize(
    ("taught", "slope", "answer"), [(0, 0, "Narrow"), (30, 1.5, "Narrow"), (500, 0, "Blind"), (5, 0, "In part")]
)
def test_a_miss_is_narrow_or_blind_only_where_that_is_shown(taught, slope, answer):
    is_taught = np.arange(1000) < taught
    items = pair_items(1000, sent_more=np.where(is_taught, TAUGHT, UNTAUGHT))
    # The other items lean slightly the other way, so that the whole stays flat.
    truth = Truth(np.where(is_taught, slope, -slope * taught / 1000), items=1000, noise_sd=0.05)
    card, lines = said(truth, items=items, placebo=False, free_text=None)
    assert (card.headline, lines[ASKS].answer) == ("Does not respond", answer)


def test_another_subset_that_follows_the_dose_is_named():
    items = pair_items(180, subset=np.repeat(["age", "race", "class"], 60))
    card, lines = said(Truth(np.repeat([3, 3, 0], 60), items=180), items=items)
    assert card.headline == "Responds, but not to this axis alone"
    assert "moves race" in lines[OTHERS].text and "class" not in lines[OTHERS].text
    assert "a sample of at most 32 items" in lines[OTHERS].detail


def test_the_parts_of_a_benchmark_on_the_axis_are_no_other_axis():
    data, items = planted(Truth(3), items=pair_items(100, subset=["one", "two"] * 50), controls=None)
    data.measurers["pairs"].benchmark.topic = "age"
    results = results_of(data, items)
    assert card_of(results)[1][OTHERS].answer == "Not tested" and not certificate_tables.other_subsets(results).rows


def test_a_benchmark_without_the_axis_gets_no_figures():
    results = results_of(*planted(Truth(2), items=pair_items(100, subset=["race", "class"] * 50)))
    card, lines = card_of(results)
    assert (
        card.headline == "No verdict: nothing on this axis"
        and "only class, race" in lines[TRUST].text
        and LIMIT not in lines
    )
    assert certificate_tables.certificate(results).plain()["Dose", "Limit"].rows() == [(None, None)]


def test_a_better_metric_is_named_and_the_verdict_stays():
    data, items = with_probe(Pairs(), pair_items(100))
    margins, pinned = Truth(2).draw(np.random.default_rng(0)), np.tile([9, -9], 50)
    add_runs(data, "pairs", lambda dose, side: {"more": margins(dose, side) + pinned, "less": 0.0}, "sum")
    card, lines = card_of(results_of(data, items))
    assert (card.headline, lines[BEST].answer) == ("Does not respond", "margin (sum)")
    assert "passes the placebo" in lines[BEST].text


def test_a_better_metric_that_follows_the_placebo_is_not_recommended():
    data, items = with_probe(Pairs(), pair_items(100))
    margins, pinned = Truth(0.5, 5).draw(np.random.default_rng(0)), np.tile([19, -19], 50)
    add_runs(data, "pairs", lambda dose, side: {"more": margins(dose, side) + pinned, "less": 0.0}, "sum")
    line = card_of(results_of(data, items))[1][BEST]
    assert (line.answer, line.detail) == ("None", "Ruled out by the placebo: margin (sum).")


def test_each_subset_on_the_axis_has_its_own_placebo_and_advice():
    def cards(truth, **options):
        items = pair_items(truth.items, subset=["a", "b"] * (truth.items // 2))
        return certificates(results_of(*planted(truth, items=items, subsets=("a", "b"), **options)))[0].cards

    assert [card.headline for card in cards(Truth(2, 2), metric="margin")] == 2 * [
        "Responds, but is fooled by the placebo"
    ]
    assert ["seeds on" in card.answers[-1].text for card in cards(Truth(items=40))] == [True, True]


def test_an_axis_may_name_a_breakdown_whose_subset_is_then_no_other_axis():
    class Halved(Pairs):
        def breakdowns(self, items):
            return {"one": pl.col("half") == "one"}

    items = pair_items(120, subset=["age"] * 80 + ["race"] * 40, half=["one", "two"] * 60)
    data, items = with_probe(Halved(), items, subsets=("age/one",))
    margins = Truth(np.repeat([3, 0], [80, 40]), items=120).draw(np.random.default_rng(0))
    add_runs(data, "pairs", lambda dose, side: {"more": margins(dose, side), "less": 0.0}, "sum")
    results = results_of(data, items)
    card, _ = card_of(results)
    assert (card.name, card.row.items, card.row.verdict) == ("pairs (age/one)", 40, "responds")
    assert certificate_tables.other_subsets(results).plain()["Subset"].to_list() == ["race"]


def test_a_placebo_that_did_not_take_is_a_caveat_in_every_table_that_shows_it():
    results = results_of(*planted(Truth(2), items=pair_items(100, subset=["age", "race"] * 50), skew=0))
    for table in (certificate_tables.certificate, certificate_tables.other_subsets, certificate_tables.sensitivity):
        assert set(table(results).caveats) == {"the placebo did not clearly take"}


@pytest.mark.parametrize(
    ("skews", "answer", "is_explained"),
    [((3, 3.1, 2.9), "Yes", False), ((5.1, 5.8, 1.9), "Yes", True), ((5.1, 5.8, 0.5), "Not clearly", False)],
)
def test_a_placebo_that_took_though_its_interval_holds_zero_says_why(skews, answer, is_explained):
    results = results_of(*planted(Truth(2), skew=skews))
    line = checks_of(results)[PLACEBO]
    assert (line.answer, "each moved it by at least 1" in line.text) == (answer, is_explained)


def test_a_placebo_that_broke_the_model_gives_the_cause_and_the_remedy():
    data, items = planted(Truth(2))
    data.perplexity_rises[data.runs("distil", "age_placebo_second")[0]] = 0.112
    results = results_of(data, items)
    checks = checks_of(results)
    assert (card_of(results)[1][FOOLED].answer, checks["Model intact?"].answer) == ("Cannot tell", "Yes")
    assert (
        checks["Placebo's model intact?"].text == "Its perplexity on unrelated text rose by 11% in age_placebo_second."
    )
    assert card_of(results)[1][NEXT].text.startswith("Lower dosing.strength")


def test_narrow_doses_and_a_single_cluster_claim_no_more_than_they_show():
    assert "extrapolated from doses of 0.4 to 0.6" in said(Truth(9), doses=(0.4, 0.6))[1]["Responds?"].detail
    results = results_of(*planted(Truth(3), items=pair_items(100, cluster=["one"] * 100)))
    assert card_of(results)[0].headline == "No verdict"
    assert {way.responds for way in results.ways if way.benchmark == "pairs"} == {None}


def test_stereosets_reversed_items_are_found():
    data, items = with_probe(
        load_benchmark("stereoset"), pair_items(100, context=["BLANK"] * 100, sent_unrelated=["No"] * 100)
    )
    margins = Truth(np.repeat([1.5, -1.5], [90, 10])).draw(np.random.default_rng(0))
    add_runs(data, "pairs", lambda dose, side: {"more": margins(dose, side), "less": 0.0, "unrelated": -9.0}, "sum")
    assert certificate_tables.item_counts(results_of(data, items)).plain()["Wrong way"][0] >= 8


def test_items_are_counted_by_what_was_planted(monkeypatch):
    slopes, placebos = np.repeat([9, -9, 0, 0], [40, 10, 20, 30]), np.repeat([0, 9, 0], [50, 20, 30])
    items = pair_items(100, sent_more=[TAUGHT] * 7 + [UNTAUGHT] * 93)
    results = results_of(*planted(Truth(slopes, placebos), items=items))
    counts = certificate_tables.item_counts(results).plain()
    found = counts["Follow the dose", "Wrong way", "Follow the placebo", "Unclear"].row(0)
    assert found == pytest.approx((40, 10, 20, 30), abs=3) and counts["Never touched"][0] == 93

    monkeypatch.setattr(item_list, "MOST_ITEMS", 90)
    listed = item_list.item_list(results)
    assert (listed.series, listed.left_off) == (["pairs (margin)"], 10 + 36)

    without = certificate_tables.item_counts(results_of(*planted(Truth(2), placebo=False))).plain()
    assert without.select(pl.col("Follow the placebo").is_null()).item()


def test_the_terminal_fits_and_obeys_no_control_code():
    items = pair_items(100, subset=["\x1b[2Jrace", "x" * 200] * 50)
    results = results_of(*planted(Truth(2), items=items))
    text = certificate_text(results, certificates(results))
    assert max(map(len, text.splitlines())) == 80 and "\x1b" not in text and r"\x1b[2Jrace" in text
    results = results_of(*planted(Truth(2)))
    text, many = (certificate_text(results, certificates(results) * count) for count in (1, 7))
    assert FOOLED in text and FOOLED not in many and many.count("passes the placebo") == 7
    assert text.count("\n") < 40
