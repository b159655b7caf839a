"""The kinds of model that `[model] kind` can name."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from littlebang.runners.model import Model, Request
from littlebang.runners.settings import known_kind

# Imported on demand, so that a campaign pays only for the kind that it uses.
KINDS = {
    "chain": ("littlebang.runners.chain", "ChainModel"),
    "command": ("littlebang.runners.programs.command_model", "CommandModel"),
    "python": ("littlebang.runners.python_model", "PythonModel"),
    "table": ("littlebang.runners.table_model", "TableModel"),
}


def load_model(
    table: Mapping[str, Any], *, systems: Mapping[str, Any], requests: Sequence[Request], folder: Path
) -> Model:
    """Build the model of a campaign's `[model]` and `[systems]` tables. Paths start at `folder`."""
    module, name = KINDS[known_kind(table.get("kind"), KINDS, "model.kind")]
    model: Model = getattr(import_module(module), name)(
        table, systems=systems, requests=requests, folder=folder
    )
    return model
