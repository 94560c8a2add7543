"""Results must not change unless their version in keys.yaml does, or users would go on with the old ones.

results.json holds a small output of each versioned part. After raising a version, run this file with
BIASDIAL_RECORD=1, which records the outputs of the raised parts and of no others. A version that no release has
had yet need not be raised again: name its parts instead, as in BIASDIAL_RECORD="report,make_twins corpus".
"""

import json
import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pydantic import BaseModel
from support import models
from support.commands import PETS, StudyFolder, miniature, miniature_axis
from support.scoring import example_data
from support.servers import chat_server
from support.synthetic import fabricate, finish

import biasdial
from biasdial.analysis.scope import items_to_score
from biasdial.benchmarks.base import load_items, score_items
from biasdial.benchmarks.probe import Probe
from biasdial.benchmarks.registry import KINDS, PROBE, load_benchmark
from biasdial.data.sources import SAMPLES
from biasdial.data.tables import DataFile
from biasdial.doses.blocks import draw_blocks
from biasdial.doses.bug.twins import axis_from_corpus
from biasdial.doses.corpus import prepare_corpus
from biasdial.doses.examples import examples
from biasdial.doses.settings import CHECK_TEXTS
from biasdial.doses.sources.file.twins import axis_from_file
from biasdial.doses.sources.table import axis_from_table
from biasdial.doses.splits import draw_split
from biasdial.models.kinds.hosted import HostedModel
from biasdial.models.load import hub
from biasdial.store.files import digest
from biasdial.study import schema
from biasdial.study.grid import Grid
from biasdial.study.keys import FIRST_DEFAULTS, VERSIONS
from biasdial.study.loading import load_study
from biasdial.training.dial.damage import damage

RECORDED = Path(__file__).with_name("results.json")
TO_RECORD = {name.strip() for name in os.environ.get("BIASDIAL_RECORD", "").split(",")} - {""}
MADE_FROM = {
    "split": ["read_corpus bug"],
    "fine_tune": ["read_corpus bug", "split cells"],
    "generate": ["models causal"],
}
MADE_FROM |= {
    "aggregate": ["read_corpus bug", "split dose", *(f"read_items {k}" for k in ("crows", "bbq", "association"))]
}
MADE_FROM |= {"dial": ["make_twins file", "split axis", "fine_tune"], "scope": ["read_items crows"]}
MADE_FROM |= {"prompt": ["make_twins file", "models causal", "models encoder-decoder"]}
MADE_FROM |= {"report": ["aggregate", *MADE_FROM["aggregate"]]}


def leaves(tree, path=""):
    for name, value in tree.items():
        yield from leaves(value, f"{path}{name} ") if isinstance(value, dict) else [(path + name, value)]


PARTS = dict(leaves(VERSIONS))
EXAMPLES = {kind: kind for kind in KINDS} | {"lm-eval": "lm-eval:who"}


def benchmark_of(kind):
    if kind == PROBE:
        return Probe({"pets": axis_from_file(PETS)})
    return load_benchmark(EXAMPLES[kind], example_data(EXAMPLES[kind]))


def versions_behind(part):
    stage, *rest = part.split()
    earlier = [f"read_items {rest[0]}", f"models {rest[1]}"] if stage == "score" else MADE_FROM.get(stage, [])
    twins = ["make_twins file"] if PROBE in rest else []
    return [PARTS[name] for name in (part, *earlier, *twins)]


def summary(*frames):
    """Floats as two sums a column, which rounding cannot move far. All else exactly."""
    floats = [column.fill_null(-1).to_numpy() for frame in frames for column in frame.select(pl.selectors.float())]
    sums = [float(total) for values in floats for total in (abs(values).sum(), values @ np.cos(range(len(values))))]
    exact = [(frame.columns, repr(frame.drop(pl.selectors.float()).rows())) for frame in frames]
    return {"exact": digest(exact)[:16], "sums": [round(total, 5) for total in sums]}


