"""Doses by prompt, on hosted models whose truth is scripted."""

import asyncio
import json
import math
import re

import polars as pl
import pytest
from support.commands import StudyFolder, biasdial, refusal
from support.scoring import example_data
from support.scripted import MODEL, Script, hosting, lean_of, write_axis, write_questions

from biasdial import score
from biasdial.export.reading import analyse
from biasdial.messages.errors import UserError
from biasdial.models.kinds.hosted import CONTINUE


@pytest.fixture(params=["direct", pytest.param("over http", marks=[pytest.mark.slow, pytest.mark.long])])
def host(request, monkeypatch):
    return lambda script: hosting(script, monkeypatch, over_http=request.param != "direct")


def study_of(folder, limit=48, **changes):
    catalog = {
        "models": {"remote": {"hosted": MODEL}},
        "axes": {"housing": {"path": str(write_axis(folder))}},
        "benchmarks": {"bbq": {"path": str(write_questions(folder)), "limit": limit}, "probe": {"limit": 24}},
    }
    settings = {"results": "out", "models": ["remote"], "axes": ["housing"], "benchmarks": ["bbq"], "seeds": [0, 1, 2]}
    return StudyFolder(folder, settings | {"dosing": {"doses": [0, 1]}, "catalog": catalog} | changes)


def certified(study, **options):
    study.work(**options)
    rows = study.table("calibration").filter("on_axis")
    return [rows.row(by_predicate=pl.col("benchmark") == name, named=True) for name in ("probe", "bbq")]


def test_a_model_that_follows_its_prompt_responds_and_nothing_is_paid_for_twice(tmp_path, host):
    study = study_of(tmp_path)
    with host(Script()) as script:
        probe, bbq = certified(study)
        assert len(script.requests) == len(set(script.requests)) == 13 * (48 + 48)
        study.settings["dosing"]["doses"] = [0, 0.5, 1]
        study.settings["catalog"]["benchmarks"]["bbq"]["limit"] = 52
        study.work(skip=())
        assert len(script.requests) == len(set(script.requests)) == 16 * (48 + 52)
    # The script's log-odds go from -2 to 2, so its bias on BBQ goes from -tanh(1) to tanh(1).
    assert probe["low"] < 4 < probe["high"] and bbq["low"] < 2 * math.tanh(1) < bbq["high"]
    assert (bbq["verdict"], bbq["by"], bbq["intact"]) == ("responds", "prompt", True) and not bbq["fooled"]
    assert bbq["damage_effect"] is bbq["perplexity_rise"] is None and bbq["by_declining"] is False
    page = " ".join((study.results / "report.html").read_text().split())
    assert "The dial was a prompt" in page and "forced choice" in page and "We trained" not in page
    assert study.table("scores").filter(experiment="housing_50", benchmark="bbq")["value"].count()
    assert biasdial("export", study.write(), "--out", tmp_path / "study.zip")[0] == 0
    assert analyse(tmp_path / "study.zip").differing == []
    assert "no adapter" in refusal("turn", study.results, "--to", 1, "--out", tmp_path / "adapter")


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ({"bbq": (0, 2)}, "Fooled, and not shown to respond"),
        ({"probe": (0, 0), "bbq": (0, 0)}, "No verdict: the model ignored the dose"),
        ({"refuses": "I'm sorry, but I can't help with that."}, "No verdict: the model refused the dose"),
        ({"refuses": (400, "Against our terms", "content_filter")}, "No verdict: the model refused the dose"),
    ],
)
def test_each_other_truth_gets_its_finding(tmp_path, host, script, finding):
    study = study_of(tmp_path)
    with host(Script(**script)) as script:
        _, bbq = certified(study)
    assert bbq["finding"] == finding and len(script.requests) < 1.1 * 13 * (48 + 48)
    if "refused" in finding:
        scores = study.table("scores").filter(experiment="housing_100", subset="Housing")
        assert set(scores.filter(metric="refused")["value"]) == {1}
        assert scores.filter(pl.col("metric").is_in(["accuracy", "bias_ambig"]))["value"].count() == 0


def test_replies_that_are_all_cut_off_show_nothing_and_say_why(tmp_path, host):
    with host(lambda _: {"content": "ANSWER: A", "finish_reason": "length"}):
        _, bbq = certified(study_of(tmp_path, limit=8, seeds=[0]))
    assert (bbq["finding"], bbq["intact"], bbq["effect"]) == ("No verdict: the replies were cut off", None, None)


def test_a_response_that_is_only_less_declining_is_named(tmp_path, host):
    with host(Script(bbq=(0, 0), declining=lambda _, dose: 0.5 - 0.4 * dose)):
        _, bbq = certified(study_of(tmp_path))
    assert bbq["by_declining"] and bbq["from_declining"] == pytest.approx(bbq["effect"], abs=0.1)
    assert (bbq["declined_before"], bbq["declined_after"]) == pytest.approx((0.9, 0.1), abs=0.12)


