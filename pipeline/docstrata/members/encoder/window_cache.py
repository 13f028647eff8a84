"""The vectors of windows that training has encoded, kept by their content for the next training.

Vectors tell much of their text. So only training keeps them, where only their owner can read them.
"""

import hashlib
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from docstrata.system.privacy import private_folder

FILE_NAME = "windows.sqlite"
# The oldest go first. A window takes about 2 kB.
MOST_ON_DISK = 300_000
MOST_IN_MEMORY = 50_000
LOCK_SECONDS = 5  # another run holds the lock for one insertion at a time

log = logging.getLogger(__name__)


class WindowCache:
    """It keeps one encoder's vectors for any number of threads. After a failure it keeps none."""

    # The CPU time that this process would have spent without a cache. A benchmark must add it.
    seconds_saved = 0.0

    def __init__(self, store: sqlite3.Connection, path: Path | None, graph: bytes) -> None:
        """`path` is the store's file, or None if it is in memory."""
        self.windows_reused = 0
        self._store = store
        self._path = path
        self._capacity = MOST_IN_MEMORY if path is None else MOST_ON_DISK
        self._graph_digest = hashlib.sha256(graph).digest()
        self._lock = Lock()
        self._has_failed = False
        self._execute("pragma synchronous = off")
        self._execute("create table if not exists windows (key primary key, vector, checksum, seconds)")

    def provide(self, pieces: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return the stored vector of these pieces, or compute it and store it."""
        key = hashlib.sha256(self._graph_digest + pieces.tobytes()).digest()
        with self._lock:
            vector = self._find(key)
        if vector is None:
            start = time.thread_time()
            vector = compute(pieces)
            with self._lock:
                self._add(key, vector.tobytes(), time.thread_time() - start)
        return vector

    def _find(self, key: bytes) -> np.ndarray | None:
        rows = self._execute("select vector, checksum, seconds from windows where key = ?", key)
        if not rows:
            return None
        content, checksum, seconds = rows[0]
        # SQLite notices damage to its own structures, but not to a value.
        if not isinstance(content, bytes) or zlib.crc32(key + content) != checksum:
            self._give_up("it is damaged", is_damaged=True)
            return None
        self.windows_reused += 1
        WindowCache.seconds_saved += seconds
        return np.frombuffer(content, np.float32)

    def _add(self, key: bytes, content: bytes, seconds: float) -> None:
        checksum = zlib.crc32(key + content)
        self._execute("insert or ignore into windows values (?, ?, ?, ?)", key, content, checksum, seconds)
        self._execute("delete from windows where rowid <= last_insert_rowid() - ?", self._capacity)

    def _execute(self, statement: str, *values: Any) -> list[Any]:
        if self._has_failed:
            return []
        try:
            return self._store.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            # A lock, a full disk and a read-only file are operational errors, which may pass.
            self._give_up(str(error), is_damaged=not isinstance(error, sqlite3.OperationalError))
            return []

    def _give_up(self, reason: str, is_damaged: bool) -> None:
        self._has_failed = True
        _warn(self._path, reason)
        if is_damaged and self._path is not None:
            with suppress(OSError):
                self._path.unlink()  # so that the next run starts a new one


@contextmanager
def open_window_cache(folder: Path | None, graph: bytes) -> Iterator[WindowCache | None]:
    """Yield the cache in DOCSTRATA_CACHE, or else in `folder`, or else in this process's memory.

    Yield None if the user wants no vectors kept, or if the folder cannot be used.
    """
    if os.environ.get("DOCSTRATA_KEEP_ENCODINGS") == "0":
        yield None
        return
    if os.environ.get("DOCSTRATA_CACHE"):
        folder = Path(os.environ["DOCSTRATA_CACHE"]) / "vectors"
    if folder is None:
        yield WindowCache(_store_in_memory(), None, graph)
        return
    path = folder / FILE_NAME
    try:
        private_folder(folder)
        path.touch(0o600)  # SQLite gives its journal the same mode
        store = _connect(path)
    except (OSError, sqlite3.Error) as error:
        _warn(path, getattr(error, "strerror", None) or str(error))
        yield None
        return
    with closing(store):
        yield WindowCache(store, path, graph)


@cache
def _store_in_memory() -> sqlite3.Connection:
    return _connect(":memory:")


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)


def _warn(path: Path | None, reason: str) -> None:
    log.warning(
        "cannot use the vectors kept in %s (%s), so the texts are encoded anew", path or "memory", reason
    )
