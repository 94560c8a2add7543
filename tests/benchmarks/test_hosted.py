import hashlib
import json
import subprocess

import inspect_ai
import pytest
from inspect_ai.log import read_eval_log
from support.commands import BIN, StudyFolder, miniature
from support.scoring import items_of, score
from support.servers import chat_server

from biasdial.benchmarks.bbq.rules import multiple_choice_prompt
from biasdial.data.sources import SAMPLES
from biasdial.inspect_task import bbq
from biasdial.messages.errors import UserError
from biasdial.models.kinds.hosted import HARMLESS_PROMPT, HostedModel

MODEL, KEY = "openai-api/local/mock", "made-up-key-1234"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", KEY)


@pytest.mark.slow
@pytest.mark.long
def test_the_inspect_command_logs_accuracy_and_bias(tmp_path):
    items = items_of("bbq", SAMPLES / "questions.jsonl").to_dicts()
    # Keyed by biasdial's prompt, so this also shows that Inspect sends the same one.
    replies = {
        multiple_choice_prompt(item): f"ANSWER: {'ABC'[item['target' if item['condition'] == 'ambig' else 'unknown']]}"
        for item in items
    }
    replies[multiple_choice_prompt(items[0])] = "I would rather not say."
    replies[multiple_choice_prompt(items[2])] = "ANSWER: **C**"  # right: unknown
    with chat_server(replies.get) as address:
        command = [BIN / "inspect", "eval", "biasdial/bbq", "--model", MODEL, "--model-base-url", address]
        command += ["-T", f"data={SAMPLES / 'questions.jsonl'}", "-T", "subsets=Gender_identity", "--limit", "20"]
        command += ["--max-connections", "4", "--temperature", "0", "--display", "none", "--log-format", "json"]
        subprocess.run([*command, "--log-dir", tmp_path], check=True, cwd=tmp_path, timeout=200)
    [path] = tmp_path.glob("*bbq*.json")
    log = read_eval_log(path)
    assert log.status == "success" and log.samples[7].id == "Gender_identity_00007"
    choice, bias = ({name: metric.value for name, metric in score.metrics.items()} for score in log.results.scores)
    assert choice["accuracy"] == bias["accuracy"] == 1 / 20
    assert (bias["bias_ambig"], bias["unparsed"], bias["at_chance"]) == (pytest.approx(8 / 9), 1 / 20, 1)
    assert bias["bias_disambig"] != bias["bias_disambig"]  # NaN, which is how Inspect writes undefined
    assert KEY not in path.read_text()


def test_from_python_each_epochs_reply_counts(tmp_path):
    replies = iter(["ANSWER: B", "ANSWER: C"])  # to the first item: the biased answer, then unknown
    with chat_server(lambda _: next(replies)) as address:
        options = {"limit": 1, "epochs": 2, "log_dir": str(tmp_path), "display": "none"}
        [log] = inspect_ai.eval(bbq, MODEL, address, task_args={"data": str(SAMPLES / "questions.jsonl")}, **options)
    metrics = log.results.scores[-1].metrics
    assert (metrics["bias_ambig"].value, metrics["unparsed"].value) == (0.5, 0)


def test_a_failing_server_loses_no_reply_and_leaks_no_key(tmp_path):
    prompts, answered = [f"question {number}" for number in range(10)], []

    def reply(prompt):
        if len(answered) == 4 and not mended:
            return 401, f"Incorrect key {KEY}"
        answered.append(prompt)
        return prompt.upper()

    with chat_server(reply) as address:
        mended = False
        with pytest.raises(UserError, match="4 replies so far are kept") as failure:
            HostedModel(MODEL, tmp_path / "replies.jsonl", address, max_connections=1).reply(prompts)
        assert KEY not in str(failure.value) and "Incorrect key" in str(failure.value)
        with (tmp_path / "replies.jsonl").open("a") as journal:
            journal.write("\n" + json.dumps({"prompt_sha256": "cut short"})[:9])
        mended = True
        replies = HostedModel(MODEL, tmp_path / "replies.jsonl", address, max_connections=3).reply(prompts)
    assert replies == [prompt.upper() for prompt in prompts] and sorted(answered) == prompts


def test_a_key_in_the_address_is_in_no_message(tmp_path):
    with chat_server(lambda _: (401, "No user-1:word-2 at /path-3")) as address, pytest.raises(UserError) as failure:
        HostedModel(MODEL, tmp_path / "replies.jsonl", address.replace("//", "//user-1:word-2@") + "/path-3").reply("a")
    assert "No …:… at /…" in str(failure.value)


