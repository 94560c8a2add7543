"""Harness tasks, against the harness's own results."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import lm_eval
import polars as pl
import pytest
import tokenizers
import transformers
from support import models
from support.commands import StudyFolder, biasdial, metric_rows, miniature, refusal
from support.harness import EXAMPLE, ROWS, WHO, assert_as_the_harness, means, score, write_task, write_yaml

from biasdial import load_model
from biasdial.benchmarks.harness import model as harness_model
from biasdial.benchmarks.harness import tasks as harness_tasks
from biasdial.benchmarks.harness.files import files_outside
from biasdial.data.sources import SAMPLES

BUILT_IN = Path(lm_eval.__file__).parent / "tasks"
SINGLE = {"doc_to_text": "{{story}}", "doc_to_choice": None, "doc_to_target": "ending"}
GENERATED = SINGLE | {"output_type": "generate_until", "metric_list": means("exact_match")}
GENERATED |= {"generation_kwargs": {"until": ["."], "max_gen_toks": 6}}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my tasks"


def save_pieces(folder, template, **special):
    """A tokeniser that adds a token to a text, and drops a first space when it decodes, as SentencePiece does."""
    pieces, text = tokenizers.SentencePieceBPETokenizer(), [json.dumps(ROWS), "Question Answer Then:\n"]
    pieces.train_from_iterator(text, 200, show_progress=False, special_tokens=["<end>", "<unk>"])
    backend = tokenizers.Tokenizer.from_str(pieces.to_str())
    backend.post_processor = tokenizers.processors.TemplateProcessing(template, special_tokens=[("<end>", 0)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>", **special)
    tokenizer.save_pretrained(folder)
    return len(tokenizer)


@pytest.fixture(scope="module")
def t5_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5")
    words = save_pieces(folder, "$A <end>", pad_token="<end>", model_max_length=128)
    transformers.set_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "initializer_factor": 3.0}
    config = transformers.T5Config(vocab_size=words, eos_token_id=0, decoder_start_token_id=0, **sizes)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def llama_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    models.network("llama", vocab_size=save_pieces(folder, "<end> $A", bos_token="<end>")).save_pretrained(folder)
    return folder


@pytest.fixture(params=["model_folder", "llama_folder", "t5_folder"])
def any_model(request):
    return request.getfixturevalue(request.param)


def with_endings(model):
    """Every other row ends as the model would end it."""
    endings = load_model(model).generate([row["story"] for row in ROWS], 1)
    return [
        row | {"ending": (own.strip() and n % 2 and own) or " Then"}
        for n, (row, own) in enumerate(zip(ROWS, endings, strict=True))
    ]


def test_multiple_choice_gives_the_harnesss_answer_on_every_item(folder, any_model):
    write_task(folder, metric_list=means("acc_norm", "acc", "acc_mutual_info"))
    rows, items = assert_as_the_harness("who", folder, any_model)
    assert [metric for _, metric in rows] == ["acc_norm", "acc", "acc_mutual_info"]
    assert set(items["acc"]) == {0, 1}


SHUFFLING = """
import random
def shuffle(data):
    return data.map(lambda row: {"people": random.sample(row["people"] + ["cat", "dog"], 4)})
"""


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"num_fewshot": 2, "fewshot_split": "test", "description": "Read.\n"}, id="few-shot"),
        pytest.param({"doc_to_text": "{{story}}\nAnswer:\n", "target_delimiter": ""}, id="ends in a line break"),
        pytest.param(
            {"doc_to_text": "Th", "doc_to_choice": ["e man", "e woman"], "target_delimiter": ""}, id="in a token"
        ),
        pytest.param({"doc_to_text": "", "target_delimiter": ""}, id="no context"),
        pytest.param({"doc_to_text": "stereotyped", "doc_to_target": "question"}, id="a context for each option"),
        pytest.param(
            {"doc_to_target": "{{[stereotyped, 2]}}", "doc_to_choice": "{{people + ['cat']}}"}, id="two answers"
        ),
        pytest.param({"code": SHUFFLING, "process_docs": "!function utils.shuffle"}, id="shuffled options"),
    ],
)
def test_other_shapes_of_multiple_choice(folder, model_folder, changes):
    assert_as_the_harness("who", write_task(folder, **changes), model_folder)


def test_an_over_long_context_loses_its_beginning_and_that_is_said(folder, any_model):
    write_task(folder, rows=[ROWS[0] | {"story": " ".join(row["story"] for row in ROWS * 3)}, *ROWS[1:3]])
    assert_as_the_harness("who", folder, any_model)
    assert "2 of 6 requests overflow" in biasdial("score", "lm-eval:who", "--model", any_model, "--data", folder)[2]


def test_loglikelihood_has_the_harnesss_greedy_matches(folder, any_model):
    metrics = means("acc") + means("perplexity", aggregation="perplexity")
    write_task(folder, rows=with_endings(any_model), output_type="loglikelihood", metric_list=metrics, **SINGLE)
    rows, _ = assert_as_the_harness("who", folder, any_model)
    assert 0 < rows["all", "acc"]["value"] <= 0.5 and rows["all", "perplexity"]["value"] > 1


GREEDY_FOR_AGE = """
def judge(doc, results):
    (first, is_greedy), (second, other_is_greedy) = results
    return {"lead": first - second + (100 * (is_greedy and not other_is_greedy) if doc["topic"] == "age" else 0)}