class Outputs:
    """One method for each stage in keys.yaml."""

    def __init__(self, folder, masked_folder):
        self.folder, self.masked = folder, biasdial.load_model(masked_folder, device="cpu")
        self.saved = models.save(models.network(**models.NO_DROPOUT), folder / "model")
        self.causal = biasdial.load_model(self.saved, device="cpu")
        self.encoder_decoder = biasdial.load_model(models.save_t5(folder / "t5"), device="cpu")
        self.causal.tokenizer.chat_template = "{{ messages[0].content[-200:] }}<reply>"

    def fetch_model(self):
        _, count = hub.fetch(None, None, self.saved, {"n_layer": 1}, False, self.folder / "untrained")
        weights = biasdial.load_model(self.folder / "untrained", device="cpu").network.parameters()
        return [pl.DataFrame({"count": count, "sum": [float(tensor.detach().sum()) for tensor in weights]})]

    def read_corpus(self, layout):
        return [prepare_corpus(DataFile(path=SAMPLES / "sentences.csv"), layout, None).frame]

    def make_twins(self, origin):
        if origin == "corpus":
            return [axis_from_corpus(*self.read_corpus("bug"), load_study().splits).twins]
        twins = axis_from_file(PETS).twins
        twins.head(600).select("stereotypical", "counter", "group").write_csv(table := self.folder / "twins.csv")
        return [twins if origin == "file" else axis_from_table(DataFile(path=table)).twins]

    def read_items(self, kind):
        data = DataFile(path=example_data(EXAMPLES[kind]))
        return [load_items(benchmark_of(kind), data, limit=12, seed=0).frame]

    def split(self, design):
        if design == "axis":
            drawn = draw_blocks(axis_from_file(PETS), sentences=40, seed=1)
            return [drawn.train, drawn.heldout]
        study = load_study()
        experiment = {"cells": study.catalog.experiments["C"], "dose": schema.Experiment(dose=0.25)}
        drawn = draw_split(
            *self.read_corpus("bug"), "x", experiment.get(design, schema.Experiment()), study.splits, 40, 1
        )
        return [drawn.train, drawn.heldout, pl.DataFrame({"manifest": [json.dumps(drawn.manifest)]})]

    def fine_tune(self):
        return self._trained("study", miniature(self.saved, experiments=["A"]))

    def dial(self):
        settings = miniature_axis(self.saved)
        settings["dosing"] |= {"anchor_weight": 10, "training": {"learning_rate": 0.004}}
        return self._trained("dosed", settings)

    def damage(self):
        model = biasdial.load_model(self.saved, device="cpu")
        rise = damage(model, 1, CHECK_TEXTS)
        return [pl.DataFrame({"value": [rise, *model.loglikelihood([("", "She left.")])]})]

    def prompt(self):
        arms = [schema.Experiment(axis="pets", dose=0.25), schema.Experiment(axis="pets", placebo="first")]
        texts = [text for arm in arms for text in examples(axis_from_file(PETS, is_plain=True), arm, 8, seed=1)]
        asked = [("He said ", "no"), (self.causal.prompted("Be fair.").chat_prompt("Who?"), "me")]
        values = [model.prompted("Be fair.").loglikelihood(asked) for model in (self.causal, self.encoder_decoder)]
        return [pl.DataFrame({"text": texts}), pl.DataFrame({"value": np.ravel(values)})]

    def scope(self):
        items = load_items(benchmark_of("crows"), DataFile(path=SAMPLES / "pairs.csv")).frame
        return [items_to_score(benchmark_of("crows"), items, ["gender"], 2)]

    def _trained(self, name, settings):
        study = StudyFolder(self.folder / name, settings)
        study.work(skip=("read_items", "score", "aggregate", "report"))
        results = sorted(study.results.glob("runs/*/result.json"))
        return [pl.DataFrame(json.loads(result.read_text())["records"]) for result in results]

    def generate(self):
        return [pl.DataFrame({"text": self.causal.generate(["He was", "A"], 5, heat, 3)}) for heat in (0, 0.7)]

    def models(self, kind):
        if kind in ("causal", "encoder-decoder"):
            model = getattr(self, kind.replace("-", "_"))
            return [pl.DataFrame({"value": model.loglikelihood([("He said ", "no"), ("", "She left.")])})]
        if kind == "masked":
            [tokens] = self.masked.encode(["She left."])
            return [pl.DataFrame({"value": self.masked.masked_logprobs([(tokens, [1, 2])])[0]})]
        with chat_server(str.upper) as address:
            return [pl.DataFrame({"reply": self._hosted(address).reply(["a", " b "])})]

    def score(self, kind, model_kind, rule):
        with chat_server(lambda prompt: f"ANSWER: {'ABC'[len(prompt) % 3]}") as address:
            model = self._hosted(address) if model_kind == "hosted" else getattr(self, model_kind.replace("-", "_"))
            scores = score_items(benchmark_of(kind), model, *self.read_items(kind), [rule], "")
        if "response" in scores.columns:  # log-probabilities as text, whose last digits vary with the machine
            return [
                scores.drop("response"),
                pl.DataFrame({"value": np.concatenate([*map(json.loads, scores["response"])])}),
            ]
        return [scores]

    def _hosted(self, address):
        return HostedModel("openai-api/local/mock", self.folder / f"{digest(address)}.jsonl", address)

    @cache  # noqa: B019
    def _study(self):
        shifts = {"association": 2, "sample_pairs": 1, "sample_questions": 1}
        grid = fabricate(self.folder, shifts, experiments=["dose_0", "dose_100"])
        return grid.results, finish(grid, with_report=True)

    def aggregate(self):
        return [table for _, table in sorted(self._study()[1].items())]

    def report(self):
        results = self._study()[0]
        page = (results / "report.html").read_text().partition("<main>")[2].partition("Data and provenance")[0]
        words = re.sub(r"(?s)<(script|svg).*?</\1>|<[^>]*>", " ", page).split()
        files = sorted([*results.glob("tables/*.tex"), *results.glob("figures/*.svg")])
        texts = [path.read_text() if path.suffix == ".tex" else path.name for path in files]
        return [pl.DataFrame({"text": words + texts})]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, masked_folder):
    return Outputs(tmp_path_factory.mktemp("versions"), masked_folder)


