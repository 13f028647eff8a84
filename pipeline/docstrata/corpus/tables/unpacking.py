"""A user's folder of documents that is packed as a .tar.gz file."""

import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docstrata.corpus.tables.streams import open_bytes
from docstrata.system.errors import UserError
from docstrata.system.storage import scratch_folder


def is_archive(path: Path) -> bool:
    """Say whether the path names a gzipped tar file."""
    return path.name.lower().endswith((".tar.gz", ".tgz")) and path.is_file()


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Give a temporary copy of the folder that was packed."""
    with scratch_folder(None) as root:
        try:
            with open_bytes(path, str(path)) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
                for member in archive:
                    _copy(archive, member, root.resolve(), path)
        except (tarfile.TarError, OSError) as error:
            raise UserError(f"Cannot unpack {path} ({error}); unpack it, and name the folder.") from None
        tops = [top for top in root.iterdir() if not top.name.startswith(".")]
        yield tops[0] if len(tops) == 1 and tops[0].is_dir() else root


def _copy(archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path, path: Path) -> None:
    if member.isdir():
        return
    file = (root / member.name).resolve()
    is_plain = member.isfile() and not member.issparse()
    content = archive.extractfile(member) if is_plain else None
    if content is None or not file.is_relative_to(root):
        raise UserError(
            f"{path} holds {member.name[:100]!r}, which is no plain file inside its folder; "
            "unpack it, and name the folder."
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as copy:
        shutil.copyfileobj(content, copy)