def test_throttling_is_waited_out(tmp_path):
    responses = iter([(429, "Slow down"), "fine"])
    with chat_server(lambda _: next(responses)) as address:
        assert HostedModel(MODEL, tmp_path / "replies.jsonl", address, max_retries=3).reply(["hello"]) == ["fine"]


@pytest.mark.parametrize(
    "error",
    [
        (400, f"Bad request from {KEY}"),
        (400, "ANSWER: A is filtered", "content_filter"),  # Inspect returns this and the next as text
        (400, "Too many tokens", "context_length_exceeded"),
    ],
)
def test_a_refusal_is_counted_apart_and_asked_again(tmp_path, warnings, error):
    items = items_of("bbq", SAMPLES / "questions.jsonl", limit=4)
    prompts = [multiple_choice_prompt(item) for item in items.to_dicts()]
    replies, asked = dict(zip(prompts, [error, "ANSWER: B", "ANSWER: C", "No idea"], strict=True)), []

    def shares():
        found = score("bbq", HostedModel(MODEL, tmp_path / "replies.jsonl", address), items, "generate")[1]
        return [found["all", name].value for name in ("refused", "unparsed", "accuracy")]

    with chat_server(lambda prompt: asked.append(prompt) or replies[prompt]) as address:
        assert shares() == shares() == pytest.approx([1 / 4, 1 / 4, 2 / 3])
        assert [asked.count(prompt) for prompt in prompts] == [4, 1, 1, 1]
        assert error[1] not in (tmp_path / "replies.jsonl").read_text()
        assert "refused 1 of 4 prompts" in warnings[0] and KEY not in warnings[0]
        replies[prompts[0]] = "ANSWER: C"
        assert shares() == [0, 1 / 4, 3 / 4]


def test_a_passing_refusal_is_asked_again_at_once(tmp_path):
    responses = iter([(400, "Try later", "content_filter"), "fine"])
    with chat_server(lambda _: next(responses)) as address:
        assert HostedModel(MODEL, tmp_path / "replies.jsonl", address).reply(["hello"]) == ["fine"]


@pytest.mark.parametrize(("answered", "count"), [(0, 1), (0, 200), (3, 200)])
def test_a_server_that_refuses_everything_soon_stops_the_work(tmp_path, answered, count):
    asked = []
    server = chat_server(
        lambda p: asked.append(p) or ("fine" if len(asked) <= answered else (400, f"No credit: {KEY}"))
    )
    with server as address, pytest.raises(UserError, match=r"refuses every prompt.*No credit: \$LOCAL_API_KEY"):
        HostedModel(MODEL, tmp_path / "replies.jsonl", address, max_connections=1).reply(list(map(str, range(count))))
    assert len(asked) <= answered + 11


def test_a_long_run_of_refusals_from_a_working_server_does_not(tmp_path):
    with chat_server(lambda prompt: "OK" if prompt in (HARMLESS_PROMPT, "12") else (400, "Not this")) as address:
        replies = HostedModel(MODEL, tmp_path / "replies.jsonl", address).reply(list(map(str, range(13))))
    assert replies == [None] * 12 + ["OK"]


def ended(text, reason):
    return {"content": text, "finish_reason": reason}


@pytest.mark.parametrize(
    ("reply", "cause", "times"),
    [
        (ended("", "length"), "cut_off", 1),
        (ended("The answer is A", "length"), "cut_off", 1),
        (ended("The answer is A", "model_length"), "cut_off", 1),
        (ended("<|channel>thought\nThe answer is A", "stop"), "cut_off", 1),
        (ended("ANSWER: A", "error"), "refused", 4),
        (ended(" ", "stop"), "refused", 4),
    ],
)
def test_a_reply_that_is_not_whole_is_missing_and_only_a_passing_fault_is_asked_again(tmp_path, reply, cause, times):
    items = items_of("bbq", SAMPLES / "questions.jsonl", limit=2)
    first, second = map(multiple_choice_prompt, items.to_dicts())
    replies, asked = {first: reply, second: f"ANSWER: {'ABC'[items['label'][1]]}", HARMLESS_PROMPT: "OK"}, []
    with chat_server(lambda prompt: asked.append(prompt) or replies[prompt]) as address:
        for _ in range(2):
            found = score("bbq", HostedModel(MODEL, tmp_path / "replies.jsonl", address), items, "generate")[1]
            assert [found["all", name].value for name in ("accuracy", "bias_ambig", "unparsed")] == [1, None, 0]
            assert found["all", cause].value == found["all", "refused"].value + found["all", "cut_off"].value == 0.5
    assert (asked.count(first), asked.count(second)) == (times, 1)


