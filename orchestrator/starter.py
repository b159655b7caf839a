"""`init`: a copy of a shipped example to start from."""

import shutil
from pathlib import Path

from littlebang import examples
from littlebang.orchestrator.errors import InputError
from littlebang.runners.settings import suggest


def make_room(folder: Path, names: list[str]) -> None:
    """Make a folder for new files of these names, unless one of them is there."""
    for target in (folder / name for name in names):
        if target.exists() or target.is_symlink():
            raise InputError(f"{target} exists, so nothing was written. Choose another place.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}.") from None


def init(example: str, folder: Path | str | None = None) -> Path:
    """Copy an example into `folder`, by default one of the example's name. Returns its campaign file.

    The example "clusters" holds profiles instead, and the folder is returned.
    """
    shipped = {file.parent.name: file.parent for file in Path(examples.__file__).parent.glob("*/*.toml")}
    if example not in shipped:
        raise InputError(f"There is no example {example!r}. {suggest(example, sorted(shipped))}")
    folder = Path(example if folder is None else folder)
    files = sorted(file for file in shipped[example].iterdir() if file.is_file())
    make_room(folder, [file.name for file in files])
    for file in files:
        shutil.copyfile(file, folder / file.name)
    return folder if example == "clusters" else folder / "campaign.toml"
