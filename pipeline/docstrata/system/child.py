"""Call a function in a new process, so that its crash or its hang is only an answer in this one."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import StrEnum, auto
from pkgutil import resolve_name
from typing import Any, NamedTuple

from docstrata.system.errors import describe

# A process that is stuck in a driver may outlive even SIGKILL, and is then left behind.
SECONDS_TO_DIE = 5
_CRASH_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP")


class Ending(StrEnum):
    """This is how a call ended."""

    RETURNED = auto()
    RAISED = auto()  # or the process could not start
    CRASHED = auto()
    HUNG = auto()
    KILLED = auto()  # from outside, as when the machine's memory runs out


class Outcome(NamedTuple):
    """The value is what the function returned. After any other ending, it is the cause in words."""

    ending: Ending
    value: Any


def importable_name(definition: Callable[..., Any]) -> str:
    """Name a module's function or class as `pkgutil.resolve_name` reads it."""
    return f"{definition.__module__}:{definition.__qualname__}"


def call_in_child(function: Callable[..., Any], arguments: Sequence[Any], seconds: float) -> Outcome:
    """Call a module's function, whose arguments and result are JSON, and wait for at most `seconds`."""
    command = [sys.executable, "-P", "-m", __name__, importable_name(function), json.dumps(arguments)]
    try:
        answer, complaints, status = _run(command, seconds)
    except subprocess.TimeoutExpired:
        return Outcome(Ending.HUNG, f"its process gave no answer in {seconds:.0f} seconds")
    except OSError as error:
        return Outcome(Ending.RAISED, f"its process could not start: {error}")

    with suppress(ValueError):
        ending, value = json.loads(answer)
        return Outcome(Ending(ending), value)
    if status >= 0:
        last_line = complaints.decode(errors="replace").strip().rpartition("\n")[2]
        return Outcome(Ending.RAISED, f"its process ended with status {status}: {last_line[:200]}")
    name = {number.value: number.name for number in signal.Signals}.get(-status, f"signal {-status}")
    ending = Ending.CRASHED if name in _CRASH_SIGNALS else Ending.KILLED
    return Outcome(ending, f"its process was ended by {name}")


def _run(command: list[str], seconds: float) -> tuple[bytes, bytes, int]:
    """Return the process's standard output, its standard error and its status."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.realpath(path) for path in sys.path)}
    # Nothing is written to this pipe. It closes when this process ends, even by SIGKILL.
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as lifeline, os.fdopen(writing, "wb"):
        child = subprocess.Popen(
            command,
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # so that a compiler that it started ends with it
        )
        try:
            answer, complaints = child.communicate(timeout=seconds)
        except BaseException:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=SECONDS_TO_DIE)
            raise
    return answer, complaints, child.returncode


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _answer(name: str, arguments: str) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash would leave gigabytes in the user's folder
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Whatever the function prints must not mix with the answer.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        try:
            outcome = Outcome(Ending.RETURNED, resolve_name(name)(*json.loads(arguments)))
        except Exception as error:
            outcome = Outcome(Ending.RAISED, describe(error))
        json.dump(outcome, answer)
    os._exit(0)  # a damaged driver can hang in its own clean-up


if __name__ == "__main__":
    _answer(*sys.argv[1:])
