"""Placeholders within the arguments and the configuration files of a program."""

import re
from collections.abc import Mapping

_SPEC = r"(?=[^}])(?:[^{}\s]?[<>^])?[+-]?0?\d{0,2}(?:d|(?:\.\d{1,2})?[eEfFgG%]?)"
_PLACEHOLDER = re.compile(
    rf"(?<!\$)\{{(?P<escaped>\{{)?(?P<name>[^\W\d][\w.+-]*)(?::(?P<spec>{_SPEC}))?\}}(?(escaped)\}})"
)
Value = float | int | str | bool


def as_text(value: Value) -> str:
    """In full. A whole number has no point, so that a program may read it as an integer."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(float(value))
    return str(int(value) if isinstance(value, bool) else value)


def names_in(text: str) -> list[str]:
    return [found["name"] for found in _PLACEHOLDER.finditer(text) if not found["escaped"]]


def filled(text: str, values: Mapping[str, Value]) -> str:
    """Replace {name} and {name:.3f}. {{name}} becomes {name}, and all other braces stay."""

    def one(found: re.Match[str]) -> str:
        if found["escaped"]:
            return found[0][1:-1]
        value, spec = values[found["name"]], found["spec"]
        if not spec or isinstance(value, str):
            return as_text(value)
        return format(round(value) if spec.endswith("d") else float(value), spec)

    return _PLACEHOLDER.sub(one, text)
