"""Encoded windows, kept by their content, so that other runs and tables can reuse them."""

import hashlib
import logging
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np

MOST_WINDOWS = 300_000  # about 600 MB. The oldest go first.

log = logging.getLogger(__name__)


class WindowCache:
    # The CPU time that this process would have spent without the cache. A benchmark must add it.
    seconds_saved = 0.0
    windows_reused = 0

    def __init__(self, folder: Path, encoder: bytes) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._encoder, self._lock = encoder, Lock()
        self._store = sqlite3.connect(
            folder / "windows.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._store.execute("pragma synchronous = off")
        self._store.execute("create table if not exists windows (key primary key, vector, seconds)")
        self._store.execute(
            f"delete from windows where rowid <= (select max(rowid) from windows) - {MOST_WINDOWS}"
        )

    @classmethod
    def if_wanted(cls, encoder_digest: Callable[[], bytes], default: Path | None = None) -> Self | None:
        """In DOCSTRATA_CACHE, or else in `default`. A user may refuse, since vectors tell of their text."""
        folder = os.environ.get("DOCSTRATA_CACHE") or default
        if not folder or os.environ.get("DOCSTRATA_KEEP_ENCODINGS") == "0":
            return None
        try:
            return cls(Path(folder), encoder_digest())
        except (OSError, sqlite3.Error) as error:
            log.warning(
                "encoded text is not kept in %s (%s); delete that folder, or make it writable", folder, error
            )
            return None

    def provide(self, pieces: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        key = hashlib.sha256(self._encoder + pieces.tobytes()).digest()
        with self._lock:
            if found := self._store.execute("select * from windows where key = ?", [key]).fetchall():
                WindowCache.seconds_saved += found[0][2]
                WindowCache.windows_reused += 1
                return np.frombuffer(found[0][1], np.float32)
        start = time.thread_time()
        vector = compute(pieces)
        row = key, vector.tobytes(), time.thread_time() - start
        with self._lock:
            self._store.execute("insert or ignore into windows values (?, ?, ?)", row)
        return vector
