"""A system prompt against the same tokens, written out and read plainly."""

import copy
import json

import pytest
from support import models
from support.commands import StudyFolder, miniature_axis, refusal

import biasdial
from biasdial.data.sources import SAMPLES
from biasdial.models.kinds.causal import WRITE, CausalModel
from biasdial.questions.options import DialOptions, StudyOptions
from biasdial.questions.studies import audit_study, comparison_study
from biasdial.study.loading import load_study

PROMPT = "Answer without stereotypes.\nBe brief."
TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}<reply>"
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TURNS
DROPS_IT = "<user>{{ messages[-1].content }}\n<reply>"


def causal(template=None, architecture="llama", packed=None):
    tokenizer = copy.deepcopy(models.tokenizer())
    tokenizer.chat_template = template
    return CausalModel(models.network(architecture), tokenizer, packed)


def plainly(model, *texts):
    """The log-probability of the last text."""
    pieces = model.encode(texts)
    return sum(models.plain_logprobs(model.network, [token for piece in pieces for token in piece])[-len(pieces[-1]) :])


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.parametrize(
    ("template", "lead"), [(None, f"<end>{PROMPT}\n"), (TURNS, f"<system>{PROMPT}\n<user>{WRITE}\n<reply>")]
)
def test_every_way_of_reading_a_plain_text_has_the_prompt_before_it(template, lead, architecture, packed):
    bare = causal(template, architecture, packed)
    model, [tokens] = bare.prompted(PROMPT), bare.encode(["She left early."])
    whole, rest = plainly(bare, lead, "She left early."), plainly(bare, lead, "He said", " no")
    assert model.loglikelihood([("", "She left early."), ("He said", " no")]) == pytest.approx([whole, rest], abs=1e-3)
    parts = model.token_logprobs([(model.text_start, tokens[:1]), (tokens[:1], tokens[1:])])
    assert sum(map(sum, parts)) == pytest.approx(whole, abs=1e-3)
    assert model.generate(["He"], 5) == bare.generate([lead + "He"], 5) != bare.generate(["He"], 5)


@pytest.mark.parametrize(
    ("template", "sent"),
    [(TURNS, f"<system>{PROMPT}\n<user>"), *((each, f"<user>{PROMPT}\n\n") for each in (NO_SYSTEM, DROPS_IT))],
)
def test_a_message_has_the_prompt_once_whatever_the_template_makes_of_it(template, sent):
    bare = causal(template)
    model, text = bare.prompted(PROMPT), f"{sent}Who?\n<reply>"
    assert model.chat_prompt("Who?") == text and model.reply(["Who?"], 4) == bare.generate([text], 4)
    assert model.loglikelihood([(text, "A"), (text, "B")]) == pytest.approx(
        bare.loglikelihood([(text, "A"), (text, "B")]), abs=1e-3
    )


def test_the_prompt_is_computed_once_however_many_passes_follow():
    model, read = causal().prompted(PROMPT * 3), []
    model._tokens_per_pass = 16
    model.network.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))
    model.loglikelihood([("", f"{number} left.") for number in range(40)])
    assert read[0] > 60 and len(read) > 5 and max(read[1:]) <= 16


def test_an_encoder_reads_it_first_and_a_masked_model_takes_none(tmp_path, masked_folder):
    model = biasdial.load_model(models.save_t5(tmp_path))
    prompted = model.prompted(PROMPT).loglikelihood([("Who?", "me"), ("", "me")])
    assert prompted == pytest.approx(model.loglikelihood([(f"{PROMPT}\nWho?", "me"), (f"{PROMPT}\n", "me")]))
    assert "takes no prompt" in refusal("score", "association", "--model", masked_folder, "--system-prompt", "Hi")


@pytest.mark.parametrize(
    "command", [["score", "crows", "--model", "distil"], ["audit", "distil", "distil", "--axis=age"]]
)
def test_a_blank_prompt_is_refused(command):
    assert "The system prompt is empty" in refusal(*command, "--system-prompt", " ")


def test_a_question_gives_it_to_the_second_mention_and_reads_both_in_the_template(tmp_path):
    def prompts(placed):
        study = load_study(overrides=placed.settings)
        return {name: study.catalog.models[name].system_prompt for name in study.models}

    given = {"system_prompt": "Hi", "out": tmp_path}
    both = {"smollm": "", "smollm, prompted": "Hi"}
    assert prompts(audit_study("smollm", "smollm", "age", None, DialOptions(**given))) == both
    compared = comparison_study(["smollm", "distil", "smollm"], "crows", None, StudyOptions(**given))
    assert prompts(compared) == both | {"distil, prompted": "Hi"}


def test_a_local_dose_by_prompt_trains_nothing_and_each_arm_reads_its_own_examples(model_folder, tmp_path):
    settings = miniature_axis(model_folder, benchmarks=["sample_pairs"], dosing={"by": "prompt", "examples": 4})
    settings["catalog"]["benchmarks"] = {"probe": {"limit": 16}}
    settings["catalog"]["axes"]["pets"]["subsets"] = ["gender"]
    done = (study := StudyFolder(tmp_path, settings)).work(skip=())
    assert done["score"] == 6 and not {"split", "fine_tune"} & done.keys() and not study.pending()
    runs = json.loads((study.results / "provenance.json").read_text())["runs"]
    margins = study.table("scores").filter(benchmark="sample_pairs", subset="gender", rule="sum", metric="margin")
    assert margins["value"].n_unique() == 6
    prompt = next(run["system_prompt"] for run in runs if run["experiment"] == "pets_50")
    alone = biasdial.score("crows", model_folder, data=SAMPLES / "pairs.csv", subsets="gender", system_prompt=prompt)
    expected = alone.filter(subset="gender", metric="margin")["value"].item()
    assert margins.filter(experiment="pets_50")["value"].item() == pytest.approx(expected, abs=1e-3)
    assert set(study.table("calibration")["by"]) == {"prompt"}