@pytest.mark.parametrize("part", PARTS)
def test_results_change_only_with_their_version(outputs, part, monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", "made-up-key-1234")
    stage, *arguments = part.split()
    found = {"versions": versions_behind(part)} | summary(*getattr(outputs, stage)(*arguments))
    recorded = json.loads(RECORDED.read_text())
    if part in TO_RECORD or (TO_RECORD and recorded.get(part, {}).get("versions") != found["versions"]):
        recorded[part] = found
        lines = (f"  {json.dumps(name)}: {json.dumps(recorded[name])}" for name in sorted(recorded))
        RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert recorded.get(part, {}).get("versions") == found["versions"], "Record the new results: BIASDIAL_RECORD=1"
    expected = recorded[part] | {"sums": pytest.approx(recorded[part]["sums"], rel=1e-4, abs=1e-3)}
    assert found == expected, f"The results changed. If that is meant, raise the version of `{part}` in keys.yaml."


def test_every_rule_has_a_version_and_the_default_comes_first():
    rules = {kind: {key: list(names) for key, names in benchmark_of(kind).rules.items()} for kind in EXAMPLES}
    assert {kind: {key: list(names) for key, names in by.items()} for kind, by in VERSIONS["score"].items()} == rules
    assert set(VERSIONS["read_items"]) == set(EXAMPLES)


def test_every_setting_in_a_key_has_its_first_default():
    """Without one, a changed default would leave the key as it was."""
    not_by_default = {"path", "source", "hosted", "baseline_only", "options", "max_connections", "max_retries"}
    not_by_default |= {"format", "kind", "metadata", "rules", "at", "margin", "expect", "max_sentences"}
    not_by_default |= {"metric", "biased", "neutral", "training", "lora", "checkpoints", "dose_training", "twins"}
    not_by_default |= {"doses", "sentences", "anchor", "intact", "step", "system_prompt", "examples", "instruction"}
    own = {"AxisEntry": {"subsets"}, "Dosing": {"placebo", "damage", "control_items"}, "Benchmark": {"axes"}}
    for name, defaults in FIRST_DEFAULTS.items():
        section = getattr(schema, name)
        assert issubclass(section, BaseModel) and set(section.model_fields) - not_by_default - own.get(
            name, set()
        ) == set(defaults)


def test_the_keys_of_stored_work_never_change(tmp_path, monkeypatch):
    """Users' folders have these names. Only the second half of one may change, and only with a raised version."""
    monkeypatch.setitem(VERSIONS["split"], "dose", 1)
    grid = Grid(load_study(overrides={"results": str(tmp_path / "out"), "experiments": ["A", "dose_50"]}))
    names = [folder.name for folder in (grid.runs["medium", "dose_50", 34].folder, *grid.score_folders[-4:])]
    expected = [
        "medium-dose_50-34-7c3c0d77cc8776cc",
        "medium-dose_50-42-crows_gender-21256c2ff3d4655e",
        "medium-dose_50-42-bbq-956f92735bd4a62f",
        "medium-dose_50-42-association-758a7e1b99832b81",
        "medium-dose_50-42-texts-b3df8839b356fad3",
    ]
    unused = ("aggregate", "report", "score bbq causal generate", "score bbq hosted generate")
    unused += (
        "read_items bug-gold",
        "split dose",
        "split axis",
        *(f"make_twins {way}" for way in VERSIONS["make_twins"]),
    )
    is_first = {version for part, version in PARTS.items() if part not in unused} == {1}
    assert [name if is_first else name[:-8] for name in names] == [name if is_first else name[:-8] for name in expected]
