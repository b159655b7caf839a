import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOREIGN = {
    "runners": {"dask", "distributed", "zarr", "emcee", "sklearn"},
    "analysis": {"dask", "distributed", "zarr", "numba"},
    "deploy": {"zarr", "numba", "emcee", "sklearn"},
}


def imported_by(package):
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parents = ["littlebang", *file.relative_to(ROOT).parts][: -node.level]
                base = ".".join(filter(None, [*parents, node.module]))
                yield from ((file, f"{base}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("package", FOREIGN)
def test_only_the_orchestrator_imports_the_others(package):
    imports = list(imported_by(package))
    assert imports
    for file, name in imports:
        top, second, *_ = [*name.split("."), None]
        assert top not in FOREIGN[package], f"{file} imports {name}"
        assert top != "littlebang" or second == package, f"{file} imports {name}"


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    markers = [
        file for top in (*FOREIGN, "orchestrator", "examples") for file in (ROOT / top).rglob("__init__.py")
    ]
    assert set(listed) == {".".join(["littlebang", *file.parent.relative_to(ROOT).parts]) for file in markers}


def test_help_and_status_import_nothing_heavy():
    code = "import sys, littlebang.orchestrator.cli, littlebang.orchestrator.status; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "pandas", "dask", "zarr", "numba", "matplotlib", "pydantic"} & set(loaded.split())
