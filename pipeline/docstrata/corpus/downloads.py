"""Find an archive on this machine, or download it, checked and cached."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests
from filelock import FileLock

from docstrata.corpus.archives import is_whole
from docstrata.system.console import progress
from docstrata.system.errors import UserError
from docstrata.system.storage import needing_room

ATTEMPTS = 3
TIMEOUT_SECONDS = 20
CHUNK_BYTES = 1 << 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Archive:
    filename: str
    url: str
    sha256: str | None  # None where the publisher states none; the reader checks the content
    md5: str | None = None  # where that is all that is known


def fetch(archive: Archive) -> Path:
    """The copy in DOCSTRATA_DATA, else the cached download, else a new download."""
    if (folder := os.environ.get("DOCSTRATA_DATA")) and (Path(folder) / archive.filename).is_file():
        return Path(folder) / archive.filename
    cache = Path(os.environ.get("DOCSTRATA_CACHE") or pooch.os_cache("docstrata"))
    cache.mkdir(parents=True, exist_ok=True)
    target, partial = cache / archive.filename, cache / f"{archive.filename}.part"
    by_hand = f"put {archive.filename} in a folder, and set DOCSTRATA_DATA to that folder"
    with FileLock(cache / f"{archive.filename}.lock"):
        if target.exists() and _is_intact(target, archive):
            return target
        log.info("downloading %s", archive.url)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                _continue_download(archive, partial)
                break
            except requests.RequestException as error:
                if attempt == ATTEMPTS:
                    cause = type(error).__name__
                    if error.response is not None:
                        cause = f"HTTP {error.response.status_code}"
                    raise UserError(f"cannot download {archive.url} ({cause}); {by_hand}") from None
        if not _is_intact(partial, archive):
            partial.unlink()
            raise UserError(
                f"the download of {archive.url} is cut short or has the wrong checksum; "
                f"try again, or {by_hand}"
            )
        partial.replace(target)
    return target


def _is_intact(path: Path, archive: Archive) -> bool:
    if archive.sha256:
        return pooch.file_hash(str(path)) == archive.sha256
    if archive.md5:
        return pooch.file_hash(str(path), "md5") == archive.md5
    # A server that states no length can break off unnoticed, but gzip has a checksum of its own.
    return is_whole(path)


def _continue_download(archive: Archive, partial: Path) -> None:
    """Go on from the bytes already held, which pooch's own downloader cannot do."""
    held = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with requests.get(archive.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            partial.unlink()
        response.raise_for_status()
        resumed = response.status_code == requests.codes.partial_content
        remaining = int(response.headers.get("Content-Length", 0)) or None
        with (
            needing_room(partial),
            partial.open("ab" if resumed else "wb") as file,
            progress(archive.filename, remaining) as advance,
        ):
            for chunk in response.iter_content(CHUNK_BYTES):
                advance(file.write(chunk))
