"""The import directions of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest
from support.commands import ROOT

PACKAGE = ROOT / "src/biasdial"
BASICS = {"errors", "files", "limits", "progress"}
MAY_IMPORT = {
    "engine": {"numpy", "torch", "transformers"},
    "data": {"datasets", "fastexcel", "ftfy", "numpy", "polars", "pyarrow", "requests"},
    "benchmarks": {"data", "inspect_ai", "numpy", "polars"},
    "analysis": {"benchmarks", "data", "study.schema", "numpy", "polars", "scipy"},
    "report": {"analysis", "data", "altair", "jinja2", "polars", "vl_convert"},
    "study": {"benchmarks.registry", "data.sources", "fingerprints", "hardware", "pydantic", "snakemake", "yaml"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".removeprefix("biasdial.") for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_it_may(layer):
    allowed = tuple(f"{name}." for name in MAY_IMPORT[layer] | BASICS | {layer} | sys.stdlib_module_names)
    found = [(path.name, name) for path in (PACKAGE / layer).glob("*.py") for name in imports(path)]
    assert found and [(file, name) for file, name in found if not f"{name}.".startswith(allowed)] == []


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("biasdial.cli.main", {"numpy", "polars", "pydantic", "snakemake", "torch"}),
        ("biasdial.study.pipeline", {"datasets", "polars", "torch", "transformers"}),
        ("biasdial.stages.report, biasdial.stages.aggregate", {"torch", "transformers"}),
    ],
)
def test_what_must_start_quickly_loads_nothing_heavy(module, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not absent & set(loaded.split())
