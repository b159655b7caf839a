"""A campaign's folder: the Zarr store, and results that are kept under the key of their inputs.

Every group is written in a staging folder, put on disk, and then renamed into the store. That rename is the
commit, so a reader finds a whole group or none.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from littlebang.orchestrator.errors import Damaged, InputError, is_disk_full
from littlebang.orchestrator.lease import Lease

if TYPE_CHECKING:
    import xarray as xr

    from littlebang.runners.model import Array

FORMAT = 1
READ_ERRORS = (ValueError, RuntimeError, KeyError, TypeError, FileNotFoundError)
"""What Zarr and its codecs raise for damaged files."""


def array_encoding() -> dict[str, Any]:
    """Zarr's options for every array of ours."""
    from zarr.codecs import Crc32cCodec, ZstdCodec

    keys = {"name": "default", "separator": "."}
    return {"compressors": (ZstdCodec(level=1), Crc32cCodec()), "chunk_key_encoding": keys}


def _group_metadata(attributes: dict[str, Any]) -> str:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def digest(*arrays: "Array") -> str:
    """A hash of the arrays' bytes."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:32]


def _checksum(tree: "xr.DataTree") -> str:
    """A hash of every array. Zarr reads a missing chunk as fill values, which its own checksums never see."""
    hashed = hashlib.sha256()
    for _, dataset in sorted(tree.to_dict().items()):
        for _, variable in sorted(dataset.variables.items()):
            numeric = variable.dtype.kind in "biuf"
            hashed.update(
                variable.values.tobytes() if numeric else json.dumps(variable.values.tolist()).encode()
            )
    return hashed.hexdigest()[:32]


class Store:
    """The store in a campaign's folder. Building one writes nothing, and only `driving` allows writes."""

    lease: Lease

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.root = self.folder / "store.zarr"
        if self.root.exists():
            version = self.attributes("").get("littlebang_format")
            if not isinstance(version, int):
                raise InputError(f"{self.root}: this is not a littlebang store. Choose another folder.")
            if version > FORMAT:
                raise InputError(
                    f"{self.root}: this store has format {version}, and this version of littlebang reads "
                    f"formats up to {FORMAT}. Upgrade littlebang."
                )

    def absent(self) -> InputError:
        """The error for a folder without a campaign's results."""
        return InputError(f"{self.folder}: no campaign has run here. Give the folder of its results.")

    def attributes(self, group: str) -> dict[str, Any]:
        """A group's attributes; none if it is not there."""
        path = self.root / group
        there = path.exists()
        try:
            return dict(json.loads((path / "zarr.json").read_bytes())["attributes"])
        except (FileNotFoundError, NotADirectoryError):
            if not (group and there and path.exists()):
                return {}
        except READ_ERRORS:
            pass
        if not group:
            raise InputError(f"{path / 'zarr.json'}: this file is damaged, so the store's format is unknown.")
        raise Damaged(self.root, group)

    def children(self, group: str) -> list[str]:
        """The names of a group's members, sorted."""
        return sorted(path.name for path in (self.root / group).glob("*/") if path.is_dir())

    def next_child(self, group: str) -> str:
        """The path of the next member of a group whose members are numbered."""
        return f"{group}/{max(map(int, self.children(group)), default=0) + 1:06d}"

    @contextmanager
    def driving(self, say: Callable[[str], None] = lambda message: None) -> Iterator[None]:
        """Be the campaign's one driver, and create the store if it is new."""
        try:
            self.lease = Lease(self.folder, say)
        except OSError as error:
            if is_disk_full(error):
                raise
            raise InputError(f"{self.folder}: cannot keep results here: {error.strerror}.") from None
        try:
            (self.folder / "logs").mkdir(exist_ok=True)
            if not self.root.exists():
                self.add_group("", {"littlebang_format": FORMAT})
            yield
        except Exception:
            self.lease.check_held()
            raise
        finally:
            self.lease.release()

    def _gated(self, group: str) -> Path:
        return self.lease.gate / self.root.name / group

    def _move(self, source: Path, group: str) -> None:
        parent = group.rpartition("/")[0]
        if parent and not (self.root / parent).exists():
            self.add_group(parent, {})
        source.rename(self._gated(group) if group else self.root)
        _sync((self.root / group).parent)

    @contextmanager
    def committing(self, group: str) -> Iterator[Path]:
        """Give a path to write a Zarr group at, which then becomes `group`."""
        staged = self.lease.staging / uuid.uuid4().hex
        yield staged
        _sync(*staged.rglob("*"), staged)
        self._move(staged, group)

    def add_group(self, group: str, attributes: dict[str, Any]) -> None:
        """Commit a group that has only attributes."""
        with self.committing(group) as staged:
            staged.mkdir()
            (staged / "zarr.json").write_text(_group_metadata(attributes))

    def rewrite_group(self, group: str, attributes: dict[str, Any]) -> None:
        """Like `add_group`, for a group that may be there already."""
        if not (self.root / group).exists():
            return self.add_group(group, attributes)
        draft = self.lease.staging / "attributes"
        draft.write_text(_group_metadata(attributes))
        draft.replace(self._gated(group) / "zarr.json")

    def remove(self, group: str) -> None:
        """Delete a group, if it is there."""
        if (self.root / group).exists():
            shutil.rmtree(self._gated(group).rename(self.lease.staging / uuid.uuid4().hex))

    def set_aside(self, group: str) -> Path:
        """Move a damaged group out of the store, and return where it is now."""
        target = self.folder / "damaged" / f"{group.replace('/', '-')}-{uuid.uuid4().hex[:8]}"
        target.parent.mkdir(exist_ok=True)
        return self._gated(group).rename(target)

    def lookup(self, group: str, key: str) -> dict[str, Any]:
        """The attributes of the result with this key, at `group` or in the archive; none if there is none."""
        current = self.attributes(group)
        return current if current.get("key") == key else self.attributes(f"archive/{key}")

    def select(self, group: str, key: str | None) -> bool:
        """Make `group` the result with this key if there is one, and else empty. Others go to the archive."""
        current = self.attributes(group).get("key")
        if current is not None and current != key:
            self._move(self._gated(group), f"archive/{current}")
        if key is not None and (self.root / "archive" / key).exists():
            self._move(self._gated(f"archive/{key}"), group)
        return (self.root / group).exists()

    def save(self, group: str, key: str, result: "xr.Dataset | xr.DataTree") -> None:
        """Commit a result for which `select` has made room."""
        import xarray as xr

        def portable(dataset: xr.Dataset) -> xr.Dataset:
            # Zarr 3 specifies strings of variable length only, which xarray writes for object arrays.
            texts = {
                name: (variable.dims, variable.values.astype(object))
                for name, variable in dataset.variables.items()
                if variable.dtype.kind in "UT"
            }
            return dataset.drop_encoding().assign(texts)

        tree = (result if isinstance(result, xr.DataTree) else xr.DataTree(result)).map_over_datasets(
            portable
        )
        tree.attrs = {**result.attrs, "key": key, "checksum": _checksum(tree)}
        encoding = {node.path: dict.fromkeys(node.variables, array_encoding()) for node in tree.subtree}
        with self.committing(group) as staged:
            tree.to_zarr(
                staged, encoding=encoding, zarr_format=3, consolidated=False, write_empty_chunks=True
            )

    def load(self, group: str) -> "xr.DataTree":
        """A result, checked and in memory."""
        import xarray as xr

        try:
            tree = xr.open_datatree(self.root / group, engine="zarr", consolidated=False, chunks=None).load()
        except READ_ERRORS as error:
            raise Damaged(self.root, group) from error
        if _checksum(tree) != tree.attrs.get("checksum"):
            raise Damaged(self.root, group)
        return tree


def withdraw_report(folder: Path, listing: Sequence[str] = ()) -> None:
    """Remove the report and the files that came with it, but no others. `listing` names those of the next."""
    (folder / "report.html").unlink(missing_ok=True)
    written = folder / ".report-files"
    for name in written.read_text().split() if written.exists() else ():
        if re.fullmatch(r"report/[\w.+-]+\.(pdf|csv|tex)", name):
            (folder / name).unlink(missing_ok=True)
    written.write_text("\n".join(listing)) if listing else written.unlink(missing_ok=True)
