"""The page of mistakes quotes documents, so it stays outside the model folder, for its owner's eyes alone.

Its last line is a checksum of the rest, by which a later run knows that it may replace the page.
"""

import hashlib
import logging
import os
from itertools import count
from pathlib import Path

from docstrata.system.storage import replacing

log = logging.getLogger(__name__)


def write_private_page(path: Path, page: str) -> None:
    """Write the page with its checksum. At no moment can anyone but its owner read it."""
    content = page.encode()
    _write(path, content + _checksum_line(content))


def page_beside(folder: Path) -> Path:
    """Name the page of a model folder, as in `model-mistakes.html`.

    If any other file has that name, or an edited page, the first free number is added.
    """
    if folder.name in ("", ".."):
        folder = folder.resolve()
    path = folder.with_name(f"{folder.name}-mistakes.html")
    numbers = count(2)
    while os.path.lexists(path) and not _is_unedited_page(path):
        path = folder.with_name(f"{folder.name}-mistakes-{next(numbers)}.html")
    return path


def copy_page_beside(page: Path, folder: Path) -> None:
    """Put a run's page beside its model folder. A run that has none removes that of the model it replaced."""
    destination = page_beside(folder)
    try:
        if page.exists():
            _write(destination, page.read_bytes())
        else:
            destination.unlink(missing_ok=True)
    except OSError as error:  # the folder may be the only writable place, and the model is already in it
        log.warning("the page of mistakes is left out, since %s: %s", destination, error.strerror)


def _write(path: Path, content: bytes) -> None:
    with replacing(path, private=True) as scratch:
        scratch.write_bytes(content)


def _checksum_line(content: bytes) -> bytes:
    return f"\n<!-- docstrata mistakes, sha256 {hashlib.sha256(content).hexdigest()} -->\n".encode()


def _is_unedited_page(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    stored = path.read_bytes()
    content = stored[: -len(_checksum_line(b""))]
    return stored == content + _checksum_line(content)