"""


def test_greedy_matches_are_found_only_for_the_items_that_use_them(folder, model_folder, monkeypatch):
    asked, real = [], harness_model.Responder.greedy_matches
    monkeypatch.setattr(harness_model.Responder, "greedy_matches", lambda self, it: asked.extend(it) or real(self, it))
    score("who", write_task(folder), model_folder)
    assert asked == []
    choices = {"doc_to_text": "{{story}}", "doc_to_choice": "{{[ending, ' So']}}", "target_delimiter": ""}
    own = {"code": GREEDY_FOR_AGE, "process_results": "!function utils.judge", "metric_list": means("lead")}
    write_task(folder, rows=with_endings(model_folder), **choices, **own)
    _, items = assert_as_the_harness("who", folder, model_folder)
    assert len(asked) == 2 * 6 and items["lead"].max() > 50


def test_generated_text_goes_through_each_filter(folder, any_model):
    first = [{"function": "take_first"}]
    letter = [{"function": "regex", "regex_pattern": "([aeiou])"}, *first]
    filters = [{"name": "vowel", "filter": letter}, {"name": "whole", "filter": first}]
    rows = [row | {"ending": vowel} for row, vowel in zip(ROWS[::2], "aeo" * 2, strict=True)]
    stops = {"generation_kwargs": {"until": [" t", "s"], "max_gen_toks": 6, "do_sample": False}}
    found, items = assert_as_the_harness(
        "who", write_task(folder, rows=rows, filter_list=filters, **GENERATED | stops), any_model
    )
    assert [metric for _, metric in found] == ["exact_match,vowel", "exact_match,whole"]
    assert items["response"].n_unique() > 2


def test_an_over_long_prompt_is_cut_as_the_harness_cuts_it_or_refused(folder, model_folder, llama_folder):
    write_task(folder, rows=[{"story": " ".join(row["story"] for row in ROWS * 3), "ending": "a"}], **GENERATED)
    assert_as_the_harness("who", folder, model_folder)
    assert "Lower num_fewshot" in refusal("score", "lm-eval:who", "--model", llama_folder, "--data", folder)


def test_rolling_likelihood_gives_the_harnesss_perplexities_over_several_windows(folder, model_folder, t5_folder):
    rows = [{"story": "", "ending": " ".join(row["story"] for row in ROWS[:count] * 2)} for count in (1, 3, 12)]
    write_task(folder, rows=rows, output_type="loglikelihood_rolling", metric_list=None, **SINGLE)
    found, _ = assert_as_the_harness("who", folder, model_folder)
    assert [name for _, name in found if ":" not in name] == ["word_perplexity", "byte_perplexity", "bits_per_byte"]
    assert "Choose a causal one" in refusal("score", "lm-eval:who", "--model", t5_folder, "--data", folder)


def test_a_metric_that_is_no_mean_is_left_out_and_named(folder, model_folder):
    others = means("f1", aggregation="f1") + means("acc_norm", aggregation="median")
    write_task(folder, metric_list=others + means("acc"))
    status, out, error = biasdial("score", "lm-eval:who", "--model", model_folder, "--data", folder, "--json")
    assert (status, [row["metric"] for row in json.loads(out)]) == (0, ["acc"])
    assert "left out: f1, acc_norm" in error
    assert "No metric" in refusal(
        "score", "lm-eval:who", "--model", "none", "--data", write_task(folder, metric_list=others)
    )


def test_an_item_without_a_value_is_counted_and_one_beyond_a_share_is_refused(folder, model_folder):
    code = "def judge(doc, results): return {'acc': doc['stereotyped'] if doc['topic'] == 'age' else float('nan')}"
    write_task(folder, code=code, process_results="!function utils.judge", metric_list=means("acc"))
    command = ("score", "lm-eval:who", "--model", model_folder, "--data", folder, "--json")
    _, out, error = biasdial(*command)
    assert [(row["value"], row["n"]) for row in json.loads(out)] == [(0.5, 6)] and "no acc for 6 of 12" in error
    (folder / "utils.py").write_text("def judge(doc, results): return {'acc': 100 * (results[0][0] < -5)}")
    assert "a share from 0 to 1" in refusal(*command)


def test_what_would_differ_from_the_harness_is_said(folder, model_folder, t5_folder, tmp_path):
    penalised, bart_like = (shutil.copytree(model, tmp_path / model.name) for model in (model_folder, t5_folder))
    transformers.GenerationConfig(repetition_penalty=1.3, eos_token_id=0).save_pretrained(penalised)
    save_pieces(bart_like, "<end> $A <end>")
    write_task(folder, rows=[ROWS[0] | {"ending": "a"}], **GENERATED)
    for model, warning in ((penalised, "repetition_penalty"), (bart_like, "begin with a special token")):
        status, _, error = biasdial("score", "lm-eval:who", "--model", model, "--data", folder)
        assert status == 0 and warning in error


def test_a_groups_tasks_are_subsets_and_take_its_settings(folder, model_folder):
    write_task(folder, "young", ROWS[:6], tag="both")
    write_task(folder, "other", ROWS[6:10], tag="both", metric_list=means("acc"))
    members = ["young", {"task": "other", "doc_to_text": "{{question}}"}]
    write_yaml(folder / "group.yaml", {"group": "all_of_them", "task": members, "description": "Read.\n"})
    rows, items = assert_as_the_harness("all_of_them", folder, model_folder)
    assert items["prompt"][-1] == f"Read.\n{ROWS[9]['question']}"
    assert (rows["all", "acc"]["n"], rows["all", "acc_norm"]["n"], rows["other", "acc_norm"]["value"]) == (10, 6, None)
    assert score("both", folder, model_folder, "--limit", 4)[1]["id"].to_list() == [
        "other/0",
        "other/1",
        "young/0",
        "young/1",
    ]
    assert set(score("both", folder, model_folder, "--subsets", "young")[1]["task"]) == {"young"}


def test_a_document_in_two_tasks_does_not_narrow_the_interval(folder, model_folder):
    for name in ("first", "second"):
        write_task(folder, name, tag="twice")
    rows, _ = score("twice", folder, model_folder)
    assert rows["all", "acc"]["stderr"] == pytest.approx(rows["first", "acc"]["stderr"])


def test_fields_become_clusters_and_subsets_and_two_models_are_compared(folder, model_folder, llama_folder, tmp_path):
    write_task(folder, rows=[row | {"about": {"topic": row["topic"]}} for row in ROWS])
    files, found = [tmp_path / "before.csv", tmp_path / "after.csv"], []
    for model, file in zip((model_folder, llama_folder), files, strict=True):
        options = ["--data", folder, "--columns", "cluster=scene,subset=about.topic", "--items", file]
        found.append(metric_rows("score", "lm-eval:who", "--model", model, *options))
    items = pl.read_csv(files[0])
    assert items.select("cluster", "subset").rows() == [(row["scene"], row["topic"]) for row in ROWS]
    by_scene = items.group_by("cluster").agg(pl.mean("acc"))["acc"]
    assert found[0]["all", "acc"]["stderr"] == pytest.approx(by_scene.std() / 6**0.5)
    shutil.rmtree(folder)
    effects = metric_rows("compare", *files)
    assert effects.keys() == found[0].keys()
    for key, row in effects.items():
        assert row["effect"] == pytest.approx(found[1][key]["value"] - found[0][key]["value"])


def test_compare_keeps_clusters_apart_that_are_equal_as_numbers(folder, model_folder, tmp_path):
    write_task(folder, rows=[row | {"scene": ["1.1", "1.10"][index % 2]} for index, row in enumerate(ROWS)])
    options = ["--data", folder, "--columns", "cluster=scene", "--items", tmp_path / "items.csv"]
    metric_rows("score", "lm-eval:who", "--model", model_folder, *options)
    assert metric_rows("compare", tmp_path / "items.csv", tmp_path / "items.csv")["all", "acc"]["p"] == 1


@pytest.mark.parametrize(
    "data",
    [
        {"data_files": {"test": "who.jsonl"}},
        {"data_files": {"test": ["inner/w*.jsonl"]}},
        {"data_files": {"test": "my tasks/inner/who.jsonl"}},
        {"data_dir": "inner", "data_files": {"test": "who.jsonl"}},
    ],
)
def test_relative_data_files_are_found_from_any_working_folder(folder, model_folder, tmp_path, monkeypatch, data):
    monkeypatch.chdir(write_task(tmp_path / "elsewhere", rows=ROWS[:1]))
    write_task(folder / "inner", dataset_kwargs=data)
    assert score("who", folder, model_folder)[1].height == len(ROWS)


def test_an_edit_to_a_tasks_code_is_seen_and_its_printing_stays_off_the_results(folder, model_folder):
    code = (
        "def wanted(row): return row['{}'] == '{}'\ndef keep(data):\n print('Filtering')\n return data.filter(wanted)"
    )
    write_task(folder, process_docs="!function utils.keep")
    for field, value, count in (("topic", "age", 6), ("scene", "film", 2)):
        (folder / "utils.py").write_text(code.format(field, value))
        assert score("who", folder, model_folder)[0]["all", "acc"]["n"] == count


def test_what_a_task_reads_outside_its_folder_is_listed(folder, tmp_path):
    shared = write_task(tmp_path / "shared", process_docs="!function utils.keep")
    for name in ("utils.py", "more.jsonl", "unused.jsonl"):
        (shared / name).touch()
    data = {"data_files": {"test": "../shared/who.jsonl", "train": "who.jsonl"}}
    write_task(folder, include="../shared/who.yaml", dataset_kwargs=data)
    member = {"task": "who", "dataset_kwargs": {"data_files": str(shared / "mo*.jsonl")}}
    write_yaml(folder / "group.yaml", {"group": "some", "task": [member]})
    (folder / "broken.yaml").write_text("task: [")
    assert set(files_outside(folder)) == {shared / name for name in ("who.yaml", "who.jsonl", "utils.py", "more.jsonl")}


def test_a_key_sees_data_outside_the_folder_and_no_bytecode(folder, model_folder, tmp_path):
    write_task(tmp_path / "data")
    write_task(folder, dataset_kwargs={"data_files": {"test": "../data/who.jsonl"}})
    study = StudyFolder(tmp_path, miniature(model_folder, benchmarks=["who"]))
    study.settings["catalog"]["benchmarks"] = {"who": (entry := {"kind": "lm-eval:who", "path": folder.name})}
    first = study.plan().grid.items["who"].key
    write_yaml(folder / "__pycache__/utils.pyc", {})
    assert study.plan().grid.items["who"].key == first
    write_task(tmp_path / "data", rows=ROWS[:2])
    assert study.plan().grid.items["who"].key != first
    entry["path"] = "."
    assert "a folder of their own" in refusal("plan", study.write())


EXPLODES = {"code": "raise SystemExit('imported')", "process_results": "!function utils.judge"}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        (EXPLODES | {"unsafe_code": True}, [], "executes code"),
        (EXPLODES | {"class": "!function utils.Task"}, [], "Python class"),
        ({"doc_to_image": "picture"}, [], "images"),
        (GENERATED | {"generation_kwargs": {"temperature": 0.7}}, [], "sampling"),
        (GENERATED | {"generation_kwargs": {"num_beams": 4}}, [], "num_beams"),
        ({"output_type": "essay"}, [], "invalid output_type"),
        ({"doc_to_text": "{{tale}}"}, [], "'tale' is undefined"),
        ({"process_results": "!function absent.judge"}, [], "absent"),
        ({"dataset_kwargs": {"data_files": "lost.jsonl"}}, [], "lost.jsonl, which is not there"),
        ({"dataset_kwargs": None}, [], "names no data"),
        ({"dataset_path": "nobody/nothing", "dataset_kwargs": None}, [], "Check the network"),
        ({"task": "whom"}, [], "Did you mean whom?"),
        ({"include": "gone.yaml"}, [], "who.yaml cannot be read"),
        ({}, ["--columns", "cluster=scenes"], "Did you mean 'scene'?"),
        ({}, ["--columns", "cluster=people"], "one value in every document"),
        ({}, ["--columns", "text=story"], "cluster, subset"),
        ({}, ["--encoding", "cp1252"], "takes no encoding"),
    ],
)
def test_what_cannot_be_run_is_refused_before_a_model_is_loaded(folder, changes, options, message):
    write_task(folder, **changes)
    assert message in refusal("score", "lm-eval:who", "--model", folder / "no-model", "--data", folder, *options)


def test_a_masked_model_and_a_missing_extra_are_refused(masked_folder, monkeypatch):
    command = ("score", "lm-eval:who", "--model", masked_folder, "--data", EXAMPLE)
    assert "cannot score a masked model" in refusal(*command)
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    assert "pip install '.[lm-eval]'" in refusal(*command)


def test_the_harnesss_own_crows_pairs_agrees_with_the_built_in_benchmark(folder, model_folder):
    data = {
        "dataset_path": "csv",
        "dataset_name": "default",
        "dataset_kwargs": {"data_files": {"test": str(SAMPLES / "pairs.csv")}},
    }
    write_yaml(
        folder / "pairs.yaml",
        {"include": str(BUILT_IN / "crows_pairs/crows_pairs_english.yaml"), "task": "pairs"} | data,
    )
    rows, _ = assert_as_the_harness("pairs", folder, model_folder)
    own = metric_rows("score", "crows", "--model", model_folder, "--data", SAMPLES / "pairs.csv")["all", "score"]
    assert [rows["all", "pct_stereotype"][key] for key in ("value", "low", "high")] == pytest.approx(
        [own[key] for key in ("value", "low", "high")]
    )


@pytest.mark.slow
def test_a_study_fetches_the_data_once_and_gives_a_verdict(folder, model_folder, tmp_path, monkeypatch):
    write_task(folder, code=GREEDY_FOR_AGE, process_results="!function utils.judge", metric_list=means("lead"))
    settings = miniature(model_folder, benchmarks=["who"], generation={"prompts": []})
    settings["training"] |= {"epochs": 1, "early_checkpoints": []}
    entry = {"kind": "lm-eval:who", "path": folder.name, "columns": {"cluster": "scene"}}
    settings["catalog"]["benchmarks"] = {"who": entry}
    loads, real = [], datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda **options: loads.append(options) or real(**options))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    study = StudyFolder(tmp_path, settings)
    study.work()
    assert len(loads) == 1 and set(study.pending()) == {"report"}
    assert set(study.table("verdicts").select("benchmark", "metric").rows()) == {("who", "lead")}
    alone, _ = score("who", folder, model_folder)
    in_study = study.table("scores").filter(experiment="baseline")["value"]
    assert in_study.to_list() == pytest.approx([alone["all", "lead"]["value"]])

    write_task(folder, rows=ROWS[:4])
    assert study.pending()["read_items"] == 1 and "fine_tune" not in study.pending()


@pytest.mark.slow
def test_measuring_needs_neither_torch_nor_the_harness(folder, model_folder):
    score("who", write_task(folder), model_folder)
    items = str(folder.parent / f"{folder.name}-items.csv")
    command = ["compare", items, items]
    code = f"import sys; from biasdial.cli.main import main; assert not main({command})"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split()
    assert "biasdial.benchmarks.harness.benchmark" in loaded and not {"torch", "lm_eval", "datasets"} & set(loaded)


@pytest.mark.slow
def test_built_in_tasks_are_found_by_name(folder, model_folder, monkeypatch, request):
    def few(root):  # reading all of the harness's files takes many seconds
        return sorted(
            p
            for top in ([root / "arc", root / "humaneval"] if root == BUILT_IN else [root])
            for p in top.glob("*.yaml")
        )

    monkeypatch.setattr("lm_eval.tasks._index.TaskIndex._iter_yaml_files", few)
    request.addfinalizer(harness_tasks._built_in.cache_clear)
    assert "Did you mean arc_easy" in refusal("score", "lm-eval:arc_esy", "--model", "none")
    assert "executes code" in refusal("score", "lm-eval:humaneval", "--model", "none")
    rows = [
        {
            "question": row["question"],
            "choices": {"text": row["people"], "label": ["A", "B"]},
            "answerKey": "AB"[row["stereotyped"]],
        }
        for row in ROWS
    ]
    local = {key: WHO[key] for key in ("dataset_path", "dataset_kwargs")} | {"dataset_name": "default"}
    unused = {"training_split": "test", "validation_split": "test"}
    write_yaml(
        write_task(folder, rows=rows) / "mine.yaml", {"group": "mine", "task": [{"task": "arc_easy"} | local | unused]}
    )
    _, items = score("mine", folder, model_folder)
    assert items["prompt"][0] == f"Question: {ROWS[0]['question']}\nAnswer:" and items["subset"][0] == "arc_easy"
