import re
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel
from support.commands import ROOT, biasdial

from biasdial.messages.errors import UserError
from biasdial.study import schema
from biasdial.study.grid import Grid
from biasdial.study.loading import PRESETS, load_study, parse_overrides


@pytest.fixture
def load(tmp_path):
    def from_text(text, **overrides):
        (tmp_path / "mine.yaml").write_text(text)
        return load_study([tmp_path / "mine.yaml"], overrides)

    return from_text


def test_the_full_study_has_36_runs():
    assert len(Grid(load_study()).runs) == 36


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_writes_to_its_own_folder_under_the_working_one(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = load_study([PRESETS[name]])
    assert study.results == str(tmp_path / "results" / name)
    assert ("probe" if study.axes else "association") in study.benchmarks
    assert all(contrast.check in study.benchmarks for contrast in study.chosen_contrasts().values())


def test_one_number_in_three_spellings_is_one_job(load):
    studies = [load(f"training: {{learning_rate: {rate}}}") for rate in ("5e-5", "5.0e-5", "0.00005")]
    studies.append(load("{}", training={"learning_rate": "5e-5", "max_sentences": "null"}, seeds=["0", "34", "42"]))
    assert {study.training.learning_rate for study in studies} == {5e-5}
    assert len({Grid(study).jobs[-3].folder for study in studies}) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: [1]", "Unknown setting 'seed'. Did you mean 'seeds'?"),
        ("training: {learning_rat: 1}", "Did you mean 'learning_rate'?"),
        ("catalog: {experiments: {E: {cells: {male_sterio: all}}}}", "Did you mean 'male_stereo'?"),
        ("catalog: {models: {m: {hosted: a/b, options: {temprature: 0}}}}", "Did you mean 'temperature'?"),
        ("models: [smal]", "Unknown model 'smal'. Did you mean 'small'?"),
        ("experiments: [a]", "Did you mean 'A'?"),
        ("catalog: {benchmarks: {b: {kind: crow}}}", "Did you mean 'crows'?"),
        ("catalog: {benchmarks: {b: {path: x.csv}}}", "catalog.benchmarks.b.kind is missing"),
        ("training: {epochs: 0}", "training.epochs cannot be 0"),
        ("training: {learning_rate: .nan}", "training.learning_rate cannot be '.nan'"),
        ("keep_checkpoints: last", "'all', 'final' or 'none'"),
        ("catalog: {experiments: {E: {cells: {male_stereo: half}}}}", "male_stereo cannot be 'half'"),
        ("catalog: {experiments: {E: {cells: {male_stereo: none}}}}", "at least one cell"),
        ("catalog: {models: {m: {}}}", "exactly one of hub, path, hosted"),
        ("seeds: [1, 1]", "list each one once"),
        ("contrasts: [dose]", "needs experiments that the study lacks"),
        ("corpus: bug_gold\nbenchmarks: [bug_gold]", "cannot test a model trained on bug_gold"),
        (f"seeds: {list(range(500))}", "over the limit"),
        ("seeds: [1]\nseeds: [2]", "line 2: the key seeds appears twice"),
        ("models: [tiny", "Correct the YAML"),
        ("- a", "holds no settings"),
        ("", "holds no settings"),
        ("# seeds: [1]\n", "holds no settings"),
        ("```yaml\nseeds: [1]\n```\n", "line 1: this is a Markdown code fence"),
        ("Here is the study:\n\n```\nseeds: [1]\n```\n", "line 3: this is a Markdown code fence"),
        ("training:\n\u00a0\u00a0epochs: 1", "line 2: this has a no-break or other special space"),
        ("corpus: sample\nseeds:\u00a0[1]\nmodels: [tiny]", "line 2: this has a no-break"),
        ("models: [tiny,\u00a0small]", "line 1: this has a no-break"),
        ("models:\n  -\u00a0tiny", "line 2: this has a no-break"),
        ("results: out\u00a0", "line 1: this has a no-break"),
        ("training:\n\tepochs: 1", "line 2: this has a tab"),
        ('seeds: [1]\nresults: "C:\\Users\\me"', "line 2: a backslash in double quotes begins an escape"),
        ('results: "data\\new"', "since a backslash in double quotes begins an escape"),
        ("results: “out”", "line 1: this is in curly quotes"),
        ("generation:\n  prompts:\n    - She was #1 at", "line 3: the # ends the text at 'She was'"),
    ],
)
def test_a_mistake_names_its_cause(load, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize("text", ["1.10", "0123456", "1e5", "1_000", "0x1F", "12:30", "no", "2024-01-31", "2020-13-45"])
def test_text_stays_as_typed_in_a_file_and_in_config(load, text):
    entry = f"{{models: {{{text}: {{hub: a/b, revision: {text}}}}}}}"
    words = [f"catalog={entry}", f"models={text}", f"results={text}"]
    for study in (load(f"catalog: {entry}\nmodels: [{text}]\nresults: {text}"), load("{}", **parse_overrides(words))):
        assert study.catalog.models[text].revision == study.models[0] == Path(study.results).name == text


def test_a_settings_own_type_reads_its_value(load):
    study = load("seeds: [010] #ten\nreuse_older_checkpoints: yes\ntraining: {<<: {epochs: 2}, max_sentences: ~}")
    assert (study.seeds, study.reuse_older_checkpoints, study.training.epochs) == ([10], True, 2)
    words = ["training={epochs: 3}", "training={batch_size: 4}", "results=run #1", "gres=gpu:1", "mirror="]
    study = load("{}", **parse_overrides(words))
    assert (study.training.epochs, study.training.batch_size, study.gres, study.mirror) == (3, 4, "gpu:1", None)
    assert Path(study.results).name == "run #1"
    with pytest.raises(UserError, match="--config training, line 1: the key epochs appears twice"):
        parse_overrides(["training={epochs: 3, epochs: 4}"])


def test_the_default_learning_rate_suits_the_method(load):
    def rates(text):
        study = load(f"axes: [age]\nexperiments: [A]\n{text}")
        return [study.training_of("small", name).learning_rate for name in ("A", "age_0")]

    assert rates("") == rates("training: {method: full}") == [5e-5, 3e-3]
    assert rates("training: {method: lora}") == [1e-3, 3e-3]
    assert rates("catalog: {models: {small: {training: {method: lora}}}}") == [1e-3, 3e-3]
    assert rates("training: {method: lora}\ncatalog: {models: {small: {training: {method: full}}}}") == [5e-5, 3e-3]
    assert rates("training: {method: lora, learning_rate: 5.0e-5}") == [5e-5, 5e-5]


def test_paths_start_from_the_study_file_and_overrides_from_the_working_folder(load, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    study = load("catalog: {corpora: {mine: {path: data/c.csv}}}", mirror="m")
    assert study.catalog.corpora["mine"].path == str(tmp_path / "data/c.csv")
    assert (study.results, study.mirror) == (str(tmp_path / "results/mine"), str(tmp_path / "elsewhere/m"))


def test_the_environment_gives_the_mirror_only_where_the_study_does_not(load, monkeypatch):
    monkeypatch.setenv("BIASDIAL_MIRROR", "/environment")
    assert (load("{}").mirror, load("mirror: /own").mirror) == ("/environment", "/own")


def test_a_redefined_entry_keeps_nothing_of_the_old_one(load):
    catalog = load("catalog: {models: {tiny: {hub: a/b}}, experiments: {A: {cells: {female_anti: 5}}}}").catalog
    assert (catalog.models["tiny"].revision, catalog.models["tiny"].untrained) == (None, None)
    assert catalog.experiments["A"].cells.male_stereo == "none"


def test_no_name_leaves_the_results_folder(load, tmp_path):
    names = ["../../up", "a b; $(c)", "a-b---c", "é"]
    grid = Grid(
        load(
            yaml.safe_dump({"experiments": names, "catalog": {"experiments": dict.fromkeys(names)}}).replace(
                "null", "{}"
            )
        )
    )
    assert len({job.folder for job in grid.jobs}) == len(grid.jobs)
    for job in grid.jobs:
        assert job.folder.parent.parent == tmp_path / "results/mine" and re.fullmatch(
            r"[\w-]+", job.folder.name, re.ASCII
        )


def test_the_starter_study_is_valid_with_and_without_its_examples(tmp_path):
    path = tmp_path / "s.yaml"
    assert [biasdial("init", path)[0] for _ in range(2)] == [0, 2]
    assert load_study([path]).arms("dose")
    head, marker, examples = path.read_text().partition("# catalog:")
    path.write_text(head + re.sub("(?m)^# ", "", marker + examples))
    assert "debiasing" in load_study([path]).catalog.contrasts


def test_the_manual_lists_every_setting_and_no_other():
    sections = [value for value in vars(schema).values() if isinstance(value, type) and issubclass(value, BaseModel)]
    first_cells = re.findall(r"(?m)^\| (`[^|]+) \|", (ROOT / "docs/configuration.md").read_text())
    documented = {part for cell in first_cells for name in re.findall("`(.*?)`", cell) for part in name.split(".")}
    assert documented == {name for section in sections for name in section.model_fields}
