"""Python programs that a test runs in a new process."""

import os
import shutil
import subprocess
import sys

import pytest

# Most of such a process's objects are its modules', so looking for garbage, even at exit, is time lost.
_NO_COLLECTION = "import atexit, gc; gc.disable(); atexit.register(gc.freeze)"


def python_command(code, *arguments):
    return [sys.executable, "-c", f"{_NO_COLLECTION}\n{code}", *arguments]


def chromium():
    """Its path. A test skips without it, except in CI."""
    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if executable is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium or Chrome on PATH")
    return executable


def in_namespaces(*kinds):
    """The start of a command that runs in new namespaces, such as "net". A test skips if that is refused."""
    command = ["unshare", "--map-root-user", *(f"--{kind}" for kind in kinds)]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, and user namespaces")
    return command
