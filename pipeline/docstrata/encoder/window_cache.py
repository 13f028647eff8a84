"""Encoded windows, kept by their content in DOCSTRATA_CACHE, so that other runs and tables can reuse them."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np


class WindowCache:
    # The CPU time that this process would have spent without the cache. A benchmark must add it.
    seconds_saved = 0.0

    def __init__(self, folder: Path, encoder: bytes) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._encoder, self._lock = encoder, Lock()
        self._store = sqlite3.connect(
            folder / "windows.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._store.execute("pragma synchronous = off")
        self._store.execute("create table if not exists windows (key primary key, vector, seconds)")

    @classmethod
    def if_wanted(cls, encoder_digest: Callable[[], bytes]) -> Self | None:
        """Vectors tell much of a private text, so they are kept only where the user names a folder."""
        folder = os.environ.get("DOCSTRATA_CACHE")
        return cls(Path(folder), encoder_digest()) if folder else None

    def provide(self, pieces: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        key = hashlib.sha256(self._encoder + pieces.tobytes()).digest()
        with self._lock:
            if found := self._store.execute("select * from windows where key = ?", [key]).fetchall():
                WindowCache.seconds_saved += found[0][2]
                return np.frombuffer(found[0][1], np.float32)
        start = time.thread_time()
        vector = compute(pieces)
        row = key, vector.tobytes(), time.thread_time() - start
        with self._lock:
            self._store.execute("insert or ignore into windows values (?, ?, ?)", row)
        return vector
