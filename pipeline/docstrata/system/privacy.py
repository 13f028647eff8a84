"""Folders and files that only their owner can read, for caches that hold or tell of users' texts."""

from pathlib import Path

FOLDER_MODE = 0o700
FILE_MODE = 0o600
_IGNORE_EVERYTHING = b"*\n"


def private_folder(folder: Path) -> Path:
    """Make a cache's folder, which git ignores and only its owner can open, and return it.

    A folder that already holds other things, such as /tmp, is left as it is. Whatever a cache puts there
    must go through `make_private`.
    """
    folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    ignore_file = folder / ".gitignore"
    if not any(folder.iterdir()):
        ignore_file.write_bytes(_IGNORE_EVERYTHING)
    if ignore_file.is_file() and ignore_file.read_bytes() == _IGNORE_EVERYTHING:
        folder.chmod(FOLDER_MODE)
        ignore_file.chmod(FILE_MODE)
    return folder


def make_private(path: Path) -> None:
    """Close a file, or a folder and all that it holds, to everyone but its owner."""
    if path.is_symlink():  # its target is not ours to change
        return
    if not path.is_dir():
        path.chmod(FILE_MODE)
        return
    path.chmod(FOLDER_MODE)
    for child in path.iterdir():
        make_private(child)
