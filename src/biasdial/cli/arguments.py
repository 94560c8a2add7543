"""From the command's arguments to the options of a question."""

from argparse import Namespace
from dataclasses import fields
from typing import Any, TypeVar

from biasdial.questions.options import Options
from biasdial.study.loading import parse_overrides

Kind = TypeVar("Kind", bound=Options)


def options_of(kind: type[Kind], arguments: Namespace) -> Kind:
    given: dict[str, Any] = vars(arguments) | {"config": parse_overrides(getattr(arguments, "config", []))}
    return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})
