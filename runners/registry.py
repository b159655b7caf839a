"""The kinds of model that `[model] kind` can name."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from littlebang.runners.model import Model, ModelInputError, Request
from littlebang.runners.settings import suggest

# Imported on demand, so that a campaign pays only for the kind that it uses.
KINDS = {
    "chain": ("littlebang.runners.chain", "ChainModel"),
    "python": ("littlebang.runners.python_model", "PythonModel"),
}


def load_model(
    table: Mapping[str, Any], *, systems: Mapping[str, Any], requests: Sequence[Request], folder: Path
) -> Model:
    """Build the model of a campaign's `[model]` and `[systems]` tables. Paths start at `folder`."""
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        problem = "is missing" if kind is None else f"{kind!r} is unknown"
        raise ModelInputError(f"model.kind: {problem}. {suggest(str(kind), KINDS)}")
    module, name = KINDS[kind]
    model: Model = getattr(import_module(module), name)(
        table, systems=systems, requests=requests, folder=folder
    )
    return model
