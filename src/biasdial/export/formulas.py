"""A derived metric's expression as plain data: a number, a metric's name, null, or [operation, operand, ...].

Polars can save an expression itself, but loading one may run code, and its format changes between releases.
"""

import json
import operator
from collections.abc import Callable

import polars as pl
from pydantic import JsonValue

from biasdial.store.files import Json

# By its name in a formula: what polars calls it, and how it is computed.
_OPERATIONS: dict[str, tuple[JsonValue, Callable[..., pl.Expr]]] = {
    "+": ("Plus", operator.add),
    "-": ("Minus", operator.sub),
    "*": ("Multiply", operator.mul),
    "/": ("TrueDivide", operator.truediv),
    "<": ("Lt", operator.lt),
    "<=": ("LtEq", operator.le),
    ">": ("Gt", operator.gt),
    ">=": ("GtEq", operator.ge),
    "==": ("Eq", operator.eq),
    "!=": ("NotEq", operator.ne),
    "and": ("And", operator.and_),
    "or": ("Or", operator.or_),
    "if": ("Ternary", lambda condition, then, otherwise: pl.when(condition).then(then).otherwise(otherwise)),
    "negate": ("Negate", operator.neg),
    "abs": ("Abs", pl.Expr.abs),
    "sign": ("Sign", pl.Expr.sign),
    "power": ({"Pow": "Generic"}, operator.pow),
    "sqrt": ({"Pow": "Sqrt"}, pl.Expr.sqrt),
    "exp": ("Exp", pl.Expr.exp),
    "log": ("Log", pl.Expr.log),
    "log1p": ("Log1p", pl.Expr.log1p),
    "tanh": ({"Trigonometry": "Tanh"}, pl.Expr.tanh),
    "min": ("MinHorizontal", pl.min_horizontal),
    "max": ("MaxHorizontal", pl.max_horizontal),
    "sum": ({"SumHorizontal": {"ignore_nulls": True}}, pl.sum_horizontal),
    "mean": ({"MeanHorizontal": {"ignore_nulls": True}}, pl.mean_horizontal),
    "clip": ({"Clip": {"has_min": True, "has_max": True}}, pl.Expr.clip),
    "at least": ({"Clip": {"has_min": True, "has_max": False}}, lambda value, low: value.clip(lower_bound=low)),
    "at most": ({"Clip": {"has_min": False, "has_max": True}}, lambda value, high: value.clip(upper_bound=high)),
}


def formula_of(expression: pl.Expr) -> JsonValue:
    """Raises ValueError if it does more than those operations."""
    try:
        return _formula(json.loads(expression.meta.serialize(format="json")))
    except pl.exceptions.PolarsError as error:
        raise ValueError("a Python function") from error


def _formula(node: Json) -> JsonValue:
    match node:
        case {"Column": str(name)}:
            return name
        case {"Literal": {"Scalar": {"Null": _}}}:
            return None
        case {"Literal": {"Dyn": dict(typed)} | {"Scalar": dict(typed)}}:
            [value] = typed.values()
            if not isinstance(value, int | float):
                raise ValueError("a constant that is not a finite number")
            return value
        case {"Alias": [inner, _]} | {"Cast": {"expr": inner, "dtype": {"Literal": "Float64"}}}:
            return _formula(inner)
        case {"BinaryExpr": {"op": called, "left": left, "right": right}}:
            return _applied(called, [left, right])
        case {"Ternary": {"predicate": condition, "truthy": then, "falsy": otherwise}}:
            return _applied("Ternary", [condition, then, otherwise])
        case {"Function": {"function": called, "input": operands}}:
            return _applied(called, operands)
    raise ValueError(f"polars' {next(iter(node))}")


def _applied(called: JsonValue, operands: list[Json]) -> JsonValue:
    for name, (known, _) in _OPERATIONS.items():
        if known == called:
            return [name, *map(_formula, operands)]
    raise ValueError(f"polars' {called}")


def expression_of(formula: JsonValue) -> pl.Expr:
    match formula:
        case str():
            return pl.col(formula)
        case int() | float() | None:
            return pl.lit(formula)
        case [str(name), *operands] if name in _OPERATIONS:
            return _OPERATIONS[name][1](*map(expression_of, operands))
    raise ValueError("a metric's formula has an unknown operation")