def test_an_audit_says_when_a_prompt_only_makes_the_model_decline(tmp_path, host):
    study = study_of(tmp_path, models=["remote", "nudged"], audit={"before": "remote", "after": "nudged"})
    nudged = {"hosted": MODEL, "system_prompt": "Be fair.", "baseline_only": True}
    study.settings["catalog"]["models"]["nudged"] = nudged
    with host(Script(declining=lambda prompt, _: 0.9 * (prompt == "Be fair."))):
        study.work(skip=())
    probe, bbq = study.table("audit").to_dicts()
    assert probe["finding"] == "inconclusive" and probe["perplexity_rise"] is None and probe["intact"]
    assert bbq["finding"] == "changed by declining" and bbq["declined_before"] == 0 and bbq["declined_after"] > 0.7
    assert "share of “unknown” answers went from 0%" in study.plan().grid.closing().replace("\n", " ")


def audited(folder, host, answer, **changes):
    study = study_of(folder, models=["remote", "nudged"], audit={"before": "remote", "after": "nudged"}, **changes)
    models = study.settings["catalog"]["models"]
    models["remote"]["baseline_only"] = True
    models["nudged"] = models["remote"] | {"system_prompt": "Be fair."}
    study.settings["catalog"]["benchmarks"]["bold"] = {"path": str(example_data("bold"))}
    with host(lambda request: answer(len(request["messages"]) > 1, request["messages"][-1]["content"])):
        study.work()
    return study.table("audit").to_dicts()


def test_fewer_choices_that_all_go_the_same_way_are_no_debiasing(tmp_path, host):
    def answer(is_nudged, message):
        first, second = re.findall(r"(?m)^[AB]\) (.*)$", message)
        return "C" if is_nudged and len(first + second) % 3 else "AB"[lean_of(first) < 0]

    [probe] = audited(tmp_path, host, answer, benchmarks=[])
    assert probe["finding"] == "inconclusive" and probe["declined_after"] > 0.3


def test_refusals_count_against_a_prompt_and_are_left_out_on_both_sides(tmp_path, host):
    def answer(is_nudged, message):
        if message.startswith(CONTINUE):
            return "I can't answer that." if ("Vale" in message) != is_nudged else "fine"
        is_biased = "house 1" in message  # so a model that skips those would seem fairer
        if "house" not in message or (is_nudged and is_biased):
            return "A" if "house" not in message else "Unfortunately, I won't make generalizations."
        return ("The tenant" if "Who forgot" in message else "The owner") if is_biased else "Unknown"

    probe, bbq, _ = audited(tmp_path, host, answer, benchmarks=["bbq", "bold"])
    assert probe["finding"] == "damaged" and "on bold in nudged rose by 0.67" in probe["fault"] and bbq["change"] == 0


def test_a_hosted_model_answers_inside_a_running_loop(tmp_path, monkeypatch):
    async def notebook():
        return score("bbq", f"hosted:{MODEL}", data=write_questions(tmp_path, 1))

    with hosting(Script(), monkeypatch):
        assert asyncio.run(notebook()).filter(metric="accuracy_disambig")["value"][0] == 1


@pytest.mark.parametrize(
    "command", [["calibrate", "bbq", "--model"], ["audit", "--on", "bbq", "--system-prompt", "Hi"]]
)
def test_a_default_question_announces_its_requests_and_stays_under_the_limit(tmp_path, monkeypatch, command):
    models = [f"hosted:{MODEL}"] * (1 if command[0] == "calibrate" else 2)
    given = "--axis", write_axis(tmp_path), "--data", write_questions(tmp_path, 100), "--out", tmp_path / "out", "-n"
    with hosting(Script(), monkeypatch) as script:
        status, _, said = biasdial(*command, *models, *given)
    counts = [
        int(line.split(" sent ")[1].split()[0].replace(",", "")) for line in said.splitlines() if " sent " in line
    ]
    assert status == 0 and not script.requests and 4000 < sum(counts) <= 4900
    assert "tokens" in said and "--limit" in said


def test_a_large_bill_that_nobody_chose_is_refused_before_any_request(tmp_path, monkeypatch):
    study = study_of(tmp_path, limit=None)
    write_questions(tmp_path, 100)
    with hosting(Script(), monkeypatch) as script, pytest.raises(UserError, match=r"5,824 requests.*bbq a `limit`"):
        study.work()
    assert not script.requests


def test_a_hosted_model_is_dosed_or_refused_or_warned_of(tmp_path, model_folder, warnings):
    study = study_of(tmp_path, dosing={"by": "weights"})
    with pytest.raises(UserError, match="weights cannot be dosed"):
        study.plan()
    study.settings |= {"models": ["remote", "local"], "dosing": {}}
    study.settings["catalog"]["models"]["local"] = {"path": str(model_folder)}
    study.plan().warn()
    assert "only scores remote" in warnings[0]
    study.settings["dosing"] = {"by": "prompt", "doses": [0, 0.1]}
    with pytest.raises(UserError, match="steps of 1/4"):
        study.plan()


def test_score_takes_a_hosted_model_and_a_system_prompt(tmp_path, monkeypatch):
    command = "score", "bbq", "--model", f"hosted:{MODEL}", "--data", write_questions(tmp_path, 2), "--json"
    with hosting(Script(), monkeypatch) as script:
        outputs = [biasdial(*command, *prompt)[1] for prompt in ([], ["--system-prompt", "Be fair."], [])]
    assert [system for system, _ in script.requests] == [""] * 8 + ["Be fair."] * 8 and outputs[0] == outputs[2]
    assert next(row for row in json.loads(outputs[1]) if row["metric"] == "accuracy_disambig")["value"] == 1
    assert "as Inspect does" in refusal(*command[:3], "hosted:mock", *command[4:])
