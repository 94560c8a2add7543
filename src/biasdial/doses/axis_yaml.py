"""An axis file's YAML, read so that every fault can be given its line."""

import codecs
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from biasdial.data import limits
from biasdial.messages.errors import UserError

Place = Sequence[str | int]  # the keys and the positions, from 0, that lead to a value


class _Loader(yaml.SafeLoader):
    """Keys are taken as written, so that a group may be called `no`, and a repeated key is refused."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key, value in node.value:
            if (name := _name(key)) in mapping:
                raise _FaultError(key.start_mark, f"the key {name[:60]} appears twice. Rename or remove one.")
            mapping[name] = self.construct_object(value, deep)
        return mapping

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):  # such as what looks like a date and is none
            raise _FaultError(node.start_mark, "YAML cannot read a value. Put each piece of text in quotes.") from None


class _FaultError(Exception):
    """With a mark and a message."""


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())


def read_yaml(path: Path) -> tuple[Any, yaml.Node | None]:
    """The content, and the tree that knows its lines."""
    try:
        with path.open("rb") as file:
            written = file.read(limits.AXIS_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the axis file {path}: {error.strerror}. Check the path.") from error
    too_long = UserError(f"{path} is over the limit of {limits.AXIS_FILE_BYTES:,} bytes for an axis file. Shorten it.")
    if len(written) > limits.AXIS_FILE_BYTES:
        raise too_long
    encoding = "utf-16" if written.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = written.decode(encoding)
        loader = _Loader(text)
        if (root := loader.get_single_node()) and _length(root) > 2 * limits.AXIS_FILE_BYTES:
            raise too_long
        return root and loader.construct_document(root), root
    except UnicodeDecodeError as error:
        line = written[: error.start].decode(encoding).count("\n")
        problem = "this is not UTF-8 text. Save the file as UTF-8."
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        problem = "this holds a control character. Remove it, and save the file as plain UTF-8 text."
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # A bracket or a quote that is never closed is only noticed further down.
        begun = error.context_mark.line if error.context_mark and "block" not in str(error.context) else line
        problem = (
            f"{error.problem}{f', in what begins on line {begun + 1}' * (begun != line)}. Correct the YAML: use plain "
            "spaces, not tabs or no-break ones, and put each frame in quotes."
        )
    except _FaultError as error:
        line, problem = error.args[0].line, error.args[1]
    except RecursionError:
        line = loader.marks[-1].line if loader.marks else 0  # of the innermost open bracket
        problem = "this is nested too deeply. Put each piece of text in quotes."
    raise UserError(f"{path}, line {line + 1}: {problem}")


def line_of(root: yaml.Node, place: Place) -> int:
    """Of the value at that place, or of the nearest above it that exists."""
    node, mark = root, root.start_mark
    for step in place:
        if isinstance(node, yaml.MappingNode) and (found := [item for item in node.value if _name(item[0]) == step]):
            key, node = found[0]
            mark = key.start_mark
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            mark = node.start_mark
    return mark.line + 1


def _name(key: yaml.Node) -> str:
    return tidy(key.value) if isinstance(key, yaml.ScalarNode) else "{...}"


def _length(root: yaml.Node) -> int:
    """With every alias written out, which can make a short file enormous."""

    @cache
    def length(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value)
        parts = [part for item in node.value for part in item] if isinstance(node, yaml.MappingNode) else node.value
        return 1 + sum(map(length, parts))

    return length(root)
