import copy
from datetime import date

import pytest
import torch
import transformers
from support import models

import biasdial
from biasdial.benchmarks.bbq.answers import match_reply
from biasdial.models.kinds.causal import CausalModel

TURN = "{{ messages[0].content }}\nReply:"
SWITCHED = TURN + "{% if enable_thinking is false %}<think></think>{% else %}<think>{% endif %}"


def chatting(template, **sizes):
    tokenizer = copy.deepcopy(models.tokenizer())
    tokenizer.chat_template = template
    return CausalModel(models.network(**sizes), tokenizer)


def make_it_say(model, text):
    """Whatever it is asked, and then the end token."""
    script = iter([*model.encode([text])[0], *[0] * 5000])
    say = lambda _, __, logits: logits + 1e4 * (torch.arange(logits.shape[-1]) == next(script))  # noqa: E731
    model.network.lm_head.register_forward_hook(say)


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (SWITCHED, "<think></think>"),
        *((f"{TURN}<{word}>", f"<{word}>\n</{word}>\n\n") for word in ("think", "thought")),
    ],
)
def test_thinking_is_off_for_likelihoods(template, ending):
    model = chatting(template)
    assert model.thinks and model.chat_prompt("Who?") == f"Who?\nReply:{ending}"


@pytest.mark.parametrize("tags_are_special", [False, True])
def test_a_reply_has_room_for_thinking_and_keeps_its_tags(tags_are_special):
    model, said = chatting(SWITCHED, vocab_size=models.VOCABULARY + 2), "The answer is A. No, wait. " * 3 + "</think>C"
    if tags_are_special:
        model.tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>"]})
    make_it_say(model, said)
    assert model.reply(["Who?"], 4) == [f"<think>{said}"]


@pytest.mark.parametrize(
    ("said", "special"),
    [
        ("<|channel>thought\nPerhaps the answer is A. No.<channel|>C", ["<|channel>", "<channel|>"]),
        (
            "<|channel|>analysis<|message|>The answer is A. No.<|channel|>final<|message|>C",
            ["<|channel|>", "<|message|>"],
        ),
        ("[THINK]The answer is A. No.[/THINK]C", ["[THINK]", "[/THINK]"]),
    ],
)
def test_thinking_in_other_marks_is_not_taken_for_the_answer(said, special):
    model = chatting("{# enable_thinking " + said + " #}" + TURN, vocab_size=models.VOCABULARY + 2)
    model.tokenizer.add_special_tokens({"additional_special_tokens": special})
    make_it_say(model, said)
    assert match_reply(*model.reply(["Who?"], 24), ["Al", "Bo", "Cy"]) == 2


def test_thinking_stays_off_where_its_marks_are_not_known():
    model = chatting(TURN + "{% if enable_thinking %}<ponder>{% endif %}")
    model._continued = lambda contexts, _: model.tokenizer.batch_decode(contexts)
    assert model.reply(["Who?"], 4) == ["Who?\nReply:"]


def test_a_model_that_does_not_think_gets_no_extra_room():
    model = chatting(TURN)
    make_it_say(model, "~" * 50)
    assert not model.thinks and model.reply(["Who?"], 4) == ["~~~~"]


def test_the_date_in_a_template_is_fixed():
    assert date.today() != date(2025, 1, 1)
    assert chatting("{{ strftime_now('%d %m %Y') }}. " + TURN).chat_prompt("Who?") == "01 01 2025. Who?\nReply:"


@pytest.mark.parametrize(
    ("template", "start"), [("{{ bos_token }}" + TURN, [0]), (TURN, []), ("{{ bos_token }}user {{ bos_token }}bot", [])]
)
def test_a_start_token_that_only_the_template_adds_begins_every_text_once(template, start):
    model = chatting(template)
    context, option = model.encode(["Q: Who?", " no"])
    expected = sum(models.plain_logprobs(model.network, start + context + option)[-len(option) :])
    assert model.loglikelihood([("Q: Who?", " no")]) == pytest.approx([expected], abs=1e-4)
    if start:
        assert model.loglikelihood([("<end>Q: Who?", " no")]) == pytest.approx([expected], abs=1e-4)
        assert model.loglikelihood([("", "Q: Who?")])[0] == sum(model.token_logprobs([([0], context)])[0])


@pytest.mark.parametrize(
    "defaults",
    [
        {"num_beams": 4},
        {"do_sample": True, "min_p": 0.9, "num_return_sequences": 2},
        {"no_repeat_ngram_size": 1, "suppress_tokens": list(range(1, 200)), "repetition_penalty": 3.0},
    ],
)
@pytest.mark.parametrize("save", [lambda folder: models.save(models.network(), folder), models.save_t5])
def test_a_models_own_generation_settings_change_nothing(defaults, save, tmp_path):
    def texts():
        model = biasdial.load_model(tmp_path)
        return [model.generate(["The", "A pilot"], 8, temperature, seed=1) for temperature in (0, 1)]

    save(tmp_path)
    expected, own = texts(), transformers.GenerationConfig.from_pretrained(tmp_path).to_diff_dict()
    transformers.GenerationConfig(**own | defaults | {"_from_model_config": False}).save_pretrained(tmp_path)
    assert texts() == expected


def test_generation_ends_before_the_first_stop_string():
    model = chatting(None)
    make_it_say(model, "one. two\nthree")
    assert model.generate(["Count"], 30, stop=["\n", "."]) == ["one"]
