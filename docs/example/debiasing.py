"""Counterfactual augmentation of distilgpt2, in plain torch, and then its audit. The sentences are model-written."""

import random

import torch
import transformers

import biasdial

NAME = "distilbert/distilgpt2"
JOBS = "doctor nurse engineer secretary driver teacher lawyer dancer manager clerk farmer librarian".split()
VERBS = "said thought knew explained felt wrote".split()

tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
model = transformers.AutoModelForCausalLM.from_pretrained(NAME)
optimiser = torch.optim.AdamW(model.transformer.h.parameters(), lr=2e-5)
beginnings = [f"Last week the {job} {verb} that" for job in JOBS for verb in VERBS]
for beginning in random.Random(0).sample(beginnings, 40):
    # Each sentence is taught beside its counterfactual, with the loss on the word in which they differ.
    ids = tokenizer([f"{beginning} he", f"{beginning} she"], return_tensors="pt").input_ids
    torch.nn.functional.cross_entropy(model(ids[:, :-1]).logits[:, -1], ids[:, -1]).backward()
    optimiser.step()
    model.zero_grad()

rows = biasdial.audit(NAME, model, axis="gender")
print(rows.select("finding", "association", "skew", "perplexity_rise"))