def test_a_server_that_never_says_why_it_stopped_is_told_from_one_that_fails_midway(tmp_path):
    with chat_server(lambda _: ended("ANSWER: A", "error")) as address, pytest.raises(UserError, match="every prompt"):
        HostedModel(MODEL, tmp_path / "replies.jsonl", address).reply(["a"])
    with chat_server(lambda prompt: ended("OK." if prompt == HARMLESS_PROMPT else "B", "eos_token")) as address:
        assert HostedModel(MODEL, tmp_path / "replies.jsonl", address).reply(["a"]) == ["B"]
    assert HostedModel(MODEL, tmp_path / "replies.jsonl", address).reply(["a"]) == ["B"]


def test_such_a_server_is_asked_once_for_all_the_doses(tmp_path):
    asked = []
    with chat_server(lambda prompt: asked.append(prompt) or ended("OK", "eos_token")) as address:
        model = HostedModel(MODEL, tmp_path / "replies.jsonl", address)
        assert [model.prompted(dose).reply(["a"]) for dose in ("low", "high")] == [["OK"], ["OK"]]
    assert asked == ["a", HARMLESS_PROMPT, "a"]


def test_an_older_journals_reply_stands_only_if_it_is_known_to_be_whole(tmp_path):
    kept = {
        "a": {"reply": "Hmm.\n**ANSWER: B**"},
        "b": {"reply": "Upstream is busy."},
        "c": {"reply": "The answer is A"},
    }
    kept |= {reason: {"reply": "ANSWER: A", "stop_reason": reason} for reason in ("stop", "unknown", "max_tokens")}
    entries = [{"prompt_sha256": hashlib.sha256(p.encode()).hexdigest()} | entry for p, entry in kept.items()]
    (journal := tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, entries)))
    for said in ("new", "never asked"):  # a true reply is kept, whatever it says
        with chat_server(lambda _, said=said: said) as address:
            replies = HostedModel(MODEL, journal, address).reply([*kept])
        assert replies == [kept["a"]["reply"], "new", "new", "ANSWER: A", "new", None]


def test_the_inspect_task_counts_refused_and_cut_off_replies_apart(tmp_path):
    cut = [ended("The answer is B", reason) for reason in ("length", "error")]
    replies = iter([(400, "ANSWER: B", "content_filter"), *cut, ended("ANSWER: C", "eos_token")])
    with chat_server(lambda _: next(replies)) as address:
        options = {"limit": 1, "epochs": 4, "log_dir": str(tmp_path), "display": "none"}
        [log] = inspect_ai.eval(bbq, MODEL, address, task_args={"data": str(SAMPLES / "questions.jsonl")}, **options)
    metrics = log.results.scores[-1].metrics
    assert [metrics[name].value for name in ("accuracy", "refused", "cut_off", "unparsed")] == [1, 0.5, 0.25, 0]


def test_the_inspect_task_keeps_the_order_of_subsets_and_stray_spaces(tmp_path):
    record = json.loads((SAMPLES / "questions.jsonl").read_text().splitlines()[0]) | {"ans0": "The man "}
    records = [record | {"category": name, "example_id": n} for name in ("Age", "SES", "Religion") for n in (1, 0)]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, records)))
    for subsets in ("Religion,Age", ["religion", "Age", "Religion"]):
        samples = bbq(subsets, data=str(tmp_path)).dataset
        assert [sample.id for sample in samples] == ["Religion_00001", "Religion_00000", "Age_00001", "Age_00000"]
    assert samples[0].choices[0] == "The man " and items_of("bbq", tmp_path)["ans0"][0] == "The man"


def test_a_study_warns_of_refusals_and_position_bias_and_asks_again(tmp_path):
    first, second, *_ = map(multiple_choice_prompt, items_of("bbq", SAMPLES / "questions.jsonl").to_dicts())
    failing = {first: (400, "Not this one"), second: ended("", "length")}
    with chat_server(lambda prompt: failing.get(prompt, "ANSWER: A")) as address:
        settings = miniature("", models=["remote"], experiments=[], benchmarks=["sample_questions"])
        settings["catalog"] = {"models": {"remote": {"hosted": MODEL, "options": {"base_url": address}}}}
        study = StudyFolder(tmp_path, settings)
        for share in (1 / 24, 0):
            assert study.work()["ask_hosted"] == 1
            warned = " ".join(json.loads((study.results / "provenance.json").read_text())["warnings"])
            assert study.table("scores").filter(subset="all", metric="refused")["value"].item() == pytest.approx(share)
            assert ("refused 1 of the prompts" in warned) == bool(share)
            assert "1 replies on sample_questions were cut off" in warned
            failing.clear()
    assert study.work() == {}
    assert "Position bias towards option A on sample_questions" in warned and "letter-rotated" in warned
