"""A lock on shared work. Others wait for as long as its holder shows signs of life."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from docstrata.system.privacy import FILE_MODE

SECONDS_BETWEEN_HEARTBEATS = 2.0
SECONDS_OF_SILENCE = 30.0  # after which the holder counts as stuck or suspended

log = logging.getLogger(__name__)


@contextmanager
def waiting_lock(path: Path, task: str) -> Iterator[None]:
    """Hold the lock during the block. Raise TimeoutError if another process holds it and is not running."""
    lock = FileLock(path, mode=FILE_MODE)
    heartbeat = path.with_suffix(".heartbeat")
    _acquire(lock, heartbeat, task)
    try:
        with _beating(heartbeat):
            yield
    finally:
        lock.release()


def _acquire(lock: BaseFileLock, heartbeat: Path, task: str) -> None:
    with suppress(Timeout):
        lock.acquire(timeout=SECONDS_BETWEEN_HEARTBEATS)
        return
    log.info("%s: waiting for another process that is doing the same", task)
    while True:
        last_beat = _modified(heartbeat)
        with suppress(Timeout):
            lock.acquire(timeout=SECONDS_OF_SILENCE, poll_interval=0.5)
            return
        if _modified(heartbeat) == last_beat:
            raise TimeoutError(f"a process that is not running holds the lock on {task}")


@contextmanager
def _beating(heartbeat: Path) -> Iterator[None]:
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(SECONDS_BETWEEN_HEARTBEATS):
            with suppress(OSError):
                heartbeat.touch(FILE_MODE)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
        with suppress(OSError):
            heartbeat.unlink()


def _modified(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return None
