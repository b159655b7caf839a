"""The keys that an adapter passes on to its program."""

from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from littlebang.runners.programs.templates import Value, as_text
from littlebang.runners.settings import suggest


def _one_word(value: Value) -> Value:
    if len(as_text(value).split()) != 1:
        raise ValueError(f"{value!r} should be one word or number.")
    return value


Options = dict[
    Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")], Annotated[Value, AfterValidator(_one_word)]
]


def known_options(options: Options, known: Collection[str], program: str) -> Options:
    """With each key as `known` spells it. The program would ignore another, or the adapter sets it."""
    spelt = {name.lower(): name for name in known}
    for key in options:
        if key.lower() not in spelt:
            raise ValueError(f"{key!r} is not an option of {program} here. {suggest(key, known)}")
    return {spelt[key.lower()]: value for key, value in options.items()}


def key_lines(keys: Mapping[str, Value]) -> str:
    return "".join(f"{key} {as_text(value)}\n" for key, value in keys.items())
