"""Each stage is a process of its own, so the first leaves a note of when the run began."""

import time
from contextlib import suppress
from pathlib import Path

from stages.watchdog import dvc_process

# It is no stage's output, since those hold no times.
_NOTE = Path(".dvc/tmp/docstrata-started")


def mark_start() -> None:
    """Note that a run of this DVC process begins now."""
    with suppress(OSError):
        _NOTE.write_text(f"{dvc_process()} {time.time()}")


def run_start() -> float:
    """Return when this DVC process began its run. A stage that runs by itself begins now."""
    with suppress(OSError, ValueError):
        pid, started = _NOTE.read_text().split()
        if int(pid) == dvc_process():
            return float(started)
    return time.time()
