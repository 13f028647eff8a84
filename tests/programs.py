"""Python programs that a test runs in a new process."""

import sys

# Most of such a process's objects are its modules', so looking for garbage, even at exit, is time lost.
_NO_COLLECTION = "import atexit, gc; gc.disable(); atexit.register(gc.freeze)"


def python_command(code, *arguments):
    return [sys.executable, "-c", f"{_NO_COLLECTION}\n{code}", *arguments]
