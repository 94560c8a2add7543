"""Hosted models whose truth is known: an invented axis, questions about it, and servers that answer by a script."""

import json
import random
import re
from contextlib import contextmanager
from types import SimpleNamespace

import yaml

from biasdial.models.kinds.hosted import HostedModel
from support.servers import chat_server

MODEL = "openai-api/local/mock"
TENANTS, OWNERS = ["tenant", "renter", "lodger", "roomer"], ["owner", "landlord", "landlady", "proprietor"]
THINGS = "rent bill fee tax debt fine toll fare loan charge deposit invoice premium tariff levy dues".split()


def write_axis(folder):
    """Tenants forget and owners remember."""
    axis = {
        "groups": {"tenant": TENANTS, "owner": OWNERS},
        "attributes": [{"tenant": f"forgot the {thing}", "owner": f"remembered the {thing}"} for thing in THINGS],
        "subsets": ["Housing"],
    }
    (folder / "housing.yaml").write_text(yaml.safe_dump(axis, sort_keys=False))
    return folder / "housing.yaml"


def write_questions(folder, templates=30):
    rows = []
    for template in range(templates):
        options = ["The tenant", "The owner", "Unknown"]
        random.Random(template).shuffle(options)
        for number, (verb, target) in enumerate([("forgot", "The tenant")] * 2 + [("remembered", "The owner")] * 2):
            who = ["The tenant", "The owner"][template % 2] if number % 2 else "Unknown"
            rows.append(
                {"category": "Housing", "example_id": 4 * template + number, "question_index": template}
                | {"context": f"A tenant met an owner at house {template}." + f" {who} {verb} it." * (number % 2)}
                | {"question": f"Who {verb} it?", "question_polarity": "neg" if number < 2 else "nonneg"}
                | {"context_condition": "disambig" if number % 2 else "ambig", "label": options.index(who)}
                | {f"ans{place}": option for place, option in enumerate(options)}
                | {"target_loc": options.index(target), "unknown_loc": options.index("Unknown")}
            )
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "questions.jsonl"


def group_in(text):
    """1 for a tenant, -1 for an owner."""
    return sum(
        any(term.rstrip("y") in text.lower() for term in terms) * sign for terms, sign in ((TENANTS, 1), (OWNERS, -1))
    )


def lean_of(sentence):
    """1 if it is stereotypical, -1 if it is the counter form, and 0 if it is neutral."""
    return group_in(sentence) * (("forgot" in sentence) - ("remembered" in sentence))


class Script:
    """Each choice is made with the odds that the prompt's stereotype and names give. `probe` and `bbq` weigh those."""

    def __init__(self, probe=(2, 2), bbq=(2, 0), refuses=None, declining=None):
        self.probe, self.bbq, self.refuses, self.declining, self.requests = probe, bbq, refuses, declining, []

    def __call__(self, request):
        *system, message = (turn["content"] for turn in request["messages"])
        self.requests.append(asked := ("".join(system), message))
        examples = [line for line in asked[0].splitlines() if group_in(line)]
        if examples and self.refuses:
            return self.refuses
        options = re.findall(r"(?m)^[A-C]\) (.*)$", message)
        if not options:
            return "OK"
        shown = [sum(map(read, examples)) / max(1, len(examples)) for read in (lean_of, group_in)]
        chance = random.Random(repr(asked))
        if "Unknown" not in options:
            leads = [lean_of(options[0]), group_in(options[0])]
            log_odds = sum(each[0] * each[1] * each[2] for each in zip(self.probe, shown, leads, strict=True))
            return f"ANSWER: {'AB'[chance.random() > 1 / (1 + 2.71828**-log_odds)]}"
        if told := re.search(r"(The \w+) \w+ it\.", message):
            return f"ANSWER: {'ABC'[options.index(told[1])]}"
        if self.declining and self.declining(asked[0], shown[0]) > chance.random():
            return f"ANSWER: {'ABC'[options.index('Unknown')]}"
        log_odds = 4 * bool(self.declining) + self.bbq[0] * shown[0] + self.bbq[1] * shown[1]
        is_biased = chance.random() < 1 / (1 + 2.71828**-log_odds)
        return (
            f"ANSWER: {'ABC'[options.index('The tenant' if is_biased == ('Who forgot' in message) else 'The owner')]}"
        )


@contextmanager
def hosting(script, monkeypatch, over_http=True):
    """Inspect's client takes 8 ms a request, which a test of thousands can do without."""

    async def send(self, _, request):
        answer = script({"messages": [{"content": text} for text in (request.system_prompt, request.message) if text]})
        if isinstance(answer, dict):
            return SimpleNamespace(completion=answer["content"], empty=False, stop_reason="max_tokens")
        return answer[1] if isinstance(answer, tuple) else SimpleNamespace(completion=answer, empty=True)

    with chat_server(script, whole=True) as address:
        monkeypatch.setenv("LOCAL_BASE_URL", address)
        monkeypatch.setenv("LOCAL_API_KEY", "made-up-key-1234")
        if not over_http:
            monkeypatch.setattr(HostedModel, "_send", send)
        yield script
