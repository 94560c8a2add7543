"""The import directions of docs/architecture.md."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest
from support.commands import ROOT

PACKAGE = ROOT / "src/biasdial"
BASICS = {"messages", "store.files"}
MAY_IMPORT = {
    "messages": {"tqdm"},
    "store": {"filelock"},
    "study": {"store", "__version__", "benchmarks.registry", "benchmarks.harness.files", "filelock", "pydantic", "yaml"}
    | {"data.sources", "data.limits", "data.yaml_text", "doses.settings", "doses.bug.settings", "doses.sources"}
    | {"models.folders", "models.gpus", "models.replies", "training.memory", "training.schedule"},
    "store/migrations": {"store", "study", "benchmarks", "data", "doses", "training.schedule", "polars", "torch"},
    "data": {"datasets", "fastexcel", "polars", "pyarrow", "pydantic", "requests", "yaml", "tqdm", "urllib3"},
    "doses": {"data", "ftfy", "numpy", "polars", "pydantic", "scipy", "yaml"},
    "models": {"huggingface_hub", "inspect_ai", "jinja2", "peft", "safetensors", "torch", "transformers"},
    "training": {"models", "numpy", "peft", "torch", "transformers"},
    "benchmarks": {"data", "doses", "models.base", "models.replies", "numpy", "polars"}
    | {"datasets", "inspect_ai", "lm_eval", "pydantic", "vaderSentiment", "yaml"},
    "analysis": {"benchmarks", "data", "doses", "models.base", "study.schema", "numpy", "polars", "pydantic", "scipy"},
    "report": {"analysis", "benchmarks.registry", "data", "doses", "study.schema"}
    | {"altair", "jinja2", "polars", "tabulate", "vl_convert"},
    "export": {"analysis", "benchmarks", "data", "report", "stages.aggregate", "study", "__version__"}
    | {"polars", "pyarrow", "pydantic"},
}
KNOW_OF_GENDER = ("doses/", "benchmarks/", "report/paper.py")
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".removeprefix("biasdial.") for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_it_may(layer):
    allowed = tuple(f"{name}." for name in MAY_IMPORT[layer] | BASICS | {layer} | sys.stdlib_module_names)
    own = [path for path in (PACKAGE / layer).rglob("*.py") if layer != "store" or "migrations" not in path.parts]
    found = [(path.name, name) for path in own for name in imports(path)]
    assert found and [(file, name) for file, name in found if not f"{name}.".startswith(allowed)] == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count too."""
    graph = {
        module: {other for name in imports(path) for other in (name, name.rpartition(".")[0]) if other in MODULES}
        for module, path in MODULES.items()
    }
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()  # raises, and names the circle


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("biasdial, biasdial.cli.main", {"numpy", "polars", "pydantic", "snakemake", "torch"}),
        (
            "biasdial.study.costs, biasdial.store.migrations.opening, biasdial.study.hardware",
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
    assert {line.partition(":")[0] for line in found} == {"cli/main.py"}  # whose help names the benchmarks
