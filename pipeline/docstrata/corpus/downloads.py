"""Find a publisher's archive on this machine, or download it, check it and cache it."""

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
from docstrata.system.storage import reporting_full_disk

ATTEMPTS = 3
TIMEOUT_SECONDS = 20
CHUNK_BYTES = 1 << 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Archive:
    """An archive is a file that a publisher offers at a fixed address."""

    filename: str
    url: str
    sha256: str | None  # None where the publisher states none; the reader then checks the content


def fetch(archive: Archive) -> Path:
    """Return the user's copy in DOCSTRATA_DATA, or else the cached download, which is made if need be."""
    folder = os.environ.get("DOCSTRATA_DATA")
    if folder:
        copy = Path(folder) / archive.filename
        if copy.is_file():
            return copy

    cache = Path(os.environ.get("DOCSTRATA_CACHE") or pooch.os_cache("docstrata"))
    cache.mkdir(parents=True, exist_ok=True)
    cached = cache / archive.filename
    with FileLock(cache / f"{archive.filename}.lock"):
        if not cached.exists() or not _is_intact(cached, archive):
            _download(archive, cached)
    return cached


def _download(archive: Archive, destination: Path) -> None:
    """Give the file its name only once it is whole. A partial one is kept for the next run to continue."""
    partial = destination.with_name(f"{destination.name}.part")
    by_hand = f"put {archive.filename} in a folder, and set DOCSTRATA_DATA to that folder"
    log.info("downloading %s", archive.url)
    for attempt in range(1, ATTEMPTS + 1):
        try:
            _continue_download(archive, partial)
            break
        except requests.RequestException as error:
            if attempt == ATTEMPTS:
                raise UserError(f"cannot download {archive.url} ({_cause(error)}); {by_hand}") from None

    if not _is_intact(partial, archive):
        partial.unlink()
        raise UserError(
            f"the download of {archive.url} is cut short or has the wrong checksum; try again, or {by_hand}"
        )
    partial.replace(destination)


def _continue_download(archive: Archive, partial: Path) -> None:
    """Go on from the bytes already held, which pooch's own downloader cannot do."""
    headers = {"Accept-Encoding": "identity"}
    if partial.exists() and partial.stat().st_size:
        headers["Range"] = f"bytes={partial.stat().st_size}-"

    with requests.get(archive.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            partial.unlink()
        response.raise_for_status()
        # A server that ignores the range sends the whole file again.
        mode = "ab" if response.status_code == requests.codes.partial_content else "wb"
        remaining_bytes = int(response.headers.get("Content-Length", 0)) or None
        with (
            reporting_full_disk(partial),
            partial.open(mode) as file,
            progress(archive.filename, remaining_bytes) as advance,
        ):
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                advance(len(chunk))


def _cause(error: requests.RequestException) -> str:
    if error.response is None:
        return type(error).__name__
    return f"HTTP {error.response.status_code}"


def _is_intact(path: Path, archive: Archive) -> bool:
    if archive.sha256:
        return pooch.file_hash(str(path)) == archive.sha256
    # A server that states no length can break off unnoticed, but gzip has a checksum of its own.
    return is_whole(path)
