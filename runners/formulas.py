"""Arithmetic that is written as text, for arrays. It is walked as a tree and never run as code."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from littlebang.runners.model import Array
from littlebang.runners.settings import PLACEHOLDER, Settings, suggest

MOST_CHARACTERS = 2000
_MOST_LEVELS = 100
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: pow,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: lambda a, b: 1.0 * (a < b),
    ast.LtE: lambda a, b: 1.0 * (a <= b),
    ast.Gt: lambda a, b: 1.0 * (a > b),
    ast.GtE: lambda a, b: 1.0 * (a >= b),
}
_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    **{name: (1, getattr(np, name)) for name in ("abs", "sign", "sqrt", "exp", "log", "sin", "cos", "tanh")},
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "where": (3, np.where),
}
"""Each with the number of its arguments."""

_Term = Callable[[Mapping[str, Any]], Any]


class Formula:
    """A name may stand in braces, and has to if it is no identifier. Bad text raises `ValueError`."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"a formula may have up to {MOST_CHARACTERS} characters.")
        self.text, self.names = text, set[str]()
        self._braced = {f"_braced_{number}": name for number, name in enumerate(PLACEHOLDER.findall(text))}
        stand_ins = iter(self._braced)
        try:
            tree = ast.parse(
                " ".join(PLACEHOLDER.sub(lambda _: f" {next(stand_ins)} ", text).split()), mode="eval"
            )
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError(
                f"this is not a formula: {getattr(error, 'msg', 'it is nested too deeply')}."
            ) from None
        self._term = self._build(tree.body, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text,)

    def _build(self, node: ast.expr, level: int) -> _Term:
        if level > _MOST_LEVELS:
            raise ValueError(f"a formula may have up to {_MOST_LEVELS} levels.")
        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
                return lambda _: np.float64(number)
            case ast.Name(id=word):
                self.names.add(name := self._braced.get(word, word))
                return lambda values: np.asarray(values[name], float)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                function, arguments = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                function, arguments = _OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=word), arguments, []):
                if word not in _FUNCTIONS:
                    raise ValueError(f"there is no function {word!r}. {suggest(word, _FUNCTIONS)}")
                count, function = _FUNCTIONS[word]
                if len(arguments) != count:
                    raise ValueError(f"{word} takes {count} arguments, not {len(arguments)}.")
            case _:
                part = reduce(
                    lambda text, pair: text.replace(*pair), reversed(self._braced.items()), ast.unparse(node)
                )
                raise ValueError(
                    f"{part!r} is not allowed. Use numbers, names, + - * / ** < > and functions."
                )
        terms = [self._build(argument, level + 1) for argument in arguments]
        return lambda values: function(*(term(values) for term in terms))

    def __call__(self, values: Mapping[str, Any]) -> Array:
        """The result, broadcast over the `values` of the names. It is NaN where it is undefined."""
        with np.errstate(all="ignore"):
            return np.asarray(self._term(values))

    def filled(self, texts: Mapping[str, str]) -> str:
        """The text, with these in place of names that stand in braces."""
        return PLACEHOLDER.sub(lambda found: texts.get(found[1], found[0]), self.text)


class Function(Settings):
    """A function of the parameters and of one variable, such as eta/s(T), from `min` to `max`."""

    formula: str
    variable: str = "T"
    min: float
    max: float
    label: str | None = None
    axis: str | None = None
    """The label of the variable."""
    keep: list[str] = Field(default_factory=list)
    """Its parameters that also reach the model in another way, so that it cannot stand for them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        Formula(self.formula)
        if self.min >= self.max:
            raise ValueError("min should be smaller than max.")
        return self

    @property
    def parameters(self) -> set[str]:
        return Formula(self.formula).names - {self.variable}
