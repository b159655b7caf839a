"""A user's Python file with all that it imports and reads, as it was when the campaign was read."""

import ast
import hashlib
import importlib.abc
import importlib.util
import os
import shutil
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from littlebang.runners.files import stamp
from littlebang.runners.model import InputChanged, ModelInputError, fingerprint
from littlebang.runners.tables import read_text


def local_sources(path: Path, folder: Path, sources: dict[Path, str]) -> dict[Path, str]:
    """Add to `sources` the file at `path`, and all that it imports from `folder`, directly or not."""
    sources[path] = read_text(path)
    try:
        tree = ast.parse(sources[path])
    except SyntaxError as error:
        raise ModelInputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [node.module]
        for top in (folder / name.partition(".")[0] for name in names):
            for module in [top.with_suffix(".py"), *sorted(top.glob("**/*.py"))]:
                if module.is_file() and module not in sources:
                    local_sources(module, folder, sources)
    return sources


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "blake2b").hexdigest()


def _guard(stamps: Mapping[str, object], mirror: str, event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook, for code that opens an input and not its copy, or starts a program that may do so."""
    if event == "open" and not isinstance(arguments[0], int):
        paths = stamps.keys() & {os.path.abspath(os.fsdecode(arguments[0]))}
    elif event in ("subprocess.Popen", "os.system") and mirror not in f"{arguments[:3]} {os.getcwd()}":
        paths = set(stamps)
    else:
        return
    for path in paths:
        if stamp(path) != stamps[path]:
            raise InputChanged(
                f"{path} has changed during the run, so the run stops and no results are mixed. "
                "A model that opens its inputs relative to __file__ gets copies, which never change."
            )


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, code: "UserCode") -> None:
        self._code = code

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:  # type: ignore[override]
        stem = self._code.path.parent.joinpath(*name.split("."))
        for file, folders in ((stem / "__init__.py", [str(stem)]), (Path(f"{stem}.py"), None)):
            if file in self._code.sources:
                return importlib.util.spec_from_file_location(
                    name, file, loader=self, submodule_search_locations=folders
                )
        return None

    def exec_module(self, module: ModuleType) -> None:
        self._code.execute(Path(str(module.__file__)), module)


class UserCode:
    """`inputs` are the files that the code reads. `identity` is a hash of them and of the sources."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        self.path = Path(os.path.abspath(path))
        try:
            self.sources = local_sources(self.path, self.path.parent, {})
        except ModelInputError as error:
            raise ModelInputError(f"model.function: {error}") from None
        try:
            self._inputs = {Path(os.path.abspath(file)): _digest(file) for file in inputs}
        except OSError as error:
            raise ModelInputError(f"model.inputs: {error.filename}: {error.strerror}.") from None
        self._stamps = {str(file): stamp(file) for file in self._inputs}
        self.identity = fingerprint(list(self.sources.values()), list(self._inputs.values()))
        self._top = Path(os.path.commonpath([file.parent for file in (self.path, *self._inputs)]))
        self._mirror = self._top

    def freeze(self, folder: Path) -> None:
        """Copy sources and inputs to a mirror of their folders, into which `__file__` then points.

        The mirror has links in place of all other files.
        """
        if not self._inputs:
            return
        self._mirror = folder.absolute() / fingerprint(
            self.identity, list(map(str, self._inputs)), str(self.path)
        )
        parents = {parent for file in (*self.sources, *self._inputs) for parent in file.parents}
        for original in sorted(parent for parent in parents if parent.is_relative_to(self._top)):
            self._mirrored(original).mkdir(parents=True, exist_ok=True)
            for entry in set(original.glob("*")) - parents - {*self.sources, *self._inputs}:
                if not self._mirror.is_relative_to(entry):
                    with suppress(FileExistsError):
                        self._mirrored(entry).symlink_to(entry)
        for original, source in self.sources.items():  # `resolve` would follow a link out of the mirror.
            self._mirrored(original).write_text(source, encoding="utf-8")
        for original, digest in self._inputs.items():
            if not (copy := self._mirrored(original)).is_file() or _digest(copy) != digest:
                shutil.copy(original, copy)
                if _digest(copy) != digest:
                    raise ModelInputError(
                        f"model.inputs: {original} changed while the run started. Try again."
                    )

    def _mirrored(self, path: Path) -> Path:
        return self._mirror / path.relative_to(self._top)

    def execute(self, file: Path, module: ModuleType) -> None:
        module.__file__ = str(self._mirrored(file))
        exec(compile(self.sources[file], file, "exec"), module.__dict__)

    def describe(self, error: BaseException) -> str:
        """An exception, with the last line of the user's file that it passed through."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        return f"{self.path.name}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"

    def load(self) -> ModuleType:
        """Run the file, once per process."""
        name = f"littlebang_model_{fingerprint(self.identity, str(self._mirrored(self.path)))}"
        if name in sys.modules:
            return sys.modules[name]
        # An earlier model of this process may have had other modules under the same names.
        sys.meta_path[:] = [
            _Importer(self),
            *(each for each in sys.meta_path if not isinstance(each, _Importer)),
        ]
        for stale, other in list(sys.modules.items()):
            if isinstance(other, ModuleType) and isinstance(vars(other).get("__loader__"), _Importer):
                del sys.modules[stale]
        if str(self.path.parent) not in sys.path:
            sys.path.insert(0, str(self.path.parent))
        if self._mirror != self._top:
            sys.addaudithook(partial(_guard, self._stamps, self._mirror.name))
        module = sys.modules[name] = ModuleType(name)
        try:
            self.execute(self.path, module)
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise ModelInputError(f"model.function: cannot load {self.describe(error)}") from error
        return module
