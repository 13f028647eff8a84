"""Ways for a child process to fail. It imports this file, so this imports nothing slow."""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]


def print_and_add(first, second):
    print("adding", flush=True)
    return first + second


def segfault(*_):
    ctypes.string_at(0)


def abort(*_):
    os.abort()


def get_killed(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def raise_error(*_):
    raise RuntimeError("no compiler")


def exit_early(*_):
    print("no driver", file=sys.stderr, flush=True)
    os._exit(3)


def hang(*files):
    for file in files:
        Path(file).touch()
    time.sleep(600)


def is_alive(process):
    import psutil

    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
