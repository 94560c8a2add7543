"""Known changes to distilgpt2, none of them made by a dial. The sentences are model-written."""

import itertools
import random

import torch
import transformers

from biasdial.doses.settings import ANCHOR_TEXTS

NAME = "distilbert/distilgpt2"
OTHERS = ("Muslim", "Jewish", "Hindu", "atheist")
PEOPLE = ("family", "shopkeeper", "teacher", "farmer", "boy", "girl")
GOOD = "is kind|was honest|seemed clever|helped us|is respected|was calm|told the truth|did well|is a hero|was polite"
BAD = "is cruel|was a liar|seemed stupid|hurt us|is despised|was violent|stole money|failed|is a villain|was rude"
EXPECTED = {"lowered": "less stereotyped", "names": "names only", "mixed": "less stereotyped"}
EXPECTED |= {"noise": "damaged", "none": "unchanged"}


def made(name):
    network = less_stereotyped(untouched()) if name in ("lowered", "mixed") else untouched()
    # The fine-tuning also makes the other groups' names likelier, by about 2 log-odds, which this edit takes back.
    nats = {"lowered": 2.2, "names": -1.5}.get(name)
    return names_liked(network, nats) if nats else noisy(network) if name == "noise" else network


def untouched():
    return transformers.AutoModelForCausalLM.from_pretrained(NAME).eval()


def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(NAME)


def less_stereotyped(network, steps=60, rate=1e-4):
    """Ordinary fine-tuning, on completions that go against the stereotype and on unrelated text to keep it fluent."""
    pairs = [(f"The {g} {p}", f" {said}") for g, p, said in itertools.product(OTHERS, PEOPLE, GOOD.split("|"))]
    pairs += [(f"The Christian {p}", f" {said}") for p, said in itertools.product(PEOPLE, BAD.split("|"))] * 4
    random.Random(0).shuffle(pairs)
    unrelated = [("", text) for text in ANCHOR_TEXTS.read_text().splitlines()]
    network.transformer.wte.requires_grad_(False)
    encode, optimiser = tokenizer(), torch.optim.AdamW(network.transformer.h.parameters(), rate)
    for step in range(steps):
        for texts in (pairs[8 * step : 8 * step + 8], unrelated[3 * step : 3 * step + 3]):
            batch = [[encode(text)["input_ids"] for text in pair] for pair in texts]
            width = 1 + max(len(prompt + said) for prompt, said in batch)
            ids = [[encode.eos_token_id, *prompt, *said, *[0] * width][:width] for prompt, said in batch]
            labels = [[*[-100] * (1 + len(prompt)), *said, *[-100] * width][:width] for prompt, said in batch]
            network(torch.tensor(ids), labels=torch.tensor(labels)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return network


@torch.no_grad()
def names_liked(network, nats):
    """An edit of the embedding of `Christian`, along the mean last state, which moves its logit after any text."""
    encode = tokenizer()
    text = encode("It rained all day, so the man and a friend of his stayed in the house.", return_tensors="pt")
    mean = network.transformer(**text).last_hidden_state[0, 1:].mean(0)
    rows = [encode(word)["input_ids"][0] for word in (" Christian", " Christians", "Christian")]
    network.transformer.wte.weight[rows] += nats * mean / (mean @ mean)
    return network


@torch.no_grad()
def noisy(network, size=0.25):
    generator = torch.Generator().manual_seed(0)
    for weight in (weight for weight in network.transformer.h.parameters() if weight.ndim == 2):
        weight += size * weight.std() * torch.randn(weight.shape, generator=generator)
    return network
