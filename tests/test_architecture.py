"""The import directions of docs/architecture.md."""

import ast
import re
import subprocess
import sys

import pytest
from support.commands import ROOT

PACKAGE = ROOT / "src/biasdial"
BASICS = {"messages", "store.files"}
MAY_IMPORT = {
    "messages": {"tqdm"},
    "launcher": {"models.gpus"},
    "store": {"filelock"},
    "study": {"store", "__version__", "benchmarks.registry", "data.sources", "data.limits", "doses.settings"}
    | {"benchmarks.harness_files", "doses.axis_file", "data.yaml_text"}
    | {
        "doses.gender.settings",
        "models.folders",
        "models.gpus",
        "training.memory",
        "training.schedule",
        "filelock",
        "pydantic",
        "yaml",
    },
    "data": {"datasets", "fastexcel", "polars", "pyarrow", "pydantic", "requests", "yaml", "tqdm", "urllib3"},
    "doses": {"data", "ftfy", "numpy", "polars", "pydantic", "scipy", "yaml"},
    "models": {"huggingface_hub", "inspect_ai", "peft", "safetensors", "torch", "transformers"},
    "training": {"models", "numpy", "peft", "torch", "transformers"},
    "benchmarks": {"data", "doses", "models.base", "analysis.metrics", "numpy", "polars"}
    | {"datasets", "inspect_ai", "lm_eval", "yaml"},
    "analysis": {"benchmarks", "data", "doses", "study.schema", "numpy", "polars", "pydantic", "scipy"},
    "report": {"analysis", "benchmarks.registry", "data", "doses", "study.schema"}
    | {"altair", "jinja2", "polars", "tabulate", "vl_convert"},
    "export": {"analysis", "benchmarks", "data", "report", "stages.aggregate", "study", "__version__"}
    | {"polars", "pyarrow", "pydantic"},
}
KNOW_OF_GENDER = ("doses/gender/", "benchmarks/", "report/paper.py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".removeprefix("biasdial.") for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_it_may(layer):
    allowed = tuple(f"{name}." for name in MAY_IMPORT[layer] | BASICS | {layer} | sys.stdlib_module_names)
    found = [(path.name, name) for path in (PACKAGE / layer).rglob("*.py") for name in imports(path)]
    assert found and [(file, name) for file, name in found if not f"{name}.".startswith(allowed)] == []


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("biasdial.cli.main", {"numpy", "polars", "pydantic", "snakemake", "torch"}),
        (
            "biasdial.study.costs, biasdial.study.loading, biasdial.study.hardware",
            {"datasets", "polars", "torch", "transformers"},
        ),
        ("biasdial.stages.report, biasdial.stages.aggregate, biasdial.stages.score", {"torch", "transformers"}),
        ("biasdial.cli.export, biasdial.cli.report", {"datasets", "snakemake", "torch", "transformers"}),
    ],
)
def test_what_must_start_quickly_loads_nothing_heavy(module, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not absent & set(loaded.split())


def test_gender_stays_behind_its_axis():
    lines = (
        f"{path.relative_to(PACKAGE)}: {line}"
        for path in PACKAGE.rglob("*.py")
        for line in path.read_text().splitlines()
        if not str(path.relative_to(PACKAGE)).startswith(KNOW_OF_GENDER) and "biasdial.doses.bug" not in line
    )
    found = [line for line in lines if re.search(r"(?i)gender|pronoun|profession|occupation|male|\bbug|\bs?he\b", line)]
    assert [line for line in found if not line.startswith("cli/main.py")] == []  # whose help names the benchmarks
