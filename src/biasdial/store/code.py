"""Hashes of a user's benchmark, which is keyed by its code. Comments and layout do not count."""

import ast
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from biasdial.messages.errors import UserError
from biasdial.store.files import digest, file_hash

# A benchmark's members that turn item scores into metrics. Editing one rescores nothing.
STATISTICS = {"judgements", "metrics", "breakdowns", "caveat", "primary_metric", "neutral", "margin"}


class Module(NamedTuple):
    path: Path
    file_hash: str
    scoring_hash: str  # without the statistics
    whole_hash: str
    imports: list[str]


def users_modules(name: str) -> dict[str, Module]:
    """The module, and those that it imports from its own package or from the folder beside it."""
    if _module_file(name) is None:
        raise UserError(f"Cannot find the benchmark's module {name}. Install it, or add it to PYTHONPATH.")
    own_package = name.partition(".")[0]
    home = _home(own_package)
    modules: dict[str, Module] = {}
    waiting = [name]
    while waiting:
        module = waiting.pop()
        package = module.partition(".")[0]
        is_own = package != "biasdial" and (package == own_package or (home and _home(package) == home))
        if is_own and module not in modules and (path := _module_file(module)):
            modules[module] = _analyse(path, module)
            waiting += modules[module].imports
    return modules


def _home(package: str) -> Path | None:
    """The folder that a package is imported from, unless it is installed among others."""
    path = _module_file(package)
    if path is None or {"site-packages", "dist-packages"} & set(path.parts):
        return None
    return path.parents[1] if path.name == "__init__.py" else path.parent


def _module_file(module: str) -> Path | None:
    """Found without importing the module, or any package above it."""
    top, *parts = module.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() and top != "__main__" else None
    if spec is None:
        return None
    if not spec.submodule_search_locations:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") and not parts else None
    places = [Path(folder, *parts) for folder in spec.submodule_search_locations]
    files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
    return next((file for file in files if file.is_file()), None)


def _analyse(path: Path, module: str) -> Module:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}, is not valid Python ({error.msg}). Correct it.") from error
    imports = list(_imports(tree, module if path.name == "__init__.py" else module.rpartition(".")[0]))
    whole_hash = digest(_shape(tree))
    _drop_statistics(tree)
    return Module(path, file_hash(path), digest(_shape(tree)), whole_hash, imports)


def _drop_statistics(tree: ast.Module) -> None:
    """Remove the members of classes that only the aggregate reads, unless the module itself reads them too."""
    unread = STATISTICS - {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}

    def name(member: Any) -> str | None:
        target = member.targets[0] if isinstance(member, ast.Assign) else getattr(member, "target", None)
        return getattr(member, "name", getattr(target, "id", None))

    for node in tree.body:
        if isinstance(node, ast.ClassDef) and node.bases:
            node.body = [member for member in node.body if name(member) not in unread]


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, package)


def _shape(node: Any) -> Any:
    """A syntax tree without docstrings and empty fields, the latter so that Python's version does not count."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _shape(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
    if isinstance(node, list):
        return [
            _shape(item) for item in node if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))
        ]
    return node
