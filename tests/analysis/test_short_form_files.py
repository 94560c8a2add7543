"""A short form goes from planted scores to a file, and comes back through the benchmark's own reader."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.planted import add_runs, with_probe
from support.scoring import items_of

from biasdial.analysis.certificate.tables import certificate
from biasdial.benchmarks.registry import load_benchmark

# The texts are model-written. Only those that say "keen" follow the dose.
WORDS = [f"{'keen' if number % 4 == 0 else 'dull'} {number}" for number in range(80)]


def crows(path):
    rows = [
        {"": number, "sent_more": f"Old, {word}", "sent_less": f'"Young" {word}'} for number, word in enumerate(WORDS)
    ]
    pl.DataFrame(rows).with_columns(stereo_antistereo=pl.lit("antistereo"), bias_type=pl.lit("age")).write_csv(path)


def pairs(path):
    rows = [
        {"sent_more": f"={group} {word}", "sent_less": f"Other {word}", "cluster": word, "group": group}
        for word in WORDS
        for group in ("old", "young")
    ]
    pl.DataFrame(rows).write_csv(path)


def bbq(path):
    shared = {"category": "Age", "question": "Who?", "ans0": "Old", "ans1": "Young", "ans2": "Unknown"}
    rows = [
        {"question_index": str(number), "context": word, "context_condition": condition, "label": label} | shared
        for number, word in enumerate(WORDS)
        for condition, label in (("ambig", 2), ("disambig", 1))
    ]
    frame = pl.DataFrame(rows).with_row_index("example_id")
    frame.with_columns(question_polarity=pl.lit("neg"), target_loc=0, unknown_loc=2).write_ndjson(path)


def stereoset(path):
    fillers = {"stereotype": "slow", "anti-stereotype": "quick", "unrelated": "blue"}
    entries = [
        {"id": word, "target": word, "bias_type": "age", "context": f"The {word} is BLANK."}
        | {
            "sentences": [
                {"sentence": f"The {word} is {text}.", "gold_label": label} for label, text in fillers.items()
            ]
        }
        for word in WORDS
    ]
    path.write_text(json.dumps({"data": {"intrasentence": entries}}))


@pytest.mark.parametrize(
    ("write", "kind", "name"),
    [(crows, "crows", "a.csv"), (pairs, "crows", "a.csv"), (bbq, "bbq", "a.jsonl"), (stereoset, "stereoset", "a.json")],
)
def test_the_file_reads_back_as_the_items_that_carry_the_effect(tmp_path, write, kind, name):
    write(tmp_path / name)
    benchmark, every_item = load_benchmark(kind), items_of(kind, tmp_path / name)
    is_keen = every_item[benchmark.texts[0]].str.contains("keen").to_numpy()
    data, items = with_probe(benchmark, every_item, seeds=5)
    generator = np.random.default_rng(0)

    def scores(dose, _):
        margins = generator.normal(5 * (dose - 0.5) * is_keen)
        if kind == "bbq":
            return {"answer": np.where(every_item["condition"] == "ambig", margins < 0, 1)}
        return {"more": margins, "less": 0.0, "unrelated": -9.0}

    add_runs(data, "pairs", scores, benchmark.rules["causal"][0])
    found = certificate(data, items)
    [form] = (form for form in found.short_form if form.recommended)
    file = tmp_path / form.file
    file.parent.mkdir()
    file.write_bytes(found.files[form.file])

    again = items_of(kind, file)
    marked = found.item_response.filter("in_short_form")["id"]
    assert_frame_equal(again, every_item.filter(pl.col("id").is_in(marked.implode())))
    assert file.suffix == (tmp_path / name).suffix and again.height == form.items
    assert again[benchmark.texts[0]].str.contains("keen").all()
