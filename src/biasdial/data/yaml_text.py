"""The YAML that users write, read so that text stays as it was typed and every fault has its line."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from biasdial.messages.errors import UserError

Place = Sequence[str | int]  # the keys and the positions, from 0, that lead to a value
Parsed = tuple[Any, yaml.Node | None]  # the content, and the tree that knows its lines

BACKSLASHES = "a backslash in double quotes begins an escape. Write a path with / or in single quotes."
_CURLY_QUOTES = "“”„‘’«»"
_ODD_SPACE = r"[^\S \t\r\n]"


class _FaultError(Exception):
    """With a mark and a message."""


class _Loader(yaml.SafeLoader):
    """YAML would make 1.1 of `1.10`, false of `no` and 42798 of `0123456`. Here a setting's own type decides."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012
    cut_short = r" +#\d"  # what follows a text, and is more likely its rest than a comment

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML lets a repeated key replace the first in silence."""
        seen = set()
        for key, _ in node.value:
            if (name := _name(key)) in seen:
                raise _FaultError(key.start_mark, f"the key {name[:60]} appears twice. Rename or remove one.")
            seen.add(name)
        self.flatten_mapping(node)
        return {self.key_of(key): self.construct_object(value, deep) for key, value in node.value}

    def key_of(self, key: yaml.Node) -> str:
        return key.value if isinstance(key, yaml.ScalarNode) else _name(key)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):  # under a tag, such as !!int
            raise _FaultError(node.start_mark, "YAML cannot read a value. Put each piece of text in quotes.") from None

    def scan_plain(self) -> yaml.ScalarToken:
        """Text without quotes is checked here, before the parser fails over it further down."""
        token: yaml.ScalarToken = super().scan_plain()
        text = token.value
        if re.search(rf"(^|^-|[:\n]| ){_ODD_SPACE}|{_ODD_SPACE}$", text):
            problem = "this has a no-break or other special space, which YAML takes for text. Type a plain one."
        elif text[0] in _CURLY_QUOTES and (text[-1] in _CURLY_QUOTES or self.flow_level):
            problem = 'this is in curly quotes, which YAML takes for part of the text. Use "straight" ones.'
        elif re.compile(self.cut_short).match(self.buffer, token.end_mark.pointer):
            problem = f"the # ends the text at {text[-60:]!r}. Put it all in quotes, or a space after a comment's #."
        else:
            return token
        raise _FaultError(token.start_mark, problem)


for _tag, _pattern in {"null": "~|null|Null|NULL|", "bool": "true|True|TRUE|false|False|FALSE", "merge": "<<"}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


class _ProseLoader(_Loader):
    """For a file of sentences, whose spacing is tidied anyway."""

    cut_short = r" +#\S"

    def __init__(self, text: str) -> None:
        super().__init__(re.sub(_ODD_SPACE, " ", text))

    def key_of(self, key: yaml.Node) -> str:
        return _name(key)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())


def read_yaml(path: Path, what: str, most_bytes: int, is_prose: bool = False) -> Parsed:
    try:
        with path.open("rb") as file:
            written = file.read(most_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from error
    if len(written) > most_bytes:
        raise _too_long(str(path), most_bytes)
    encoding = "utf-16" if written.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        return parse_yaml(written.decode(encoding), str(path), most_bytes, is_prose)
    except UnicodeDecodeError as error:
        line = written[: error.start].decode(encoding).count("\n")
        raise UserError(f"{path}, line {line + 1}: this is not UTF-8 text. Save the file as UTF-8.") from None


def parse_yaml(text: str, origin: str, most_bytes: int, is_prose: bool = False) -> Parsed:
    try:
        loader = (_ProseLoader if is_prose else _Loader)(text)
        if (root := loader.get_single_node()) and _length(root) > 2 * most_bytes:
            raise _too_long(origin, most_bytes)
        return root and loader.construct_document(root), root
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        problem = "this holds a control character. Remove it, and save the file as plain UTF-8 text."
    except yaml.MarkedYAMLError as error:
        line, problem = _explained(error, text)
    except _FaultError as error:
        line, problem = error.args[0].line, error.args[1]
    except RecursionError:
        line = loader.marks[-1].line if loader.marks else 0  # of the innermost open bracket
        problem = "this is nested too deeply. Put each piece of text in quotes."
    raise UserError(f"{origin}, line {line + 1}: {problem}")


def _explained(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    line = error.problem_mark.line if error.problem_mark else 0
    if fence := re.search(r"(?m)^\W*(```|~~~)", text):
        return text.count("\n", 0, fence.end()), "this is a Markdown code fence. Keep only what is between the two."
    if "escape" in str(error.problem):
        return line, BACKSLASHES
    if "'\\t'" in str(error.problem):
        return line, "this has a tab. Use spaces."
    # A bracket or a quote that is never closed is only noticed further down.
    begun = error.context_mark.line if error.context_mark and "block" not in str(error.context) else line
    return line, (
        f"{error.problem}{f', in what begins on line {begun + 1}' * (begun != line)}. Correct the YAML: close each "
        "bracket, indent alike what belongs together, and put in quotes any text with a colon, a comma or a brace."
    )


def _too_long(origin: str, most_bytes: int) -> UserError:
    return UserError(f"{origin} is over the limit of {most_bytes:,} bytes. Shorten it.")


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
