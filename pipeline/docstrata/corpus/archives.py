"""Read a gzipped tar archive in place. Nothing is unpacked to disk, and no link is followed."""

import gzip
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.decoding import replacing_decoder
from docstrata.system.errors import UserError

_BLOCK_BYTES = 2**20
# The most that is held at once: a file that is read whole, or an extended header.
_MOST_READ_BYTES = 16 * limits.MEGABYTE
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)")


def members(path: Path, pattern: str) -> Iterator[tuple[re.Match[str], IO[bytes]]]:
    """Yield the files whose names end in the pattern. Only their end shows that the archive is whole."""
    wanted = re.compile(pattern + "$")
    declared = 0
    with _unpacking(path) as stream:
        allowed = limits.most_unpacked(path.stat().st_size)
        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
                for member in archive:
                    _require_inside(path, member)
                    declared += member.size
                    if member.size < 0 or declared > allowed:
                        reason = f"it is too small to hold the {declared:,} bytes that it declares"
                        raise _refused(path, reason)
                    if member.isfile() and (match := wanted.search(member.name)):
                        yield match, cast(IO[bytes], archive.extractfile(member))
        except UserError:
            raise
        except (tarfile.TarError, ValueError, RecursionError) as error:
            raise _damaged(path, error) from None
        # tarfile takes a broken header for the end, and stops short of gzip's checksum.
        while block := stream.read_up_to(_BLOCK_BYTES):
            if block.strip(b"\0"):
                raise _damaged(path, "a broken header hides some of its files")


def member_texts(path: Path, pattern: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield the text of the files whose names end in the pattern. Each must be small."""
    with replacing_decoder(path, "files") as decode:
        for match, file in members(path, pattern):
            content = b""
            while block := file.read(_BLOCK_BYTES // 16):
                content += block
                if len(content) > _MOST_READ_BYTES:
                    raise _refused(path, f"{match.string!r} is over {_MOST_READ_BYTES:,} bytes")
            yield match, decode(content)


def is_whole(path: Path) -> bool:
    """Say whether the file is gzip to its end, with the length and checksum that it states."""
    try:
        with _unpacking(path) as stream:
            while stream.read_up_to(_BLOCK_BYTES):
                pass
            return stream.tell() > 0
    except UserError:
        return False


class _Unpacked:
    """An archive's unpacked bytes, as tarfile reads them: forwards, and never past the end."""

    def __init__(self, path: Path, packed: IO[bytes], unpacked: gzip.GzipFile) -> None:
        self._path = path
        self._packed = packed
        self._unpacked = unpacked
        self._position = 0

    def read_up_to(self, size: int) -> bytes:
        try:
            block = self._unpacked.read(size)
        except (EOFError, OSError, zlib.error) as error:
            raise _damaged(self._path, error) from None
        self._position += len(block)
        if self._position > limits.most_unpacked(self._packed.tell()):
            raise _refused(self._path, f"it unpacks to over {limits.GZIP_RATIO} times its size")
        return block

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MOST_READ_BYTES:
            raise _refused(self._path, f"it declares a header of {size:,} bytes")
        block = self.read_up_to(size)
        if len(block) < size:
            raise _damaged(self._path, "it ends too early")
        return block

    def seek(self, position: int) -> int:
        if position < self._position:
            raise _damaged(self._path, "its files overlap")
        # Skipped bytes are read too, so that they count against the limit.
        while self._position < position:
            self.read(min(position - self._position, _BLOCK_BYTES))
        return position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True


@contextmanager
def _unpacking(path: Path) -> Iterator[_Unpacked]:
    try:
        packed = path.open("rb")
    except OSError as error:
        raise UserError(f"cannot open {path} ({error.strerror}); check its permissions") from None
    with packed, gzip.GzipFile(fileobj=packed) as unpacked:
        yield _Unpacked(path, packed, unpacked)


def _require_inside(path: Path, member: tarfile.TarInfo) -> None:
    if _ABSOLUTE.match(member.name) or _CLIMBS.search(member.name):
        raise _refused(path, f"the path {member.name[:100]!r} leads out of its folder")
    if member.issym() or member.islnk():
        # A symbolic link starts from its own folder, and a hard link from the archive's.
        start = posixpath.dirname(member.name) if member.issym() else ""
        target = posixpath.normpath(posixpath.join(start, member.linkname))
        if _ABSOLUTE.match(member.linkname) or _CLIMBS.search(target):
            raise _refused(path, f"the link {member.name[:100]!r} leads out of its folder")


def _refused(path: Path, reason: str) -> UserError:
    return UserError(f"{path} is refused, since {reason}; delete it and fetch the publisher's archive")


def _damaged(path: Path, reason: object) -> UserError:
    return UserError(f"{path} is damaged ({reason}); delete it and fetch it again")
