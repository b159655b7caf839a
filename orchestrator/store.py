"""A campaign's folder: the Zarr store, its lock, and results that are kept under the key of their inputs.

Every group is written in a staging folder, put on disk, and then renamed into the store. That rename is the
commit, so a reader finds a whole group or none.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import zarr
from filelock import FileLock, Timeout
from zarr.codecs import Crc32cCodec, ZstdCodec

from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.monitor import LOCK_FILE

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
COMPRESSORS = (ZstdCodec(level=1), Crc32cCodec())
FLAT_KEYS: Any = {"name": "default", "separator": "."}
READ_ERRORS = (ValueError, RuntimeError, KeyError, OSError)
"""What Zarr and its codecs raise for damaged files."""


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _checksum(tree: "xr.DataTree") -> str:
    """A hash of every array. Zarr reads a missing chunk as fill values, which its own checksums never see."""
    digest = hashlib.blake2b(digest_size=16)
    for _, dataset in sorted(tree.to_dict().items()):
        for _, variable in sorted(dataset.variables.items()):
            numeric = variable.dtype.kind in "biuf"
            digest.update(
                variable.values.tobytes() if numeric else json.dumps(variable.values.tolist()).encode()
            )
    return digest.hexdigest()


class Store:
    """The store in a campaign's folder. Building one writes nothing, and only `driving` allows writes."""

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

    def damaged(self, group: str) -> CampaignError:
        """The error for a group that fails its checksums."""
        return CampaignError(
            f"{self.root / group} is damaged. Move that folder away and run the campaign to compute it again."
        )

    def attributes(self, group: str) -> dict[str, Any]:
        """A group's attributes; none if it is not there."""
        try:
            return dict(json.loads((self.root / group / "zarr.json").read_bytes()).get("attributes", {}))
        except FileNotFoundError:
            return {}
        except ValueError:
            raise self.damaged(group) from None

    def children(self, group: str) -> list[str]:
        """The names of a group's members, sorted."""
        return sorted(path.parent.name for path in (self.root / group).glob("*/zarr.json"))

    def next_child(self, group: str) -> str:
        """The path of the next member of a group whose members are numbered."""
        return f"{group}/{max(map(int, self.children(group)), default=0) + 1:06d}"

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Be the campaign's one driver, and create the store if it is new."""
        lock = FileLock(self.folder / LOCK_FILE)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)
        except Timeout:
            raise CampaignError(
                f"Another run is working on {self.folder}. Wait for it, or stop it."
            ) from None
        except OSError as error:
            raise InputError(f"{self.folder}: cannot keep results here: {error.strerror}.") from None
        try:
            shutil.rmtree(self._staging, ignore_errors=True)
            if not self.root.exists():
                self.add_group("", {"littlebang_format": FORMAT})
            yield
        finally:
            shutil.rmtree(self._staging, ignore_errors=True)
            lock.release()

    @property
    def _staging(self) -> Path:
        # Beside the store, where Zarr readers do not trip over it.
        return self.folder / ".littlebang-staging"

    def _move(self, source: Path, group: str) -> None:
        parent = group.rpartition("/")[0]
        if parent and not (self.root / parent).exists():
            self.add_group(parent, {})
        source.rename(self.root / group)
        _sync((self.root / group).parent)

    @contextmanager
    def committing(self, group: str) -> Iterator[Path]:
        """Give a path to write a Zarr group at, which then becomes `group`."""
        staged = self._staging / uuid.uuid4().hex
        yield staged
        _sync(*staged.rglob("*"), staged)
        self._move(staged, group)

    def add_group(self, group: str, attributes: dict[str, Any]) -> None:
        """Commit a group that has only attributes."""
        with self.committing(group) as staged:
            zarr.create_group(staged, zarr_format=3, attributes=attributes)

    def lookup(self, group: str, key: str) -> dict[str, Any]:
        """The attributes of the result with this key, at `group` or in the archive; none if there is none."""
        current = self.attributes(group)
        return current if current.get("key") == key else self.attributes(f"archive/{key}")

    def select(self, group: str, key: str | None) -> bool:
        """Make `group` the result with this key if there is one, and else empty. Others go to the archive."""
        current = self.attributes(group).get("key")
        if current is not None and current != key:
            self._move(self.root / group, f"archive/{current}")
        if key is not None and (self.root / "archive" / key).exists():
            self._move(self.root / "archive" / key, group)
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
        options = {"compressors": COMPRESSORS, "chunk_key_encoding": FLAT_KEYS}
        encoding = {node.path: dict.fromkeys(node.variables, options) for node in tree.subtree}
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
            raise self.damaged(group) from error
        if _checksum(tree) != tree.attrs.get("checksum"):
            raise self.damaged(group)
        return tree
